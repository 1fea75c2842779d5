"""Problems outside the suite: some that a Gaussian step fits badly, some held out of tuning."""

import numpy as np

from driftrl.envs import ControlledDiffusion, DiffusionEnv


def normal(dim, mean=0.0, spread=1.0):
    return lambda rng, n: rng.normal(mean, spread, (n, dim))


def well(**changes):
    parts = {
        "drift": lambda x, u: x - x**3 + u,
        "volatility": 0.7,
        "reward": lambda x, u: np.exp(-2 * (x[:, 0] - 0.7) ** 2) - 0.15 * u[:, 0] ** 2,
        "start": normal(1),
        "levels": [-1, 0, 1],
    }
    return ControlledDiffusion(**parts | changes)


def student(rng, shape):
    return rng.standard_t(3, shape) / np.sqrt(3)


def calming(**actions):
    """The action moves only the noise, which should be low near the target and high far from it."""
    return well(
        drift=lambda x, u: -0.3 * x,
        volatility=lambda x, u: 0.8 + 0.5 * u,
        reward=lambda x, u: np.exp(-(x[:, 0] ** 2)) - 0.05 * u[:, 0] ** 2,
        **actions,
    )


BOX = {"levels": None, "bounds": (-1, 1)}
FLIPPING = {"drift": lambda x, u: -0.5 * x + 1.5 * np.sin(2 * x) * u}

STRESS = {
    "eta 0.5": DiffusionEnv(well(), eta=0.5),
    "eta 0.5, Box": DiffusionEnv(well(**BOX), eta=0.5),
    "heavy tails": DiffusionEnv(well(shocks=student), eta=0.01),
    "action changes the noise": DiffusionEnv(calming(), eta=0.01),
    "action changes the noise, Box": DiffusionEnv(calming(**BOX), eta=0.01),
    "effect changes sign": DiffusionEnv(well(**FLIPPING), eta=0.01),
    "effect changes sign, Box": DiffusionEnv(well(**FLIPPING, **BOX), eta=0.01),
}


def van_der_pol(x, u):
    return np.stack([x[:, 1], (1 - x[:, 0] ** 2) * x[:, 1] - x[:, 0] + u[:, 0]], axis=1)


def two_rooms(x, u):
    heat = 6 * np.tanh(2 * u[:, 0]) - 0.5 * (x[:, 0] - x[:, 1]) - 0.2 * (x[:, 0] - 5)
    return np.stack([heat, 0.5 * (x[:, 0] - x[:, 1]) - 0.1 * (x[:, 1] - 5)], axis=1)


HELD_OUT = {
    "Van der Pol": DiffusionEnv(
        ControlledDiffusion(
            drift=van_der_pol,
            volatility=[0.2, 0.6],
            reward=lambda x, u: -np.tanh((x**2).sum(axis=1) / 4) - 0.03 * u[:, 0] ** 2,
            start=normal(2),
            levels=[-2, -1, 0, 1, 2],
            domain=([-4, -6], [4, 6]),
        ),
        eta=0.01,
        beta=0.5,
    ),
    "two rooms, saturating valve": DiffusionEnv(
        ControlledDiffusion(
            drift=two_rooms,
            volatility=[1.0, 0.5],
            reward=lambda x, u: -np.abs(x[:, 1] - 19) - 0.5 * u[:, 0],
            start=normal(2, 18.0, 2.0),
            bounds=(0, 1),
        ),
        eta=0.01,
        beta=0.5,
    ),
    "corridor between two cliffs": DiffusionEnv(
        ControlledDiffusion(
            drift=lambda x, u: 0.5 * x + u,
            volatility=0.8,
            reward=lambda x, u: 1 + 0.5 * x[:, 0] - 0.3 * u[:, 0] ** 2,
            start=lambda rng, n: rng.uniform(-1, 1, (n, 1)),
            bounds=(-2, 2),
            absorbing=(-1.5, 1.5),
        ),
        eta=0.01,
    ),
    "tilted washboard": DiffusionEnv(
        ControlledDiffusion(
            drift=lambda x, u: -1.5 * np.sin(3 * x) - 0.3 * x + u,
            volatility=lambda x, u: 0.5 + 0.2 * np.cos(x),
            reward=lambda x, u: np.tanh(x[:, 0]) - 0.25 * np.abs(u[:, 0]),
            start=normal(1, spread=1.5),
            levels=[-1.5, 0, 1.5],
        ),
        eta=0.01,
    ),
}
