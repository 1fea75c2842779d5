"""Input checks shared by the models, the envs and the ground truth."""

import math
import os
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Flags = NDArray[np.bool_]


def positive(name: str, value: object) -> float:
    """`value` as a float, if it is finite and above zero."""
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive, finite number, got {value!r}")
    return float(value)


def count(name: str, value: object) -> int:
    """`value` as an int, if it is a whole number above zero."""
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a positive integer, got {value!r}")
    return int(value)


def finite(name: str, values: Array) -> Array:
    """`values` itself, if no row holds NaN or an infinity."""
    good = np.isfinite(values)
    if not good.all():
        row = int(np.argwhere(~good)[0, 0])
        raise ValueError(f"{name} must be finite, but row {row} is {values[row]}")
    return values


def states(x: ArrayLike, dim: int) -> Array:
    """`x` as a finite float64 array of shape (n, dim)."""
    x = np.asarray(x, dtype=np.float64)
    if x.ndim != 2 or x.shape[1] != dim:
        raise ValueError(f"states must have shape (n, {dim}), got {x.shape}")
    return finite("states", x)


def interval(name: str, pair: tuple[ArrayLike, ArrayLike], size: int | None = None) -> Array:
    """A (low, high) pair of scalars or vectors as one (2, size) array."""
    try:
        low, high = (np.atleast_1d(np.asarray(end, dtype=np.float64)) for end in pair)
        size = size or max(len(low), len(high))
        ends = np.stack([np.broadcast_to(low, size), np.broadcast_to(high, size)])
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be (low, high), each a number or one per coordinate, got {pair!r}"
        ) from error
    if not (ends[0] < ends[1]).all():
        raise ValueError(f"{name} needs low < high in every coordinate, got {pair!r}")
    return ends


def fits_in_memory(what: str, n_bytes: float) -> None:
    """Refuse a request that is larger than this computer's memory, before it is allocated."""
    if not hasattr(os, "sysconf"):
        return
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if n_bytes > total:
        raise MemoryError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, and there is {total / 1e9:,.1f} GB"
        )
