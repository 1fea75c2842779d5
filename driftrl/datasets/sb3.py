"""A trained Stable-Baselines3 model as a behaviour policy."""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.sac.policies import SACPolicy

from driftrl.datasets.behaviour import Behaviour, EpsilonOptimal
from driftrl.datasets.laws import Categorical, ClippedNormal, Law, SquashedNormal
from driftrl.envs.checks import Array
from driftrl.envs.sampled import SampledDiffusion


class FromSB3(Behaviour):
    """The law of the model's `predict(deterministic=False)`, drawn with our own generator.

    That is the policy's distribution for PPO, A2C and SAC, epsilon-greedy at the model's current
    exploration rate for DQN, and the actor's action for TD3 and DDPG.
    """

    def __init__(self, model: Any, env: SampledDiffusion) -> None:
        trained_on = model.observation_space.shape, model.action_space
        here = (env.model.dim,), env.model.action_space
        if trained_on != here:
            raise ValueError(f"the model has states and actions {trained_on}, the env {here}")
        self._model = model

    def law(self, env: SampledDiffusion, x: Array) -> Law:
        policy, box = self._model.policy, env.model.action_range
        if normaliser := self._model.get_vec_normalize_env():
            x = normaliser.normalize_obs(x)
        if not isinstance(policy, ActorCriticPolicy | SACPolicy):
            epsilon = getattr(self._model, "exploration_rate", 0.0)
            greedy = EpsilonOptimal(epsilon, lambda x: policy.predict(x, deterministic=True)[0])
            return greedy.law(env, x)
        law = _distribution(policy, x)
        if isinstance(self._model.action_space, Discrete):
            p = _floats(law.probs)
            return Categorical(p / p.sum(axis=1, keepdims=True))
        normal = SquashedNormal if policy.squash_output else ClippedNormal
        return normal(_floats(law.loc), _floats(law.scale), box)

    def __repr__(self) -> str:
        return f"FromSB3({type(self._model).__name__})"


def _distribution(policy: ActorCriticPolicy | SACPolicy, x: Array) -> Any:
    """The torch distribution of the action, before any squashing or clipping."""
    policy.set_training_mode(False)
    observations = policy.obs_to_tensor(x)[0]
    with torch.no_grad():
        if isinstance(policy, ActorCriticPolicy):
            return policy.get_distribution(observations).distribution
        mean, log_std, extras = policy.actor.get_action_dist_params(observations)
        return policy.actor.action_dist.proba_distribution(mean, log_std, **extras).distribution


def _floats(tensor: torch.Tensor) -> Array:
    return np.asarray(tensor.cpu().numpy(), np.float64)
