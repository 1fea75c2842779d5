"""What tells one env, or one learner, from another, in any process and on any day."""

import dataclasses
import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from driftrl.datasets import collect
from driftrl.envs import DiffusionEnv

PROBE_RUNS = 32


def env_identity(env: DiffusionEnv) -> Any:
    """What the env does in a few runs, to eight digits."""
    try:
        log = collect(env, PROBE_RUNS, seed=0).log
    except Exception as failure:  # each trial will meet it too, and record it
        return type(failure).__name__
    return [f"{np.abs(column).sum():.7e}" for column in (log.states, log.actions, log.rewards)]


def code_identity(fit: Callable[..., Any]) -> Any:
    """A function's name and bound values; for a user's, also the text of the file that holds it."""
    if isinstance(fit, partial):
        bound = [*enumerate(fit.args), *fit.keywords.items()]
        return code_identity(fit.func), [(name, _value(value)) for name, value in bound]
    if not inspect.isfunction(fit):
        owner = getattr(fit, "__self__", fit)
        held = _plain(getattr(owner, "__dict__", {}))
        return code_identity(fit.__func__) if inspect.ismethod(fit) else _class(owner), held
    if fit.__module__.startswith("driftrl."):
        return fit.__qualname__
    source, reached = Path(fit.__code__.co_filename), inspect.getclosurevars(fit)
    text = source.read_bytes() if source.is_file() else _bytecode(fit.__code__)
    return fit.__qualname__, joblib.hash(text), _plain({**reached.globals, **reached.nonlocals})


def _class(instance: object) -> Any:
    kind = instance if inspect.isclass(instance) else type(instance)
    return kind.__qualname__, [
        code_identity(f) for f in vars(kind).values() if inspect.isfunction(f)
    ]


def _bytecode(code: Any) -> Any:
    """For code that has no file, as in a notebook."""
    constants = [_bytecode(c) if inspect.iscode(c) else repr(c) for c in code.co_consts]
    return code.co_code, code.co_names, constants


def _value(value: Any) -> Any:
    if callable(value):
        return code_identity(value)
    return value.tolist() if isinstance(value, np.ndarray) else repr(value)


def _plain(values: dict[str, Any]) -> list[tuple[str, str]]:
    """The numbers, text and configs among some variables."""
    return [
        (name, repr(value))
        for name, value in sorted(values.items())
        if isinstance(value, int | float | str | tuple) or dataclasses.is_dataclass(value)
    ]
