"""How much of the logged action is not dictated by the state, or by the recent past.

Each measure is the error of a predictor of the action, on stretches of time that it was not
trained on, so that a held action cannot be memorised. The predictor is a linear model, a kernel
model or a forest on top of those, whichever does best.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge

from driftrl.datasets import Log
from driftrl.envs.checks import Array

SAMPLE = 9000
FOLDS, STRETCHES = 3, 24
PAST = 3  # the rows of history that a controller is credited with

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Variation:
    """Shares of the action's variance that are left unexplained: 0 is dictated, 1 is free."""

    given_state: float
    least: float  # `given_state`, for the combination of Box actions that varies least
    given_past: float  # of the action's changes, given the recent readings
    dictated: bool  # whether `given_state` is no more than a fixed function of the state leaves


def changes(log: Log) -> NDArray[np.bool_]:
    """For each transition, whether its action differs from that of the transition before."""
    actions = log.actions[log.origins].reshape(log.n_transitions, -1)
    return np.asarray(np.r_[False, (actions[1:] != actions[:-1]).any(axis=1)])


def measure_variation(log: Log, sensor_noise: Array) -> Variation:
    """For a log whose action changes. `sensor_noise` is (d,), in the states' units."""
    rng = np.random.default_rng(0)
    rows = _thin(log.origins, SAMPLE, rng)
    x, u = log.states[rows], _encoder(log)(rows)
    finite = isinstance(log.action_space, Discrete)
    residuals, dictated = (_for_levels if finite else _for_box)(x, u, sensor_noise, rng)
    errors = residuals.T @ residuals / len(u)
    left = float(np.trace(errors))
    share = min(left / max(float(u.var(axis=0).sum()), 1e-12), 1.0)
    least = share if finite else float(np.clip(np.linalg.eigvalsh(errors)[0], 0.0, 1.0))
    return Variation(share, least, _given_past(log, left, rng), dictated)


def _for_levels(x: Array, u: Array, noise: Array, rng: np.random.Generator) -> tuple[Array, bool]:
    """A fixed rule is mispredicted only near its switching points, and a random one everywhere."""
    reach = np.maximum(2 * noise, 0.1 * spread(x))
    nudges = reach * rng.normal(size=(4, *x.shape))
    fits = _held_out(x, u, np.ones(len(x)), *(x + nudges), *(x - nudges))
    choices = fits.argmax(axis=2)
    calm = (choices == choices[0]).all(axis=0)
    wrong = choices[0] != u.argmax(axis=1)
    rate = wrong[calm].mean() if calm.any() else 1.0
    return u - fits[0], bool(rate < 0.002 or rate < min(0.02, 0.5 * wrong.mean()))


def _for_box(x: Array, u: Array, noise: Array, rng: np.random.Generator) -> tuple[Array, bool]:
    """A fixed rule leaves nothing, or an error that more data shrinks, or the sensor's own."""
    weights = np.ones(len(x))
    fitted, blurred = _held_out(x, u, weights, x + noise * rng.normal(size=x.shape))
    left = _error(u, fitted, weights)
    share = left / u.shape[1]
    shrinking = (
        share < 0.05 and _error(u, _held_out(x, u, weights, skip=4)[0], weights) > 1.3 * left
    )
    from_sensor = share < 0.25 and left < 2 * _error(fitted, blurred, weights)
    # The few largest errors come from states beyond those that the predictor was trained on.
    squares = np.sort(np.square(u - fitted).mean(axis=1))
    exact = bool(squares[: int(0.98 * len(u))].mean() < 1e-3)
    return u - fitted, exact or shrinking or from_sensor


def _given_past(log: Log, left_by_state: float, rng: np.random.Generator) -> float:
    """A PID or a relay with hysteresis is no function of the state, but its changes are.

    The yardstick is the better of the state alone and the action's own past alone, so that neither
    a random dither nor a smooth test signal passes for such a controller.
    """
    known, changed = with_history(log), changes(log)
    if np.count_nonzero(known & changed) < STRETCHES:
        return 1.0
    # Changes can be rare, so they and their neighbours are sampled apart and weighted back.
    closeness = changed.astype(np.int8) + maximum_filter1d(changed, 21)
    rows, weights = _stratified(log.origins[known], closeness[known], rng)
    encode = _encoder(log)
    u = np.stack([encode(rows - lag) for lag in range(PAST + 1)])
    x = np.stack([log.states[rows - lag] for lag in range(PAST + 1)])
    moves = u[:-1] - u[1:]
    usual = without_kicks(moves)

    def error(*features: Array) -> float:
        inputs, y, mass = np.hstack(features)[usual], moves[0, usual], weights[usual]
        return _error(y, _held_out(inputs, y, mass)[0], mass)

    yardstick = min(error(u[1], *moves[1:]), left_by_state)
    if yardstick < 1e-9:
        return 1.0
    return min(error(u[1], *moves[1:], x[0], *(x[:-1] - x[1:])) / yardstick, 1.0)


def with_history(log: Log) -> NDArray[np.bool_]:
    """For each transition, whether PAST rows of its episode come before it."""
    age = np.arange(len(log.steps)) - np.repeat(log.offsets[:-1], np.diff(log.offsets))
    return np.asarray(age[log.origins] >= PAST)


def without_kicks(moves: Array) -> NDArray[np.bool_]:
    """The rows of (lags, n, m) changes of action with no outlier, such as a new set point gives."""
    size = np.abs(moves).max(axis=(0, 2))
    return np.asarray(size <= 3 * np.quantile(size[size > 0], 0.95))


def _held_out(x: Array, y: Array, weights: Array, *variants: Array, skip: int = 1) -> Array:
    """Predictions of y from x, then from each variant of x, by models that did not see the row.

    The models train on one stretch in `skip`.
    """
    inputs = (np.stack([x, *variants]) - x.mean(axis=0)) / spread(x)
    turn, fold = np.divmod(np.arange(len(x)) * STRETCHES // len(x), FOLDS)
    centres = min(30 * x.shape[1] ** 2, 300, len(x))
    kernel = Nystroem(gamma=0.5 / x.shape[1], n_components=centres, random_state=0)
    bumps = kernel.fit(inputs[0]).transform(np.concatenate(inputs)).reshape(*inputs.shape[:2], -1)
    lifted, fits = np.dstack([inputs, bumps]), np.zeros((3, len(inputs), *y.shape))

    def fit(model: Any, features: Array, train: NDArray[np.bool_]) -> Array:
        target = y[train] if y.shape[1] > 1 else y[train, 0]
        model.fit(features[0, train], target, weights[train] / weights.mean())
        return np.reshape(model.predict(np.concatenate(features)), (len(inputs), *y.shape))

    for k in range(FOLDS):
        train = (fold != k) & (turn % skip == 0)
        line, curve = fit(Ridge(1e-3), inputs, train), fit(Ridge(1e-2), lifted, train)
        forest = ExtraTreesRegressor(12, min_samples_leaf=2, random_state=0)
        steps = fit(forest, np.dstack([inputs, line, curve]), train)
        fits[:, :, fold == k] = np.stack([line, curve, steps])[:, :, fold == k]
    return np.asarray(min(fits, key=lambda predictions: _error(y, predictions[0], weights)))


def _error(y: Array, fitted: Array, weights: Array) -> float:
    return float(np.average(np.square(y - fitted).sum(axis=1), weights=weights))


def _encoder(log: Log) -> Callable[[Rows], Array]:
    """From rows to their actions: one-hot, or each column of a box with variance 1."""
    if isinstance(log.action_space, Discrete):
        one_hot = np.eye(int(log.action_space.n))
        return lambda rows: one_hot[np.asarray(log.actions[rows], np.intp)]
    taken = np.asarray(log.actions[log.origins], np.float64)
    centre, scale = taken.mean(axis=0), spread(taken)
    return lambda rows: (log.actions[rows] - centre) / scale


def spread(values: Array) -> Array:
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0)


def _stratified(rows: Rows, strata: Rows, rng: np.random.Generator) -> tuple[Rows, Array]:
    """A sample in order of time, with as many from each stratum, and the weights that undo that."""
    groups = [rows[strata == stratum] for stratum in np.unique(strata)]
    samples = [_thin(group, SAMPLE // len(groups), rng) for group in groups]
    sizes = [len(sample) for sample in samples]
    weights = np.repeat(np.divide([len(group) for group in groups], sizes), sizes)
    chosen = np.concatenate(samples)
    return np.sort(chosen), weights[chosen.argsort()]


def _thin(rows: Rows, count: int, rng: np.random.Generator) -> Rows:
    return rows if len(rows) <= count else np.sort(rng.choice(rows, count, replace=False))
