"""The regressors for f(z) + terms(a) . g(z): blocks of features at several scales."""

from functools import cached_property
from itertools import product

import torch
from torch import Tensor, nn

from driftrl.agents.actions import BoxActions
from driftrl.agents.features import AxisBumps, Basis, Bumps, Polynomial, spread_out
from driftrl.agents.field import Field
from driftrl.agents.regression import Design, gram_of, ridge_solve
from driftrl.agents.transitions import Batch
from driftrl.agents.walls import Layers

MAX_EFFECT_FEATURES = 600


class Dictionary:
    """The features, and which of their products with the action terms are offered."""

    def __init__(self, batch: Batch) -> None:
        z, generator, self.actions = batch.z, batch.data.generator(), batch.data.actions
        dim = z.shape[1]
        linear, *curved = Polynomial(3 if dim <= 3 else 2).create(z, generator)
        sizes = {1: (8, 16, 32), 2: (16, 45, 110), 3: (25, 75, 150)}.get(dim, (100,))
        centres = spread_out(z, sizes[-1], generator)
        coarse, *finer = (
            Bumps(centres[:size], width * dim**0.5)
            for size, width in zip(sizes, (1.0, 0.5, 0.25), strict=False)
        )
        axes = [AxisBumps(z, count) for count in (7, 16)[: (dim > 1) + (1 < dim <= 6)]]
        local = [Bumps.adapted(z, 24 * dim, 0.8, generator)] if dim <= 3 else []
        layers, in_effects = Layers.find(batch), [coarse, *local, *finer[:1], *axes[:1]]
        self.basis = Basis([linear, *layers, *in_effects, *curved, *finer[1:], *axes[1:]], z)
        self.cuts = self.basis.slices(z)
        self._walls, smooth = self.cuts[2 : 2 + len(layers)], self.cuts[2 + len(layers) :]
        self._effect_cuts = [self.cuts[1], *smooth[: len(in_effects)]]
        # The smooth blocks lose their affine part, so they cannot stand in for the simplest ones.
        phi = self.basis(z)
        affine = phi[:, : 1 + dim]
        self.trend = ridge_solve(
            gram_of(affine), torch.full_like(phi[0, : 1 + dim], 1e-6), affine.T @ phi
        )
        self.trend[:, : smooth[0].start] = 0.0

    @cached_property
    def core(self) -> list[tuple[slice, slice]]:
        """The blocks that need not prove their worth: the affine ones, and effects at a wall."""
        constant, linear = self.cuts[:2]
        first = slice(1, 1 + self.actions.groups[0].stop)
        own_ridges = [slice(k, k + 1) for k in range(first.start, first.stop)]
        blocks = [(slice(0, 1), constant), (slice(0, 1), linear)]
        blocks += [(k, constant) for k in (own_ridges if self.basis.dim <= 3 else [first])]
        return blocks + [(first, Layers.crossings(cut)) for cut in self._walls]

    @cached_property
    def step_terms(self) -> int:
        """How many action terms may affect the drift and the noise. All may affect the reward."""
        lone = isinstance(self.actions, BoxActions) and self.actions.size == 1
        return min(self.actions.varying, 4) if lone else self.actions.varying

    def design(self, n_terms: int) -> Design:
        """The design for a step is the head of the design for the reward."""
        groups = [slice(k.start + 1, k.stop + 1) for k in self.actions.groups]
        blocks = [(slice(0, 1), cut) for cut in self.cuts[2:]] + [
            (k, self.cuts[0]) for k in groups[1:]
        ]
        budget = MAX_EFFECT_FEATURES
        for cut, k in product(self._effect_cuts, groups):
            size = (k.stop - k.start) * (cut.stop - cut.start)
            if k.start <= self.actions.varying and size <= budget:
                blocks.append((k, cut))
                budget -= size
        blocks.sort(key=lambda block: block[0].start > self.step_terms)
        return Design(self.core + [block for block in blocks if block[0].start <= n_terms])

    def matrix(self, design: Design, z: Tensor, terms: Tensor) -> Tensor:
        phi = self.basis(z)
        phi = torch.addmm(phi, phi[:, : len(self.trend)], self.trend, alpha=-1)
        return design.matrix(phi, nn.functional.pad(terms, (1, 0), value=1.0))

    def field(self, design: Design, weights: Tensor, n_terms: int) -> Field:
        dense = design.dense(weights, self.cuts[-1].stop, 1 + n_terms)
        dense[: len(self.trend)] -= torch.tensordot(self.trend, dense, dims=1)
        return Field(self.basis, dense)

    def correlations(self, design: Design, raw: Tensor) -> Tensor:
        """The design's X'r, from the same products with the features as they are."""
        trends = torch.tensordot(self.trend.T, raw[: len(self.trend)], dims=1)
        return design.flat(raw - trends)
