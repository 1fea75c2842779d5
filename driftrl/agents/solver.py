"""The alternation of q step and Sobolev-prox step, whatever supplies the moments."""

import math
from dataclasses import dataclass
from typing import Literal, Protocol

import torch
from torch import Tensor

Status = Literal["running", "converged", "chattering", "stopped"]


class DivergenceError(RuntimeError):
    """The iteration found no solution, so there is no policy to return."""


@dataclass(frozen=True)
class System:
    """The projected Bellman equation for v = phi . theta, around the current iterate."""

    residual: Tensor  # mean(test function * delta)
    gram: Tensor  # of the H1 norm
    jacobian: Tensor | None = None  # of the residual in theta, with the greedy actions held


class Moments(Protocol):
    """A source of the means that the two steps need. q has weights (features, action terms)."""

    def start(self) -> tuple[Tensor, Tensor]:
        """The weights of v = 0 and q = 0."""

    def q_step(self, theta: Tensor, weights: Tensor) -> Tensor:
        """The least-squares fit of q, given the current v and q."""

    def system(self, theta: Tensor, weights: Tensor) -> System: ...


@dataclass(frozen=True)
class Iterate:
    theta: Tensor
    weights: Tensor
    residual: float  # in the norm dual to H1, in standard deviations of the reward


def prox_step(system: System, alpha: float) -> Tensor:
    """The change of theta: (G / alpha - J)^-1 residual.

    Without J this is equation 12b. With it, the residual is taken at the new v rather than the
    old, which is stable at any alpha and becomes policy iteration as alpha grows.
    """
    matrix = system.gram / alpha
    if system.jacobian is not None:
        matrix = matrix - system.jacobian
    return torch.linalg.solve_ex(matrix, system.residual).result  # type: ignore[no-any-return]


class Solver:
    """Iterates from v = q = 0. A given `alpha` is kept; otherwise it adapts to the residual."""

    def __init__(
        self, moments: Moments, alpha: float | None = None, limit: int | None = None
    ) -> None:
        self.moments, self.adaptive, self.alpha = moments, alpha is None, alpha or 1.0
        self.limit = limit or (60 if self.adaptive else 20_000)
        self.theta, self.weights = moments.start()
        self.history: list[float] = []
        self.best = Iterate(self.theta, self.weights, math.inf)
        self.status: Status = "running"

    def step(self) -> None:
        self.weights = self.moments.q_step(self.theta, self.weights)
        system = self.moments.system(self.theta, self.weights)
        dual = torch.linalg.solve_ex(system.gram, system.residual).result
        residual = math.sqrt(abs(float(dual @ system.residual)))
        if self.adaptive and self.history:
            self.alpha = min(self.alpha * (4 if residual < self.history[-1] else 0.25), 1e6)
        self.history.append(residual)
        if residual < self.best.residual:
            self.best = Iterate(self.theta, self.weights, residual)
        self.theta = self.theta + prox_step(system, self.alpha)
        if not self.adaptive:  # the printed algorithm returns its last iterate
            self.best = Iterate(self.theta, self.weights, residual)
        self.status = self._judge()

    def run(self) -> Iterate:
        while self.status == "running":
            self.step()
        return self.best

    def _judge(self) -> Status:
        history, scale = self.history, max(self.history[0], 0.1)
        if history[-1] < 1e-5:
            return "converged"
        blown_up = not history[-1] < (1e6 if self.adaptive else 100) * scale
        patience = 10 if self.adaptive else max(50, round(20 / self.alpha))
        stalled = len(history) > patience and (
            min(history[-patience:]) > 0.8 * min(history[:-patience])
        )
        if not (blown_up or stalled or len(history) >= self.limit):
            return "running"
        if not blown_up and not stalled:
            return "stopped"
        swing = self.best.residual if self.adaptive else max(history[-patience:])
        if swing < 0.02 * scale:
            return "chattering"
        raise DivergenceError(
            f"the fit diverged: after {len(history)} iterations the Bellman residual is "
            f"{history[-1]:.3g}, from {history[0]:.3g} at the start. "
            + (
                "The greedy policy leaves the states that the log covers; log more, or more widely"
                if self.adaptive
                else "The step alpha is too large for this problem, or the log too thin for its "
                "horizon; lower alpha, or use the default config"
            )
        )
