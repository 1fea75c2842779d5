from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete

from driftrl.agents import DiscreteSobolevQConfig, SobolevQConfig
from driftrl.datasets import EpsilonOptimal, collect, from_arrays
from driftrl.envs import DiffusionEnv
from driftrl.evaluation import assess
from driftrl.evaluation.occupancy import from_starts


@pytest.fixture(scope="module")
def well():
    return gym.make("driftrl/DoubleWell-v0", eta=0.05)


def true_gain(env, policy):
    truth = env.unwrapped.truth
    return truth.behaviour_loss.value - truth.loss(policy).value


def covers(verdict, gain):
    return verdict.interval[0] <= gain <= verdict.interval[1]


def left(x):
    return np.zeros(len(x), int)


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_a_real_gain_is_found(actions):
    env = gym.make("driftrl/DoubleWell-v0", eta=0.02, actions=actions)
    config = DiscreteSobolevQConfig() if actions == "discrete" else SobolevQConfig()
    verdict = assess(config, collect(env, 600, seed=0))
    assert verdict.verdict == "better" and covers(
        verdict, true_gain(env, env.unwrapped.truth.policy)
    )
    assert "start states" in str(verdict)


@pytest.mark.parametrize("name", ["DoubleWell", "Dividends"])
def test_intervals_for_a_fixed_policy_are_calibrated(name):
    env = gym.make(f"driftrl/{name}-v0", eta=0.05)
    verdicts = [assess(left, collect(env, 400, seed=seed)) for seed in range(40)]
    gain = true_gain(env, left)
    assert sum(covers(verdict, gain) for verdict in verdicts) >= 34  # 38 expected; 1 in 300 fails
    spread = np.std([verdict.improvement for verdict in verdicts])
    assert np.median([np.ptp(verdict.interval) for verdict in verdicts]) < 1.5 * 3.92 * spread


def test_a_bad_policy_is_worse(well):
    assert assess(left, collect(well, 500, seed=0)).verdict == "worse"


def test_the_maximum_finds_no_gain_in_noise(well):
    model = replace(
        well.unwrapped.model, drift=lambda x, u: -x, reward=lambda x, u: np.cos(x[:, 0])
    )
    logs = (collect(DiffusionEnv(model, eta=0.05), 100, seed=seed) for seed in range(16))
    verdicts = [assess(DiscreteSobolevQConfig(variance_reduction=False), log) for log in logs]
    assert sum(verdict.verdict == "better" for verdict in verdicts) <= 1


def test_one_long_run_is_judged_from_its_states_at_large(well):
    data = collect(well, duration=1000, seed=0)
    at_large = replace(well.unwrapped.model, start=lambda rng, n: rng.choice(data.log.states, n))
    env = DiffusionEnv(at_large, eta=0.05)
    verdict = assess(DiscreteSobolevQConfig(), data)
    assert verdict.verdict == "better" and covers(verdict, true_gain(env, env.truth.policy))
    assert "at large" in str(verdict)


@pytest.mark.parametrize("lengths", ["exponential", "equal"])
@pytest.mark.parametrize("hazard", [0.0, 0.5])
def test_the_occupancy_discounts_once(lengths, hazard):
    rng, n, beta, eta = np.random.default_rng(0), 20_000, 2.0, 0.05
    logged = (
        rng.geometric(-np.expm1(-beta * eta), n) if lengths == "exponential" else np.full(n, 80)
    )
    lived = rng.geometric(-np.expm1(-hazard * eta), n) if hazard else logged + 1
    episodes = np.repeat(np.arange(n), np.minimum(logged, lived) + 1)
    age = eta * (np.arange(len(episodes)) - np.searchsorted(episodes, episodes))
    terminals = np.r_[np.diff(episodes) > 0, True] & (lived <= logged)[episodes]
    log = from_arrays(
        age[:, None],
        0 * episodes,
        age,
        beta=beta,
        eta=eta,
        action_space=Discrete(2),
        episodes=episodes,
        terminals=terminals,
    ).log
    mass, keep = from_starts(log).mass, np.exp(-(beta + hazard) * eta)
    assert mass.sum() == pytest.approx(eta / (1 - keep), rel=0.01)
    assert mass @ age == pytest.approx(eta**2 * keep / (1 - keep) ** 2, rel=0.02)


def test_logs_that_cannot_judge_say_why(well):
    config = DiscreteSobolevQConfig()
    never_left = EpsilonOptimal(0.0, lambda x: 1 + (x[:, 0] < 0.5))
    for candidate, data, reason in (
        (config, collect(well, 5, seed=0), "horizons, and a verdict needs 20"),
        (config, collect(well, duration=100, seed=0, hold=20.0), "The action changes"),
        (left, collect(well, 100, seed=0, behaviour=never_left), "was not tried"),
    ):
        verdict = assess(candidate, data)
        assert verdict.verdict == "cannot tell" and reason in str(verdict)


def test_bad_candidates_are_refused(well):
    data = collect(well, 100, seed=0)
    with pytest.raises(TypeError, match="config or a policy function"):
        assess("greedy", data)
    with pytest.raises(ValueError, match="outside the indices 0 to 2"):
        assess(lambda x: left(x) - 1, data)
    with pytest.raises(ValueError, match="returned 1 actions"):
        assess(lambda x: [0], data)
