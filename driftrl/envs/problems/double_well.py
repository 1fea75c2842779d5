"""Cross a barrier, and stay near a target on the slope of the right-hand well.

    dX = (X - X^3 + u) dt + sigma dB,    reward exp(-2 (x - target)^2) - cost u^2

Actions: u in {-force, 0, force}, or that interval. Start: standard normal. Nothing absorbs.
Truth: grid. Keeps the paper's assumptions except linear growth: the drift is cubic.
"""

import numpy as np

from driftrl.envs.model import ControlledDiffusion
from driftrl.envs.problems.common import ActionKind, action_set, normal_start


def double_well(
    sigma: float = 0.7,
    target: float = 0.7,
    force: float = 1.0,
    cost: float = 0.15,
    actions: ActionKind = "discrete",
) -> ControlledDiffusion:
    reach = 4 + sigma + force ** (1 / 3)
    return ControlledDiffusion(
        drift=lambda x, u: x - x * x * x + u,
        volatility=sigma,
        reward=lambda x, u: np.exp(-2 * (x[:, 0] - target) ** 2) - cost * u[:, 0] ** 2,
        start=normal_start(1),
        domain=(-reach, reach),
        max_step=0.01,
        state_names=("x",),
        **action_set(actions, [-force, 0, force]),
    )
