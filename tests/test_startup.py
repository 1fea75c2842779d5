"""What is slow to import waits until a command needs it."""

import subprocess
import sys

import pytest

from driftrl.envs import SUITE

SLOW = {"torch", "d3rlpy", "sklearn", "matplotlib", "duckdb", "scipy.interpolate", "scipy.special"}
REPORT = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"


def start(code, *arguments, folder=None):
    """What a fresh interpreter prints, and the slow modules that it imports."""
    command = [sys.executable, "-c", f"{REPORT}; {code}", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=folder)
    return done.stdout, SLOW & set(done.stderr.split())


def test_importing_registers_the_envs_and_loads_nothing_slow():
    printed, slow = start("import driftrl, gymnasium; print(*gymnasium.registry)")
    assert len(SUITE) == 11
    assert SUITE.keys() <= set(printed.split())
    assert not slow


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--help", ["compare", "export"]),
        ("envs", SUITE),
        ("collect --runs 3 --out log.h5", ["in 3 run(s)"]),
    ],
)
def test_a_light_command_loads_nothing_slow(line, words, tmp_path):
    printed, slow = start("from driftrl.cli import app; app()", *line.split(), folder=tmp_path)
    assert all(word in printed for word in words)
    assert not slow


def test_a_slow_import_would_be_noticed():
    assert start("import driftrl.datasets.tables.reading")[1] == {"duckdb"}
