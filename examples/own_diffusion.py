"""A diffusion of one's own gets an env, a vector env, a dataset and its true optimum."""

import numpy as np

from driftrl.datasets import collect
from driftrl.envs import ControlledDiffusion, DiffusionEnv, DiffusionVectorEnv, regret

room = ControlledDiffusion(  # a room that cools towards 10 degrees, with a heater; time in hours
    drift=lambda x, u: 0.5 * (10 - x) + 9 * u,
    volatility=1.5,
    reward=lambda x, u: np.exp(-((x[:, 0] - 21) ** 2) / 8) - 0.2 * u[:, 0],
    start=lambda rng, n: rng.normal(19, 2, (n, 1)),
    levels=[0, 1],
)
env = DiffusionEnv(room, eta=0.01, beta=1.0)
envs = DiffusionVectorEnv(room, num_envs=1024, eta=0.01)
data = collect(env, n_trajectories=100, seed=0)

print(f"v*(19) = {env.truth.value([[19.0]])[0]:.3f}")
for setpoint in 19, 21, 23:
    thermostat = regret(env, lambda x, setpoint=setpoint: (x[:, 0] < setpoint).astype(int))
    print(f"regret of a thermostat at {setpoint}: {thermostat:.3f}")
