"""Keep a Brownian motion near zero with a bounded, free control.

    dX = u dt + sigma dB,    reward -x^2

The optimum is bang-bang, and switches at 0 only if the bounds are symmetric.

Actions: u in {low, high}, or that interval. Start: standard normal. Nothing absorbs.
Truth: grid. Keeps the paper's assumptions except the bounded reward.
"""

from functools import partial

from driftrl.envs.model import ControlledDiffusion
from driftrl.envs.problems.common import ActionKind, action_set, graded, normal_start
from driftrl.envs.truth import GridTruth


def follower(
    low: float = -1.0, high: float = 1.0, sigma: float = 1.0, actions: ActionKind = "discrete"
) -> ControlledDiffusion:
    far = 200 * max(1.0, -low, high, sigma)
    return ControlledDiffusion(
        drift=lambda x, u: u,
        volatility=sigma,
        reward=lambda x, u: -(x[:, 0] ** 2),
        start=normal_start(1),
        solver=partial(GridTruth, axes=[graded(-far, far, focus=0, width=0.25)]),
        state_names=("x",),
        **action_set(actions, [low, high]),
    )
