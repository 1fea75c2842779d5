"""A step of one env and of many, beside Gymnasium's own envs."""

import gymnasium as gym

from benchmarks.speed.table import Row
from benchmarks.speed.timing import best
from driftrl.envs.sb3 import SB3VecEnv

PROBLEMS = ("DoubleWell", "Dividends", "Reactor", "Manufactured")


def step_seconds(env, steps):
    """The seconds of a step of one copy, on actions drawn beforehand."""
    space, copies = getattr(env, "envs", env).action_space, getattr(env, "num_envs", 1)
    space.seed(0)
    actions = [space.sample() for _ in range(50)]

    def run():
        env.reset()
        for k in range(steps):
            outcome = env.step(actions[k % 50])
            if copies == 1 and (outcome[2] or outcome[3]):
                env.reset()

    return best(run) / (steps * copies)


def rows(smoke):
    steps = 20 if smoke else 2000
    peer = "Pendulum-v1", step_seconds(gym.make("Pendulum-v1"), steps)
    for name in PROBLEMS:
        yield Row(f"a step of {name}", step_seconds(gym.make(f"driftrl/{name}-v0"), steps), *peer)
    for copies in 16, 4096:
        steps = 5 if smoke else 300
        peer = "vectorised CartPole", step_seconds(gym.make_vec("CartPole-v1", copies), steps)
        vectors = {name: gym.make_vec(f"driftrl/{name}-v0", copies) for name in PROBLEMS}
        vectors["DoubleWell for SB3"] = SB3VecEnv(vectors["DoubleWell"])
        for name, envs in vectors.items():
            yield Row(f"a step of {name}, each of {copies:,}", step_seconds(envs, steps), *peer)
