"""The default learns good policies, on the suite and where its fitted model is strained."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import softmax

from driftrl.agents import Kernel, Neural
from driftrl.datasets import EpsilonOptimal, Gaussian, collect
from driftrl.envs import DiffusionEnv, regret


@pytest.mark.parametrize("eta", [0.5, 0.1, 0.01, 0.001])
def test_the_double_well_at_any_step(fit, eta):
    env = gym.make("driftrl/DoubleWell-v0", eta=eta)
    agent = fit(collect(env, 500, seed=0))
    assert agent.summary.converged
    assert regret(env, agent.predict) < (0.02 if eta > 0.02 else 0.006)


@pytest.mark.parametrize(
    ("name", "options", "bound"),
    [
        ("Dividends", {}, 0.01),
        ("Dividends", {"actions": "continuous"}, 0.01),
        ("Follower", {}, 0.002),
        ("Harvest", {}, 0.01),
        ("Queues", {"dim": 1}, 0.1),
        ("Pendulum", {}, 0.05),
        ("Trading", {}, 0.002),
        ("Reactor", {}, 0.04),
        ("LinearQuadratic", {"dim": 5}, 0.003),
    ],
)
def test_the_suite(fit, name, options, bound):
    env = gym.make(f"driftrl/{name}-v0", **options)
    assert regret(env, fit(collect(env, 500, seed=0)).predict) < bound


@pytest.mark.parametrize("settings", [{"paper": True}, {"variance_reduction": False}], ids=str)
@pytest.mark.parametrize("name", ["DoubleWell", "Dividends", "Follower"])
@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_the_model_free_forms(fit, name, actions, settings):
    env = gym.make(f"driftrl/{name}-v0", actions=actions)
    assert regret(env, fit(collect(env, 2000, seed=0), **settings).predict) < 0.04


def test_the_neural_class_finds_ridges_that_kernels_miss(fit):
    env = gym.make("driftrl/Manufactured-v0", dim=10)
    data = collect(env, 500, seed=0)
    neural, kernel = (
        regret(env, fit(data, features=features).predict)
        for features in (Neural(n_steps=1000), Kernel(0.8))
    )
    assert neural < min(0.1, kernel / 2)


@pytest.mark.parametrize(
    "changes",
    [
        {"shocks": lambda rng, shape: rng.standard_t(3, shape) / np.sqrt(3)},
        {"drift": lambda x, u: -0.3 * x, "volatility": lambda x, u: 0.8 + 0.5 * u},
        {"drift": lambda x, u: -0.5 * x + 1.5 * np.sin(2 * x) * u},
    ],
    ids=["heavy tails", "the action moves the noise", "the effect changes sign"],
)
def test_awkward_dynamics(fit, well, changes):
    env = DiffusionEnv(replace(well.unwrapped.model, **changes), eta=0.01)
    assert regret(env, fit(collect(env, 500, seed=0)).predict) < 0.015


RIG = {"hold": 0.3, "sensor_noise": 0.03, "jitter": 0.8}
REACTING = {"behaviour": lambda x: softmax(x * [1, 0, -1], axis=1), "reacts_to_reading": True}


@pytest.mark.parametrize(
    "rig",
    [
        *({k: v} for k, v in RIG.items()),
        RIG,
        {"quantum": 0.05},
        RIG | REACTING,
        REACTING | {"sensor_noise": 0.03},
    ],
    ids=lambda rig: "+".join(rig),
)
def test_real_rigs_need_no_switch(fit, rig):
    env = gym.make("driftrl/DoubleWell-v0", eta=0.002)
    agent = fit(collect(env, 500, seed=0, propensities=False, **rig))
    assert regret(env, agent.predict) < 0.02
    said = str(agent.summary)
    assert ("sensor noise" in said) == ("sensor_noise" in rig or "quantum" in rig)
    assert ("held" in said) == ("hold" in rig)


def test_one_long_run(fit, well):
    assert regret(well, fit(collect(well, duration=500, seed=0, **RIG)).predict) < 0.02


def test_a_nearly_optimal_log_is_improved(fit, well):
    agent = fit(collect(well, 1000, seed=0, behaviour=EpsilonOptimal(0.2)))
    assert regret(well, agent.predict) < 0.02


@pytest.mark.parametrize("propensities", [True, False])
def test_q_is_centred_under_a_state_dependent_policy(fit, well, propensities):
    agent = fit(
        collect(well, 300, seed=0, behaviour=REACTING["behaviour"], propensities=propensities)
    )
    x = np.linspace(-1.2, 1.2, 25)[:, None]
    odds = np.exp(x * [1, 0, -1])
    q = np.stack([agent.advantage(x, np.full(25, a)) for a in range(3)], axis=1)
    assert np.abs((q * odds).sum(1) / odds.sum(1)).max() < 0.05 * np.abs(q).max()


def test_box_actions_stay_near_those_tried(fit):
    env = gym.make("driftrl/OrnsteinUhlenbeck-v0", actions="continuous")
    agent = fit(collect(env, 300, seed=0, behaviour=Gaussian(0.05, lambda x: 0.2 * x)))
    x = np.linspace(-1.5, 1.5, 31)[:, None]
    assert np.abs(agent.predict(x) - 0.2 * x).max() < 5 * 0.05


def test_an_action_is_not_chosen_where_it_was_not_tried(fit, well):
    def shy(x):
        return np.where(x < 0, [0.5, 0.5, 0], 1 / 3)

    agent = fit(collect(well, 300, seed=0, behaviour=shy, propensities=False))
    left = np.linspace(-10, -0.15, 200)[:, None]
    assert (well.unwrapped.truth.policy(left) == 2).any()
    assert (agent.predict(left) != 2).all()
    assert agent.predict(np.array([[0.2]])) == 2


@pytest.mark.parametrize("seed", range(4))
def test_far_from_the_log_values_are_bounded_and_the_policy_heads_back(fit, seed):
    env = gym.make("driftrl/Follower-v0", eta=0.005)
    data = collect(env, 300, seed=seed)
    agent, far = fit(data), np.array([[-1e300], [-50.0], [50.0], [1e300]])
    assert agent.predict(far).tolist() == [1, 1, 0, 0]
    assert (np.abs(agent.value(far)) <= 1.01 * np.abs(data.log.rewards).max()).all()


def test_a_rough_value_gets_the_finest_kernel_whatever_the_held_out_states_say(fit):
    env = gym.make("driftrl/Pendulum-v0", beta=0.2)
    agent = fit(collect(env, 100, seed=321), seed=1)
    assert agent.summary.features == str(Kernel().candidates(2)[-1])
    assert regret(env, agent.predict) < 0.2
