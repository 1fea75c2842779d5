"""How a real rig departs from the paper's protocol."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftrl.datasets.checks import numbers
from driftrl.envs.checks import Array, positive


@dataclass(frozen=True)
class Rig:
    """A sensor, a clock and an actuator. The options are described at `collect`."""

    sensor_noise: Array  # (d,)
    quantum: Array  # (d,)
    jitter: float
    hold: float | None
    reacts_to_reading: bool

    def __post_init__(self) -> None:
        if not 0 <= self.jitter < 1:
            raise ValueError(f"jitter must be at least 0 and below 1, got {self.jitter}")
        if self.hold is not None:
            positive("hold", self.hold)

    @cached_property
    def exact(self) -> bool:
        """Whether the reading is the state."""
        return not (self.sensor_noise.any() or self.quantum.any())

    def read(self, x: Array, rng: np.random.Generator) -> Array:
        reading = x + self.sensor_noise * rng.standard_normal(x.shape)
        quantum = self.quantum[self._rounded]
        if len(quantum):
            reading[:, self._rounded] = np.rint(reading[:, self._rounded] / quantum) * quantum
        return reading

    @cached_property
    def _rounded(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.quantum)


def per_coordinate(name: str, value: ArrayLike, dim: int) -> Array:
    """A size for each coordinate of the state, from one or from `dim` numbers."""
    sizes = numbers(name, value)
    if sizes.shape not in ((), (1,), (dim,)) or not np.all((sizes >= 0) & (sizes < np.inf)):
        raise ValueError(f"{name} must be one or {dim} finite number(s), at least 0, got {sizes}")
    return np.full(dim, sizes)
