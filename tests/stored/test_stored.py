"""Files that a release wrote open in every later one, and hold what they held then."""

import json
from pathlib import Path

import d3rlpy
import h5py
import numpy as np
import pytest

from driftrl.agents import load_agent
from driftrl.datasets import load
from driftrl.datasets.storage import FORMAT_VERSION

CASES = sorted(Path(__file__).parent.glob("*/*.json"))
each_case = pytest.mark.parametrize("case", CASES, ids=lambda c: f"{c.parent.name}/{c.stem}")


def test_the_current_dataset_format_is_stored_in_each_kind():
    def version(case):
        with h5py.File(case.with_suffix(".h5")) as file:
            return file.attrs["format_version"]

    assert {c.stem for c in CASES if version(c) == FORMAT_VERSION} >= {"discrete", "box", "neural"}


@each_case
def test_a_stored_dataset(case):
    log, expected = load(case.with_suffix(".h5")).log, json.loads(case.read_text())["log"]
    for name, shape in expected["shapes"].items():
        column = getattr(log, name)
        assert list(column.shape) == shape, name
        weighted = column.ravel() @ np.arange(1.0, column.size + 1)
        assert weighted == pytest.approx(expected["sums"][name], rel=1e-10), name
    assert {name: str(getattr(log, name)) for name in expected["texts"]} == expected["texts"]


@each_case
@pytest.mark.parametrize("read", [load_agent, d3rlpy.load_learnable])
def test_a_stored_agent(case, read):
    agent, expected = read(str(case.with_suffix(".d3"))), json.loads(case.read_text())["agent"]
    x, a = np.array(expected["states"]), np.array(expected["logged_actions"])
    calls = {"predict": [x], "value": [x], "advantage": [x, a], "predict_value": [x, a]}
    for name, arguments in calls.items():
        found = getattr(agent, name)(*arguments)
        np.testing.assert_allclose(found, expected[name], rtol=1e-5, atol=1e-6, err_msg=name)
