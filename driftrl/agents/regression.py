"""Ridge regression on products of state features and action terms, with ridges from the data."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

MIN_EVIDENCE = 5.0  # high, since dozens of blocks compete


@dataclass(frozen=True)
class Design:
    """Regressors terms[:, k] * features[:, j], in blocks (k, j) that each have one ridge."""

    blocks: list[tuple[slice, slice]]

    @cached_property
    def sizes(self) -> list[int]:
        return [(k.stop - k.start) * (j.stop - j.start) for k, j in self.blocks]

    def matrix(self, features: Tensor, terms: Tensor) -> Tensor:
        matrix = features.new_empty(len(features), sum(self.sizes))
        for (k, j), columns in zip(self.blocks, torch.split(matrix, self.sizes, 1), strict=True):
            out = torch.unflatten(columns, 1, (k.stop - k.start, -1))
            torch.mul(terms[:, k, None], features[:, None, j], out=out)
        return matrix

    def dense(self, weights: Tensor, n_features: int, n_terms: int) -> Tensor:
        """Weights (P, ...) of the regressors, laid out as (features, terms, ...)."""
        dense = weights.new_zeros(n_features, n_terms, *weights.shape[1:])
        for (k, j), part in zip(self.blocks, torch.split(weights, self.sizes), strict=True):
            dense[j, k] = torch.unflatten(part, 0, (k.stop - k.start, -1)).transpose(0, 1)
        return dense

    def flat(self, dense: Tensor) -> Tensor:
        """The inverse of `dense`."""
        return torch.cat([dense[j, k].transpose(0, 1).flatten(0, 1) for k, j in self.blocks])


@dataclass(frozen=True)
class Posterior:
    weights: Tensor  # (P, targets)
    ridges: Tensor  # (P,) infinite where the data give a block no support
    gain: float  # log marginal likelihood, less that of all-zero weights


def evidence_ridge(
    gram: Tensor, cross: Tensor, energy: Tensor, count: float, sizes: list[int], core: int = 0
) -> Posterior:
    """Bayesian regression in which each block's prior variance maximises the marginal likelihood.

    With gram = X'X, cross = X'Y and energy = diag(Y'Y) over `count` rows. Targets share their
    ridges, and each has its own noise level. MacKay's update for a block g is

        ridge_g = (number of its weights that the data determine) / mean(|w_g|^2 / noise).

    That alone keeps a block of pure noise one time in three. So, past the first `core` blocks, the
    weakest is dropped in turn until each adds at least `MIN_EVIDENCE` to the log likelihood.
    """
    group = torch.repeat_interleave(torch.tensor(sizes)).to(gram.device)

    def by_block(values: Tensor, index: Tensor) -> Tensor:
        return gram.new_zeros(len(sizes)).index_add_(0, index, values)

    mass = by_block(gram.diagonal(), group)
    energy = energy.clamp_min(1e-200)
    ridge, alive = mass / count, mass > 1e-12 * count
    for sweep in range(25 + len(sizes)):
        keep = alive[group].nonzero()[:, 0]
        penalty = ridge[group[keep]]
        factor = torch.linalg.cholesky(gram[keep][:, keep] + torch.diag(penalty))
        inverse = torch.cholesky_inverse(factor)
        w = torch.cholesky_solve(cross[keep], factor)
        noise = torch.maximum(energy - (w * cross[keep]).sum(0), 1e-10 * energy) / count
        determined = by_block(1 - penalty * inverse.diagonal(), group[keep])
        wanted = determined / by_block((w * w / noise).mean(1), group[keep]).clamp_min(1e-200)
        wanted = torch.maximum(wanted, 1e-11 * mass)
        fading = alive & (determined < 0.1) & (wanted > ridge)
        fading[: core if sweep < 6 else 0] = False
        if sweep >= 2:
            worth = _worth(inverse, w / noise.sqrt(), ridge, group[keep], core)
            fading |= worth < -1  # clearly worse than nothing, at its present ridge
            if sweep >= 6 and worth.min() < MIN_EVIDENCE:
                fading[worth.argmin()] = True
        settled = sweep >= 6 and not ((wanted / ridge)[alive].log().abs() > 0.2).any()
        if settled and not fading.any():
            break
        ridge, alive = torch.where(alive, wanted, ridge), alive & ~fading
    occam = factor.diagonal().log().sum() - 0.5 * penalty.log().sum()
    gain = (0.5 * count * (energy / count / noise).log() - occam).sum()
    weights = torch.zeros_like(cross).index_copy_(0, keep, w)
    ridges = torch.full_like(gram[0], torch.inf).index_copy_(0, keep, penalty)
    return Posterior(weights, ridges, float(gain))


def _worth(inverse: Tensor, w: Tensor, ridge: Tensor, group: Tensor, core: int) -> Tensor:
    """The log likelihood that each block adds, given the others. w is in units of the noise."""
    worth = torch.full_like(ridge, torch.inf)
    blocks, sizes = group.unique_consecutive(return_counts=True)  # type: ignore[no-untyped-call]
    for block, size, stop in zip(
        blocks.tolist(), sizes.tolist(), sizes.cumsum(0).tolist(), strict=True
    ):
        if block >= core:
            cut = slice(stop - size, stop)
            factor = torch.linalg.cholesky_ex(inverse[cut, cut]).L
            fit = torch.linalg.solve_triangular(factor, w[cut], upper=False).square().sum() / 2
            worth[block] = fit + w.shape[1] * (factor.diagonal() * ridge[block].sqrt()).log().sum()
    return worth.nan_to_num(torch.inf, torch.inf)


def regress(matrix: Tensor, targets: Tensor, sizes: list[int], share: float = 1.0) -> Posterior:
    """`evidence_ridge` from rows, each of which counts as `share` of an independent one."""
    gram, cross = matrix.T @ matrix, matrix.T @ targets
    energy = targets.square().sum(0)
    return evidence_ridge(share * gram, share * cross, share * energy, share * len(matrix), sizes)


def ridge_solve(gram: Tensor, ridges: Tensor, cross: Tensor) -> Tensor:
    """(gram + diag(ridges))^-1 cross, where an infinite ridge gives a weight of zero."""
    keep = ridges.isfinite().nonzero()[:, 0]
    factor = torch.linalg.cholesky(gram[keep][:, keep] + torch.diag(ridges[keep]))
    return torch.zeros_like(cross).index_copy_(0, keep, torch.cholesky_solve(cross[keep], factor))


def gram_of(matrix: Tensor, weights: Tensor | None = None) -> Tensor:
    """X' diag(weights) X for weights (n, 1), computing little more than one triangle."""
    gram = matrix.new_zeros(matrix.shape[1], matrix.shape[1])
    for start in range(0, len(matrix), 2048):
        rows = matrix[start : start + 2048]
        weighted = rows if weights is None else rows * weights[start : start + 2048]
        for j in range(0, len(gram), 128):
            gram[j : j + 128, j:].addmm_(weighted[:, j : j + 128].T, rows[:, j:])
    return gram.triu() + gram.triu(1).T
