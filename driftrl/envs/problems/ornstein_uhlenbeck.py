"""Hold a mean-reverting state near zero.

    dX = (-reversion X + u) dt + sigma dB,    reward -x^2 / (1 + x^2) - cost u^2

Actions: u in {-force, 0, force}, or that interval. Start: standard normal. Nothing absorbs.
Truth: grid. Keeps all of the paper's assumptions, up to the scale of the reward.
"""

from driftrl.envs.model import ControlledDiffusion
from driftrl.envs.problems.common import ActionKind, action_set, normal_start


def ornstein_uhlenbeck(
    reversion: float = 0.5,
    sigma: float = 0.6,
    force: float = 1.0,
    cost: float = 0.1,
    actions: ActionKind = "discrete",
) -> ControlledDiffusion:
    reach = 5 + 2 * force + 2 * sigma
    return ControlledDiffusion(
        drift=lambda x, u: u - reversion * x,
        volatility=sigma,
        reward=lambda x, u: 1 / (1 + x[:, 0] ** 2) - 1 - cost * u[:, 0] ** 2,
        start=normal_start(1),
        domain=(-reach, reach),
        state_names=("x",),
        **action_set(actions, [-force, 0, force]),
    )
