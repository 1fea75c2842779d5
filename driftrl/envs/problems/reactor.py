"""Hold an exothermic stirred tank at its unstable equilibrium, by the coolant's temperature.

The state is the concentration C (mol/L) and the temperature T (K), and time is in minutes:

    k = 7.2e10 exp(-8750 / T)
    dC = (1 - C - k C) dt + concentration_noise dB1
    dT = (350 - T + 209.2 k C + 2.092 (u - T)) dt + temperature_noise dB2
    reward exp(-((T - target) / 10)^2 / 2) - cost ((u - 300) / 20)^2

With the coolant u at 300 K the equilibria are (0.877, 324.5), (0.500, 350.0) and (0.209, 369.7).
Too little cooling ignites the tank, which then passes 450 K within seconds.

Actions: u within swing of 300 K, or its two ends and its middle. Start: normal around
(0.5, 348), with spreads 0.05 and 5. C is reflected at 0. Truth: grid. Stiff, in engineering units,
and with a drift far from the paper's linear growth.
"""

from functools import partial

import numpy as np

from driftrl.envs.checks import Array
from driftrl.envs.model import ControlledDiffusion
from driftrl.envs.problems.common import ActionKind, action_set, graded
from driftrl.envs.truth import GridTruth

_HEAT_CAPACITY = 1000 * 0.239  # density times specific heat, J / (L K)
_HEATING = 5e4 / _HEAT_CAPACITY  # K per mol/L that reacts
_COOLING = 5e4 / (100 * _HEAT_CAPACITY)  # UA / (V rho C), per minute


def _drift(x: Array, u: Array) -> Array:
    concentration, temperature = x[:, 0], x[:, 1]
    reaction = 7.2e10 * np.exp(-8750 / temperature) * concentration
    b = np.empty_like(x)
    b[:, 0] = 1 - concentration - reaction
    b[:, 1] = 350 - temperature + _HEATING * reaction + _COOLING * (u[:, 0] - temperature)
    return b


def reactor(
    target: float = 350.0,
    swing: float = 20.0,
    cost: float = 0.1,
    concentration_noise: float = 0.02,
    temperature_noise: float = 4.0,
    actions: ActionKind = "continuous",
) -> ControlledDiffusion:
    def reward(x: Array, u: Array) -> Array:
        return np.exp(-((x[:, 1] - target) ** 2) / 200) - cost * ((u[:, 0] - 300) / 20) ** 2

    axes = [np.linspace(0, 1.1, 89), graded(280, 540, focus=352, width=15, points=141)]
    return ControlledDiffusion(
        drift=_drift,
        volatility=[concentration_noise, temperature_noise],
        reward=reward,
        start=lambda rng, n: rng.normal([0.5, 348], [0.05, 5], (n, 2)),
        reflecting=([0, -np.inf], np.inf),
        max_step=0.0025,
        solver=partial(GridTruth, axes=axes),
        state_names=("concentration", "temperature"),
        **action_set(actions, [300 - swing, 300, 300 + swing]),
    )
