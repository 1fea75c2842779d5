"""What it takes to enter a comparison."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Protocol, runtime_checkable

from gymnasium.spaces import Box, Discrete

from driftrl.envs.checks import Array

Setting = Mapping[str, Any]


class Predictor(Protocol):
    def predict(self, x: Array, /) -> Any:
        """(n,) indices or (n, m) points of the box, for (n, d) states."""


@runtime_checkable
class Critic(Protocol):
    """A predictor that also has this method gets its v and q drawn in the report."""

    def predict_value(self, x: Array, actions: Any, /) -> Any:
        """(n,) values of Q, in the units of the env's discounted return."""


@dataclass(frozen=True)
class Contender:
    """A way to learn a policy from a dataset.

    Args:
        name: Its label in tables and pictures.
        fit: `fit(dataset, seed)` returns something with a `predict` method. It must not write
            into the dataset, which other contenders share.
        spaces: The kinds of action space that it applies to.
        description: One line for the report.
        search: Keyword arguments of `fit`, among which a sweep with `search=True` picks.
        online: It is called as `fit(env, env_steps, seed)`, with as many steps as the dataset has.
    """

    name: str
    fit: Callable[..., Predictor]
    spaces: tuple[type[Discrete] | type[Box], ...] = (Discrete, Box)
    description: str = ""
    search: Sequence[Setting] = ()
    online: bool = False

    def applies_to(self, env: Any) -> bool:
        return isinstance(env.action_space, self.spaces)


def grid(**choices: Sequence[Any]) -> list[Setting]:
    """Every combination of the choices, as a contender's `search`."""
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
