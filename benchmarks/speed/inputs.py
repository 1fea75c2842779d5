"""The envs and logs that several areas time, and the peer of a fit."""

from functools import cache

import d3rlpy
import gymnasium as gym
import numpy as np

from benchmarks.speed.timing import once
from driftrl.datasets import collect, from_arrays

CQL_FIT = "1,000 DiscreteCQL steps"
RUN = 100  # rows in each run of `arrays`


def simulate(name, runs, **options):
    return collect(gym.make(f"driftrl/{name}-v0", **options), runs, seed=7)


def arrays(rows):
    """States, actions and rewards of a noisy, damped 2-D oscillator, in runs laid end to end."""
    rng, runs = np.random.default_rng(7), rows // RUN
    x, a = np.empty((runs, RUN, 2)), rng.integers(3, size=(runs, RUN))
    x[:, 0] = rng.standard_normal((runs, 2))
    for k in range(RUN - 1):
        position, speed = x[:, k].T
        drift = np.column_stack([speed, a[:, k] - 1 - np.sin(position) - 0.5 * speed])
        x[:, k + 1] = x[:, k] + 0.02 * drift + 0.05 * rng.standard_normal((runs, 2))
    x = x.reshape(-1, 2)
    return x, a.ravel(), -(np.tanh(x[:, 0] - 0.5) ** 2)


def dataset(x, a, r):
    """The dataset of what `arrays` returns."""
    space, episodes = gym.spaces.Discrete(3), np.arange(len(x)) // RUN
    return from_arrays(x, a, r, beta=1, eta=0.02, action_space=space, episodes=episodes)


@cache
def trained_cql(smoke):
    """DiscreteCQL with batches of 256 and a 64 x 64 network, and the seconds of 1,000 steps."""
    data, steps = simulate("Pendulum", 500), 20 if smoke else 1000
    encoder = d3rlpy.models.VectorEncoderFactory([64, 64])
    cql = d3rlpy.algos.DiscreteCQLConfig(batch_size=256, encoder_factory=encoder).create()
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    cql.fit(data, 20, 20, **quiet)  # the first steps also import and allocate
    return cql, once(cql.fit, data, steps, steps, **quiet)[0] * 1000 / steps
