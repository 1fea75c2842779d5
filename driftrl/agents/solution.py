"""What a fit leaves behind: v, q and the greedy policy, in the user's units."""

import torch
from torch import Tensor, nn

from driftrl.agents.behaviour import Behaviour
from driftrl.agents.features import Basis
from driftrl.agents.transitions import Batch
from driftrl.agents.units import Units


class Solution(nn.Module):
    """Maps states (n, d) to greedy actions.

    Beyond the range of the logged states, every function keeps its value at the edge. `optimal`
    says that theta describes v* rather than the paper's v_eta = v* - eta max q.
    """

    theta: Tensor  # (features,)
    weights: Tensor  # (features, action terms)
    edges: Tensor  # (2, d) in standard units

    def __init__(
        self, units: Units, basis: Basis, behaviour: Behaviour, edges: Tensor, optimal: bool
    ) -> None:
        super().__init__()
        self.units, self.basis, self.behaviour, self.optimal = units, basis, behaviour, optimal
        p = basis(edges).shape[1]
        self.register_buffer("edges", edges)
        self.register_buffer("theta", edges.new_zeros(p))
        self.register_buffer("weights", edges.new_zeros(p, behaviour.actions.n_terms))

    @classmethod
    def over(cls, states: Batch, basis: Basis, optimal: bool) -> Solution:
        """v = q = 0, for a fit on these states."""
        data = states.data
        assert data.behaviour is not None
        return cls(data.units, basis, data.behaviour, torch.stack(states.z.aminmax(dim=0)), optimal)

    def forward(self, x: Tensor) -> Tensor:
        z = self._standardise(x)
        return self.behaviour.actions.decode(self._best(z, self.basis.forward(z) @ self.weights))

    def value(self, x: Tensor) -> Tensor:
        z = self._standardise(x)
        phi = self.basis.forward(z)
        centre, scale, low, high = self.units.reward
        beta, eta = self.units.time
        value = scale * (phi @ self.theta) / beta
        if self.optimal:
            h = phi @ self.weights
            value = value - eta * self._advantage(z, h, self._best(z, h))
        horizon = -eta / torch.expm1(-beta * eta)  # the value of a constant rate of 1
        return torch.clamp(value + centre * horizon, low * horizon, high * horizon)

    def advantage(self, x: Tensor, actions: Tensor) -> Tensor:
        z = self._standardise(x)
        h = self.basis.forward(z) @ self.weights
        return self._advantage(z, h, self.behaviour.actions.encode(actions))

    def action_value(self, x: Tensor, actions: Tensor) -> Tensor:
        return self.value(x) + self.units.time[1] * self.advantage(x, actions)

    def _standardise(self, x: Tensor) -> Tensor:
        z = self.units.forward(x.to(torch.float64))
        return z.clamp(self.edges[0], self.edges[1])

    def _best(self, z: Tensor, h: Tensor) -> Tensor:
        return self.behaviour.actions.best(h, self.behaviour.support(z))

    def _advantage(self, z: Tensor, h: Tensor, actions: Tensor) -> Tensor:
        contrast = self.behaviour.actions.terms(actions) - self.behaviour.centre(z)
        return self.units.reward[1] * (h * contrast).sum(1)
