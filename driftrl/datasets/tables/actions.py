"""From a table's action columns to an action space."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import ArrayLike, NDArray

from driftrl.datasets import checks
from driftrl.datasets.checks import refuse
from driftrl.datasets.labels import describe_action
from driftrl.envs.checks import Array

FEW = 10  # at most this many distinct actions are taken for levels
_SAME_LEVEL = 1e-6  # relative: a level stored as float32, or printed to 7 digits, still matches

_show = partial(describe_action, whole=True)


class Actions(NamedTuple):
    values: NDArray[Any]  # indices, or points of the box
    space: Discrete | Box
    levels: Array | None
    choice: str  # in words, for the reading summary


def read_actions(
    u: Array,
    names: list[str],
    levels: ArrayLike | None,
    bounds: ArrayLike | None,
    where: Callable[[int], str],
) -> Actions:
    """Read the rows of u, (n, m), as stated levels or bounds; with neither, choose."""
    if levels is not None and bounds is not None:
        raise ValueError("state either levels or bounds for the actions, not both")
    if levels is not None:
        return _as_levels(u, names, checks.check_levels(levels), "as stated", where)
    if bounds is not None:
        return _as_box(u, names, checks.numbers("bounds", bounds), "as stated", where)
    if (distinct := few_distinct(u)) is not None:
        why = f"chosen because the log has at most {FEW} values; state bounds for a range"
        return _as_levels(u, names, distinct, why, where)
    extent = np.column_stack([u.min(axis=0), u.max(axis=0)])
    refuse(
        extent[:, 0] == extent[:, 1],
        lambda i: f"the action {names[i]!r} never changes; leave it out, or state bounds",
    )
    why = f"the logged range, chosen because the log has over {FEW} values; state levels if not"
    return _as_box(u, names, extent, why, where)


def few_distinct(u: Array) -> Array | None:
    """The distinct rows in order, unless there are many. This is quicker than sorting them all."""
    found: list[Array] = []
    unseen = np.ones(len(u), bool)
    while unseen.any():
        if len(found) == FEW:
            return None
        found.append(u[unseen.argmax()])
        unseen &= (u != found[-1]).any(axis=1)
    return np.unique(found, axis=0)


def _as_levels(
    u: Array, names: list[str], levels: Array, why: str, where: Callable[[int], str]
) -> Actions:
    if levels.shape[1] != len(names):
        raise ValueError(f"each level needs one number for each of the actions {names}")
    scale = np.maximum(abs(levels).max(axis=0), np.finfo(np.float32).tiny)
    nearest, distance = np.zeros(len(u), np.int64), np.full(len(u), np.inf)
    for index, level in enumerate(levels):
        to_level = (abs(u - level) / scale).max(axis=1)
        np.putmask(nearest, to_level < distance, index)
        np.minimum(distance, to_level, out=distance)
    listed = ", ".join(map(_show, levels))
    refuse(
        distance > _SAME_LEVEL,
        lambda k: f"{where(k)}: the action {_show(u[k])} is not one of the levels {listed}",
    )
    choice = f"{', '.join(names)} at the levels {listed} ({why})"
    return Actions(nearest, Discrete(len(levels)), levels, choice)


def _as_box(
    u: Array, names: list[str], bounds: Array, why: str, where: Callable[[int], str]
) -> Actions:
    bounds = np.atleast_2d(bounds)
    if bounds.shape != (len(names), 2) or not np.all(bounds[:, 0] < bounds[:, 1]):
        raise ValueError(f"bounds must be one pair (low, high) for each of the actions {names}")
    space = Box(bounds[:, 0], bounds[:, 1], dtype=np.float64)
    listed = ", ".join(
        f"{name} from {low:.9g} to {high:.9g}"
        for name, (low, high) in zip(names, bounds, strict=True)
    )
    refuse(
        checks.outside_box(u, space),
        lambda k: f"{where(k)}: the action {_show(u[k])} is outside the bounds, {listed}",
    )
    return Actions(u, space, None, f"{listed} ({why})")
