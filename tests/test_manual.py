"""The Python blocks of the README and of the agent's page run, in order."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(page):
        module = ModuleType("manual")
        monkeypatch.setitem(sys.modules, "manual", module)  # dataclasses look their module up
        for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
            exec(block, vars(module))
        return module

    monkeypatch.chdir(tmp_path)
    return run


def test_the_readme(run, capsys):
    run("README.md")
    assert 0 <= float(capsys.readouterr().out.split()[-1]) < 0.006


def test_the_agents_page(run):
    page = run("docs/agent.md")
    assert page.actions.tolist() == [[1.0], [-1.0]]
    assert page.agent.predict(page.x).tolist() == [[1.0], [-1.0]]
    assert page.verdict.verdict == "better"
