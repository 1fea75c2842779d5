"""Choosing, from the log alone, the features and the source of moments for a fit."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from driftrl.agents.actions import FewActions
from driftrl.agents.config import SobolevConfig
from driftrl.agents.dynamics import fit_model
from driftrl.agents.features import Basis, FunctionClass, Kernel, check_size
from driftrl.agents.preparation import prepare
from driftrl.agents.sampled import PrintedMoments, SampledMoments, SplitMoments, Sums
from driftrl.agents.selection import choose, make_basis
from driftrl.agents.solver import Moments
from driftrl.agents.transitions import Transitions
from driftrl.datasets import Log, LogFolder
from driftrl.datasets.folder import in_memory


@dataclass(frozen=True)
class Plan:
    data: Transitions
    features: FunctionClass
    basis: Basis
    moments: Moments
    kind: str
    notes: list[str]


def plan_fit(log: Log | LogFolder, config: SobolevConfig, device: str = "cpu") -> Plan:
    if config.features:
        _check_room(config.features, in_memory(log))
    if not config.variance_reduction:
        return _model_free(prepare(log, config.seed, device), config)
    if reason := _beyond_the_model(in_memory(log)):
        plan = _model_free(prepare(log, config.seed, device), config)
        return replace(plan, notes=[*plan.notes, f"{reason}, so the fit is model-free."])
    data, dynamics = fit_model(log, config.seed, device)
    return Plan(data, *choose(data, dynamics, config), "denoised", _notes(data))


def _check_room(features: FunctionClass, log: Log) -> None:
    """Refuse too large a class before any work on the log."""
    z = torch.randn(2, log.states.shape[1], generator=torch.Generator(), dtype=torch.float64)
    for candidate in features.candidates(z.shape[1]):
        check_size(candidate, Basis(candidate.create(z, torch.Generator()), z)(z).shape[1])


def _beyond_the_model(log: Log) -> str | None:
    """Why a smooth model cannot describe how this log's runs end, if it cannot."""
    last = log.absorbing_origins
    if not len(last):
        return None
    if (log.states[last] == log.states[last + 1]).all():
        return "The log does not show where runs were absorbed"
    usual = log.rewards[np.delete(log.origins, np.searchsorted(log.origins, last))]
    if len(usual) and np.mean(np.abs(log.rewards[last] - np.median(usual)) > np.ptp(usual)) > 0.05:
        return "Absorption carries a reward of its own"
    return None


def model_free_features(data: Transitions) -> FunctionClass:
    """A kernel that narrows as the log grows: sampled residuals are too noisy to choose by."""
    dim = data.log.states.shape[1]
    width = np.clip(0.65 * (500 / data.duration) ** (1 / (4 + 2 * dim)), 0.3, 1.0)
    return Kernel(round(float(width), 2), {1: 20, 2: 80}.get(dim, 100))


def _model_free(data: Transitions, config: SobolevConfig) -> Plan:
    dim = data.log.states.shape[1]
    features = config.features.candidates(dim)[0] if config.features else model_free_features(data)
    basis = make_basis(features, data)
    sums = Sums(data, basis, config.n_states)
    moments: Moments
    if config.alpha is None:
        moments = SampledMoments(sums, config.ridge)
    elif config.split_iterations is None:
        moments = PrintedMoments(sums, config.ridge)
    else:
        parts = [replace(sums, data=part) for part in _split(data, 2 * config.split_iterations)]
        moments = SplitMoments(parts, config.ridge)
    kind = "sampled" if config.alpha is None else "printed"
    return Plan(data, features, basis, moments, kind, _notes(data))


def _split(data: Transitions, count: int) -> list[Transitions]:
    """Disjoint sets of whole runs."""
    if data.folder:
        raise ValueError("sample splitting needs a log that is in memory, not a folder")
    episode = np.searchsorted(data.log.offsets, data.rows, side="right")
    runs, run = np.unique(episode, return_inverse=True)
    if len(runs) < count:
        raise ValueError(f"sample splitting needs {count} runs, and the log has {len(runs)}")
    return [replace(data, rows=data.rows[run % count == i]) for i in range(count)]


def _notes(data: Transitions) -> list[str]:
    notes = []
    if data.spikes:
        notes.append(
            f"{data.spikes} lone spike(s) in the states were replaced by their neighbours' mean."
        )
    if isinstance(data.actions, FewActions):
        notes.append(
            f"The policy keeps to the {len(data.actions.points)} points of the box that were tried."
        )
    if data.lagged:
        notes.append("The states carry sensor noise, so increments were tested one row back.")
    if data.persistence > 0.1:
        notes.append(f"Actions are held for about {1 / max(1 - data.persistence, 1e-6):.0f} rows.")
    if unlogged := data.log.unlogged_actions:
        notes.append(f"Actions {list(unlogged)} were never logged, and are never chosen.")
    return notes
