"""Theorem 2: the printed iteration converges linearly. Its rate should be proportional to alpha."""

import numpy as np

from benchmarks.claims.common import curve, panel, printed_moments, problem
from driftrl.agents.solver import Solver
from driftrl.datasets import collect


def distances(moments, alpha, limit, iterations):
    """The H1 distance of v from its limit after each number of iterations, relative to v = 0's."""
    solver, gaps = Solver(moments, alpha, tolerance=0.0), [limit]
    for _ in range(max(iterations)):
        solver.step()
        gaps.append(limit - solver.theta)
    norms = np.sqrt([float(gap @ moments.gram @ gap) for gap in gaps])
    return norms[iterations] / norms[0]


def measure(seeds=8, alphas=(0.05, 0.1, 0.2, 0.4), runs=1000):
    env, paths, rates = problem(eta=0.01), {alpha: [] for alpha in alphas}, []
    shown = np.arange(0, 101, 10)
    for seed in range(seeds):
        moments = printed_moments(collect(env, runs, seed=seed).log)
        limit = Solver(moments, 0.4, tolerance=1e-12).run().theta
        rates.append([])
        for alpha in alphas:
            paths[alpha].append(distances(moments, alpha, limit, shown))
            # The same stretch of alpha * iterations for each alpha, well past the start.
            early, late = round(10 / alpha), round(20 / alpha)
            before, after = distances(moments, alpha, limit, [early, late])
            rates[-1].append(np.log(before / after) / (late - early))
    lines = {f"alpha {alpha}": curve(shown, rows, log_x=False) for alpha, rows in paths.items()}
    return {
        "Distance from the limit": panel("iteration", "relative H1 distance", lines, "linear"),
        "Rate of convergence": panel(
            "alpha", "fall in log distance per iteration", {"rate": curve(alphas, rates, 1)}
        ),
    }
