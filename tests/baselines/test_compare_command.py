import csv
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from driftrl.baselines import contenders, read_results
from driftrl.cli import app


def test_compare_prints_a_table_and_writes_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agents = [c.name for c in contenders() if c.name not in ("cql", "nfq")]
    options = f"--eta 0.2,0.1 --seeds 1 --runs 1000 --jobs 1 --agents {','.join(agents)}"
    result = CliRunner().invoke(app, ["compare", *options.split()])
    assert result.exit_code == 0, result.output
    written = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.*"))
    assert written == [f"comparison/{n}" for n in ("journal.jsonl", "report.html", "results.csv")]
    with open("comparison/results.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[:6] == ["env", "eta", "agent", "seed", "regret", "fit_seconds"]
    assert [(row["eta"], row["agent"]) for row in rows] == [
        (eta, agent) for eta in ("0.2", "0.1") for agent in agents
    ]
    for row in rows:
        assert row["env"] == "driftrl/DoubleWell-v0"
        assert float(row["regret"]) < 0.1
        assert f"{float(row['regret']):.4f}" in result.stdout


@pytest.mark.parametrize(
    "options, message",
    [
        ("--env Nowhere", "there is no env 'Nowhere'"),
        ("--eta 0", "eta must be"),
        ("--eta fast", "--eta takes numbers"),
        ("--agents td3", "there is no agent 'td3'"),
        ("--agents mine.py:fit", "there is no file mine.py"),
        ("--agents math:tau", "must be a Contender"),
        ("--agents math:fit", "cannot load math:fit"),
        ("--runs 2.5", "whole numbers"),
        ("--again iql", "not among this sweep's agents"),
        ("--env Harvest --agents nfq", "none of nfq applies"),
        ("--param depth=2", "no parameter 'depth'"),
        ("--out taken", "it is a file"),
    ],
)
def test_bad_options_get_one_line_and_write_nothing(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").touch()
    result = CliRunner().invoke(app, ["compare", *options.split()])
    assert result.exit_code == 1
    (line,) = [line for line in result.stderr.splitlines() if "Fitting" not in line]
    assert line.startswith("Error: ")
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_help_lists_the_commands_without_importing_torch():
    command = [sys.executable, "-X", "importtime", "-m", "driftrl", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "d3rlpy", "matplotlib"}
    for name in "compare", "envs", "collect":
        assert name in done.stdout


def test_when_every_run_fails_the_cause_is_shown(tmp_path):
    options = f"compare --agents sobolev --seeds 1 --eta 1e-12 --out {tmp_path}"
    result = CliRunner().invoke(app, options.split())
    assert result.exit_code == 1 and "MemoryError" in result.output
    assert "MemoryError" in (tmp_path / "report.html").read_text()


OWN = """
from types import SimpleNamespace
from d3rlpy.algos import BCConfig
from driftrl.agents import DiscreteSobolevQConfig
from driftrl.baselines import from_config

def rightwards(data, seed):
    return SimpleNamespace(predict=lambda x: 1 + (x[:, 0] < 0.7))

coarse = DiscreteSobolevQConfig(n_states=500)
cloning = from_config("cloning", BCConfig(), steps=5)
"""


def test_a_users_function_config_and_contender_enter_from_a_file(tmp_path):
    (tmp_path / "mine.py").write_text(OWN)
    agents = "mine.py:rightwards,mine:coarse,mine.py:cloning"
    options = f"--env DoubleWell,Harvest --eta 0.2 --seeds 1 --jobs 2 --agents {agents}"
    command = [sys.executable, "-m", "driftrl", "compare", *options.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    found = {(r.env[8:-3], r.agent): r for r in read_results(tmp_path / "comparison/results.csv")}
    assert len(found) == 4
    assert found["DoubleWell", "rightwards"].regret < 0.2
    assert found["DoubleWell", "coarse"].regret < 0.05
    assert found["Harvest", "cloning"].regret > 0.05
    assert "Failed: rightwards on driftrl/Harvest-v0" in done.stderr
    assert sorted(path.name for path in tmp_path.glob("[!_]*")) == ["comparison", "mine.py"]
