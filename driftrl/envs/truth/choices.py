"""An action space as mixtures of a few controls, so that one solver serves levels and boxes."""

from typing import Protocol

import numpy as np
from numpy.polynomial.legendre import leggauss

from driftrl.envs.checks import Array
from driftrl.envs.model import Actions, ControlledDiffusion
from driftrl.envs.truth.mesh import tensor


class Choices(Protocol):
    """An action's effect on the future is `weights` times the effects (flows) of `controls`."""

    model: ControlledDiffusion
    controls: Array  # (k, m)

    def weights(self, actions: Actions) -> Array:
        """(n, k), with rows that sum to 1."""

    def best(self, x: Array, flows: Array) -> Actions:
        """The actions of greatest `score`."""

    def uniform(self) -> tuple[Actions, Array]:
        """Actions and probabilities whose sum stands for the mean over the action space."""

    def resolves(self, flows: Array) -> bool:
        """Whether there are enough controls to stand for every action, judging by these flows."""


def score(choices: Choices, x: Array, flows: Array, actions: Actions) -> Array:
    """r(x, a) + F_a v(x), given the (n, k) flows of v at x."""
    model = choices.model
    future = np.einsum("nk,nk->n", choices.weights(actions), flows)
    return np.asarray(model.reward(x, model.controls(actions)) + future)


def repeat(action: Actions, n: int) -> Actions:
    """One action for each of n states."""
    return np.broadcast_to(action, (n, *np.shape(action)))


def _best_of(choices: Choices, x: Array, flows: Array, candidates: Actions) -> Actions:
    model = choices.model
    rewards = [model.reward(x, repeat(u, len(x))) for u in model.controls(candidates)]
    scores = np.stack(rewards, axis=1) + flows @ choices.weights(candidates).T
    return np.asarray(candidates[scores.argmax(axis=1)])


class Levels:
    """Finite actions, each its own control."""

    def __init__(self, model: ControlledDiffusion, levels: Array) -> None:
        self.model, self.controls = model, levels

    def weights(self, actions: Actions) -> Array:
        return np.asarray(np.eye(len(self.controls))[actions])

    def best(self, x: Array, flows: Array) -> Actions:
        return _best_of(self, x, flows, np.arange(len(self.controls)))

    def uniform(self) -> tuple[Actions, Array]:
        k = len(self.controls)
        return np.arange(k), np.full(k, 1 / k)

    def resolves(self, flows: Array) -> bool:
        return True


class Interpolated:
    """A box. The reward is exact, and the flow is a polynomial through Chebyshev points."""

    def __init__(self, model: ControlledDiffusion, per_control: int) -> None:
        self.model = model
        self._low, self._high = model.action_range
        self._size = len(self._low)
        points = -np.cos(np.linspace(0, np.pi, per_control))
        self._lagrange = np.linalg.inv(np.vander(points, increasing=True))
        self.controls = self._grid(points)

    def _grid(self, points: Array) -> Array:
        """The tensor grid of points in [-1, 1], mapped onto the box."""
        share = (tensor([points] * self._size) + 1) / 2
        return np.asarray(self._low + share * (self._high - self._low))

    def weights(self, actions: Actions) -> Array:
        scaled = 2 * (actions - self._low) / (self._high - self._low) - 1
        weights = np.ones((1, len(actions)))
        for column in scaled.T:
            powers = [np.ones_like(column)]
            while len(powers) < len(self._lagrange):
                powers.append(powers[-1] * column)
            basis = self._lagrange.T @ np.stack(powers)
            weights = (weights[:, None] * basis).reshape(len(weights) * len(basis), -1)
        return weights.T

    def best(self, x: Array, flows: Array) -> Actions:
        """A scan of the whole box, then a pattern search around the best point of the scan."""
        scan = 17 if self._size == 1 else 7
        actions = _best_of(self, x, flows, self._grid(np.linspace(-1, 1, scan)))
        top = score(self, x, flows, actions)
        moves = tensor([np.array([0.0, -1.0, 1.0])] * self._size)[1:]
        stride = (self._high - self._low) / (scan - 1)
        for _ in range(10):
            stride = stride / 2
            for move in moves:
                trial = np.clip(actions + move * stride, self._low, self._high)
                scores = score(self, x, flows, trial)
                actions = np.where((scores > top)[:, None], trial, actions)
                top = np.maximum(scores, top)
        return actions

    def uniform(self) -> tuple[Actions, Array]:
        points, weights = leggauss(16 if self._size == 1 else 5)
        return self._grid(points), tensor([weights / 2] * self._size).prod(axis=1)

    def resolves(self, flows: Array) -> bool:
        """True if the last Chebyshev coefficient along each control is small beside the range."""
        k = len(self._lagrange)
        last = self._lagrange[-1] / 2 ** (k - 2)
        table = flows.reshape(-1, *[k] * self._size)
        tails = [
            np.abs(np.tensordot(table, last, (axis, 0))).mean() for axis in range(1, table.ndim)
        ]
        return bool(max(tails) <= 1e-3 * np.ptp(flows, axis=1).mean())
