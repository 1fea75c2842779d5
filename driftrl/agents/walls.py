"""Finding the walls that a logged state never crosses."""

import torch
from torch import Tensor, nn

from driftrl.agents.transitions import Batch


class Layers(nn.Module):
    """Boundary layers: within a step's reach of a wall, the wall bends the step's moments."""

    axes: Tensor
    walls: Tensor
    slopes: Tensor

    def __init__(self, axes: Tensor, walls: Tensor, slopes: Tensor) -> None:
        super().__init__()
        for name, value in {"axes": axes, "walls": walls, "slopes": slopes}.items():
            self.register_buffer(name, value)

    def forward(self, z: Tensor) -> Tensor:
        reach = ((z[:, self.axes] - self.walls) * self.slopes).clamp(0.0, 8.0)
        crossing = torch.special.ndtr(-reach)
        push = torch.exp(-reach * reach / 2) * 0.3989423 - reach * crossing
        return torch.cat([crossing, push, reach * push], dim=1)

    @staticmethod
    def crossings(columns: slice) -> slice:
        """Of this block's columns, those that hold the chance of crossing each wall."""
        return slice(columns.start, columns.start + (columns.stop - columns.start) // 3)

    @classmethod
    def find(cls, batch: Batch) -> list[Layers]:
        """A wall is an extreme where rows crowd and yet move: a free path only grazes its own."""
        squares = batch.increment.square().repeat(1, 2)
        step = squares.mean(0).sqrt()
        sides = torch.cat([batch.reading, -batch.reading], dim=1)
        walls = sides.amin(0)
        lasting = squares
        if batch.data.lagged:  # the furthest reading overshoots a wall by some 3 sensor errors
            echo = (batch.anchor.increment * batch.increment).mean(0).repeat(2)
            walls += 3 * (-echo).clamp_min(0.0).sqrt()
            lasting = squares + 2 * echo  # the sensor moves even where the state is stuck
        near = sides - walls < step / 2
        lively = (lasting * near).sum(0) > 0.1 * lasting.mean(0) * near.sum(0)
        found, dim = ((near.sum(0) >= 30) & lively).nonzero()[:, 0], batch.z.shape[1]
        sign = torch.where(found < dim, 1.0, -1.0)
        return [cls(found % dim, sign * walls[found], sign / step[found])] if len(found) else []
