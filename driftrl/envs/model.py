"""The controlled diffusion: an equation, with no notion of a time step."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector.utils import CloudpickleWrapper
from numpy.typing import ArrayLike, NDArray

from driftrl.envs import checks
from driftrl.envs.checks import Array, Flags

if TYPE_CHECKING:
    from driftrl.envs.truth.base import Truth

Field = Callable[[Array, Array], Array]
Start = Callable[[np.random.Generator, int], Array]
Shocks = Callable[[np.random.Generator, tuple[int, ...]], Array]
Solver = Callable[["ControlledDiffusion", float, float], "Truth"]
Interval = tuple[ArrayLike, ArrayLike]
Actions = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Constant:
    """A volatility that depends on neither state nor action."""

    value: Array

    def __call__(self, x: Array, u: Array) -> Array:
        return np.broadcast_to(self.value, x.shape)


@dataclass(frozen=True, eq=False, init=False)
class ControlledDiffusion:
    """dX_i = drift_i(X, u) dt + volatility_i(X, u) dB_i, earning reward(X, u) per unit time.

    Every function is pure and vectorised: x is (n, d) and u is (n, m), both float64, and neither
    may be written to. `dataclasses.replace` makes a variant of a model, and keeps its solver.

    Args:
        drift: Returns (n, d).
        volatility: A number, one number per coordinate, or a function that returns (n, d).
        reward: The reward rate. Returns (n,).
        start: `start(rng, n)` draws (n, d) first states.
        levels: The (k, m) or (k,) values that a finite action can take. Give this or `bounds`.
        bounds: (low, high) of a box of actions.
        absorbing: (low, high) walls that end a run, which is then worth 0. Infinite for no wall.
        reflecting: (low, high) walls that reflect the state. Infinite for no wall.
        correlation: The (d, d) correlation matrix of B. Independent by default.
        shocks: `shocks(rng, shape)` draws mean-0, variance-1 numbers to use in place of normal
            ones, once per substep. The ground truth sees only their variance.
        domain: (low, high) of the grid that the ground truth is solved on. By default it is
            found by simulation.
        max_step: The integrator's longest substep. By default it follows from the drift.
        solver: `solver(model, eta, beta)` returns the ground truth. By default, a grid solve.
        state_names: Labels for pictures and tables.
    """

    drift: Field
    volatility: Field
    reward: Field
    start: Start
    levels: Array | None
    bounds: Array | None
    absorbing: Array | None
    reflecting: Array | None
    correlation: Array | None
    shocks: Shocks | None
    domain: Array | None
    max_step: float | None
    solver: Solver | None
    state_names: tuple[str, ...]

    def __init__(
        self,
        drift: Field,
        volatility: Field | ArrayLike,
        reward: Field,
        start: Start,
        *,
        levels: ArrayLike | None = None,
        bounds: Interval | None = None,
        absorbing: Interval | None = None,
        reflecting: Interval | None = None,
        correlation: ArrayLike | None = None,
        shocks: Shocks | None = None,
        domain: Interval | None = None,
        max_step: float | None = None,
        solver: Solver | None = None,
        state_names: tuple[str, ...] | None = None,
    ) -> None:
        if (levels is None) == (bounds is None):
            raise ValueError("give exactly one of levels (finite actions) and bounds (a box)")
        x = np.asarray(start(np.random.default_rng(0), _PROBES), dtype=np.float64)
        if x.ndim != 2 or len(x) != _PROBES:
            raise ValueError(f"start(rng, {_PROBES}) must return ({_PROBES}, d), got {x.shape}")
        dim = x.shape[1]
        vars(self).update(
            drift=drift,
            volatility=volatility if callable(volatility) else _constant(volatility, dim),
            reward=reward,
            start=start,
            levels=None if levels is None else _levels(levels),
            bounds=_finite_interval("bounds", bounds),
            absorbing=None if absorbing is None else checks.interval("absorbing", absorbing, dim),
            reflecting=(
                None if reflecting is None else checks.interval("reflecting", reflecting, dim)
            ),
            correlation=None if correlation is None else _correlation(correlation, dim),
            shocks=shocks,
            domain=_finite_interval("domain", domain, dim),
            max_step=None if max_step is None else checks.positive("max_step", max_step),
            solver=solver,
            state_names=state_names or tuple(f"x{i}" for i in range(dim)),
        )
        self._check(checks.finite("start(rng, n)", x))

    def _check(self, x: Array) -> None:
        if len(self.state_names) != x.shape[1]:
            raise ValueError(f"state_names must have {x.shape[1]} entries: {self.state_names}")
        if ((x < self.walls[0]) | (x > self.walls[1])).any():
            raise ValueError("start(rng, n) draws states beyond the model's walls")
        sides = [
            np.isfinite(ends) for ends in (self.absorbing, self.reflecting) if ends is not None
        ]
        if np.any(sum(sides) > 1):
            raise ValueError("one side of a coordinate cannot both absorb and reflect")
        x, u = self.examples(len(x))
        for name, shape in ("drift", x.shape), ("volatility", x.shape), ("reward", (len(x),)):
            values = getattr(self, name)(x, u)
            if np.shape(values) != shape:
                raise ValueError(
                    f"{name}(x, u) must return shape {shape} for x of shape {x.shape} and u of "
                    f"shape {u.shape}, got {np.shape(values)}"
                )
            checks.finite(f"{name}(x, u) at the start states", values)

    @cached_property
    def dim(self) -> int:
        """d, the number of coordinates of the state."""
        return len(self.state_names)

    @cached_property
    def action_range(self) -> Array:
        """(2, m): the least and the greatest value of each control."""
        ends = self.bounds if self.levels is None else self.levels
        assert ends is not None
        return np.stack([ends.min(axis=0), ends.max(axis=0)])

    @cached_property
    def walls(self) -> Array:
        """(2, d): the box that the state never leaves, infinite where it is open."""
        box = np.outer([-np.inf, np.inf], np.ones(self.dim))
        for ends in self.absorbing, self.reflecting:
            if ends is not None:
                box = np.where(np.isfinite(ends), ends, box)
        return box

    @property
    def action_space(self) -> Discrete | Box:
        """Indices into `levels`, or the float32 box of `bounds`."""
        if self.levels is not None:
            return Discrete(len(self.levels))
        low, high = self.action_range.astype(np.float32)
        return Box(low, high, dtype=np.float32)

    @property
    def observation_space(self) -> Box:
        """The float64 box within the walls."""
        return Box(self.walls[0], self.walls[1], dtype=np.float64)

    def random_actions(self, rng: np.random.Generator, n: int) -> Actions:
        """n draws of the default behaviour policy, which is uniform over the action space."""
        if self.levels is not None:
            return rng.integers(len(self.levels), size=n)
        low, high = self.action_range
        return rng.uniform(low, high, size=(n, len(low)))

    def examples(self, n: int) -> tuple[Array, Array]:
        """n start states and uniform controls, the same on every call."""
        rng = np.random.default_rng(0)
        x = np.asarray(self.start(rng, n), dtype=np.float64)
        return x, self.controls(self.random_actions(rng, n))

    def controls(self, actions: ArrayLike) -> Array:
        """The (n, m) physical values of (n,) indices or of (n, m) points of the box."""
        if self.levels is not None:
            return _look_up(self.levels, np.asarray(actions))
        low, high = self.action_range
        u = np.asarray(actions, dtype=np.float64)
        if u.ndim != 2 or u.shape[1] != len(low):
            raise ValueError(f"actions must have shape (n, {len(low)}), got {u.shape}")
        inside: Array = np.minimum(np.maximum(u, low), high)
        if np.count_nonzero(inside != u):
            # A bound that went through float32 may lie just outside the box.
            near = (np.abs(inside - u) <= 1e-6 * np.maximum(-low, high)).all(axis=1)
            if not near.all():
                row = int(np.argmin(near))
                raise ValueError(f"action {u[row]} in row {row} is outside [{low}, {high}]")
        return inside

    def is_absorbed(self, x: Array) -> Flags:
        """(n,): whether each state is on or beyond an absorbing wall."""
        if self.absorbing is None:
            return np.zeros(len(x), dtype=np.bool_)
        return np.asarray(((x <= self.absorbing[0]) | (x >= self.absorbing[1])).any(axis=1))

    def __getstate__(self) -> CloudpickleWrapper:
        # Models are made of lambdas, which the standard pickler refuses.
        state: Any = {field.name: getattr(self, field.name) for field in fields(self)}
        return CloudpickleWrapper(state)

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state.fn)

    def __deepcopy__(self, memo: object) -> ControlledDiffusion:
        return self  # immutable; copies of an env then share one ground truth


_PROBES = 67  # unlike any likely d or m, so that a transposed result is noticed


def _look_up(levels: Array, actions: Actions) -> Array:
    if actions.ndim != 1 or actions.dtype.kind not in "iu":
        raise ValueError(
            f"actions must be integer indices of shape (n,), got {actions.dtype} {actions.shape}"
        )
    if len(actions) == 1 and 0 <= (index := actions.item()) < len(levels):
        return levels[index : index + 1].copy()
    # As unsigned numbers, negative indices are too large as well.
    outside = actions.astype(np.uint64) >= len(levels)
    if np.count_nonzero(outside):
        row = int(outside.argmax())
        raise ValueError(
            f"action {actions[row]} in row {row} is outside the indices 0 to {len(levels) - 1}"
        )
    return levels.take(actions, axis=0)


def _levels(levels: ArrayLike) -> Array:
    table = np.array(levels, dtype=np.float64)
    if table.ndim not in (1, 2) or table.size == 0:
        raise ValueError(f"levels must have shape (k,) or (k, m), got {table.shape}")
    return checks.finite("levels", table.reshape(len(table), -1))


def _finite_interval(name: str, pair: Interval | None, size: int | None = None) -> Array | None:
    return None if pair is None else checks.finite(name, checks.interval(name, pair, size))


def _constant(volatility: ArrayLike, dim: int) -> Constant:
    value = np.array(volatility, dtype=np.float64)
    if value.shape not in ((), (dim,)):
        raise ValueError(
            f"a constant volatility must be a number or have shape ({dim},), got {value.shape}; "
            "give correlated noise as correlation="
        )
    return Constant(np.full(dim, value))


def _correlation(correlation: ArrayLike, dim: int) -> Array:
    matrix = np.array(correlation, dtype=np.float64)
    if (
        matrix.shape != (dim, dim)
        or not np.allclose(matrix, matrix.T)
        or not np.allclose(matrix.diagonal(), 1)
        or np.linalg.eigvalsh(matrix)[0] < -1e-9
    ):
        raise ValueError(
            f"correlation must be a symmetric, positive semidefinite ({dim}, {dim}) matrix with "
            "ones on its diagonal"
        )
    return matrix
