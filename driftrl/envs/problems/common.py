"""Parts that several problems share."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from driftrl.envs import checks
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
