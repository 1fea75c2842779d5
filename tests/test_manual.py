"""Each page's Python and shell blocks run in order, and give what the page says they do."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from types import ModuleType

import gymnasium as gym
import numpy as np
import pytest
from typer.main import get_command
from typer.testing import CliRunner

from driftrl.baselines import contenders
from driftrl.cli import app
from driftrl.datasets import collect, read_log
from driftrl.envs import DiffusionEnv, regret

ROOT = Path(__file__).parent.parent
RUN_ELSEWHERE = {
    "docs/own-log.md",  # by tests/cli/test_own_log.py
    "docs/results.md",  # its commands are the benchmarks
}


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def shell(words):
    """What a command prints. Those that take minutes are only checked against what they name."""
    program, *arguments = words
    if program == "make":
        dry_run = ["make", "--dry-run", "--directory", ROOT, *arguments]
        return subprocess.run(dry_run, capture_output=True, text=True, check=True).stdout
    if program == "pip":  # .ci/install runs it
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        extras = re.findall(r"\w+", arguments[-1].partition("[")[2])
        assert set(extras) <= project["optional-dependencies"].keys()
        assert all((ROOT / name).exists() for name in arguments if name.endswith(".txt"))
        return ""
    assert program == "driftrl"
    if arguments[0] == "compare":  # tests/baselines runs it
        get_command(app).commands["compare"].make_context("compare", arguments[1:])
        return ""
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a page. The result has its variables, and `printed` has each subcommand's output."""

    def run(page):
        module = ModuleType("manual")
        module.printed = {}
        monkeypatch.setitem(sys.modules, "manual", module)  # dataclasses look their module up
        for language, block in blocks(page):
            if language == "python":
                exec(block, vars(module))
            elif language == "sh":
                for line in block.replace("\\\n", "").splitlines():
                    if words := shlex.split(line, comments=True):
                        module.printed[words[1]] = shell(words)
        return module

    monkeypatch.chdir(tmp_path)
    return run


def write_motor_log():
    """A minute of a motor whose speed y wanders around 170, under a voltage u set at random."""
    log = collect(gym.make("driftrl/OrnsteinUhlenbeck-v0", eta=0.05), duration=60).log
    columns = 0.05 * np.arange(len(log.states)), 6 + log.levels[log.actions], 170 + 50 * log.states
    np.savetxt("motor.csv", np.column_stack(columns), delimiter=",", header="t,u,y", comments="")


def test_the_readme(run, capsys):
    write_motor_log()
    page = run("README.md")
    assert 0 <= float(capsys.readouterr().out.split()[-1]) < 0.006
    assert "driftrl compare" in page.printed["demo"]
    assert "This log can support a policy." in page.printed["inspect"]
    assert "Wrote motor.html" in page.printed["fit"]
    assert "Wrote motor.onnx" in page.printed["export"]


def test_the_agents_page(run):
    page = run("docs/agent.md")
    assert page.actions.tolist() == [[1.0], [-1.0]]
    assert page.agent.predict(page.x).tolist() == [[1.0], [-1.0]]
    assert page.verdict.verdict == "better"


def test_the_comparison_page(run, monkeypatch):
    results = run("docs/compare.md").results
    assert [result.error for result in results if result.error] == []
    assert [result.agent for result in results if result.stage == "score"] == [
        "sobolev",
        "brief",
    ] * 2
    assert max(result.regret for result in results if result.agent == "sobolev") < 0.02
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert contenders(["mine.py:double_dqn"])[0].description == "Your DoubleDQNConfig."


def test_the_datasets_page(run):
    page = run("docs/datasets.md")
    assert (page.data.size(), page.rig.transition_count) == (500, 2000)
    assert page.small.log.steps == pytest.approx([0.1, 0.3, 0])
    written = read_log("rig.csv", time="time", states="x", actions="u", reward="reward", beta=1)
    assert written.transition_count == 2000


def test_the_envs_page(run):
    page = run("docs/envs.md")
    assert regret(page.env, page.truth.policy) == 0
    assert regret(page.env, lambda x: np.ones(len(x), int)) == pytest.approx(0.55, abs=0.005)
    assert regret(page.envs, lambda x: page.agent.predict(x, deterministic=True)[0]) < 0.1


def test_the_large_logs_page(run):
    page = run("docs/large-logs.md")
    assert page.folder.is_sampled
    assert regret(page.env, page.agent.predict) < 0.01
    assert "This log can support a policy." in page.printed["inspect"]


def test_the_own_diffusion_page(run):
    page = run("docs/own-diffusion.md")
    assert page.env.truth.value([[19.0]]) == pytest.approx(0.766, abs=5e-4)
    assert regret(page.env, lambda x: (x[:, 0] < 21).astype(int)) == pytest.approx(0.001, abs=5e-4)
    moves = np.diff(collect(DiffusionEnv(page.heavy), duration=50).log.states[:, 0])
    assert np.mean(moves**4) > 4 * moves.var() ** 2  # a normal's kurtosis is 3


def test_the_reading_page(run, capsys):
    run("docs/reading-logs.md")
    assert capsys.readouterr().out == dict(blocks("docs/reading-logs.md"))["text"]


def test_every_page_with_code_and_every_example_has_a_test():
    pages = ["README.md", *(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
    with_code = {page for page in pages if dict(blocks(page)).keys() & {"python", "sh"}}
    tested = set(re.findall(r'run\("(.+?)"\)', Path(__file__).read_text(encoding="utf-8")))
    assert with_code - tested - RUN_ELSEWHERE == set()
    tests = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/*.py"))
    assert [path.name for path in ROOT.glob("examples/*.py") if path.name not in tests] == []
