"""Regressions for the reward, and for the mean and the covariance of one step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import torch
from torch import Tensor, nn

from driftrl.agents.actions import BoxActions
from driftrl.agents.features import AxisBumps, Basis, Bumps, Polynomial, spread_out
from driftrl.agents.regression import Design, evidence_ridge, ridge_solve
from driftrl.agents.transitions import Batch, Transitions, correlation
from driftrl.agents.walls import Layers

Column = Callable[[Batch], Tensor]

MAX_EFFECT_FEATURES = 700


@dataclass(frozen=True)
class Field:
    """A function of state and action: basis(z) . weights . (1, terms(a))."""

    basis: Basis
    weights: Tensor  # (features, 1 + terms, outputs)

    def coefficients(self, z: Tensor) -> Tensor:
        """(n, 1 + terms, outputs)."""
        return torch.tensordot(self.basis(z), self.weights, dims=1)  # type: ignore[no-any-return]

    def __call__(self, z: Tensor, terms: Tensor) -> Tensor:
        return combine(self.coefficients(z), terms)


def combine(coefficients: Tensor, terms: Tensor) -> Tensor:
    """(1, terms) . coefficients in each row. Terms that have no coefficient have no effect."""
    effects = coefficients[:, 1:]
    return coefficients[:, 0] + (terms[:, : effects.shape[1], None] * effects).sum(1)


@dataclass(frozen=True)
class Dynamics:
    """z' has mean z + eta drift and covariance eta S correlation S, where S^2 = diag(variance)."""

    reward: Field
    drift: Field
    variance: Field
    correlation: Tensor
    least_variance: Tensor
    reward_misfit: float  # the share of the reward's residual that is signal rather than noise


class Regressions:
    """Regressions on f(z) + terms(a) . g(z), over a dictionary of blocks at several scales.

    The marginal likelihood switches off the blocks that a target does not need. Gram matrices are
    taken over a sample of the log.
    """

    def __init__(self, data: Transitions, extra: Sequence[nn.Module] = ()) -> None:
        self.data, self.batch = data, data.sample(20_000)
        z, generator = self.batch.z, data.generator()
        dim = z.shape[1]
        linear, square, *cubic = Polynomial(3 if dim <= 3 else 2).create(z, generator)
        sizes = {1: (8, 16, 32), 2: (16, 45, 110), 3: (25, 75, 150)}.get(dim, (100,))
        centres = spread_out(z, sizes[-1], generator)
        coarse, *finer = (
            Bumps(centres[:size], width * dim**0.5)
            for size, width in zip(sizes, (1.0, 0.5, 0.25), strict=False)
        )
        axes = [AxisBumps(z, count) for count in (7, 16)[: (dim > 1) + (1 < dim <= 6)]]
        local = [Bumps.adapted(z, 24 * dim, 0.8, generator)] if dim <= 3 else []
        layers = Layers.find(self.batch)
        in_effects = [linear, *layers, *extra, coarse, *local, *finer[:1], *axes[:1]]
        self.basis = Basis([*in_effects, square, *cubic, *finer[1:], *axes[1:]], z)
        self.cuts = self.basis.slices(z)
        lone = isinstance(data.actions, BoxActions) and data.actions.size == 1
        self.step_terms = min(data.actions.varying, 4) if lone else data.actions.varying
        # Later blocks lose their affine part, so that they cannot stand in for the simplest ones.
        phi = self.basis(z)
        affine = phi[:, : 1 + dim]
        self.trend = ridge_solve(affine.T @ affine, torch.full_like(affine[0], 1e-6), affine.T @ phi)
        self.walls = self.cuts[2 : 2 + len(layers)]
        self.trend[:, : self.cuts[1 + len(layers)].stop] = 0.0
        self.effect_cuts = [self.cuts[1], *self.cuts[2 + len(layers) : 1 + len(in_effects)]]

    def design(self, n_terms: int) -> tuple[Design, int]:
        """The blocks, and how many at their head are kept without having to prove their worth."""
        actions, (constant, linear, *others) = self.data.actions, self.cuts
        first, *later = (slice(k.start + 1, k.stop + 1) for k in actions.groups if k.stop <= n_terms)
        own_ridges = [slice(k, k + 1) for k in range(first.start, first.stop)]
        core = [(slice(0, 1), constant), (slice(0, 1), linear)]
        core += [(k, constant) for k in (own_ridges if self.basis.dim <= 3 else [first])]
        core += [(first, slice(cut.start, cut.start + (cut.stop - cut.start) // 3)) for cut in self.walls]
        blocks = core + [(slice(0, 1), cut) for cut in others] + [(k, constant) for k in later]
        varying = [k for k in (first, *later) if k.start <= actions.varying]
        budget = MAX_EFFECT_FEATURES
        for cut, k in product(self.effect_cuts, varying):
            if (size := (k.stop - k.start) * (cut.stop - cut.start)) <= budget:
                blocks.append((k, cut))
                budget -= size
        return Design(blocks), len(core)

    def matrix(self, design: Design, batch: Batch, increments: bool) -> Tensor:
        z, terms = (batch.anchor.z, batch.clean_terms) if increments else (batch.z, batch.terms)
        phi = self.basis(z)
        phi = torch.addmm(phi, phi[:, : len(self.trend)], self.trend, alpha=-1)
        return design.matrix(phi, nn.functional.pad(terms, (1, 0), value=1.0))

    @cached_property
    def _step_matrix(self) -> Tensor:
        return self.matrix(self.design(self.step_terms)[0], self.batch, True)

    def fit(
        self,
        target: Column,
        weight: Column,
        *,
        increments: bool = True,
        whole: bool = True,
        spared: Tensor | None = None,
    ) -> Field:
        """Weighted regression of `target` (n, outputs).

        With `whole`, outputs that are mostly noise go on to use every row of the log. `spared` is
        the share of each output's residual variance that cancels from one row to the next.
        """
        actions, batch = self.data.actions, self.batch
        n_terms = self.step_terms if increments else actions.n_terms
        design, core = self.design(n_terms)
        matrix = self._step_matrix if increments else self.matrix(design, batch, False)
        w, y = weight(batch)[:, None], target(batch)
        unit = w.mean()
        level = (w * y).mean(0) / unit
        weighted, y = matrix * (w / unit), y - level
        gram, cross = weighted.T @ matrix, weighted.T @ y
        energy = (w / unit * y * y).sum(0)
        weights = torch.linalg.solve(gram + torch.eye(len(gram)).to(gram), cross)
        noisy = energy - (weights * cross).sum(0) > 0.5 * energy

        def solve(outputs: Tensor, count: int) -> None:
            alone = torch.diag(outputs) if len(outputs) <= 3 else outputs[None]
            for chosen in filter(torch.any, alone):
                kept = 1.0 if spared is None else 1 - float(spared[chosen].mean())
                weights[:, chosen] = evidence_ridge(
                    gram, cross[:, chosen], energy[chosen], count / kept, design.sizes, core
                ).weights

        solve(noisy, len(batch))
        solve(~noisy, len(batch))
        if whole and noisy.any() and len(self.data) > len(batch):
            # One pass gives the whole log's gradient at the sample's fit. The sample's Gram matrix
            # serves as the curvature, damped where the sample may have missed rows.
            gradient, misfit = torch.zeros_like(cross), torch.zeros_like(energy)
            for chunk in self.data.chunks():
                rows = self.matrix(design, chunk, increments)
                residual = target(chunk) - level - rows @ weights
                scaled = residual * (weight(chunk) / unit)[:, None]
                gradient += rows.T @ scaled
                misfit += (scaled * residual).sum(0)
            gram = (gram + 0.3 * torch.eye(len(gram)).to(gram)) * (len(self.data) / len(batch))
            cross = gram @ weights + gradient
            energy = misfit + (weights * (cross + gradient)).sum(0)
            solve(noisy, len(self.data))
        weights[0] += level
        dense = design.dense(weights, self.cuts[-1].stop, 1 + n_terms)
        dense[: len(self.trend)] -= torch.tensordot(self.trend, dense, dims=1)
        return Field(self.basis, dense)


def fit_dynamics(data: Transitions, extra: Sequence[nn.Module] = ()) -> Dynamics:
    """Regress reward, drift and noise. `extra` blocks of features join the dictionary."""
    regressions = Regressions(data, extra)
    first, second = data.consecutive(20_000) if data.lagged else (regressions.batch,) * 2
    reward = regressions.fit(lambda b: b.reward[:, None], lambda b: b.dt, increments=False)
    drift = regressions.fit(lambda b: b.velocity, lambda b: b.dt, spared=_cancelling(data))

    def shocks(batch: Batch) -> Tensor:
        return (batch.velocity - drift(batch.anchor.z, batch.clean_terms)) * batch.dt.sqrt()[:, None]

    if data.lagged:
        # Sensor errors cancel between neighbouring increments, and the diffusion does not.
        here = shocks(first)
        echo = here.T @ (shocks(second) * (second.dt / first.dt).sqrt()[:, None])
        covariance = (here.T @ here + echo + echo.T) / len(first)
    else:
        here = shocks(first)
        covariance = here.T @ here / len(first)
    values, vectors = torch.linalg.eigh(covariance)
    covariance = (vectors * values.clamp_min(1e-12)) @ vectors.T
    mean = covariance.diagonal()
    variance = _fit_variance(regressions, shocks, mean)
    fitted = variance(first.z, first.terms).clamp_min(0.1 * mean)
    if len(mean) <= 3:
        uneven = fitted.quantile(0.9, dim=0) > 3 * fitted.quantile(0.1, dim=0)
        for axis in uneven.nonzero()[:, 0].tolist():
            drift.weights[:, :, axis] = _refit_drift(regressions, variance, mean, axis)
    return Dynamics(
        reward=reward,
        drift=drift,
        variance=variance,
        correlation=covariance / torch.outer(mean, mean).sqrt(),
        least_variance=0.01 * mean,
        reward_misfit=_misfit(data, reward),
    )


def _cancelling(data: Transitions) -> Tensor | None:
    """The share of the increments' variance that is sensor error and cancels within held actions."""
    if not data.lagged:
        return None
    first, second = data.consecutive(20_000)
    echo = correlation(first.next.z - first.z, second.next.z - second.z)
    return (-2 * echo * data.persistence).clamp(0.0, 0.95)


def _fit_variance(regressions: Regressions, shocks: Column, mean: Tensor) -> Field:
    """Squared shocks, capped so that heavy tails do not pass for structure, at the given mean."""
    batch = regressions.batch
    squares = shocks(batch).square()
    cap = squares.quantile(0.998, dim=0)
    level = torch.minimum(squares, cap).mean(0)
    # With sensor noise, its share of the squares is a constant to take off.
    gain = torch.ones_like(mean) if batch.data.lagged else mean / level.clamp_min(1e-200)
    return regressions.fit(
        lambda _: mean + gain * (torch.minimum(squares, cap) - level),
        lambda b: torch.ones_like(b.dt),
        whole=False,
    )


def _refit_drift(regressions: Regressions, variance: Field, mean: Tensor, axis: int) -> Tensor:
    """One coordinate's drift again, trusting each row in proportion to its precision."""

    def precision(batch: Batch) -> Tensor:
        fitted = variance(batch.anchor.z, batch.terms)[:, axis]
        return batch.dt / fitted.clamp_min(0.1 * mean[axis])

    return regressions.fit(lambda b: b.velocity[:, axis, None], precision).weights[:, :, 0]


def _misfit(data: Transitions, reward: Field) -> float:
    """What a regression misses changes slowly, and noise does not: the lag-1 correlation."""
    pair = data.consecutive(10_000)
    residuals = [batch.reward[:, None] - reward(batch.z, batch.terms) for batch in pair]
    return float(correlation(*residuals).clamp(0.0, 1.0))
