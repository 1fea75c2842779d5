"""Discounted sums along simulated paths, for problems too large for a grid."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from driftrl.envs import checks
from driftrl.envs.checks import Array
from driftrl.envs.integrator import Integrator
from driftrl.envs.model import Actions
from driftrl.envs.truth.base import Estimate, Policy, Truth, act

_GROUPS = 32  # independent groups of runs, whose spread gives the standard error
_VISITS = 110_000  # states at which a policy is evaluated, by default

Rate = Callable[[Array, Actions], Array]


def discounted_sum(
    integrator: Integrator,
    policy: Policy | None,
    rate: Rate,
    *,
    eta: float,
    step: float,
    runs: int,
    seed: int,
) -> Estimate:
    """The mean of sum_k exp(-beta eta k) eta rate(x_k, a_k), counting 0 once absorbed.

    The paths are sampled every `step`, which is exact if that is eta. Runs are dropped as their
    weight falls, so that some runs / (beta step) states are visited.
    """
    model, beta = integrator.model, integrator.beta
    gamma = math.exp(-beta * step)
    per_group = math.ceil(checks.count("runs", runs) / _GROUPS)
    checks.fits_in_memory(f"{runs:,} runs", 100.0 * runs * model.dim)
    rng = np.random.default_rng(seed)
    x = np.asarray(model.start(rng, per_group * _GROUPS), dtype=np.float64)
    absorbed, totals = model.is_absorbed(x), np.zeros(_GROUPS)
    steps = math.ceil(8 / (beta * step))
    for k in range(steps):
        n = math.ceil(per_group * gamma**k) * _GROUPS
        x, absorbed = x[:n], absorbed[:n]
        actions = model.random_actions(rng, n) if policy is None else act(policy, x, model)
        weight = gamma**k * (1 - gamma if k < steps - 1 else 1)  # the last stands for all later
        totals += weight * (rate(x, actions) * ~absorbed).reshape(-1, _GROUPS).mean(axis=0)
        x, absorbed = integrator.advance(x, model.controls(actions), step, rng)
    totals *= eta / -math.expm1(-beta * eta) if eta else 1 / beta
    return Estimate(float(totals.mean()), float(totals.std(ddof=1)) / math.sqrt(_GROUPS))


class SimulatedTruth(Truth):
    """A truth with formulas for its value and advantage, whose losses are found by simulation.

    The advantage is that of the true eta. The paths that it is averaged over hold each action for
    up to 0.02 / beta where eta is shorter than that, so the cost does not grow as eta shrinks.
    """

    @cached_property
    def _integrator(self) -> Integrator:
        return Integrator(self.model, self.beta)

    def loss(self, policy: Policy | None, runs: int | None = None, seed: int = 0) -> Estimate:
        total, error = self._along_paths(policy, self.advantage, runs, seed)
        return Estimate(abs(total), error)

    def _along_paths(
        self, policy: Policy | None, rate: Rate, runs: int | None, seed: int
    ) -> Estimate:
        hold = min(0.02 / self.beta, 2 * self._integrator.max_step)
        # Holding a random action adds to the noise, so the uniform policy takes a finer step.
        step, visits = (hold / 4, 4 * _VISITS) if policy is None else (hold, _VISITS)
        step = max(step, self.eta)
        if runs is None:
            runs = math.ceil(visits * -math.expm1(-self.beta * step))
        return discounted_sum(
            self._integrator, policy, rate, eta=self.eta, step=step, runs=runs, seed=seed
        )
