"""The Log behind any d3rlpy dataset."""

from typing import Any

import numpy as np
from d3rlpy.constants import ActionSpace
from d3rlpy.dataset import ReplayBufferBase
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from driftrl.datasets import checks
from driftrl.datasets.arrays import log_from_arrays
from driftrl.datasets.dataset import DiffusionDataset
from driftrl.datasets.folder import LogFolder
from driftrl.datasets.log import Log
from driftrl.envs.checks import finite, positive


def as_log(
    dataset: ReplayBufferBase | Log,
    beta: float | None = None,
    eta: float | None = None,
    action_space: Discrete | Box | None = None,
) -> Log:
    """The flat table of a dataset, ours or a plain d3rlpy one.

    Ours carries beta, eta and the action space, and any that are given must agree with it. A plain
    one needs beta and eta, and its rewards are read as eta * rate. Without `action_space`, its
    Box is the range of the logged actions.
    """
    if isinstance(dataset, DiffusionDataset):
        dataset = dataset.log
    if isinstance(dataset, Log):
        return dataset.confirm(beta, eta, action_space)
    if isinstance(dataset, LogFolder):
        raise TypeError("a folder is not held in memory: pass its `sample` here")
    if not isinstance(dataset, ReplayBufferBase):
        raise TypeError(
            "expected a dataset from collect, from_arrays, read_log or load, or a d3rlpy "
            f"ReplayBuffer, got {type(dataset).__name__}"
        )
    if beta is None or eta is None:
        raise ValueError(
            "a plain d3rlpy dataset does not record its discount rate or time step: state beta "
            "and eta in the config or the call, or build it with driftrl.datasets.from_arrays"
        )
    return _flatten(dataset, beta, positive("eta", eta), action_space)


def _flatten(
    dataset: ReplayBufferBase, beta: float, eta: float, space: Discrete | Box | None
) -> Log:
    episodes = dataset.episodes
    if not episodes:
        raise ValueError("the dataset is empty: it holds no episode")
    if not isinstance(episodes[0].observations, np.ndarray):
        raise ValueError("observations must be one array of shape (n, d), not a tuple of arrays")
    sizes = np.array([episode.size() for episode in episodes])
    terminated = np.array([episode.terminated for episode in episodes], bool)
    # A terminated episode has no final state, so its last row is repeated as the absorbed one.
    repeats = np.ones(sizes.sum(), np.intp)
    repeats[np.cumsum(sizes)[terminated] - 1] = 2
    states, actions, rewards = (
        _column(dataset, name, len(repeats)) for name in ("observations", "actions", "rewards")
    )
    if space is None:
        space = _guess_space(dataset, actions)
    shape = (len(actions), *(space.shape or ()))
    checks.check_actions(checks.shaped("actions", actions, shape), space)
    terminals = np.zeros(repeats.sum(), bool)
    terminals[np.cumsum(sizes + terminated)[terminated] - 1] = True
    return log_from_arrays(
        states.repeat(repeats, axis=0),
        actions.repeat(repeats, axis=0),
        rewards.repeat(repeats, axis=0) / eta,
        beta=beta,
        eta=eta,
        action_space=space,
        episodes=np.repeat(np.arange(len(sizes)), sizes + terminated),
        terminals=terminals,
    )


def _column(dataset: ReplayBufferBase, name: str, rows: int) -> NDArray[Any]:
    """A column of all episodes, checked before any row is repeated so that errors count right."""
    column = np.concatenate([getattr(episode, name) for episode in dataset.episodes], dtype=float)
    if len(column) != rows:
        raise ValueError(f"the dataset has {rows} actions but {len(column)} {name}")
    return finite(name, column)


def _guess_space(dataset: ReplayBufferBase, actions: NDArray[np.float64]) -> Discrete | Box:
    info = dataset.dataset_info
    if info.action_space == ActionSpace.DISCRETE:
        return Discrete(max(info.action_size, 1))
    low, high = actions.min(axis=0), actions.max(axis=0)
    high = np.where(high > low, high, low + 1 + np.abs(low))  # a Box cannot be flat
    return Box(low, high, dtype=np.float64)
