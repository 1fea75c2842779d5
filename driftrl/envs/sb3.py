"""The vector env in Stable-Baselines3's own interface. Importing this imports torch."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from driftrl.envs.checks import Array
from driftrl.envs.vector import DiffusionVectorEnv


class SB3VecEnv(VecEnv):
    """`SB3VecEnv(gym.make_vec("driftrl/DoubleWell-v0", num_envs=64))`, ready for any SB3 agent.

    As SB3 expects, a copy is reset in the step that ends it, and its info then holds
    `terminal_observation` and `TimeLimit.truncated`. All copies share their attributes and one
    generator, which takes the first copy's seed.
    """

    def __init__(self, envs: gym.vector.VectorEnv[Any, Any, Any]) -> None:
        if not isinstance(envs, DiffusionVectorEnv):
            raise TypeError(
                f"SB3VecEnv needs an unwrapped driftrl vector env, got {type(envs).__name__}"
            )
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self._actions: NDArray[Any] = np.empty(0)
        self._blanks: list[dict[str, Any]] = []

    def reset(self) -> Array:
        x, _ = self.envs.reset(seed=self._seeds[0], options=self._options[0])
        self._reset_seeds()
        self._reset_options()
        return x

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        x, rewards, terminated, truncated, _ = self.envs.step(self._actions)
        # A new dict per copy would cost as much as the step, so they serve until written to.
        if not self._blanks or any(self._blanks):
            self._blanks = [{} for _ in range(self.num_envs)]
        done, infos = terminated | truncated, self._blanks.copy()
        if done.any():
            for i in np.flatnonzero(done):
                infos[i] = {"terminal_observation": x[i], "TimeLimit.truncated": bool(truncated[i])}
            x, _ = self.envs.reset(options={"reset_mask": done})
        return x, rewards.astype(np.float32), done, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> list[NDArray[np.uint8] | None]:
        return list(self.envs.render() or [None] * self.num_envs)

    def _each(self, value: Any, indices: VecEnvIndices) -> list[Any]:
        return [value for _ in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._each(getattr(self.envs, attr_name), indices)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise ValueError(f"the copies share {attr_name!r}, so it cannot be set for only some")
        setattr(self.envs, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return self._each(getattr(self.envs, method_name)(*args, **kwargs), indices)

    def env_is_wrapped(self, wrapper_class: type[Any], indices: VecEnvIndices = None) -> list[bool]:
        return self._each(False, indices)
