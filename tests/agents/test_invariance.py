"""A policy does not depend on the units or the origins of the log."""

from dataclasses import replace
from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from driftrl.agents import DiscreteSobolevQConfig, SobolevQConfig
from driftrl.datasets import collect

scales = st.floats(-3, 4).map(lambda power: 10.0**power)
origins = st.floats(-1e4, 1e4)


def actions_of(log):
    agent = (DiscreteSobolevQConfig if log.actions.ndim == 1 else SobolevQConfig)().create()
    agent.fit(log)
    return agent.predict(log.states).reshape(len(log.states), -1)


@cache
def original(name):
    log = collect(gym.make(f"driftrl/{name}-v0", eta=0.02), 100, seed=0).log
    return log, actions_of(log)


@pytest.mark.parametrize("name", ["DoubleWell", "Dividends", "Harvest", "Pendulum", "Trading"])
@settings(max_examples=2, deadline=None, derandomize=True, database=None)
@example(units=(1e-3, 1e4), origin=1e4, time=1e4, reward=1e-3, offset=-1e3)
@given(units=st.tuples(scales, scales), origin=origins, time=scales, reward=scales, offset=origins)
def test_units_and_origins(name, units, origin, time, reward, offset):
    log, before = original(name)
    rates = reward * log.rewards + (0 if log.absorbed.any() else offset)
    after = actions_of(
        replace(
            log,
            states=log.states * units[: log.states.shape[1]] + origin,
            rewards=rates * (log.steps > 0),
            steps=log.steps * time,
            beta=log.beta / time,
        )
    )
    assert np.mean(np.abs(after - before) <= 1e-3 * np.ptp(before)) >= 0.99
