"""Theorem 1: the projected solution's error is within a constant of the least in its class."""

import numpy as np

from benchmarks.claims.common import NORMS, Target, curve, panel
from driftrl.agents import Polynomial


def measure(degrees=(2, 4, 6, 8, 10, 12), count=4000):
    target = Target(eta=0.01, count=count)
    errors = np.array([target.projected_and_best(Polynomial(k)) for k in degrees])
    projected, best = errors[:, 0].T, errors[:, 1].T
    against = {norm: curve(best[k], [projected[k]], 1) for k, norm in enumerate(NORMS)}
    ratios = {norm: curve(degrees, [projected[k] / best[k]]) for k, norm in enumerate(NORMS)}
    return {
        "Projected against best": panel(
            "least error in the class", "error of the projected solution", against
        ),
        "Their ratio": panel("degree of the polynomials", "projected over best", ratios),
    }
