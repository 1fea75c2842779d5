"""From the printed algorithm to the default step by step, then the default less one piece.

A piece is taken out by patching the product for one fit. Every variant sees the same logs, and
each piece is tried on the problems where it is most likely to matter.
"""

import math
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from unittest.mock import patch

import numpy as np
from scipy import stats

from benchmarks.agent_problems import STRESS
from benchmarks.claims.common import fit, problem, standard_error
from driftrl.agents import (
    config_for,
    denoised,
    dynamics,
    learner,
    planning,
    regression,
    selection,
    solver,
    units,
)
from driftrl.agents.transitions import Batch, Transitions
from driftrl.agents.walls import Layers
from driftrl.datasets import collect
from driftrl.envs import regret

FLOOR = 0.001  # added to both regrets of a ratio, so that negligible ones cannot sway it
FIRST_SEED = 200  # the problems were chosen on other seeds

WELL, DIVIDENDS, HARVEST, QUEUE = "DoubleWell", "Dividends", "Harvest", "one queue"
LONG, CALM, PENDULUM = "Follower, one run", "action changes the noise", "Pendulum, beta 0.2"
PROBLEMS = {  # the env, how it is logged, and the number of seeds
    WELL: (problem(WELL, 0.01), {}, 8),
    DIVIDENDS: (problem(DIVIDENDS, 0.01), {}, 8),
    HARVEST: (problem(HARVEST, 0.02, actions="discrete"), {"n_trajectories": 200}, 8),
    QUEUE: (problem("Queues", 0.01, dim=1, actions="discrete"), {}, 8),
    LONG: (problem("Follower", 0.01), {"duration": 500}, 8),
    CALM: (STRESS[CALM], {"n_trajectories": 200}, 8),
    PENDULUM: (problem("Pendulum", 0.01, beta=0.2), {"n_trajectories": 100}, 5),
    "Pendulum": (problem("Pendulum", 0.01), {}, 6),
    "Reactor": (problem("Reactor", 0.01), {}, 3),
    "Manufactured": (problem("Manufactured", 0.01), {}, 3),
}
MAIN = WELL, DIVIDENDS, HARVEST, QUEUE, PENDULUM


def constant(owner, name, value):
    return partial(patch.object, owner, name, value)


def wrapped(owner, name, wrapper):
    """Calls of `owner.name` go to `wrapper`, with the original as the first argument."""

    def switch():
        original = getattr(owner, name)
        return patch.object(owner, name, lambda *args, **kw: wrapper(original, *args, **kw))

    return switch


def model_free(plan, log, config, *args):
    return plan(log, replace(config, variance_reduction=False), *args)


def one_class(choose, data, model, config):
    return choose(data, model, replace(config, features=planning.model_free_features(data)))


def explicit(make_solver, moments, alpha, limit):
    """At most 300 printed steps on the default's moments, with an alpha of 0.1 horizons."""
    system = moments.system
    moments.system = lambda *iterate: replace(system(*iterate), jacobian=None)
    return make_solver(moments, 0.1, 300)


def policy_iteration(prox_step, system, alpha):
    return prox_step(system, 1e6)


def no_paths(of_lifetime, reached, model, logged, policy, lifetime, count):
    states = reached(model, logged, policy, lifetime, count)
    return states[:0] if lifetime == of_lifetime else states


def even_sample(data, count):
    batch = data.sample(count)
    return batch, batch.dt.new_full((len(batch),), len(data) / len(batch))


def no_ends(data):
    return Batch(data, data.sample(1).rows[:0])


def unweighted(regressions, variance, floor, axis):
    return regressions.fit(lambda batch: batch.velocity[:, axis, None]).weights[:, :, 0]


PIECES = {  # what takes it out, and where it is tried
    "fitted model": (wrapped(learner, "plan_fit", model_free), MAIN),
    "choice of features": (wrapped(planning, "choose", one_class), MAIN),
    "implicit step": (wrapped(learner, "Solver", explicit), [WELL, QUEUE]),
    "adaptive alpha": (wrapped(solver, "prox_step", policy_iteration), [HARVEST, QUEUE, PENDULUM]),
    "upwinding": (constant(denoised, "UPWIND", 0.0), [DIVIDENDS, QUEUE, PENDULUM]),
    "caution": (constant(denoised, "CAUTION", 0.0), [HARVEST, QUEUE, LONG, PENDULUM]),
    "ridge": (constant(denoised, "RIDGE", 1e-10), [DIVIDENDS, HARVEST, QUEUE]),
    "held actions' paths": (
        wrapped(selection, "reached", partial(no_paths, 0.3)),
        [LONG, PENDULUM, "Pendulum"],
    ),
    "greedy paths": (
        wrapped(selection, "reached", partial(no_paths, 1.0)),
        [PENDULUM, "Pendulum", "Reactor"],
    ),
    "absorption penalty": (constant(Transitions, "absorbing", no_ends), [DIVIDENDS]),
    "covering sample": (
        constant(Transitions, "covering", even_sample),
        [DIVIDENDS, QUEUE, LONG, "Pendulum"],
    ),
    "wall layers": (constant(Layers, "find", lambda batch: []), [QUEUE]),
    "warp": (constant(units, "WARP_GAIN", math.inf), [HARVEST]),
    "evidence threshold": (constant(regression, "MIN_EVIDENCE", -math.inf), [WELL, HARVEST]),
    "weighted drift": (constant(dynamics, "_refit_drift", unweighted), [HARVEST, CALM]),
    "reward's residual": (constant(dynamics, "_misfit", lambda *_: 0.0), ["Manufactured"]),
}
STABILISERS = "upwinding", "caution", "held actions' paths", "greedy paths"
LADDER = {  # the pieces that each rung lacks
    "printed": None,
    "+ implicit step": ("fitted model",),
    "+ fitted model": ("choice of features", *STABILISERS),
    "+ stabilisers": ("choice of features",),
    "+ choice of features": (),
}


def fit_without(pieces, log, **settings):
    """The default less these pieces, or the printed algorithm for None."""
    kind = config_for(log)
    with ExitStack() as switches:
        for piece in pieces or ():
            switches.enter_context(PIECES[piece][0]())
        return fit(log, kind.paper(0.1, **settings) if pieces is None else kind(**settings))


def ratio(without, default):
    """The geometric mean of the paired ratios of regret, and its 95% t interval."""
    logs = np.log((np.array(without["regrets"]) + FLOOR) / (np.array(default["regrets"]) + FLOOR))
    reach = stats.t.ppf(0.975, len(logs) - 1) * standard_error(logs)
    return {
        "ratio": np.exp(logs.mean()),
        "interval": np.exp(logs.mean() + reach * np.r_[-1, 1]).tolist(),
    }


def measure(problems=PROBLEMS, pieces=PIECES):
    @cache
    def logs(name):
        env, options, seeds = problems[name]
        return [collect(env, seed=FIRST_SEED + seed, **options).log for seed in range(seeds)]

    @cache
    def scores(name, lacking):
        """A fit that diverges leaves the log's own policy in place, whose regret is 1."""
        agents = [fit_without(lacking, log, seed=seed) for seed, log in enumerate(logs(name))]
        return {
            "regrets": [regret(problems[name][0], a.predict) if a else 1.0 for a in agents],
            "iterations": [a and a.summary.iterations for a in agents],
        }

    def compared(name, piece):
        return ratio(scores(name, (piece,)), scores(name, ())) | scores(name, (piece,))

    return {
        "default": {name: scores(name, ()) for name in problems},
        "ladder": {
            name: {rung: scores(name, lacking) for rung, lacking in LADDER.items()}
            for name in MAIN
            if name in problems
        },
        "without": {
            piece: {name: compared(name, piece) for name in PIECES[piece][1] if name in problems}
            for piece in pieces
        },
    }


def draw(figure, figures):
    figure.set_size_inches(11, 8.5)
    left, right = figure.subplots(1, 2, width_ratios=(1, 1.1))
    for marker, (name, rungs) in zip("osD^v", figures["ladder"].items(), strict=False):
        means = [np.mean(own["regrets"]) for own in rungs.values()]
        left.plot(list(rungs), means, marker=marker, label=name)
    left.set(title="From printed to default", ylabel="mean regret", yscale="log")
    left.set_xticks(range(len(LADDER)), LADDER, rotation=35, ha="right")
    left.legend(frameon=False)
    rows = [
        (f"{piece}: {name}", own, f"C{k % 2}")
        for k, (piece, tried) in enumerate(figures["without"].items())
        for name, own in tried.items()
    ]
    for y, (_, own, colour) in enumerate(rows):
        right.plot(own["interval"], [y, y], color=colour)
        right.plot(own["ratio"], y, "o", color=colour, ms=4)
    right.axvline(1, color="black", lw=0.8)
    right.set_yticks(range(len(rows)), [row[0] for row in rows], fontsize=9)
    right.set(title="The default less one piece", xscale="log", ylim=(len(rows), -1))
    right.set_xlabel("regret without over with, and 95% interval")
    for axes in left, right:
        axes.grid(alpha=0.25)


def table(figures):
    def cell(own):
        failed = own["iterations"].count(None)
        return f"{np.mean(own['regrets']):.2g}" + (f" ({failed} diverged)" if failed else "")

    def against(name, own):
        low, high = own["interval"]
        return f"{name} {own['ratio']:.3g} ({low:.3g} to {high:.3g})"

    rows = [["problem", *LADDER], ["---"] * (1 + len(LADDER))]
    rows += [[name, *map(cell, rungs.values())] for name, rungs in figures["ladder"].items()]
    rows += [[], ["piece", "regret without over with"], ["---"] * 2]
    rows += [
        [piece, "; ".join(against(*item) for item in tried.items())]
        for piece, tried in figures["without"].items()
    ]
    return "\n".join(f"| {' | '.join(row)} |" if row else "" for row in rows)
