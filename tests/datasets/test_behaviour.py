import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from driftrl.datasets import EpsilonOptimal, Gaussian, Softmax, Uniform, collect
from driftrl.datasets.laws import ClippedNormal
from driftrl.datasets.sb3 import FromSB3
from driftrl.envs import ControlledDiffusion, DiffusionEnv


def well(actions="discrete"):
    return gym.make("driftrl/DoubleWell-v0", eta=0.1, force=2.0, actions=actions)


def plane():
    model = ControlledDiffusion(
        drift=lambda x, u: u - x,
        volatility=1.0,
        reward=lambda x, u: x[:, 0],
        start=lambda rng, n: rng.normal(size=(n, 2)),
        bounds=([-1, 0], [1, 3]),
        max_step=0.1,
    )
    return DiffusionEnv(model, eta=0.1)


def assert_law_matches_actions(log):
    """Each residual has mean zero, also when weighted by the state, within 4.5 standard errors."""
    k = log.origins
    if log.propensities is not None:
        residuals = np.eye(log.action_space.n)[log.actions[k]] - log.propensities[k]
    else:
        e = log.actions[k] - log.action_mean[k]
        second = e[:, :, None] * e[:, None, :] - log.action_cov[k]
        residuals = np.column_stack([e, second.reshape(len(k), -1)])
    for weight in 1.0, np.tanh(log.states[k, :1]):
        terms = residuals * weight
        assert np.all(abs(terms.mean(axis=0)) <= 4.5 * terms.std(axis=0) / len(k) ** 0.5)


def leaning(x):
    p = 1 / (1 + np.exp(-x))
    return np.hstack([p / 2, p / 2, 1 - p])


@pytest.mark.parametrize(
    ("env", "behaviour"),
    [
        (well, Uniform()),
        (well, Softmax(0.3)),
        (well, EpsilonOptimal(0.4)),
        (well, leaning),
        (plane, Uniform()),
        (plane, EpsilonOptimal(0.4, lambda x: np.tanh(x) + np.array([0, 1]))),
        (plane, Gaussian([0.5, 2.0], lambda x: -2 * x)),
        (plane, lambda x: (x, 0.1 + abs(x))),
        (lambda: well("continuous"), Gaussian(1.0)),
    ],
)
def test_recorded_laws_are_those_of_the_applied_actions(env, behaviour):
    assert_law_matches_actions(collect(env(), 3000, behaviour=behaviour).log)


def test_the_check_notices_moments_that_ignore_the_clipping():
    log = collect(plane(), 3000, behaviour=Gaussian(0.5, lambda x: -2 * x)).log
    log.action_mean[:] = (-2 * log.states).clip([-1, 0], [1, 3])
    with pytest.raises(AssertionError):
        assert_law_matches_actions(log)


@pytest.mark.parametrize("behaviour", [Softmax(0.1), EpsilonOptimal(0.3)])
def test_the_optimal_action_is_the_likeliest(behaviour):
    env = well()
    log = collect(env, 50, behaviour=behaviour).log
    best = env.unwrapped.truth.policy(log.states)
    np.testing.assert_array_equal(log.propensities.argmax(axis=1), best)


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.floats(-4, 4), st.floats(0.2, 10))
def test_clipped_moments_agree_with_quadrature(mean, std):
    columns = ClippedNormal(np.array([[mean]]), np.array(std), np.array([[-1.0], [2.0]])).columns()
    normal, u = stats.norm(mean, std), np.linspace(-1, 2, 20_001)
    first, second = (
        np.trapezoid(u**p * normal.pdf(u), u) + (-1) ** p * normal.cdf(-1) + 2**p * normal.sf(2)
        for p in (1, 2)
    )
    found = columns["action_mean"].item(), columns["action_cov"].item()
    assert found == pytest.approx((first, second - first**2), abs=1e-6)


def test_clipped_moments_in_the_limits():
    mean, box = np.array([[1e6 + 0.5], [1e9], [1e6]]), np.array([[1e6], [1e6 + 1]])
    columns = ClippedNormal(mean, np.array([[1e-4], [1.0], [0.0]]), box).columns()
    assert columns["action_mean"][:, 0].tolist() == [1e6 + 0.5, 1e6 + 1, 1e6]
    assert columns["action_cov"][:, 0, 0] == pytest.approx([1e-8, 0, 0], rel=1e-9, abs=1e-30)


def test_a_function_that_returns_actions_records_no_propensities():
    log = collect(well(), 20, behaviour=lambda x: np.where(x[:, 0] > 0, 0, 2)).log
    k = log.origins
    np.testing.assert_array_equal(log.actions[k] == 0, log.states[k, 0] > 0)
    assert log.propensities is None


@pytest.mark.parametrize(
    ("env", "behaviour", "message"),
    [
        (plane, Softmax(), "needs discrete actions"),
        (well, Gaussian(1.0), "needs a Box"),
        (plane, Gaussian(-1.0, lambda x: x), "std"),
        (plane, Gaussian(1.0, lambda x: x * np.nan), "must be finite"),
        (plane, lambda x: x + 9, "outside"),
        (well, lambda x: np.full(len(x), 3), "outside"),
        (well, lambda x: np.ones((len(x), 3)), "sum to 1"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused(env, behaviour, message):
    with pytest.raises(ValueError, match=message):
        collect(env(), 5, behaviour=behaviour)


@pytest.mark.parametrize(
    ("name", "actions"),
    [
        ("PPO", "discrete"),
        ("DQN", "discrete"),
        ("PPO", "continuous"),
        ("SAC", "continuous"),
        ("TD3", "continuous"),
    ],
)
def test_an_sb3_model_acts_as_its_own_predict_does(name, actions):
    env, n = well(actions), 10_000
    model = getattr(sb3, name)("MlpPolicy", env, seed=0, policy_kwargs={"net_arch": [8]})
    for weights in model.policy.parameters():
        torch.nn.init.normal_(weights, std=0.5)
    before = torch.get_rng_state()
    log = collect(env, 1000, behaviour=model).log
    assert torch.equal(before, torch.get_rng_state())
    theirs = model.predict(np.tile(log.states[0], (n, 1)), deterministic=False)[0]
    if actions == "discrete":
        assert log.propensities[0] == pytest.approx(np.bincount(theirs, minlength=3) / n, abs=0.02)
    else:
        ours = log.action_mean[0, 0], log.action_cov[0, 0, 0] ** 0.5
        assert ours == pytest.approx((theirs.mean(), theirs.std()), abs=0.05)
    if name != "TD3":  # which is deterministic
        assert_law_matches_actions(log)
    with pytest.raises(ValueError, match="the model has"):
        FromSB3(model, plane())
