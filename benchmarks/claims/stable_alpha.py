"""Condition 15: the range of stable alpha does not shrink with eta."""

from benchmarks.claims.common import curve, largest_alpha, panel, problem
from driftrl.datasets import collect


def measure(
    seeds=5, etas=(0.001, 0.003, 0.01, 0.03, 0.1), names=("OrnsteinUhlenbeck", "DoubleWell")
):
    curves = {}
    for name in names:
        envs = [problem(name, eta) for eta in etas]
        rows = [
            [largest_alpha(collect(env, 300, seed=seed).log) for env in envs]
            for seed in range(seeds)
        ]
        curves[name] = curve(etas, rows, 0)
    return {"The H1 step as eta shrinks": panel("eta", "largest stable alpha", curves)}
