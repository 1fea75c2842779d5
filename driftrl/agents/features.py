"""Function classes: smooth maps from standardised states to features."""

import dataclasses
import math
from functools import reduce
from itertools import accumulate, combinations_with_replacement, pairwise

import torch
from d3rlpy.serializable_config import DynamicConfig, generate_optional_config_generation
from torch import Tensor, nn

MAX_FEATURES = 5000
_BITS = math.log2(math.e)  # torch's exp2 can be several times faster than its exp


class FunctionClass(DynamicConfig):
    """A recipe for features. Subclass it as a dataclass and pass it to `register_function_class`.

    The agent supplies the constant feature, the derivatives and the ridges.
    """

    def create(self, states: Tensor, generator: torch.Generator) -> list[nn.Module]:
        """Blocks of features, simplest first, for a log with these standardised states (n, d).

        A block maps float64 (n, d) to (n, p), is twice differentiable, and gets its own ridge.
        Whatever depends on the states must be in its `state_dict`: loading calls this method on
        placeholder states, and then puts the stored tensors in, whatever their shapes.
        """
        raise NotImplementedError

    def candidates(self, dim: int) -> list[FunctionClass]:
        """The variants among which the log chooses. The first serves where it cannot."""
        return [self]


register_function_class, function_class_field = generate_optional_config_generation(FunctionClass)


def check_size(features: FunctionClass, count: int) -> None:
    if count > MAX_FEATURES:
        raise ValueError(
            f"{features} has {count:,} features or more; the limit is {MAX_FEATURES:,}"
        )


@dataclasses.dataclass()
class Polynomial(FunctionClass):
    """All monomials up to a degree, which the log chooses by default."""

    degree: int | None = None

    def __post_init__(self) -> None:
        if self.degree is not None and self.degree < 0:
            raise ValueError(f"degree must not be negative, got {self.degree}")

    def create(self, states: Tensor, generator: torch.Generator) -> list[nn.Module]:
        degree = 2 if self.degree is None else self.degree
        check_size(self, math.comb(states.shape[1] + degree, degree))
        return [Monomials(states.shape[1], power) for power in range(1, degree + 1)]

    def candidates(self, dim: int) -> list[FunctionClass]:
        if self.degree is not None:
            return [self]
        return [Polynomial(k) for k in (2, 3, 4, 6) if k == 2 or math.comb(dim + k, k) <= 500]

    @staticmethod
    def get_type() -> str:
        return "polynomial"


@dataclasses.dataclass()
class Kernel(FunctionClass):
    """A quadratic, plus Gaussian bumps along each axis (above 2-D) and at `size` logged states.

    The bumps at logged states have standard deviation `width * sqrt(d)` in standardised units.
    With `local`, it is `width` times the distance to neighbouring bumps instead, and they crowd
    where the log does. Without a width, the log chooses among several.
    """

    width: float | None = None
    size: int | None = None
    local: bool = False

    def __post_init__(self) -> None:
        if (self.width is not None and not self.width > 0) or (self.size or 0) < 0:
            raise ValueError(f"width must be positive and size not negative, got {self}")
        check_size(self, self.size or 0)

    def create(self, states: Tensor, generator: torch.Generator) -> list[nn.Module]:
        dim = states.shape[1]
        blocks = Polynomial(2).create(states, generator)
        if dim > 2:
            blocks.append(AxisBumps(states, 8))
        if self.local:
            blocks.append(Bumps.adapted(states, self._size(dim), self.width or 1.0, generator))
        elif size := self._size(dim):
            centres = spread_out(states, size, generator)
            blocks.append(Bumps(centres, (self.width or 0.65) * math.sqrt(dim)))
        return blocks

    def candidates(self, dim: int) -> list[FunctionClass]:
        if self.width is not None or self.size == 0:
            return [self]
        ladder = {
            1: [Kernel(0.65, 20), Kernel(0.3, 30), Kernel(1.5, 30, local=True)],
            2: [Kernel(0.65, 100), Kernel(0.4, 200), Kernel(0.22, 300)],
            3: [Kernel(0.65, 200), Kernel(0.35, 400)],
        }.get(dim, [Kernel(size=0), Kernel(0.8, 400)])
        return [dataclasses.replace(k, size=self.size or k.size) for k in ladder]

    def _size(self, dim: int) -> int:
        return {1: 30, 2: 200}.get(dim, 400) if self.size is None else self.size

    @staticmethod
    def get_type() -> str:
        return "kernel"


register_function_class(Polynomial)
register_function_class(Kernel)


class Basis(nn.Module):
    """The constant feature followed by blocks of features, side by side."""

    def __init__(self, blocks: list[nn.Module], like: Tensor) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(blocks).to(like.device, like.dtype)
        self.dim = like.shape[1]

    def forward(self, z: Tensor) -> Tensor:
        return torch.cat([torch.ones_like(z[:, :1]), *(block(z) for block in self.blocks)], dim=1)

    def slices(self, like: Tensor) -> list[slice]:
        """The columns of the constant, then those of each block."""
        sizes = [1, *(block(like[:1]).shape[1] for block in self.blocks)]
        return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


class Monomials(nn.Module):
    """The monomials of exactly one degree."""

    picks: Tensor  # (degree, d, monomials) matrix products gather faster than indices do

    def __init__(self, dim: int, degree: int) -> None:
        super().__init__()
        factors = torch.tensor(list(combinations_with_replacement(range(dim), degree)))
        picks = nn.functional.one_hot(factors, dim).permute(1, 2, 0).double().contiguous()
        self.register_buffer("picks", picks, persistent=False)
        self.degree = degree

    def forward(self, z: Tensor) -> Tensor:
        return z if self.degree == 1 else reduce(torch.mul, map(z.mm, self.picks.unbind()))

    def normal_mean(self, mean: Tensor, spread: Tensor, correlation: Tensor) -> Tensor | None:
        """The features' mean under a normal law, up to degree 2."""
        if self.degree != 2:
            return mean if self.degree == 1 else None
        pairs = (self.picks[0] * (correlation @ self.picks[1])).sum(0)
        return torch.addcmul(self.forward(mean), self.forward(spread), pairs)


class Bumps(nn.Module):
    """exp(-|z - c|^2 / (2 width^2)) for each centre c."""

    slope: Tensor
    offset: Tensor

    def __init__(self, centres: Tensor, width: float | Tensor) -> None:
        super().__init__()
        slope = torch.cat([centres, torch.full_like(centres[:, :1], -0.5)], dim=1)
        self.register_buffer("slope", slope.T / width**2)
        self.register_buffer("offset", -0.5 * centres.square().sum(1) / width**2)

    @classmethod
    def adapted(
        cls, states: Tensor, count: int, overlap: float, generator: torch.Generator
    ) -> Bumps:
        """Bumps that are narrow and close where states are dense, and wide where they are few."""
        centres = spread_out(states, count, generator, power=1)
        distances = torch.cdist(centres, centres).sort(dim=1).values
        neighbours = distances[:, 1 : 2 * states.shape[1] + 3]
        return cls(centres, overlap * neighbours.mean(1).nan_to_num(1.0))

    def forward(self, z: Tensor) -> Tensor:
        lifted = torch.cat([z, (z * z).sum(1, keepdim=True)], dim=1)
        return _decay(torch.addmm(self.offset, lifted, self.slope, beta=_BITS, alpha=_BITS))


class AxisBumps(nn.Module):
    """Evenly spaced bumps in each coordinate alone, which span the additive functions."""

    centres: Tensor
    sharpness: Tensor

    def __init__(self, states: Tensor, count: int) -> None:
        super().__init__()
        low, high = states.quantile(states.new_tensor([0.002, 0.998]), dim=0)[:, :, None]
        gap = (high - low).clamp_min(1.0) / (count - 1)
        self.register_buffer("centres", low + gap * torch.arange(count, device=states.device))
        self.register_buffer("sharpness", -0.5 / gap**2)

    def forward(self, z: Tensor) -> Tensor:
        gap = z[:, :, None] - self.centres
        return _decay(gap * gap * (_BITS * self.sharpness)).flatten(1)

    def normal_mean(self, mean: Tensor, spread: Tensor, correlation: Tensor) -> Tensor:
        """The features' mean under a normal law: wider, lower bumps."""
        gap, widening = (
            mean[:, :, None] - self.centres,
            1 - 2 * self.sharpness * spread[:, :, None] ** 2,
        )
        return (_decay(gap * gap * (_BITS * self.sharpness / widening)) * widening.rsqrt()).flatten(
            1
        )


def _decay(bits: Tensor) -> Tensor:
    # The floor keeps later products clear of subnormal numbers, which are very slow.
    return bits.clamp_min_(-80.0).exp2_()


def spread_out(states: Tensor, count: int, generator: torch.Generator, power: float = 4) -> Tensor:
    """Up to `count` distinct states that cover the cloud, each drawn far from the earlier ones.

    A state is drawn with probability proportional to its distance from them to this `power`.
    """
    states = states[:: max(1, len(states) // 4000)]
    draws = torch.rand(count, generator=generator, dtype=states.dtype).to(states.device)
    chosen = [states[states.square().sum(1).argmin()]]
    distance = torch.full_like(states[:, 0], math.inf)
    for draw in draws[1:]:
        distance = torch.minimum(distance, (states - chosen[-1]).square().sum(1))
        mass = (distance ** (power / 2)).cumsum(0)
        if mass[-1] < 1e-12:
            break
        chosen.append(states[torch.searchsorted(mass, draw * mass[-1])])
    return torch.stack(chosen)


def sobolev_gram(basis: Basis, z: Tensor, weights: Tensor) -> Tensor:
    """sum_k weights_k (phi phi' + grad phi grad phi')(z_k), the Gram matrix of the H1 norm."""
    root = weights.sqrt()[:, None]
    phi = basis(z) * root
    gram: Tensor = phi.T @ phi
    for shift in 1e-5 * torch.eye(z.shape[1], dtype=z.dtype, device=z.device):
        slope = (basis(z + shift) - basis(z - shift)) * (root / 2e-5)
        gram += slope.T @ slope
    return gram
