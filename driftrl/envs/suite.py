"""The registered problems."""

import inspect
import pickle
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import gymnasium as gym

from driftrl.envs.env import DiffusionEnv
from driftrl.envs.model import ControlledDiffusion
from driftrl.envs.problems.dividends import dividends
from driftrl.envs.problems.double_well import double_well
from driftrl.envs.problems.follower import follower
from driftrl.envs.problems.harvest import harvest
from driftrl.envs.problems.linear_quadratic import linear_quadratic
from driftrl.envs.problems.manufactured import manufactured
from driftrl.envs.problems.ornstein_uhlenbeck import ornstein_uhlenbeck
from driftrl.envs.problems.pendulum import pendulum
from driftrl.envs.problems.queues import queues
from driftrl.envs.problems.reactor import reactor
from driftrl.envs.problems.trading import trading
from driftrl.envs.vector import DiffusionVectorEnv

SUITE: dict[str, Callable[..., ControlledDiffusion]] = {
    "driftrl/OrnsteinUhlenbeck-v0": ornstein_uhlenbeck,
    "driftrl/DoubleWell-v0": double_well,
    "driftrl/Pendulum-v0": pendulum,
    "driftrl/LinearQuadratic-v0": linear_quadratic,
    "driftrl/Follower-v0": follower,
    "driftrl/Dividends-v0": dividends,
    "driftrl/Queues-v0": queues,
    "driftrl/Harvest-v0": harvest,
    "driftrl/Trading-v0": trading,
    "driftrl/Reactor-v0": reactor,
    "driftrl/Manufactured-v0": manufactured,
}
"""Each env id, and the function that builds its model from the env's keyword arguments."""

_SETTINGS = ("eta", "beta", "horizon", "render_mode")


def register_suite() -> None:
    """Register every problem with Gymnasium. `import driftrl` does this."""
    for env_id in (name for name in SUITE if name not in gym.registry):
        gym.register(
            env_id,
            entry_point=f"{__name__}:make_env",
            vector_entry_point=f"{__name__}:make_vector_env",
            kwargs={"problem": env_id},
        )


def make_env(problem: str, **keywords: Any) -> DiffusionEnv:
    """The entry point of `gym.make`."""
    return DiffusionEnv(**_arguments(problem, keywords))


make_env.metadata = DiffusionEnv.metadata  # type: ignore[attr-defined]  # gym.make reads it


def make_vector_env(problem: str, num_envs: int = 1, **keywords: Any) -> DiffusionVectorEnv:
    """The entry point of `gym.make_vec`."""
    return DiffusionVectorEnv(num_envs=num_envs, **_arguments(problem, keywords))


def _arguments(problem: str, keywords: dict[str, Any]) -> dict[str, Any]:
    defaults = {name: p.default for name, p in inspect.signature(SUITE[problem]).parameters.items()}
    known = dict.fromkeys([*_SETTINGS, *defaults])
    if unknown := sorted(keywords.keys() - known.keys()):
        raise TypeError(f"{problem} has no parameter {unknown[0]!r}; it takes {', '.join(known)}")
    parameters = {name: keywords.get(name, default) for name, default in defaults.items()}
    settings = {name: keywords[name] for name in _SETTINGS if name in keywords}
    return {"model": _model(problem, pickle.dumps(parameters)), **settings}


@lru_cache(maxsize=64)
def _model(problem: str, parameters: bytes) -> ControlledDiffusion:
    """Equal parameters give one model, and so one ground truth. Pickling makes arrays hashable."""
    return SUITE[problem](**pickle.loads(parameters))
