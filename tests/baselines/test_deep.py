import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from d3rlpy.algos import DQNConfig

from driftrl.baselines import from_config
from driftrl.baselines.dau import fit_dau
from driftrl.baselines.deep import fit_cql, fit_iql, fit_nfq
from driftrl.baselines.online import fit_dqn, fit_ppo, fit_sac
from driftrl.datasets import collect, from_arrays
from driftrl.envs import ControlledDiffusion, DiffusionEnv, regret

X = np.linspace(-1.2, 1.2, 25)[:, None]


@pytest.fixture(scope="module")
def env():
    return gym.make("driftrl/DoubleWell-v0", eta=0.1, beta=2.0)


@pytest.fixture(scope="module")
def data(env):
    return collect(env, 2000, seed=0)


@pytest.mark.parametrize("fit", [fit_cql, fit_nfq, fit_dau])
def test_learns_the_policy_and_q_in_the_envs_units(fit, env, data):
    rival, truth = fit(data, steps=600), env.unwrapped.truth
    assert regret(env, rival.predict) < 0.1
    best = truth.policy(X)
    np.testing.assert_allclose(rival.predict_value(X, best), truth.q_value(X, best), atol=0.04)


@pytest.mark.parametrize("fit", [fit_cql, fit_iql, fit_dau])
def test_learns_in_a_box_that_is_not_centred(fit):
    model = ControlledDiffusion(
        drift=lambda x, u: u - 12,
        volatility=0.5,
        reward=lambda x, u: -(x[:, 0] ** 2) - 0.3 * (u[:, 0] - 12) ** 2,
        start=lambda rng, n: rng.normal(size=(n, 1)),
        bounds=(10, 15),
    )
    env = DiffusionEnv(model, eta=0.1, beta=2.0)
    assert regret(env, fit(collect(env, 2000, seed=0), steps=400).predict) < 0.1


@pytest.mark.parametrize("fit", [fit_ppo, fit_dqn, fit_sac])
def test_online_rivals_learn_within_their_env_steps(fit):
    kind = "continuous" if fit is fit_sac else "discrete"
    env = gym.make("driftrl/OrnsteinUhlenbeck-v0", eta=0.1, actions=kind).unwrapped
    policy = fit(env, 8010)
    assert 0.98 * 8010 < policy.agent.num_timesteps <= 8010
    assert regret(env, policy.predict) < 0.3


def test_a_users_config_takes_the_datasets_gamma_and_is_not_changed(env, data):
    config = DQNConfig(learning_rate=1e-3)
    policy = from_config("dqn", config, steps=3).fit(data, 0)
    assert (policy.predict.__self__.gamma, config.gamma) == (pytest.approx(np.exp(-0.2)), 0.99)


def test_alpha_keeps_cql_from_copying_a_lopsided_behaviour_policy(env):
    data = collect(env, 2000, seed=0, behaviour=lambda x: np.tile([0.7, 0.2, 0.1], (len(x), 1)))
    assert regret(env, fit_cql(data, steps=600).predict) < 0.15
    assert regret(env, fit_cql(data, steps=200, penalty=100).predict) > 1


def test_absorption_ends_the_reward():
    # Every run earns a rate of 3 for one step of 0.1, and is then absorbed.
    rng, n = np.random.default_rng(0), 400
    data = from_arrays(
        rng.normal(size=n),
        rng.integers(2, size=n),
        np.full(n, 3.0),
        beta=1.0,
        eta=0.1,
        action_space=gym.spaces.Discrete(2),
        terminals=np.arange(n) % 2,
    )
    values = fit_nfq(data, steps=400).predict_value(X, np.zeros(len(X), int))
    np.testing.assert_allclose(values, 0.3, atol=0.02)


@pytest.mark.parametrize(
    "fit",
    [
        lambda env, data, seed: fit_cql(data, seed, steps=5),
        lambda env, data, seed: fit_dau(data, seed, steps=5),
        lambda env, data, seed: fit_ppo(env.unwrapped, 128, seed),
        lambda env, data, seed: from_config("dqn", DQNConfig(), 5).fit(data, seed),
    ],
)
def test_is_seeded_quiet_and_leaves_global_state_alone(
    fit, env, data, tmp_path, monkeypatch, capfd
):
    def global_state():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return (
            random.getstate(),
            numpy_state[1].tolist(),
            numpy_state[2],
            torch.get_rng_state().tolist(),
        )

    def values(seed):
        return fit(env, data, seed).predict(np.linspace(-5, 5, 2000)[:, None])

    monkeypatch.chdir(tmp_path)
    before = global_state()
    first = values(1)
    assert global_state() == before
    torch.rand(3)
    np.testing.assert_array_equal(values(1), first)
    assert not np.array_equal(values(2), first)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_refuses_a_box():
    data = collect(gym.make("driftrl/DoubleWell-v0", eta=0.1, actions="continuous"), 10)
    with pytest.raises(ValueError, match="NFQ needs discrete actions"):
        fit_nfq(data)
