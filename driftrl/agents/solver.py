"""The alternation of q step and Sobolev-prox step, whatever supplies the moments."""

import math
from dataclasses import dataclass
from typing import Literal, Protocol

import torch
from torch import Tensor

Status = Literal["running", "converged", "chattering", "stopped"]

CHATTER = 0.1  # a residual that stalls below this share of the first one is no divergence
_CAUSES = {
    True: "The greedy policy leaves the states that the log covers: log more, or more widely.",
    False: "The step alpha is too large for this problem, or the log too thin for its horizon: "
    "lower alpha, or use the default config.",
}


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

    def stiffen(self) -> bool:
        """Regularise v more, if that is allowed and there is room left."""
        return False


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
    """Iterates from v = q = 0. A given `alpha` is kept; otherwise it adapts to the residual.

    An adaptive run that finds no solution starts again on stiffer moments, while they allow it.
    """

    def __init__(
        self,
        moments: Moments,
        alpha: float | None = None,
        limit: int | None = None,
        tolerance: float = 1e-5,
    ) -> None:
        self.moments, self.fixed_alpha, self.tolerance = moments, alpha, tolerance
        self.limit = limit or (200 if alpha is None else 20_000)
        self.history: list[float] = []
        self.restarts = 0
        self.status: Status = "running"
        self._start()

    def _start(self) -> None:
        self.theta, self.weights = self.moments.start()
        self.alpha, self._first = self.fixed_alpha or 1.0, len(self.history)
        self.best = Iterate(self.theta, self.weights, math.inf)

    def step(self) -> None:
        self.weights = self.moments.q_step(self.theta, self.weights)
        system = self.moments.system(self.theta, self.weights)
        dual = torch.linalg.solve_ex(system.gram, system.residual).result
        residual = math.sqrt(abs(float(dual @ system.residual)))
        if self.fixed_alpha is None and len(self.history) > self._first:
            self.alpha = min(self.alpha * (4 if residual < self.history[-1] else 0.25), 1e6)
        self.history.append(residual)
        if residual < self.best.residual:
            self.best = Iterate(self.theta, self.weights, residual)
        self.theta = self.theta + prox_step(system, self.alpha)
        if self.fixed_alpha is not None:  # the printed algorithm returns its last iterate
            self.best = Iterate(self.theta, self.weights, residual)
        self.status = self._judge()

    def run(self) -> Iterate:
        while self.status == "running":
            self.step()
        return self.best

    def _judge(self) -> Status:
        adaptive, run = self.fixed_alpha is None, self.history[self._first :]
        scale, last = max(run[0], 0.1), run[-1]
        if last < self.tolerance:
            return "converged"
        blown_up = not last < (1e6 if adaptive else 100) * scale
        patience = 6 if adaptive else max(100, round(40 / self.alpha))
        stalled = len(run) > patience and min(run[-patience:]) > 0.8 * min(run[:-patience])
        spent = len(self.history) >= self.limit
        if not (blown_up or stalled):
            if not spent:
                return "running"
            if self.best.residual <= 2 * scale:
                return "stopped"
        elif (self.best.residual if adaptive else max(run[-patience:])) < CHATTER * scale:
            return "chattering"
        elif not spent and self.moments.stiffen():
            self.restarts += 1
            self._start()
            return "running"
        raise DivergenceError(
            f"the fit diverged: after {len(self.history)} iterations the Bellman residual is "
            f"{last:.3g}, from {run[0]:.3g} at the start. {_CAUSES[adaptive]}"
        )
