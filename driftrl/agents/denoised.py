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
STALE = 0.02  # how far a state's greedy terms may move before its share of the Jacobian is redone


class DenoisedMoments(Moments):
    """With delta(x, a) = r(x, a) + L v(x, a), where v is v* and L the fitted generator:

    q step: least squares of delta's dependence on the action, on the features.
    v step: the residual is mean((phi - tau L phi) delta) under the greedy action. The second term
    tilts the test functions upwind, which keeps the equation stable where the greedy policy leaves
    the logged states. A penalty holds v to 0 at absorbed states.

    With `held_out`, a fifth of the states is left out, in stretches, for `misfit` to judge.
    """

    def __init__(self, model: LocalModel, basis: Basis, held_out: bool = False) -> None:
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
        self.viscosity = 0.0  # diffusion in weak form, added only if no solution is found
        self._summed: tuple[Tensor, Tensor, Tensor] | None = None
        # With no boundary condition, a v that rises again past the last states solves the equation
        # too. Slow early steps in all but the quadratic part lead to the solution that does not.
        self.gram.diagonal().add_(ridges)[basis.slices(model.z)[:3][-1].stop :] += CAUTION
        weighted = self.phi.T * self.mass
        outer = gram_of(self.phi, self.mass[:, None]) + torch.diag(ridges / 10)
        self.project = torch.cholesky_solve(weighted, torch.linalg.cholesky(outer))
        # Testing v at the end against the features a step before spares v's slope, which the
        # scatter of the ends, from overshoot or sensor noise, would otherwise flatten.
        last, self.span = data.absorbing(), data.eta * len(data)
        self.ends, before = basis(last.next.reading), basis(last.anchor.z)
        # A weight of 1 is the Bellman equation's own. Short steps bear more, which firms up v.
        step_variance = model.eta * float(model.dynamics.mean_variance.max())
        weight = min(max(0.01 / step_variance, 1.0), 30.0) / self.span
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
        terms, change, delta = self._greedy(theta, weights)
        delta = delta * self.mass
        penalty = self.penalty + self.viscosity * self.stiffness
        residual = delta @ self.phi - UPWIND * (delta @ change) - penalty @ theta
        return System(residual, self.gram, self._jacobian(terms, change) - penalty)

    def _jacobian(self, terms: Tensor, change: Tensor) -> Tensor:
        """mean(tests (L phi)'). Late in a fit few actions move, so only their rows are redone."""

        def share(rows: Tensor | slice, change: Tensor) -> Tensor:
            tests = torch.add(self.phi[rows], change[rows], alpha=-UPWIND)
            return tests.mul_(self.mass[rows, None]).T @ change[rows]

        if self._summed:
            old_terms, old_change, total = self._summed
            moved = ((terms - old_terms).abs().amax(1) > STALE).nonzero()[:, 0]
            if len(moved) < 0.4 * len(terms):
                total += share(moved, change) - share(moved, old_change)
                old_terms[moved], old_change[moved] = terms[moved], change[moved]
                return total
        self._summed = terms, change, share(slice(None), change)
        return self._summed[2]

    def stiffen(self) -> bool:
        self.viscosity = max(3 * self.viscosity, 0.01)
        return self.viscosity < 10

    def misfit(self, theta: Tensor, weights: Tensor) -> float:
        """The mean absolute Bellman residual at the states that were left out."""
        delta = self._greedy(theta, weights)[2]
        at_ends = (self.ends @ theta).abs().sum() / self.span
        return float((delta[self.unseen] if self.unseen.any() else delta).abs().mean() + at_ends)

    def _greedy(self, theta: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The terms of the greedy action, and L phi and delta under it."""
        terms = self.actions.terms(self.actions.best(self.phi @ weights, self.support))
        change, reward = self.generator.under(terms), self.model.reward
        return terms, change, reward[:, 0] + (reward[:, 1:] * terms).sum(1) + change @ theta
