"""Entering a user's own d3rlpy config or function."""

import io
import pkgutil
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from d3rlpy.base import LearnableConfig
from d3rlpy.constants import ActionSpace
from d3rlpy.logging import NoopAdapterFactory
from d3rlpy.preprocessing import MinMaxActionScaler
from gymnasium.spaces import Box, Discrete

from driftrl.agents.config import SobolevConfig
from driftrl.baselines.contender import Contender, Predictor
from driftrl.baselines.seeding import seeded
from driftrl.datasets import DiffusionDataset
from driftrl.envs.checks import count

STEPS = 10_000
_SPACES: dict[ActionSpace, tuple[type[Discrete] | type[Box], ...]] = {
    ActionSpace.DISCRETE: (Discrete,),
    ActionSpace.CONTINUOUS: (Box,),
    ActionSpace.BOTH: (Discrete, Box),
}


def from_config(name: str, config: LearnableConfig, steps: int = STEPS) -> Contender:
    """A contender that trains this d3rlpy config with its own `fit`, for `steps` gradient steps.

    Its gamma is replaced by each dataset's exp(-beta eta). For a Box, it gets an action scaler if
    it has none. A config of our agent runs until converged.
    """
    if not isinstance(config, LearnableConfig):
        raise TypeError(f"expected a d3rlpy config, such as CQLConfig(), got {config!r}")
    fit = partial(_fit_config, config, steps=count("steps", steps))
    spaces = _SPACES[config.create().get_action_type()]
    return Contender(name, fit, spaces, f"Your {type(config).__name__}.")


def load_contender(reference: str) -> Contender:
    """`file.py:name` or `module:name`, which names a Contender, a config or a `fit` function."""
    place, _, name = reference.rpartition(":")
    folder, module = Path.cwd(), place
    if place.endswith(".py"):
        if not Path(place).is_file():
            raise FileNotFoundError(f"there is no file {place}")
        folder, module = Path(place).resolve().parent, Path(place).stem
    sys.path.insert(0, str(folder))  # it stays, for the workers to import from
    try:
        found = pkgutil.resolve_name(f"{module}:{name}")
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot load {reference}: {error}") from error
    if isinstance(found, Contender):
        return found
    if isinstance(found, LearnableConfig):
        return from_config(name, found)
    if not callable(found) or (isinstance(found, type) and issubclass(found, LearnableConfig)):
        raise TypeError(
            f"{reference} must be a Contender, a d3rlpy config such as CQLConfig(), or a function "
            "fit(dataset, seed)"
        )
    return Contender(name, found, description="Your function.")


@dataclass(frozen=True)
class _Policy:
    """The policy alone: not every algorithm has a Q, and a reward scaler would change its unit."""

    predict: Callable[[Any], Any]


def _fit_config(config: Any, data: DiffusionDataset, seed: int, steps: int) -> Predictor:
    if isinstance(config, SobolevConfig):
        agent: Any = replace(config, seed=seed).create()
        agent.fit(data, show_progress=False)
        return agent  # type: ignore[no-any-return]
    config, space = replace(deepcopy(config), gamma=data.gamma), data.action_space
    if isinstance(space, Box) and config.action_scaler is None:
        config.action_scaler = MinMaxActionScaler(space.low, space.high)
    with seeded(seed), redirect_stdout(io.StringIO()):
        agent = config.create()
        agent.fit(data, steps, steps, logger_adapter=NoopAdapterFactory(), show_progress=False)
    return _Policy(agent.predict)
