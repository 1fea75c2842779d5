"""The Gymnasium env of a controlled diffusion."""

import math
from collections import deque
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from driftrl.envs.checks import Array
from driftrl.envs.model import ControlledDiffusion
from driftrl.envs.render import TRAIL, draw
from driftrl.envs.sampled import METADATA, SampledDiffusion
from driftrl.envs.tracing import OneRow


class DiffusionEnv(SampledDiffusion, gym.Env[Array, Any]):
    """One copy of a diffusion, observed and controlled every eta.

    A step holds the action for eta and pays eta * reward(x, u), at the state it started from.
    Absorption terminates a run, and `horizon` truncates it. `reset(options={"state": x})` starts
    from x.

    Args:
        model: The equation.
        eta: The time between decisions.
        beta: The discount rate; an agent should use gamma = exp(-beta * eta).
        horizon: The length of a run, in time units: 10 / beta by default, `math.inf` for none.
        render_mode: None or "rgb_array".
    """

    metadata = METADATA.copy()

    def __init__(
        self,
        model: ControlledDiffusion,
        eta: float = 0.01,
        beta: float = 1.0,
        horizon: float | None = None,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(model, eta, beta, horizon, render_mode)
        self.action_space = model.action_space
        self.observation_space = model.observation_space
        self._x: Array | None = None
        self._steps = 0
        self._trail: deque[Array] = deque(maxlen=TRAIL)

    @cached_property
    def _one_reward(self) -> OneRow:
        return OneRow(self.model.reward, self.model.examples(8))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_one_reward"}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._x, self._steps = self.first_states(self.np_random, 1, options), 0
        self._trail = deque(self._x, maxlen=TRAIL)
        return self._x[0].copy(), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        x, model = self._x, self.model
        if x is None:
            raise gym.error.ResetNeeded("call reset before step")
        u = model.controls(np.asarray(action)[None])
        rates = self._one_reward(x.tolist(), u.tolist()) or model.reward(x, u).tolist()
        reward = self.eta * rates[0]
        if not math.isfinite(reward):
            raise ValueError(f"the reward is {reward} at state {x[0]} with control {u[0]}")
        self._x, absorbed = self.integrator.advance(x, u, self.eta, self.np_random)
        self._steps += 1
        terminated = bool(absorbed[0])
        truncated = self._steps >= self.max_steps and not terminated
        observation = self._x[0]
        self._trail.append(observation)
        return observation.copy(), reward, terminated, truncated, {}

    def render(self) -> Any:
        """A frame of the run so far, if the env was made with `render_mode="rgb_array"`."""
        return draw(self, self._trail) if self.render_mode else None
