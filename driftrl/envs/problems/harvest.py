"""Harvest a logistic stock whose noise grows with its size.

    dX = (growth X (1 - X / capacity) - c) dt + sigma X dB,    reward -1 / (c + floor)
    c = h X / (X + scarcity)

The catch c falls short of the quota h when the stock is low, so the stock stays positive, and the
floor bounds the reward. With scarcity = floor = 0 the optimum is
h = (beta + growth - sigma^2) x / 2.

Actions: h in [0, quota], or five even levels. Start: log-normal, median capacity / 2, log-spread
0.6. Nothing absorbs. Truth: grid. Breaks the paper's uniform ellipticity, since the noise vanishes
at 0, and its linear growth of the drift.
"""

from functools import partial

import numpy as np

from driftrl.envs.checks import Array
from driftrl.envs.model import ControlledDiffusion
from driftrl.envs.problems.common import ActionKind, action_set, graded
from driftrl.envs.truth import GridTruth


def harvest(
    growth: float = 1.0,
    capacity: float = 1.0,
    sigma: float = 0.4,
    quota: float = 1.0,
    scarcity: float = 0.1,
    floor: float = 0.1,
    actions: ActionKind = "continuous",
) -> ControlledDiffusion:
    def catch(x: Array, h: Array) -> Array:
        return h * x / (x + scarcity)

    axis = graded(1e-6 * capacity, 30 * capacity, focus=0, width=0.01 * capacity)
    return ControlledDiffusion(
        drift=lambda x, u: growth * x * (1 - x / capacity) - catch(x, u),
        volatility=lambda x, u: sigma * x,
        reward=lambda x, u: -1 / (catch(x, u)[:, 0] + floor),
        start=lambda rng, n: capacity / 2 * rng.lognormal(0, 0.6, (n, 1)),
        solver=partial(GridTruth, axes=[axis]),
        state_names=("stock",),
        **action_set(actions, np.linspace(0, quota, 5)),
    )
