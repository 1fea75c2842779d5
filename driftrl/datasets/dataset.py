"""A Log, presented to d3rlpy as an MDPDataset."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from d3rlpy.constants import ActionSpace
from d3rlpy.dataset import (
    BasicTrajectorySlicer,
    BasicTransitionPicker,
    DatasetInfo,
    Episode,
    EpisodeBase,
    MDPDataset,
    Signature,
    Transition,
)
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from driftrl.datasets.log import Log
from driftrl.datasets.minari import log_to_minari
from driftrl.datasets.storage import save_log
from driftrl.datasets.summary import ReadingSummary
from driftrl.datasets.tables.writing import write_table


class DiffusionDataset(MDPDataset):
    """A read-only MDPDataset that also knows its time steps, discount rate and behaviour policy.

    Its episodes are views of `log`, with rewards of step * rate, so a stock algorithm given
    `gamma=dataset.gamma` solves the same problem as ours. A transition's `interval` is its step
    in units of the mean step, which gives each its own discount.
    """

    def __init__(self, log: Log) -> None:
        # The inherited constructors make a tuple per transition and draw from NumPy's global
        # generator, so the four parts that the inherited methods read are set here.
        self.log = log
        self._buffer = _LogBuffer(log)
        self._transition_picker = _TimedPicker()
        self._trajectory_slicer = BasicTrajectorySlicer()
        self._dataset_info = _describe(log)

    @property
    def beta(self) -> float:
        """The discount rate, per unit of time."""
        return self.log.beta

    @property
    def eta(self) -> float:
        """The mean step."""
        return self.log.eta

    @property
    def gamma(self) -> float:
        """The discount over a mean step, exp(-beta eta)."""
        return float(np.exp(-self.beta * self.eta))

    @property
    def action_space(self) -> Discrete | Box:
        """The Gymnasium space; d3rlpy's own description is in `dataset_info`."""
        return self.log.action_space

    @property
    def levels(self) -> NDArray[np.float64] | None:
        """What each discrete action stands for, (n_actions, m)."""
        return self.log.levels

    @property
    def propensities(self) -> NDArray[np.float64] | None:
        """The behaviour policy's probabilities in each row, (n, n_actions), where known."""
        return self.log.propensities

    @property
    def summary(self) -> ReadingSummary | None:
        """What `read_log` found in the table."""
        return self.log.summary

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an HDF5 file for `load`. A failure leaves any old file whole."""
        save_log(self.log, path)

    def to_table(self, path: str | os.PathLike[str]) -> None:
        """Write a .csv or .parquet table for `read_log`, without beta or the propensities."""
        write_table(self.log, path)

    def to_minari(self, dataset_id: str, **metadata: Any) -> Any:
        """Write and return a local Minari dataset; keywords such as `author` go to Minari."""
        return log_to_minari(self.log, dataset_id, **metadata)

    def size(self) -> int:
        return self.log.n_episodes

    def append(self, *args: Any, **kwargs: Any) -> NoReturn:
        _refuse_to_grow()

    append_episode = clip_episode = append

    def __repr__(self) -> str:
        return (
            f"DiffusionDataset({self.transition_count:,} transitions, {self.size():,} episodes, "
            f"eta={self.eta:g}, beta={self.beta:g}, actions={self.action_space})"
        )


@dataclass(frozen=True)
class _TimedEpisode(Episode):
    steps: NDArray[np.float64]
    eta: float

    def __len__(self) -> int:
        # d3rlpy's evaluators count windows of 1,024 transitions by `len`. Counting the final row
        # too would hand them an empty window, and a crash, at 1,025 rows.
        return self.transition_count


class _TimedPicker(BasicTransitionPicker):
    def __call__(self, episode: EpisodeBase, index: int) -> Transition:
        transition = super().__call__(episode, index)
        if not isinstance(episode, _TimedEpisode) or episode.steps[index] == episode.eta:
            return transition
        return replace(transition, interval=episode.steps[index] / episode.eta)


class _LogBuffer:
    """d3rlpy's buffer protocol, indexed by episode offsets."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._first_transitions = log.offsets - np.arange(len(log.offsets))

    @cached_property
    def episodes(self) -> list[EpisodeBase]:
        log = self._log
        actions: NDArray[Any] = log.actions.reshape(len(log.actions), -1)
        rewards: NDArray[Any] = (log.rewards * log.steps)[:, None]
        # To d3rlpy, a terminated episode has no row for its final state.
        stops = log.offsets[1:] - log.absorbed
        return [
            _TimedEpisode(
                log.states[rows], actions[rows], rewards[rows], ends, log.steps[rows], log.eta
            )
            for rows, ends in zip(
                map(slice, log.offsets[:-1], stops, strict=True), log.absorbed.tolist(), strict=True
            )
        ]

    @property
    def transition_count(self) -> int:
        return self._log.n_transitions

    def __len__(self) -> int:
        return self.transition_count

    def __getitem__(self, index: int) -> tuple[EpisodeBase, int]:
        index = range(self.transition_count)[index]
        episode = self._first_transitions.searchsorted(index, side="right") - 1
        return self.episodes[episode], int(index - self._first_transitions[episode])

    def append(self, episode: EpisodeBase, index: int) -> None:
        _refuse_to_grow()


def _refuse_to_grow() -> NoReturn:
    raise TypeError("a DiffusionDataset is read-only: make a new one with from_arrays")


def _describe(log: Log) -> DatasetInfo:
    space = log.action_space
    return DatasetInfo(
        observation_signature=Signature([log.states.dtype], [log.states.shape[1:]]),
        action_signature=Signature([log.actions.dtype], [space.shape or (1,)]),
        reward_signature=Signature([log.rewards.dtype], [(1,)]),
        action_space=ActionSpace.CONTINUOUS if isinstance(space, Box) else ActionSpace.DISCRETE,
        action_size=space.shape[0] if isinstance(space, Box) else int(space.n),
    )
