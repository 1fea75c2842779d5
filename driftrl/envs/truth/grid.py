"""The ground truth of any model with one or two coordinates, by policy iteration on a grid."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy

from driftrl.envs import checks
from driftrl.envs.checks import Array
from driftrl.envs.integrator import Integrator
from driftrl.envs.model import Actions, ControlledDiffusion
from driftrl.envs.truth.base import Estimate, Policy, Truth, act
from driftrl.envs.truth.chain import Chain
from driftrl.envs.truth.choices import Choices, Interpolated, Levels, repeat, score
from driftrl.envs.truth.mesh import Mesh


def solve_grid(
    model: ControlledDiffusion, eta: float, beta: float, points: int | Sequence[int] | None = None
) -> GridTruth:
    """Solve a 1-D or 2-D model, true or fitted, on an even grid over `model.domain`.

    eta = 0 solves the continuous limit, which is faster. `points` counts the nodes of each axis:
    1,601 in 1-D and 101 in 2-D by default. Beyond the domain, the nearest edge's values are used.
    """
    if model.dim > 2:
        raise ValueError(
            f"the grid solver takes 1 or 2 state coordinates, and this model has {model.dim}; "
            "give it a solver= of its own"
        )
    sizes = np.broadcast_to((1601, 101)[model.dim - 1] if points is None else points, model.dim)
    if sizes.min() < 5:
        raise ValueError(f"points must be at least 5 on each axis, got {points}")
    nodes = math.prod(checks.count("points", size) for size in sizes)
    checks.fits_in_memory(f"a grid of {nodes:,} points", nodes * 2e3 * model.dim**2)
    low, high = extent(model, checks.positive("beta", beta))
    axes = [np.linspace(a, b, n) for a, b, n in zip(low, high, sizes, strict=True)]
    return GridTruth(model, eta, beta, axes)


def extent(model: ControlledDiffusion, beta: float) -> Array:
    """(2, d): the model's domain, or else a box around the paths of constant actions."""
    box = model.domain
    if box is None:
        rng, integrator = np.random.default_rng(1), Integrator(model, beta)
        x, u = model.examples(1024)
        visited = [x]
        for _ in range(16):
            visited.append(integrator.advance(visited[-1], u, 0.25 / beta, rng)[0])
        box = np.quantile(np.concatenate(visited), [0.001, 0.999], axis=0)
        box = box + np.outer([-0.3, 0.3], np.where(box[1] > box[0], box[1] - box[0], 1.0))
    return np.asarray(np.clip(box, model.walls[0], model.walls[1]))


class GridTruth(Truth):
    """The optimum on a grid with the given axes, and cubic splines between its nodes."""

    method = "grid"

    def __init__(
        self, model: ControlledDiffusion, eta: float, beta: float, axes: Sequence[Array]
    ) -> None:
        super().__init__(model, eta, beta)
        self.mesh = Mesh(model, axes)
        pieces = math.ceil(5 * self.eta * Integrator(model, self.beta).rate)
        pieces += 7 if model.dim == 1 else 0  # cheap there, and sharper at kinks and walls
        v = np.zeros(len(self.mesh.nodes))
        for choices in _ever_finer_choices(model):
            self._choices = choices
            self._chain = Chain(self.mesh, self._choices.controls, self.eta, self.beta, pieces)
            v = self._iterate(v)
            self._flows = self.mesh.spline(self._chain.flows(v))
            if self._choices.resolves(self._flows(self._starts[:1000])):
                break
        self._values = self.mesh.spline(v)

    def _iterate(self, v: Array) -> Array:
        """Policy iteration from v, as Newton's method on the Bellman residual."""
        choices, x = self._choices, self.mesh.nodes
        start_nodes = self.mesh.nodes_near(self._starts[:1000])
        for _ in range(60):
            flows = self._chain.flows(v)
            actions = choices.best(x, flows)
            residual = checks.finite("the reward on the grid", score(choices, x, flows, actions))
            change = self._chain.evaluate(choices.weights(actions), residual, 1e-2)
            v = v + change
            # Judged node by node, since v may be huge at the far edges of the grid.
            usual = v[start_nodes]
            scale = np.abs(v - usual.mean()) + usual.std() + 1e-3 * np.abs(v) + 1e-300
            if (np.abs(change) / scale).max() <= 1e-5:
                return v
        # Differences of high order are not monotone, so a few nodes may swap actions for ever.
        if (np.abs(change) / scale).mean() <= 1e-3:
            return v
        raise ArithmeticError(
            "policy iteration on the grid did not converge; try more points or a smaller domain"
        )

    def _optimum(self, x: Array) -> tuple[Array, Actions, Array]:
        """The flows at x, the best actions and their scores."""
        flows = self._flows(self.mesh.clip(x))
        actions = self._choices.best(x, flows)
        return flows, actions, score(self._choices, x, flows, actions)

    def _value(self, x: Array) -> Array:
        v: Array = self._values(self.mesh.clip(x))[:, 0]
        return v + self.eta * self._optimum(x)[2]

    def _policy(self, x: Array) -> Actions:
        return self._optimum(x)[1]

    def _advantage(self, x: Array, actions: Actions) -> Array:
        flows, _, top = self._optimum(x)
        return score(self._choices, x, flows, actions) - top

    def _at(self, eta: float) -> GridTruth:
        return GridTruth(self.model, eta, self.beta, self.mesh.axes)

    @cached_property
    def _probes(self) -> tuple[Array, Array, Array]:
        """Where policies are sampled, with the flows and the best scores there."""
        x = self.mesh.cell_points().reshape(-1, self.model.dim)
        flows, _, top = self._optimum(x)
        return x, flows, top

    @cached_property
    def _starts(self) -> Array:
        return self.mesh.clip(self.model.start(np.random.default_rng(0), 200_000))

    def loss(self, policy: Policy | None, runs: int | None = None, seed: int = 0) -> Estimate:
        choices, (x, flows, top) = self._choices, self._probes
        if policy is None:
            mixture = [(repeat(a, len(x)), p) for a, p in zip(*choices.uniform(), strict=True)]
        else:
            mixture = [(act(policy, x, self.model), 1.0)]
        weights = np.sum([p * choices.weights(a) for a, p in mixture], axis=0)
        gaps = np.sum([p * (top - score(choices, x, flows, a)) for a, p in mixture], axis=0)
        nodes = len(self.mesh.nodes)
        losses = self._chain.evaluate(
            weights.reshape(-1, nodes, weights.shape[1]).mean(axis=0),
            gaps.clip(min=0).reshape(-1, nodes).mean(axis=0),
            1e-9 if self.model.dim == 1 else 1e-4,
        )
        table = losses.reshape(self.mesh.shape)
        between = scipy.interpolate.RegularGridInterpolator(self.mesh.axes, table)
        return Estimate(max(float(between(self._starts).mean()), 0.0), 0.0)


def _ever_finer_choices(model: ControlledDiffusion) -> list[Choices]:
    if model.levels is not None:
        return [Levels(model, model.levels)]
    controls = model.action_range.shape[1]
    if controls > 3:
        raise ValueError(f"the grid solver takes a box of up to 3 controls, got {controls}")
    sizes = {1: (9, 17) if model.dim == 1 else (5, 9, 17), 2: (3, 5), 3: (3,)}[controls]
    return [Interpolated(model, size) for size in sizes]
