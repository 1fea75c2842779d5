"""Finding sensor noise in a log, and seeing through it."""

from dataclasses import replace

import numpy as np
import torch
from scipy.signal import lfilter
from torch import Tensor

from driftrl.agents.features import Basis, Kernel, Polynomial
from driftrl.agents.regression import ridge_solve
from driftrl.agents.transitions import Batch, Transitions, correlation
from driftrl.agents.walls import Layers
from driftrl.datasets import Log

LEAST_GAIN = 0.15  # the filter knows no drift, and lags by about 1 / gain rows


def has_sensor_noise(data: Transitions) -> bool:
    """Whether the increments that state and action leave over tend to undo one another.

    Their lag-1 correlation is 0 for a diffusion seen exactly, and falls towards -1/2 as sensor
    noise takes over. Its test is self-normalised, since the diffusion's own noise may vary.
    It is repeated with every pair at one size, to find errors that matter only where that is small.
    """
    first, second = data.consecutive(20_000)
    dim = data.log.states.shape[1]
    if len(first) < 20:
        return False
    features = Kernel(0.4, 20 * dim) if dim <= 3 else Polynomial(1)
    basis = Basis([*features.create(first.z, data.generator()), *Layers.find(first)], first.z)

    def regressors(batch: Batch) -> Tensor:
        effects = batch.terms[:, : data.actions.varying]
        return torch.cat([basis(batch.z), effects], dim=1) * batch.dt[:, None]

    x, x_next = regressors(first), regressors(second)
    y, y_next = first.increment, second.increment
    weights = ridge_solve(x.T @ x, torch.full_like(x[0], 1e-3 * data.eta**2), x.T @ y)
    here, after = y - x @ weights, y_next - x_next @ weights
    size = torch.hypot(here, after) + 1e-6 * y.std(0) + 1e-300
    return _undo(here, after) or _undo(here / size, after / size)


def _undo(here: Tensor, after: Tensor) -> bool:
    significant = (here * after).sum(0) < -4.5 * (here * after).norm(dim=0)
    return bool((significant & (correlation(here, after) < -0.03)).any())


def filter_gains(data: Transitions) -> tuple[float, ...]:
    """For each coordinate, the gain of the steady Kalman filter of a random walk."""
    first, second = data.consecutive(50_000)
    error = -(first.increment * second.increment).mean(0).clamp_max(0.0)
    motion = (first.increment.square().mean(0) - 2 * error).clamp_min(1e-30)
    return tuple((2 / (1 + (1 + 4 * error / motion).sqrt())).clamp_min(LEAST_GAIN).tolist())


def through_filter(data: Transitions, gains: tuple[float, ...]) -> Transitions:
    """The transitions with their readings filtered, run by run, and less each run's first."""
    log = data.log
    z = data.units.forward(data.tensor(log.states)).cpu().numpy()
    starts, sizes = log.offsets[:-1], np.diff(log.offsets)
    age = np.arange(len(z)) - np.repeat(starts, sizes)
    for column, gain in zip(z.T, gains, strict=True):
        smooth = lfilter([gain], [1, gain - 1], column)
        carried = np.repeat(smooth[starts] - column[starts], sizes)  # from the run before
        column[:] = smooth - carried * (1 - gain) ** age
    return replace(data, gains=gains, filtered=z, rows=data.rows[1:][np.diff(data.rows) == 1])


def without_spikes(log: Log) -> tuple[Log, int]:
    """The log with its glitches mended, and their number.

    A glitch is one reading that leaps five times as far as 99% of steps do, and comes straight
    back. It takes its neighbours' mean, and its row the reward before, which may derive from it.
    """
    inner = np.flatnonzero((log.steps[:-1] > 0) & (log.steps[1:] > 0)) + 1
    found = []
    for x in log.states.T if len(inner) >= 200 else ():
        steps = np.diff(x)
        far = 5 * np.quantile(np.abs(steps[inner[:: 1 + len(inner) // 20_000]]), 0.99)
        rows = inner[np.abs(steps[inner]) > (far or np.inf)]
        found.append(rows[np.abs(steps[rows] + steps[rows - 1]) < 0.3 * np.abs(steps[rows])])
    if not any(map(len, found)):
        return log, 0
    states, rewards = log.states.copy(), log.rewards.copy()
    for x, rows in zip(states.T, found, strict=True):
        x[rows], rewards[rows] = (x[rows - 1] + x[rows + 1]) / 2, rewards[rows - 1]
    return replace(log, states=states, rewards=rewards), sum(map(len, found))
