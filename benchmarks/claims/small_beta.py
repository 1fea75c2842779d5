"""Long horizons, which condition 14 excludes. Condition 15 also asks for alpha of order beta."""

import numpy as np

from benchmarks.claims.common import (
    NORMS,
    Config,
    Target,
    curve,
    fit,
    largest_alpha,
    panel,
    printed,
    problem,
)
from driftrl.agents import Kernel, Polynomial
from driftrl.datasets import collect

CLASSES = {"OrnsteinUhlenbeck": Kernel(0.65, 20), "Pendulum": Kernel(0.65, 60)}
METHODS = {"printed": printed(n_states=2000), "default": Config()}


def stability(name, features, betas, seeds):
    envs = [problem(name, beta=beta) for beta in betas]
    rows = [
        [largest_alpha(collect(env, 200, seed=seed).log, features) for env in envs]
        for seed in range(seeds)
    ]
    return curve(betas, rows, 1)


def relative_error(target, config, seed):
    """Of q, from 1,000 time units: the runs grow fewer as they grow longer."""
    log = collect(target.env, round(1000 * target.env.beta), seed=seed).log
    return target.errors(fit(log, config))[1] / target.q.std()


def measure(seeds=5, betas=(0.05, 0.1, 0.2, 0.5, 1.0), classes=CLASSES, methods=METHODS):
    stable = {name: stability(name, features, betas, seeds) for name, features in classes.items()}
    targets = [Target(beta=beta) for beta in betas]
    exact = np.array([target.projected_and_best(Polynomial(6)) for target in targets])
    ratios = {n: curve(betas, [exact[:, 0, k] / exact[:, 1, k]]) for k, n in enumerate(NORMS)}
    errors = {
        name: curve(betas, [[relative_error(t, config, s) for t in targets] for s in range(seeds)])
        for name, config in methods.items()
    }
    return {
        "Stability": panel("beta", "largest stable alpha", stable),
        "No sampling": panel("beta", "projected solution's error over the best", ratios),
        "1,000 logged time units": panel("beta", "relative error of q in L2", errors),
    }
