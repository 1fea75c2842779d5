"""Making, storing and reading datasets, beside d3rlpy, pandas and DuckDB."""

from contextlib import redirect_stderr
from io import StringIO

import d3rlpy
import duckdb
import gymnasium as gym
import numpy as np
import pandas as pd

from benchmarks.speed.inputs import RUN, arrays, dataset
from benchmarks.speed.table import Row
from benchmarks.speed.timing import best
from driftrl.datasets import collect, load, read_log

COLLECTIONS = (
    ("DoubleWell", 0.01, 500),
    ("DoubleWell", 0.01, 5000),
    ("DoubleWell", 0.001, 1000),
    ("DoubleWell", 0.0001, 500),
    ("Pendulum", 0.01, 10_000),
    ("Dividends", 0.01, 5000),
)
ROLES = {"time": "time", "episode": "episode", "states": ["x0", "x1"], "actions": "u"}


def collection(name, eta, runs, steps):
    env = gym.make(f"driftrl/{name}-v0", eta=eta)
    random = d3rlpy.algos.DiscreteRandomPolicyConfig().create()
    with redirect_stderr(StringIO()):
        peer = best(random.collect, env, n_steps=steps, show_progress=False) / steps
    ours = best(collect, env, runs) / collect(env, runs).transition_count
    case = f"collect, a transition: {name}, eta {eta}, {runs:,} runs"
    return Row(case, ours, "d3rlpy's collect, random policy", peer, 1 / 200)


def storage(n):
    x, a, r = arrays(n)
    columns = x, a, r, np.zeros(n), np.arange(n) % RUN == RUN - 1
    data, plain = dataset(x, a, r), d3rlpy.dataset.MDPDataset(*columns)

    def dump():
        with open("plain.h5", "w+b") as file:
            plain.dump(file)

    def undump():
        with open("plain.h5", "rb") as file:
            d3rlpy.dataset.ReplayBuffer.load(file, d3rlpy.dataset.InfiniteBuffer())

    peer = best(d3rlpy.dataset.MDPDataset, *columns)
    yield Row(f"from_arrays, {n:,} rows", best(dataset, x, a, r), "MDPDataset", peer)
    yield Row(f"save, {n:,} rows", best(data.save, "log.h5"), "ReplayBuffer.dump", best(dump), 0.1)
    yield Row(f"load, {n:,} rows", best(load, "log.h5"), "ReplayBuffer.load", best(undump), 0.1)


def tables(n):
    data = dataset(*arrays(n))
    data.to_table("log.parquet")
    frame = duckdb.read_parquet("log.parquet").df()
    peer = best(duckdb.from_df(frame).write_csv, "log.csv")
    yield Row(f"to_table, CSV, {n:,} rows", best(data.to_table, "log.csv"), "DuckDB's writer", peer)
    for kind, source, peer_name, peer in (
        ("CSV", "log.csv", "pandas.read_csv", pd.read_csv),
        (
            "Parquet",
            "log.parquet",
            "DuckDB to NumPy",
            lambda p: duckdb.read_parquet(p).fetchnumpy(),
        ),
        ("DataFrame", frame, "a copy as one array", lambda f: f.to_numpy(float, copy=True)),
    ):
        ours = best(read_log, source, **ROLES, reward="reward - 0.1 * u^2", beta=1)
        yield Row(f"read_log, {kind}, {n:,} rows", ours, peer_name, best(peer, source))


def rows(smoke):
    for name, eta, runs in COLLECTIONS[:1] if smoke else COLLECTIONS:
        yield collection(name, eta, runs, 100 if smoke else 5000)
    for n in (1000,) if smoke else (10_000, 1_000_000):
        yield from storage(n)
        yield from tables(n)
