"""Conversion to and from Minari, which is an extra."""

import warnings
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from driftrl.datasets.arrays import log_from_arrays
from driftrl.datasets.log import BEHAVIOUR_COLUMNS, Log
from driftrl.datasets.storage import FORMAT_VERSION, check_version, checked, describe, restore
from driftrl.envs.checks import positive

_KEY = "driftrl"  # of our entry in Minari's metadata
_INFOS = ("steps", *BEHAVIOUR_COLUMNS)


def log_to_minari(log: Log, dataset_id: str, **metadata: Any) -> Any:
    """Write a local Minari dataset, and return it.

    Rewards are step * rate. Steps and propensities go into the infos, and beta and the levels into
    the metadata. Other keywords, such as `author`, go to `minari.create_dataset_from_buffers`.
    """
    minari, space = _minari(), log.action_space
    if isinstance(space, Box):
        space = Box(space.low.astype(float), space.high.astype(float), dtype=np.float64)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*None", UserWarning)  # one for each optional field
        dataset = minari.create_dataset_from_buffers(
            dataset_id,
            [_episode(minari, log, i) for i in range(log.n_episodes)],
            observation_space=Box(-np.inf, np.inf, log.states.shape[1:], np.float64),
            action_space=space,
            **metadata,
        )
    levels = None if log.levels is None else log.levels.tolist()
    details = {**describe(log), "levels": levels, "format_version": FORMAT_VERSION}
    dataset.storage.update_metadata({_KEY: details})
    return dataset


def log_from_minari(dataset: Any, *, beta: float | None = None, eta: float | None = None) -> Log:
    """Read a MinariDataset, or the local one with this id. Nothing is downloaded.

    One that `to_minari` wrote carries its own beta and steps. Any other needs `beta` and `eta`,
    and its rewards are read as eta * rate.
    """
    if isinstance(dataset, str):
        dataset = _minari().load_dataset(dataset, download=False)
    if not isinstance(dataset.observation_space, Box):
        raise ValueError(f"observations must be a Box, got {dataset.observation_space}")
    if not (episodes := list(dataset.iterate_episodes())):
        raise ValueError("the dataset is empty: it holds no episode")
    if details := dataset.storage.metadata.get(_KEY):
        return _ours(episodes, details).confirm(beta, eta)
    if beta is None or eta is None:
        raise ValueError("this Minari dataset does not record beta and eta: state both")
    states, actions, rewards, offsets, absorbed = _flatten(episodes)
    log = log_from_arrays(
        states,
        actions,
        rewards / positive("eta", eta),
        beta=beta,
        eta=eta,
        action_space=dataset.action_space,
        episodes=np.repeat(np.arange(len(episodes)), np.diff(offsets)),
        terminals=np.isin(np.arange(len(states)), offsets[1:][absorbed] - 1),
    )
    return replace(log, provenance={"source": dataset.id})


def _episode(minari: ModuleType, log: Log, index: int) -> Any:
    first, last = log.offsets[index], log.offsets[index + 1] - 1
    acted, rows = slice(first, last), slice(first, last + 1)
    ends = np.arange(first, last) == last - 1
    columns = {name: getattr(log, name) for name in _INFOS}
    return minari.data_collector.EpisodeBuffer(
        observations=log.states[rows],
        actions=log.actions[acted],
        rewards=log.rewards[acted] * log.steps[acted],
        terminations=ends & log.absorbed[index],
        truncations=ends & ~log.absorbed[index],
        infos={name: column[rows] for name, column in columns.items() if column is not None},
    )


def _flatten(episodes: list[Any]) -> tuple[NDArray[Any], ...]:
    """States, actions, rewards, offsets and absorptions, with a final row for each episode."""
    return (
        np.concatenate([e.observations for e in episodes]),
        np.concatenate([part for e in episodes for part in (e.actions, e.actions[-1:])]),
        np.concatenate([part for e in episodes for part in (e.rewards, [0.0])]),
        np.cumsum([0, *(len(e.observations) for e in episodes)]),
        np.array([e.terminations[-1] for e in episodes], bool),
    )


def _ours(episodes: list[Any], details: dict[str, Any]) -> Log:
    check_version(details["format_version"])
    states, actions, rewards, offsets, absorbed = _flatten(episodes)
    known = [name for name in _INFOS if name in episodes[0].infos]
    infos: dict[str, Any] = {n: np.concatenate([e.infos[n] for e in episodes]) for n in known}
    rates = np.divide(rewards, infos["steps"], out=np.zeros(len(states)), where=infos["steps"] > 0)
    levels = None if details["levels"] is None else np.array(details["levels"])
    rest: dict[str, Any] = {
        "offsets": offsets,
        "absorbed": absorbed,
        "levels": levels,
        **infos,
        **restore(details),
    }
    return checked(Log(states, actions, rates, **rest))


def _minari() -> ModuleType:
    try:
        import minari
    except ImportError as error:
        raise ImportError("this needs Minari: pip install 'driftrl[minari]'") from error
    module: ModuleType = minari
    return module
