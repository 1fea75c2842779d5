"""A Log from a table of a rig's readings."""

import csv
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral

import duckdb
import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftrl.datasets.arrays import log_from_arrays
from driftrl.datasets.checks import refuse
from driftrl.datasets.log import Log
from driftrl.datasets.summary import ReadingSummary
from driftrl.datasets.tables.actions import read_actions
from driftrl.datasets.tables.columns import Column
from driftrl.datasets.tables.expression import Expression
from driftrl.datasets.tables.roles import Roles
from driftrl.datasets.tables.runs import Runs, find_runs
from driftrl.datasets.tables.sources import connect, open_source
from driftrl.datasets.tables.table import Table
from driftrl.envs.checks import Flags, positive


def log_from_table(
    source: object,
    *,
    states: Column | Sequence[Column],
    actions: Column | Sequence[Column],
    reward: Column | None,
    beta: float,
    time: Column | None = None,
    eta: float | None = None,
    episode: Column | None = None,
    terminal: Column | None = None,
    levels: ArrayLike | None = None,
    bounds: ArrayLike | None = None,
    max_step: float | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    time_format: str | None = None,
    encoding: str = "utf-8",
) -> Log:
    """Read a table with one row per observation time.

    A column is given by name (letter case and spaces aside) or by position, from 0. A gap in time
    or a missing cell ends a run; a cell that is no number is refused with its line. The result's
    `summary` accounts for every row.

    Args:
        source: the path of a CSV or similar text file, or of a Parquet file; or a DataFrame.
        states: the columns of the state.
        actions: the columns of the action.
        reward: the reward rate, as a column or an expression of columns like "-(y - 1)^2". None
            makes it 0, to look at a log before choosing one.
        beta: the discount rate, per unit of the time column; per second for time stamps.
        time: the column of times, as numbers or ISO stamps. Give either this or `eta`.
        eta: the time between rows, for a table without times.
        episode: a column that labels separate runs.
        terminal: a column that is 1 where the state absorbs, which ends the run, and else 0.
        levels: the values that the action can take, which makes it discrete.
        bounds: a (low, high) for each action column, which makes it continuous. With neither,
            up to 10 distinct actions are taken for levels, and more for their logged range.
        max_step: the longest step that is no gap; by default 3.5 times the upper quartile.
        separator: the character between cells, if it is not found; " " is any run of blanks.
        decimal: "." or ",", for a file whose numbers could be read either way.
        time_format: a strptime format, for stamps that are not ISO.
        encoding: "utf-8", "utf-16" or "latin-1".
    """
    _check_options(time, eta, separator, decimal, encoding)
    beta = positive("beta", beta)
    max_step = None if max_step is None else positive("max_step", max_step)
    states, actions = listed("states", states), listed("actions", actions)
    wanted = [c for c in (*states, *actions, reward, time, episode, terminal) if c is not None]
    with _naming(source), connect() as db:
        query = open_source(db, source, wanted, separator, encoding)
        roles = Roles.among(query.names, states, actions, reward, time, episode, terminal)
        table = Table(query, roles, decimal, time_format)
        log = _assemble(table, roles, max_step, levels, bounds, beta=beta, eta=eta)
    origin = os.path.basename(source) if isinstance(source, str | os.PathLike) else "DataFrame"
    return replace(log, provenance={"source": origin, "reward": str(reward)})


def _assemble(
    table: Table,
    roles: Roles,
    max_step: float | None,
    levels: ArrayLike | None,
    bounds: ArrayLike | None,
    *,
    beta: float,
    eta: float | None,
) -> Log:
    values = table.values
    missing = sum((np.isnan(column) for column in values.values()), np.zeros(len(table), np.int64))
    runs = _runs(table, roles, missing == 0, max_step)
    kept = {column: entries[runs.rows] for column, entries in values.items()}

    def where(k: int) -> str:
        return table.where(int(runs.rows[k]))

    rates = roles.reward(kept) if isinstance(roles.reward, Expression) else kept[roles.reward]
    rewards = np.broadcast_to(rates, len(runs.rows))
    refuse(~np.isfinite(rewards), lambda k: f"{where(k)}: the reward comes to {rewards[k]}")
    action_names = [table.names[i] for i in roles.actions]
    u = np.column_stack([kept[i] for i in roles.actions])
    actions = read_actions(u, action_names, levels, bounds, where)
    log = log_from_arrays(
        np.column_stack([kept[i] for i in roles.states]),
        actions.values,
        rewards,
        beta=beta,
        action_space=actions.space,
        eta=eta,
        times=None if roles.time is None else kept[roles.time],
        episodes=runs.ids,
        terminals=None if roles.terminal is None else kept[roles.terminal],
        levels=actions.levels,
        state_names=[table.names[i] for i in roles.states],
        action_names=action_names,
    )
    return replace(log, summary=_summarise(table, runs, log, missing, actions.choice))


def _runs(table: Table, roles: Roles, complete: Flags, max_step: float | None) -> Runs:
    values = table.values
    times, labels = (None if i is None else values[i] for i in (roles.time, roles.episode))
    flags = np.zeros(len(table)) if roles.terminal is None else values[roles.terminal]
    refuse(
        complete & (flags != 0) & (flags != 1),
        lambda k: f"{table.where(k)}: the terminal column must be 0 or 1, got {flags[k]:g}",
    )
    runs = find_runs(
        times,
        labels,
        complete,
        flags == 1,
        max_step,
        lambda k: f"{table.cell(roles.time or 0, k)} ({table.where(k)})",
    )
    if not len(runs.rows):
        raise ValueError(
            f"it holds no transition: of its {len(table):,} row(s), {(~complete).sum():,} miss a "
            f"cell, and the others are alone in their runs ({runs.gaps:,} gaps in time)"
        )
    return runs


def _summarise(
    table: Table, runs: Runs, log: Log, missing: NDArray[np.integer | np.bool], actions: str
) -> ReadingSummary:
    notes = [f"Mean step: {log.eta:.6g}", *table.notes]
    if runs.gaps:
        notes.append(f"A step longer than {runs.max_step:.6g} counts as a gap")
    if runs.newest_first:
        notes.append("The newest row came first, so the order was reversed")
    if missing.any():
        notes.append(f"The first missing cell is in {table.where(int((missing > 0).argmax()))}")
    if log.levels is not None and log.unlogged_actions:
        notes.append(f"Levels never applied: {log.levels[list(log.unlogged_actions)].tolist()}")
    return ReadingSummary(
        rows=len(table),
        runs=log.n_episodes,
        transitions=log.n_transitions,
        gaps=runs.gaps,
        missing_cells=int(missing.sum()),
        incomplete_rows=int(np.count_nonzero(missing)),
        lone_rows=runs.lone_rows,
        empty_rows=table.empty_rows,
        actions=actions,
        notes=tuple(notes),
    )


def _check_options(
    time: Column | None,
    eta: float | None,
    separator: str | None,
    decimal: str | None,
    encoding: str,
) -> None:
    if (time is None) == (eta is None):
        raise ValueError("give either time (a column) or eta (the time between rows)")
    if separator is not None and len(separator) != 1:
        raise ValueError(f"the separator must be one character, got {separator!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark must be '.' or ',', got {decimal!r}")
    if encoding not in ("utf-8", "utf-16", "latin-1"):
        raise ValueError(f"the encoding must be utf-8, utf-16 or latin-1, got {encoding!r}")


def listed(name: str, columns: Column | Sequence[Column]) -> list[Column]:
    found = [columns] if isinstance(columns, str | int | Integral) else list(columns)
    if not found:
        raise ValueError(f"{name} must name at least one column")
    return found


@contextmanager
def _naming(source: object) -> Iterator[None]:
    """Make each failure to read a ValueError that names the source."""
    name = source if isinstance(source, str | os.PathLike) else "the DataFrame"
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"cannot read {name}: it is not text in the expected encoding ({error}); save it as "
            "UTF-8, or state the encoding, 'latin-1' or 'utf-16'"
        ) from None
    except (ValueError, csv.Error, duckdb.Error) as error:
        cause = str(error).split("Possible ")[0].strip()  # DuckDB goes on to list its own options
        raise ValueError(f"cannot read {name}: {cause}") from None
