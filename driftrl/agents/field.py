"""A fitted function of state and action, evaluated one block of features at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from driftrl.agents.features import Basis


@dataclass(frozen=True)
class Field:
    """basis(z) . weights . (1, terms(a)). Most blocks have no weight, or none on most terms."""

    basis: Basis
    weights: Tensor  # (features, 1 + terms, outputs)

    @cached_property
    def _live(self) -> dict[int, Tensor]:
        """For each block in use, its weights (terms, outputs, features) to the last term in use."""
        live = {}
        for i, cut in enumerate(self.basis.slices(self.weights.new_zeros(1, self.basis.dim))[1:]):
            if len(used := self.weights[cut].any(2).any(0).nonzero()):
                live[i] = self.weights[cut, : int(used[-1]) + 1].permute(1, 2, 0).contiguous()
        return live

    def coefficients(self, z: Tensor, block: Callable[[int], Tensor] | None = None) -> Tensor:
        """(n, 1 + terms, outputs). `block(i)` is block i at z, if that is at hand."""
        total = self.weights[0, :, :, None].repeat(1, 1, len(z))  # thin products run faster so
        for i, weights in self._live.items():
            values = block(i) if block else self.basis.blocks[i](z)
            total[: weights.shape[0]] += torch.tensordot(weights, values.T, dims=1)
        return total.permute(2, 0, 1).contiguous()

    def __call__(self, z: Tensor, terms: Tensor) -> Tensor:
        pairs = zip(torch.split(z, 2048), torch.split(terms, 2048), strict=True)
        return torch.cat([combine(self.coefficients(here), own) for here, own in pairs])


def combine(coefficients: Tensor, terms: Tensor) -> Tensor:
    """(1, terms) . coefficients in each row. Terms that have no coefficient have no effect."""
    effects = coefficients[:, 1:]
    return coefficients[:, 0] + (terms[:, : effects.shape[1], None] * effects).sum(1)
