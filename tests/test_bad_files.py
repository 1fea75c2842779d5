"""A truncated or foreign file gets one clear error, from Python and from the commands."""

import pickle
import re
import shutil
from functools import partial
from pathlib import Path

import d3rlpy
import h5py
import pytest
from typer.testing import CliRunner

from driftrl.agents import load_agent
from driftrl.cli import app
from driftrl.datasets import load, read_log

STORED = Path(__file__).parent / "stored" / "v1"
COLUMNS = "--time time --episode episode --state surplus --action u"
read_table = partial(read_log, time="time", states="surplus", actions="u", reward=None, beta=1)

# For each suffix: its reader, the commands that take it, and how the error begins.
READERS = {
    ".h5": (load, ["inspect {}", "fit {} --out new.d3"], "cannot load {}: "),
    ".d3": (load_agent, ["export {} new.pt"], "{} is not a whole driftrl agent"),
    ".parquet": (read_table, [f"inspect {{}} {COLUMNS}"], "cannot read {}: "),
    ".csv": (read_table, [f"inspect {{}} {COLUMNS}"], "cannot read {}: "),
}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The bytes of a sound file of each kind, ours and others'."""
    folder, data = tmp_path_factory.mktemp("whole"), load(STORED / "discrete.h5")
    for suffix in ".h5", ".d3":
        shutil.copy(STORED / f"discrete{suffix}", folder / f"ours{suffix}")
    data.to_table(folder / "ours.parquet")
    with h5py.File(folder / "other.h5", "w") as file:
        file["states"] = data.log.states
    dqn = d3rlpy.algos.DQNConfig(encoder_factory=d3rlpy.models.VectorEncoderFactory([2])).create()
    dqn.build_with_dataset(data)
    dqn.save(str(folder / "other.d3"))
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    return files | {"empty": b"", "prose": b"Dear all,\n", "pickle": pickle.dumps([1.0])}


def assert_refused(name, content):
    read, commands, beginning = READERS[Path(name).suffix]
    Path(name).write_bytes(content)
    with pytest.raises(ValueError, match="^" + re.escape(beginning.format(name))):
        read(name)
    for line in commands:
        result = CliRunner().invoke(app, line.format(name).split())
        assert result.exit_code == 1
        assert result.stderr.startswith(f"Error: {beginning.format(name)}")
    assert [path.name for path in Path().iterdir()] == [name]


@pytest.mark.parametrize("name", ["ours.h5", "ours.d3", "ours.parquet"])
def test_a_truncated_file(name, whole, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for length in 5, 200, len(whole[name]) // 2, -1:
        assert_refused(name, whole[name][:length])


@pytest.mark.parametrize("suffix", READERS)
def test_a_file_of_another_kind(suffix, whole, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind in sorted(whole.keys() - {f"ours{suffix}"}):
        assert_refused(f"log{suffix}", whole[kind])
