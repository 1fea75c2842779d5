import dataclasses
import stat

import gymnasium as gym
import h5py
import numpy as np
import pandas as pd
import pytest
from d3rlpy.constants import ActionSpace
from gymnasium.spaces import Box, Discrete

from driftrl.datasets import collect, from_arrays, from_minari, load, read_log
from driftrl.files import atomic_path


def simulated(name, **keywords):
    return collect(gym.make(f"driftrl/{name}-v0", eta=0.1, **keywords), 8, jitter=0.5)


def absorbing():
    options = {"beta": 2, "eta": 0.1, "action_space": Discrete(2), "terminals": [0, 1, 0, 0]}
    return from_arrays([1, 2, 3, 4], [0, 0, 1, 1], [5, 6, 7, 8], **options)


def read():
    frame = pd.DataFrame({"t": [0, 1, 2], "°C": [1, 2, 3], "u": [5, 7, 5]})
    return read_log(frame, time="t", states="°C", actions="u", reward="-u", beta=1)


MAKERS = [
    lambda: simulated("Pendulum"),
    lambda: simulated("DoubleWell", actions="continuous"),
    absorbing,
    read,
]


def assert_same(log, other, rtol=0.0, but=()):
    for name in {field.name for field in dataclasses.fields(log)} - set(but):
        mine, theirs = getattr(log, name), getattr(other, name)
        if isinstance(mine, np.ndarray):
            np.testing.assert_allclose(mine, theirs, rtol=rtol, err_msg=name, strict=True)
        else:
            assert mine == theirs, name


@pytest.mark.parametrize("make", MAKERS)
def test_save_and_load_keep_every_field(make, tmp_path):
    data = make()
    data.save(tmp_path / "log.h5")
    assert_same(load(tmp_path / "log.h5").log, data.log)


def test_a_box_whose_actions_look_like_integers_stays_a_box(tmp_path):
    options = {"beta": 1, "eta": 0.1, "action_space": Box(-1, 1, (1,))}
    from_arrays([0, 1, 2], [1.0, -1.0, 1.0], [0, 0, 0], **options).save(tmp_path / "log.h5")
    info = load(tmp_path / "log.h5").dataset_info
    assert (info.action_space, info.action_size) == (ActionSpace.CONTINUOUS, 1)


def test_bad_files_get_a_clear_error(tmp_path):
    path = tmp_path / "log.h5"
    with pytest.raises(FileNotFoundError):
        load(path)
    absorbing().save(path)
    whole = path.read_bytes()
    for content in b"", b"t,u,y\n", whole[: len(whole) // 2], whole[:-8]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match="truncated, damaged or not a driftrl dataset"):
            load(path)
    h5py.File(path, "w").close()
    with pytest.raises(ValueError, match="not written by"):
        load(path)


def test_a_newer_format_or_an_edited_column_is_refused(tmp_path):
    path = tmp_path / "log.h5"
    absorbing().save(path)
    with h5py.File(path, "r+") as file:
        file["rewards"][2] = np.nan
    with pytest.raises(ValueError, match="rewards must be finite, but row 2"):
        load(path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(ValueError, match="format version 2"):
        load(path)


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    path = tmp_path / "log.h5"
    absorbing().save(path)

    def disk_full(*_):
        raise OSError("no space left")

    monkeypatch.setattr(h5py.Group, "__setitem__", disk_full)
    with pytest.raises(OSError, match="no space"):
        read().save(path)
    assert_same(load(path).log, absorbing().log)
    assert list(tmp_path.iterdir()) == [path]


def test_atomic_path_keeps_the_suffix_and_the_usual_permissions(tmp_path):
    usual, path = tmp_path / "usual", tmp_path / "new.onnx"
    usual.touch()
    for mode in usual.stat().st_mode, stat.S_IFREG | 0o600:
        if path.exists():
            path.chmod(mode)
        with atomic_path(path) as draft:
            assert draft.suffix == ".onnx"
            draft.write_text(str(mode))
        assert (path.read_text(), path.stat().st_mode) == (str(mode), mode)
    with pytest.raises(FileNotFoundError, match="folder"), atomic_path(tmp_path / "no" / "file"):
        pass


@pytest.fixture
def minari(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    return pytest.importorskip("minari")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("make", MAKERS)
def test_minari_round_trip(make, minari):
    data = make()
    stored = data.to_minari("rig/log-v0")
    assert (stored.total_steps, stored.total_episodes) == (data.transition_count, data.size())
    assert stored[0].rewards.sum() == pytest.approx(data.episodes[0].compute_return())
    assert stored.action_space.contains(stored[0].actions[0])
    assert_same(from_minari("rig/log-v0").log, data.log, rtol=1e-15)
    with pytest.raises(ValueError, match="contradicts"):
        from_minari(stored, beta=7.0)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_foreign_minari_dataset_needs_beta_and_eta(minari):
    def episode(states, ends):
        both = np.array([False] * (len(states) - 2) + [True])
        return minari.data_collector.EpisodeBuffer(
            observations=np.array(states)[:, None],
            actions=both.astype(int),
            rewards=np.full(len(both), 0.5),
            terminations=both & ends,
            truncations=both,
        )

    stored = minari.create_dataset_from_buffers(
        "other-v0",
        [episode([0.0, 1.0, 2.0], True), episode([5.0, 6.0], False)],
        observation_space=Box(-9, 9, (1,), np.float64),
        action_space=Discrete(2),
    )
    with pytest.raises(ValueError, match="state both"):
        from_minari(stored)
    log = from_minari(stored, beta=1.0, eta=0.25).log
    assert log.states[:, 0].tolist() == [0, 1, 2, 5, 6]
    assert log.rewards.tolist() == [2, 2, 0, 2, 0]
    assert log.absorbed.tolist() == [True, False]  # terminated and truncated at once is terminal
