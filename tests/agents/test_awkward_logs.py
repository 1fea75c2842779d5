"""Logs that users bring and simulators do not."""

from dataclasses import replace

import d3rlpy
import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from scipy.stats import norm

from driftrl.agents import DiscreteSobolevQConfig, Polynomial, SobolevQConfig, load_agent
from driftrl.datasets import collect, from_arrays
from driftrl.envs import regret
from driftrl.evaluation import assess

ETA, LEVELS = 0.02, np.array([-1.0, 0.0, 1.0])
X = np.linspace(-1.5, 1.5, 31)[:, None]


def corridor(rate, prize):
    """dx = u dt + dB until |x| > 1, with a prize for leaving on the right; and its true v*(0)."""
    rng, rows = np.random.default_rng(0), []
    for run in range(600):
        x = rng.uniform(-1, 1)
        while abs(x) < 1:
            a = rng.integers(3)
            after = x + ETA * LEVELS[a] + ETA**0.5 * rng.normal()
            rows.append((x, a, rate + prize / ETA * (after >= 1), run, False))
            x = after
        rows.append((x, 0, 0.0, run, True))
    grid = np.linspace(-0.995, 0.995, 200)
    means = grid + ETA * LEVELS[:, None]
    moves = np.exp(-ETA) * 0.01 * norm.pdf(grid, means[:, :, None], ETA**0.5)
    rewards, v = ETA * rate + prize * norm.sf(1, means, ETA**0.5), np.zeros(200)
    for _ in range(600):
        v = (rewards + moves @ v).max(axis=0)
    return [np.array(column) for column in zip(*rows, strict=True)], v[100]


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(("rate", "prize"), [(1, 0), (0, 1)])
def test_runs_that_overshoot_a_wall(rate, prize, plain):
    (x, a, r, runs, ended), value = corridor(rate, prize)
    if plain:
        columns = x[:, None], a, ETA * r, np.roll(ended, -1)
        data = d3rlpy.dataset.MDPDataset(*(column[~ended] for column in columns))
    else:
        known = {"beta": 1, "eta": ETA, "action_space": Discrete(3)}
        data = from_arrays(x[:, None], a, r, episodes=runs, terminals=ended, **known)
    agent = DiscreteSobolevQConfig(beta=1, eta=ETA).create()
    agent.fit(data)
    assert agent.value([[0.0]]) == pytest.approx(value, abs=0.05)
    assert ("model-free" in str(agent.summary)) == bool(plain or prize)


def box_log(actions, reward=lambda x, u: -(x**2)):
    rng, x = np.random.default_rng(0), np.zeros(len(actions))
    for k, u in enumerate(actions[:-1, 0]):
        x[k + 1] = x[k] + ETA * (u - x[k]) + ETA**0.5 * rng.normal()
    space = Box(-1, 1, actions.shape[1:])
    return from_arrays(x[:, None], actions, reward(x, actions), beta=1, eta=ETA, action_space=space)


def test_a_box_of_which_two_points_were_tried(fit, tmp_path):
    data = box_log(np.random.default_rng(1).choice([-0.5, 1.0], (10_000, 1)))
    fit(data).save(tmp_path / "agent.d3")
    agent = load_agent(tmp_path / "agent.d3")
    actions = agent.predict(X)[:, 0]
    assert set(actions[:10]) == {1.0} and set(actions[-10:]) == {-0.5} and set(actions) == {1, -0.5}
    agent.save_policy(tmp_path / "policy.pt2")
    np.testing.assert_array_equal(
        torch.export.load(tmp_path / "policy.pt2").module()(torch.tensor(X))[:, 0], actions
    )
    assert "was not tried" in str(assess(lambda x: 0 * x, data))
    assert assess(SobolevQConfig(), data).verdict == "better"


def test_shares_that_sum_to_one_are_refused(fit):
    with pytest.raises(ValueError, match=r"columns \[0, 1, 2\] are tied"):
        fit(box_log(np.random.default_rng(1).dirichlet([1, 1, 1], 500)))


def test_a_nearly_flat_action_cost_exports_faithfully(fit, tmp_path):
    data = box_log(
        np.random.default_rng(1).uniform(-1, 1, (5000, 3)),
        lambda x, u: -((u.sum(1) - x) ** 2) - 1e-4 * (u**2).sum(1),
    )
    agent = fit(data, features=Polynomial(2))
    agent.save_policy(tmp_path / "policy.pt2")
    exported = torch.export.load(tmp_path / "policy.pt2").module()(torch.tensor(X))
    np.testing.assert_allclose(exported, agent.predict(X), atol=1e-3)


def test_a_plain_dataset_with_a_constant_action_column():
    log = box_log(np.random.default_rng(1).uniform(-1, 1, (3000, 1))).log
    ends = np.arange(3000) == 2999
    actions = np.column_stack([log.actions, np.full(3000, 0.5)])
    plain = d3rlpy.dataset.MDPDataset(log.states, actions, ETA * log.rewards, 0 * ends, ends)
    agent = SobolevQConfig(beta=1, eta=ETA).create()
    agent.fit(plain)
    assert (agent.predict(X)[:, 1] == 0.5).all()
    held = assess(lambda x: np.column_stack([0 * x, 0 * x + 0.5]), plain, beta=1, eta=ETA)
    assert held.interval[0] < 0 < held.interval[1] < np.inf


def test_a_sensor_glitch_is_mended_and_counted(well_log, well_agent):
    states, row = well_log.log.states.copy(), well_log.log.offsets[1] // 2
    states[row] = -999
    agent = DiscreteSobolevQConfig().create()
    agent.fit(replace(well_log.log, states=states))
    np.testing.assert_allclose(agent.value(X), well_agent.value(X), atol=0.005)
    assert "1 lone spike" in str(agent.summary) and states[row] == -999


def test_steps_longer_than_the_horizon_give_the_myopic_policy(fit):
    env = gym.make("driftrl/DoubleWell-v0", eta=0.1, beta=50)
    assert (fit(collect(env, 2000, seed=0)).predict(X) == 1).all()


@pytest.mark.parametrize("noise", [0.001, 0.003])
def test_sensor_noise_that_matters_only_where_a_stock_is_low(fit, noise):
    env = gym.make("driftrl/Harvest-v0", eta=0.004)
    agent = fit(collect(env, 400, seed=0, sensor_noise=noise))
    assert "sensor noise" in str(agent.summary)
    assert regret(env, agent.predict) < 0.05
