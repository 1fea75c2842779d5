"""Regret on the double well as eta shrinks, for the agent's three forms."""

import gymnasium as gym
import numpy as np

from driftrl.baselines.roster import CONTENDERS
from driftrl.datasets import collect
from driftrl.envs import regret

SEEDS = range(100, 110)

for eta in 0.1, 0.02, 0.01, 0.001, 0.0001:
    env = gym.make("driftrl/DoubleWell-v0", eta=eta)
    for name, runs in ("sobolev", 500), ("sobolev-free", 500), ("sobolev-paper", 1000):
        fits = (CONTENDERS[name].fit(collect(env, runs, seed=seed), seed) for seed in SEEDS)
        regrets = [regret(env, learnt.predict) for learnt in fits]
        print(
            f"eta {eta:<7}{name:<14} mean {np.mean(regrets):.4f}  worst {max(regrets):.4f}",
            flush=True,
        )
