"""Steps per CPU second on the double well, beside Gymnasium's own envs in the same run."""

import time
from statistics import median

import gymnasium as gym
import numpy as np

from driftrl.envs import SUITE, regret
from driftrl.envs.sb3 import SB3VecEnv

DOUBLE_WELL = "driftrl/DoubleWell-v0"
COPIES = 4096


def stepper(env, steps, copies=1):
    """A function that takes `steps` steps of actions drawn beforehand, and returns its rate."""
    space = getattr(env, "envs", env).action_space
    space.seed(0)
    actions = [space.sample() for _ in range(50)]

    def run():
        env.reset()
        began = time.process_time()
        for k in range(steps):
            outcome = env.step(actions[k % 50])
            if copies == 1 and (outcome[2] or outcome[3]):
                env.reset()
        return steps * copies / (time.process_time() - began)

    return run


def compare(name, ours, peer_name, peer, rounds=9):
    """Alternate the two, so that both meet the same load."""
    rates = np.array([(ours(), peer()) for _ in range(rounds)])
    ratio = median(rates[:, 0] / rates[:, 1])
    mine, theirs = np.median(rates, axis=0)
    print(f"{name}: {mine:,.0f}/s; {peer_name}: {theirs:,.0f}/s; ratio {ratio:.2f}")


def regret_seconds(env_id, eta):
    """CPU seconds to solve the truth, then for one regret, and the states the policy was given."""
    env, calls = gym.make(env_id, eta=eta), []
    action = env.unwrapped.model.random_actions(np.random.default_rng(0), 1)

    def policy(x):
        calls.append(len(x))
        return np.repeat(action, len(x), axis=0)

    began = time.process_time()
    assert env.unwrapped.truth.behaviour_loss.value > 0
    solved = time.process_time()
    regret(env, policy)
    return f"{solved - began:.1f} + {time.process_time() - solved:.2f} s ({sum(calls):,} states)"


if __name__ == "__main__":
    cartpole = stepper(gym.make_vec("CartPole-v1", COPIES), 300, COPIES)
    vector = stepper(gym.make_vec(DOUBLE_WELL, COPIES), 1100, COPIES)
    compare("vector env", vector, "vectorised CartPole", cartpole)
    adapter = stepper(SB3VecEnv(gym.make_vec(DOUBLE_WELL, COPIES)), 1100, COPIES)
    compare("SB3 adapter", adapter, "vectorised CartPole", cartpole)
    single = stepper(gym.make(DOUBLE_WELL), 5000)
    compare("one env", single, "Pendulum-v1", stepper(gym.make("Pendulum-v1"), 5000))
    print("truth + one regret, at eta 0.5, 0.01 and 0.0001:")
    for env_id in SUITE:
        print(env_id, *(regret_seconds(env_id, eta) for eta in (0.5, 0.01, 0.0001)), sep=" | ")
