"""The integrator against exact transition laws, and its order of convergence."""

import numpy as np
import pytest
from numpy.polynomial.hermite_e import hermegauss
from scipy import stats
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline

from driftrl.envs import DiffusionEnv, IntegrationError
from driftrl.envs.integrator import Integrator
from driftrl.envs.tracing import OneRow

LEVEL = 1e-3  # of each Kolmogorov-Smirnov test; there are about ten


def simulate(model, eta, duration, n=100_000):
    env, rng = DiffusionEnv(model, eta), np.random.default_rng(0)
    x = model.start(rng, n)
    for _ in range(round(duration / eta)):
        x, absorbed = env.advance(x, np.zeros(n, dtype=int), rng)
    return x, absorbed


@pytest.mark.parametrize("eta", [0.5, 0.01])
def test_ornstein_uhlenbeck_law_does_not_depend_on_eta(diffusion, eta):
    model = diffusion(drift=lambda x, u: -2 * (x - 3), volatility=0.5)
    x = simulate(model, eta, 0.5)[0][:, 0]
    mean, variance = 2.26424, 0.054042  # 3 - 2 / e, and (1 - e^-2) / 16
    assert x.mean() == pytest.approx(mean, abs=0.003)
    assert x.var() == pytest.approx(variance, rel=0.015)
    assert stats.kstest(x, stats.norm(mean, variance**0.5).cdf).pvalue > LEVEL
    assert stats.kstest(x, stats.norm(mean, 1.05 * variance**0.5).cdf).pvalue < LEVEL


def test_geometric_brownian_motion_is_lognormal(diffusion):
    model = diffusion(drift=lambda x, u: 0.5 * x, volatility=lambda x, u: 0.8 * x)
    x = simulate(model, 1.0, 1.0, n=50_000)[0][:, 0]
    assert stats.kstest(np.log(x), stats.norm(0.5 - 0.8**2 / 2, 0.8).cdf).pvalue > LEVEL


@pytest.mark.parametrize("side", [1, -1])
def test_walls_are_exact_for_constant_coefficients_in_one_substep(diffusion, side):
    parts = {"drift": lambda x, u: 0 * x - side, "start": lambda rng, n: np.full((n, 1), side / 2)}
    wall = (0, np.inf) if side > 0 else (-np.inf, 0)

    def reflected_cdf(z):  # at time 1, from 0.5, with drift -1
        return stats.norm.cdf(z + 0.5) - np.exp(-2 * z) * stats.norm.cdf(-z + 0.5)

    x, _ = simulate(diffusion(**parts, reflecting=wall, max_step=1.0), 1.0, 1.0)
    assert stats.kstest(side * x[:, 0], reflected_cdf).pvalue > LEVEL
    ruin = stats.norm.cdf(0.5) + np.e * stats.norm.cdf(-1.5)
    for eta in 1.0, 0.1:
        x, absorbed = simulate(diffusion(**parts, absorbing=wall, max_step=1.0), eta, 1.0)
        assert absorbed.mean() == pytest.approx(ruin, abs=0.004)
        assert ((x[:, 0] == 0) == absorbed).all()


def test_each_row_may_have_its_own_step(diffusion, rng):
    env = DiffusionEnv(diffusion(drift=lambda x, u: -x))
    dt = rng.uniform(0.01, 0.5, 20_000)
    x, _ = env.advance(np.ones((len(dt), 1)), np.zeros(len(dt), dtype=int), rng, dt)
    standardised = (x[:, 0] - np.exp(-dt)) / np.sqrt((1 - np.exp(-2 * dt)) / 2)
    assert stats.kstest(standardised, "norm").pvalue > LEVEL


def test_correlated_noise(diffusion):
    model = diffusion(
        volatility=[1, 2], correlation=[[1, -0.6], [-0.6, 1]], start=lambda rng, n: np.zeros((n, 2))
    )
    assert np.cov(simulate(model, 0.1, 0.1)[0].T) == pytest.approx(
        0.1 * np.array([[1, -1.2], [-1.2, 4]]), rel=0.03
    )


def test_heavy_tailed_shocks(diffusion):
    model = diffusion(shocks=lambda rng, shape: rng.standard_t(4, shape) / 2**0.5)
    x = simulate(model, 0.01, 0.01)[0][:, 0]
    assert stats.kstest(x, stats.t(4, loc=1, scale=0.1 / 2**0.5).cdf).pvalue > LEVEL


@pytest.mark.parametrize("volatility", [0.7, lambda x, u: 0.5 + 0.3 * np.sin(x)])
def test_weak_order_is_two(diffusion, volatility):
    """Expectations are taken by quadrature, so that no sampling noise hides the rate."""
    model = diffusion(drift=lambda x, u: np.sin(2 * x) - x, volatility=volatility)
    grid, (shocks, weights) = np.linspace(-8, 8, 1601), hermegauss(12)
    x, shocks = np.repeat(grid, 12)[:, None], np.tile(shocks, len(grid))[:, None]

    def expectation(steps):
        h, f = 1 / steps, np.cos(grid)
        y, _ = Integrator(model, 1.0).scheme(x, 0 * x, h, shocks * h**0.5)
        for _ in range(steps):
            f = CubicSpline(grid, f)(y.reshape(-1, 12)) @ weights / weights.sum()
        return np.interp(1.0, grid, f)

    changes = np.abs(np.diff([expectation(steps) for steps in (16, 32, 64, 128)]))
    assert np.log2(changes[:-1] / changes[1:]) == pytest.approx(2, abs=0.15)
    assert changes[-1] < 2e-5


def test_without_noise_the_reactor_follows_its_ode_through_ignition(make, rng):
    env = make("Reactor", eta=0.25, concentration_noise=0, temperature_noise=0)
    x, hot = np.array([[0.6, 352.0]]), np.array([[310.0]])
    exact = solve_ivp(
        lambda t, y: env.model.drift(y[None], hot)[0], (0, 1), x[0], "Radau", rtol=1e-9, atol=1e-9
    )
    for _ in range(4):
        x, _ = env.advance(x, hot, rng)
    assert exact.y[1].max() > 430
    assert x[0] == pytest.approx(exact.y[:, -1], rel=2e-3)


def test_a_start_far_up_a_steep_drift_is_refined(make, rng):
    env = make("DoubleWell", eta=0.1, sigma=0)
    x, _ = env.advance([[50.0], [0.5]], [1, 1], rng)
    exact = (1 + (np.array([50.0, 0.5]) ** -2 - 1) * np.exp(-0.2)) ** -0.5
    assert x[:, 0] == pytest.approx(exact, rel=2e-3)


@pytest.mark.parametrize(("space", "time"), [(1e-3, 1e4), (1e4, 1e-3)])
def test_paths_do_not_depend_on_units(diffusion, space, time):
    def path(space, time):
        model = diffusion(
            drift=lambda x, u: -((x / space) ** 3) * space / time,
            volatility=space / time**0.5,
            start=lambda rng, n: 3 * space * rng.standard_normal((n, 1)),
        )
        env, rng = DiffusionEnv(model, 0.3 * time, 1 / time), np.random.default_rng(0)
        return env.advance(model.start(rng, 200), np.zeros(200, dtype=int), rng)[0] / space

    assert path(space, time) == pytest.approx(path(1, 1), abs=1e-8)


@pytest.mark.parametrize("n", [1, 5])
@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"drift": lambda x, u: x**3}, "blows up"),
        ({"drift": lambda x, u: 100 * x}, "blows up"),
        ({"drift": lambda x, u: np.where(x > 2, np.nan, 5.0)}, "not finite"),
        ({"volatility": lambda x, u: np.where(np.abs(x - 1) > 0.1, np.nan, 1.0)}, "not finite"),
        ({"drift": lambda x, u: -1e9 * x}, "too stiff"),
        ({"drift": lambda x, u: -1e9 * x, "max_step": 0.01}, "too stiff"),
    ],
)
def test_trouble_raises_and_never_yields_nan(diffusion, parts, message, n):
    with pytest.raises(IntegrationError, match=message):
        simulate(diffusion(**{"volatility": 0.1} | parts), 1.0, 2.0, n)


def test_one_row_takes_the_same_step_as_a_batch(make, name, rng):
    env = make(name)
    x, u = env.model.examples(6)
    h = env.integrator.max_step / 10
    dw = rng.standard_normal(x.shape) * h**0.5
    rows = [env.integrator.substep(x[[i]], u[[i]], h, dw[[i]], rng)[0] for i in range(6)]
    assert np.array(rows) == pytest.approx(env.integrator.scheme(x, u, h, dw)[0], rel=1e-12)


def test_a_function_is_replayed_only_where_that_is_faithful(rng):
    x = rng.uniform(1, 2, (5, 2))
    replay = OneRow(lambda x: np.log(x) @ [[1.0], [-2.0]] + 2 ** x[:, :1], [x])
    assert replay([[3.0, 1.0]]) == pytest.approx([np.log(3) + 8])
    assert replay([[-3.0, 1.0]]) is None
    for unfaithful in (
        lambda x: np.where(x > 5, 0, x),
        lambda x: np.where(x == 5, 0, x),
        lambda x: np.maximum(x, 0),
        lambda x: x + rng.standard_normal(x.shape),
    ):
        assert OneRow(unfaithful, [x])([[3.0, 1.0]]) is None
