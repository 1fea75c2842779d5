"""How accurate each ground truth and each regret is. Takes about ten minutes."""

from dataclasses import replace
from functools import partial

import gymnasium as gym
import numpy as np
from scipy.interpolate import CubicSpline

from driftrl.envs import (
    SUITE,
    DiffusionEnv,
    regret,
    regret_with_error,
    simulated_return,
    solve_grid,
)
from driftrl.envs.truth import GridTruth, RiccatiTruth


def make(name, **keywords):
    return gym.make(name if name in SUITE else f"driftrl/{name}-v0", **keywords).unwrapped


def with_solver(env, solver):
    return DiffusionEnv(replace(env.model, solver=solver), env.eta, env.beta)


def starts(env):
    return env.model.start(np.random.default_rng(1), 100_000)


def misreading(env, error=0.1):
    """The optimal policy, reading the first coordinates too high by a share of their spread."""
    shift = error * starts(env).std(axis=0) * (np.arange(env.model.dim) < 2)
    return lambda x: env.truth.policy(x + shift)


def best_constant(env):
    model = env.model
    if model.levels is None:
        actions = np.linspace(*model.bounds, 21)
    else:
        actions = np.arange(len(model.levels))
    return min(regret(env, lambda x, a=a: np.repeat([a], len(x), axis=0)) for a in actions)


def refinement(env):
    """The change in v*, in units of regret, and in a small regret, when the spacing is halved."""
    axes = [
        np.insert(axis, np.arange(1, n), CubicSpline(np.arange(n), axis)(np.arange(n - 1) + 0.5))
        for axis, n in zip(env.truth.mesh.axes, env.truth.mesh.shape, strict=True)
    ]
    fine, x = with_solver(env, partial(GridTruth, axes=axes)), starts(env)
    change = np.abs(fine.truth.value(x) - env.truth.value(x)).mean()
    policy = misreading(env)
    return (
        f"finer grid: v* moves {change:.1e}, regret {regret(fine, policy):.5f}, "
        f"own policy's regret {regret(fine, env.truth.policy):.1e}"
    )


def report(env):
    truth = env.truth
    small, error = regret_with_error(env, misreading(env))
    simulated, spread = simulated_return(env, truth.policy, runs=20_000)
    parts = [
        f"v* {truth.value(starts(env)).mean():.4f}, simulated {simulated:.4f} +- {spread:.4f}",
        f"unit {truth.behaviour_loss.value:.3f}, small regret {small:.5f} +- {error:.5f}",
    ]
    if isinstance(truth, GridTruth):
        parts.append(refinement(env))
    if isinstance(truth, RiccatiTruth):
        parts.append(f"box loss {truth.box_loss.value:.1e}")
    return "; ".join(parts)


def against_grid(name, eta, dim):
    """A small problem's formulas and simulated regret, against a grid solve of the same MDP."""
    env = make(name, eta=eta, dim=dim)
    grid = DiffusionEnv(replace(env.model, domain=(-7, 7), solver=solve_grid), eta)
    x, policy = starts(env), misreading(env, 0.3)
    print(
        f"{name} dim {dim}, eta {eta}: v* differs by "
        f"{np.abs(env.truth.value(x) - grid.truth.value(x)).mean():.1e}; "
        f"own policy's regret on the grid {regret(grid, env.truth.policy):.1e}; "
        f"a regret of {regret(env, policy):.5f} is {regret(grid, policy):.5f} there"
    )


if __name__ == "__main__":
    for env_id in SUITE:
        print(f"{env_id}: best constant action {best_constant(make(env_id)):.2f}", flush=True)
        for eta in 0.01, 0.1 if "Reactor" in env_id else 0.5:
            print(f"  eta {eta}: {report(make(env_id, eta=eta))}", flush=True)
    reactor = make("Reactor", eta=0.5)
    print(
        f"Reactor, eta 0.5: v* {reactor.truth.value(starts(reactor)).mean():.4f}, simulated",
        simulated_return(reactor, reactor.truth.policy, runs=20_000),
    )
    for eta in 0.5, 0.1, 0.01:
        for name, dim in ("LinearQuadratic", 2), ("Manufactured", 1), ("Manufactured", 2):
            against_grid(name, eta, dim)
        one, two = make("Queues", dim=1, eta=eta), make("Queues", eta=eta)
        late = [regret(env, lambda x, env=env: env.truth.policy(x + 0.1)) for env in (one, two)]
        print(f"Queues, eta {eta}: one queue's regret of {late[0]:.5f} is {late[1]:.5f} for two")
        print(f"  one queue: {refinement(one)}")
        for dim in 6, 50:
            print(
                f"Manufactured dim {dim}, eta {eta}:",
                report(make("Manufactured", dim=dim, eta=eta)),
            )
