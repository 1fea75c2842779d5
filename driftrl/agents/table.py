"""A policy as a CSV look-up table, in the user's own names, levels and units."""

import csv
import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from driftrl.datasets.labels import action_names, controls, inert, state_names
from driftrl.envs.checks import Array
from driftrl.files import atomic_path

DEFAULT_POINTS = {1: 501, 2: 101}
MAX_ROWS = 1_100_000


class NamedPolicy(Protocol):
    """The part of a fitted agent that tables and reports read."""

    @property
    def levels(self) -> Array | None: ...

    @property
    def state_names(self) -> tuple[str, ...] | None: ...

    @property
    def action_names(self) -> tuple[str, ...] | None: ...

    @property
    def state_range(self) -> Array: ...

    def predict(self, x: Array, /) -> Any: ...

    def value(self, x: Array, /) -> Any: ...


def save_table(agent: NamedPolicy, path: str | os.PathLike[str], points: int | None = None) -> None:
    """Write the action at `points` evenly spaced values of each state, over its logged range.

    There is one row for each point of the grid: the states, then the actions. An existing file is
    replaced only if it is an earlier table with these columns.
    """
    low, high = agent.state_range
    if len(low) not in DEFAULT_POINTS:
        raise ValueError(
            f"a look-up table takes 1 or 2 states, and this policy has {len(low)}; "
            "export it as .onnx or .pt2"
        )
    points = DEFAULT_POINTS[len(low)] if points is None else points
    if points < 2 or points ** len(low) > MAX_ROWS:
        raise ValueError(
            f"points must be at least 2 and give at most {MAX_ROWS:,} rows, got {points}"
        )
    x = grid_points([np.unique(np.linspace(*ends, points)) for ends in zip(low, high, strict=True)])
    parts = np.array_split(x, len(x) // 10_000 + 1)
    u = np.concatenate([controls(agent.predict(part), agent.levels) for part in parts])
    names = *state_names(agent.state_names, len(low)), *action_names(agent.action_names, u.shape[1])
    header = [inert(name) for name in names]
    _spare_other_data(Path(path), header)
    with atomic_path(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows([*state, *action] for state, action in zip(x, u, strict=True))


def grid_points(ticks: Sequence[Array]) -> Array:
    """Every combination of the ticks, (n, d), with the last coordinate varying fastest."""
    return np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1).reshape(-1, len(ticks))


def _spare_other_data(path: Path, header: list[str]) -> None:
    """The likeliest name for the table of motor.d3 is motor.csv, the log that it came from."""
    if not path.is_file() or not path.stat().st_size:
        return
    with path.open(newline="", encoding="utf-8") as file, suppress(ValueError, csv.Error):
        rows = filter(None, csv.reader(file))
        if next(rows, None) == header and all(
            float(row[0]) <= float(following[0]) for row, following in pairwise(rows)
        ):
            return
    raise FileExistsError(
        f"{path} exists and is not a look-up table with these columns; it may be your log. "
        "Choose another name, or delete it first"
    )
