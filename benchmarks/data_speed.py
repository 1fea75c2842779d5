"""Speed of making, storing and reading datasets, each beside a peer in the same run.

    python benchmarks/data_speed.py

Times are CPU seconds, the best of three where a call is short.
"""

import contextlib
import io
import tempfile
import time
from pathlib import Path

import d3rlpy
import duckdb
import gymnasium as gym
import numpy as np
import pandas as pd

from driftrl.datasets import collect, from_arrays, load, read_log

ROWS = 1_000_000


def timed(work):
    """The least CPU time of up to three calls, and the result."""
    times = []
    while len(times) < 3 and sum(times) < 2:
        start = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            result = work()
        times.append(time.process_time() - start)
    return min(times), result


def report(name, ours, peer_name, peer, unit="s"):
    print(f"{name:38}{ours:8.3g} {unit:3}{peer_name:30}{peer:8.3g} {unit:3}{peer / ours:8.3g}x")


def collection():
    env, steps = gym.make("driftrl/DoubleWell-v0", eta=0.01), 10_000
    for name, config in (
        ("d3rlpy collect, random", d3rlpy.algos.DiscreteRandomPolicyConfig()),
        ("d3rlpy collect, DQN", d3rlpy.algos.DQNConfig()),
    ):
        _, algo = timed(config.create)
        peer, _ = timed(lambda algo=algo: algo.collect(env, n_steps=steps, show_progress=False))
        for eta, runs in (0.01, 500), (0.01, 5000), (0.001, 1000), (0.0001, 500):
            ours = gym.make("driftrl/DoubleWell-v0", eta=eta)
            seconds, data = timed(lambda ours=ours, runs=runs: collect(ours, runs))
            each = 1e6 * seconds / data.transition_count
            report(f"collect, eta {eta}, {runs} runs, a step", each, name, 1e6 * peer / steps, "us")


def arrays_and_storage(folder):
    rng = np.random.default_rng(0)
    x, a, r = rng.normal(size=(ROWS, 2)), rng.integers(3, size=ROWS), rng.normal(size=ROWS)
    episodes, space = np.arange(ROWS) // 100, gym.spaces.Discrete(3)
    ends = np.arange(ROWS) % 100 == 99
    ours, data = timed(
        lambda: from_arrays(x, a, r, beta=1, eta=0.01, action_space=space, episodes=episodes)
    )
    peer, plain = timed(lambda: d3rlpy.dataset.MDPDataset(x, a, r, np.zeros(ROWS), ends))
    report("from_arrays, a million rows", ours, "MDPDataset", peer)
    with open(folder / "plain.h5", "w+b") as file:
        ours, peer = timed(lambda: data.save(folder / "log.h5")), timed(lambda: plain.dump(file))
        report("save", ours[0], "ReplayBuffer.dump", peer[0])
        ours, peer = (
            timed(lambda: load(folder / "log.h5")),
            timed(lambda: d3rlpy.dataset.ReplayBuffer.load(file, d3rlpy.dataset.InfiniteBuffer())),
        )
        report("load", ours[0], "ReplayBuffer.load", peer[0])
    return data


def tables(data, folder):
    roles = {"time": "time", "episode": "episode", "states": ["x0", "x1"], "actions": "u"}
    for name, peer_name, peer in (
        ("log.csv", "pandas.read_csv, unchecked", pd.read_csv),
        (
            "log.parquet",
            "DuckDB to NumPy, unchecked",
            lambda p: duckdb.read_parquet(p).fetchnumpy(),
        ),
    ):
        path = str(folder / name)
        data.to_table(path)
        ours, _ = timed(lambda path=path: read_log(path, **roles, reward="-x0^2 + reward", beta=1))
        report(f"read_log, {name}", ours, peer_name, timed(lambda p=path, f=peer: f(p))[0])


if __name__ == "__main__":
    collection()
    with tempfile.TemporaryDirectory() as scratch:
        tables(arrays_and_storage(Path(scratch)), Path(scratch))
