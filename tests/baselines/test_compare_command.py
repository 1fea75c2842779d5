import csv
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from driftrl.baselines import contenders
from driftrl.cli import app


def test_compare_prints_a_table_and_writes_its_two_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agents = [c.name for c in contenders() if c.name not in ("cql", "nfq")]
    options = f"--eta 0.2,0.1 --seeds 1 --runs 1000 --jobs 1 --agents {','.join(agents)}"
    result = CliRunner().invoke(app, ["compare", *options.split()])
    assert result.exit_code == 0, result.output
    written = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.*"))
    assert written == ["comparison/report.html", "comparison/results.csv"]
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
        ("--agents dqn", "there is no agent 'dqn'"),
        ("--env Harvest --agents cql", "none of cql applies"),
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
