"""A log in the units that the deep and tree rivals learn in, and their answers in its own."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from numpy.typing import ArrayLike, NDArray

from driftrl.agents.units import Units
from driftrl.datasets import Log
from driftrl.envs import checks

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Scale:
    """States and reward rates are standardised in float64, and a Box becomes [-1, 1]."""

    units: Units
    space: Discrete | Box
    gain: float  # the value of earning a standardised reward rate of 1 for ever

    def states(self, x: ArrayLike) -> Floats:
        states = torch.tensor(checks.states(x, self.units.state.shape[1]))
        return self.units.forward(states).float().numpy()

    def actions(self, actions: ArrayLike) -> NDArray[Any]:
        if isinstance(self.space, Discrete):
            return np.asarray(actions)
        share = (actions - self.space.low) / (self.space.high - self.space.low)
        return np.asarray(2 * share - 1, np.float32)

    def own_actions(self, scaled: NDArray[Any]) -> NDArray[Any]:
        if isinstance(self.space, Discrete):
            return scaled
        low, high = self.space.low, self.space.high
        return np.asarray(np.clip(low + (scaled + 1.0) / 2 * (high - low), low, high), np.float64)

    def own_values(self, scaled: NDArray[Any]) -> NDArray[np.float64]:
        centre, scale = self.units.reward[:2].tolist()
        beta, eta = self.units.time.tolist()
        level = -centre * eta / math.expm1(-beta * eta)
        return np.asarray(level + scaled.astype(np.float64) * scale / (self.gain * beta))


class ScaledLog:
    """The columns of a log, by row. `ends` marks the rows whose state absorbs."""

    def __init__(self, log: Log, gain: float = 1.0) -> None:
        self.scale = scale = Scale(Units.of(log), log.action_space, checks.positive("gain", gain))
        centre, spread = scale.units.reward[:2].tolist()
        self.origins = log.origins
        self.states, self.actions = scale.states(log.states), scale.actions(log.actions)
        self.steps = (log.steps * log.beta).astype(np.float32)  # in horizons
        self.rewards = ((log.rewards - centre) / spread * gain * self.steps).astype(np.float32)
        self.ends = np.zeros(len(self.states), np.float32)
        self.ends[log.absorbing_origins + 1] = 1.0
        space = log.action_space
        self.action_size = int(space.n) if isinstance(space, Discrete) else space.shape[0]


class ScaledLearner(Protocol):
    def predict(self, z: Floats, /) -> NDArray[Any]: ...

    def predict_value(self, z: Floats, actions: NDArray[Any], /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class ScaledRival:
    """A learner that works in scaled units, with answers in the log's own."""

    learner: ScaledLearner
    scale: Scale

    def predict(self, x: ArrayLike) -> NDArray[Any]:
        return self.scale.own_actions(self.learner.predict(self.scale.states(x)))

    def predict_value(self, x: ArrayLike, actions: ArrayLike) -> NDArray[np.float64]:
        scale = self.scale
        return scale.own_values(self.learner.predict_value(scale.states(x), scale.actions(actions)))
