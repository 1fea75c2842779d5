"""A fixed policy's gain over the policy in a log, without a model and without importance weights.

J(pi) - J(log) is the discounted sum, along the log's own paths, of

    g = (V_pi(x) - Q_pi(x, a)) / eta = q_pi(x, pi(x)) - q_pi(x, a).

With V_pi = phi . theta and q_pi = psi . w, the pair solves one linear system, as in LSTD:

    mean(tests (R + (gamma V_pi(x') - V_pi(x)) / eta + g)) = 0,    tests = (phi, psi).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from driftrl.agents.features import Basis
from driftrl.agents.inference import check_actions
from driftrl.agents.planning import model_free_features
from driftrl.agents.preparation import prepare
from driftrl.agents.sampled import Sums
from driftrl.agents.solution import Solution
from driftrl.agents.transitions import Batch
from driftrl.datasets import Log
from driftrl.evaluation.occupancy import Occupancy

Policy = Callable[[NDArray[np.float64]], ArrayLike]

RIDGE = 0.03  # a thirtieth of a fit's: here bias is worse than variance


@dataclass(frozen=True)
class Gain:
    estimate: float
    influence: NDArray[np.float64]  # (runs,) each run's share of the estimate's error
    untried: float  # the share of the occupancy where the log never tried the policy's action


class Learnt(nn.Module):
    """A fit's v and q as features, which carry what it found on other data."""

    def __init__(self, solution: Solution) -> None:
        super().__init__()
        self.solution, varying = solution, solution.behaviour.actions.varying
        self.columns = torch.cat([solution.theta[:, None], solution.weights[:, :varying]], dim=1)

    def forward(self, z: Tensor) -> Tensor:
        return self.solution.basis.forward(z.clamp(*self.solution.edges)) @ self.columns


@torch.no_grad()
def estimate_gain(
    policy: Policy, log: Log, occupancy: Occupancy, hint: Solution | None = None
) -> Gain:
    """Neither the policy nor the `hint` may have been learnt from this log."""
    data = prepare(log, degree=4, units=None if hint is None else hint.units)
    assert data.behaviour is not None
    states = data.sample(10_000).z
    blocks = model_free_features(data).create(states, data.generator())
    sums = Sums(data, Basis([*([Learnt(hint)] if hint else []), *blocks], states), 100)
    mass = occupancy.mass * occupancy.mass.sum() / occupancy.mass[data.rows].sum()
    chosen: dict[int, Tensor] = {}

    def rows(chunk: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The tests times dt, the residual's coefficients in (theta, w, 1), and those of g in w."""
        key = int(chunk.rows[0])
        if key not in chosen:
            chosen[key] = _act(policy, chunk)
        tests, rest = sums.columns(chunk)
        gap = sums.design.matrix(
            tests[:, : sums.p],
            data.actions.terms(data.actions.encode(chosen[key])) - chunk.clean_terms,
        )
        return tests * chunk.dt[:, None], torch.cat([rest[:, :-1], gap, rest[:, -1:]], dim=1), gap

    system, functional, untried = torch.zeros(()), torch.zeros(()), 0.0
    for chunk in data.chunks():
        tests, residual, gap = rows(chunk)
        system, functional = system + tests.T @ residual, functional + chunk.column(mass) @ gap
        tried = data.actions.supported(chosen[int(chunk.rows[0])], data.behaviour.support(chunk.z))
        untried += float(chunk.column(mass)[~tried].sum())
    matrix = system[:, :-1] - data.duration * torch.diag(torch.cat(sums.ridges(RIDGE)))
    solution = torch.linalg.solve(matrix, -system[:, -1])
    w = solution[sums.p :]
    estimate = float(functional @ w)

    adjoint = torch.linalg.solve(matrix.T, -nn.functional.pad(functional, (sums.p, 0)))
    errors = np.zeros(len(mass))
    for chunk in data.chunks():
        tests, residual, gap = rows(chunk)
        noise = (tests @ adjoint) * (residual[:, :-1] @ solution + residual[:, -1])
        errors[chunk.rows] = noise + chunk.column(mass) * (
            gap @ w - estimate / occupancy.mass.sum()
        )
    influence = np.add.reduceat(errors, log.offsets[:-1]) - estimate * occupancy.absorption
    scale = float(data.units.reward[1])
    return Gain(scale * estimate, scale * influence, untried / occupancy.mass.sum())


def _act(policy: Policy, batch: Batch) -> Tensor:
    data = batch.data
    actions: NDArray[Any] = check_actions(data.actions, policy(data.log.states[batch.rows]))
    if len(actions) != len(batch):
        raise ValueError(f"the policy returned {len(actions)} actions for {len(batch)} states")
    return data.tensor(actions)
