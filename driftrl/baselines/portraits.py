"""A learner's v, q and policy on a slice of the states, beside the true ones.

Every learner is drawn in the paper's terms, from its Q alone: v is the mean of Q under the uniform
behaviour policy, and q = (Q - v) / eta.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats.qmc import Sobol

from driftrl.baselines.contender import Critic, Predictor
from driftrl.datasets import Log
from driftrl.envs import ControlledDiffusion, DiffusionEnv
from driftrl.envs.checks import Array
from driftrl.envs.model import Actions
from driftrl.evaluation.slices import Slice

BOX_POINTS = 16


def viewpoint(log: Log) -> Slice:
    """Where the learners of one dataset are drawn."""
    return Slice.through(log, trim=0.005)


@dataclass(frozen=True)
class Curves:
    controls: Array  # (n, m) the policy, in physical units
    v: Array | None = None  # (n,)
    q: Array | None = None  # (n, shown actions)

    @classmethod
    def of(cls, learnt: Predictor, env: DiffusionEnv, where: Slice) -> Curves:
        q_value = learnt.predict_value if isinstance(learnt, Critic) else None
        return _curves(env.model, env.eta, where.points, learnt.predict, q_value)


@dataclass(frozen=True)
class Sitting:
    """The states and actions at which the learners of one dataset are drawn, and the truth."""

    model: ControlledDiffusion
    eta: float
    where: Slice
    truth: Curves

    @classmethod
    def of(cls, env: DiffusionEnv, log: Log) -> Sitting:
        where, truth = viewpoint(log), env.truth
        curves = _curves(env.model, env.eta, where.points, truth.policy, truth.q_value)
        return cls(env.model, env.eta, where, curves)

    @property
    def shown_controls(self) -> Array:
        return self.model.controls(_shown(self.model))


def _curves(
    model: ControlledDiffusion,
    eta: float,
    x: Array,
    policy: Callable[[Array], Any],
    q_value: Callable[[Array, Actions], Any] | None,
) -> Curves:
    controls = model.controls(policy(x))
    if q_value is None:
        return Curves(controls)

    def table(actions: Actions) -> Array:
        columns = [q_value(x, np.repeat(action[None], len(x), axis=0)) for action in actions]
        return np.column_stack(columns).astype(np.float64)

    v = table(_uniform(model)).mean(axis=1)
    return Curves(controls, v, (table(_shown(model)) - v[:, None]) / eta)


def _uniform(model: ControlledDiffusion) -> Actions:
    """Equally likely actions that stand for the behaviour policy."""
    if model.levels is not None:
        return np.arange(len(model.levels))
    low, high = model.action_range
    unit: Array = Sobol(len(low), scramble=False).random(BOX_POINTS) + 0.5 / BOX_POINTS
    return np.asarray(low + unit * (high - low))


def _shown(model: ControlledDiffusion) -> Actions:
    """Up to five levels; or the first control's ends and middle, with the others mid-range."""
    if model.levels is not None:
        return np.unique(np.linspace(0, len(model.levels) - 1, 5).round().astype(np.int64))
    actions = np.tile(model.action_range.mean(axis=0), (3, 1))
    actions[[0, 2], 0] = model.action_range[:, 0]
    return actions
