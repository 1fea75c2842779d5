"""Checks of a user's arrays, each with an error that names the cause and the row."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import ArrayLike, NDArray

from driftrl.envs.checks import Array, Flags, finite

_ROUNDING = 1e-5  # lets through what was computed in float32


def refuse(bad: Flags, describe: Callable[[int], str]) -> None:
    """Raise a ValueError that describes the first row in which any entry is bad."""
    if bad.any():
        rows = np.flatnonzero(bad.reshape(len(bad), -1).any(axis=1))
        others = f" ({len(rows):,} such rows in all)" if len(rows) > 1 else ""
        raise ValueError(describe(int(rows[0])) + others)


def numbers(name: str, values: ArrayLike) -> Array:
    """A float64 copy of `values`; masked entries become NaN."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        return np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None


def shaped(name: str, values: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """`values` in the given shape, from which it may differ by trailing axes of length 1."""
    long_axes = [size for size in values.shape[1:] if size != 1]
    if values.shape[:1] != shape[:1] or long_axes != [size for size in shape[1:] if size != 1]:
        raise ValueError(f"{name} must have shape {shape}, one row per state, got {values.shape}")
    return values.reshape(shape)


def check_space(space: object) -> Discrete | Box:
    """`space`, if it is a Discrete space or a bounded Box of vectors."""
    if isinstance(space, Discrete):
        return space
    if not isinstance(space, Box):
        raise TypeError(f"action_space must be a gymnasium Discrete or Box, got {space!r}")
    if len(space.shape) != 1 or not space.is_bounded() or np.any(space.low >= space.high):
        raise ValueError(f"a Box of actions needs shape (m,) and finite low < high, got {space}")
    return space


def outside_box(actions: Array, box: Box) -> Flags:
    """Which entries lie outside the box by more than float32 would round its bounds."""
    low, high = box.low.astype(np.float64), box.high.astype(np.float64)
    slack = np.finfo(np.float32).eps * np.maximum(abs(low), abs(high))
    return np.asarray((actions < low - slack) | (actions > high + slack))


def check_actions(actions: Array, space: Discrete | Box) -> NDArray[np.int64] | Array:
    """The actions as indices from 0, or as points of the box."""
    finite("actions", actions)

    def outside(k: int) -> str:
        return f"action {actions[k].tolist()} in row {k} is outside the action space {space}"

    if isinstance(space, Box):
        refuse(outside_box(actions, space), outside)
        return np.clip(actions, space.low, space.high)
    first, last = int(space.start), int(space.start + space.n - 1)
    hint = f": give whole numbers from {first} to {last}, and what they stand for as levels="
    bad = (actions < first) | (actions > last) | (actions != np.rint(actions))
    refuse(bad, lambda k: outside(k) + hint)
    return actions.astype(np.int64) - first


def check_propensities(p: Array) -> Array:
    """`p`, if each row is a probability distribution."""
    finite("propensities", p)
    refuse(p < 0, lambda k: f"propensities must not be negative, but row {k} is {p[k]}")
    off = abs(p @ np.ones(p.shape[1]) - 1) > 10 * _ROUNDING
    refuse(off, lambda k: f"propensities must sum to 1, but row {k} sums to {p[k].sum():g}")
    return p


def check_covariances(cov: Array) -> Array:
    """`cov`, if each row is a symmetric, positive semi-definite matrix."""
    finite("action_cov", cov)
    slack = _ROUNDING * abs(cov).max(axis=(1, 2))
    skew = abs(cov - cov.transpose(0, 2, 1)).max(axis=(1, 2))
    lowest = cov[:, 0, 0] if cov.shape[1] == 1 else np.linalg.eigvalsh(cov)[:, 0]
    refuse(
        (skew > slack) | (lowest < -slack),
        lambda k: f"action_cov in row {k} is not a covariance matrix: {cov[k].tolist()}",
    )
    return cov


def check_levels(levels: ArrayLike) -> Array:
    """The levels as distinct rows, (n_actions, m)."""
    table = finite("levels", np.atleast_1d(numbers("levels", levels)))
    if table.ndim > 2 or not table.size or len(np.unique(table, axis=0)) < len(table):
        raise ValueError(f"levels must be distinct numbers or rows, got {table.tolist()}")
    return table.reshape(len(table), -1)
