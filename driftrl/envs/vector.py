"""Many copies of a diffusion, stepped as one array."""

from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from driftrl.envs import checks
from driftrl.envs.checks import Array, Flags
from driftrl.envs.model import ControlledDiffusion
from driftrl.envs.render import TRAIL, draw
from driftrl.envs.sampled import METADATA, SampledDiffusion

_AUTORESET = getattr(gym.vector, "AutoresetMode", None)  # Gymnasium 1.1 and later


class DiffusionVectorEnv(SampledDiffusion, gym.vector.VectorEnv[Array, Any, Any]):
    """`num_envs` independent copies of `DiffusionEnv`, drawing on one generator.

    As in Gymnasium, a copy that has ended is reset by the next step, which ignores its action, pays
    0 and is no transition. `reset` takes the options `state` and `reset_mask`.
    """

    metadata = METADATA | ({"autoreset_mode": _AUTORESET.NEXT_STEP} if _AUTORESET else {})

    def __init__(
        self,
        model: ControlledDiffusion,
        num_envs: int = 1,
        eta: float = 0.01,
        beta: float = 1.0,
        horizon: float | None = None,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(model, eta, beta, horizon, render_mode)
        self.num_envs = n = checks.count("num_envs", num_envs)
        checks.fits_in_memory(f"{n:,} copies", 100.0 * n * (model.dim + 1))
        self.single_action_space = model.action_space
        self.single_observation_space = model.observation_space
        self.action_space = batch_space(self.single_action_space, n)
        self.observation_space = batch_space(self.single_observation_space, n)
        self._x: Array | None = None
        self._clock = 0
        self._deadlines = np.zeros(n)  # the reading of the clock at which each copy is truncated
        self._ended = np.zeros(n, dtype=np.bool_)
        self._trails: list[deque[Array]] = [
            deque(maxlen=TRAIL) for _ in range(n if render_mode else 0)
        ]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        mask = np.ones(self.num_envs, dtype=np.bool_)
        if self._x is None:
            self._x = np.empty((self.num_envs, self.model.dim))
        elif options and "reset_mask" in options:
            mask &= options["reset_mask"]
        self._restart(self._x, mask, options)
        return self._x.copy(), {}

    def step(self, actions: ArrayLike) -> tuple[Array, Array, Flags, Flags, dict[str, Any]]:
        if self._x is None:
            raise gym.error.ResetNeeded("call reset before step")
        u = self.model.controls(actions)
        if len(u) != self.num_envs:
            raise ValueError(f"got {len(u)} actions for {self.num_envs} copies")
        rewards = checks.finite("the reward", self.eta * self.model.reward(self._x, u))
        self._x, terminated = self.integrator.advance(self._x, u, self.eta, self.np_random)
        self._clock += 1
        for trail, x in zip(self._trails, self._x, strict=False):
            trail.append(x.copy())
        if np.count_nonzero(self._ended):
            rewards[self._ended], terminated[self._ended] = 0.0, False
            self._restart(self._x, self._ended.copy())
        self._ended = terminated | (self._deadlines <= self._clock)
        return self._x.copy(), rewards, terminated, self._ended ^ terminated, {}

    def _restart(self, x: Array, mask: Flags, options: dict[str, Any] | None = None) -> None:
        x[mask] = self.first_states(self.np_random, int(mask.sum()), options)
        self._deadlines[mask] = self._clock + self.max_steps
        self._ended[mask] = False
        for i in np.flatnonzero(mask[: len(self._trails)]):
            self._trails[i] = deque([x[i].copy()], maxlen=TRAIL)

    def render(self) -> tuple[Any, ...] | None:
        """One frame for each copy."""
        return tuple(draw(self, trail) for trail in self._trails) or None
