"""The printed algorithm against a row-by-row transcription, and its limit against the truth."""

import gymnasium as gym
import numpy as np
import pytest

from driftrl.agents import DiscreteSobolevQConfig, DivergenceError, Polynomial, SobolevQConfig
from driftrl.datasets import Softmax, collect
from driftrl.envs import regret


class Transcription:
    """Equations 12a and 12b for a quadratic class in 1-D, on standardised states and rewards."""

    def __init__(self, log):
        self.log, self.gamma = log, np.exp(-log.beta * log.eta)
        self.z = ((log.states - log.states.mean()) / log.states.std())[:, 0]
        self.rates = log.rewards[log.origins]
        self.reward = (log.rewards - self.rates.mean()) / self.rates.std()
        self.box = log.actions.ndim == 2
        self.theta, self.w = np.zeros(3), np.zeros(6)

    def phi(self, k):
        return np.array([1, self.z[k], self.z[k] ** 2])

    def psi(self, k, a):
        if self.box:  # uniform on [-1, 1]
            centred = np.stack([a, a**2 - 1 / 3], axis=-1)
        else:
            centred = (np.eye(3)[a] - self.log.propensities[k])[..., :2]
        return (centred[..., None] * self.phi(k)).reshape(*np.shape(a), 6)

    def max_q(self, k):
        return (self.psi(k, np.linspace(-1, 1, 4001) if self.box else np.arange(3)) @ self.w).max()

    def q_step(self, rows):
        eta, gamma, actions = self.log.eta, self.gamma, self.log.actions.ravel()
        targets = [
            self.reward[k]
            + gamma / eta * (self.phi(k + 1) - self.phi(k)) @ self.theta
            + gamma * self.max_q(k + 1)
            for k in rows
        ]
        self.w = np.linalg.lstsq([self.psi(k, actions[k]) for k in rows], targets)[0]

    def v_step(self, rows, alpha):
        eta, gamma = self.log.eta, self.gamma
        energy, bellman = np.zeros((3, 3)), np.zeros(3)
        for k in rows:
            slope = np.array([0, 1, 2 * self.z[k]])
            energy += np.outer(self.phi(k), self.phi(k)) + np.outer(slope, slope)
            bellman += self.phi(k) * (
                self.phi(k) @ self.theta
                - eta * self.reward[k]
                - gamma * self.phi(k + 1) @ self.theta
                - eta * gamma * self.max_q(k + 1)
            )
        self.theta = self.theta - alpha / eta * np.linalg.solve(energy, bellman)

    def check(self, agent):
        rows, log = self.log.origins[:50], self.log
        level = self.rates.mean() * log.eta / (1 - self.gamma)
        v = [level + self.rates.std() * self.phi(k) @ self.theta for k in rows]
        np.testing.assert_allclose(agent.value(log.states[rows]), v, rtol=1e-5, atol=1e-7)
        # Differences between actions do not depend on the agent's model of the centring.
        a, b = (np.full(50, u) for u in ((0.7, -0.2) if self.box else (0, 2)))
        gap = [self.rates.std() * (self.psi(k, a[0]) - self.psi(k, b[0])) @ self.w for k in rows]
        shape = (50, 1) if self.box else (50,)
        q = [agent.advantage(log.states[rows], u.reshape(shape)) for u in (a, b)]
        np.testing.assert_allclose(q[0] - q[1], gap, rtol=1e-5, atol=1e-7)


def short_log(actions):
    env = gym.make("driftrl/OrnsteinUhlenbeck-v0", eta=0.1, beta=0.7, actions=actions)
    leaning = Softmax(2.0) if actions == "discrete" else None
    return collect(env, 60, seed=1, behaviour=leaning)


@pytest.mark.parametrize("iterations", [1, 3])
@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_iterations_are_the_printed_equations(actions, iterations):
    data = short_log(actions)
    kind = DiscreteSobolevQConfig if actions == "discrete" else SobolevQConfig
    agent = kind.paper(alpha=0.3, features=Polynomial(2), ridge=0).create()
    agent.fit(data, n_steps=iterations)
    slow = Transcription(data.log)
    for _ in range(iterations):
        slow.q_step(data.log.origins)
        slow.v_step(data.log.origins, 0.3)
    slow.check(agent)


def test_sample_splitting_gives_each_half_step_its_own_runs(fit):
    data = short_log("discrete")
    agent = fit(data, paper=True, alpha=0.3, split_iterations=2, features=Polynomial(2), ridge=0)
    rows, slow = data.log.origins, Transcription(data.log)
    part = (np.searchsorted(data.log.offsets, rows, side="right") - 1) % 4
    for first in 0, 2:
        slow.q_step(rows[part == first])
        slow.v_step(rows[part == first + 1], 0.3)
    slow.check(agent)
    assert agent.summary.iterations == 2


def test_sample_splitting_needs_enough_runs(fit):
    with pytest.raises(ValueError, match="needs 80 runs, and the log has 60"):
        fit(short_log("discrete"), paper=True, split_iterations=40)


def test_long_sample_splitting_runs_all_its_iterations(fit):
    env = gym.make("driftrl/DoubleWell-v0", eta=0.1)
    agent = fit(collect(env, 20_000, seed=0), paper=True, alpha=0.3, split_iterations=20)
    assert agent.summary.iterations == 20
    assert regret(env, agent.predict) < 0.1


@pytest.mark.parametrize("settings", [{"paper": True}, {"variance_reduction": False}, {}], ids=str)
def test_the_fixed_point_is_the_true_v_and_q(fit, settings):
    env = gym.make("driftrl/DoubleWell-v0", eta=0.05)
    agent = fit(collect(env, 8000, seed=0), **settings)
    x = np.linspace(-1.4, 1.4, 41)[:, None]
    actions = [np.full(41, a) for a in range(3)]
    optimal = np.array([env.unwrapped.truth.q_value(x, a) for a in actions])
    v, q = optimal.mean(0), (optimal - optimal.mean(0)) / 0.05
    learnt = np.array([agent.advantage(x, a) for a in actions])
    assert agent.summary.converged
    assert np.abs(agent.value(x) - v).max() < 0.02
    assert np.sqrt(np.mean((learnt - q) ** 2)) < 0.15 * q.std()
    np.testing.assert_allclose(learnt.mean(0), 0, atol=1e-6)


def test_the_printed_iteration_converges_linearly(fit, well_log):
    logs = np.log(fit(well_log, paper=True).summary.residuals)
    tail = logs[len(logs) // 2 :]
    assert np.corrcoef(np.arange(len(tail)), tail)[0, 1] < -0.99


def test_a_divergent_step_raises_and_leaves_no_policy(well_log):
    agent = DiscreteSobolevQConfig.paper(alpha=10).create()
    with pytest.raises(DivergenceError, match="alpha is too large"):
        agent.fit(well_log)
    with pytest.raises(RuntimeError, match="not been fitted"):
        agent.predict(np.zeros((1, 1)))
