"""Sobolev-prox fitted q-learning (Mou, 2026), as d3rlpy algorithms."""

from driftrl.agents.algos import (
    DiscreteSobolevQ,
    DiscreteSobolevQConfig,
    SobolevAlgo,
    SobolevQ,
    SobolevQConfig,
    config_for,
    load_agent,
)
from driftrl.agents.config import SobolevConfig
from driftrl.agents.features import FunctionClass, Kernel, Polynomial, register_function_class
from driftrl.agents.neural import Neural
from driftrl.agents.solver import DivergenceError
from driftrl.agents.summary import FitSummary

__all__ = [
    "DiscreteSobolevQ",
    "DiscreteSobolevQConfig",
    "DivergenceError",
    "FitSummary",
    "FunctionClass",
    "Kernel",
    "Neural",
    "Polynomial",
    "SobolevAlgo",
    "SobolevConfig",
    "SobolevQ",
    "SobolevQConfig",
    "config_for",
    "load_agent",
    "register_function_class",
]
