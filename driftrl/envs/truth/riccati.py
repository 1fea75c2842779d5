"""The ground truth of an affine drift, a constant volatility and a quadratic reward."""

import math
import warnings
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from driftrl.envs.checks import Array
from driftrl.envs.model import Actions, ControlledDiffusion
from driftrl.envs.truth.base import Estimate, Policy
from driftrl.envs.truth.paths import SimulatedTruth


def solve_riccati(model: ControlledDiffusion, eta: float, beta: float) -> RiccatiTruth:
    """Solve a linear-quadratic model, true or fitted, of any size; eta = 0 is the limit.

    The coefficients are read off the model's own functions, and a model of another form is
    refused. Constant, linear and cross terms are allowed. The actions must be a box.
    """
    return RiccatiTruth(model, eta, beta)


class Coefficients(NamedTuple):
    """With y = ((x - centre) / scale, 1) and z = (y, u): dy = flow z dt + noise, cost z' C z."""

    centre: Array
    scale: Array
    flow: Array  # (d + 1, d + 1 + m)
    covariance: Array  # (d + 1, d + 1), per unit time
    cost: Array  # C, (d + 1 + m, d + 1 + m)


def read_coefficients(model: ControlledDiffusion) -> Coefficients:
    """Differences recover a quadratic exactly; random points then confirm that it is one."""
    rng, d = np.random.default_rng(0), model.dim
    starts = model.start(rng, 256)
    centre, scale = starts.mean(axis=0), np.where(np.ptp(starts, axis=0) > 0, starts.std(axis=0), 1)
    reach = np.abs(model.action_range).max(axis=0)
    units = np.concatenate([np.ones(d), reach])

    def point(w: Array) -> tuple[Array, Array]:
        return centre + scale * w[:, :d], w[:, d:]

    def cost(w: Array) -> Array:
        return -model.reward(*point(w))

    steps, origin = np.diag(units), np.zeros((1, len(units)))
    level, up, down = cost(origin)[0], cost(steps), cost(-steps)
    pairs = np.stack([cost(steps + step) for step in steps])
    square = (pairs - up - up[:, None] + level) / (2 * np.outer(units, units))
    linear = (up - down) / (4 * units)
    matrix = np.insert(np.insert(square, d, linear, axis=0), d, np.insert(linear, d, level), axis=1)
    offset = model.drift(*point(origin))
    slopes = (model.drift(*point(steps)) - offset) / units[:, None]
    flow = (np.insert(slopes, d, offset[0], axis=0) / scale).T

    w = rng.standard_normal((32, len(units))) * units
    z, sigma = np.insert(w, d, 1, axis=1), model.volatility(*point(w)) / scale
    for claim, actual, fitted in (
        ("an affine drift", model.drift(*point(w)) / scale, z @ flow.T),
        ("a quadratic reward", cost(w), _quadratic(z, matrix)),
        ("a constant volatility", sigma, sigma[0]),
    ):
        if not np.abs(actual - fitted).max() <= 1e-6 * np.abs(actual).max():
            raise ValueError(f"the Riccati solver needs {claim}")
    correlation = np.eye(d) if model.correlation is None else model.correlation
    covariance = np.pad(correlation * np.outer(sigma[0], sigma[0]), (0, 1))
    return Coefficients(centre, scale, np.pad(flow, ((0, 1), (0, 0))), covariance, matrix)


class RiccatiTruth(SimulatedTruth):
    """v*(x) = -y' P y - constant and advantage -(u - K y)' H (u - K y), as if u were unbounded.

    The policy maximises that advantage over the box. `box_loss` bounds what the box changes.
    """

    method = "Riccati"

    def __init__(self, model: ControlledDiffusion, eta: float, beta: float) -> None:
        super().__init__(model, eta, beta)
        if model.bounds is None or np.isfinite(model.walls).any():
            raise ValueError("the Riccati solver needs a box of actions and a state without walls")
        self._terms = read_coefficients(model)
        try:
            self._p, self._constant, rows = (_sampled if self.eta else _continuous)(
                self._terms, self.eta, self.beta
            )
            n = model.dim + 1
            self._h = rows[:, n:]
            np.linalg.cholesky(self._h)
        except (np.linalg.LinAlgError, ValueError) as error:
            raise ValueError(
                "the Riccati equation has no stabilising solution: the reward must be strictly "
                "concave in the action and the problem's value finite"
            ) from error
        self._gain = -np.linalg.solve(self._h, rows[:, :n])

    def _lift(self, x: Array) -> Array:
        y = np.ones((len(x), self.model.dim + 1))
        y[:, :-1] = (x - self._terms.centre) / self._terms.scale
        return y

    def _value(self, x: Array) -> Array:
        return -_quadratic(self._lift(x), self._p) - self._constant

    def _free(self, x: Array) -> Array:
        return np.asarray(self._lift(x) @ self._gain.T)

    def _within_box(self, free: Array) -> Array:
        """Minimise (u - free)' H (u - free) over the box, by coordinate descent where it binds."""
        low, high = self.model.action_range
        best: Array = np.clip(free, low, high)
        rows = np.flatnonzero((best != free).any(axis=1))
        for _ in range(1000):
            if len(rows) == 0:
                break
            u = best[rows]
            for j, row in enumerate(self._h):
                u[:, j] = np.clip(u[:, j] - (u - free[rows]) @ row / row[j], low[j], high[j])
            moving = (np.abs(u - best[rows]) > 1e-10 * (high - low)).any(axis=1)
            best[rows] = u
            rows = rows[moving]
        return best

    def _policy(self, x: Array) -> Actions:
        return self._within_box(self._free(x))

    def _advantage(self, x: Array, actions: Actions) -> Array:
        free = self._free(x)
        unavoidable = _quadratic(self._within_box(free) - free, self._h)
        return unavoidable - _quadratic(actions - free, self._h)

    def _at(self, eta: float) -> RiccatiTruth:
        return RiccatiTruth(self.model, eta, self.beta)

    @cached_property
    def box_loss(self) -> Estimate:
        """The most by which `value`, averaged over the start, exceeds the optimum in the box."""
        return self._along_paths(
            self.policy, lambda x, u: _quadratic(u - self._free(x), self._h), None, 0
        )

    def loss(self, policy: Policy | None, runs: int | None = None, seed: int = 0) -> Estimate:
        if policy is not None:
            return super().loss(policy, runs, seed)
        d = self.model.dim
        if 2 * np.linalg.eigvals(self._terms.flow[:d, :d]).real.max() >= self.beta:
            raise ValueError(
                "regret is undefined here: under uniformly random actions the state grows faster "
                "than the discount, so their loss is infinite; truth.loss(policy) still works"
            )
        unit = super().loss(None, runs, seed)
        if (share := self.box_loss.value / unit.value) > 1e-3:
            warnings.warn(
                f"the action bounds bind, so regret may be off by {share:.2g}; widen them",
                stacklevel=2,
            )
        return unit


def _quadratic(z: Array, matrix: Array) -> Array:
    return np.asarray(np.einsum("ni,ni->n", z @ matrix, z))


def _continuous(terms: Coefficients, eta: float, beta: float) -> tuple[Array, float, Array]:
    """P, the value's constant, and the action's rows of the quadratic form of -advantage."""
    n, c = len(terms.flow), terms.cost
    a, b = terms.flow[:, :n] - beta / 2 * np.eye(n), terms.flow[:, n:]
    p = scipy.linalg.solve_continuous_are(a, b, c[:n, :n], c[n:, n:], s=c[:n, n:])
    rows = np.hstack([c[n:, :n] + b.T @ p, c[n:, n:]])
    return p, float(np.trace(p @ terms.covariance)) / beta, rows


def _sampled(terms: Coefficients, eta: float, beta: float) -> tuple[Array, float, Array]:
    """The same for the exact transition over eta, whose covariance is Van Loan's integral."""
    (n, size), c = terms.flow.shape, terms.cost
    a = terms.flow[:, :n]
    # The integral holds exp(-a t), so take it over a short time and double that up to eta.
    doublings = math.ceil(math.log2(1 + eta * np.linalg.norm(a, 1)))
    blocks = scipy.linalg.expm(
        eta / 2**doublings * np.block([[-a, terms.covariance], [0 * a, a.T]])
    )
    growth = blocks[n:, n:].T
    covariance = growth @ blocks[:n, n:]
    for _ in range(doublings):
        covariance, growth = covariance + growth @ covariance @ growth.T, growth @ growth
    held = np.pad(terms.flow, ((0, size - n), (0, 0)))
    ahead = scipy.linalg.expm(eta * held)[:n] * math.exp(-beta * eta / 2)
    a, b = ahead[:, :n], ahead[:, n:]
    p = scipy.linalg.solve_discrete_are(a, b, eta * c[:n, :n], eta * c[n:, n:], s=eta * c[:n, n:])
    constant = float(np.trace(p @ covariance)) / math.expm1(beta * eta)
    return p, constant, c[n:] + b.T @ p @ ahead / eta
