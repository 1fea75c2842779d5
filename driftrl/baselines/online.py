"""Stable-Baselines3 as an online reference: it chooses its own actions, in as many env steps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize

from driftrl.baselines.deep import hidden_width
from driftrl.baselines.seeding import seeded
from driftrl.envs import DiffusionEnv, DiffusionVectorEnv
from driftrl.envs.sb3 import SB3VecEnv

COPIES = 16
EPISODE = 2.0  # horizons; short, so that the start distribution is seen often


@dataclass(frozen=True)
class OnlinePolicy:
    agent: BaseAlgorithm
    envs: VecNormalize

    def predict(self, x: ArrayLike) -> NDArray[Any]:
        z = self.envs.normalize_obs(np.asarray(x, np.float64))
        return self.agent.predict(z, deterministic=True)[0]


def fit_ppo(
    env: DiffusionEnv, env_steps: int, seed: int = 0, *, rate: float = 3e-3, trace: float = 0.9
) -> OnlinePolicy:
    """PPO, in about 50 rollouts. `trace` is GAE's lambda."""
    rollout = max(env_steps // (50 * 4 * COPIES), 1) * 4
    settings = {"n_steps": rollout, "batch_size": rollout * COPIES // 4, "gae_lambda": trace}
    return _learn(PPO, env, env_steps, rollout, seed, rate, settings)


def fit_dqn(
    env: DiffusionEnv, env_steps: int, seed: int = 0, *, rate: float = 3e-3, ahead: int = 10
) -> OnlinePolicy:
    """DQN, on returns over `ahead` steps, with a target that follows every step."""
    settings = {"target_update_interval": COPIES, "exploration_fraction": 0.5}
    return _learn(DQN, env, env_steps, 1, seed, rate, settings | _replay(env_steps, ahead))


def fit_sac(
    env: DiffusionEnv, env_steps: int, seed: int = 0, *, rate: float = 3e-3, ahead: int = 10
) -> OnlinePolicy:
    """SAC, on returns over `ahead` steps. Its entropy bonus starts at the size of an action gap."""
    settings = {"tau": 0.5, "ent_coef": f"auto_{env.beta * env.eta:f}"}
    return _learn(SAC, env, env_steps, 1, seed, rate, settings | _replay(env_steps, ahead))


def _replay(env_steps: int, ahead: int) -> dict[str, Any]:
    return {
        "buffer_size": env_steps + COPIES,
        "batch_size": 256,
        "train_freq": 1,
        "learning_starts": env_steps // 20,
        "n_steps": ahead,
    }


def _learn(
    kind: Any,
    env: DiffusionEnv,
    env_steps: int,
    rollout: int,
    seed: int,
    rate: float,
    settings: dict[str, Any],
) -> OnlinePolicy:
    copies = DiffusionVectorEnv(
        env.model, COPIES, eta=env.eta, beta=env.beta, horizon=EPISODE / env.beta
    )
    envs = VecNormalize(SB3VecEnv(copies), gamma=env.gamma)
    network = {
        "net_arch": [hidden_width(env.model.dim)] * 2,
        "activation_fn": torch.nn.Tanh,
        "optimizer_kwargs": {"fused": True},
    }
    with seeded(seed):
        agent = kind(
            "MlpPolicy",
            envs,
            learning_rate=lambda remaining: rate * remaining,
            gamma=env.gamma,
            policy_kwargs=network,
            seed=seed,
            device="cpu",
            **settings,
        )
        agent.set_logger(Logger(None, []))  # SB3's own makes a temporary folder
        agent.learn(env_steps - env_steps % (rollout * COPIES))  # SB3 would round up
    return OnlinePolicy(agent, envs)
