"""The report of one fit: the verdict, the policy, the value and where the data lie."""

import os
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from driftrl.agents import SobolevAlgo
from driftrl.datasets import Log
from driftrl.datasets.labels import action_names, controls, describe_action
from driftrl.envs.checks import Array
from driftrl.evaluation.assessment import Verdict
from driftrl.evaluation.inspection import Inspection
from driftrl.evaluation.pages import Picture, Section, picture, write_page
from driftrl.evaluation.slices import Slice

MAX_DRAWN_ACTIONS = 4
MAX_DOTS = 1500


def write_fit_report(
    path: str | os.PathLike[str],
    log: Log,
    agent: SobolevAlgo,
    inspection: Inspection,
    verdict: Verdict,
) -> None:
    """Write one self-contained HTML file."""
    facts = [f"Horizon: {1 / log.beta:.6g}"]
    if "reward" in log.provenance:
        facts.append(f"Reward: {log.provenance['reward']}")
    if log.summary:
        facts.append(str(log.summary))
    sections = [
        Section("Is it better than the controller in the log?", [str(verdict)]),
        Section("The policy", remarks(log, agent), pictures=_pictures(log, agent)),
        Section("Checks of the log", table=inspection.table),
        Section("What the checks mean", [inspection.conclusion, *inspection.advice]),
        Section("What was read", ["\n".join(facts)]),
        Section("The fit", [str(agent.summary)]),
    ]
    write_page(path, f"A policy from {log.provenance.get('source', 'a log')}", sections)


def remarks(log: Log, agent: SobolevAlgo) -> list[str]:
    """What a user would otherwise learn only from the pictures."""
    u = controls(agent.predict(log.states[_dots(log)]), log.levels)
    if np.ptp(u, axis=0).any():
        return []
    return [
        f"The policy chooses {', '.join(action_names(log.action_names, u.shape[1]))} = "
        f"{describe_action(u[0])} throughout the log. If the reward has a set point, it may lie "
        "beyond the logged states, where the log cannot say when to switch."
    ]


def _pictures(log: Log, agent: SobolevAlgo) -> list[Picture]:
    where = Slice.through(log)
    u = controls(agent.predict(where.points), log.levels)
    names = action_names(log.action_names, u.shape[1])
    drawn = [
        (partial(_draw_policy, where, log, u[:, i], i, name), f"The policy's choice of {name}.")
        for i, name in enumerate(names[:MAX_DRAWN_ACTIONS])
    ]
    drawn.append(
        (
            partial(_draw_value, where, log, agent.value(where.points)),
            "The value: the discounted reward that the fit expects from each state.",
        )
    )
    dots = " Dots are logged rows." if not where.is_line else ""
    size = (7.5, 3.0) if where.is_line else (7.5, 4.6)
    return [
        *(picture(draw, size, f"{text} {where.description}{dots}") for draw, text in drawn),
        picture(
            partial(_draw_data, where, log),
            size,
            "Where the data lie. The policy and the value are guesses wherever rows are few.",
        ),
    ]


def _draw_policy(where: Slice, log: Log, u: Array, column: int, name: str, figure: Figure) -> None:
    axes, ticks = _axes(where, figure), None
    logged = controls(log.actions[_dots(log)], log.levels)[:, column]
    if log.actions.ndim == 1:
        known = logged if log.levels is None else log.levels[:, column]
        ticks = np.unique(np.r_[known, u])
        ticks = ticks[:: len(ticks) // 12 + 1]
    if where.is_line:
        axes.plot(log.states[_dots(log), 0], logged, ".", color="grey", alpha=0.25, label="logged")
        axes.plot(where.ticks[0], u, linewidth=2, label="learnt")
        axes.set_ylabel(name)
        if ticks is not None:
            axes.set_yticks(ticks)
        figure.legend(loc="outside right upper", frameon=False)
    else:
        span = np.r_[logged, u]
        mesh = where.paint(axes, u, cmap="coolwarm", vmin=span.min(), vmax=span.max())
        figure.colorbar(mesh, label=name, ticks=ticks)
        _scatter(axes, log)


def _draw_value(where: Slice, log: Log, value: Array, figure: Figure) -> None:
    axes = _axes(where, figure)
    if where.is_line:
        axes.plot(where.ticks[0], value, linewidth=2)
        axes.set_ylabel("value")
    else:
        figure.colorbar(where.paint(axes, value), label="value")
        _scatter(axes, log)


def _draw_data(where: Slice, log: Log, figure: Figure) -> None:
    axes, x = _axes(where, figure), log.states[log.origins]
    bins = [_bins(column) for column in x.T[:2]]
    if not where.is_line:
        *_, mesh = axes.hist2d(x[:, 0], x[:, 1], bins, cmin=1)
        figure.colorbar(mesh, label="rows")
        return
    axes.set_ylabel("rows")
    if log.actions.ndim == 2:
        axes.hist(x[:, 0], bins[0].tolist())
        return
    actions = log.actions[log.origins]
    taken = np.unique(actions)
    levels = controls(taken, log.levels)
    axes.hist(
        [x[actions == action, 0] for action in taken],
        bins[0].tolist(),
        stacked=True,
        color=colormaps["viridis"](np.linspace(0.1, 0.9, len(taken))).tolist(),
        label=[describe_action(level) for level in levels],
    )
    if len(taken) <= 12:
        title = ", ".join(action_names(log.action_names, levels.shape[1]))
        figure.legend(loc="outside right upper", title=title, frameon=False)


def _bins(x: Array) -> Array:
    """Equal bins would comb a quantised reading, so few distinct values get a bin each."""
    values = np.unique(x)
    if not 2 <= len(values) <= 80:
        return np.histogram_bin_edges(x, 40)
    middles = (values[1:] + values[:-1]) / 2
    return np.asarray(np.r_[2 * values[0] - middles[0], middles, 2 * values[-1] - middles[-1]])


def _axes(where: Slice, figure: Figure) -> Axes:
    axes = figure.subplots()
    where.label(axes)
    return axes


def _dots(log: Log) -> NDArray[np.intp]:
    return np.random.default_rng(0).permutation(log.origins)[:MAX_DOTS]


def _scatter(axes: Axes, log: Log) -> None:
    axes.plot(*log.states[_dots(log), :2].T, ".", color="black", markersize=2, alpha=0.4)
