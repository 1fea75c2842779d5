"""The default's choices: the function class, and the states at which the equation must hold."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from driftrl.agents.config import SobolevConfig
from driftrl.agents.denoised import DenoisedMoments
from driftrl.agents.dynamics import Dynamics
from driftrl.agents.features import Basis, FunctionClass, Kernel, Polynomial
from driftrl.agents.generator import LocalModel
from driftrl.agents.neural import Neural, Trainer
from driftrl.agents.reach import reached
from driftrl.agents.solver import DivergenceError, Solver
from driftrl.agents.transitions import Transitions

# Mean absolute Bellman residuals, in standard deviations of the reward. Below the first two, no
# richer class is tried: the bar is higher in few dimensions, where trials are cheap.
RESOLVED = {1: 0.0, 2: 0.004, 3: 0.004}
RESOLVED_ABOVE = 0.03
ROUGH = 0.02  # above this, v has features that the class cannot follow


def make_basis(
    features: FunctionClass,
    data: Transitions,
    dynamics: Dynamics | None = None,
    states: Tensor | None = None,
) -> Basis:
    """The class's features, placed on `states` or else on the log's, and trained if neural."""
    states = data.sample(10_000).z if states is None else states
    basis = Basis(features.create(states, data.generator()), states)
    if isinstance(features, Neural):
        with torch.enable_grad():
            Trainer(data, dynamics).train(basis.blocks[-1], features.n_steps)
    return basis.requires_grad_(False)


@dataclass(frozen=True)
class Trial:
    """A short fit on four fifths of some states, and its Bellman residual on the others."""

    features: FunctionClass
    basis: Basis
    weights: Tensor
    misfit: float

    @classmethod
    def run(cls, features: FunctionClass, model: LocalModel) -> Trial:
        basis = make_basis(features, model.batch.data, model.dynamics, model.z)
        moments = DenoisedMoments(model, basis, held_out=True)
        solver = Solver(moments, limit=9, tolerance=1e-3)
        try:
            best = solver.run()
        except DivergenceError:
            return cls(features, basis, solver.best.weights, math.inf)
        return cls(features, basis, best.weights, moments.misfit(best.theta, best.weights))


def choose(
    data: Transitions, dynamics: Dynamics, config: SobolevConfig
) -> tuple[FunctionClass, Basis, DenoisedMoments]:
    """Try the classes from the simplest up, and set the full equation for the best."""
    dim, n = data.log.states.shape[1], config.n_states
    few = data.covering(n // 3 if dim <= 3 else n // 2)[0]
    pushed = _pushed(dynamics, data, n // 6)
    model = LocalModel(dynamics, few, pushed)
    best = _best_trial(model, config.features)
    if pushed is None or best.misfit < ROUGH or isinstance(best.features, Neural):
        model = LocalModel(dynamics, data.covering(n)[0], pushed)
        return best.features, best.basis, DenoisedMoments(model, best.basis)

    def greedy(z: Tensor) -> Tensor:
        assert data.behaviour is not None
        h = best.basis(z) @ best.weights
        return data.actions.terms(data.actions.best(h, data.behaviour.support(z)))

    # Spend the features where the policy goes.
    model = LocalModel(
        dynamics, few, torch.cat([pushed, reached(dynamics, few, greedy, 1.0, n // 4)])
    )
    basis = make_basis(best.features, data, dynamics, model.z)
    return best.features, basis, DenoisedMoments(model, basis)


def _best_trial(model: LocalModel, given: FunctionClass | None) -> Trial:
    dim = model.z.shape[1]
    ladder = given.candidates(dim) if given else [Polynomial(2), *Kernel().candidates(dim)]
    trials: list[Trial] = []
    for features in ladder:
        trials.append(Trial.run(features, model))
        misfit = trials[-1].misfit
        if misfit < RESOLVED.get(dim, RESOLVED_ABOVE):
            break
        # Where v is this rough, a few states decide the misfit, and the finest kernel acts best.
        rough = given is None and dim == 2 and len(trials) == 2 and misfit > 3 * ROUGH
        if rough and (finest := Trial.run(ladder[-1], model)).misfit < math.inf:
            return finest
    best = min(trials, key=lambda trial: trial.misfit)
    if given is None and (costly := _last_resort(dim, best.misfit)):
        return min(best, Trial.run(costly, model), key=lambda trial: trial.misfit)
    return best


def _last_resort(dim: int, misfit: float) -> FunctionClass | None:
    """A class that is worth its cost only where the others fit badly."""
    if dim == 1 and misfit > ROUGH:  # such as a long run that strays far from where v bends
        return Kernel(0.04, 200)
    return Neural() if dim > 3 and misfit > 5 * ROUGH else None


def _pushed(dynamics: Dynamics, data: Transitions, count: int) -> Tensor | None:
    """Where logged actions lead if held a while. Above 3-D, features are too smooth to need it."""
    if data.log.states.shape[1] > 3:
        return None
    logged = data.covering(5000)[0]
    held = logged.terms[torch.randperm(len(logged), generator=data.generator())]
    return reached(dynamics, logged, lambda z: held[torch.arange(len(z)) % len(held)], 0.3, count)
