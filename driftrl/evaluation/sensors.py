"""What the readings of each state show: noise, quantisation, jumps and signs of hidden state.

Most of it is read off the residuals: the increments that a regression on state and action leaves
over. For a diffusion that is seen whole and exactly, these are independent of the past.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.signal import fftconvolve

from driftrl.agents.features import Basis, Kernel, Polynomial
from driftrl.datasets import Log
from driftrl.datasets.labels import controls
from driftrl.envs.checks import Array
from driftrl.evaluation.variation import PAST, spread, with_history, without_kicks

MAX_ROWS = 100_000
JUMP = 8.0  # standard deviations


@dataclass(frozen=True)
class Sensor:
    """One state's readings, in its own units."""

    noise: float  # the standard deviation of a reading's error; 0 if none shows
    quantum: float  # the step that readings are rounded to; 0 if none shows
    repeats: float  # the share of readings that equal the one before
    jumps: int  # residuals beyond JUMP standard deviations
    largest_jump: float  # in standard deviations
    memory: float  # the correlation of residuals from one stretch to the next; 0 if none shows

    @property
    def error(self) -> float:
        """The standard deviation of a reading's error, rounding included."""
        return max(self.noise, self.quantum / math.sqrt(12))


def measure_sensors(log: Log) -> list[Sensor]:
    rows = _stretches(log.origins)
    plain = _residuals(log, rows, lag=0)
    noisy = [_noise(_capped(e), rows) > 0 for e in plain.T]
    # A reading's error is in the increment that follows it, and would pass for a drift.
    later = rows[1:][np.diff(rows) == 1]
    lagged = _residuals(log, later, lag=1) if any(noisy) else plain
    return [
        _sensor(x, later, lagged[:, i]) if noisy[i] else _sensor(x, rows, plain[:, i])
        for i, x in enumerate(log.states.T)
    ]


def _sensor(x: Array, rows: NDArray[np.intp], residuals: Array) -> Sensor:
    steps, tame = x[rows + 1] - x[rows], _capped(residuals)
    repeats, quantum = float(np.mean(steps == 0)), _quantum(x[rows])
    # Residuals mean nothing if they are rounding error, or if the reading seldom moves.
    if tame.std() <= 1e-4 * steps.std() or repeats > 0.95:
        return Sensor(0.0, quantum, repeats, 0, 0.0, 0.0)
    sizes = np.abs(residuals) / tame.std()
    return Sensor(
        noise=_noise(tame, rows),
        quantum=quantum,
        repeats=repeats,
        jumps=int(np.count_nonzero(sizes > JUMP)),
        largest_jump=float(sizes.max()),
        memory=_memory(tame, rows),
    )


def _capped(residuals: Array) -> Array:
    """Outliers must not set the scale or drown the correlations."""
    cap = 3 * np.quantile(np.abs(residuals), 0.99)
    return np.asarray(np.clip(residuals, -cap, cap))


def contradiction(log: Log) -> tuple[int, int] | None:
    """An (action, state) whose link is strong for sudden changes, yet weak or reversed at large.

    If the state is whole and the action is a cause, the slope of the next increment on the action
    is the same whether or not the recent past is held fixed as well.
    """
    rows = _stretches(log.origins[with_history(log)])
    if len(rows) < 50 * PAST * (log.states.shape[1] + 1):
        return None
    u = np.stack([controls(log.actions[rows - lag], log.levels) for lag in range(PAST + 1)])
    if not np.diff(u, axis=0).any():
        return None
    usual = without_kicks(np.diff(u / spread(u[0]), axis=0))
    rows, u = rows[usual], u[:, usual]
    x = np.stack([log.states[rows - lag] for lag in range(PAST + 1)])
    increments, phi = log.states[rows + 1] - x[0], _features(x[0])
    for action in range(u.shape[2]):
        own, others = u[0, :, action], np.delete(u[0], action, axis=1)
        overall, _ = _link(own, increments, others, phi)
        sudden, strength = _link(own, increments, others, phi, *x[1:], *u[1:])
        least = np.where(np.abs(strength) > 0.9, 0.5, 0.1)  # a near-exact link is held to more
        odd = (np.abs(strength) > 0.4) & (overall * sudden < least * sudden**2)
        if odd.any():
            return action, int(odd.argmax())
    return None


def response_time(log: Log) -> float:
    """The time in which the slowest state's autocorrelation falls to 1/e, or the most seen."""
    x = log.states[: MAX_ROWS * 10]
    lags = [1]
    for column in (x - x.mean(axis=0)).T[np.ptp(x, axis=0) > 0]:
        covariance = fftconvolve(column, column[::-1])[len(column) - 1 :]
        lags.append(int(np.argmax(covariance < covariance[0] / math.e)))
    return max(lags) * log.eta


def _stretches(rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """At most MAX_ROWS rows, in ten unbroken stretches from all over the log."""
    if len(rows) <= MAX_ROWS:
        return rows
    return np.concatenate([part[: MAX_ROWS // 10] for part in np.array_split(rows, 10)])


def _features(x: Array) -> Array:
    """The constant, the standardised states, and as much curvature as the rows can bear."""
    z, dim = torch.tensor((x - x.mean(axis=0)) / spread(x)), x.shape[1]
    size = min(20 * dim, len(x) // 50)
    features = Kernel(0.4, size) if dim <= 3 else Polynomial(2 if dim <= 8 else 1)
    return Basis(features.create(z, torch.Generator().manual_seed(0)), z).forward(z).numpy()


def _residuals(log: Log, rows: NDArray[np.intp], lag: int) -> Array:
    """(n, d), scaled to a mean step, from a regression on the row `lag` before."""
    phi, actions = _features(log.states[rows - lag]), np.asarray(log.actions[rows - lag], float)
    u = actions if actions.ndim == 2 else 1.0 * (actions[:, None] == np.unique(actions))
    u, dim = (u - u.mean(axis=0)) / spread(u), log.states.shape[1]
    affine = phi[:, : 1 + dim] if dim * u.shape[1] <= 32 else phi[:, :1]
    effects = (u[:, :, None] * affine[:, None, :]).reshape(len(rows), -1)
    root = np.sqrt(log.steps[rows, None] / log.eta)
    increments = log.states[rows + 1] - log.states[rows]
    return _left_by(np.hstack([phi, effects]) * root, increments / root)


def _left_by(regressors: Array, targets: Array) -> Array:
    gram = regressors.T @ regressors + 1e-6 * np.eye(regressors.shape[1])
    return np.asarray(targets - regressors @ np.linalg.solve(gram, regressors.T @ targets))


def _link(action: Array, increments: Array, *fixed: Array) -> tuple[Array, Array]:
    """The slope and the correlation of each increment on the action, with the rest held fixed."""
    given, both = np.hstack(fixed), np.column_stack([action, increments])
    standard = [(part - part.mean(axis=0)) / spread(part) for part in (given, both)]
    left = _left_by(*standard)
    products = left.T @ left + 1e-6 * len(left) * np.eye(left.shape[1])
    slope = products[0, 1:] / products[0, 0]
    return slope, slope * np.sqrt(products[0, 0] / products.diagonal()[1:])


def _noise(e: Array, rows: NDArray[np.intp]) -> float:
    """A reading's error enters two neighbouring increments with opposite signs."""
    products = (e[:-1] * e[1:])[np.diff(rows) == 1]
    if len(products) < 20 or products.mean() >= -4 * products.std() / math.sqrt(len(products)):
        return 0.0
    return math.sqrt(-products.mean()) if products.mean() < -0.03 * e.var() else 0.0


def _quantum(x: Array) -> float:
    """The commonest gap between distinct readings, if readings recur on a regular grid."""
    values = np.unique(x)
    if not 3 <= len(values) <= len(x) / 3:
        return 0.0
    gaps = np.diff(values)
    gaps = gaps[gaps > 1e-6 * np.ptp(values)]  # smaller ones are the same reading, misprinted
    gap = float(np.median(gaps))
    return gap if np.mean(np.abs(gaps / gap - 1) < 0.1) > 0.5 else 0.0


def _memory(e: Array, rows: NDArray[np.intp]) -> float:
    """The largest clear correlation between sums of residuals over two stretches of one length.

    A row lies between the two, so that they share no reading's error.
    """
    total, found = np.r_[0.0, e.cumsum()], 0.0
    for length in 1, 4, 16, 64, 256:
        first = np.arange(0, len(e) - 2 * length, length)
        first = first[rows[first + 2 * length] - rows[first] == 2 * length]
        before, after = (total[k + length] - total[k] for k in (first, first + length + 1))
        products = before * after
        if len(first) >= 30 and products.sum() > 4 * np.linalg.norm(products):
            found = max(found, products.sum() / np.linalg.norm(before) / np.linalg.norm(after))
    return float(found)
