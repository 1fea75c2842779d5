"""CPU seconds of the agent and of `assess`, beside d3rlpy's DiscreteCQL in the same run."""

import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import d3rlpy
import gymnasium as gym
import numpy as np

from driftrl.agents import config_for, load_agent
from driftrl.datasets import collect
from driftrl.evaluation import assess


def seconds(work, *args, repeats=1):
    start = time.process_time()
    for _ in range(repeats):
        work(*args)
    return (time.process_time() - start) / repeats


def trained_cql(data):
    """DiscreteCQL with batches of 256 and a 64 x 64 network, and the time of 1,000 steps."""
    encoder = d3rlpy.models.VectorEncoderFactory([64, 64])
    cql = d3rlpy.algos.DiscreteCQLConfig(batch_size=256, encoder_factory=encoder).create()
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    with redirect_stdout(None):
        cql.fit(data, 20, 20, **quiet)
        return cql, seconds(lambda: cql.fit(data, 1000, 1000, **quiet))


def calls(agent, states, load):
    million = np.resize(states, (1_000_000, states.shape[1]))
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "agent.d3"))
        return np.array(
            [
                seconds(agent.predict, states[:1], repeats=500),
                seconds(agent.predict, million),
                seconds(agent.save, path, repeats=5),
                seconds(load, path, repeats=5),
            ]
        )


reference = collect(gym.make("driftrl/Pendulum-v0"), 500, seed=0)
cql, cql_fit = trained_cql(reference)
cql_calls = calls(cql, reference.log.states, d3rlpy.load_learnable)
print(f"CQL: 1,000 steps {cql_fit:.2f} s; predict 1, predict 1e6, save, load {cql_calls} s")
print("problem, transitions | fit s, in 1,000 CQL steps | assess, in fits | calls, in CQL's")
for name, options, runs in (
    ("DoubleWell", {}, 50),
    ("DoubleWell", {"eta": 0.0001}, 500),
    ("Harvest", {}, 500),
    ("Pendulum", {}, 500),
    ("Pendulum", {}, 10_000),
    ("Queues", {}, 500),
    ("LinearQuadratic", {"dim": 20}, 500),
    ("LinearQuadratic", {"dim": 50}, 500),
    ("Manufactured", {"dim": 20}, 2000),
):
    data = collect(gym.make(f"driftrl/{name}-v0", **options), runs, seed=7)
    config = config_for(data.log)()
    agent = config.create()
    fit = seconds(agent.fit, data)
    ratios = calls(agent, data.log.states, load_agent) / cql_calls
    judging = seconds(assess, config, data) / fit if data.log.states.shape[1] <= 20 else np.nan
    print(
        f"{name} {options}, {data.log.n_transitions:,} | {fit:.1f}, {fit / cql_fit:.1f} | "
        f"{judging:.1f} | {ratios.round(1)}",
        flush=True,
    )
