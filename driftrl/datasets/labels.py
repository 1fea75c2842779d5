"""The user's own names and levels, as tables and reports show them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftrl.envs.checks import Array


def controls(actions: Any, levels: Array | None) -> Array:
    """(n, m) actions in the user's units, from indices or from points of a box."""
    values = np.asarray(actions if levels is None else levels[actions])
    return values.reshape(len(values), -1)


def describe_action(u: Array, whole: bool = False) -> str:
    """One action in the user's units; unless `whole`, short enough for a label."""
    shown = u if whole else u[:3]
    text = ", ".join(f"{value:.9g}" for value in shown) + ", ..." * (len(u) > len(shown))
    return text if len(u) == 1 else f"({text})"


def state_names(names: Sequence[str] | None, count: int) -> tuple[str, ...]:
    return tuple(names or _numbered("x", count))


def action_names(names: Sequence[str] | None, count: int) -> tuple[str, ...]:
    return tuple(names or _numbered("u", count))


def _numbered(stem: str, count: int) -> list[str]:
    return [stem] if count == 1 else [f"{stem}{i}" for i in range(count)]


def inert(name: str) -> str:
    """A name for a CSV cell. A spreadsheet would run one that starts like a formula."""
    return f"'{name}" if name.lstrip().startswith(tuple("=+-@")) else name
