"""A Log as a CSV or Parquet table, in the user's own names and levels."""

import os
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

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
    if suffix == ".csv":  # a spreadsheet would run a name like these as a formula
        names = tuple(f"'{n}" if n.lstrip().startswith(tuple("=+-@")) else n for n in names)
    with atomic_path(path) as draft, connect() as db:
        db.register("log", {f"c{i}": np.ascontiguousarray(c) for i, c in enumerate(columns)})
        picks = [duckdb.ColumnExpression(f"c{i}").alias(name) for i, name in enumerate(names)]
        table = db.table("log").select(*picks)
        (table.write_csv if suffix == ".csv" else table.write_parquet)(str(draft))


def _columns(log: Log) -> list[tuple[str, NDArray[Any]]]:
    u = log.actions if log.levels is None else log.levels[np.asarray(log.actions, np.intp)]
    u, d = u.reshape(len(u), -1), log.states.shape[1]
    action_names = log.action_names or _numbered("u", u.shape[1])
    episode = np.repeat(np.arange(log.n_episodes), np.diff(log.offsets))
    clocks = [np.r_[0.0, steps[:-1].cumsum()] for steps in np.split(log.steps, log.offsets[1:-1])]
    columns = [
        ("episode", episode),
        ("time", np.concatenate(clocks)),
        *zip(log.state_names or _numbered("x", d), log.states.T, strict=True),
        *zip(action_names, u.T, strict=True),
        ("reward", log.rewards),
    ]
    if log.absorbed.any():
        columns.append(("terminal", (log.absorbed[episode] & (log.steps == 0)).astype(np.int8)))
    return columns


def _numbered(stem: str, count: int) -> tuple[str, ...]:
    return (stem,) if count == 1 else tuple(f"{stem}{i}" for i in range(count))
