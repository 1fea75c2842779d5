"""From --env and --param to an env."""

import ast
from typing import Any

import gymnasium as gym

from driftrl.envs import SUITE


def make_env(name: str, parameters: list[str], **settings: float | None) -> Any:
    spellings = (name, f"{name}-v0", f"driftrl/{name}", f"driftrl/{name}-v0")
    env_id = next((spelling for spelling in spellings if spelling in SUITE), None)
    if env_id is None:
        raise ValueError(f"there is no env {name!r}; choose from {', '.join(SUITE)}")
    keywords = dict(map(_parameter, parameters))
    if twice := sorted(keywords.keys() & given_only(settings)):
        raise ValueError(f"give {twice[0]} with --{twice[0]}, not with --param")
    return gym.make(env_id, **keywords, **given_only(settings))


def _parameter(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"--param must be NAME=VALUE, got {text!r}")
    try:
        return name, ast.literal_eval(value)
    except ValueError, SyntaxError:
        return name, value


def given_only(settings: dict[str, float | None]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}
