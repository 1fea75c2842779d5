"""Balance a noisy pendulum, which is upright at angle 0. The angle is not wrapped.

    d angle = w dt + angle_noise dB1
    dw = (gravity sin(angle) - friction w + u) dt + speed_noise dB2
    reward 0.8 cos(angle) - cost u^2

Actions: u in {-torque, 0, torque}, or that interval. Start: standard normal. Nothing absorbs.
Truth: grid, on angles within 3 pi. Keeps all of the paper's assumptions; at a small beta, a
uniform log seldom visits the top.
"""

from functools import partial

import numpy as np

from driftrl.envs.checks import Array
from driftrl.envs.model import ControlledDiffusion
from driftrl.envs.problems.common import ActionKind, action_set, normal_start
from driftrl.envs.truth import solve_grid


def pendulum(
    gravity: float = 2.0,
    friction: float = 0.5,
    torque: float = 2.0,
    cost: float = 0.02,
    angle_noise: float = 0.2,
    speed_noise: float = 0.5,
    actions: ActionKind = "discrete",
) -> ControlledDiffusion:
    def drift(x: Array, u: Array) -> Array:
        b = np.empty_like(x)
        b[:, 0] = x[:, 1]
        b[:, 1] = gravity * np.sin(x[:, 0]) - friction * x[:, 1] + u[:, 0]
        return b

    reach = np.array([3 * np.pi, 2 + gravity + torque])
    return ControlledDiffusion(
        drift=drift,
        volatility=[angle_noise, speed_noise],
        reward=lambda x, u: 0.8 * np.cos(x[:, 0]) - cost * u[:, 0] ** 2,
        start=normal_start(2),
        domain=(-reach, reach),
        solver=partial(solve_grid, points=(181, 81)),
        state_names=("angle", "speed"),
        **action_set(actions, [-torque, 0, torque]),
    )
