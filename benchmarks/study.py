"""Every agent on every env: the rows of results.csv.

    python -m benchmarks.study                   run what results.csv lacks
    python -m benchmarks.study --again sobolev   also redo these agents' rows, after a change

`python -m benchmarks.study_figures` then draws and prints the figures of docs/results.md.
"""

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import geometric_mean

import gymnasium as gym

from driftrl.baselines import contenders
from driftrl.baselines.aggregates import charged
from driftrl.baselines.deep import STEPS
from driftrl.baselines.ledger import Ledger
from driftrl.baselines.results import SEARCH
from driftrl.baselines.running import Runner
from driftrl.baselines.sweep import SEARCH_SEED, best_settings, cell
from driftrl.baselines.trial import Problem, Trial
from driftrl.envs import SUITE

FOLDER = Path(__file__).parent
ENVS = [gym.spec(env_id).name for env_id in SUITE]
SEARCHED = "DoubleWell", "Pendulum", "LinearQuadratic"
ETA, ETAS = 0.01, (0.1, 0.01, 0.001)
RUNS, OTHER_SIZES = 500, (50, 5000)

DEEP = contenders(["cql", "nfq", "iql", "dau"])
ONLINE = contenders(["ppo", "dqn", "sac"])
FAST = [contender for contender in contenders(["all"]) if contender not in DEEP + ONLINE]
FAST_SEEDS, DEEP_SEEDS = 5, 3

CURVE, CURVE_STEPS = "curve", (1000, 16_000)  # with the search's own 4,000
LONG_CURVE = "DoubleWell", 0.001, 64_000
TOO_SLOW = "fqi", "LinearQuadratic", 0.001  # minutes a fit, towards the fixed point of lspi


@cache
def problem(name, eta):
    return Problem.of(name, gym.make(f"driftrl/{name}-v0", eta=eta))


def cases(etas=ETAS, sizes=OTHER_SIZES):
    """(problem, runs) for the searched envs at each eta, and then for all the rest."""
    searched = [(problem(name, eta), RUNS) for name in SEARCHED for eta in etas]
    rest = [(problem(name, ETA), RUNS) for name in ENVS if name not in SEARCHED]
    return searched, rest + [(problem("DoubleWell", ETA), runs) for runs in sizes]


def scores(agents, places, seeds):
    return [
        Trial(agent, where, runs, seed)
        for where, runs in places
        for seed in range(seeds)
        for agent in agents
        if agent.applies_to(where.env) and (agent.name, where.name, where.eta) != TOO_SLOW
    ]


def searches(agents, places):
    return [
        replace(trial, seed=SEARCH_SEED, setting=setting, stage=SEARCH)
        for trial in scores(agents, places, 1)
        for setting in trial.contender.search
    ]


def alike(trial, other):
    """Whether the other is the same agent at ETA, with the same kind of action."""
    kind = type(trial.problem.env.action_space)
    return (
        other.contender is trial.contender
        and other.problem.eta == ETA
        and isinstance(other.problem.env.action_space, kind)
    )


def borrowed(trial, tried, results):
    """The setting that did best on the searched envs that are alike."""
    found = [
        (t.setting, charged(r)) for t, r in zip(tried, results, strict=True) if alike(trial, t)
    ]
    return min(trial.contender.search, key=lambda s: geometric_mean(r for t, r in found if t == s))


def run_deep(runner):
    searched, rest = cases(sizes=())
    tried = searches(DEEP, searched)
    results = runner.run(tried)
    picks = best_settings(tried, results)

    def lengths(trial):
        if trial.problem.eta > ETA:
            return ()
        name, eta, steps = LONG_CURVE
        return CURVE_STEPS + ((steps,) if trial.problem is problem(name, eta) else ())

    curve = [
        replace(t, seed=SEARCH_SEED, setting={**picks[cell(t)], "steps": steps}, stage=CURVE)
        for t in scores(DEEP, searched, 1)
        for steps in lengths(t)
    ]
    pairs = zip(curve, runner.run(curve), strict=True)
    usable = [(t, result) for t, result in pairs if t.setting["steps"] in CURVE_STEPS]
    picks = best_settings(tried + [t for t, _ in usable], results + [r for _, r in usable])
    final = [
        replace(t, setting={"steps": STEPS, **picks[cell(t)]})
        for t in scores(DEEP, searched, DEEP_SEEDS)
    ]
    for trial in scores(DEEP, rest, DEEP_SEEDS):
        steps = next(other.setting["steps"] for other in final if alike(trial, other))
        final.append(replace(trial, setting={**borrowed(trial, tried, results), "steps": steps}))
    runner.run(final)


def run_online(runner):
    searched, rest = cases([ETA], ())
    tried = searches(ONLINE, searched)
    results = runner.run(tried)
    picks = best_settings(tried, results)
    final = scores(ONLINE, searched + rest, DEEP_SEEDS)
    runner.run(
        [replace(t, setting=picks.get(cell(t)) or borrowed(t, tried, results)) for t in final]
    )


def run_fast(runner):
    for place in (place for group in cases() for place in group):
        tried = searches(FAST, [place])
        picks = best_settings(tried, runner.run(tried))
        final = scores(FAST, [place], FAST_SEEDS)
        runner.run([replace(trial, setting=picks.get(cell(trial), {})) for trial in final])


def show(result):
    print(
        result.label, result.error or f"{result.regret:.4f} in {result.cpu_seconds} s", flush=True
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--again", nargs="+", default=(), metavar="AGENT")
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    runner = Runner(args.jobs, Ledger(FOLDER, args.again), show)
    for part in run_deep, run_online, run_fast:
        part(runner)
