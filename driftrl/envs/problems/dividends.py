"""Pay out a firm's surplus without ruining it.

    dX = (mu - c) dt + sigma dB until X = 0,    reward c + bonus

The optimum pays cmax above a threshold, and nothing below it. Ruin is noticed between samples
too, and ends the run; the step in which it happens is paid in full.

Actions: c in {0, cmax}, or that interval. Start: uniform on [0.2, 2]. Absorbed at 0.
Truth: grid. The paper's state space has no boundary; its other assumptions hold, up to the scale
of the reward.
"""

from functools import partial

import numpy as np

from driftrl.envs.model import ControlledDiffusion
from driftrl.envs.problems.common import ActionKind, action_set, graded
from driftrl.envs.truth import GridTruth


def dividends(
    mu: float = 1.5,
    sigma: float = 1.0,
    cmax: float = 3.0,
    bonus: float = 1.5,
    actions: ActionKind = "discrete",
) -> ControlledDiffusion:
    return ControlledDiffusion(
        drift=lambda x, u: mu - u,
        volatility=sigma,
        reward=lambda x, u: u[:, 0] + bonus,
        start=lambda rng, n: rng.uniform(0.2, 2, (n, 1)),
        absorbing=(0, np.inf),
        solver=partial(GridTruth, axes=[graded(0, 200 * max(1.0, sigma), focus=0, width=1)]),
        state_names=("surplus",),
        **action_set(actions, [0, cmax]),
    )
