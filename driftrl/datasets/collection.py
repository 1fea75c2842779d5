"""Logging a simulated diffusion under a behaviour policy."""

import math
import re
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftrl.datasets.behaviour import Behaviour, FromFunction, Uniform
from driftrl.datasets.log import Log, chunks
from driftrl.datasets.rig import Rig, per_coordinate
from driftrl.datasets.rollout import Ints, Paths, Rollout
from driftrl.envs.checks import Array, count, finite, fits_in_memory, positive
from driftrl.envs.sampled import SampledDiffusion, unwrap

DEFAULT_RUNS = 500


def log_from_env(
    env: Any,
    n_trajectories: int | None = None,
    *,
    seed: int = 0,
    behaviour: Any = None,
    duration: float | None = None,
    hold: float | None = None,
    sensor_noise: ArrayLike = 0.0,
    quantum: ArrayLike = 0.0,
    jitter: float = 0.0,
    reacts_to_reading: bool = False,
    reward_noise: float = 0.1,
    propensities: bool = True,
) -> Log:
    """Simulate runs of Exp(beta) length from the env's start distribution, all at once.

    The env's own state, horizon and wrappers play no part.

    Args:
        env: a driftrl env.
        n_trajectories: the number of runs: 500 by default, or 1 with `duration`.
        seed: equal seeds give equal data.
        behaviour: Uniform() by default; Softmax, EpsilonOptimal or Gaussian; a trained SB3 model;
            or a function of (n, d) states that returns probabilities, (mean, std) or actions.
        duration: a fixed length for each run, in time units. After an absorption a new episode
            starts, until that much time is logged.
        hold: the mean time before a new action is drawn. The recorded propensities or moments
            are those of a new draw, and not conditional on the previous action.
        sensor_noise: the standard deviation of a reading; a number, or one per coordinate.
        quantum: readings are rounded to multiples of this, where it is not 0.
        jitter: steps are uniform within this share of eta: 0.8 means from 0.2 to 1.8 eta.
        reacts_to_reading: the behaviour policy sees the reading rather than the true state.
        reward_noise: rewards come from the true state, plus uniform noise whose standard
            deviation is this share of their own.
        propensities: False withholds the propensities or moments, as a real log would.
    """
    problem = unwrap(env)
    if not 0 <= reward_noise < math.inf:
        raise ValueError(f"reward_noise must be finite and at least 0, got {reward_noise}")
    model, rng = problem.model, np.random.default_rng(seed)
    policy = _as_behaviour(behaviour, problem)
    noise = per_coordinate("sensor_noise", sensor_noise, model.dim)
    rig = Rig(noise, per_coordinate("quantum", quantum, model.dim), jitter, hold, reacts_to_reading)
    known = propensities and not isinstance(policy, Uniform)
    lengths = _lengths(problem, n_trajectories, duration, _row_bytes(problem, rig, known), rng)
    restart = duration is not None and model.absorbing is not None
    paths = Rollout(problem, policy, rig, lengths, restart, rng).run()
    seen = paths.readings if reacts_to_reading else paths.states
    columns: dict[str, Any] = policy.columns(problem, seen) if propensities else {}
    options = {"seed": seed, "duration": duration, "reward_noise": reward_noise}
    return Log(
        states=paths.readings,
        actions=paths.actions,
        rewards=_rewards(problem, paths, reward_noise, rng),
        steps=paths.steps,
        offsets=paths.offsets,
        absorbed=paths.absorbed,
        beta=problem.beta,
        action_space=model.action_space,
        levels=model.levels,
        state_names=model.state_names,
        provenance=_provenance(problem, policy, rig, options),
        **columns,
    )


def _as_behaviour(behaviour: Any, env: SampledDiffusion) -> Behaviour:
    if behaviour is None:
        return Uniform()
    if isinstance(behaviour, Behaviour):
        return behaviour
    if hasattr(behaviour, "get_vec_normalize_env"):
        from driftrl.datasets.sb3 import FromSB3  # here, since it imports torch

        return FromSB3(behaviour, env)
    if callable(behaviour) and not isinstance(behaviour, type):
        return FromFunction(behaviour)
    raise TypeError(
        "behaviour must be a policy such as Softmax(0.5), a function of states or a trained "
        f"SB3 model, got {behaviour!r}"
    )


def _row_bytes(env: SampledDiffusion, rig: Rig, with_law: bool) -> int:
    """The memory that a row takes at the peak, when the columns are copied once."""
    model, m = env.model, len(env.model.action_range[0])
    law = m + m * m if model.levels is None else len(model.levels)
    return 8 * (2 * (model.dim * (1 if rig.exact else 2) + m + 2) + law * with_law)


def _lengths(
    env: SampledDiffusion,
    runs: int | None,
    duration: float | None,
    row_bytes: int,
    rng: np.random.Generator,
) -> Ints:
    """The steps in each run: one for each multiple of eta that it lives to see, 0 included."""
    default = DEFAULT_RUNS if duration is None else 1
    n = default if runs is None else count("n_trajectories", runs)
    stop = -math.expm1(-env.beta * env.eta)
    steps = 1 / stop if duration is None else positive("duration", duration) / env.eta
    rows = n * (steps + 1)
    fits_in_memory(f"collecting about {rows:,.0f} rows", rows * row_bytes)
    if duration is None:
        return rng.geometric(stop, n)
    return np.full(n, math.ceil(steps * (1 - 1e-12)))


def _rewards(env: SampledDiffusion, paths: Paths, noise: float, rng: np.random.Generator) -> Array:
    acted = paths.steps > 0
    rates = np.empty(len(acted))
    for rows in chunks(len(rates)):
        rates[rows] = env.model.reward(paths.states[rows], env.model.controls(paths.actions[rows]))
    rates[paths.offsets[1:] - 1] = 0.0
    reach = math.sqrt(3) * noise * finite("the reward", rates).std(where=acted)
    if reach:
        np.add(rates, rng.uniform(-reach, reach, len(rates)), out=rates, where=acted)
    return rates


def _provenance(
    env: SampledDiffusion, policy: Behaviour, rig: Rig, options: dict[str, Any]
) -> dict[str, Any]:
    spec = getattr(env, "spec", None)
    settings = options | {field.name: getattr(rig, field.name) for field in fields(rig)}
    return {
        "env": spec and spec.id,
        "env_keywords": spec and {name: repr(value) for name, value in spec.kwargs.items()},
        "eta": env.eta,
        "behaviour": re.sub(r" at 0x\w+", "", repr(policy)),  # so that equal runs give equal files
        **{name: np.asarray(value).tolist() for name, value in settings.items()},
    }
