"""The interface of a ground truth."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from driftrl.envs import checks
from driftrl.envs.checks import Array
from driftrl.envs.model import Actions, ControlledDiffusion

Policy = Callable[[Array], ArrayLike]


class Estimate(NamedTuple):
    """A number and its Monte Carlo standard error, which is 0 where nothing was simulated."""

    value: float
    standard_error: float


class Truth(ABC):
    """The optimum of a model whose action is held for eta; eta = 0 is the continuous limit.

    With gamma = exp(-beta eta), Q*(x, a) = eta r(x, a) + gamma E v*(X_eta) and v* = max_a Q*.
    States are (n, d). Actions are (n,) indices, or (n, m) for a box.
    """

    method: str
    """How this truth is computed, in a few words."""

    def __init__(self, model: ControlledDiffusion, eta: float, beta: float) -> None:
        self.model = model
        self.eta = 0.0 if eta == 0 else checks.positive("eta", eta)
        self.beta = checks.positive("beta", beta)

    def value(self, x: ArrayLike) -> Array:
        """v*(x), of shape (n,)."""
        x = checks.states(x, self.model.dim)
        return np.where(self.model.is_absorbed(x), 0.0, self._value(x))

    def policy(self, x: ArrayLike) -> Actions:
        """An optimal action at each state."""
        return self._policy(checks.states(x, self.model.dim))

    def advantage(self, x: ArrayLike, actions: ArrayLike) -> Array:
        """(Q*(x, a) - v*(x)) / eta: a rate, never positive, that has a limit as eta shrinks."""
        x, actions = checks.states(x, self.model.dim), np.asarray(actions)
        if len(self.model.controls(actions)) != len(x):
            raise ValueError(f"got {len(x)} states but {len(actions)} actions")
        return np.where(self.model.is_absorbed(x), 0.0, np.minimum(self._advantage(x, actions), 0))

    def q_value(self, x: ArrayLike, actions: ArrayLike) -> Array:
        """Q*(x, a), of shape (n,)."""
        return self.value(x) + self.eta * self.advantage(x, actions)

    @cached_property
    def limit(self) -> Truth:
        """The optimum in continuous time."""
        return self if self.eta == 0 else self._at(0.0)

    @cached_property
    def behaviour_loss(self) -> Estimate:
        """The loss of the default behaviour policy, which is regret's unit."""
        return self.loss(None)

    @abstractmethod
    def loss(self, policy: Policy | None, runs: int | None = None, seed: int = 0) -> Estimate:
        """v* minus the policy's value, averaged over the start; None is the uniform policy.

        It is computed as the discounted sum of -advantage along the policy's own paths. `runs` and
        `seed` matter only where those are simulated.
        """

    @abstractmethod
    def _value(self, x: Array) -> Array: ...

    @abstractmethod
    def _policy(self, x: Array) -> Actions: ...

    @abstractmethod
    def _advantage(self, x: Array, actions: Actions) -> Array: ...

    @abstractmethod
    def _at(self, eta: float) -> Truth:
        """The same problem at another step."""


def act(policy: Policy, x: Array, model: ControlledDiffusion) -> Actions:
    """The policy's actions at x, which it is free to overwrite, checked against the model."""
    actions = np.asarray(policy(x.copy()))
    if len(model.controls(actions)) != len(x):
        raise ValueError(f"the policy returned {len(actions)} actions for {len(x)} states")
    return actions
