"""Reading a log's quirks off the log: its behaviour policy, held actions and sensor noise."""

from dataclasses import replace

import numpy as np
import torch
from gymnasium.spaces import Discrete
from numpy.typing import NDArray
from torch import Tensor

from driftrl.agents.actions import Actions, BoxActions, FewActions, FiniteActions
from driftrl.agents.behaviour import fit_behaviour
from driftrl.agents.sensing import filter_gains, has_sensor_noise, through_filter, without_spikes
from driftrl.agents.transitions import Transitions, correlation
from driftrl.agents.units import Units
from driftrl.datasets import Log, LogFolder
from driftrl.datasets.folder import in_memory
from driftrl.envs.checks import Array

MAX_STATE_DIM = 64
MAX_ACTION_DIM = 64
MAX_ACTIONS = 256


def prepare(
    source: Log | LogFolder,
    seed: int = 0,
    device: str = "cpu",
    degree: int = 2,
    units: Units | None = None,
) -> Transitions:
    """Standardise a log and fit its behaviour policy. `degree` is q's in a lone Box action."""
    log = in_memory(source)
    if log.states.shape[1] > MAX_STATE_DIM:
        raise ValueError(f"states have {log.states.shape[1]} columns; the limit is {MAX_STATE_DIM}")
    actions = _actions(log, degree).to(device)
    log, spikes = without_spikes(log)
    data = Transitions(log, (units or Units.of(log)).to(device), actions, log.origins, seed, spikes)
    if data.sample(1).logged_centre is not None and _persistence(data) > 0.1:
        # The record is of fresh draws, and held actions follow another law given the state.
        data = replace(data, log=replace(log, propensities=None, action_mean=None, action_cov=None))
    data = replace(data, behaviour=fit_behaviour(data))
    data = replace(data, persistence=_persistence(data))
    data = replace(
        data, folder=source if isinstance(source, LogFolder) and source.is_sampled else None
    )
    return through_filter(data, filter_gains(data)) if has_sensor_noise(data) else data


def _persistence(data: Transitions) -> float:
    first, second = data.consecutive(20_000)
    if len(first) < 20:
        return 0.0
    leading = data.actions.groups[0]
    surprises = [(b.terms - b.centre)[:, leading].reshape(-1, 1) for b in (first, second)]
    return float(correlation(*surprises).clamp(0.0, 1.0))


def _actions(log: Log, degree: int) -> Actions:
    space = log.action_space
    if isinstance(space, Discrete):
        if not 2 <= space.n <= MAX_ACTIONS:
            raise ValueError(f"there are {space.n} actions; the agent takes 2 to {MAX_ACTIONS}")
        levels = np.arange(space.n)[:, None] if log.levels is None else log.levels
        return FiniteActions(torch.tensor(levels, dtype=torch.float64))
    if space.shape[0] > MAX_ACTION_DIM:
        raise ValueError(f"actions have {space.shape[0]} columns; the limit is {MAX_ACTION_DIM}")
    actions = np.asarray(log.actions[log.origins], np.float64)
    few = min(8 * space.shape[0], 32)
    if len(np.unique(actions[:: 1 + len(actions) // 2000], axis=0)) <= few:
        points = np.unique(actions, axis=0)
        if 2 <= len(points) <= few:
            return FewActions(_in_float32(points, space.low, space.high))
    low, high = actions.min(0), actions.max(0)
    _refuse_ties(actions[:: 1 + len(actions) // 20_000], np.flatnonzero(high > low))
    near = 0.01 * (high - low)  # the box shrinks to what was tried, unless that is nearly all of it
    low = np.where(low - space.low <= near, space.low, low)
    high = np.where(space.high - high <= near, space.high, high)
    return BoxActions(_in_float32(np.stack([low, high]), space.low, space.high), degree)


def _in_float32(points: Array, low: Array, high: Array) -> Tensor:
    """Box actions are returned as float32, and must not round to a point outside the box."""
    rounded = points.astype(np.float32)
    rounded = np.where(rounded < low, np.nextafter(rounded, np.float32(np.inf)), rounded)
    rounded = np.where(rounded > high, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    return torch.tensor(rounded, dtype=torch.float64)


def _refuse_ties(actions: Array, varying: NDArray[np.intp]) -> None:
    """Columns that only move together leave almost all of the box untried."""
    varying = varying[actions[:, varying].std(0) > 0]
    if len(varying) > 1 and len(actions) > len(varying):
        values, vectors = np.linalg.eigh(np.corrcoef(actions[:, varying].T))
        if values[0] < 1e-4:
            raise ValueError(
                f"action columns {varying[np.abs(vectors[:, 0]) > 0.05].tolist()} are tied by a "
                "linear relation in this log, so it says nothing of moving them apart: describe "
                "the action by columns that vary freely"
            )
