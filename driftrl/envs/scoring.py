"""Normalised regret: 0 is optimal, and 1 is the default behaviour policy."""

import math
from typing import Any

from driftrl.envs.sampled import unwrap
from driftrl.envs.truth import Estimate, Policy
from driftrl.envs.truth.paths import discounted_sum


def regret(env: Any, policy: Policy) -> float:
    """(J* - J(policy)) / (J* - J(uniform)), where J is the mean discounted return from the start.

    `policy` maps (n, d) states to (n,) indices or (n, m) points of the box. The result is never
    negative, is the same on every call, and costs no more at a small eta.
    """
    return regret_with_error(env, policy).value


def regret_with_error(
    env: Any, policy: Policy, *, runs: int | None = None, seed: int = 0
) -> Estimate:
    """`regret` and its standard error. On a grid that is 0, and `runs` and `seed` do nothing."""
    problem = unwrap(env)
    if not callable(policy):
        raise TypeError("policy must be a function from states to actions, such as agent.predict")
    unit = problem.truth.behaviour_loss
    if unit.value <= 0:
        raise ValueError("regret is undefined here: uniformly random actions are already optimal")
    loss = problem.truth.loss(policy, runs, seed)
    ratio = loss.value / unit.value
    return Estimate(
        ratio, math.hypot(loss.standard_error, ratio * unit.standard_error) / unit.value
    )


def simulated_return(
    env: Any, policy: Policy | None, *, runs: int = 2048, seed: int = 0
) -> Estimate:
    """The mean discounted return from the start, by plain simulation; None is the uniform policy.

    It needs no ground truth. It visits some runs / (beta eta) states, and is far noisier than
    `regret`.
    """
    problem = unwrap(env)
    model, eta = problem.model, problem.eta
    return discounted_sum(
        problem.integrator,
        policy,
        lambda x, actions: model.reward(x, model.controls(actions)),
        eta=eta,
        step=eta,
        runs=runs,
        seed=seed,
    )
