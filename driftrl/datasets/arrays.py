"""A checked Log from a user's arrays."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import ArrayLike, NDArray

from driftrl.datasets import checks
from driftrl.datasets.checks import numbers, refuse, shaped
from driftrl.datasets.log import Log
from driftrl.envs.checks import Array, Flags, finite, positive


def log_from_arrays(
    states: ArrayLike,
    actions: ArrayLike,
    rewards: ArrayLike,
    *,
    beta: float,
    action_space: Discrete | Box,
    eta: float | None = None,
    times: ArrayLike | None = None,
    episodes: ArrayLike | None = None,
    terminals: ArrayLike | None = None,
    propensities: ArrayLike | None = None,
    action_mean: ArrayLike | None = None,
    action_cov: ArrayLike | None = None,
    levels: ArrayLike | None = None,
    state_names: Sequence[str] | None = None,
    action_names: Sequence[str] | None = None,
) -> Log:
    """Check and copy arrays that hold one row per observation time.

    The last row of an episode only supplies the final state; the rest of it is not read.
    Errors count rows from 0.

    Args:
        states: (n, d), or (n,) for one state variable.
        actions: (n,) members of a Discrete space, or (n, m) points of a Box.
        rewards: (n,) reward rates, per unit of time.
        beta: the discount rate, per unit of time.
        action_space: a Discrete space or a bounded Box. It is never guessed.
        eta: the time between rows. Give either this or `times`.
        times: (n,) numbers, or datetime64 (the unit is then the second). They increase within an
            episode, and may restart in the next.
        episodes: (n,) labels, equal over the rows of an episode. The default is one run.
        terminals: (n,) True where the row's state absorbs, which ends its episode.
        propensities: (n, n_actions) the behaviour policy's probabilities, for discrete actions.
        action_mean: (n, m) the behaviour policy's mean, for a Box.
        action_cov: (n, m, m) its covariance.
        levels: (n_actions,) or (n_actions, m) what each discrete action stands for.
        state_names: a name for each state variable.
        action_names: a name for each action variable.
    """
    space, x = checks.check_space(action_space), _states(states)
    final, absorbs = _ends(len(x), episodes, terminals)
    rows = _Rows(final)
    chosen = checks.check_actions(rows.read("actions", actions, space.shape or ()), space)
    columns = {
        "states": x,
        "actions": chosen,
        "rewards": np.where(final, 0.0, finite("rewards", rows.read("rewards", rewards, ()))),
        "steps": _steps(final, eta, times),
        **_behaviour(rows, space, chosen, propensities, action_mean, action_cov),
    }
    table = _levels(space, levels)
    width = table.shape[1] if table is not None else int(np.prod(space.shape or 1))
    return Log(
        **rows.without_lone(columns, absorbs),
        beta=positive("beta", beta),
        action_space=Discrete(space.n) if isinstance(space, Discrete) else space,
        levels=table,
        state_names=_names("state_names", state_names, x.shape[1]),
        action_names=_names("action_names", action_names, width),
    )


class _Rows:
    """Reads the columns that say nothing in the final row of an episode."""

    def __init__(self, final: Flags) -> None:
        self.final = final
        self.lone = final & np.r_[True, final[:-1]]
        if self.lone.all():
            raise ValueError("the dataset holds no transition: no episode has two rows")

    def read(self, name: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
        """A copy in which final rows repeat a row that was acted on."""
        column = shaped(name, numbers(name, values), (len(self.final), *shape))
        ends = np.flatnonzero(self.final & ~self.lone)
        column[ends] = column[ends - 1]
        column[self.lone] = column[ends[-1]]
        return column

    def without_lone(self, columns: dict[str, Any], absorbs: Flags) -> dict[str, Any]:
        """The columns and episodes of a Log, less the episodes of a single row."""
        final = self.final
        if self.lone.any():
            warnings.warn(
                f"left out {self.lone.sum():,} episode(s) of one row, which hold no transition; "
                f"the first is row {self.lone.argmax()}",
                stacklevel=4,
            )
            keep = ~self.lone
            columns = {name: column[keep] for name, column in columns.items()}
            final, absorbs = final[keep], absorbs[keep]
        offsets = np.r_[0, np.flatnonzero(final) + 1]
        return {**columns, "offsets": offsets, "absorbed": absorbs[final]}


def _states(states: ArrayLike) -> Array:
    x = numbers("states", states)
    if not x.size:
        raise ValueError(f"the dataset is empty: states has shape {x.shape}")
    if x.ndim not in (1, 2):
        raise ValueError(f"states must have shape (n, d) or (n,), got {x.shape}")
    return finite("states", x.reshape(len(x), -1))


def _ends(n: int, episodes: ArrayLike | None, terminals: ArrayLike | None) -> tuple[Flags, Flags]:
    """Which rows end an episode, and which absorb."""
    absorbs = np.zeros(n, bool)
    if terminals is not None:
        flags = shaped("terminals", numbers("terminals", terminals), (n,))
        absorbs = flags == 1
        refuse(
            ~absorbs & (flags != 0),
            lambda k: f"terminals must be True or False, but row {k} is {flags[k]}",
        )
    if episodes is None:
        return np.r_[absorbs[:-1], True], absorbs
    ids = shaped("episodes", np.asarray(episodes), (n,))
    refuse(ids != ids, lambda k: f"episodes has no label in row {k}")
    final = np.r_[ids[1:] != ids[:-1], True]
    starts = np.flatnonzero(np.r_[True, final[:-1]])
    resumes = np.zeros(n, bool)
    resumes[np.delete(starts, np.unique(ids[starts], return_index=True)[1])] = True
    refuse(resumes, lambda k: f"episode {ids[k]} resumes in row {k}: keep its rows together")
    refuse(absorbs & ~final, lambda k: f"row {k} is terminal, but its episode {ids[k]} goes on")
    return final, absorbs


def _steps(final: Flags, eta: float | None, times: ArrayLike | None) -> Array:
    if (eta is None) == (times is None):
        raise ValueError("give either eta (the time between rows) or times (one per row)")
    if times is None:
        return np.where(final, 0.0, positive("eta", eta))
    stamps = shaped("times", np.asarray(times), final.shape)
    if stamps.dtype.kind in "mM":
        clock = (stamps - stamps[0]) / np.timedelta64(1, "s")
    elif stamps.dtype.kind == "i":  # large counters lose digits as floats, their differences not
        clock = numbers("times", stamps.astype(np.int64) - stamps[0])
    else:
        clock = numbers("times", stamps)
    steps = np.where(final, 0.0, np.diff(finite("times", clock), append=0.0))
    refuse(
        np.r_[False, (steps <= 0) & ~final],
        lambda k: (
            f"times must increase within an episode, but row {k} has {stamps[k]} "
            f"after {stamps[k - 1]}"
        ),
    )
    return steps


def _behaviour(
    rows: _Rows,
    space: Discrete | Box,
    actions: NDArray[Any],
    propensities: ArrayLike | None,
    mean: ArrayLike | None,
    cov: ArrayLike | None,
) -> dict[str, Array]:
    """The columns that describe the behaviour policy, where it is known."""
    if isinstance(space, Discrete):
        if mean is not None or cov is not None:
            raise ValueError("action_mean and action_cov are for a Box; give propensities")
        if propensities is None:
            return {}
        p = checks.check_propensities(rows.read("propensities", propensities, (int(space.n),)))
        refuse(
            (p[np.arange(len(p)), actions] == 0) & ~rows.final,
            lambda k: f"propensities give the action taken in row {k} a probability of 0",
        )
        return {"propensities": p}
    if propensities is not None or (mean is None) != (cov is None):
        raise ValueError("for a Box, give both action_mean and action_cov, and no propensities")
    if mean is None or cov is None:
        return {}
    return {
        "action_mean": finite("action_mean", rows.read("action_mean", mean, space.shape)),
        "action_cov": checks.check_covariances(rows.read("action_cov", cov, space.shape * 2)),
    }


def _levels(space: Discrete | Box, levels: ArrayLike | None) -> Array | None:
    if levels is None:
        if isinstance(space, Discrete) and space.start != 0:
            return checks.check_levels(space.start + np.arange(space.n))
        return None
    table = checks.check_levels(levels)
    if not isinstance(space, Discrete) or len(table) != space.n:
        raise ValueError(f"{len(table)} levels need a Discrete({len(table)}) space, got {space}")
    return table


def _names(name: str, names: Sequence[str] | None, count: int) -> tuple[str, ...] | None:
    if names is None:
        return None
    if isinstance(names, str) or len(names) != count:
        raise ValueError(f"{name} must be a list of {count} name(s), got {names!r}")
    return tuple(map(str, names))
