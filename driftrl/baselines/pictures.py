"""Pictures of each learner's v, q and policy, beside the true ones."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driftrl.baselines.portraits import Curves, Sitting
from driftrl.datasets.labels import describe_action
from driftrl.envs.checks import Array
from driftrl.evaluation.pages import Picture, picture


def portrait_picture(sitting: Sitting, learnt: Mapping[str, Curves]) -> Picture:
    """One row for each agent, on one dataset."""
    if sitting.where.is_line:
        draw, height = partial(_draw_lines, sitting, learnt), 1.55 * len(learnt) + 0.8
        legend = "Coloured lines are learnt, and dashed ones are true."
    else:
        draw, height = partial(_draw_planes, sitting, learnt), 1.9 * len(learnt) + 2.9
        legend = "The top row is true, and sets the colour scale of its column."
    caption = f"v, q and the policy at eta {sitting.eta:g}. {legend} {sitting.where.description}"
    return picture(draw, (9.6, height), caption)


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
