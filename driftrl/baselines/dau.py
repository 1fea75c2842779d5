"""Deep Advantage Updating (Tallec, Blier and Ollivier, 2019), trained on a fixed log.

Q(x, a) = V(x) + h (A(x, a) - A(x, pi(x))), with h = beta * eta and one network for each of V and A.
pi takes the best discrete action, or is a third network that climbs A. Both follow the
semi-gradient of the squared temporal difference, without a target network.
"""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete
from numpy.typing import NDArray
from torch import Tensor, nn

from driftrl.baselines.deep import BATCH_SIZE, RATE, STEPS, hidden_width
from driftrl.baselines.scaled import Floats, ScaledLog, ScaledRival
from driftrl.baselines.seeding import seeded
from driftrl.datasets import DiffusionDataset
from driftrl.envs import checks


class AdvantageNetworks(nn.Module):
    def __init__(self, dim: int, size: int, discrete: bool, h: float) -> None:
        super().__init__()
        width, self.h = hidden_width(dim), h
        self.value = _network(dim, width, 1)
        self.raw = _network(dim, width, size) if discrete else _network(dim + size, width, 1)
        self.actor = None if discrete else nn.Sequential(_network(dim, width, size), nn.Tanh())

    def policy(self, z: Tensor) -> Tensor:
        actions: Tensor = self.raw(z).argmax(1) if self.actor is None else self.actor(z)
        return actions

    def advantage(self, z: Tensor, actions: Tensor, greedy: Tensor | None = None) -> Tensor:
        """A(x, a) - A(x, pi(x)), where `greedy` is pi(x) if that is at hand."""
        if self.actor is None:
            table: Tensor = self.raw(z)
            return table.gather(1, actions[:, None])[:, 0] - table.amax(1)
        greedy = self.policy(z) if greedy is None else greedy
        own, best = (self.raw(torch.cat([z, a], 1))[:, 0] for a in (actions, greedy))
        return torch.sub(own, best)

    @torch.no_grad()
    def predict(self, z: Floats) -> NDArray[Any]:
        return self.policy(torch.tensor(z)).numpy()

    @torch.no_grad()
    def predict_value(self, z: Floats, actions: NDArray[Any]) -> NDArray[Any]:
        states = torch.tensor(z)
        advantage = self.advantage(states, torch.tensor(actions))
        return np.asarray(self.value(states)[:, 0] + self.h * advantage)


def fit_dau(
    data: DiffusionDataset, seed: int = 0, *, steps: int = STEPS, rate: float = RATE
) -> ScaledRival:
    """Adam with cosine decay from `rate`; being free of scale, it needs no factor of h."""
    log, discrete = ScaledLog(data.log), isinstance(data.log.action_space, Discrete)
    with seeded(seed):
        nets = AdvantageNetworks(
            log.states.shape[1], log.action_size, discrete, data.beta * data.eta
        )
    adam = torch.optim.Adam(nets.parameters(), checks.positive("rate", rate), fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, checks.count("steps", steps))
    states, actions, rewards, dt, ends = map(
        torch.tensor, (log.states, log.actions, log.rewards, log.steps, log.ends)
    )
    rng = np.random.default_rng(seed)
    for _ in range(steps):
        rows = torch.from_numpy(rng.choice(log.origins, BATCH_SIZE))
        z, greedy = states[rows], None
        adam.zero_grad()
        if nets.actor is not None:
            greedy = nets.actor(z)
            climb = -nets.raw(torch.cat([z, greedy], 1)).mean()
            climb.backward(inputs=list(nets.actor.parameters()))
            greedy = greedy.detach()
        with torch.no_grad():
            ahead = (1 - ends[rows + 1]) * nets.value(states[rows + 1])[:, 0]
        q = nets.value(z)[:, 0] + dt[rows] * nets.advantage(z, actions[rows], greedy)
        error = rewards[rows] + (-dt[rows]).exp() * ahead - q
        torch.autograd.backward((error.square() / dt[rows]).mean())
        adam.step()
        schedule.step()
    return ScaledRival(nets, log.scale)


def _network(inputs: int, width: int, outputs: int) -> nn.Module:
    hidden = nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh()
    return nn.Sequential(*hidden, nn.Linear(width, outputs))
