import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

from driftrl.datasets import EpsilonOptimal, collect
from driftrl.envs import ControlledDiffusion, DiffusionEnv


def clock(eta=0.1, **options):
    """dX = dt from 0, so that a state tells the time; the reward is x + u."""
    model = ControlledDiffusion(
        drift=lambda x, u: np.ones_like(x),
        volatility=0.0,
        reward=lambda x, u: x[:, 0] + u[:, 0],
        start=lambda rng, n: np.zeros((n, 1)),
        levels=[-1, 0, 1],
        max_step=1.0,
        **options,
    )
    return DiffusionEnv(model, eta=eta, beta=2.0)


def times(log):
    steps = np.split(log.steps, log.offsets[1:-1])
    return np.concatenate([np.cumsum(run) - run for run in steps])


@pytest.mark.parametrize("jitter", [0.0, 0.8])
def test_runs_of_unequal_length_stay_apart(jitter):
    log = collect(clock(), 200, jitter=jitter, reward_noise=0).log
    k = log.origins
    assert log.n_episodes == 200 and not log.absorbed.any()
    np.testing.assert_allclose(log.states[:, 0], times(log), atol=1e-12)
    np.testing.assert_allclose(log.rewards[k], log.states[k, 0] + log.levels[log.actions[k], 0])
    assert not log.rewards[log.offsets[1:] - 1].any()
    extremes = log.steps[k].min(), log.steps[k].max()
    assert extremes == pytest.approx((0.1 * (1 - jitter), 0.1 * (1 + jitter)), abs=0.002)


def test_run_lengths_are_exponential():
    log = collect(clock(eta=0.002), 1000).log
    assert stats.kstest(0.002 * (np.diff(log.offsets) - 1), "expon", (0, 1 / 2)).pvalue > 0.01


def test_rewards_summed_over_a_run_estimate_its_discounted_return():
    """A step is reached with probability gamma^k, so runs have 1 / (1 - gamma) steps on average."""
    log = collect(clock(eta=0.25), 40_000).log
    assert log.n_transitions / 40_000 == pytest.approx(1 / -np.expm1(-0.5), rel=0.015)


def test_reward_noise_is_bounded_unbiased_and_scaled():
    log = collect(clock(), 4000, reward_noise=0.5).log
    k = log.origins
    clean = log.states[k, 0] + log.levels[log.actions[k], 0]
    noise = (log.rewards[k] - clean) / clean.std()
    assert abs(noise).max() <= 0.5 * 3**0.5 + 1e-9
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.5), abs=0.01)


def test_equal_seeds_give_equal_data_and_global_state_is_untouched():
    env, options = gym.make("driftrl/DoubleWell-v0", eta=0.1), {"hold": 0.3, "sensor_noise": 0.1}
    first = collect(env, 5, seed=3, **options).log
    np.random.random()  # noqa: NPY002
    before = str(np.random.get_state())  # noqa: NPY002
    second = collect(env, 5, seed=3, **options).log
    assert str(np.random.get_state()) == before  # noqa: NPY002
    for name in "states", "actions", "rewards":
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))
    assert collect(env, 5, seed=4, **options).log.states[0] != first.states[0]
    assert (first.provenance["env"], first.provenance["seed"]) == ("driftrl/DoubleWell-v0", 3)


def test_absorption_ends_a_run_at_the_wall():
    log = collect(clock(absorbing=(-np.inf, 0.45)), 100).log
    finals, steps = log.states[log.offsets[1:] - 1, 0], np.diff(log.offsets) - 1
    assert steps.max() == 5 and 0 < log.absorbed.sum() < 100
    np.testing.assert_array_equal(log.absorbed, steps == 5)
    np.testing.assert_allclose(finals, np.minimum(0.1 * steps, 0.45))


def test_a_duration_is_one_long_run_and_restarts_after_absorption():
    assert collect(clock(), duration=0.3).log.offsets.tolist() == [0, 4]
    log = collect(clock(absorbing=(-np.inf, 0.45)), 2, duration=1.2).log
    assert (np.diff(log.offsets) - 1).tolist() == [5, 5, 2] * 2
    assert log.absorbed.tolist() == [True, True, False] * 2
    np.testing.assert_allclose(log.states[:, 0], np.minimum(times(log), 0.45))


def test_actions_are_held_for_the_mean_time():
    log = collect(clock(eta=0.01), 200, duration=10, hold=0.3).log
    k = log.origins
    changes = np.count_nonzero(log.actions[k] != log.actions[k + 1])
    assert 2000 / (changes * 3 / 2) == pytest.approx(0.3, rel=0.05)  # a third of draws repeat
    assert np.bincount(log.actions[log.offsets[:-1]]).min() > 40
    assert np.all(log.propensities == 1 / 3)


def test_the_sensor_changes_readings_but_not_rewards():
    log = collect(clock(), 2000, sensor_noise=0.03, reward_noise=0, propensities=False).log
    k, x = log.origins, times(log)
    assert (log.states[:, 0] - x).std() == pytest.approx(0.03, rel=0.03)
    np.testing.assert_allclose(log.rewards[k], x[k] + log.levels[log.actions[k], 0], atol=1e-12)
    assert log.propensities is None
    rounded = collect(clock(), duration=0.5, quantum=0.25).log.states[:, 0]
    assert rounded.tolist() == [0, 0, 0.25, 0.25, 0.5, 0.5]


@pytest.mark.parametrize("reacts", [False, True])
def test_the_policy_sees_the_state_or_the_reading(reacts):
    policy = EpsilonOptimal(0.0, lambda x: (x[:, 0] > 0.25).astype(int))
    log = collect(clock(), 100, behaviour=policy, sensor_noise=0.3, reacts_to_reading=reacts).log
    k, seen = log.origins, log.states[:, 0] if reacts else times(log)
    np.testing.assert_array_equal(log.actions[k], seen[k] > 0.25)
    np.testing.assert_array_equal(log.propensities[k, 1], seen[k] > 0.25)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"n_trajectories": 0}, ValueError, "n_trajectories"),
        ({"n_trajectories": 10**13}, MemoryError, r"rows would take [\d,.]+ GB"),
        ({"duration": 1e14}, MemoryError, "GB"),
        ({"duration": -1}, ValueError, "duration"),
        ({"jitter": 1}, ValueError, "jitter"),
        ({"hold": 0}, ValueError, "hold"),
        ({"sensor_noise": [1, 2]}, ValueError, "sensor_noise"),
        ({"quantum": -1}, ValueError, "quantum"),
        ({"reward_noise": np.nan}, ValueError, "reward_noise"),
        ({"behaviour": "uniform"}, TypeError, "behaviour must be"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        collect(clock(), **options)


def test_another_kind_of_env_is_refused():
    with pytest.raises(TypeError, match="needs a driftrl env"):
        collect(gym.make("CartPole-v1"))
