"""Regulate a coupled linear system of any size.

    dX = (A X + B u) dt + sigma dB,    reward -(x' Q x + u' R u)

By default the coordinates form a damped chain: A has -0.5 on its diagonal, 0.6 above it and -0.3
below. Each of min(dim, 3) controls pushes one block of neighbours, and the next block a third as
hard. Q = I, and R = 0.2 (I + 0.25 between neighbouring controls). A number given for a matrix
stands for that multiple of the identity, and a given matrix sets the sizes.

Actions: each control within +-bound; or -bound / 4, 0 and bound / 4 if discrete. The default bound
is wide enough not to bind for the default matrices. Start: standard normal. Nothing absorbs.
Truth: Riccati for a box; a grid, for dim <= 2, if discrete. Keeps the paper's assumptions except
the bounded reward.
"""

import numpy as np
from numpy.typing import ArrayLike

from driftrl.envs.checks import Array
from driftrl.envs.model import ControlledDiffusion
from driftrl.envs.problems.common import (
    ActionKind,
    action_set,
    block_directions,
    control_count,
    normal_start,
)
from driftrl.envs.truth import solve_riccati


def linear_quadratic(
    dim: int | None = None,
    action_dim: int | None = None,
    A: ArrayLike | None = None,
    B: ArrayLike | None = None,
    Q: ArrayLike = 1.0,
    R: ArrayLike | None = None,
    sigma: ArrayLike = 1.0,
    bound: float = 5.0,
    actions: ActionKind = "continuous",
) -> ControlledDiffusion:
    d = _size(0, A, B, Q) or 2 if dim is None else dim
    m = control_count(d, _size(1, B, R) if action_dim is None else action_dim, usual=3)
    a = _matrix("A", A, 0.6 * np.eye(d, k=1) - 0.5 * np.eye(d) - 0.3 * np.eye(d, k=-1))
    b = _matrix("B", B, block_directions(d, m) @ (np.eye(m) + np.eye(m, k=-1) / 3))
    q = _matrix("Q", Q, np.eye(d))
    r = _matrix("R", R, 0.2 * np.eye(m) + 0.05 * (np.eye(m, k=1) + np.eye(m, k=-1)))
    box = actions == "continuous"
    reach = bound if box else bound / 4
    return ControlledDiffusion(
        drift=lambda x, u: x @ a.T + u @ b.T,
        volatility=sigma,
        reward=lambda x, u: -np.vecdot(x @ q, x) - np.vecdot(u @ r, u),
        start=normal_start(d),
        solver=solve_riccati if box else None,
        **action_set(actions, [-reach, 0, reach], m),
    )


def _size(axis: int, *matrices: ArrayLike | None) -> int | None:
    """The length of that axis in the first argument that is a full matrix."""
    shapes = (np.shape(matrix) for matrix in matrices if matrix is not None)
    return next((shape[axis] for shape in shapes if len(shape) == 2), None)


def _matrix(name: str, given: ArrayLike | None, default: Array) -> Array:
    matrix = default if given is None else np.array(given, dtype=np.float64)
    if matrix.ndim == 0:
        return matrix * np.eye(*default.shape)
    if matrix.shape != default.shape:
        raise ValueError(f"{name} must have shape {default.shape}, got {matrix.shape}")
    return matrix
