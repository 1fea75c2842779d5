"""Trade towards a decaying signal of returns, at a quadratic cost (after Garleanu and Pedersen).

    dx = u dt,    df = -decay f dt + sigma dB,    reward x f - risk x^2 / 2 - cost u^2 / 2

Actions: the trading rate u within +-bound, which is wide enough not to bind; or -bound / 4, 0 and
bound / 4 if discrete. Start: standard normal. Nothing absorbs. Truth: Riccati for a box, a grid if
discrete. The position has no noise, which breaks the paper's ellipticity, and the reward is
unbounded.
"""

import numpy as np

from driftrl.envs.checks import Array
from driftrl.envs.model import ControlledDiffusion
from driftrl.envs.problems.common import ActionKind, action_set, normal_start
from driftrl.envs.truth import solve_riccati


def trading(
    decay: float = 1.0,
    sigma: float = 1.0,
    risk: float = 1.0,
    cost: float = 1.0,
    bound: float = 2.5,
    actions: ActionKind = "continuous",
) -> ControlledDiffusion:
    def reward(x: Array, u: Array) -> Array:
        position, signal = x[:, 0], x[:, 1]
        return np.asarray(position * (signal - risk / 2 * position) - cost / 2 * u[:, 0] ** 2)

    box = actions == "continuous"
    reach = bound if box else bound / 4
    return ControlledDiffusion(
        drift=lambda x, u: np.concatenate([u, -decay * x[:, 1:]], axis=1),
        volatility=[0, sigma],
        reward=reward,
        start=normal_start(2),
        solver=solve_riccati if box else None,
        state_names=("position", "signal"),
        **action_set(actions, [-reach, 0, reach]),
    )
