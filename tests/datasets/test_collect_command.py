import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from typer.testing import CliRunner

from driftrl.cli import app
from driftrl.datasets import Gaussian, collect, from_arrays, load, read_log


def run(options, out):
    return CliRunner().invoke(app, ["collect", *options.split(), "--out", str(out)])


def test_the_command_gives_what_the_function_does(tmp_path):
    result = run(
        "--env DoubleWell --param actions=continuous --param force=2.0 --eta 0.1 --runs 3 --seed 5 "
        "--duration 2 --behaviour gaussian --std 0.5 --hold 0.3 --sensor-noise 0.1 --quantum 0.01 "
        "--jitter 0.5 --reacts-to-reading --reward-noise 0.2 --no-propensities",
        tmp_path / "log.h5",
    )
    assert "Wrote 60 transitions in 3 run(s)" in result.output
    env = gym.make("driftrl/DoubleWell-v0", actions="continuous", force=2.0, eta=0.1)
    rig = {"hold": 0.3, "sensor_noise": 0.1, "quantum": 0.01, "jitter": 0.5, "reward_noise": 0.2}
    expected = collect(
        env, 3, seed=5, duration=2, behaviour=Gaussian(0.5), reacts_to_reading=True, **rig
    ).log
    log = load(tmp_path / "log.h5").log
    for name in "states", "actions", "rewards", "steps":
        np.testing.assert_array_equal(getattr(log, name), getattr(expected, name))
    assert log.action_mean is None


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_a_written_table_reads_back(name, tmp_path):
    assert run("--eta 0.1 --runs 20 --jitter 0.8", tmp_path / name).exit_code == 0
    roles = {"time": "time", "episode": "episode", "states": "x", "actions": "u"}
    log = read_log(tmp_path / name, **roles, reward="reward", beta=1).log
    expected = collect(gym.make("driftrl/DoubleWell-v0", eta=0.1), 20, jitter=0.8).log
    for column in "states", "actions", "rewards", "steps", "offsets", "levels":
        np.testing.assert_allclose(getattr(log, column), getattr(expected, column), rtol=1e-12)


def test_a_table_keeps_absorption_and_writes_names_as_text(tmp_path):
    options = {"beta": 1, "eta": 1, "action_space": Discrete(2), "state_names": ["=1+1"]}
    data = from_arrays([1, 2, 3, 4], [0, 0, 1, 1], [0] * 4, terminals=[0, 1, 0, 0], **options)
    data.to_table(tmp_path / "log.csv")
    assert (tmp_path / "log.csv").read_text().startswith("episode,time,'=1+1,u,reward,terminal\n")
    roles = {"eta": 1, "states": 2, "actions": "u", "reward": "reward", "terminal": "terminal"}
    assert read_log(tmp_path / "log.csv", **roles, beta=1).log.absorbed.tolist() == [True, False]


@pytest.mark.parametrize(
    ("options", "name", "message"),
    [
        ("--env Nope", "log.h5", "there is no env 'Nope'"),
        ("--eta 0", "log.h5", "eta must be a positive"),
        ("--eta 1e-12", "log.h5", "GB"),
        ("--param colour=red", "log.h5", "no parameter 'colour'"),
        ("--param sigma", "log.h5", "NAME=VALUE"),
        ("--epsilon 0.1", "log.h5", "--epsilon does nothing"),
        ("--behaviour gaussian", "log.h5", "needs --std"),
        ("", "log.txt", "must end in"),
        ("--runs 1", "absent/log.h5", "there is no folder"),
    ],
)
def test_a_bad_request_gets_a_message_and_no_file(options, name, message, tmp_path):
    result = run(options, tmp_path / name)
    assert result.exit_code == 1 and message in result.output
    assert not any(tmp_path.iterdir())
