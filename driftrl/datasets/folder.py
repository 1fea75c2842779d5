"""A log that is larger than memory: a folder of Parquet files, read a piece at a time."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from driftrl.datasets.log import Log, concatenate
from driftrl.datasets.summary import ReadingSummary
from driftrl.datasets.tables.actions import few_distinct, read_actions
from driftrl.datasets.tables.pieces import Piece, find_pieces
from driftrl.datasets.tables.reading import listed, log_from_table
from driftrl.envs.checks import Array, count

CELLS = 4_000_000  # states and actions in a piece, and in the sample
STRETCH = 100  # rows; sensor noise and held actions show only in neighbours
_ANY = (-1e150, 1e150)


@dataclass(frozen=True)
class LogFolder:
    """What `read_folder` returns, and an agent's `fit` takes.

    `sample` is the whole log where that is no longer than a piece, and otherwise stretches from all
    over it. `assess` and `inspect_log` judge by the sample.
    """

    sample: Log
    pieces: Sequence[Callable[[], Log]]
    summary: ReadingSummary
    state_range: Array  # (2, d)

    @property
    def n_transitions(self) -> int:
        return self.summary.transitions

    @property
    def is_sampled(self) -> bool:
        return self.sample.n_transitions < self.n_transitions


def in_memory(source: Log | LogFolder) -> Log:
    return source.sample if isinstance(source, LogFolder) else source


def read_folder(
    path: str | os.PathLike[str], *, max_rows: int | None = None, **options: Any
) -> LogFolder:
    """Open the Parquet files in and below a folder, or one such file, in bounded memory.

    The options are those of `read_log`. Each piece is a table of its own, so a run ends with its
    piece. Every row is checked now, through joblib. The files must not change until a fit ends.

    Args:
        max_rows: about the most rows that a process holds at once; by default 4 million, divided by
            the number of state and action columns.
    """
    states, actions = (listed(name, options.get(name, ())) for name in ("states", "actions"))
    max_rows = CELLS // (len(states) + len(actions)) if max_rows is None else max_rows
    pieces, lone_rows = find_pieces(Path(path), count("max_rows", max_rows))
    share = max_rows / sum(piece.stop - piece.start for piece in pieces)
    levels, bounds = options.pop("levels", None), options.pop("bounds", None)
    stated = levels is not None or bounds is not None
    first = {"levels": levels, "bounds": bounds if stated else [_ANY] * len(actions)}
    surveys: list[_Survey] = Parallel(batch_size=1)(
        delayed(_survey)(piece, options | first, share, seed) for seed, piece in enumerate(pieces)
    )
    if len({(s.sample.state_names, s.sample.action_names) for s in surveys}) > 1:
        raise ValueError(f"the files in {path} differ in the names or the order of their columns")
    sample, choice = concatenate([survey.sample for survey in surveys]), surveys[0].summary.actions
    if not stated:
        sample, choice = _with_chosen_actions(sample, np.vstack([s.actions for s in surveys]))
        space: Any = sample.action_space
        levels = sample.levels
        bounds = np.column_stack([space.low, space.high]) if levels is None else None
    ranges = np.vstack([survey.state_range for survey in surveys])
    notes: tuple[str, ...] = (
        f"Files: {len({piece.path for piece in pieces}):,}; mean step: {sample.eta:.6g}",
    )
    if share < 1:
        notes += (f"In memory: a sample of {sample.n_transitions:,} transitions; a fit uses all",)
    summary = _added([survey.summary for survey in surveys], lone_rows, choice, notes)
    provenance = {**sample.provenance, "source": Path(path).resolve().name}
    return LogFolder(
        replace(sample, summary=summary, provenance=provenance),
        [
            partial(log_from_table, piece, levels=levels, bounds=bounds, **options)
            for piece in pieces
        ],
        summary,
        np.stack([ranges.min(0), ranges.max(0)]),
    )


@dataclass(frozen=True)
class _Survey:
    sample: Log
    summary: ReadingSummary
    state_range: Array
    actions: Array  # the distinct ones if they are few, and else some with the same range


def _survey(piece: Piece, options: dict[str, Any], share: float, seed: int) -> _Survey:
    log = sample = log_from_table(piece, **options)
    assert log.summary is not None
    if share < 1:
        blocks, rng = log.blocks(STRETCH * log.eta), np.random.default_rng(seed)
        wanted = max(round(share * blocks.n_episodes), 1)
        sample = blocks.select(np.sort(rng.choice(blocks.n_episodes, wanted, replace=False)))
    u = np.asarray(log.actions, np.float64).reshape(len(log.actions), -1)
    actions = few_distinct(u)
    actions = np.linspace(u.min(0), u.max(0), 100) if actions is None else actions
    return _Survey(sample, log.summary, np.stack([log.states.min(0), log.states.max(0)]), actions)


def _with_chosen_actions(sample: Log, seen: Array) -> tuple[Log, str]:
    """Choose between levels and a box as `read_log` would for the whole table."""
    u = np.vstack([sample.actions, seen], dtype=np.float64)
    found = read_actions(u, list(sample.action_names or ()), None, None, str)
    values = found.values[: len(sample.actions)]
    return replace(
        sample, actions=values, action_space=found.space, levels=found.levels
    ), found.choice


def _added(
    summaries: Sequence[ReadingSummary], lone_rows: int, actions: str, notes: tuple[str, ...]
) -> ReadingSummary:
    names = [name for name, value in vars(summaries[0]).items() if isinstance(value, int)]
    counts = {name: sum(getattr(summary, name) for summary in summaries) for name in names}
    for name in "rows", "lone_rows":
        counts[name] += lone_rows
    return ReadingSummary(**counts, actions=actions, notes=notes)
