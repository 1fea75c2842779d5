"""Regret against eta, against data and against time, drawn on axes that the caller supplies."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from driftrl.baselines.aggregates import geometric_mean, seconds
from driftrl.baselines.results import Result, grouped

_MARKERS = "osD^vPX*h"
_COLOURS = [colormaps["tab20"](i) for i in (*range(0, 20, 2), *range(1, 20, 2))]


class Charts:
    """Each agent keeps one look in every chart. Bars are 95% bootstrap intervals over seeds."""

    def __init__(self, results: Sequence[Result]) -> None:
        self._styles: dict[str, dict[str, Any]] = {
            name: {
                "label": name,
                "color": _COLOURS[i % len(_COLOURS)],
                "marker": _MARKERS[i % len(_MARKERS)],
                "linestyle": "--" if own[0].online else "-",
                "linewidth": 1.3 if i else 2.8,
                "elinewidth": 0.8,
                "markersize": 5,
            }
            for i, (name, own) in enumerate(grouped(results, lambda result: result.name).items())
        }

    def against_eta(self, axes: Axes, results: Sequence[Result]) -> None:
        self.against(axes, results, lambda result: result.eta, "eta, the time between decisions")

    def against_data(self, axes: Axes, results: Sequence[Result]) -> None:
        self.against(axes, results, lambda result: result.runs, "runs in the log")

    def against(
        self, axes: Axes, results: Sequence[Result], x: Callable[[Result], float], label: str
    ) -> None:
        for name, own in grouped(results, lambda result: result.name).items():
            groups = grouped(sorted(own, key=x), x)
            self._draw(axes, name, list(groups), list(groups.values()))
        _finish(axes, label)
        axes.set_xticks(sorted(set(map(x, results))))

    def against_time(self, axes: Axes, results: Sequence[Result]) -> None:
        for name, own in grouped(results, lambda result: result.name).items():
            self._draw(axes, name, [geometric_mean(own, seconds).value], [own])
        _finish(axes, "CPU seconds for a fit")

    def _draw(self, axes: Axes, name: str, x: list[float], groups: list[list[Result]]) -> None:
        value, low, high = np.transpose(
            [(m.value, m.low, m.high) for m in map(geometric_mean, groups)]
        )
        axes.errorbar(x, value, np.clip([value - low, high - value], 0, None), **self._styles[name])

    def legend(self, figure: Figure) -> None:
        drawn: dict[Any, Any] = {
            bars.get_label(): bars for axes in figure.axes for bars in axes.containers
        }
        names = [name for name in self._styles if name in drawn]
        figure.legend(
            [drawn[name] for name in names], names, loc="outside right upper", frameon=False
        )


def _finish(axes: Axes, label: str) -> None:
    axes.axhline(1.0, color="grey", linestyle=":")
    axes.set(xscale="log", yscale="log", xlabel=label, ylabel="regret")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.25)
