"""The distribution of the action at each of a batch of states."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy

from driftrl.envs.checks import Array
from driftrl.envs.model import Actions

Columns = dict[str, Array]


class Law(Protocol):
    def draw(self, rng: np.random.Generator) -> Actions:
        """One action for each state."""

    def columns(self) -> Columns:
        """The exact propensities or moments of `draw`, under their names in a Log."""


@dataclass(frozen=True)
class Undeclared:
    """Actions from a function that may have drawn them in any way."""

    actions: Actions

    def draw(self, rng: np.random.Generator) -> Actions:
        return self.actions

    def columns(self) -> Columns:
        return {}


@dataclass(frozen=True)
class Categorical:
    p: Array  # (n, n_actions)

    def draw(self, rng: np.random.Generator) -> Actions:
        cdf = self.p.cumsum(axis=1)
        return np.asarray((rng.random((len(cdf), 1)) * cdf[:, -1:] >= cdf).sum(axis=1))

    def columns(self) -> Columns:
        return {"propensities": self.p}


@dataclass(frozen=True)
class UniformOrAim:
    """Uniform over the box with probability epsilon, and otherwise `aim`."""

    aim: Array  # (n, m)
    epsilon: float
    box: Array  # (2, m)

    def draw(self, rng: np.random.Generator) -> Actions:
        low, high = self.box
        explore = rng.random((len(self.aim), 1)) < self.epsilon
        return np.where(explore, low + (high - low) * rng.random(self.aim.shape), self.aim)

    def columns(self) -> Columns:
        (low, high), epsilon = self.box, self.epsilon
        offset = self.aim - (low + high) / 2
        between = epsilon * (1 - epsilon) * offset[:, :, None] * offset[:, None, :]
        within = epsilon * np.diag((high - low) ** 2 / 12)
        return {"action_mean": self.aim - epsilon * offset, "action_cov": within + between}


@dataclass(frozen=True)
class ClippedNormal:
    """Independent normal coordinates, moved to the nearest point of the box."""

    mean: Array  # (n, m), before clipping
    std: Array
    box: Array

    def draw(self, rng: np.random.Generator) -> Actions:
        free = self.mean + self.std * rng.standard_normal(self.mean.shape)
        return np.asarray(free.clip(*self.box))

    def columns(self) -> Columns:
        """Moments about c = clip(mean), so that a far mean or a small std loses no digits."""
        centre = self.mean.clip(*self.box)
        low, high, shift = self.box[0] - centre, self.box[1] - centre, self.mean - centre
        std = np.maximum(self.std, 1e-100)
        a, b = (((end - shift) / std).clip(-40, 40) for end in (low, high))
        ndtr = scipy.special.ndtr
        below, above = ndtr(a), ndtr(-b)
        inside = np.where(a > 0, ndtr(-a) - above, ndtr(b) - below)
        at_a, at_b = (np.exp(-z * z / 2) / np.sqrt(2 * np.pi) for z in (a, b))
        first = low * below + high * above + shift * inside + std * (at_a - at_b)
        second = (
            low**2 * below
            + high**2 * above
            + (shift**2 + std**2) * inside
            + std * ((low + shift) * at_a - (high + shift) * at_b)
        )
        return _independent(centre + first, second - first**2)


@dataclass(frozen=True)
class SquashedNormal:
    """tanh of independent normal coordinates, stretched over the box."""

    mean: Array
    std: Array
    box: Array

    def draw(self, rng: np.random.Generator) -> Actions:
        return self._at(rng.standard_normal(self.mean.shape))

    def columns(self) -> Columns:
        """By the trapezoid rule, whose error here is near exp(-pi^2 / (std * spacing))."""
        nodes = np.linspace(-8, 8, 41 + int(40 * self.std.max()))
        weights = np.exp(-(nodes**2) / 2)
        centre = self._at(0.0)
        first, second = np.zeros((2, *centre.shape))
        for z, weight in zip(nodes, weights / weights.sum(), strict=True):
            deviation = self._at(z) - centre
            first += weight * deviation
            second += weight * deviation**2
        return _independent(centre + first, second - first**2)

    def _at(self, z: Array | float) -> Array:
        low, high = self.box
        return np.asarray(low + (high - low) * (1 + np.tanh(self.mean + self.std * z)) / 2)


def _independent(mean: Array, variance: Array) -> Columns:
    cov = variance.clip(0)[:, :, None] * np.eye(mean.shape[1])
    return {"action_mean": mean, "action_cov": cov}
