from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from driftrl.datasets import EpsilonOptimal, collect, from_arrays
from driftrl.evaluation.inspection import inspect_log

ETA, ROWS = 0.02, 3000
SWITCH, DIAL = Discrete(2), Box(-20.0, 20.0, (1,))


def loop(controller, space, rows=ROWS, noise=0.0, sigma=0.4):
    """dx = (u - x) dt + sigma dB under a controller that sees the reading; a switch is -1 or 1."""
    rng, x, readings, actions = np.random.default_rng(0), 0.0, [], []
    for _ in range(rows):
        readings.append(x + noise * rng.normal())
        actions.append(controller(readings[-1], rng))
        u = 2 * actions[-1] - 1 if space is SWITCH else actions[-1]
        x += ETA * (u - x) + sigma * ETA**0.5 * rng.normal()
    return from_arrays(readings, actions, np.zeros(rows), beta=1.0, eta=ETA, action_space=space).log


def held(hold=10):
    action = 0

    def controller(y, rng):
        nonlocal action
        action = rng.integers(2) if rng.random() < 1 / hold else action
        return action

    return controller


def relay():
    action = 0

    def controller(y, rng):
        nonlocal action
        action = action if abs(y) < 0.15 else int(y < 0)
        return action

    return controller


def pi(dither=0.0):
    integral = 0.0

    def controller(y, rng):
        nonlocal integral
        integral += ETA * y
        return -2 * y - 3 * integral + dither * rng.normal()

    return controller


def flagged(inspection):
    return {f.topic: f.grade for f in inspection.findings if f.grade != "ok"}


@pytest.fixture(scope="module")
def clean():
    return loop(held(), SWITCH)


def test_a_clean_randomised_log_passes_with_the_right_figures(clean):
    inspection = inspect_log(clean)
    assert inspection.usable
    assert (flagged(inspection), inspection.advice) == ({}, [])
    assert inspection.horizons == pytest.approx((ROWS - 1) * ETA)
    assert inspection.action_changes == np.count_nonzero(np.diff(clean.actions[:-1]))
    (sensor,) = inspection.sensors
    assert (sensor.noise, sensor.quantum, sensor.jumps, sensor.memory) == (0, 0, 0, 0)


@pytest.mark.parametrize(
    "controller, space, noise",
    [
        (lambda y, rng: int(y < 0), SWITCH, 0.0),
        (lambda y, rng: int(y < 0), SWITCH, 0.05),
        (lambda y, rng: np.clip(-3 * y, -0.4, 0.4), DIAL, 0.0),
        (relay(), SWITCH, 0.0),
        (pi(), DIAL, 0.03),
    ],
    ids=["threshold", "threshold on a noisy reading", "saturated gain", "hysteresis", "PI"],
)
def test_a_deterministic_controller_is_refused_with_an_experiment(controller, space, noise):
    inspection = inspect_log(loop(controller, space, noise=noise))
    assert not inspection.usable
    assert flagged(inspection)["Exploration"] == "stop"
    assert "randomised" in inspection.advice[0]


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_sensor_noise_does_not_pass_for_exploration(actions):
    env = gym.make("driftrl/DoubleWell-v0", actions=actions)
    data = collect(env, 60, behaviour=env.unwrapped.truth.policy, sensor_noise=0.05)
    assert flagged(inspect_log(data))["Exploration"] == "stop"


@pytest.mark.parametrize(
    "controller, space, sigma",
    [
        (pi(dither=0.2), DIAL, 0.4),
        (pi(dither=0.2), DIAL, 1e-3),
        (lambda y, rng: -2 * y + 0.05 * rng.normal(), DIAL, 0.4),
        (lambda y, rng: int(y < 0) ^ int(rng.random() < 0.03), SWITCH, 0.4),
        (held(), SWITCH, 1e-3),
    ],
    ids=["dithered PI", "the same, noise-free", "small dither", "rare random moves", "noise-free"],
)
def test_a_little_randomness_is_enough(controller, space, sigma):
    assert inspect_log(loop(controller, space, sigma=sigma)).usable


def test_a_random_policy_that_reacts_to_a_noisy_reading_is_usable():
    env, options = gym.make("driftrl/DoubleWell-v0"), {"reacts_to_reading": True}
    inspection = inspect_log(
        collect(env, 60, behaviour=EpsilonOptimal(0.1), sensor_noise=0.1, **options)
    )
    assert flagged(inspection) == {}
    assert inspection.sensors[0].noise == pytest.approx(0.1, rel=0.15)


def test_a_controller_logged_a_row_early_is_refused():
    log = loop(pi(), DIAL, noise=0.05)
    inspection = inspect_log(replace(log, actions=np.roll(log.actions, -1, axis=0)))
    assert flagged(inspection)["Cause and effect"] == "stop"


def test_two_actions_that_move_together_get_a_caution():
    log = loop(lambda y, rng: rng.normal(), DIAL)
    twins = replace(log, actions=log.actions * [1, 2], action_space=Box(-40.0, 40.0, (2,)))
    assert flagged(inspect_log(twins)) == {"Exploration": "caution"}


def test_noise_and_quantum_are_measured_in_the_users_units():
    log = loop(held(), SWITCH, noise=0.05)
    (sensor,) = inspect_log(replace(log, states=np.round(log.states * 100) * 10 + 5e4)).sensors
    assert sensor.noise == pytest.approx(50, rel=0.15)
    assert sensor.quantum == 10


def test_jumps_are_counted(clean):
    states = clean.states.copy()
    states[1000:] += 1.2
    inspection = inspect_log(replace(clean, states=states))
    assert inspection.sensors[0].jumps == 1
    assert flagged(inspection)["Jumps"] == "caution"


def test_an_unlogged_speed_shows_as_hidden_state():
    log = collect(gym.make("driftrl/Pendulum-v0", eta=0.02), 60).log
    assert flagged(inspect_log(log)) == {}
    angle = replace(log, states=log.states[:, :1], state_names=("angle",))
    assert flagged(inspect_log(angle)) == {"Hidden state": "caution"}


def test_a_constant_state_and_an_unused_level_are_named(clean):
    log = replace(
        clean,
        states=np.column_stack([clean.states, np.full(ROWS, 7.0)]),
        state_names=("y", "set point"),
        action_space=Discrete(3),
        levels=np.array([[0.0], [40.0], [80.0]]),
    )
    inspection = inspect_log(log)
    assert inspection.usable
    assert "set point never changes" in str(inspection)
    assert "never chosen: 80" in str(inspection)


@pytest.mark.parametrize(
    "make, topic",
    [
        (lambda: loop(lambda y, rng: 1, SWITCH), "Action changes"),
        (lambda: loop(held(500), SWITCH), "Action changes"),
        (lambda: loop(held(1), SWITCH, rows=2), "Length"),
        (lambda: replace(loop(held(), SWITCH), beta=1000.0), "Length"),
    ],
    ids=["one action", "a few steps", "two rows", "horizon in the wrong unit"],
)
def test_a_thin_log_is_refused(make, topic):
    inspection = inspect_log(make())
    assert flagged(inspection)[topic] == "stop"
    assert "cannot support" in str(inspection)


def test_runs_of_one_step_can_be_inspected():
    rng, n = np.random.default_rng(0), 400
    data = from_arrays(
        rng.normal(size=n),
        rng.integers(2, size=n),
        np.zeros(n),
        beta=1.0,
        eta=0.3,
        action_space=SWITCH,
        episodes=np.arange(n) // 2,
    )
    assert flagged(inspect_log(data)) == {}


def test_the_guessed_horizon_is_the_plants_time_constant():
    log = replace(loop(held(1), SWITCH, rows=20_000), beta=123.0)
    assert inspect_log(log, guess_horizon=True).horizon == pytest.approx(1.0, rel=0.25)
