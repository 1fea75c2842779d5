"""How often `assess` covers the true gain of the policy fitted on the whole log, at eta 0.01."""

import sys
from dataclasses import replace

import gymnasium as gym
import numpy as np

from benchmarks.agent_problems import well
from driftrl.baselines.roster import CONTENDERS
from driftrl.datasets import collect
from driftrl.envs import DiffusionEnv
from driftrl.evaluation import assess

NO_EFFECT = well(drift=lambda x, u: x - x**3, reward=lambda x, u: np.exp(-2 * (x[:, 0] - 0.7) ** 2))
RUNS = {"n_trajectories": 300}
RIG = {"duration": 300, "hold": 0.3, "sensor_noise": 0.03, "jitter": 0.8, "propensities": False}
CASES = {  # the env, how it is logged, and the number of logs
    "DoubleWell": (gym.make("driftrl/DoubleWell-v0"), RUNS, 100),
    "no effect": (DiffusionEnv(NO_EFFECT), RUNS, 100),
    "Dividends": (gym.make("driftrl/Dividends-v0"), RUNS, 50),
    "Harvest": (gym.make("driftrl/Harvest-v0"), RUNS, 30),
    "Pendulum": (gym.make("driftrl/Pendulum-v0"), RUNS, 10),
    "one run": (gym.make("driftrl/DoubleWell-v0"), RIG, 30),
}


def true_gain(name, env, data, policy):
    if name == "no effect":
        return 0.0
    env, log = env.unwrapped, data.log
    if name != "one run":
        return env.truth.behaviour_loss.value - env.truth.loss(policy).value
    # A policy loses, against the optimum, the discounted sum of its advantages along its paths.
    truth = DiffusionEnv(replace(env.model, start=lambda rng, n: rng.choice(log.states, n))).truth
    taken = log.origins
    logged_loss = -truth.advantage(log.states[taken], log.actions[taken]).mean() / env.beta
    return logged_loss - truth.loss(policy).value


for name in sys.argv[1:] or CASES:
    env, logging, count = CASES[name]
    rows = []
    for seed in range(100, 100 + count):
        data = collect(env, seed=seed, **logging)
        agent = CONTENDERS["sobolev"].fit(data, seed)
        rows.append(
            [true_gain(name, env, data, agent.predict), *assess(agent.config, data).interval]
        )
    gain, low, high = np.transpose(rows)
    print(
        f"{name:<11}{count:>4} logs  gain {gain.mean():.3f}  width {np.median(high - low):.3f}  "
        f"covered {np.mean((low <= gain) & (gain <= high)):.0%}  better {np.mean(low > 0):.0%}",
        flush=True,
    )
