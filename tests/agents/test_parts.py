"""The numerical parts, against closed forms and brute force."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from driftrl.agents import DivergenceError, Kernel, Polynomial
from driftrl.agents.actions import BoxActions, FiniteActions
from driftrl.agents.denoised import UPWIND, DenoisedMoments
from driftrl.agents.dynamics import fit_model
from driftrl.agents.features import AxisBumps, Basis, Monomials, sobolev_gram
from driftrl.agents.generator import Linearised, LocalModel, Tabulated
from driftrl.agents.regression import gram_of, regress
from driftrl.agents.solver import Moments, Solver, System
from driftrl.datasets import collect
from driftrl.envs import ControlledDiffusion, DiffusionEnv


def draws(*shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).normal(size=shape))


def box_problems(m, degree, n):
    actions = BoxActions(torch.tensor([[-1.0] * m, [1.0] * m]).double(), degree)
    return actions, draws(n, actions.n_terms), (draws(n, 2, m, seed=1).sort(1).values).clamp(-1, 1)


@pytest.mark.parametrize(("m", "degree", "points"), [(1, 2, 2001), (1, 8, 2001), (2, 2, 101)])
def test_no_point_of_the_box_beats_the_maximiser(m, degree, points):
    actions, h, support = box_problems(m, degree, 300)
    h[:20, m:] = 0  # linear in the action
    best = actions.best(h, support)
    grid = torch.cartesian_prod(*[torch.linspace(0, 1, points).double()] * m).reshape(-1, m)
    for row, (low, high), a in zip(h, support, best, strict=True):
        assert (low <= a).all() and (a <= high).all()
        brute = (actions.terms(low + (high - low) * grid) @ row).max()
        assert actions.terms(a[None])[0] @ row >= brute - 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_coupled_actions_match_a_bounded_optimiser(seed):
    actions, h, support = box_problems(6, 2, 10)
    h[:, 6:] = actions.admissible(draws(21, seed=seed) * (seed > 0))
    for row, bounds, a in zip(h, support, actions.best(h, support), strict=True):

        def loss(u, row=row):
            return -float(actions.terms(torch.tensor(u)[None])[0] @ row)

        reference = minimize(loss, bounds.mean(0).numpy(), bounds=bounds.T.numpy())
        assert loss(a.numpy()) <= reference.fun + 1e-7


@pytest.mark.parametrize("levels", [[[0], [1]], [[-1], [0], [5]], [[0, 0], [0, 1], [1, 0], [1, 1]]])
def test_contrasts_are_orthonormal_and_begin_with_the_levels(levels):
    levels = torch.tensor(levels).double()
    actions, k = FiniteActions(levels), len(levels)
    full = torch.cat([torch.ones(k, 1), actions.contrasts], dim=1)
    np.testing.assert_allclose(full.T @ full / k, np.eye(k), atol=1e-12)
    head = full[:, : 1 + actions.groups[0].stop]
    np.testing.assert_allclose(head @ head.T @ levels / k, levels, atol=1e-12)


def test_the_sobolev_gram_matches_autograd():
    z, weights = draws(40, 3), draws(40, seed=1).abs()
    basis = Basis(Kernel(0.5, 6).create(z, torch.Generator().manual_seed(0)), z)
    slopes = torch.autograd.functional.jacobian(lambda z: basis(z).sum(0), z)
    expected = gram_of(basis(z), weights[:, None])
    expected += torch.einsum("n,pnd,qnd->pq", weights, slopes, slopes)
    np.testing.assert_allclose(sobolev_gram(basis, z, weights), expected, atol=1e-6)


def test_the_triangular_gram_is_the_full_product():
    x, w = draws(2500, 300), draws(2500, 1, seed=1).abs()
    np.testing.assert_allclose(gram_of(x, w), x.T @ (w * x), atol=1e-9)


def test_ridges_maximise_the_marginal_likelihood_and_drop_noise():
    x = draws(150, 15)
    y = x[:, :5] @ draws(5, 1, seed=1) + draws(150, 1, seed=2)
    posterior = regress(x, y, [5, 10])
    assert posterior.ridges[5:].isinf().all() and not posterior.weights[5:].any()

    def evidence(ridge):
        cov = np.eye(150) + (x[:, :5] @ x[:, :5].T).numpy() / ridge
        noise = y[:, 0].numpy() @ np.linalg.solve(cov, y[:, 0].numpy()) / 150
        return multivariate_normal(cov=noise * cov).logpdf(y[:, 0])

    ridge = float(posterior.ridges[0])
    assert evidence(ridge) > max(evidence(1.5 * ridge), evidence(ridge / 1.5))
    assert posterior.gain == pytest.approx(evidence(ridge) - evidence(np.inf))


def test_the_fitted_step_is_the_exact_ornstein_uhlenbeck_step():
    env = gym.make("driftrl/OrnsteinUhlenbeck-v0", eta=0.5)
    data, dynamics = fit_model(collect(env, 30_000, seed=0).log)
    x = torch.linspace(-1.5, 1.5, 7).double()[:, None]
    z, terms, scale = data.units(x), data.actions.terms(torch.full((7,), 2)), data.units.state[1]
    decay = np.exp(-0.25)
    mean = x + 0.5 * scale * dynamics.drift(z, terms)
    np.testing.assert_allclose(mean, decay * x + 2 * (1 - decay), atol=0.01)
    variance = 0.5 * scale**2 * dynamics.variance(z, terms)
    np.testing.assert_allclose(variance, 0.36 * (1 - decay**2), rtol=0.04)


@pytest.mark.parametrize("stir", [0.0, 0.4])
def test_the_linearised_generator_agrees_with_the_table(stir):
    model = ControlledDiffusion(
        drift=lambda x, u: u - x,
        volatility=lambda x, u: 1 + stir * u + 0 * x,
        reward=lambda x, u: -(x**2).sum(axis=1),
        start=lambda rng, n: rng.normal(size=(n, 2)),
        levels=[-1, 0, 1],
    )
    data, dynamics = fit_model(collect(DiffusionEnv(model, eta=0.002), 100, seed=0).log)
    local = LocalModel(dynamics, data.sample(500))
    basis = Basis(Polynomial(3).create(local.z, data.generator()), local.z)
    phi, theta, terms = basis(local.z), draws(10), local.batch.terms
    table, linear = (
        Tabulated(local, basis, phi, data.actions.probes()),
        Linearised(local, basis, phi),
    )
    assert bool(linear.stirred) == (stir > 0)
    for ours, exact in (
        (linear.effects(theta), table.effects(theta)),
        (linear.under(terms), table.under(terms)),
    ):
        assert (ours - exact).norm() < 0.04 * exact.norm()


class Jumping(Moments):
    """residual = 1 - theta - jump sign(theta - 1), which has no root."""

    def __init__(self, jump):
        self.jump = jump

    def start(self):
        return torch.zeros(1), torch.zeros(1, 1)

    def q_step(self, theta, weights):
        return weights

    def system(self, theta, weights):
        side = torch.where(theta < 1, -1, 1)
        return System(1 - theta - self.jump * side, torch.eye(1), -torch.eye(1))


def test_small_jumps_chatter_and_large_ones_diverge():
    solver = Solver(Jumping(0.01))
    best = solver.run()
    assert solver.status == "chattering" and best.residual == min(solver.history)
    assert float(best.theta) == pytest.approx(1, abs=0.02)
    with pytest.raises(DivergenceError, match="diverged"):
        Solver(Jumping(5.0)).run()


@pytest.mark.parametrize("block", [Monomials(2, 1), Monomials(2, 2), AxisBumps(draws(99, 2), 5)])
def test_closed_normal_means_match_quadrature(block):
    mean, spread = draws(4, 2, seed=1), draws(4, 2, seed=2).abs() / 2
    correlation = torch.tensor([[1.0, -0.6], [-0.6, 1.0]], dtype=torch.float64)
    points, masses = map(torch.tensor, np.polynomial.hermite_e.hermegauss(40))
    nodes = torch.cartesian_prod(points, points) @ torch.linalg.cholesky(correlation).T
    masses = torch.outer(masses, masses).flatten() / (2 * np.pi)
    direct = torch.stack([masses @ block(m + s * nodes) for m, s in zip(mean, spread, strict=True)])
    torch.testing.assert_close(block.normal_mean(mean, spread, correlation), direct)


def test_the_updated_jacobian_is_the_one_assembled_afresh():
    data, dynamics = fit_model(collect(gym.make("driftrl/DoubleWell-v0"), 100, seed=0).log)
    model = LocalModel(dynamics, data.sample(2000))
    moments = DenoisedMoments(model, Basis(Kernel().create(model.z, data.generator()), model.z))
    best = Solver(moments).run()
    for weights in best.weights + 0.01, best.weights:
        terms = data.actions.terms(data.actions.best(moments.phi @ weights, moments.support))
        change = moments.generator.under(terms)
        direct = (moments.phi - UPWIND * change).T @ change / 2000 - moments.penalty
        torch.testing.assert_close(moments.system(best.theta, weights).jacobian, direct)
