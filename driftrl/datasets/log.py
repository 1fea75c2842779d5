"""The flat table of observations that every learner reads."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import ArrayLike, NDArray

from driftrl.datasets.summary import ReadingSummary

BEHAVIOUR_COLUMNS = ("propensities", "action_mean", "action_cov")
ROW_COLUMNS = ("states", "actions", "rewards", "steps", *BEHAVIOUR_COLUMNS)


@dataclass(frozen=True, eq=False)
class Log:
    """One row per observation time, with episodes laid end to end.

    Row k holds the state, the action then taken and the reward rate. The last row of an episode
    only supplies the final state: its action is a valid filler, and its reward and step are 0.
    Every episode has at least two rows. Columns are shared, not copied: do not write into them.

    Where actions are held, the propensities and moments are those of the policy that draws a new
    action, and not conditional on the previous one.
    """

    states: NDArray[np.float64]  # (n, d)
    actions: NDArray[np.int64] | NDArray[np.float64]  # (n,) indices, or (n, m) for a Box
    rewards: NDArray[np.float64]  # (n,) rates
    steps: NDArray[np.float64]  # (n,) time to the next row
    offsets: NDArray[np.int64]  # (episodes + 1,) episode i is rows offsets[i]:offsets[i + 1]
    absorbed: NDArray[np.bool_]  # (episodes,) whether the final state absorbs
    beta: float
    action_space: Discrete | Box
    propensities: NDArray[np.float64] | None = None  # (n, n_actions)
    action_mean: NDArray[np.float64] | None = None  # (n, m)
    action_cov: NDArray[np.float64] | None = None  # (n, m, m)
    levels: NDArray[np.float64] | None = None  # (n_actions, m) what each index stands for
    state_names: tuple[str, ...] | None = None
    action_names: tuple[str, ...] | None = None
    provenance: Mapping[str, Any] = field(default_factory=dict)  # how it was made; JSON values
    summary: ReadingSummary | None = None  # what `read_log` found in the table

    @cached_property
    def origins(self) -> NDArray[np.intp]:
        """The rows k that start a transition, which ends at row k + 1."""
        return np.flatnonzero(self.steps)

    @cached_property
    def absorbing_origins(self) -> NDArray[np.int64]:
        """The rows that start a transition into an absorbing state."""
        return self.offsets[1:][self.absorbed] - 2

    @cached_property
    def eta(self) -> float:
        """The mean step; exactly the step where all are equal."""
        if np.count_nonzero(self.steps == self.steps[0]) == self.n_transitions:
            return float(self.steps[0])
        return float(self.steps.sum() / self.n_transitions)

    @property
    def n_episodes(self) -> int:
        return len(self.absorbed)

    @property
    def n_transitions(self) -> int:
        return len(self.steps) - self.n_episodes

    @property
    def n_read(self) -> int:
        """The transitions of its source: more than its own, if it is the sample of a folder."""
        return self.summary.transitions if self.summary else self.n_transitions

    @cached_property
    def unlogged_actions(self) -> tuple[int, ...]:
        """The indices of the discrete actions that no transition takes."""
        if not isinstance(self.action_space, Discrete):
            return ()
        actions, n = np.asarray(self.actions, np.int64), int(self.action_space.n)
        fillers = np.bincount(actions[self.offsets[1:] - 1], minlength=n)
        return tuple(np.flatnonzero(np.bincount(actions, minlength=n) == fillers).tolist())

    def confirm(
        self, beta: float | None, eta: float | None, action_space: Discrete | Box | None = None
    ) -> Log:
        """The log itself, unless something that is stated contradicts it."""
        for name, stated, own in (("beta", beta, self.beta), ("eta", eta, self.eta)):
            if stated is not None and not math.isclose(stated, own, rel_tol=1e-6):
                raise ValueError(f"{name}={stated} contradicts the dataset's {name} of {own:.9g}")
        if action_space is not None and _extent(action_space) != _extent(self.action_space):
            raise ValueError(f"{action_space} contradicts the dataset's {self.action_space}")
        return self

    def select(self, episodes: ArrayLike) -> Log:
        """The log of some episodes, given as indices (repeats allowed) or as a mask."""
        if not np.size(episodes) or not len(
            chosen := np.arange(self.n_episodes)[np.array(episodes)]
        ):
            raise ValueError("the selection holds no episode")
        first, last = self.offsets[chosen], self.offsets[chosen + 1] - 1
        return self._stretches(first, last, self.absorbed[chosen])

    def blocks(self, duration: float) -> Log:
        """Cut every episode into consecutive equal episodes of at most about `duration` time units.

        All transitions are kept, in order: the row at a cut ends one block and starts the next.
        """
        if not duration > 0:
            raise ValueError(f"duration must be positive, got {duration}")
        episode = np.repeat(np.arange(self.n_episodes), np.diff(self.offsets))
        clock = np.cumsum(self.steps) - self.steps / 2
        lengths = np.add.reduceat(self.steps, self.offsets[:-1])
        width = lengths / np.maximum(np.ceil(lengths / duration - 1e-9), 1)
        block = (clock - (np.cumsum(lengths) - lengths)[episode]) // width[episode]
        begins = np.r_[True, (block[1:] != block[:-1]) | (self.steps[:-1] == 0)]
        first = np.flatnonzero(begins & (self.steps > 0))
        end = self.offsets[episode[first] + 1] - 1
        last = np.minimum(np.r_[first[1:], len(self.steps)], end)
        return self._stretches(first, last, self.absorbed[episode[first]] & (last == end))

    def _stretches(
        self, first: NDArray[np.int64], last: NDArray[np.int64], absorbed: NDArray[np.bool_]
    ) -> Log:
        """The log whose episode i is rows first[i] to last[i], both included."""
        offsets, rows = np.r_[0, np.cumsum(last - first + 1)], rows_of(first, last)
        columns: dict[str, Any] = {name: take(getattr(self, name), rows) for name in ROW_COLUMNS}
        for name in ("rewards", "steps"):
            columns[name] = np.require(columns[name], requirements="W")
            columns[name][offsets[1:] - 1] = 0.0
        return replace(self, offsets=offsets, absorbed=absorbed, summary=None, **columns)


def concatenate(logs: Sequence[Log]) -> Log:
    """Logs of one problem, with the same columns, laid end to end."""
    names = [name for name in (*ROW_COLUMNS, "absorbed") if getattr(logs[0], name) is not None]
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(log, name) for log in logs]) for name in names
    }
    offsets = np.cumsum(np.concatenate([[0], *(np.diff(log.offsets) for log in logs)]))
    return replace(logs[0], offsets=offsets, summary=None, **columns)


def chunks(n: int, size: int = 1 << 14) -> list[slice]:
    """Slices that cover n rows, small enough that a function's temporaries stay in the cache."""
    return [slice(start, start + size) for start in range(0, n, size)]


def rows_of(first: NDArray[np.int64], last: NDArray[np.int64]) -> NDArray[np.int64]:
    """The ranges first[i] to last[i], both included, one after another."""
    sizes = last - first + 1
    rows = np.repeat(last + 1 - np.cumsum(sizes), sizes)
    rows += np.arange(len(rows))
    return rows


def is_constant(column: NDArray[Any]) -> bool:
    """Whether the column is a broadcast view of one row."""
    return bool(column.strides[0] == 0)


def take(column: NDArray[Any] | None, rows: NDArray[np.intp]) -> NDArray[Any] | None:
    """Some rows of an optional column; a broadcast view stays one."""
    if column is None:
        return None
    if is_constant(column):
        return np.broadcast_to(column[0], (len(rows), *column.shape[1:]))
    return np.asarray(column.take(rows, axis=0))


def _extent(space: Discrete | Box) -> object:
    """What makes two action spaces the same, whatever their precision."""
    if isinstance(space, Discrete):
        return space.n
    return np.array([space.low, space.high], np.float32).tolist()
