"""The step-eta truths and regret, against simulation and against each other."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import lsq_linear

from driftrl.envs import (
    DiffusionEnv,
    regret,
    regret_with_error,
    simulated_return,
    solve_grid,
    solve_riccati,
)
from driftrl.envs.truth.riccati import read_coefficients


def constant(action):
    return lambda x: np.repeat([action], len(x), axis=0)


def assert_simulation_agrees(env, slack=0.0):
    """Both ends of the regret scale: the optimal policy's return, and the uniform policy's."""
    truth = env.truth
    best = truth.value(env.model.start(np.random.default_rng(1), 50_000)).mean()
    for policy, expected in (truth.policy, best), (None, best - truth.behaviour_loss.value):
        value, error = simulated_return(env, policy, runs=max(3000, int(1e5 * env.eta)))
        assert error < 0.06 * truth.behaviour_loss.value
        assert value == pytest.approx(expected, abs=4 * error + slack)


def test_simulated_returns_agree_with_the_truth(make, name):
    # Manufactured's value is that of the limit, which is off by about 1.5 eta.
    env = make(name, eta=0.01 if name in ("Manufactured", "Reactor", "Pendulum") else 0.1)
    assert_simulation_agrees(env, slack=0.015 * (name == "Manufactured"))


@pytest.mark.parametrize(
    ("name", "actions"),
    [("DoubleWell", "discrete"), ("Dividends", "discrete"), ("Trading", "continuous")],
)
def test_q_satisfies_the_bellman_equation_of_a_long_step(make, rng, name, actions):
    env, n = make(name, eta=0.5, actions=actions), 40_000
    for x, a in zip(env.model.start(rng, 3), env.model.random_actions(rng, 3), strict=True):
        x, a = np.repeat([x], n, axis=0), np.repeat([a], n, axis=0)
        reward = env.eta * env.model.reward(x, env.model.controls(a))
        targets = reward + env.gamma * env.truth.value(env.advance(x, a, rng)[0])
        q = env.truth.q_value(x[:1], a[:1])[0]
        assert targets.mean() == pytest.approx(q, abs=4 * targets.std() / n**0.5 + 1e-4)


def test_regret_is_zero_at_the_optimum_and_large_for_every_constant(make, name):
    env = make(name)
    levels, ends = env.model.levels, env.model.action_range
    actions = np.linspace(*ends, 5) if levels is None else range(len(levels))
    assert regret(env, env.truth.policy) < 1e-9
    assert min(regret(env, constant(action)) for action in actions) > 0.15


@pytest.mark.parametrize("name", ["DoubleWell", "LinearQuadratic"])
def test_regret_is_one_for_random_actions_and_repeats(make, rng, name):
    env = make(name)
    assert regret(env, lambda x: env.model.random_actions(rng, len(x))) == pytest.approx(
        1, abs=0.03
    )
    assert regret(env, lambda x: env.truth.policy(x + 1)) == regret(
        env, lambda x: env.truth.policy(x + 1)
    )


def test_regret_matches_a_difference_of_returns(make):
    env = make("DoubleWell", eta=0.2)
    best = env.truth.value(env.model.start(np.random.default_rng(1), 200_000)).mean()
    value, error = simulated_return(env, constant(2), runs=40_000)
    unit = env.truth.behaviour_loss.value
    assert regret(env, constant(2)) == pytest.approx((best - value) / unit, abs=4 * error / unit)


@pytest.mark.parametrize("eta", [0.5, 0.01, 0.0001])
def test_riccati_with_simulation_agrees_with_the_grid(make, eta):
    env = make("LinearQuadratic", dim=1, eta=eta)
    grid = DiffusionEnv(replace(env.model, solver=None, domain=(-12, 12)), eta)
    x, u = np.linspace(-2, 2, 9)[:, None], np.linspace(-4, 3, 9)[:, None]
    assert grid.truth.q_value(x, u) == pytest.approx(env.truth.q_value(x, u), abs=2e-4)
    assert grid.truth.policy(x) == pytest.approx(env.truth.policy(x), abs=2e-3)
    visited = []

    def timid(x):
        visited.append(len(x))
        return 0.94 * env.truth.policy(x)

    value, error = regret_with_error(env, timid)
    assert sum(visited) < 130_000
    assert 1e-4 < value < 1e-3
    assert error < 2e-5
    assert value == pytest.approx(regret(grid, timid), abs=3e-5)


def test_the_standard_error_matches_the_spread_over_seeds(make):
    env = make("LinearQuadratic", eta=0.1)
    losses = np.array([env.truth.loss(constant([0.0, 0.0]), 512, seed) for seed in range(40)])
    assert losses[:, 0].std() == pytest.approx(losses[:, 1].mean(), rel=0.3)


@pytest.mark.parametrize("name", ["DoubleWell", "LinearQuadratic", "Dividends"])
def test_the_sampled_optimum_tends_to_the_limit_at_first_order(make, rng, name):
    truths = [make(name, eta=eta).truth for eta in (0.004, 0.002, 0.001)]
    x = truths[0].model.start(rng, 100)
    gaps = np.array([np.abs(truth.value(x) - truths[0].limit.value(x)).mean() for truth in truths])
    assert gaps[:-1] / gaps[1:] == pytest.approx(2, rel=0.1)


def test_the_grid_converges_at_second_order(make):
    model, x = make("DoubleWell", actions="continuous").model, np.linspace(-2, 2, 50)[:, None]
    values = [solve_grid(model, 0.05, 1.0, points).value(x) for points in (201, 401, 801)]
    changes = np.abs(np.diff(values, axis=0)).mean(axis=1)
    assert changes[0] / changes[1] > 3.5
    assert changes[1] < 5e-5


def test_a_fitted_affine_model_is_solved_alike_by_both_solvers(diffusion, rng):
    """Offsets, cross terms, correlated noise, and a coordinate in units of its own."""
    unit, origin = np.array([1.0, 1e3]), np.array([0.0, 5e3])

    def drift(x, u):
        y = (x - origin) / unit
        return unit * (y @ [[-1, 0.3], [0.5, -0.8]] + u * [1, 0.5] + [0.3, -0.2])

    def reward(x, u):
        y = (x - origin) / unit
        return 2 - (y[:, 0] - y[:, 1] - 0.5) ** 2 - (u[:, 0] - 0.2 * y[:, 1] - 0.1) ** 2

    model = diffusion(
        drift=drift,
        volatility=0.6 * unit,
        correlation=[[1, 0.7], [0.7, 1]],
        reward=reward,
        start=lambda rng, n: origin + unit * rng.uniform(-1, 1, (n, 2)),
        bounds=(-4, 4),
        domain=(origin - 5 * unit, origin + 5 * unit),
    )
    x = model.start(rng, 50)
    for eta in 0, 0.2:
        exact, grid = solve_riccati(model, eta, 1.0), solve_grid(model, eta, 1.0, points=41)
        assert grid.value(x) == pytest.approx(exact.value(x), abs=1e-3)
        assert grid.policy(x) == pytest.approx(exact.policy(x), abs=2e-3)


def test_a_binding_box_is_maximised_exactly_and_reported(make, rng):
    r = np.array([[1.0, 0.8], [0.8, 1.0]])
    env, wide = (make("LinearQuadratic", R=r, bound=bound) for bound in (0.3, 100))
    x, root = env.model.start(rng, 20), np.linalg.cholesky(r).T
    free = wide.truth.limit.policy(x)
    exact = [lsq_linear(root, root @ u, (-0.3, 0.3), "bvls").x for u in free]
    assert env.truth.limit.policy(x) == pytest.approx(np.array(exact), abs=1e-7)
    assert np.abs(exact - free.clip(-0.3, 0.3)).max() > 0.1
    with pytest.warns(UserWarning, match="bounds bind"):
        regret(env, constant([0.0, 0.0]))


@pytest.mark.parametrize(
    "parts",
    [
        {"volatility": lambda x, u: 0.8 + 0.4 * u},
        {"shocks": lambda rng, shape: rng.standard_t(4, shape) / 2**0.5},
        {"reflecting": (-np.inf, 1.2), "absorbing": (-1.2, np.inf)},
    ],
    ids=["action-dependent noise", "heavy tails", "two kinds of wall"],
)
def test_a_model_of_ones_own_gets_a_truth(diffusion, parts):
    model = diffusion(
        drift=lambda x, u: u - x,
        reward=lambda x, u: np.cos(2 * x[:, 0]),
        start=lambda rng, n: rng.uniform(-1, 1, (n, 1)),
        levels=[-1, 0, 1],
        **parts,
    )
    assert_simulation_agrees(DiffusionEnv(model, eta=0.1))


def test_a_constant_rate_is_worth_a_whole_geometric_series(diffusion):
    env = DiffusionEnv(diffusion(), eta=0.1, beta=1.0)
    assert env.truth.value([[1.0]])[0] == pytest.approx(1.0508, abs=1e-4)
    with pytest.raises(ValueError, match="already optimal"):
        regret(env, constant(0))


@pytest.mark.parametrize("dim", [6, 50])
def test_a_linear_policy_does_badly_on_manufactured(make, rng, dim):
    env = make("Manufactured", dim=dim)
    x = env.model.start(rng, 2000)
    for _ in range(3):  # fit to the optimal actions where the state spends its time
        x, _ = env.advance(x, env.truth.policy(x), rng, dt=0.2)
    gain = np.linalg.lstsq(np.c_[x, np.ones(len(x))], env.truth.policy(x))[0]
    assert regret(env, lambda x: (x @ gain[:-1] + gain[-1]).clip(-1.25, 1.25)) > 0.25


def test_manufactured_is_within_its_stated_gap_of_the_sampled_optimum(make, rng):
    env = make("Manufactured", dim=1, eta=0.1)
    exact = DiffusionEnv(replace(env.model, solver=None, domain=(-8, 8)), env.eta)
    x = env.model.start(rng, 1000)
    assert np.abs(exact.truth.value(x) - env.truth.value(x)).mean() < 1.5 * env.eta
    assert 0 < regret(exact, env.truth.policy) < 1.3 * env.eta**2
    with pytest.warns(UserWarning, match="exact only as eta shrinks"):
        regret(make("Manufactured", dim=1, eta=0.2), constant([0.0]))


def test_equal_envs_share_one_truth(make):
    assert make("Follower").truth is make("Follower", low=-1.0, horizon=3).truth
    assert make("Follower").truth is not make("Follower", low=-2.0).truth


def test_what_cannot_be_solved_says_why(make, diffusion):
    with pytest.raises(ValueError, match="1 or 2 state coordinates"):
        solve_grid(make("Manufactured").model, 0.01, 1.0)
    with pytest.raises(MemoryError, match=r"1,000,000,000,000 points would take [\d,.]+ GB"):
        solve_grid(make("Pendulum").model, 0.01, 1.0, points=10**6)
    with pytest.raises(ValueError, match="an affine drift"):
        read_coefficients(make("DoubleWell").model)
    with pytest.raises(ValueError, match="strictly concave"):
        solve_riccati(diffusion(bounds=(-1, 1), reward=lambda x, u: u[:, 0] ** 2), 0.01, 1.0)
    with pytest.raises(ValueError, match="loss is infinite"):
        regret(make("LinearQuadratic", dim=1, A=1), constant([0.0]))
    with pytest.raises(ValueError, match="returned 1 actions"):
        regret(make("DoubleWell"), lambda x: np.array([0]))
    with pytest.raises(ValueError, match="row 1"):
        make("DoubleWell").truth.value([[0.0], [np.nan]])
