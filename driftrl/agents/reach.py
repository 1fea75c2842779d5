"""States that the fitted dynamics reach from the log, where v is needed though few were logged."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from driftrl.agents.dynamics import Dynamics
from driftrl.agents.transitions import Batch


def reached(
    dynamics: Dynamics,
    logged: Batch,
    policy: Callable[[Tensor], Tensor],
    lifetime: float,
    count: int,
) -> Tensor:
    """`count` states on Euler paths from logged states, kept within their range.

    `policy` maps states to action terms. Paths last an exponential time with mean `lifetime`.
    """
    generator, (low, high) = logged.data.generator(), logged.z.aminmax(dim=0)
    speed = float(dynamics.drift(logged.z, logged.terms).square().mean(0).max().sqrt())
    variance = float(dynamics.mean_variance.max())
    dt = max(logged.data.eta, 0.004, 1 / max(20, speed / 0.15, variance / 0.04))
    paths = max(256, math.ceil(2 * count * dt / lifetime))
    z = logged.z[torch.randint(len(logged), (paths,), generator=generator)]
    visited = []
    for step in range(math.ceil(2.5 * lifetime / dt)):
        z = z[: math.ceil(paths * math.exp(-step * dt / lifetime))]
        terms = policy(z)
        spread = (dt * dynamics.variance(z, terms).clamp_min(0.0)).sqrt()
        shock = torch.randn(z.shape, generator=generator).to(z)
        z = (z + dt * dynamics.drift(z, terms) + spread * shock).clamp(low, high)
        visited.append(z)
    states = torch.cat(visited)
    return states[torch.randperm(len(states), generator=generator)[:count]]
