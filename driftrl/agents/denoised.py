"""Variance-reduced moments: each transition is replaced by its mean under the fitted dynamics."""

import torch
from torch import Tensor

from driftrl.agents.features import Basis, sobolev_gram
from driftrl.agents.generator import LocalModel, generator_of
from driftrl.agents.regression import gram_of
from driftrl.agents.solver import Moments, System

UPWIND = 0.3  # tau, in horizons
RIDGE = 1e-6
CAUTION = 1e-2


class DenoisedMoments(Moments):
    """With delta(x, a) = r(x, a) + L v(x, a), where v is v* and L the fitted generator:

    q step: least squares of delta's dependence on the action, on the features.
    v step: the residual is mean((phi - tau L phi) delta) under the greedy action. The second term
    tilts the test functions upwind, which keeps the equation stable where the greedy policy leaves
    the logged states. A penalty holds v to 0 at absorbed states.

    `viscosity` adds that much diffusion, in weak form. With `held_out`, a fifth of the states is
    left out, in stretches, for `misfit` to judge.
    """

    def __init__(
        self, model: LocalModel, basis: Basis, held_out: bool = False, viscosity: float = 0.0
    ) -> None:
        data = model.batch.data
        assert data.behaviour is not None
        self.model, self.actions = model, data.actions
        self.phi: Tensor = basis(model.z)
        self.support = data.behaviour.support(model.z)
        self.generator = generator_of(model, basis, self.phi)
        n, dim = model.z.shape
        self.unseen = (torch.arange(n, device=model.z.device) * 200 // n % 5 == 2) & held_out
        self.mass = (~self.unseen).to(self.phi) / (~self.unseen).sum()
        ridges = torch.full_like(self.phi[0], RIDGE)
        ridges[0] = 1e-12
        few = model.z[::dim]
        self.gram = sobolev_gram(basis, few, torch.full_like(few[:, 0], 1 / len(few)))
        self.stiffness = self.gram - gram_of(self.phi[::dim]) / len(few)
        self.viscosity = viscosity
        # With no boundary condition, a v that rises again past the last states solves the equation
        # too. Slow early steps in all but the quadratic part lead to the solution that does not.
        self.gram.diagonal().add_(ridges)[basis.slices(model.z)[:3][-1].stop :] += CAUTION
        weighted = self.phi.T * self.mass
        outer = gram_of(self.phi, self.mass[:, None]) + torch.diag(ridges / 10)
        self.project = torch.cholesky_solve(weighted, torch.linalg.cholesky(outer))
        # Testing v at the end against the features a step before spares v's slope, which the
        # scatter of the ends, from overshoot or sensor noise, would otherwise flatten.
        last = data.absorbing()
        self.ends, before = basis(last.next.reading), basis(last.anchor.z)
        # A weight of 1 is the Bellman equation's own. Short steps bear more, which firms up v.
        step_variance = model.eta * float(model.dynamics.mean_variance.max())
        weight = min(max(0.01 / step_variance, 1.0), 30.0) / data.duration
        self.penalty = torch.diag(ridges) + weight * before.T @ self.ends

    def start(self) -> tuple[Tensor, Tensor]:
        p = self.phi.shape[1]
        return self.phi.new_zeros(p), self.phi.new_zeros(p, self.actions.n_terms)

    def q_step(self, theta: Tensor, weights: Tensor) -> Tensor:
        effects = self.model.reward[:, 1:] + self.generator.effects(theta)
        varying = self.actions.varying
        weights = torch.zeros_like(weights)
        weights[:, :varying] = self.project @ effects[:, :varying]
        weights[0, varying:] = self.actions.admissible(self.mass @ effects[:, varying:])
        return weights

    def system(self, theta: Tensor, weights: Tensor) -> System:
        delta, change = self._delta(theta, weights)
        tests = torch.add(self.phi, change, alpha=-UPWIND).mul_(self.mass[:, None]).T
        penalty = self.penalty + self.viscosity * self.stiffness
        return System(tests @ delta - penalty @ theta, self.gram, tests @ change - penalty)

    def stiffen(self) -> bool:
        self.viscosity = max(3 * self.viscosity, 0.01)
        return self.viscosity < 10

    def misfit(self, theta: Tensor, weights: Tensor) -> float:
        """The mean absolute Bellman residual at the states that were left out."""
        delta = self._delta(theta, weights)[0]
        at_ends = (self.ends @ theta).abs().sum() / self.model.batch.data.duration
        return float((delta[self.unseen] if self.unseen.any() else delta).abs().mean() + at_ends)

    def _delta(self, theta: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        terms = self.actions.terms(self.actions.best(self.phi @ weights, self.support))
        change = self.generator.under(terms)
        reward = self.model.reward
        return reward[:, 0] + (reward[:, 1:] * terms).sum(1) + change @ theta, change
