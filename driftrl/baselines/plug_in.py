"""The control engineer's rival: regress drift, noise and reward, and solve that model exactly."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from d3rlpy.dataset import ReplayBufferBase
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from driftrl.agents.actions import BoxActions
from driftrl.agents.dynamics import Dynamics, fit_model
from driftrl.agents.features import Basis, Polynomial
from driftrl.agents.field import Field, combine
from driftrl.agents.preparation import prepare
from driftrl.agents.regression import ridge_solve
from driftrl.agents.transitions import Batch, Transitions
from driftrl.agents.walls import Layers
from driftrl.datasets import as_log
from driftrl.envs import ControlledDiffusion
from driftrl.envs.checks import Array
from driftrl.envs.truth import solve_grid, solve_riccati

Rule = Callable[[Array], NDArray[Any]]


@dataclass(frozen=True)
class PlugInPolicy:
    data: Transitions
    rule: Rule  # in standard units

    def predict(self, x: ArrayLike) -> NDArray[Any]:
        z = self.data.units.forward(torch.tensor(np.asarray(x, np.float64))).numpy()
        return self.data.actions.decode(torch.tensor(self.rule(z))).numpy()


@torch.no_grad()
def fit_plug_in(data: ReplayBufferBase, seed: int = 0) -> PlugInPolicy:
    """On a grid in 1-D and 2-D, with the agent's own regressions. By LQR above."""
    log = as_log(data)
    if log.states.shape[1] > 2 or log.actions[0].size > 2:
        transitions = prepare(log, seed)
        return PlugInPolicy(transitions, _by_lqr(transitions))
    transitions, dynamics = fit_model(log, seed)
    return PlugInPolicy(transitions, _on_grid(transitions, dynamics))


def _on_grid(data: Transitions, dynamics: Dynamics) -> Rule:
    actions, states = data.actions, data.sample(20_000)
    low, high = states.z.aminmax(dim=0)

    def function(field: Field) -> Callable[[Array, Array], Array]:
        interior = _without_layers(field)

        @lru_cache(maxsize=1)  # the solver tries many actions at the same states
        def coefficients(raw: bytes) -> Tensor:
            z = torch.tensor(np.frombuffer(raw).reshape(-1, len(low)))
            return torch.cat(
                [interior.coefficients(c) for c in torch.split(z.clamp(low, high), 1024)]
            )

        def call(z: Array, u: Array) -> Array:
            action = torch.tensor(u)
            terms = actions.terms(
                action if isinstance(actions, BoxActions) else action[:, 0].long()
            )
            return combine(coefficients(z.tobytes()), terms).numpy()

        return call

    reward, variance = function(dynamics.reward), function(dynamics.variance)
    # The grid's differences are unstable along a coordinate with next to no noise, so it gets some.
    least = torch.where(dynamics.mean_variance < 2e-3, 0.05, 0.01 * dynamics.mean_variance).numpy()
    reflecting, absorbing = _walls(states)
    model = ControlledDiffusion(
        drift=function(dynamics.drift),
        volatility=lambda z, u: np.sqrt(np.maximum(variance(z, u), least)),
        reward=lambda z, u: reward(z, u)[:, 0],
        start=lambda rng, n: rng.choice(states.z.numpy(), n),
        levels=None if isinstance(actions, BoxActions) else np.arange(actions.n_terms + 1),
        bounds=(-np.ones(actions.size), np.ones(actions.size))
        if isinstance(actions, BoxActions)
        else None,
        reflecting=reflecting,
        absorbing=absorbing,
        correlation=dynamics.correlation.numpy(),
        domain=((low - 0.1 * (high - low)).numpy(), (high + 0.1 * (high - low)).numpy()),
    )
    return solve_grid(model, data.eta, 1.0, (401, 81)[model.dim - 1]).policy


def _without_layers(field: Field) -> Field:
    """The field away from the walls, which the grid solver models itself."""
    weights = field.weights.clone()
    cuts = field.basis.slices(weights.new_zeros(1, field.basis.dim))[1:]
    for block, cut in zip(field.basis.blocks, cuts, strict=True):
        if isinstance(block, Layers):
            weights[cut] = 0.0
    return replace(field, weights=weights)


def _walls(states: Batch) -> tuple[Any, ...]:
    """(low, high) of the reflecting and of the absorbing walls that the log shows, or None."""
    ends = states.data.absorbing().next.reading
    walls = np.tile(np.outer([-np.inf, np.inf], np.ones(states.z.shape[1])), (2, 1, 1))
    seen = torch.cat([states.z, ends])
    for side, (extreme, inner) in enumerate(
        zip(seen.aminmax(dim=0), states.z.aminmax(dim=0), strict=True)
    ):
        for layer in Layers.find(states):
            axes = layer.axes[(layer.slopes < 0) == bool(side)].numpy()
            walls[0, side, axes] = extreme.numpy()[axes]
        beyond = (ends - inner) * (2 * side - 1) >= 0
        axes = np.flatnonzero(beyond.sum(0) > 0.1 * len(ends))
        walls[0, side, axes], walls[1, side, axes] = (2 * side - 1) * np.inf, extreme.numpy()[axes]
    return tuple(tuple(pair) if np.isfinite(pair).any() else None for pair in walls)


def _by_lqr(data: Transitions) -> Rule:
    """Least squares for an affine drift and a quadratic reward, made concave if need be."""
    log, dim = data.log, data.log.states.shape[1]
    levels = None
    if not isinstance(data.actions, BoxActions):
        levels = data.actions.terms(torch.arange(data.actions.n_terms + 1))
        if log.levels is not None:
            levels = torch.tensor(log.levels / np.abs(log.levels).max(0).clip(1e-300))

    def inputs(batch: Batch) -> Tensor:
        return torch.cat([batch.z, batch.action if levels is None else levels[batch.action]], dim=1)

    example = inputs(data.sample(2))
    size = example.shape[1]
    basis = Basis(Polynomial(2).create(example, data.generator()), example)
    sums = torch.zeros(())
    for chunk in data.chunks():
        x = basis(inputs(chunk))
        sums = sums + (x.T * chunk.dt) @ torch.cat(
            [x, chunk.velocity, chunk.reward[:, None]], dim=1
        )
    ridges = torch.full_like(sums[:, 0], 1e-8 * data.duration)
    affine = slice(1 + size)
    flow = ridge_solve(sums[affine, affine], ridges[affine], sums[affine, len(sums) : -1]).numpy()
    fitted = ridge_solve(sums[:, : len(sums)], ridges, sums[:, -1:])[:, 0].numpy()
    form = np.zeros((size, size))
    form[np.triu_indices(size)] = fitted[1 + size :]
    values, vectors = np.linalg.eigh((form + form.T) / 2)
    form = (vectors * np.minimum(values, -1e-6)) @ vectors.T

    def reward(z: Array, u: Array) -> Array:
        w = np.hstack([z, u])
        return np.asarray(w @ fitted[1 : 1 + size] + np.vecdot(w @ form, w))

    model = ControlledDiffusion(
        drift=lambda z, u: flow[0] + np.hstack([z, u]) @ flow[1:],
        volatility=1.0,  # the best policy does not depend on it
        reward=reward,
        start=lambda rng, n: rng.standard_normal((n, dim)),
        bounds=(-np.ones(size - dim), np.ones(size - dim)),
    )
    optimum = solve_riccati(model, data.eta, 1.0)
    if levels is None:
        return optimum.policy
    return lambda z: np.argmax(
        [optimum.advantage(z, np.tile(level, (len(z), 1)).clip(-1, 1)) for level in levels.numpy()],
        axis=0,
    )
