"""Normalised regret: 0 is optimal, and 1 is the default behaviour policy."""

import math
from typing import Any

from driftrl.envs.sampled import SampledDiffusion
from driftrl.envs.truth import Estimate, Policy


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
    problem = getattr(env, "unwrapped", env)
    if not isinstance(problem, SampledDiffusion):
        raise TypeError(f"regret needs a driftrl env, got {type(problem).__name__}")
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
