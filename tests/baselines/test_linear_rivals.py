import gymnasium as gym
import numpy as np
import pytest

from driftrl.baselines.linear import fit_fqi, fit_lspi
from driftrl.baselines.plug_in import fit_plug_in
from driftrl.baselines.roster import CONTENDERS
from driftrl.datasets import collect
from driftrl.envs import regret


@pytest.fixture(scope="module")
def problem():
    env = gym.make("driftrl/OrnsteinUhlenbeck-v0", eta=0.1)
    return env, collect(env, 500, seed=0)


@pytest.mark.parametrize("fit", [fit_fqi, fit_lspi])
def test_both_reach_the_fixed_point_of_textbook_fitted_q_iteration(problem, fit):
    log = problem[1].log
    k = log.origins
    phi, a = np.vander(log.states[:, 0], 3), log.actions[k]
    weights = np.zeros((3, 3))
    for _ in range(200):
        target = 0.1 * log.rewards[k] + np.exp(-0.1) * (phi[k + 1] @ weights).max(axis=1)
        weights = np.transpose(
            [np.linalg.lstsq(phi[k][a == j], target[a == j])[0] for j in range(3)]
        )
    learnt = fit(problem[1], width=np.inf, ridge=0)
    inside = k[np.abs(log.states[k, 0]) < 1.5]
    textbook = (phi @ weights)[inside, log.actions[inside]]
    np.testing.assert_allclose(
        learnt.predict_value(log.states[inside], log.actions[inside]), textbook, atol=2e-3
    )


def test_the_search_holds_a_good_setting(problem):
    env, data = problem
    search = CONTENDERS["lspi"].search
    assert min(regret(env, fit_lspi(data, **setting).predict) for setting in search) < 0.02


@pytest.mark.parametrize(
    ("name", "options", "bound"),
    [
        ("DoubleWell", {}, 0.005),
        ("Dividends", {}, 0.01),
        ("Harvest", {}, 0.01),
        ("Queues", {"dim": 1}, 0.1),
        ("Pendulum", {}, 0.04),
        ("LinearQuadratic", {"dim": 6}, 0.003),
    ],
)
def test_the_plug_in_is_a_strong_rival(name, options, bound):
    env = gym.make(f"driftrl/{name}-v0", **options)
    assert regret(env, fit_plug_in(collect(env, 500, seed=0)).predict) < bound
