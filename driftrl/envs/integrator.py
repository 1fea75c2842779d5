"""Advances a controlled diffusion over an interval in which the action is held.

The interval is cut into substeps of Platen's derivative-free scheme, which is Heun's method when
the volatility is constant. Its weak order is 2 if the noise does not depend on the state, or if
each coordinate has an independent noise that depends on that coordinate alone, and 1 otherwise.
A row whose error estimate is too large is halved along a Brownian bridge until it passes. Walls
act on the sampled extreme of that bridge, which is exact for constant drift and volatility.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from driftrl.envs.checks import Array, Flags
from driftrl.envs.model import Constant, ControlledDiffusion
from driftrl.envs.tracing import OneRow

Step = float | Array  # one length for all rows, or (n, 1)

_STEP_TIMES_RATE = 0.02
_TOLERANCE = 0.01  # of a coordinate's typical size
_MAX_HALVINGS = 12
_MAX_SUBSTEPS = 100_000
_BLOWN_UP = 1e15  # tolerances, beyond which float64 no longer resolves the noise


class IntegrationError(ArithmeticError):
    """The state blew up, or the equation is too stiff for the step."""


class Integrator:
    """The stepper of one model. `beta` bounds the substep of a model with no pace of its own."""

    def __init__(self, model: ControlledDiffusion, beta: float) -> None:
        self.model, self.beta = model, beta
        self.rate, size = _pace_and_size(model, beta)
        self.max_step = model.max_step or _STEP_TIMES_RATE / self.rate
        self._tolerance = _TOLERANCE * size
        self._least_tolerance = float(self._tolerance.min())
        volatility = model.volatility
        self._sigma = volatility.value if isinstance(volatility, Constant) else None
        self._walled = bool(np.isfinite(model.walls).any())
        self._mixing = None
        if model.correlation is not None:
            variances, axes = np.linalg.eigh(model.correlation)
            self._mixing = (axes * np.sqrt(variances.clip(0))).T

    def advance(
        self, x: Array, u: Array, dt: Step, rng: np.random.Generator
    ) -> tuple[Array, Flags]:
        """The states after dt, as a new array, and which are absorbed (and so on their wall)."""
        longest = dt if isinstance(dt, float) else float(dt.max(initial=0.0))
        substeps = math.ceil(longest / self.max_step - 1e-9) or 1
        if substeps > _MAX_SUBSTEPS:
            raise IntegrationError(
                f"the model is too stiff for a step of {longest:g}: it would take {substeps:,} "
                f"substeps of {self.max_step:g}"
            )
        h = dt / substeps
        absorbed = self.model.is_absorbed(x)
        for _ in range(substeps):
            y = self.substep(x, u, h, self._increments(x.shape, h, rng), rng)
            if self._walled:
                y = np.where(absorbed[:, None], x, self._meet_walls(x, y, u, h, rng))
                absorbed = self.model.is_absorbed(y)
            x = y
        return x, absorbed

    def substep(
        self, x: Array, u: Array, h: Step, dw: Array, rng: np.random.Generator, halvings: int = 0
    ) -> Array:
        """One substep along the Brownian increments dw, ignoring walls."""
        if len(x) == 1:
            lengths = [[h]] if isinstance(h, float) else h.tolist()
            row = self._one_row(x.tolist(), u.tolist(), lengths, dw.tolist())
            if row and row.pop() <= 1:
                return np.array([row])
        y, error = self.scheme(x, u, h, dw)
        # NaN fails these comparisons too, so they also guard against a state that is not finite.
        size = np.abs(error)
        if np.count_nonzero(size <= self._least_tolerance) == size.size:
            return y
        moved = (np.abs(y - x) / self._tolerance).max(axis=1)
        passed = (size / self._tolerance).max(axis=1) <= 1 + 0.02 * moved
        rows = np.flatnonzero(~(passed & (moved < _BLOWN_UP)))
        if len(rows) == 0:
            return y
        x, u, dw = x[rows], u[rows], dw[rows]
        half = h / 2 if isinstance(h, float) else h[rows] / 2
        if halvings == _MAX_HALVINGS or (passed[rows]).any():
            raise IntegrationError(
                f"cannot integrate from state {x[0]} with control {u[0]}, even in substeps of "
                f"{np.min(h):.3g}: the state blows up, the drift or volatility is not finite "
                "there, or the model is too stiff (if so, lower its max_step)"
            )
        first = dw / 2 + self._mix(rng.standard_normal(dw.shape)) * (half / 2) ** 0.5
        with np.errstate(all="ignore"):
            middle = self.substep(x, u, half, first, rng, halvings + 1)
            y[rows] = self.substep(middle, u, half, dw - first, rng, halvings + 1)
        return y

    def scheme(self, x: Array, u: Array, h: Step, dw: Array) -> tuple[Array, Array]:
        """The second-order step, and the drift's share of its distance from Euler's."""
        drift, volatility = self.model.drift, self.model.volatility
        inside = self._inside
        b = drift(inside(x), u)
        ahead = x + b * h
        sigma = volatility(inside(x), u) if self._sigma is None else self._sigma
        euler = ahead + sigma * dw
        error = (drift(inside(euler), u) - b) * (h / 2)
        if self._sigma is not None:
            return euler + error, error
        root = h**0.5
        up = volatility(inside(ahead + sigma * root), u)
        down = volatility(inside(ahead - sigma * root), u)
        bend = ((up + down - 2 * sigma) * dw + (up - down) * (dw * dw - h) / root) / 4
        return euler + error + bend, error + 0 * bend  # a volatility of NaN must show in the error

    @cached_property
    def _one_row(self) -> OneRow:
        """The scheme's next state, followed by its squared error in tolerances."""

        def step(x: Array, u: Array, h: Array, dw: Array) -> Array:
            y, error = self.scheme(x, u, h, dw)
            return np.column_stack([y, ((error / self._tolerance) ** 2).sum(axis=1)])

        x, u = self.model.examples(8)
        h = np.full((len(x), 1), self.max_step / 100)
        dw = self._increments(x.shape, h, np.random.default_rng(0))
        return OneRow(step, (x, u, h, dw))

    def __reduce__(self) -> tuple[Any, ...]:
        return Integrator, (self.model, self.beta)

    def _inside(self, x: Array) -> Array:
        if not self._walled:
            return x
        inside: Array = np.minimum(np.maximum(x, self.model.walls[0]), self.model.walls[1])
        return inside

    def _mix(self, shocks: Array) -> Array:
        return shocks if self._mixing is None else shocks @ self._mixing

    def _increments(self, shape: tuple[int, ...], h: Step, rng: np.random.Generator) -> Array:
        draw = self.model.shocks
        shocks = rng.standard_normal(shape) if draw is None else draw(rng, shape)
        increments: Array = self._mix(shocks) * h**0.5
        return increments

    def _meet_walls(self, x: Array, y: Array, u: Array, h: Step, rng: np.random.Generator) -> Array:
        """Reflect or absorb the free path from x to y, by drawing how far its bridge reaches."""
        model = self.model
        sigma = model.volatility(x, u) if self._sigma is None else self._sigma
        spread = 2 * h * sigma**2 * rng.standard_exponential(x.shape)
        middle, reach = (x + y) / 2, np.sqrt((y - x) ** 2 + spread) / 2
        least, most = middle - reach, middle + reach
        if model.reflecting is not None:
            low, high = model.reflecting
            y = y + np.maximum(low - least, 0) - np.maximum(most - high, 0)
        if model.absorbing is not None:
            low, high = model.absorbing
            y = np.where(least <= low, low, np.where(most >= high, high, y))
        return self._inside(y)


def _pace_and_size(model: ControlledDiffusion, beta: float) -> tuple[float, Array]:
    """The model's typical rate of change, and each coordinate's typical size, near the start.

    Both follow the model's units, so the integrator's accuracy does not depend on those.
    """
    x, u = model.examples(64)
    b, sigma = model.drift(x, u), model.volatility(x, u)
    noise, speed = np.median(np.abs(sigma), axis=0), np.median(np.abs(b), axis=0)

    def size(rate: float) -> Array:
        total = x.std(axis=0) + noise / math.sqrt(rate) + speed / rate
        return np.where(total > 0, total, total.max() or 1.0)

    jacobian, noise_slope = np.empty((*x.shape, model.dim)), np.empty_like(x)
    for i, nudge in enumerate(np.diag(1e-6 * size(beta))):
        jacobian[:, :, i] = (model.drift(x + nudge, u) - b) / nudge[i]
        noise_slope[:, i] = (model.volatility(x + nudge, u) - sigma)[:, i] / nudge[i]
    rates = np.abs(np.linalg.eigvals(jacobian)).max(axis=1) + (noise_slope**2).max(axis=1)
    crossing = (noise / (model.walls[1] - model.walls[0])) ** 2
    rate = max(beta, float(np.median(rates)), float(crossing.max()))
    return rate, size(rate)
