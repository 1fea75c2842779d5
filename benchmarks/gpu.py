"""The default fit on a CUDA GPU, beside the same fit on one core: wall time, and the policies.

Run it as `OMP_NUM_THREADS=1 python -m benchmarks.gpu`.
"""

import time

import gymnasium as gym
import numpy as np
import torch

from driftrl.agents import config_for
from driftrl.datasets import collect
from driftrl.envs import regret

CASES = (
    ("DoubleWell", 500, {}),
    ("Pendulum", 500, {}),
    ("Pendulum", 10_000, {}),
    ("Queues", 500, {}),
    ("LinearQuadratic", 500, {"dim": 50}),
    ("Manufactured", 2000, {"dim": 20}),
)


def timed(work, *args):
    began = time.perf_counter()
    work(*args)
    torch.cuda.synchronize()
    return time.perf_counter() - began


def row(name, runs, options):
    env = gym.make(f"driftrl/{name}-v0", **options)
    data = collect(env, runs, seed=7)
    states = data.log.states
    agents = [config_for(data.log)().create(device) for device in ("cpu", "cuda")]
    agents[1].fit(data)  # the first call of each kernel also loads it
    fits = [timed(agent.fit, data) for agent in agents]
    million = np.resize(states, (1_000_000, states.shape[1]))
    predictions = [timed(agent.predict, million) for agent in agents]
    cpu, gpu = (agent.predict(states[:50_000]) for agent in agents)
    return [
        f"{name}, d = {states.shape[1]}",
        f"{data.log.n_transitions:,}",
        *(f"{first:.2g}, {second:.2g}" for first, second in (fits, predictions)),
        ", ".join(f"{regret(env, agent.predict):.4f}" for agent in agents),
        f"{np.mean(np.abs(cpu - gpu) > 0.01):.2%}",
    ]


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}. Each pair is CPU, GPU.")
    print("| problem | transitions | fit, s | predict a million, s | regret | actions apart |")
    for case in CASES:
        print(f"| {' | '.join(row(*case))} |", flush=True)
