"""The registered problems."""

import inspect
import pickle
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import gymnasium as gym

from driftrl.envs.env import DiffusionEnv
from driftrl.envs.model import ControlledDiffusion
from driftrl.envs.problems.double_well import double_well
from driftrl.envs.problems.ornstein_uhlenbeck import ornstein_uhlenbeck
from driftrl.envs.problems.pendulum import pendulum

SUITE: dict[str, Callable[..., ControlledDiffusion]] = {
    "driftrl/OrnsteinUhlenbeck-v0": ornstein_uhlenbeck,
    "driftrl/DoubleWell-v0": double_well,
    "driftrl/Pendulum-v0": pendulum,
}
"""Each env id, and the function that builds its model from the env's keyword arguments."""

_SETTINGS = ("eta", "beta", "horizon", "render_mode")


def register_suite() -> None:
    """Register every problem with Gymnasium. `import driftrl` does this."""
    for env_id in (name for name in SUITE if name not in gym.registry):
        gym.register(env_id, entry_point=f"{__name__}:make_env", kwargs={"problem": env_id})


def make_env(problem: str, **keywords: Any) -> DiffusionEnv:
    """The entry point of `gym.make`."""
    return DiffusionEnv(**_arguments(problem, keywords))


make_env.metadata = DiffusionEnv.metadata  # type: ignore[attr-defined]  # gym.make reads it


def _arguments(problem: str, keywords: dict[str, Any]) -> dict[str, Any]:
    settings = {name: keywords.pop(name) for name in _SETTINGS if name in keywords}
    defaults = {name: p.default for name, p in inspect.signature(SUITE[problem]).parameters.items()}
    if unknown := sorted(keywords.keys() - defaults.keys()):
        raise TypeError(
            f"{problem} has no parameter {unknown[0]!r}; it takes "
            + ", ".join([*_SETTINGS, *defaults])
        )
    return {"model": _model(problem, pickle.dumps(defaults | keywords)), **settings}


@lru_cache(maxsize=64)
def _model(problem: str, parameters: bytes) -> ControlledDiffusion:
    """Equal parameters give one model, and so one ground truth. Pickling makes arrays hashable."""
    return SUITE[problem](**pickle.loads(parameters))
