"""Default fits on millions of 2-D transitions, and the cost of an iteration as eta shrinks."""

import time
from pathlib import Path

import numpy as np

from benchmarks.speed.inputs import CQL_FIT, arrays, dataset, simulate, trained_cql
from benchmarks.speed.table import Row
from benchmarks.speed.timing import alone, once
from driftrl.agents import config_for
from driftrl.datasets import read_folder
from driftrl.evaluation import assess

MEMORY_GIB = 2.5


def fit_seconds(data, **options):
    return once(config_for(data.log)().create().fit, data, show_progress=False, **options)[0]


def make(source, n):
    """About n transitions of a 2-D env, or of arrays, which are then held as a user's would be."""
    if source == "from_arrays":
        return dataset(*(held := arrays(n))), held
    return simulate(source, n // 100), None


def make_and_fit(source, n):
    data, _held = make(source, n)
    return fit_seconds(data)


def write_folder(files, n):
    """One file of n rows, and copies of it."""
    dataset(*arrays(n)).to_table("part.parquet")
    (folder := Path(f"folder-{files}")).mkdir()
    for i in range(files):
        (folder / f"{i}.parquet").hardlink_to("part.parquet")
    return folder.resolve()


def read_and_fit(folder):
    columns = {"time": "time", "states": ["x0", "x1"], "actions": "u", "episode": "episode"}
    reading, log = once(read_folder, folder, **columns, reward="reward", beta=1)
    return reading + once(config_for(log.sample)().create().fit, log, show_progress=False)[0]


def iteration_seconds(eta, runs):
    """The median step of a fit. The pass over the data comes before the first, and is left out."""
    stamps = []
    data = simulate("DoubleWell", runs, eta=eta)
    fit_seconds(data, callback=lambda *_: stamps.append(time.process_time()))
    return float(np.median(np.diff(stamps))), len(stamps)


def rows(smoke):
    n, cql_fit = 3000 if smoke else 1_000_000, trained_cql(smoke)[1]
    for source in ("from_arrays",) if smoke else ("Pendulum", "LinearQuadratic", "from_arrays"):
        data, case = make(source, n)[0], f"{n:,} transitions: {source}"
        fit = fit_seconds(data)
        yield Row(f"fit, {case}", fit, CQL_FIT, cql_fit, 1)
        if source == "LinearQuadratic":
            continue
        judging, _ = once(assess, config_for(data.log)(), data)
        yield Row(f"assess, {case}", judging, "its fit", fit, 5)
        (larger, peak), case = alone(make_and_fit, source, 10 * n), f"{10 * n:,} transitions"
        yield Row(f"fit, {case}: {source}", larger, CQL_FIT, cql_fit, 10)
        yield Row(
            f"peak memory to make and fit those: {source}", peak, "limit", MEMORY_GIB, 1, "GiB"
        )

    for files in (2,) if smoke else (5, 40):
        ours, peak = alone(read_and_fit, write_folder(files, n))
        yield Row(f"read_folder and fit, {files * n:,} rows in Parquet", ours, CQL_FIT, cql_fit)
        yield Row(f"peak memory for those {files * n:,} rows", peak, "limit", MEMORY_GIB, 1, "GiB")

    runs = 10 if smoke else 500
    usual, _ = iteration_seconds(0.01, runs)
    for eta in (0.1, 0.001) if smoke else (0.1, 0.001, 0.0001):
        ours, count = iteration_seconds(eta, runs)
        # The margin is for the noise of timing a few short steps.
        yield Row(
            f"one of {count} iterations: DoubleWell, eta {eta}", ours, "eta 0.01", usual, 1.25
        )
