"""A sweep that is cut short goes on where it stopped, and never takes another sweep's rows."""

import os
import runpy
import signal
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

from driftrl.baselines import Contender, Sweep, compare, read_results

SCRIPT = """
import os, signal, sys
from pathlib import Path
from types import SimpleNamespace
import gymnasium as gym
from driftrl.baselines import Contender, Sweep, compare

def fit(data, seed):
    with open("calls", "a") as calls:
        calls.write(str(seed))
    if Path("calls").read_text() == "012":
        os.kill(os.getpid(), signal.SIGKILL)
    return SimpleNamespace(predict=lambda x: 1 + (x[:, 0] < data.log.states.mean()))

envs = {"well": [gym.make("driftrl/DoubleWell-v0", eta=0.2)]}
compare(Sweep(envs, [Contender("mine", fit)], seeds=4, runs=10), sys.argv[1], jobs=1)
"""


def constant(data, seed, action=1):
    return SimpleNamespace(predict=lambda x: np.full(len(x), action))


def run(folder, fit=constant, name="idle", seeds=1, runs=10, again=(), jobs=1, **parameters):
    envs = {"well": [gym.make("driftrl/DoubleWell-v0", **{"eta": 0.2, **parameters})]}
    return compare(Sweep(envs, [Contender(name, fit)], seeds, runs), folder, jobs=jobs, again=again)


def test_after_a_kill_only_unfinished_work_is_done(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    killed = subprocess.run([sys.executable, script, "out"], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert [result.seed for result in read_results("out/results.csv")] == [0, 1]
    with open("out/journal.jsonl", "a") as journal:
        journal.write('\n{"env": "we')
    for folder in "out", "out", "fresh":
        monkeypatch.setattr(sys, "argv", [str(script), folder])
        runpy.run_path(str(script), run_name="__main__")
    assert (tmp_path / "calls").read_text() == "012" + "23" + "0123"
    resumed, fresh = (
        [(r.key, r.regret) for r in read_results(f"{f}/results.csv")] for f in ("out", "fresh")
    )
    assert resumed == fresh
    assert "v, q and the policy" in (tmp_path / "out/report.html").read_text()

    script.write_text(SCRIPT.replace("1 + (", "0 + ("))
    runpy.run_path(str(script), run_name="__main__")
    assert min(r.regret for r in read_results("fresh/results.csv")) > max(r for _, r in fresh)


@pytest.mark.parametrize(
    "change",
    [
        {"runs": 11},
        {"beta": 2.0},
        {"sigma": 0.71},
        {"fit": partial(constant, action=2)},
        {"again": "idle"},
    ],
)
def test_other_work_is_neither_reused_nor_lost(change, tmp_path):
    run(tmp_path)
    other = run(tmp_path, **change)
    assert [result.reused for result in other] == [False]
    assert read_results(tmp_path / "results.csv") == other
    assert [result.reused for result in run(tmp_path, seeds=2)] == [True, False]


def test_a_closures_value_tells_functions_apart(tmp_path):
    def holding(action):
        return lambda data, seed: constant(data, seed, action)

    assert [run(tmp_path, holding(a))[0].reused for a in (0, 1, 0)] == [False, False, True]


def test_results_csv_alone_is_enough_and_keeps_text_as_text(tmp_path):
    first = run(tmp_path, name="=1+1")
    (tmp_path / "journal.jsonl").unlink()
    assert ",'=1+1," in (tmp_path / "results.csv").read_text()
    again = run(tmp_path, name="=1+1")
    assert again == first and again[0].reused


def test_a_foreign_results_csv_is_left_alone(tmp_path):
    (tmp_path / "results.csv").write_text("my,own\n1,2\n")
    with pytest.raises(ValueError, match="not a table that driftrl wrote"):
        run(tmp_path)
    assert (tmp_path / "results.csv").read_text() == "my,own\n1,2\n"


def test_a_run_that_kills_its_worker_is_recorded_and_tried_again_later(tmp_path):
    fuse = tmp_path / "fuse"

    def fit(data, seed):
        if seed == 0 and fuse.exists():
            os._exit(1)
        return SimpleNamespace(predict=lambda x: np.ones(len(x), int))

    fuse.touch()
    results = run(tmp_path, fit, seeds=3, jobs=2)
    assert ["crashed" in result.error for result in results] == [True, False, False]
    fuse.unlink()
    results = run(tmp_path, fit, seeds=3)
    assert [(r.reused, r.error) for r in results] == [(False, ""), (True, ""), (True, "")]
