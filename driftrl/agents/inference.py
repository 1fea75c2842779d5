"""Calling a solution on NumPy arrays: checked, in float64, and a chunk at a time."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from driftrl.agents.actions import Actions
from driftrl.agents.replay import record
from driftrl.agents.solution import Solution
from driftrl.agents.storage import Fitted

CHUNK = 2048

# Kept apart from the fits, since a recording cannot be pickled.
_RECORDED: WeakKeyDictionary[Fitted, Callable[..., NDArray[Any]] | None] = WeakKeyDictionary()


def evaluate(
    solution: Solution,
    method: Callable[..., Tensor],
    x: ArrayLike,
    actions: ArrayLike | None = None,
) -> NDArray[Any]:
    columns = [_matrix("states", x, solution.basis.dim)]
    n = len(columns[0])
    if actions is not None:
        columns.append(check_actions(solution.behaviour.actions, actions))
        if len(columns[1]) != n:
            raise ValueError(f"got {n} states but {len(columns[1])} actions")
    device = solution.edges.device
    with torch.inference_mode():
        parts = [
            method(*(torch.tensor(c[i : i + CHUNK], device=device) for c in columns)).cpu().numpy()
            for i in range(0, max(n, 1), CHUNK)
        ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def act(fitted: Fitted, x: ArrayLike) -> NDArray[Any]:
    """The greedy actions. On one state Python's overhead rules, so a recording is replayed."""
    solution = fitted.solution
    if len(states := _matrix("states", x, solution.basis.dim)) != 1:
        return evaluate(solution, solution.forward, states)
    if fitted not in _RECORDED:
        centre, scale = solution.units.state
        examples = centre + scale * centre.new_tensor([[0.3], [-0.7], [1.1]])
        _RECORDED[fitted] = record(solution, examples) if examples.is_cpu else None
    replay = _RECORDED[fitted]
    return replay(states) if replay else evaluate(solution, solution.forward, states)


def _matrix(name: str, values: ArrayLike, width: int) -> NDArray[Any]:
    matrix = np.ascontiguousarray(values, dtype=np.float64)
    if matrix.ndim != 2 or matrix.shape[1] != width:
        raise ValueError(f"{name} must have shape (n, {width}), got {matrix.shape}")
    if not np.isfinite(matrix).all():
        row = np.isfinite(matrix).all(axis=1).argmin()
        raise ValueError(f"{name} must be finite, but row {row} holds NaN or inf: {matrix[row]}")
    return matrix


def check_actions(actions: Actions, values: ArrayLike) -> NDArray[Any]:
    """The values as indices (n,), or as points (n, m) for a Box."""
    if actions.width is not None:
        return _matrix("actions", values, actions.width)
    indices = np.asarray(values)
    indices = _matrix("actions", indices[:, None] if indices.ndim == 1 else indices, 1)[:, 0]
    valid = np.isin(indices, np.arange(actions.n_terms + 1))
    if not valid.all():
        row = valid.argmin()
        raise ValueError(
            f"action {indices[row]:g} in row {row} is outside the indices 0 to {actions.n_terms}"
        )
    return indices.astype(np.int64)
