"""The reward, and the mean and the covariance of one step, fitted to a log."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from driftrl.agents.actions import BoxActions
from driftrl.agents.field import Field
from driftrl.agents.field_fitting import GRAM_ROWS, Regressions
from driftrl.agents.preparation import prepare
from driftrl.agents.transitions import Batch, Transitions, correlation
from driftrl.datasets import Log, LogFolder

SHORT_STEP = 0.2  # in standard deviations of the state; v is nearly quadratic over such a step


@dataclass(frozen=True)
class Dynamics:
    """z' has mean z + eta drift and covariance eta S correlation S, where S^2 = diag(variance)."""

    reward: Field
    drift: Field
    variance: Field
    mean_variance: Tensor  # (d,)
    correlation: Tensor
    reward_misfit: float  # the share of the reward's residual that is signal rather than noise


def fit_model(
    log: Log | LogFolder, seed: int = 0, device: str = "cpu"
) -> tuple[Transitions, Dynamics]:
    """A log and its dynamics. A lone Box action enters to degree 8, or 2 where that is enough."""
    data = prepare(log, seed, device, degree=8)
    dynamics = fit_dynamics(data)
    if isinstance(data.actions, BoxActions) and data.actions.degree > 2:
        fields = dynamics.reward, dynamics.drift, dynamics.variance
        step = data.eta * data.sample(5000).velocity.square().mean(0).max().sqrt()
        higher = max(float(field.weights[:, 3:].abs().max()) for field in fields)
        if step < SHORT_STEP and higher < 1e-6:  # an exact coordinate leaves rounding error to fit
            reward, drift, variance = (replace(f, weights=f.weights[:, :3]) for f in fields)
            dynamics = replace(dynamics, reward=reward, drift=drift, variance=variance)
            data = prepare(log, seed, device, degree=2)
    return data, dynamics


def fit_dynamics(data: Transitions) -> Dynamics:
    regressions = Regressions(data)
    batch = regressions.batch
    reward = regressions.fit(lambda b: b.reward[:, None], of_step=False)
    drift = regressions.fit(lambda b: b.velocity, spared=_cancelling(data))
    shocks = _shocks(drift, batch)
    if data.lagged:
        covariance = _lasting_covariance(drift, data)
    else:
        covariance = (shocks.T * regressions.share) @ shocks / len(batch)
    values, vectors = torch.linalg.eigh(covariance)
    covariance = (vectors * values.clamp_min(1e-12)) @ vectors.T
    mean = covariance.diagonal()
    variance = _fit_variance(regressions, shocks.square(), mean)
    if len(mean) <= 3:
        # No row is trusted beyond its sensor's error, or beyond a tenth of the mean variance.
        floor = torch.maximum(0.1 * mean, regressions.share @ shocks.square() / len(batch) - mean)
        fitted = variance(batch.z, batch.terms).clamp_min(floor)
        uneven = fitted.quantile(0.9, dim=0) > 3 * fitted.quantile(0.1, dim=0)
        weights = drift.weights.clone()
        for axis in uneven.nonzero()[:, 0].tolist():
            weights[:, :, axis] = _refit_drift(regressions, variance, floor, axis)
        drift = replace(drift, weights=weights)
    return Dynamics(
        reward=reward,
        drift=drift,
        variance=variance,
        mean_variance=mean,
        correlation=covariance / torch.outer(mean, mean).sqrt(),
        reward_misfit=_misfit(data, reward),
    )


def _shocks(drift: Field, batch: Batch) -> Tensor:
    return (batch.velocity - drift(batch.anchor.z, batch.clean_terms)) * batch.dt.sqrt()[:, None]


def _lasting_covariance(drift: Field, data: Transitions) -> Tensor:
    """Sensor errors cancel between neighbouring increments, and the diffusion does not."""
    first, second = data.consecutive(5 * GRAM_ROWS)
    here, after = (_shocks(drift, batch) * batch.dt.sqrt()[:, None] for batch in (first, second))
    return (here.T @ here + here.T @ after + after.T @ here) / first.dt.sum()


def _cancelling(data: Transitions) -> Tensor | None:
    """The share of the increments' variance that is sensor error and cancels in held actions."""
    if not data.lagged:
        return None
    first, second = data.consecutive(GRAM_ROWS)
    echo = correlation(first.increment, second.increment)
    return (-2 * echo * data.persistence).clamp(0.0, 0.95)


def _fit_variance(regressions: Regressions, squares: Tensor, mean: Tensor) -> Field:
    """Squared shocks, capped so that heavy tails do not pass for structure, at the given mean."""
    capped = torch.minimum(squares, squares.quantile(0.998, dim=0))
    dt = regressions.batch.dt * regressions.share
    level = dt @ capped / dt.sum()
    # With sensor noise, its share of the squares is a constant to take off.
    gain = 1.0 if regressions.data.lagged else mean / level.clamp_min(1e-200)
    return regressions.fit(lambda _: mean + gain * (capped - level), whole=False)


def _refit_drift(regressions: Regressions, variance: Field, floor: Tensor, axis: int) -> Tensor:
    """One coordinate's drift again, trusting each row in proportion to its precision."""

    def precision(batch: Batch) -> Tensor:
        return 1 / variance(batch.anchor.z, batch.terms)[:, axis].clamp_min(floor[axis])

    field = regressions.fit(lambda b: b.velocity[:, axis, None], precision=precision)
    return field.weights[:, :, 0]


def _misfit(data: Transitions, reward: Field) -> float:
    """What a regression misses changes slowly, and noise does not: the lag-1 correlation."""
    residuals = [b.reward[:, None] - reward(b.z, b.terms) for b in data.consecutive(10_000)]
    return float(correlation(*residuals).clamp(0.0, 1.0))
