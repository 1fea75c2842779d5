"""Sample splitting, which Theorem 3 needs, against reuse, which the paper conjectures is as good.

Both take the same N = 2 log n iterations on the same n runs.
"""

import math

from benchmarks.claims.common import Target, error_panels, printed
from driftrl.agents import DivergenceError
from driftrl.datasets import collect


def errors_after(target, log, split):
    iterations = round(2 * math.log(log.n_episodes))
    agent = printed(0.5, split_iterations=iterations if split else None, n_states=2000).create()
    try:
        agent.fit(log, n_steps=iterations, show_progress=False)
    except DivergenceError:
        return target.errors(None)
    return target.errors(agent)


def measure(seeds=8, sizes=(500, 2000, 8000, 32_000)):
    target, errors = Target(), {"reuse": [], "splitting": []}
    for seed in range(seeds):
        logs = [collect(target.env, n, seed=seed).log for n in sizes]
        for name, rows in errors.items():
            rows.append([errors_after(target, log, name == "splitting") for log in logs])
    return error_panels("runs in the log, n", sizes, errors, -0.5)
