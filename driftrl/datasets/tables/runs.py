"""Putting a table's rows in order, and cutting them into unbroken runs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from driftrl.datasets.checks import refuse
from driftrl.envs.checks import Array, Flags

# A step is a gap beyond this many times the upper quartile of the steps: a lost row or two and
# very uneven sampling stay within it.
_GAP_FACTOR = 3.5


@dataclass(frozen=True)
class Runs:
    rows: NDArray[np.intp]  # the table's rows that are kept, in order
    ids: NDArray[np.intp]  # the run of each
    gaps: int
    lone_rows: int
    max_step: float
    newest_first: bool


def find_runs(
    times: Array | None,
    labels: Array | None,
    complete: Flags,
    absorbs: Flags,
    max_step: float | None,
    describe: Callable[[int], str],
) -> Runs:
    """End a run at a new label, a gap in time, an absorption, or a row that is not complete.

    `times` and `labels` are NaN where missing. `describe` names a row's time for an error.
    """
    order = np.arange(len(complete))
    episode = np.zeros(len(order)) if labels is None else _fill_down(labels)
    newest_first, gap = False, np.zeros(len(order) - 1, bool)
    if times is not None:
        order, newest_first = _in_time_order(times, episode, describe)
    same = (np.diff(episode[order]) == 0) & ~absorbs[order[:-1]]
    if times is not None:
        steps = np.diff(times[order])
        if max_step is None and len(usual := steps[same & (steps > 0)]):
            max_step = _GAP_FACTOR * float(np.quantile(usual, 0.75, method="lower"))
        gap = same & (steps > (max_step or np.inf))
    whole = complete[order]
    linked = same & ~gap & whole[:-1] & whole[1:]
    continues = np.r_[False, linked]
    kept = continues | np.r_[linked, False]
    return Runs(
        rows=order[kept],
        ids=np.cumsum(~continues[kept]),
        gaps=int(gap.sum()),
        lone_rows=int((whole & ~kept).sum()),
        max_step=max_step or np.inf,
        newest_first=newest_first,
    )


def _fill_down(labels: Array) -> Array:
    """Give a row without a label the one above, so that it breaks the run in which it lies."""
    source = np.maximum.accumulate(np.where(np.isnan(labels), 0, np.arange(len(labels))))
    return np.nan_to_num(labels[source], nan=-1.0)


def _in_time_order(
    times: Array, episode: Array, describe: Callable[[int], str]
) -> tuple[NDArray[np.intp], bool]:
    """The rows by episode and time, and whether the table has the newest first."""
    order = np.argsort(episode, kind="stable")
    timed = order[~np.isnan(times[order])]
    same, steps = np.diff(episode[timed]) == 0, np.diff(times[timed])
    newest_first = bool((same & (steps < 0)).sum() > (same & (steps > 0)).sum())

    def fault(k: int) -> str:
        earlier, later = describe(int(timed[k])), describe(int(timed[k + 1]))
        what = "repeats" if steps[k] == 0 else "is out of order after"
        return (
            f"the time {later} {what} {earlier}; if a new run starts there, name an episode column"
        )

    refuse(same & (steps >= 0 if newest_first else steps <= 0), fault)
    return (order[::-1] if newest_first else order), newest_first
