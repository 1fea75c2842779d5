"""The flat table of observations that every learner reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Log:
    """One row per observation time, with episodes laid end to end.

    Row k holds the state, the action then taken and the reward rate. The last row of an episode
    only supplies the final state: its action is a valid filler, and its reward and step are 0.
    """

    states: NDArray[np.float64]  # (n, d)
    actions: NDArray[np.int64] | NDArray[np.float64]  # (n,) indices, or (n, m) for a Box
    rewards: NDArray[np.float64]  # (n,) rates
    steps: NDArray[np.float64]  # (n,) time to the next row
    offsets: NDArray[np.int64]  # (episodes + 1,) episode i is rows offsets[i]:offsets[i + 1]
    absorbed: NDArray[np.bool_]  # (episodes,) whether the final state absorbs
    beta: float
    action_space: Discrete | Box
    propensities: NDArray[np.float64] | None = None  # (n, n_actions)
    action_mean: NDArray[np.float64] | None = None  # (n, m)
    action_cov: NDArray[np.float64] | None = None  # (n, m, m)
    levels: NDArray[np.float64] | None = None  # (n_actions, m) what each index stands for
    state_names: tuple[str, ...] | None = None
    action_names: tuple[str, ...] | None = None

    @cached_property
    def origins(self) -> NDArray[np.intp]:
        """The rows k that start a transition, which ends at row k + 1."""
        return np.flatnonzero(self.steps)

    @cached_property
    def eta(self) -> float:
        """The mean step."""
        return float(self.steps.sum() / len(self.origins))
