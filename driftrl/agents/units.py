"""Standard units: states with mean 0 and variance 1, rewards of size 1, and time in horizons."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from driftrl.datasets import Log

Array = NDArray[np.float64]

WARP_GAIN = 0.5  # the log likelihood per step that a logarithm must add to be taken


class Units(nn.Module):
    """The map from the user's units to standard ones.

    A coordinate whose steps shrink towards one end, as a stock's or a price's do, is first replaced
    by the logarithm of its distance from that end.
    """

    warp: Tensor  # (3, d) the end, the direction away from it or 0 for no logarithm, and an offset
    state: Tensor  # (2, d) centre and scale
    reward: Tensor  # centre, scale, lowest and highest rate
    time: Tensor  # beta and the mean step

    def __init__(self, warp: Tensor, state: Tensor, reward: Tensor, time: Tensor) -> None:
        super().__init__()
        for name, value in {"warp": warp, "state": state, "reward": reward, "time": time}.items():
            self.register_buffer(name, value)
        self.warped = bool(warp[1].any())

    def forward(self, x: Tensor) -> Tensor:
        if self.warped:
            end, direction, offset = self.warp[0], self.warp[1], self.warp[2]
            x = torch.where(
                direction == 0, x, (((x - end) * direction).clamp_min(0) + offset).log()
            )
        return (x - self.state[0]) / self.state[1]

    @classmethod
    def of(cls, log: Log) -> Units:
        rates = log.rewards[log.origins]
        centre, scale = _moments(rates)
        low, high = float(rates.min()), float(rates.max())
        if log.absorbed.any():  # an absorbed state is worth 0, so the reward's origin must stay
            centre, scale = 0.0, np.sqrt(np.mean(rates**2)) or 1.0
            low, high = min(low, 0.0), max(high, 0.0)
        rows = log.origins[:: 1 + log.n_transitions // 20_000]
        # A larger offset serves where sensor noise blurs the end.
        warps = [_warp(x, rows, 0.05) or _warp(x, rows, 0.2) or (0, 0, 1) for x in log.states.T]
        states = [
            _moments(np.log((x - end) * direction + offset) if direction else x)
            for x, (end, direction, offset) in zip(log.states.T, warps, strict=True)
        ]
        parts = (
            np.transpose(warps),
            np.transpose(states),
            (centre, scale, low, high),
            (log.beta, log.eta),
        )
        return cls(*(torch.tensor(part, dtype=torch.float64) for part in parts))


def _moments(values: Array) -> tuple[float, float]:
    return (values.mean(), values.std()) if np.ptp(values) > 0 else (values[0], 1.0)


def _warp(x: Array, rows: NDArray[np.intp], share: float) -> tuple[float, float, float] | None:
    """The logarithm, if any, that makes the steps most like draws from one normal law.

    Its offset is the distance from the end within which a `share` of the rows lie.
    """
    steps = x[rows + 1] - x[rows]
    best, gain = None, WARP_GAIN
    for end, direction in (x.min(), 1.0), (x.max(), -1.0):
        distance = (x[rows] - end) * direction
        offset = max(np.quantile(distance, share), 1e-3 * distance.mean())
        if len(rows) >= 200 and offset > 0 and steps.any():
            warped = np.log1p(direction * steps / (distance + offset))
            found = np.log(steps @ steps / (warped @ warped)) / 2 - np.log(distance + offset).mean()
            if found > gain:
                best, gain = (end, direction, offset), found
    return best
