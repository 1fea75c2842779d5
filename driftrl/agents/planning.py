"""Choosing, from the log alone, the features and the source of moments for a fit."""

import math
from dataclasses import dataclass, replace

import numpy as np

from driftrl.agents.config import SobolevConfig
from driftrl.agents.denoised import DenoisedMoments
from driftrl.agents.dynamics import fit_dynamics
from driftrl.agents.features import Basis, FunctionClass, Kernel, Polynomial
from driftrl.agents.generator import LocalModel
from driftrl.agents.preparation import prepare
from driftrl.agents.sampled import PrintedMoments, SampledMoments, SplitMoments, Sums
from driftrl.agents.solver import DivergenceError, Moments, Solver
from driftrl.agents.transitions import Transitions
from driftrl.datasets import Log


@dataclass(frozen=True)
class Plan:
    data: Transitions
    features: FunctionClass
    basis: Basis
    moments: Moments
    kind: str
    notes: list[str]


def plan_fit(log: Log, config: SobolevConfig, device: str = "cpu") -> Plan:
    data = prepare(log, config.seed, device, degree=4 if config.variance_reduction else 2)
    return (_denoised if config.variance_reduction else _model_free)(data, config)


def make_basis(features: FunctionClass, data: Transitions) -> Basis:
    states = data.sample(10_000).z
    return Basis(features.create(states, data.generator()), states)


def model_free_features(data: Transitions) -> FunctionClass:
    dim = data.log.states.shape[1]
    return Kernel(0.65, {1: 20, 2: 80}.get(dim, 100))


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
    episode = np.searchsorted(data.log.offsets, data.rows, side="right")
    runs, run = np.unique(episode, return_inverse=True)
    if len(runs) < count:
        raise ValueError(f"sample splitting needs {count} runs, and the log has {len(runs)}")
    return [replace(data, rows=data.rows[run % count == i]) for i in range(count)]


SCORES: list[float] = []


def _denoised(data: Transitions, config: SobolevConfig) -> Plan:
    dim = data.log.states.shape[1]
    dynamics = fit_dynamics(data)
    given = config.features
    candidates = given.candidates(dim) if given else [Polynomial(2), *Kernel().candidates(dim)]
    trial = LocalModel(dynamics, data.sample(config.n_states // 2))

    def misfit(features: FunctionClass) -> float:
        moments = DenoisedMoments(trial, make_basis(features, data), held_out=True)
        try:
            best = Solver(moments, limit=15).run()
        except DivergenceError:
            return math.inf
        return moments.misfit(best.theta, best.weights)

    features = min(candidates, key=misfit) if len(candidates) > 1 else candidates[0]
    basis = make_basis(features, data)
    moments = DenoisedMoments(LocalModel(dynamics, data.sample(config.n_states)), basis)
    return Plan(data, features, basis, moments, "denoised", _notes(data))


def _notes(data: Transitions) -> list[str]:
    notes = []
    if data.lagged:
        notes.append("The states carry sensor noise, so increments were tested one row back.")
    if data.persistence > 0.1:
        notes.append(f"Actions are held for about {1 / max(1 - data.persistence, 1e-6):.0f} rows.")
    if unlogged := data.log.unlogged_actions:
        notes.append(f"Actions {list(unlogged)} were never logged, and are never chosen.")
    return notes
