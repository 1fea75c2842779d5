"""The pictures of the comparison report."""

from collections.abc import Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from driftrl.baselines.portraits import Curves, Portrait, Sitting
from driftrl.baselines.results import Result, grouped, regrets
from driftrl.datasets.labels import describe_action
from driftrl.envs.checks import Array
from driftrl.evaluation.pages import Picture, picture

LEAST_REGRET = 1e-5  # a logarithmic axis has no place for 0
_MARKERS = "osD^vPX*"


def regret_picture(results: Sequence[Result]) -> Picture:
    caption = (
        "Regret against eta; lower is better. Lines join the means, and small dots are single "
        f"seeds. Regrets below {LEAST_REGRET:g} are drawn at that level."
    )
    return picture(partial(_draw_regret, results), (8.0, 4.6), caption)


def portrait_picture(portraits: Mapping[str, Portrait]) -> Picture:
    """One row for each agent, on one dataset."""
    sitting = next(iter(portraits.values())).sitting
    learnt = {agent: portrait.curves for agent, portrait in portraits.items()}
    if sitting.where.is_line:
        draw, height = partial(_draw_lines, sitting, learnt), 1.55 * len(learnt) + 0.8
        legend = "Coloured lines are learnt, and dashed ones are true."
    else:
        draw, height = partial(_draw_planes, sitting, learnt), 1.9 * len(learnt) + 2.9
        legend = "The top row is true, and sets the colour scale of its column."
    caption = f"v, q and the policy at eta {sitting.eta:g}. {legend} {sitting.where.description}"
    return picture(draw, (9.6, height), caption)


def _draw_regret(results: Sequence[Result], figure: Figure) -> None:
    axes = figure.subplots()
    for i, (agent, own) in enumerate(grouped(results, lambda result: result.agent).items()):
        by_eta = grouped(sorted(own, key=lambda result: result.eta), lambda result: result.eta)
        seeds = {eta: regrets(group) for eta, group in by_eta.items()}
        means = [max(fmean(v), LEAST_REGRET) if v else np.nan for v in seeds.values()]
        axes.plot(list(seeds), means, color=f"C{i}", marker=_MARKERS[i % 8], label=agent)
        for eta, values in seeds.items():
            dots = np.maximum(values, LEAST_REGRET)
            axes.plot(np.full(len(dots), eta), dots, ".", color=f"C{i}", markersize=4, alpha=0.5)
    axes.axhline(1.0, color="grey", linestyle=":", label="random actions")
    axes.set(xscale="log", yscale="log", xlabel="eta, the time between decisions", ylabel="regret")
    axes.set_xticks(sorted({result.eta for result in results}))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right upper", frameon=False)


def _draw_lines(sitting: Sitting, learnt: Mapping[str, Curves], figure: Figure) -> None:
    grid = figure.subplots(len(learnt), 3, sharex=True, squeeze=False)
    x, truth = sitting.where.ticks[0], sitting.truth
    for row, (agent, curves) in zip(grid, learnt.items(), strict=True):
        pairs = (curves.v, truth.v), (curves.q, truth.q), (curves.controls, truth.controls)
        for axes, (own, true) in zip(row, pairs, strict=True):
            if own is None:
                _leave_blank(axes)
                axes.set_yticks([])
                continue
            lines = axes.plot(x, own, linewidth=1.8)
            axes.plot(x, true, color="black", linestyle="--", linewidth=0.9)
            if own is curves.q and not figure.legends:
                labels = [f"q at u = {describe_action(u)}" for u in sitting.shown_controls]
                figure.legend(lines, labels, loc="outside upper center", ncols=5, frameon=False)
        row[0].set_ylabel(agent, fontweight="bold")
    for top, bottom, title in zip(grid[0], grid[-1], ("v", "q", "policy"), strict=True):
        top.set_title(title)
        sitting.where.label(bottom)


def _draw_planes(sitting: Sitting, learnt: Mapping[str, Curves], figure: Figure) -> None:
    rows = [("truth", sitting.truth), *learnt.items()]
    grid = figure.subplots(len(rows), 3, sharex=True, sharey=True)
    policy = "policy" if sitting.truth.controls.shape[1] == 1 else "policy (first control)"
    titles = "v", f"q at u = {describe_action(sitting.shown_controls[-1])}", policy
    for column, (title, style) in enumerate(zip(titles, _styles(sitting), strict=True)):
        for axes, (_, curves) in zip(grid[:, column], rows, strict=True):
            if (values := _panels(curves)[column]) is None:
                _leave_blank(axes)
            else:
                mesh = sitting.where.paint(axes, values, **style)
        figure.colorbar(mesh, ax=grid[0, column], location="top", label=title)
        grid[-1, column].set_xlabel(sitting.where.names[0])
    for axes, (agent, _) in zip(grid[:, 0], rows, strict=True):
        axes.set_ylabel(f"{agent}\n\n{sitting.where.names[1]}")


def _panels(curves: Curves) -> list[Array | None]:
    return [curves.v, None if curves.q is None else curves.q[:, -1], curves.controls[:, 0]]


def _styles(sitting: Sitting) -> list[dict[str, Any]]:
    v, q, _ = map(np.asarray, _panels(sitting.truth))
    low, high = sitting.model.action_range[:, 0]
    return [
        {"cmap": "viridis", "vmin": v.min(), "vmax": v.max()},
        {"cmap": "PuOr_r", "vmin": -abs(q).max(), "vmax": abs(q).max()},
        {"cmap": "coolwarm", "vmin": low, "vmax": high},
    ]


def _leave_blank(axes: Axes) -> None:
    axes.text(0.5, 0.5, "gives no Q", color="grey", ha="center", transform=axes.transAxes)
