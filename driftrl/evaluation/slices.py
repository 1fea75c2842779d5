"""A line or a plane through the logged states, on which functions are drawn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh

from driftrl.agents.table import grid_points
from driftrl.datasets import Log
from driftrl.datasets.labels import state_names
from driftrl.envs.checks import Array


@dataclass(frozen=True)
class Slice:
    """A grid over the first one or two coordinates, with any others held at their medians."""

    ticks: list[Array]
    held: Array
    names: tuple[str, ...]

    @classmethod
    def through(cls, log: Log, trim: float = 0.0) -> Slice:
        """Span the logged states, less a share `trim` at each end."""
        low, middle, high = np.quantile(log.states, [trim, 0.5, 1 - trim], axis=0)
        size = 241 if len(low) == 1 else 51
        ticks = [np.linspace(*ends, size) for ends in zip(low[:2], high[:2], strict=True)]
        return cls(ticks, middle[2:], state_names(log.state_names, len(low)))

    @property
    def is_line(self) -> bool:
        return len(self.ticks) == 1

    @property
    def points(self) -> Array:
        """(n, d) states; the last drawn coordinate varies fastest."""
        grid = grid_points(self.ticks)
        return np.column_stack([grid, np.tile(self.held, (len(grid), 1))])

    @property
    def description(self) -> str:
        drawn = f"Drawn against {' and '.join(self.names[:2])}"
        if not len(self.held):
            return f"{drawn}."
        held = ", ".join(f"{n} = {x:.4g}" for n, x in zip(self.names[2:], self.held, strict=True))
        return f"{drawn}, with the other states at their medians ({held})."

    def paint(self, axes: Axes, values: Array, **style: Any) -> QuadMesh:
        """Colour the plane by a value at each point."""
        across, up = self.ticks
        return axes.pcolormesh(across, up, values.reshape(len(across), len(up)).T, **style)

    def label(self, axes: Axes) -> None:
        axes.set_xlabel(self.names[0])
        if not self.is_line:
            axes.set_ylabel(self.names[1])
