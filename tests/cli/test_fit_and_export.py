import csv
import shlex
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from driftrl.agents import load_agent
from driftrl.cli import app
from driftrl.datasets import collect

COLUMNS = "--time 0 --state 1 --action 2"
GOAL = "--reward 3 --horizon 1"


def run(line):
    return CliRunner().invoke(app, shlex.split(line))


def write_log(header=("t", "y", "u", "r"), **options):
    env = gym.make("driftrl/OrnsteinUhlenbeck-v0", eta=0.05)
    log = collect(env, duration=100, **options).log
    times, u = 0.05 * np.arange(len(log.states)), 10 * log.levels[log.actions]
    with open("log.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(np.column_stack([times, log.states, u, log.rewards]).tolist())


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_log()


def files():
    return sorted(path.name for path in Path().iterdir())


def test_names_stay_text_in_the_terminal_the_report_and_the_table():
    state, action = "[/red]<i>$\\x$\x1b[2J温", "=A1"
    write_log(("t", state, action, "r"), sensor_noise=0.1)
    fitted = run(f"fit log.csv {COLUMNS} {GOAL} --out a.d3 --report a.html")
    assert fitted.exit_code == 0, fitted.output
    assert "[/red]<i>$\\x$\\x1b[2J温" in fitted.stdout
    page = Path("a.html").read_text(encoding="utf-8")
    assert "[/red]&lt;i&gt;" in page
    assert "<i>" not in page
    assert run("export a.d3 a.csv").exit_code == 0
    with open("a.csv", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == [state, "'=A1"]
    assert {float(row[1]) for row in rows} == {-10, 0, 10}


@pytest.mark.parametrize(
    "env, parameters",
    [("Pendulum", {}), ("DoubleWell", {"actions": "continuous"}), ("LinearQuadratic", {"dim": 3})],
)
def test_a_dataset_of_any_shape_is_fitted_reported_and_exported(env, parameters):
    data = collect(gym.make(f"driftrl/{env}-v0", eta=0.1, **parameters), 100)
    data.save("log.h5")
    fitted = run("fit log.h5 --out a.d3 --report a.html")
    assert fitted.exit_code == 0, fitted.output
    policies = np.prod(data.action_space.shape, dtype=int)
    assert Path("a.html").read_text(encoding="utf-8").count("data:image/png") == policies + 2
    assert run("export a.d3 a.pt2").exit_code == 0
    x = data.log.states[:50]
    exported = torch.export.load("a.pt2").module()(torch.tensor(x))
    np.testing.assert_allclose(exported, load_agent("a.d3").predict(x), atol=1e-6)


@pytest.mark.parametrize(
    "behaviour, cause",
    [
        (lambda x: np.where(x[:, 0] < 0, 2, 0), "deterministic controller"),
        (lambda x: np.ones(len(x), int), "The action never changes"),
    ],
)
def test_fit_refuses_a_log_that_says_nothing_about_other_actions(behaviour, cause):
    write_log(behaviour=behaviour)
    inspected = run(f"inspect log.csv {COLUMNS}")
    assert inspected.exit_code == 0
    assert "cannot support a policy" in inspected.stdout
    refused = run(f"fit log.csv {COLUMNS} {GOAL} --out a.d3 --report a.html")
    assert refused.exit_code == 1
    assert cause in refused.stderr
    assert "randomised" in refused.stdout
    assert files() == ["log.csv"]


def test_fit_says_when_the_set_point_lies_beyond_the_log():
    fitted = run(f"fit log.csv {COLUMNS} --reward '-(y - 50)^2' --horizon 1 --out a.d3")
    assert "The policy chooses u = 10 throughout the log" in fitted.stdout


@pytest.mark.parametrize(
    "option, choice",
    [("--levels -10,0,10,20", "levels -10, 0, 10, 20"), ("--bounds -20,20", "u from -20 to 20")],
)
def test_stated_actions_reach_the_reader(option, choice):
    assert f"{choice} (as stated)" in run(f"inspect log.csv {COLUMNS} {option}").stdout


@pytest.mark.parametrize(
    "line, message",
    [
        (f"fit log.csv {COLUMNS} {GOAL} --out ./log.csv", "overwrite the input"),
        (f"fit log.csv {COLUMNS} {GOAL} --out a.d3 --report log.csv", "overwrite the input"),
        (f"fit log.csv {COLUMNS} {GOAL} --out a.d3 --report a.d3", "overwrite the other output"),
        (f"fit log.csv {COLUMNS} {GOAL} --out a.d3 --report no/a.html", "no folder"),
        (f"fit log.csv {COLUMNS} --out a.d3", "give --reward and --horizon"),
        (f"fit log.csv {COLUMNS} --reward r --horizon 0 --out a.d3", "--horizon must be"),
        (f"fit log.csv {COLUMNS} --reward '-(z^2)' --horizon 1 --out a.d3", "no column 'z'"),
        ("inspect log.csv --state y --action u", "one of --time and --eta"),
        (f"inspect log.csv {COLUMNS} --bounds 1", "--bounds takes numbers in groups of 2"),
        (f"inspect absent.csv {COLUMNS}", "absent.csv"),
        ("inspect log.h5 --state y", "--state is for a table"),
        ("export log.csv a.pt", "not a whole driftrl agent"),
        ("export log.csv log.csv", "overwrite the input"),
        ("export a.d3 a.txt", "must end in .onnx, .pt2, .pt or .csv"),
        ("export a.d3 a.pt --points 5", "--points is for"),
    ],
)
def test_a_mistake_gets_one_message_and_touches_no_file(line, message):
    before = Path("log.csv").read_bytes()
    result = run(line)
    assert result.exit_code == 1
    assert result.stderr.startswith("Error: ")
    assert message in result.stderr
    assert (files(), Path("log.csv").read_bytes()) == (["log.csv"], before)
