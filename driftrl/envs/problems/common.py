"""Parts that several problems share."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from driftrl.envs import checks
from driftrl.envs.checks import Array
from driftrl.envs.model import Start
from driftrl.envs.truth.mesh import tensor

ActionKind = Literal["discrete", "continuous"]


def action_set(actions: ActionKind, levels: ArrayLike, controls: int = 1) -> dict[str, Any]:
    """The model's keyword for controls that each take these levels, or any value between them."""
    values = np.asarray(levels, dtype=np.float64)
    if actions == "continuous":
        return {"bounds": (np.full(controls, values.min()), np.full(controls, values.max()))}
    if actions != "discrete":
        raise ValueError(f"actions must be 'discrete' or 'continuous', got {actions!r}")
    n = len(values) ** controls
    checks.fits_in_memory(f"a table of {n:,} discrete actions", 24.0 * n * controls)
    return {"levels": tensor([values] * controls)}


def normal_start(dim: int) -> Start:
    """A standard normal start."""
    return lambda rng, n: rng.standard_normal((n, dim))


def graded(low: float, high: float, focus: float, width: float, points: int = 1601) -> Array:
    """A grid axis that is fine within `width` of `focus`, and coarsens in proportion beyond."""
    ends = np.arcsinh((np.array([low, high]) - focus) / width)
    axis: Array = focus + width * np.sinh(np.linspace(ends[0], ends[1], points))
    axis[[0, -1]] = low, high
    return axis


def control_count(dim: int, action_dim: int | None, usual: int) -> int:
    """The number of controls, of which there may be one per coordinate at most."""
    checks.fits_in_memory(f"a model with dim={dim:,}", 1e3 * checks.count("dim", dim) ** 2)
    controls = min(dim, usual) if action_dim is None else checks.count("action_dim", action_dim)
    if controls > dim:
        raise ValueError(f"action_dim must be at most dim = {dim}, got {controls}")
    return controls


def block_directions(dim: int, controls: int) -> Array:
    """(dim, controls): orthonormal columns, each even over one block of coordinates."""
    member = np.arange(dim)[:, None] * controls // dim == np.arange(controls)
    return np.asarray(member / np.sqrt(member.sum(axis=0)))
