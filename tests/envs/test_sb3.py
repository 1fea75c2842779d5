"""Stable-Baselines3 on the envs, and through the adapter."""

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import VecMonitor

from driftrl.envs import DiffusionVectorEnv, regret
from driftrl.envs.sb3 import SB3VecEnv


@pytest.mark.filterwarnings("ignore:We recommend you to use a symmetric")
@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_sb3s_checker(make, name, actions):
    check_env(make(name, actions=actions))


def test_the_adapter_resets_in_the_same_step(diffusion):
    model = diffusion(drift=lambda x, u: u, volatility=0, levels=[1, -6], absorbing=(0, np.inf))
    envs = VecMonitor(SB3VecEnv(DiffusionVectorEnv(model, 2, eta=0.1, horizon=0.3)))
    envs.reset()
    x, rewards, done, infos = zip(*(envs.step(np.array([0, 1])) for _ in range(4)), strict=True)
    assert pytest.approx(np.array([[1.1, 1.2, 1, 1.1], [0.4, 1, 0.4, 1]])) == np.array(x)[..., 0].T
    assert np.array(rewards) == pytest.approx(0.1)
    assert np.argwhere(done).tolist() == [[1, 1], [2, 0], [3, 1]]
    for info, last, truncated, length in (infos[1][1], 0, False, 2), (infos[2][0], 1.3, True, 3):
        assert info["terminal_observation"] == pytest.approx([last])
        assert (info["TimeLimit.truncated"], info["episode"]["l"]) == (truncated, length)


def test_the_adapter_is_seeded_and_its_infos_are_separate():
    envs = SB3VecEnv(gym.make_vec("driftrl/DoubleWell-v0", 2))
    envs.seed(1)
    first = envs.reset()
    assert (envs.reset() != first).all()
    envs.seed(1)
    assert (envs.reset() == first).all()
    infos = envs.step(np.array([0, 0]))[3]
    infos[0]["note"] = 1
    assert infos[1] == {}
    assert envs.step(np.array([0, 0]))[3] == [{}, {}]
    assert envs.get_attr("eta") == [0.01, 0.01]


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_ppo_beats_every_constant_action(actions):
    name = "DoubleWell" if actions == "discrete" else "Follower"
    envs = gym.make_vec(f"driftrl/{name}-v0", 64, eta=0.1, horizon=2, actions=actions)
    agent = PPO(
        "MlpPolicy", SB3VecEnv(envs), 3e-3, n_steps=20, batch_size=320, gamma=envs.gamma, seed=0
    )

    def policy(x):
        return agent.predict(x, deterministic=True)[0]

    before = regret(envs, policy)
    agent.learn(40_000)
    after = regret(envs, policy)
    print(f"PPO on {name}: regret {before:.3f} before and {after:.3f} after")
    assert before > 0.5
    assert after < 0.15
