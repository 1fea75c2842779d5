"""Runs the tutorial, block by block."""

import re
import shlex
from pathlib import Path

import numpy as np
from typer.main import get_command
from typer.testing import CliRunner

from driftrl.cli import app

DOCS = Path(__file__).parents[2] / "docs"


def test_the_tutorial_finds_a_better_policy_that_switches_at_the_set_point(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, printed = {}, {}
    page = (DOCS / "own-log.md").read_text(encoding="utf-8")
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(block, names)
            continue
        for line in block.replace("\\\n", "").splitlines():
            arguments = shlex.split(line)[1:]
            result = CliRunner().invoke(app, arguments)
            assert result.exit_code == 0, result.output
            printed[arguments[0]] = result.stdout

    assert "power at the levels 0, 50, 100" in printed["inspect"]
    assert "This log can support a policy." in printed["inspect"]
    assert names["verdict"].verdict == "better"
    assert str(names["verdict"]) in printed["fit"]
    assert "2 means 100" in printed["export"]
    assert names["powers"].tolist() == [100, 0]
    assert Path("oven.html").read_text(encoding="utf-8").count("data:image/png") == 3

    table = np.genfromtxt("oven-table.csv", delimiter=",", names=True)
    temperature, power = table["temperature"], table["power"]
    assert set(power[(temperature > 80) & (temperature < 116)]) == {100}
    assert set(power[(temperature > 124) & (temperature < 145)]) == {0}
    np.testing.assert_array_equal(power, 50 * names["agent"].predict(temperature[:, None]))


def test_the_reference_names_every_option():
    page = (DOCS / "commands.md").read_text(encoding="utf-8")
    for name in "compare", "inspect", "fit", "export":
        options = [o for p in get_command(app).commands[name].params for o in p.opts if o[0] == "-"]
        assert options
        assert [option for option in options if f"`{option}`" not in page] == []
