import random

import gymnasium as gym
import numpy as np
import pytest
import torch

from driftrl.baselines.deep import fit_cql, fit_nfq
from driftrl.datasets import collect, from_arrays
from driftrl.envs import regret

X = np.linspace(-1.2, 1.2, 25)[:, None]


@pytest.fixture(scope="module")
def env():
    return gym.make("driftrl/DoubleWell-v0", eta=0.1, beta=2.0)


@pytest.fixture(scope="module")
def data(env):
    return collect(env, 2000, seed=0)


@pytest.mark.parametrize("fit", [fit_cql, fit_nfq])
def test_learns_the_policy_and_q_in_the_envs_units(fit, env, data):
    rival, truth = fit(data, steps=600), env.unwrapped.truth
    assert regret(env, rival.predict) < 0.1
    best = truth.policy(X)
    np.testing.assert_allclose(rival.predict_value(X, best), truth.q_value(X, best), atol=0.04)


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


def test_is_seeded_quiet_and_leaves_global_state_alone(data, tmp_path, monkeypatch, capfd):
    def global_state():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return (
            random.getstate(),
            numpy_state[1].tolist(),
            numpy_state[2],
            torch.get_rng_state().tolist(),
        )

    def values(seed):
        return fit_cql(data, seed, steps=5).predict_value(X, np.ones(len(X), int))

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
