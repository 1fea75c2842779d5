"""How q depends on the action: q(x, a) = h(x) . terms(a), up to a function of x alone."""

import math
from itertools import combinations, pairwise

import numpy as np
import torch
from numpy.polynomial.legendre import leg2poly
from torch import Tensor, nn

from driftrl.agents import maximisers


class Actions(nn.Module):
    """Terms with mean zero under uniform actions, and the maximiser of their combinations.

    `groups` cuts the terms by order. The coefficients of the first `varying` terms depend on the
    state, and the others are constants. A `support` says what may be chosen at each state.
    """

    groups: list[slice]
    varying: int
    width: int | None = None  # the columns of the user's actions, or None for indices

    @property
    def n_terms(self) -> int:
        return self.groups[-1].stop  # type: ignore[no-any-return]

    def encode(self, actions: Tensor) -> Tensor:
        """From the user's actions to standardised ones."""
        return actions

    def decode(self, actions: Tensor) -> Tensor:
        return actions

    def terms(self, actions: Tensor) -> Tensor:
        raise NotImplementedError

    def best(self, h: Tensor, support: Tensor) -> Tensor:
        """The supported action that maximises h . terms(a), for each row of h."""
        raise NotImplementedError

    def supported(self, actions: Tensor, support: Tensor) -> Tensor:
        """(n,): whether each of the user's actions lies in its support."""
        raise NotImplementedError

    def probes(self) -> Tensor | None:
        """Actions whose values fix all the coefficients, where a few suffice."""
        return None

    def admissible(self, constants: Tensor) -> Tensor:
        """The nearest coefficients of the state-free terms that `best` can maximise."""
        return constants


class FiniteActions(Actions):
    """k actions as k - 1 orthonormal contrasts. The support is a mask (n, k).

    The first group spans the functions linear in the `levels` (k, m), as effects often are.
    """

    contrasts: Tensor

    def __init__(self, levels: Tensor) -> None:
        super().__init__()
        count = len(levels)
        centred = nn.functional.normalize(levels - levels.mean(0), dim=0)
        values, vectors = torch.linalg.eigh(centred @ centred.T - 1 / count)  # constants come first
        self.register_buffer("contrasts", vectors[:, 1:].flip(1) * math.sqrt(count))
        linear, self.varying = int((values > 1e-9).sum()), count - 1
        self.groups = _groups(0, linear, count - 1)

    def terms(self, actions: Tensor) -> Tensor:
        return self.contrasts[actions]

    def best(self, h: Tensor, support: Tensor) -> Tensor:
        return (h @ self.contrasts.T).masked_fill(~support, -1e30).argmax(1)

    def supported(self, actions: Tensor, support: Tensor) -> Tensor:
        return support.gather(1, actions[:, None])[:, 0]

    def probes(self) -> Tensor:
        return torch.arange(len(self.contrasts), device=self.contrasts.device)


class FewActions(FiniteActions):
    """A Box of which the log tried only a few `points` (k, m). Any action counts as the nearest."""

    points: Tensor

    def __init__(self, points: Tensor) -> None:
        super().__init__(points)
        self.register_buffer("points", points)
        self.width = points.shape[1]

    def encode(self, actions: Tensor) -> Tensor:
        return self.distances(actions).argmin(1)

    def decode(self, actions: Tensor) -> Tensor:
        return self.points[actions].float()

    def distances(self, actions: Tensor) -> Tensor:
        """(n, k), as shares of the points' range."""
        span = self.points.amax(0) - self.points.amin(0)
        return ((actions[:, None] - self.points) / torch.where(span > 0, span, 1.0)).abs().amax(2)

    def supported(self, actions: Tensor, support: Tensor) -> Tensor:
        near = self.distances(actions).amin(1) < 0.02
        return near & super().supported(self.encode(actions), support)


class BoxActions(Actions):
    """A box, mapped to [-1, 1]^m. The support is (n, 2, m): the lowest and the highest action.

    One action enters by Legendre polynomials up to `degree`. Several enter by a quadratic form,
    which above two actions is concave and the same at every state.
    """

    bounds: Tensor
    pairs: Tensor
    powers: Tensor  # (degree, degree + 1) the coefficients of each polynomial

    def __init__(self, bounds: Tensor, degree: int = 2) -> None:
        super().__init__()
        self.size = self.width = m = bounds.shape[1]
        self.degree = degree if m == 1 else 2
        pairs = [(i, i) for i in range(m)] + list(combinations(range(m), 2))
        self.register_buffer("bounds", bounds)
        self.register_buffer("pairs", torch.tensor(pairs).T.contiguous())
        if m == 1:
            self.groups = _groups(0, 1, 2, min(4, degree), degree)
            self.register_buffer("powers", _legendre_powers(degree).to(bounds))
        else:
            self.groups = _groups(0, m, 2 * m, m + len(pairs))
        self.varying = self.n_terms if m <= 2 else m

    def encode(self, actions: Tensor) -> Tensor:
        low, high = self.bounds[0], self.bounds[1]
        return (2 * actions - low - high) / torch.where(high > low, high - low, 1.0)

    def decode(self, actions: Tensor) -> Tensor:
        low, high = self.bounds[0], self.bounds[1]
        return torch.minimum(low + (actions + 1) / 2 * (high - low), high).float()

    def terms(self, actions: Tensor) -> Tensor:
        if self.degree > 2:
            return actions ** torch.arange(self.degree + 1).to(actions) @ self.powers.T
        first, second = self.pairs
        products = actions[:, first] * actions[:, second]
        return torch.cat([actions, products - (first == second).to(actions.dtype) / 3], dim=1)

    def mean_terms(self, mean: Tensor, cov: Tensor) -> Tensor:
        """The mean of the terms under a law with these moments (n, m) and (n or 1, m, m).

        Higher degrees need more than two moments, and are left at zero.
        """
        quadratic = self.terms(mean)[:, self.size : self.size + self.pairs.shape[1]]
        quadratic = quadratic + cov[:, self.pairs[0], self.pairs[1]]
        return nn.functional.pad(torch.cat([mean, quadratic], dim=1), (0, self.degree - 2))

    def best(self, h: Tensor, support: Tensor) -> Tensor:
        low, high = support[:, 0], support[:, 1]
        if self.degree > 2:
            return maximisers.polynomial(h @ self.powers, low, high)
        if self.size == 1:
            return maximisers.parabola(h[:, :1], h[:, 1:], low, high)
        if self.size == 2:
            return maximisers.plane_quadratic(h, low, high)
        form = self._form(h[:1, self.size :].sum(0))
        return maximisers.concave(h[:, : self.size], form, low, high)

    def supported(self, actions: Tensor, support: Tensor) -> Tensor:
        actions = self.encode(actions)
        slack = 0.1 * (support[:, 1] - support[:, 0]) + 1e-6
        return ((actions >= support[:, 0] - slack) & (actions <= support[:, 1] + slack)).all(1)

    def probes(self) -> Tensor | None:
        if self.size > 2:
            return None
        count = self.degree + 1
        nodes = torch.cos((self.bounds.new_tensor(range(count)) + 0.5) * math.pi / count)
        return torch.cartesian_prod(*[nodes] * self.size).reshape(-1, self.size)

    def admissible(self, constants: Tensor) -> Tensor:
        if self.size <= 2:
            return constants
        # Scaled to a unit diagonal, no direction is left flatter than 0.01, so ascent is quick.
        values, vectors = torch.linalg.eigh(self._form(constants))
        form = (vectors * values.clamp_max(0.0)) @ vectors.T
        root = (-form.diagonal()).clamp_min(1e-20).sqrt()
        values, vectors = torch.linalg.eigh(form / torch.outer(root, root))
        form = (vectors * values.clamp_max(-0.01)) @ vectors.T * torch.outer(root, root)
        first, second = self.pairs
        return form[first, second] * torch.where(first == second, 1, 2)  # type: ignore[no-any-return]

    def _form(self, constants: Tensor) -> Tensor:
        """The symmetric H with a'Ha = sum of the constants times their products of actions."""
        eye = torch.eye(self.size, dtype=constants.dtype, device=constants.device)
        upper = eye[self.pairs[0]].T @ (constants[:, None] * eye[self.pairs[1]])
        return (upper + upper.t()) / 2


def _groups(*edges: int) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(edges) if stop > start]


def _legendre_powers(degree: int) -> Tensor:
    """Rows a, a^2 - 1/3, and then Legendre polynomials scaled like the second."""
    rows = [np.pad(leg2poly(row), (0, degree - k)) for k, row in enumerate(np.eye(degree + 1))]
    return torch.tensor(np.stack([rows[1], *(2 / 3 * row for row in rows[2:])]))
