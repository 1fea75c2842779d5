"""Behaviour policies for `collect`, each with the exact law of the action that it applies."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from driftrl.datasets import checks
from driftrl.datasets.laws import (
    Categorical,
    ClippedNormal,
    Columns,
    Law,
    Undeclared,
    UniformOrAim,
)
from driftrl.datasets.log import chunks
from driftrl.envs.checks import Array, finite, positive
from driftrl.envs.model import Actions, ControlledDiffusion
from driftrl.envs.sampled import SampledDiffusion
from driftrl.envs.truth.base import Policy, act


class Behaviour(ABC):
    """A rule that gives the distribution of the action from the state alone."""

    @abstractmethod
    def law(self, env: SampledDiffusion, x: Array) -> Law:
        """The distribution at each of the (n, d) states."""

    def draw(self, env: SampledDiffusion, x: Array, rng: np.random.Generator) -> Actions:
        return self.law(env, x).draw(rng)

    def columns(self, env: SampledDiffusion, x: Array) -> Columns:
        """The propensities or moments at any number of states; empty if they are not known."""
        columns: Columns = {}
        for rows in chunks(len(x)):
            for name, part in self.law(env, x[rows]).columns().items():
                if name not in columns:
                    columns[name] = np.empty((len(x), *part.shape[1:]))
                columns[name][rows] = part
            if not columns:
                break
        return columns


@dataclass(frozen=True)
class Uniform(Behaviour):
    """Uniform over the action space: every env's default behaviour policy."""

    def law(self, env: SampledDiffusion, x: Array) -> Law:
        model = env.model
        if model.levels is None:
            middle = np.tile(model.action_range.mean(axis=0), (len(x), 1))
            return UniformOrAim(middle, 1.0, model.action_range)
        return Categorical(np.full((len(x), len(model.levels)), 1 / len(model.levels)))

    def draw(self, env: SampledDiffusion, x: Array, rng: np.random.Generator) -> Actions:
        return env.model.random_actions(rng, len(x))

    def columns(self, env: SampledDiffusion, x: Array) -> Columns:
        row = self.law(env, x[:1]).columns()
        return {name: np.broadcast_to(v, (len(x), *v.shape[1:])) for name, v in row.items()}


@dataclass(frozen=True)
class Softmax(Behaviour):
    """Discrete actions with probability proportional to exp(A(x, a) / temperature).

    A = (Q* - v*) / eta is the optimal advantage rate, so a temperature is in the reward rate's
    units and means the same at every eta.
    """

    temperature: float = 1.0

    def __post_init__(self) -> None:
        positive("temperature", self.temperature)

    def law(self, env: SampledDiffusion, x: Array) -> Law:
        if env.model.levels is None:
            raise ValueError("Softmax needs discrete actions; for a Box use Gaussian")
        k = len(env.model.levels)
        rates = env.truth.advantage(np.repeat(x, k, axis=0), np.tile(np.arange(k), len(x)))
        return Categorical(scipy.special.softmax(rates.reshape(-1, k) / self.temperature, axis=1))


@dataclass(frozen=True)
class EpsilonOptimal(Behaviour):
    """Uniform with probability epsilon; otherwise optimal, or a deterministic `controller(x)`."""

    epsilon: float = 0.3
    controller: Policy | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.epsilon <= 1:
            raise ValueError(f"epsilon must be from 0 to 1, got {self.epsilon}")

    def law(self, env: SampledDiffusion, x: Array) -> Law:
        model = env.model
        aim = act(self.controller or env.truth.policy, x, model)
        if model.levels is None:
            return UniformOrAim(model.controls(aim), self.epsilon, model.action_range)
        k = len(model.levels)
        return Categorical(self.epsilon / k + (1 - self.epsilon) * (aim[:, None] == np.arange(k)))


@dataclass(frozen=True)
class Gaussian(Behaviour):
    """A deterministic `controller(x)`, optimal by default, plus noise, clipped to the Box.

    `std` is in the action's units: a number, or one for each coordinate. The recorded moments are
    those of the clipped action.
    """

    std: ArrayLike
    controller: Policy | None = None

    def law(self, env: SampledDiffusion, x: Array) -> Law:
        mean = (self.controller or env.truth.policy)(x.copy())
        return _clipped_normal(env.model, len(x), mean, self.std)


@dataclass(frozen=True)
class FromFunction(Behaviour):
    """A function of (n, d) states, read by what it returns.

    It may return (n, n_actions) probabilities, or for a Box the (mean, std) of a normal that is
    then clipped; these must depend on the state alone. It may also return the actions themselves,
    and then no propensities are recorded, since how they were drawn is not known.
    """

    function: Callable[[Array], Any]

    def law(self, env: SampledDiffusion, x: Array) -> Law:
        model, result = env.model, self.function(x.copy())
        if isinstance(result, tuple) and len(result) == 2:
            return _clipped_normal(model, len(x), *result)
        if model.levels is not None and np.ndim(result) == 2:
            name, shape = "the behaviour policy's probabilities", (len(x), len(model.levels))
            p = checks.shaped(name, checks.numbers(name, result), shape)
            return Categorical(checks.check_propensities(p))
        return Undeclared(act(lambda _: result, x, model))


def _clipped_normal(model: ControlledDiffusion, n: int, mean: ArrayLike, std: ArrayLike) -> Law:
    if model.bounds is None:
        raise ValueError("a Gaussian needs a Box of actions; use Softmax or EpsilonOptimal")
    name, shape = "the controller's actions", (n, model.bounds.shape[1])
    centre = finite(name, checks.shaped(name, checks.numbers(name, mean), shape))
    spread = checks.numbers("std", std)
    if spread.shape not in ((), shape[1:], shape) or not np.all((spread >= 0) & (spread < np.inf)):
        raise ValueError(f"std must be a number or one per action, finite and >= 0, got {spread}")
    return ClippedNormal(centre, spread, model.bounds)
