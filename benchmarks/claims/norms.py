"""The H1 step against the L2 step, which the paper says may not converge.

The generator is of second order, so the L2 step should need an alpha that shrinks with the finest
scale in the class, and the H1 step should not.
"""

from benchmarks.claims.common import curve, largest_alpha, panel, problem
from driftrl.agents import Kernel
from driftrl.datasets import collect


def measure(seeds=5, widths=(0.1, 0.2, 0.4, 0.8), runs=2000):
    env = problem(eta=0.01)
    logs, curves = [collect(env, runs, seed=seed).log for seed in range(seeds)], {}
    for norm, predicted in ("H1", 0), ("L2", None):
        rows = [[largest_alpha(log, Kernel(w, 40), norm) for w in widths] for log in logs]
        curves[f"{norm} step"] = curve(widths, rows, predicted)
    return {"H1 against L2": panel("width of the kernel", "largest stable alpha", curves)}
