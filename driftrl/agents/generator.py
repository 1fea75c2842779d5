"""The fitted model's one-step generator, L f(z, a) = (gamma E[f(z') | z, a] - f(z)) / eta.

Expectations are over a whole normal step, exactly or by cubature, so eta need not be small.
"""

import math
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from driftrl.agents.dynamics import SHORT_STEP, Dynamics
from driftrl.agents.features import AxisBumps, Basis, Monomials
from driftrl.agents.field import combine
from driftrl.agents.transitions import Batch
from driftrl.datasets.log import chunks

CACHED_ROWS = 512  # the features of so many states stay in the cache
MAX_EVALUATIONS = 150  # of the features, at each state, to tabulate the generator


class LocalModel:
    """The fitted dynamics at the states of a batch, followed by any `others`."""

    def __init__(self, dynamics: Dynamics, batch: Batch, others: Tensor | None = None) -> None:
        self.dynamics, self.batch = dynamics, batch
        self.z = batch.z if others is None else torch.cat([batch.z, others])
        self.eta, self.actions = batch.data.eta, batch.data.actions
        self.edges = self.z.aminmax(dim=0)
        self.gamma = math.exp(-self.eta)
        self.drift = dynamics.drift.coefficients(self.z)
        self.variance = dynamics.variance.coefficients(self.z)
        reward = dynamics.reward.coefficients(self.z)
        missed = batch.reward[:, None] - combine(reward[: len(batch)], batch.terms)
        reward[: len(batch), 0] += dynamics.reward_misfit * missed
        self.reward = reward[:, :, 0]
        self.idle = self.z.new_zeros(len(self.z), self.actions.n_terms)

    def mean(self, terms: Tensor) -> Tensor:
        """Where nothing absorbs, it stops at the edge of the states: v is unknown beyond."""
        mean = self.z + self.eta * combine(self.drift, terms)
        return mean if self.batch.data.log.absorbed.any() else mean.clamp(*self.edges)

    def spread(self, terms: Tensor) -> Tensor:
        variance = combine(self.variance, terms).clamp_min(0.01 * self.dynamics.mean_variance)
        return (self.eta * variance).sqrt()

    @cached_property
    def cubature(self) -> tuple[Tensor, Tensor]:
        """Nodes (j, d) and masses (j,) for a normal shock with the fitted correlation."""
        dim = self.z.shape[1]
        if dim <= 3 and self.spread(self.idle).mean(0).max() > SHORT_STEP:
            points, masses = np.polynomial.hermite_e.hermegauss({1: 11, 2: 4, 3: 3}[dim])
            grid = np.indices([len(points)] * dim).reshape(dim, -1).T
            nodes, mass = self.z.new_tensor(points[grid]), self.z.new_tensor(masses[grid].prod(1))
        else:
            eye = torch.eye(dim).to(self.z)
            nodes, mass = math.sqrt(dim) * torch.cat([eye, -eye]), self.z.new_ones(2 * dim)
        values, vectors = torch.linalg.eigh(self.dynamics.correlation)
        return nodes @ (vectors * values.clamp_min(0.0).sqrt()) @ vectors.T, mass / mass.sum()

    def generate(self, basis: Basis, values: Tensor, terms: Tensor) -> Tensor:
        """L of each feature, given their `values` at the states."""
        mean, spread, gain = self.mean(terms), self.spread(terms), self.gamma / self.eta
        result, (constant, *cuts) = values / -self.eta, basis.slices(mean)
        result[:, constant] += gain
        for rows in chunks(len(mean), CACHED_ROWS):
            for block, cut in zip(basis.blocks, cuts, strict=True):
                result[rows, cut].add_(self._expect(block, mean[rows], spread[rows]), alpha=gain)
        return result

    def _expect(self, block: nn.Module, mean: Tensor, spread: Tensor) -> Tensor:
        if isinstance(block, Monomials | AxisBumps):
            exact = block.normal_mean(mean, spread, self.dynamics.correlation)
            if exact is not None:
                return exact
        nodes, masses = self.cubature
        total: Tensor = block(torch.addcmul(mean, spread, nodes[0])) * masses[0]
        for node, mass in zip(nodes[1:], masses[1:].tolist(), strict=True):
            total.add_(block(torch.addcmul(mean, spread, node)), alpha=mass)
        return total


class Generator(Protocol):
    """L applied to the features phi."""

    def effects(self, theta: Tensor) -> Tensor:
        """The coefficient of each action term in L (phi . theta): (n, terms)."""

    def under(self, terms: Tensor) -> Tensor:
        """L phi under one action at each state: (n, features)."""


class Tabulated:
    """L phi at a few probe actions, interpolated between them."""

    def __init__(self, model: LocalModel, basis: Basis, phi: Tensor, probes: Tensor) -> None:
        terms = model.actions.terms(probes)
        tables = [model.generate(basis, phi, row.expand(len(phi), -1)) for row in terms]
        interpolate = torch.linalg.pinv(nn.functional.pad(terms, (1, 0), value=1.0))
        self.table: Tensor = torch.tensordot(interpolate, torch.stack(tables), dims=1)

    def effects(self, theta: Tensor) -> Tensor:
        return (self.table[1:] @ theta).T

    def under(self, terms: Tensor) -> Tensor:
        result = torch.addcmul(self.table[0], self.table[1], terms[:, :1])
        for table, term in zip(self.table[2:], terms.T[1:], strict=True):
            result.addcmul_(table, term[:, None])
        return result


class Linearised:
    """For many actions or coordinates, where a table would be too large.

    An action shifts the step's mean, which acts through grad v and through a curvature that is the
    same at every state. Where it also changes the noise, that acts through v's second derivatives.
    """

    def __init__(self, model: LocalModel, basis: Basis, phi: Tensor) -> None:
        self.model, self.basis = model, basis
        self.middle = model.mean(model.idle)
        self.gain = model.gamma / model.eta
        at_middle: Tensor = basis(self.middle)
        self.rest = model.generate(basis, phi, model.idle) - self.gain * at_middle
        strength = (
            model.variance[:, 1:].square().sum(1).mean(0).sqrt() / model.dynamics.mean_variance
        )
        self.phi, self.stirred = phi, (strength > 0.1).nonzero()[:, 0].tolist()
        self.curvature = phi.new_zeros(0, phi.shape[1])
        if model.actions.varying < model.actions.n_terms:
            shape = len(phi), model.actions.varying
            draws = torch.rand(shape, generator=model.batch.data.generator()).to(phi)
            terms = model.actions.terms(2 * draws - 1)
            even = (basis(model.mean(terms)) + basis(model.mean(-terms))) / 2 - at_middle
            products = terms[:, model.actions.varying :]
            self.curvature = (
                torch.linalg.pinv(products.T @ products) @ (products.T @ even) * self.gain
            )

    def effects(self, theta: Tensor) -> Tensor:
        model = self.model
        slope = gradient(self.basis, theta, self.middle)
        linear = (model.drift[:, 1:] @ slope[:, :, None])[:, :, 0]
        for axis in self.stirred:
            shifted = self.middle.clone()
            shifted[:, axis] += 1e-4
            bend = (gradient(self.basis, theta, shifted) - slope)[:, axis, None] / 1e-4
            linear += model.variance[:, 1:, axis] * bend / 2
        constants = (self.curvature @ theta).expand(len(linear), -1)
        return torch.cat([model.gamma * linear, constants], dim=1)

    def under(self, terms: Tensor) -> Tensor:
        if self.stirred:
            return self.model.generate(self.basis, self.phi, terms)
        result, mean = self.rest.clone(), self.model.mean(terms)
        for rows in chunks(len(mean), CACHED_ROWS):
            result[rows].add_(self.basis(mean[rows]), alpha=self.gain)
        return result


def gradient(basis: Basis, theta: Tensor, z: Tensor) -> Tensor:
    """grad (phi . theta) at each state."""
    with torch.enable_grad():
        parts = [part.requires_grad_() for part in torch.split(z.detach(), CACHED_ROWS)]
        return torch.cat([torch.autograd.grad((basis(p) @ theta).sum(), p)[0] for p in parts])


def generator_of(model: LocalModel, basis: Basis, phi: Tensor) -> Generator:
    probes = model.actions.probes()
    if probes is None or len(probes) > 16 or len(probes) * len(model.cubature[1]) > MAX_EVALUATIONS:
        return Linearised(model, basis, phi)
    return Tabulated(model, basis, phi, probes)
