"""A Log as a CSV or Parquet table, in the user's own names and levels."""

import os
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from driftrl.datasets.labels import action_names, controls, inert, state_names
from driftrl.datasets.log import Log
from driftrl.datasets.tables.sources import connect
from driftrl.files import atomic_path

TABLE_SUFFIXES = (".csv", ".parquet")


def write_table(log: Log, path: str | os.PathLike[str]) -> None:
    """Write the columns episode, time, states, actions and reward (a rate), for `read_log`.

    Where a run is absorbed there is also a column `terminal`. A table holds neither beta nor the
    propensities.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise ValueError(f"a table's name must end in .csv or .parquet, got {path}")
    names, columns = zip(*_columns(log), strict=True)
    if suffix == ".csv":
        names = tuple(map(inert, names))
    with atomic_path(path) as draft, connect() as db:
        db.register("log", {f"c{i}": np.ascontiguousarray(c) for i, c in enumerate(columns)})
        picks = [duckdb.ColumnExpression(f"c{i}").alias(name) for i, name in enumerate(names)]
        table = db.table("log").select(*picks)
        (table.write_csv if suffix == ".csv" else table.write_parquet)(str(draft))


def _columns(log: Log) -> list[tuple[str, NDArray[Any]]]:
    u, d = controls(log.actions, log.levels), log.states.shape[1]
    episode = np.repeat(np.arange(log.n_episodes), np.diff(log.offsets))
    clocks = [np.r_[0.0, steps[:-1].cumsum()] for steps in np.split(log.steps, log.offsets[1:-1])]
    columns = [
        ("episode", episode),
        ("time", np.concatenate(clocks)),
        *zip(state_names(log.state_names, d), log.states.T, strict=True),
        *zip(action_names(log.action_names, u.shape[1]), u.T, strict=True),
        ("reward", log.rewards),
    ]
    if log.absorbed.any():
        columns.append(("terminal", (log.absorbed[episode] & (log.steps == 0)).astype(np.int8)))
    return columns
