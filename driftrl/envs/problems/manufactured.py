"""A nonlinear, coupled problem of any size, whose reward is built to give a chosen optimum.

    dX_i = (-X_i + coupling tanh(X_{i+1}) + (W u)_i) dt + sigma dB_i,    indices wrap around
    v(x) = sum_j sin(frequency s_j) / frequency - |x|^2 / (4 dim),    s = W' x
    reward r0(x) - |u|^2 / 2

Each of W's min(dim, 2) orthonormal columns is even over one block of coordinates, and r0 is what
makes v solve the HJB equation at the env's beta. The optimal u_j is the allowed value nearest to
(W' grad v)_j = cos(frequency s_j) - s_j / (2 dim), which is far from linear.

Actions: each u_j in [-bound, bound], or in {-1, 0, 1} times bound / 1.25. Start: standard normal.
Nothing absorbs. Truth: exact in the continuous limit only, and used unchanged at every eta. With
the defaults its value is off by about 1.5 eta and its policy has a regret of at most 1.3 eta^2, so
`regret` warns above eta = 0.03. Keeps the paper's assumptions except the bounded reward.
"""

import warnings
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from driftrl.envs import checks
from driftrl.envs.checks import Array
from driftrl.envs.model import Actions, ControlledDiffusion
from driftrl.envs.problems.common import (
    ActionKind,
    action_set,
    block_directions,
    control_count,
    normal_start,
)
from driftrl.envs.truth import Estimate
from driftrl.envs.truth.paths import SimulatedTruth


@dataclass(frozen=True, eq=False)
class Design:
    """The chosen v, and the drift and reward that go with it."""

    directions: Array  # W
    frequency: float
    coupling: float
    sigma: float
    beta: float
    bound: float
    discrete: bool

    def value(self, x: Array) -> Array:
        waves = np.sin(self.frequency * x @ self.directions).sum(axis=1) / self.frequency
        return np.asarray(waves - np.vecdot(x, x) / (4 * x.shape[1]))

    def gradient(self, x: Array) -> Array:
        slopes = np.cos(self.frequency * x @ self.directions)
        return np.asarray(slopes @ self.directions.T - x / (2 * x.shape[1]))

    def best_controls(self, pull: Array) -> Array:
        """The maximiser of u . pull - |u|^2 / 2."""
        u = np.clip(pull, -self.bound, self.bound)
        return np.round(u / self.bound) * self.bound if self.discrete else u

    def drift(self, x: Array, u: Array) -> Array:
        following = np.concatenate([x[:, 1:], x[:, :1]], axis=1)
        return np.asarray(self.coupling * np.tanh(following) - x + u @ self.directions.T)

    def reward(self, x: Array, u: Array) -> Array:
        gradient = self.gradient(x)
        best = self.best_controls(gradient @ self.directions)
        laplacian = -self.frequency * np.sin(self.frequency * x @ self.directions).sum(axis=1) - 0.5
        generator = np.vecdot(self.drift(x, best), gradient) + self.sigma**2 / 2 * laplacian
        saving = (np.vecdot(best, best) - np.vecdot(u, u)) / 2
        return np.asarray(self.beta * self.value(x) - generator + saving)


def manufactured(
    dim: int = 6,
    action_dim: int | None = None,
    frequency: float = 1.5,
    coupling: float = 0.5,
    sigma: float = 1.0,
    bound: float = 1.25,
    beta: float = 1.0,
    actions: ActionKind = "continuous",
) -> ControlledDiffusion:
    controls = control_count(dim, action_dim, usual=2)
    discrete = actions == "discrete"
    reach = checks.positive("bound", bound) / (1.25 if discrete else 1)
    frequency, beta = checks.positive("frequency", frequency), checks.positive("beta", beta)
    directions = block_directions(dim, controls)
    design = Design(directions, frequency, coupling, sigma, beta, reach, discrete)
    return ControlledDiffusion(
        drift=design.drift,
        volatility=sigma,
        reward=design.reward,
        start=normal_start(dim),
        solver=partial(ManufacturedTruth, design=design),
        **action_set(actions, [-reach, 0, reach], controls),
    )


class ManufacturedTruth(SimulatedTruth):
    """The continuous limit, standing in for every eta."""

    method = "closed form, limit only"

    def __init__(self, model: ControlledDiffusion, eta: float, beta: float, design: Design) -> None:
        super().__init__(model, eta, beta)
        if beta != design.beta:
            raise ValueError(f"this model's reward was built for beta = {design.beta}, not {beta}")
        self._design = design

    @cached_property
    def behaviour_loss(self) -> Estimate:
        if self.eta > 0.03:
            warnings.warn(
                f"Manufactured's optimum is exact only as eta shrinks; at eta = {self.eta:g} its "
                f"own policy may have a regret of {1.3 * self.eta**2:.2g}",
                stacklevel=1,
            )
        return super().behaviour_loss

    def _value(self, x: Array) -> Array:
        return self._design.value(x)

    def _pull(self, x: Array) -> Array:
        return np.asarray(self._design.gradient(x) @ self._design.directions)

    def _policy(self, x: Array) -> Actions:
        u = self._design.best_controls(self._pull(x))
        if self.model.levels is None:
            return u
        digits = np.sign(u).astype(np.intp).T + 1
        return np.asarray(np.ravel_multi_index(tuple(digits), (3,) * len(digits)))

    def _advantage(self, x: Array, actions: Actions) -> Array:
        pull = self._pull(x)
        u, best = self.model.controls(actions), self._design.best_controls(pull)
        return np.asarray(np.vecdot(u - best, pull - (u + best) / 2))

    def _at(self, eta: float) -> ManufacturedTruth:
        return ManufacturedTruth(self.model, eta, self.beta, self._design)
