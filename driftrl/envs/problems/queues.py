"""Serve `dim` parallel queues in heavy traffic, paying for waiting and for effort.

    dZ_i = -theta_i dt + sigma dB_i, reflected at 0,    reward -sum_i (holding z_i + price theta_i)

The optimum serves a queue at full rate above a threshold, and not at all below it.

Actions: each theta_i in [0, rate], or in {0, rate} (2^dim actions). Start: each uniform on [0, 2].
Truth: one queue on a grid; the queues' values add, so it is as accurate in any dimension. The
paper's state space has no boundary, and its reward is bounded; its other assumptions hold.
"""

from functools import partial

import numpy as np

from driftrl.envs.checks import Array
from driftrl.envs.model import Actions, ControlledDiffusion
from driftrl.envs.problems.common import ActionKind, action_set, control_count, graded
from driftrl.envs.truth import GridTruth, Truth, solve
from driftrl.envs.truth.paths import SimulatedTruth


def queues(
    dim: int = 2,
    rate: float = 2.0,
    holding: float = 2.0,
    price: float = 1.0,
    sigma: float = 1.0,
    actions: ActionKind = "continuous",
) -> ControlledDiffusion:
    return ControlledDiffusion(
        drift=lambda x, u: -u,
        volatility=sigma,
        reward=lambda x, u: -(holding * x + price * u).sum(axis=1),
        start=lambda rng, n: rng.uniform(0, 2, (n, dim)),
        reflecting=(0, np.inf),
        solver=(
            partial(GridTruth, axes=[graded(0, 200 * max(1.0, sigma), focus=0, width=1)])
            if dim == 1
            else partial(ParallelTruth, single=queues(1, rate, holding, price, sigma, actions))
        ),
        **action_set(actions, [0, rate], control_count(dim, dim, dim)),
    )


class ParallelTruth(SimulatedTruth):
    """The sum over independent copies of one queue. A policy may still couple them."""

    method = "grid per queue"

    def __init__(
        self, model: ControlledDiffusion, eta: float, beta: float, single: ControlledDiffusion
    ) -> None:
        super().__init__(model, eta, beta)
        self._one: Truth = solve(single, eta, beta)
        self._digits = (2,) * model.dim  # a discrete action spells out each queue's own

    def _value(self, x: Array) -> Array:
        return np.asarray(self._one.value(x.reshape(-1, 1)).reshape(x.shape).sum(axis=1))

    def _policy(self, x: Array) -> Actions:
        each = self._one.policy(x.reshape(-1, 1)).reshape(x.shape)
        if self.model.levels is None:
            return each
        return np.asarray(np.ravel_multi_index(tuple(each.T), self._digits))

    def _advantage(self, x: Array, actions: Actions) -> Array:
        each: Actions
        if self.model.levels is None:
            each = actions.reshape(-1, 1)
        else:
            each = np.stack(np.unravel_index(actions, self._digits), axis=1).ravel()
        return np.asarray(self._one.advantage(x.reshape(-1, 1), each).reshape(x.shape).sum(axis=1))

    def _at(self, eta: float) -> ParallelTruth:
        return ParallelTruth(self.model, eta, self.beta, self._one.model)
