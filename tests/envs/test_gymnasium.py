"""The Gymnasium contract of the single and the vector env, and their answers to bad input."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from driftrl.envs import DiffusionEnv, DiffusionVectorEnv

DOUBLE_WELL = "driftrl/DoubleWell-v0"


def rollout(env, seed, steps=20):
    env.action_space.seed(seed)
    return np.array(
        [env.reset(seed=seed)[0], *(env.step(env.action_space.sample())[0] for _ in range(steps))]
    )


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")
@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_gymnasiums_checker(make, name, actions):
    check_env(make(name, actions=actions), skip_render_check=actions == "discrete")


def test_equal_seeds_give_equal_paths_and_leave_global_state_alone(make, name):
    first = rollout(make(name), 3)
    np.random.random()  # noqa: NPY002
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    assert (rollout(make(name), 3) == first).all()
    assert (rollout(make(name), 4) != first).any()
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002
    assert first.dtype == np.float64


def test_the_vector_env_with_one_copy_is_the_single_env(make, name):
    env, envs = make(name), gym.make_vec(f"driftrl/{name}-v0")
    assert isinstance(envs, DiffusionVectorEnv)
    assert (envs.reset(seed=0)[0][0] == env.reset(seed=0)[0]).all()
    for action in env.model.random_actions(np.random.default_rng(0), 5):
        (x, reward, *_), (xs, rewards, *_) = env.step(action), envs.step([action])
        assert (*xs[0], rewards[0]) == pytest.approx((*x, reward))
        assert envs.observation_space.contains(xs)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_continues_the_same_run(make, clone):
    env = make("Pendulum")
    rollout(env, 0)
    assert clone(env).step(1)[0] == pytest.approx(env.step(1)[0], abs=0)


def test_a_step_pays_eta_times_the_rate_at_its_first_state(diffusion):
    model = diffusion(drift=lambda x, u: 0 * x + 10, volatility=0, reward=lambda x, u: x[:, 0])
    env = DiffusionEnv(model, eta=0.1)
    env.reset()
    assert [env.step(0)[1] for _ in range(2)] == pytest.approx([0.1, 0.2])


@pytest.mark.parametrize(("horizon", "eta", "steps"), [(0.3, 0.1, 3), (0.07, 0.01, 7), (0.1, 1, 1)])
def test_the_horizon_truncates(make, horizon, eta, steps):
    env = make("DoubleWell", eta=eta, horizon=horizon)
    env.reset(seed=0)
    endings = [env.step(0)[2:4] for _ in range(steps)]
    assert endings == [(False, False)] * (steps - 1) + [(False, True)]


def test_absorption_on_the_last_step_is_terminal(diffusion):
    model = diffusion(drift=lambda x, u: 0 * x - 20, volatility=0, absorbing=(0, np.inf))
    env = DiffusionEnv(model, eta=0.1, horizon=0.1)
    env.reset()
    x, _, terminated, truncated, _ = env.step(0)
    assert (x[0], terminated, truncated) == (0, True, False)


def test_the_vector_env_resets_each_copy_on_its_next_step(diffusion):
    model = diffusion(drift=lambda x, u: u, volatility=0, levels=[1, -6], absorbing=(0, np.inf))
    envs = DiffusionVectorEnv(model, 2, eta=0.1, horizon=0.3)
    envs.reset()
    x, rewards, terminated, truncated = map(
        np.array, zip(*(envs.step([0, 1])[:4] for _ in range(5)), strict=True)
    )
    assert pytest.approx(np.array([[1.1, 1.2, 1.3, 1, 1.1], [0.4, 0, 1, 0.4, 0]])) == x[..., 0].T
    assert rewards.T.tolist() == [[0.1, 0.1, 0.1, 0, 0.1], [0.1, 0.1, 0, 0.1, 0.1]]
    assert np.argwhere(terminated).tolist() == [[1, 1], [4, 1]]
    assert np.argwhere(truncated).tolist() == [[2, 0]]


def test_gymnasiums_vector_wrappers_count_whole_episodes():
    envs = gym.make_vec(DOUBLE_WELL, 3, eta=0.1, horizon=0.4)
    envs = gym.wrappers.vector.RecordEpisodeStatistics(envs)
    rollout(envs, 0, steps=10)
    assert list(envs.length_queue) == [4] * 6


@pytest.mark.parametrize("build", [gym.make, gym.make_vec])
def test_writing_into_an_observation_changes_nothing(build):
    clean, env = rollout(build(DOUBLE_WELL), 0, steps=3), build(DOUBLE_WELL)
    env.action_space.seed(0)
    x = env.reset(seed=0)[0]
    for _ in range(3):
        x[...] = 99
        x = env.step(env.action_space.sample())[0]
    assert (x == clean[-1]).all()


def test_reset_can_choose_the_state(make):
    assert make("Pendulum").reset(options={"state": [1, 2]})[0].tolist() == [1, 2]
    with pytest.raises(ValueError, match="beyond the model's walls"):
        make("Dividends").reset(options={"state": [-1]})


@pytest.mark.parametrize("name", ["DoubleWell", "Manufactured"])
def test_frames_follow_the_run(name):
    env = gym.make(f"driftrl/{name}-v0", render_mode="rgb_array")
    env.reset(seed=0)
    first = env.render()
    rollout(env, 0)
    assert (first.shape, first.dtype) == ((320, 480, 3), np.uint8)
    assert (env.render() != first).any()
    envs = gym.make_vec(f"driftrl/{name}-v0", 2, render_mode="rgb_array")
    rollout(envs, 0)
    left, right = envs.render()
    assert (left != right).any()


@pytest.mark.parametrize(
    ("name", "action", "message"),
    [
        ("DoubleWell", 3, "action 3 in row 0"),
        ("DoubleWell", -1, "action -1 in row 0"),
        ("DoubleWell", 0.5, "integer indices"),
        ("Trading", [2.6], "outside"),
        ("Trading", [np.nan], "nan"),
        ("Trading", [0.0, 0.0], "shape"),
    ],
)
def test_a_bad_action_is_refused(make, name, action, message):
    env = make(name)
    env.reset()
    with pytest.raises(ValueError, match=message):
        env.step(action)


def test_the_bounds_survive_float32(diffusion):
    model = diffusion(bounds=(-0.1, 0.3))
    assert model.controls([model.action_space.low, model.action_space.high]).tolist() == [
        [-0.1],
        [0.3],
    ]


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"eta": 0}, ValueError, "eta must be"),
        ({"eta": np.nan}, ValueError, "eta must be"),
        ({"beta": -1}, ValueError, "beta must be"),
        ({"horizon": 0}, ValueError, "horizon must be"),
        ({"actions": "box"}, ValueError, "'discrete' or 'continuous'"),
        ({"dim": 0}, ValueError, "dim must be"),
        ({"dims": 3}, TypeError, "no parameter 'dims'"),
        ({"num_envs": 10**12}, MemoryError, r"copies would take [\d,.]+ GB"),
        ({"dim": 50, "actions": "discrete"}, MemoryError, "discrete actions would take"),
    ],
)
def test_bad_settings_are_refused(keywords, error, message):
    with pytest.raises(error, match=message):
        gym.make_vec("driftrl/Queues-v0", **keywords)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"drift": lambda x, u: x[:, 0]}, r"drift\(x, u\) must return shape"),
        ({"reward": lambda x, u: x}, r"reward\(x, u\) must return shape"),
        ({"reward": lambda x, u: x[:, 0] * np.nan}, "reward.* must be finite"),
        ({"start": lambda rng, n: np.zeros(n)}, "start"),
        ({"volatility": np.eye(2)}, "constant volatility"),
        ({"bounds": (0, 1), "levels": [0]}, "exactly one"),
        ({"bounds": (1, 0)}, "low < high"),
        ({"bounds": (0, np.inf)}, "bounds must be finite"),
        ({"absorbing": (2, 3)}, "beyond the model's walls"),
        ({"absorbing": (0, 3), "reflecting": (0, np.inf)}, "both absorb and reflect"),
        ({"correlation": [[2.0]]}, "correlation"),
    ],
)
def test_a_bad_model_is_refused(diffusion, parts, message):
    with pytest.raises(ValueError, match=message):
        diffusion(**parts)


def test_bad_rows_are_named(make, rng):
    env, x = make("DoubleWell"), np.zeros((3, 1))
    with pytest.raises(ValueError, match="action -1 in row 2"):
        env.advance(x, [0, 1, -1], rng)
    with pytest.raises(ValueError, match="row 1 is 0"):
        env.advance(x, [0, 1, 2], rng, dt=[0.1, 0, 0.1])
    with pytest.raises(ValueError, match="3 states but 1 actions"):
        env.advance(x, [0], rng)
