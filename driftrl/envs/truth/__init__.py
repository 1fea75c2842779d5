"""True optima: v*, Q* and the optimal policy, at a step eta and in the continuous limit."""

from functools import lru_cache

from driftrl.envs.model import ControlledDiffusion
from driftrl.envs.truth.base import Estimate, Policy, Truth
from driftrl.envs.truth.grid import GridTruth, solve_grid
from driftrl.envs.truth.riccati import RiccatiTruth, solve_riccati

__all__ = [
    "Estimate",
    "GridTruth",
    "Policy",
    "RiccatiTruth",
    "Truth",
    "solve",
    "solve_grid",
    "solve_riccati",
]


@lru_cache(maxsize=24)
def solve(model: ControlledDiffusion, eta: float, beta: float) -> Truth:
    """The model's ground truth, by its own solver or on a grid. Recent results are kept."""
    return (model.solver or solve_grid)(model, eta, beta)
