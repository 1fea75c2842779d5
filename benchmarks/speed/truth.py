"""Solving an env's optimum, and then one regret, beside a Monte Carlo return of the same policy."""

import gymnasium as gym
import numpy as np

from benchmarks.speed.table import Row
from benchmarks.speed.timing import once
from driftrl.envs import SUITE, regret, simulated_return

AT_EVERY_STEP = ("DoubleWell", "Pendulum", "LinearQuadratic", "Reactor")


def rows(smoke):
    for env_id in ["driftrl/DoubleWell-v0"] if smoke else SUITE:
        name, usual = env_id.removeprefix("driftrl/").removesuffix("-v0"), gym.make(env_id)
        action = usual.unwrapped.model.random_actions(np.random.default_rng(0), 1)

        def policy(x, action=action):
            return np.repeat(action, len(x), axis=0)

        peer = "2,048 simulated runs at eta 0.01", once(simulated_return, usual, policy)[0]
        for eta in (0.5, 0.01, 0.0001) if name in AT_EVERY_STEP else (0.01,):
            env = gym.make(env_id, eta=eta)
            solving, _ = once(lambda env=env: env.unwrapped.truth.behaviour_loss)
            yield Row(f"the optimum of {name}, eta {eta}", solving, *peer)
            yield Row(f"regret on {name}, eta {eta}", once(regret, env, policy)[0], *peer)
