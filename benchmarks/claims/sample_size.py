"""Theorem 3: in a class of fixed size, the error falls as n^(-1/2), up to logarithms."""

from benchmarks.claims.common import Config, Target, error_panels, fit, printed
from driftrl.datasets import collect

METHODS = {"printed": printed(), "default": Config(), "printed, no ridge": printed(ridge=0)}


def measure(seeds=8, sizes=(125, 500, 2000, 8000, 32_000), methods=METHODS):
    target, errors = Target(), {name: [] for name in methods}
    for seed in range(seeds):
        logs = [collect(target.env, n, seed=seed).log for n in sizes]
        for name, config in methods.items():
            errors[name].append([target.errors(fit(log, config)) for log in logs])
    return error_panels("runs in the log, n", sizes, errors, -0.5)
