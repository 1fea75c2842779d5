"""LSPI and classical fitted Q-iteration, on the agent's own features.

Both write Q(x, a) = phi(x) . theta + eta psi(x, a) . w, which spans the same functions as one
weight vector for each action. They share the agent's standardisation and its care for the edge of
the data, so that a comparison isolates the estimator.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from d3rlpy.dataset import ReplayBufferBase
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from driftrl.agents.features import FunctionClass, Kernel, Polynomial
from driftrl.agents.inference import evaluate
from driftrl.agents.planning import model_free_features
from driftrl.agents.preparation import prepare
from driftrl.agents.sampled import Greedy, Sums
from driftrl.agents.selection import make_basis
from driftrl.agents.solution import Solution
from driftrl.agents.solver import DivergenceError
from driftrl.agents.transitions import Transitions
from driftrl.datasets import as_log


@dataclass(frozen=True)
class LinearPolicy:
    solution: Solution

    def predict(self, x: ArrayLike) -> NDArray[Any]:
        return evaluate(self.solution, self.solution.forward, x)

    def predict_value(self, x: ArrayLike, actions: ArrayLike) -> NDArray[np.float64]:
        return evaluate(self.solution, self.solution.action_value, x, actions)


def _features(data: Transitions, width: float | None) -> FunctionClass:
    if width is None:
        return model_free_features(data)
    bumps = 30 if data.log.states.shape[1] == 1 else 100
    return Polynomial(2) if math.isinf(width) else Kernel(width, bumps)


class Bellman:
    """mean(tests (R + (gamma max Q(x', .) - Q(x, a)) / eta)) as a function of u = (theta, w)."""

    def __init__(self, data: Transitions, width: float | None) -> None:
        self.sums = sums = Sums(data, make_basis(_features(data, width), data), 10_000)
        self.ahead = Greedy(sums.basis, sums.states.next)
        self.tests = sums.average * sums.states.discount
        self.linear = torch.cat([sums.change, -sums.outer[:, sums.p :]], dim=1)

    def weights(self, u: Tensor) -> Tensor:
        return self.sums.dense(u[self.sums.p :])

    def policy(self, u: Tensor) -> LinearPolicy:
        if not u.abs().max() < 1e12:
            raise DivergenceError("the iteration diverged: its weights grew without bound")
        solution = Solution.over(self.sums.states, self.sums.basis, optimal=False)
        solution.theta, solution.weights = u[: self.sums.p], self.weights(u)
        return LinearPolicy(solution)


@torch.no_grad()
def fit_lspi(
    data: ReplayBufferBase, seed: int = 0, *, width: float | None = None, ridge: float = 1.0
) -> LinearPolicy:
    """Least-squares policy iteration (Lagoudakis and Parr, 2003).

    `width` is that of the kernel. Infinity gives a quadratic, and None the agent's model-free rule.
    """
    bellman = Bellman(prepare(as_log(data), seed), width)
    sums = bellman.sums
    fixed = bellman.linear - torch.diag(torch.cat(sums.ridges(ridge)))
    u = torch.linalg.solve(fixed, -sums.reward)  # starts from the behaviour policy's own Q
    for _ in range(15):
        greedy = sums.design.matrix(bellman.ahead.phi, bellman.ahead.contrast(bellman.weights(u)))
        matrix = fixed.clone()
        matrix[:, sums.p :] += bellman.tests @ greedy
        u, previous = torch.linalg.solve(matrix, -sums.reward), u
        if (u - previous).norm() < 1e-3 * u.norm():
            break
    return bellman.policy(u)


@torch.no_grad()
def fit_fqi(
    data: ReplayBufferBase, seed: int = 0, *, width: float | None = None, ridge: float = 1.0
) -> LinearPolicy:
    """Fitted Q-iteration: regress eta R + gamma max Q(x', .) on the features, again and again.

    Each regression looks one step further, so it runs for six horizons, or at most 20,000 rounds.
    The ridge acts on the Bellman residual, where it does not grow as eta shrinks.
    """
    bellman = Bellman(prepare(as_log(data), seed), width)
    sums = bellman.sums
    ridges = torch.diag(torch.cat(sums.ridges(ridge)))
    rates = torch.ones_like(sums.reward)
    rates[: sums.p] = sums.data.eta
    regress = rates[:, None] * torch.linalg.inv(sums.outer + ridges)
    linear, u = bellman.linear - ridges, torch.zeros_like(sums.reward)
    for _ in range(min(round(6 / sums.data.eta) + 10, 20_000)):
        bonus = bellman.tests @ bellman.ahead.value(bellman.weights(u))
        u = u + regress @ (sums.reward + linear @ u + bonus)
    return bellman.policy(u)
