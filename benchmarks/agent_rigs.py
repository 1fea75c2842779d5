"""Regret from logs with a real rig's quirks: eta 0.002, 500 time units, propensities withheld."""

import gymnasium as gym
import numpy as np

from benchmarks.agent_regret import FITS, score
from driftrl.datasets import Gaussian, Softmax, collect

SEEDS = range(100, 105)
ALL = {"hold": 0.3, "sensor_noise": 0.03, "jitter": 0.8}

for name in "OrnsteinUhlenbeck", "DoubleWell", "Follower", "Dividends", "Harvest":
    env = gym.make(f"driftrl/{name}-v0", eta=0.002)
    behaviour = Gaussian(0.3) if name == "Harvest" else Softmax(1.0)
    reacting = {"behaviour": behaviour, "reacts_to_reading": True}
    rigs = {quirk: {quirk: size} for quirk, size in ALL.items()} | {
        "all": ALL,
        "one run": ALL | {"duration": 500},
        "reacting": reacting | {"sensor_noise": 0.03},
        "reacting, all": reacting | ALL,
    }
    for label, rig in rigs.items():
        runs = None if "duration" in rig else 500
        logs = (collect(env, runs, seed=seed, propensities=False, **rig) for seed in SEEDS)
        regrets = [row["regret"] for row in score(FITS["sobolev"], env, logs)]  # NaN if it diverged
        print(
            f"{name:<18}{label:<14} mean {np.mean(regrets):.4f}", np.round(regrets, 4), flush=True
        )
