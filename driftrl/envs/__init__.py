"""Controlled diffusions as Gymnasium envs, each with its true optimum."""

from driftrl.envs.env import DiffusionEnv
from driftrl.envs.integrator import IntegrationError
from driftrl.envs.model import ControlledDiffusion
from driftrl.envs.scoring import regret, regret_with_error, simulated_return
from driftrl.envs.suite import SUITE
from driftrl.envs.truth import Estimate, Truth, solve_grid, solve_riccati
from driftrl.envs.vector import DiffusionVectorEnv

__all__ = [
    "SUITE",
    "ControlledDiffusion",
    "DiffusionEnv",
    "DiffusionVectorEnv",
    "Estimate",
    "IntegrationError",
    "Truth",
    "regret",
    "regret_with_error",
    "simulated_return",
    "solve_grid",
    "solve_riccati",
]
