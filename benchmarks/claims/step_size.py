"""Error against eta, with the number of runs held.

A target's noise grows as eta^(-1/2), but Theorem 3's statistical error does not. Theorem 1 allows
a further error of order eta^(1/2), which the last panel looks for where nothing is sampled.
"""

import numpy as np

from benchmarks.claims.common import (
    NORMS,
    Config,
    Target,
    curve,
    error_panels,
    fit,
    panel,
    printed,
)
from driftrl.agents import Polynomial
from driftrl.datasets import collect

METHODS = {"printed": printed(), "default": Config()}


def measure(seeds=8, etas=(0.001, 0.004, 0.015, 0.05, 0.2), methods=METHODS):
    targets = [Target(eta) for eta in etas]
    errors = {name: [] for name in methods}
    for seed in range(seeds):
        logs = {target: collect(target.env, 500, seed=seed).log for target in targets}
        for name, config in methods.items():
            errors[name].append([target.errors(fit(log, config)) for target, log in logs.items()])
    exact = np.array([target.projected_and_best(Polynomial(8))[0] for target in targets])
    curves = {norm: curve(etas, [exact[:, k]]) for k, norm in enumerate(NORMS)}
    return error_panels("eta", etas, errors, 0) | {"No sampling": panel("eta", "error", curves)}
