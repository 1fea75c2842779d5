"""Regressions over a log, on its dictionary.

The marginal likelihood switches off the blocks that a target does not need.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from driftrl.agents.dictionary import Dictionary
from driftrl.agents.field import Field, combine
from driftrl.agents.passes import total
from driftrl.agents.regression import Design, evidence_ridge, gram_of, ridge_solve
from driftrl.agents.transitions import Batch, Transitions

Column = Callable[[Batch], Tensor]

GRAM_ROWS = 20_000


@dataclass(frozen=True)
class Normal:
    """The normal equations of a regression over `count` rows."""

    gram: Tensor
    cross: Tensor
    energy: Tensor
    count: int


class Regressions:
    """Regressions over a log, with rows weighted by their steps and Gram matrices from a sample."""

    def __init__(self, data: Transitions) -> None:
        short = data.count < 10 * GRAM_ROWS and data.log.states.shape[1] <= 2
        self.data, (self.batch, counts) = data, data.covering(GRAM_ROWS // (2 if short else 1))
        self.share = counts / counts.mean()  # undoes the sample's taste for rare states
        self.dictionary = Dictionary(self.batch)
        self._assembled: dict[bool, tuple[Tensor, Tensor]] = {}

    def fit(
        self,
        target: Column,
        *,
        of_step: bool = True,
        precision: Column | None = None,
        whole: bool = True,
        spared: Tensor | None = None,
    ) -> Field:
        """Regress `target` (n, outputs), which belongs to a step or else to its first row.

        With `whole`, outputs that are mostly noise go on to use every row of the log. `spared` is
        the share of each output's residual variance that cancels from one row to the next.
        """
        batch, dictionary = self.batch, self.dictionary
        n_terms = dictionary.step_terms if of_step else self.data.actions.n_terms
        design, lagged = dictionary.design(n_terms), of_step and self.data.lagged
        unit = self.data.eta * (1.0 if precision is None else precision(batch).mean())

        def weight(rows: Batch) -> Tensor:
            return (rows.dt * (1.0 if precision is None else precision(rows)) / unit)[:, None]

        size, w, y = sum(design.sizes), weight(batch) * self.share[:, None], target(batch)
        matrix, gram = self._assemble(lagged)
        matrix = matrix[:, :size]
        gram = gram[:size, :size] if precision is None else gram_of(matrix, w)
        level = (w * y).sum(0) / w.sum()
        sample = Normal(gram, matrix.T @ (w * (y - level)), (w * (y - level) ** 2).sum(0), len(y))
        weights = ridge_solve(gram, torch.ones_like(gram[0]), sample.cross)
        noisy = (weights * sample.cross).sum(0) < 0.5 * sample.energy

        def solve(normal: Normal, outputs: Tensor) -> None:
            for chosen in filter(torch.any, outputs.diag() if len(outputs) <= 3 else outputs[None]):
                count: float = normal.count
                if spared is not None and count == self.data.count:  # a sample has no neighbours
                    count /= 1 - float(spared[chosen].mean())
                moments = normal.gram, normal.cross[:, chosen], normal.energy[chosen], count
                weights[:, chosen] = evidence_ridge(
                    *moments, design.sizes, len(dictionary.core)
                ).weights

        solve(sample, noisy)
        solve(sample, ~noisy)
        if whole and noisy.any() and self.data.count > len(batch):
            pilot = dictionary.field(design, weights, n_terms)
            residuals = Residuals(pilot, design, lagged, level, target, weight)
            solve(self._extend(sample, weights, residuals), noisy)
        weights[0] += level
        return dictionary.field(design, weights, n_terms)

    def _extend(self, sample: Normal, pilot: Tensor, residuals: Residuals) -> Normal:
        """The whole log's equations, from one pass for its gradient at the sample's fit.

        The sample's Gram matrix serves as the curvature, damped where it may have missed rows.
        """
        data = self.data
        raw, misfit = total(data, residuals)
        gradient = self.dictionary.correlations(residuals.design, raw)
        gram = (sample.gram + 0.3 * torch.eye(len(pilot)).to(pilot)) * (data.count / sample.count)
        cross = gram @ pilot + gradient
        return Normal(gram, cross, misfit + (pilot * (cross + gradient)).sum(0), data.count)

    def _assemble(self, lagged: bool) -> tuple[Tensor, Tensor]:
        if lagged not in self._assembled:
            design = self.dictionary.design(self.data.actions.n_terms)
            matrix = self.dictionary.matrix(design, *_regressors(self.batch, lagged))
            weights = self.share * self.batch.dt / self.data.eta
            self._assembled[lagged] = matrix, gram_of(matrix, weights[:, None])
        return self._assembled[lagged]


class Residuals:
    """What a pass sums: a field's weighted residuals times its features and terms, and squared.

    Only outputs that are mostly noise need a pass, so single precision serves for the features.
    """

    def __init__(
        self,
        field: Field,
        design: Design,
        lagged: bool,
        level: Tensor,
        target: Column,
        weight: Column,
    ) -> None:
        self.design, self.lagged, self.level = design, lagged, level
        self.target, self.weight = target, weight
        self.cuts = field.basis.slices(level.new_zeros(1, field.basis.dim))
        self.field = Field(deepcopy(field.basis).float(), field.weights.float())
        self.depths = [
            max(k.stop for k, j in design.blocks if cut.start <= j.start < cut.stop)
            for cut in self.cuts
        ]

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        z, terms = (column.float() for column in _regressors(batch, self.lagged))
        blocks = [block(z) for block in self.field.basis.blocks]
        fitted = combine(self.field.coefficients(z, blocks.__getitem__), terms)
        residual = self.target(batch) - self.level - fitted
        weighted = residual * self.weight(batch)
        raw = torch.zeros_like(self.field.weights)
        terms = nn.functional.pad(terms[:, : raw.shape[1] - 1], (1, 0), value=1.0)
        products = terms[:, :, None] * weighted.float()[:, None]
        raw[0] = products.sum(0)
        for values, cut, depth in zip(blocks, self.cuts[1:], self.depths[1:], strict=True):
            raw[cut, :depth] = torch.tensordot(products[:, :depth], values, ([0], [0])).permute(
                2, 0, 1
            )
        return raw, (weighted * residual).sum(0)


def _regressors(batch: Batch, lagged: bool) -> tuple[Tensor, Tensor]:
    return (batch.anchor.z, batch.clean_terms) if lagged else (batch.z, batch.terms)
