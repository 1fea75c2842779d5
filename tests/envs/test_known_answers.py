"""The continuous limits against published figures and closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq, fsolve

from driftrl.envs.truth import GridTruth


def switch(truth, low, high):
    """Where a two-level policy changes its action."""
    return brentq(lambda x: truth.policy([[x]])[0] - 0.5, low, high, xtol=1e-6)


def test_unstable_scalar_regulator(make):
    """Printed in Optimal-PhiBE's notebooks; P solves P^2 = (2 - beta) P + 1."""
    limit = make("LinearQuadratic", dim=1, A=1, B=1, Q=1, R=1, bound=20, beta=0.01).truth.limit
    assert limit.policy([[1.0]])[0, 0] == pytest.approx(-2.405682, abs=1e-6)
    assert limit.value([[0.0]])[0] == pytest.approx(-240.568, abs=1e-3)


def test_trading(make):
    limit = make("Trading", beta=0.1).truth.limit
    assert limit.policy(np.eye(2))[:, 0] == pytest.approx([-0.951249, 0.487508], abs=1e-6)
    assert limit.value([[0.0, 0.0]])[0] == pytest.approx(0.565866, abs=1e-6)


def test_follower(make):
    """For x > 0 the cost is x^2 - 2x + 3 + c exp(kx), with k = 1 - sqrt(3) and a flat start."""
    k, x = 1 - 3**0.5, np.array([0.0, 1.0, 2.5])
    cost = x**2 - 2 * x + 3 + 2 / k * np.exp(k * x)
    assert cost[:2] == pytest.approx([0.267949, 0.686097], abs=1e-6)
    for actions in "discrete", "continuous":
        limit = make("Follower", actions=actions).truth.limit
        assert limit.value(x[:, None]) == pytest.approx(-cost, abs=3e-5)
    assert switch(make("Follower", high=2).truth.limit, -1, 1) == pytest.approx(-0.1413, abs=2e-4)


@pytest.mark.parametrize(
    ("mu", "sigma", "bonus", "cmax", "threshold"),
    [(3, 2, 4, 4, 4.682), (1, 1, 1.5, 2, 2.997), (0.5, 1, 1.5, 2, 4.059)],
)
def test_dividend_thresholds_of_albrecher_and_muler(make, mu, sigma, bonus, cmax, threshold):
    env = make("Dividends", mu=mu, sigma=sigma, bonus=bonus, cmax=cmax, beta=0.1)
    assert switch(env.truth.limit, 0.5, 10) == pytest.approx(threshold, abs=1e-3)


@pytest.mark.parametrize(
    ("rate", "threshold", "cost"), [(2, 0.5171, 14.7314), (10, 0.6741, 13.9965)]
)
def test_queues(make, rate, threshold, cost):
    settings = {"rate": rate, "beta": 0.1, "actions": "discrete"}
    one, five = (make("Queues", dim=dim, **settings).truth.limit for dim in (1, 5))
    assert switch(one, 0.1, 2) == pytest.approx(threshold, abs=2e-4)
    assert one.value([[0.0]])[0] == pytest.approx(-cost, abs=1e-3)
    assert five.value(np.zeros((1, 5)))[0] == pytest.approx(-5 * cost, abs=5e-3)
    served = five.model.controls(five.policy([[0.1, 2, 2, 0.1, 0.1]]))
    assert served.tolist() == [[0, rate, rate, 0, 0]]


def test_harvest(make):
    """With a huge scarcity the quota acts as an effort e, and the optimal one is constant."""
    sigma, scarcity, x = 0.4, 1e7, np.array([[0.2], [0.5], [1.5]])
    model = make("Harvest", sigma=sigma, scarcity=scarcity, floor=0, quota=2 * scarcity).model
    model = replace(model, bounds=(0.3 * scarcity, 1.2 * scarcity))
    limit = GridTruth(model, 0, 1.0, [np.geomspace(1e-9, 30, 4001)])
    effort = (1 + 1 - sigma**2) / 2
    assert limit.policy(x) / scarcity == pytest.approx(effort, rel=1e-3)
    assert limit.value(x) == pytest.approx(-(1 / x[:, 0] + 1) / effort**2, rel=1e-3)


@pytest.mark.parametrize("equilibrium", [(0.877, 324.5), (0.500, 350.0), (0.209, 369.7)])
def test_reactor_equilibria(make, equilibrium):
    drift = make("Reactor").model.drift
    root = fsolve(lambda x: drift(x[None], np.array([[300.0]]))[0], equilibrium)
    assert (round(root[0], 3), round(root[1], 1)) == equilibrium


@pytest.mark.parametrize("actions", ["continuous", "discrete"])
@pytest.mark.parametrize(("dim", "beta"), [(1, 1.0), (6, 0.3), (50, 1.0)])
def test_manufactured_solves_its_hjb_equation(make, rng, dim, beta, actions):
    """r + L v - beta v, with L by finite differences, is the advantage, and 0 at the optimum."""
    env = make("Manufactured", dim=dim, beta=beta, sigma=0.8, actions=actions)
    model, limit, h = env.model, env.truth.limit, 1e-3
    x = model.start(rng, 200)
    v = limit.value(x)
    up, down = (np.stack([limit.value(x + s * e) for e in np.eye(dim)], axis=1) for s in (h, -h))

    def residual(actions):
        u = model.controls(actions)
        drift = (model.drift(x, u) * (up - down)).sum(axis=1) / (2 * h)
        diffusion = 0.8**2 / 2 * (up + down - 2 * v[:, None]).sum(axis=1) / h**2
        return model.reward(x, u) + drift + diffusion - beta * v

    others = model.random_actions(rng, len(x))
    assert residual(limit.policy(x)) == pytest.approx(0, abs=1e-5)
    assert residual(others) == pytest.approx(limit.advantage(x, others), abs=1e-5)
