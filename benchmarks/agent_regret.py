"""Regret of the agent and of its linear and model-based rivals, on the same logs.

    python -m benchmarks.agent_regret run [--groups ...] [--agents ...] [--envs ...]
    python -m benchmarks.agent_regret table

`run` replaces its own rows of agent_regret.csv, and `table` prints the figures of docs/results.md.
"""

import argparse
import json
import math
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd

from benchmarks.agent_problems import HELD_OUT, STRESS
from driftrl.agents import DivergenceError, Kernel
from driftrl.baselines.roster import CONTENDERS, fit_sobolev
from driftrl.datasets import collect
from driftrl.envs import SUITE, regret

RESULTS = Path(__file__).with_suffix(".csv")
GROUPS = "suite", "large", "hard", "stress", "other-actions", "held-out"


def registered(name, eta=0.01, **options):
    return gym.make(f"driftrl/{name}-v0", eta=eta, **options)


def cases(group):
    """(name, env, runs, seeds) for each problem of a group."""
    if group == "suite":
        names = [gym.spec(env_id).name for env_id in SUITE]
        return [(n, registered(n), 2000 if n == "Manufactured" else 500, 5) for n in names]
    if group == "large":
        sizes = (
            ("LinearQuadratic", 10, 500),
            ("LinearQuadratic", 20, 500),
            ("Manufactured", 20, 2000),
        )
        return [(f"{n}, d = {d}", registered(n, dim=d), runs, 5) for n, d, runs in sizes]
    if group == "other-actions":  # the other kind of action, another step and a shorter log
        kinds = {"Discrete": "continuous", "Box": "discrete"}
        usual = {name: type(env.action_space).__name__ for name, env, *_ in cases("suite")}
        envs = {f"{n}, {kinds[k]}": registered(n, 0.02, actions=kinds[k]) for n, k in usual.items()}
        return [(name, env, 200, 5) for name, env in envs.items()]
    if group == "hard":
        return [("Pendulum, beta 0.2, 100 runs", registered("Pendulum", beta=0.2), 100, 10)]
    problems = {"stress": STRESS, "held-out": HELD_OUT}[group]
    return [(name, env, 500, 5) for name, env in problems.items()]


FITS = {name: CONTENDERS[name].fit for name in ("sobolev", "sobolev-free", "plug-in")}
FITS["sobolev-kernel"] = partial(fit_sobolev, features=Kernel())  # where the default may be neural


def score(fit, env, logs):
    for seed, data in enumerate(logs):
        start = time.process_time()
        try:
            learnt = fit(data, seed)
        except (DivergenceError, ArithmeticError) as error:
            yield {"seed": seed, "regret": math.nan, "detail": type(error).__name__}
            continue
        seconds, summary = time.process_time() - start, getattr(learnt, "summary", None)
        yield {
            "seed": seed,
            "regret": regret(env, learnt.predict),
            "cpu_seconds": seconds,
            "detail": summary and f"{summary.status}; {summary.features}",
        }


def tuned_lspi(env, logs):
    """All 20 settings on two seeds, the best four on every seed, and the best mean of those."""
    lspi = CONTENDERS["lspi"]

    def rows(setting, logs):
        found = score(partial(lspi.fit, **setting), env, logs)
        return [row | {"detail": json.dumps(setting)} for row in found]

    def mean(rows):
        return np.nan_to_num(np.mean([row["regret"] for row in rows]), nan=np.inf)

    shortlist = sorted(lspi.search, key=lambda setting: mean(rows(setting, logs[:2])))[:4]
    return min((rows(setting, logs) for setting in shortlist), key=mean)


def run(groups, agents, only):
    for group in groups:
        for name, env, runs, seeds in cases(group):
            if only and name not in only:
                continue
            logs = [collect(env, runs, seed=seed) for seed in range(100, 100 + seeds)]
            for agent in agents:
                if group == "other-actions" and agent != "sobolev":
                    continue
                if agent == "sobolev-kernel" and not name.startswith("Manufactured"):
                    continue
                rows = tuned_lspi(env, logs) if agent == "lspi" else score(FITS[agent], env, logs)
                new = pd.DataFrame({"group": group, "env": name, "agent": agent} | r for r in rows)
                print(name, agent, new.regret.round(4).tolist(), flush=True)
                if RESULTS.exists():
                    old = pd.read_csv(RESULTS)
                    new = pd.concat([old[(old.env != name) | (old.agent != agent)], new])
                new = new.sort_values(["group", "env", "agent", "seed"])
                new.to_csv(RESULTS, index=False, float_format="%.4g")


def table():
    rows = pd.read_csv(RESULTS)
    means = rows.pivot_table("regret", ["group", "env"], "agent")
    for rival in "lspi", "plug-in":
        means[f"to {rival}"] = means.sobolev / means[rival]
    ours = rows[rows.agent == "sobolev"]
    means["seconds"] = ours.groupby(["group", "env"]).cpu_seconds.median()
    print(means.to_string(float_format="%.4f"))
    ratio = np.exp(np.log(means.loc["suite", "to lspi"]).mean())
    print(f"Geometric mean of the ratio to LSPI over the suite: {ratio:.3f}")
    print(f"{len(ours)} default fits; worst regret {ours.regret.max():.3f}")
    print("Failed fits:", rows[rows.regret.isna()].groupby(["env", "agent"]).size().to_dict())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["run", "table"])
    parser.add_argument("--groups", nargs="+", default=GROUPS)
    parser.add_argument("--agents", nargs="+", default=[*FITS, "lspi"])
    parser.add_argument("--envs", nargs="+")
    args = parser.parse_args()
    run(args.groups, args.agents, args.envs) if args.command == "run" else table()
