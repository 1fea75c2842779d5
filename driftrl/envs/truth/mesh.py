"""A tensor grid of states, and finite differences of a diffusion's generator on it."""

import itertools
import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
import scipy
from numpy.typing import NDArray

from driftrl.envs.checks import Array, Flags
from driftrl.envs.model import ControlledDiffusion


def tensor(axes: Sequence[Array]) -> Array:
    """Every combination of one value from each axis, the last varying fastest."""
    return np.stack([part.ravel() for part in np.meshgrid(*axes, indexing="ij")], axis=1)


class Mesh:
    """Nodes on increasing axes, which need not be evenly spaced.

    Drift is differenced to third order with an upwind bias, which stays stable where there is no
    noise, and diffusion to second order. An end of an axis that is not one of the model's walls
    lets the state drift back in, and otherwise holds it.
    """

    def __init__(self, model: ControlledDiffusion, axes: Sequence[Array]) -> None:
        self.model, self.axes = model, axes
        self.shape = tuple(len(axis) for axis in axes)
        self.nodes = tensor(axes)
        self.box = np.array([[axis[0], axis[-1]] for axis in axes]).T
        self.alive = ~model.is_absorbed(self.nodes)
        mirrors = np.zeros_like(self.box, dtype=np.bool_)
        if model.reflecting is not None:
            mirrors = self.box == model.reflecting
        self._stencils = [
            [self._along(i, matrix) for matrix in _stencils(axis, mirrors[:, i])]
            for i, axis in enumerate(axes)
        ]

    def _along(self, i: int, matrix: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
        factors = [
            matrix if j == i else scipy.sparse.eye_array(n) for j, n in enumerate(self.shape)
        ]
        return scipy.sparse.csr_array(reduce(scipy.sparse.kron, factors))

    def generator(self, control: Array) -> scipy.sparse.csr_array:
        """L = b . grad + tr(Lambda hess) / 2 for one (m,) control; zero on absorbed nodes."""
        model, x = self.model, self.nodes
        u = np.tile(control, (len(x), 1))
        b, sigma = model.drift(x, u), model.volatility(x, u)
        broken = ~np.isfinite(b + sigma).all(axis=1)
        if broken.any():
            raise ValueError(
                f"the drift or volatility is not finite at {x[broken][0]}, which is on the grid; "
                "give the model a smaller domain"
            )
        terms = []
        for i, (forward, backward, second) in enumerate(self._stencils):
            terms += [
                (b[:, i].clip(min=0), forward),
                (b[:, i].clip(max=0), backward),
                (sigma[:, i] ** 2 / 2, second),
            ]
        if model.correlation is not None:
            central = [(forward + backward) / 2 for forward, backward, _ in self._stencils]
            interior = ((x > self.box[0]) & (x < self.box[1])).all(axis=1)
            for i, j in itertools.combinations(range(model.dim), 2):
                covariance = model.correlation[i, j] * sigma[:, i] * sigma[:, j]
                terms.append((covariance * interior, central[i] @ central[j]))
        return sum(
            scipy.sparse.diags_array(weight * self.alive) @ matrix for weight, matrix in terms
        )

    def spline(self, values: Array) -> scipy.interpolate.NdBSpline:
        """The cubic spline through (nodes, k) values. Evaluate it at `clip`ped states."""
        coefficients, knots = values.reshape(*self.shape, -1), []
        for i, axis in enumerate(self.axes):
            curve = scipy.interpolate.make_interp_spline(axis, coefficients, axis=i)
            coefficients = np.moveaxis(curve.c, 0, i)
            knots.append(curve.t)
        return scipy.interpolate.NdBSpline(tuple(knots), coefficients, 3)

    def clip(self, x: Array) -> Array:
        """The nearest states within the grid."""
        return np.asarray(np.clip(x, self.box[0], self.box[1]))

    def nodes_near(self, x: Array) -> NDArray[np.intp]:
        """For each state within the grid, the index of a corner of its cell."""
        corners = tuple(map(np.searchsorted, self.axes, x.T, strict=True))
        return np.asarray(np.ravel_multi_index(corners, self.shape))

    def cell_points(self) -> Array:
        """(count, nodes, d): a lattice of points in the cell around each node.

        No two share a coordinate, so a switch of action that runs along an axis is still located.
        """
        count = 32 if len(self.axes) == 1 else 5
        shifts = (np.outer(np.arange(count), [1, 2]) + np.array([0, 3])) % count / count
        shifts = shifts[:, : len(self.axes)] + 0.5 / count - 0.5

        def shifted(axis: Array, shift: float) -> Array:
            index = np.arange(len(axis))
            return np.asarray(np.interp(index + shift, index, axis))

        return np.stack(
            [tensor(list(map(shifted, self.axes, shift, strict=True))) for shift in shifts]
        )


def _stencils(axis: Array, mirrors: Flags) -> list[scipy.sparse.csr_array]:
    """First derivatives leaning forward and backward, and the second derivative, on one axis."""
    n = len(axis)
    inner, first, last = np.arange(1, n - 1), np.array([0]), np.array([n - 1])
    forward = _derivative(axis, inner[:-1], (-1, 0, 1, 2)) + _derivative(axis, inner[-1:], (0, 1))
    backward = _derivative(axis, inner[1:], (-2, -1, 0, 1)) + _derivative(axis, inner[:1], (-1, 0))
    second = _derivative(axis, inner, (-1, 0, 1), order=2)
    inward = _derivative(axis, first, (0, 1)), _derivative(axis, last, (-1, 0))
    # At a reflecting wall v' = 0, so a mirrored node gives v''. Inward drift is kept there, or the
    # wall would be sticky wherever the noise is weak.
    second += inward[0] * (2 * mirrors[0] / (axis[1] - axis[0]))
    second -= inward[1] * (2 * mirrors[1] / (axis[-1] - axis[-2]))
    return [forward + inward[0], backward + inward[1], second]


def _derivative(
    axis: Array, rows: NDArray[np.intp], offsets: tuple[int, ...], order: int = 1
) -> scipy.sparse.csr_array:
    """On the given rows, the derivative of the polynomial through the nodes at those offsets."""
    columns = rows[:, None] + offsets
    distance = axis[columns] - axis[rows, None]
    width = np.ptp(distance, axis=1, keepdims=True)
    powers = (distance / width)[:, None, :] ** np.arange(len(offsets))[:, None]
    weights = np.linalg.inv(powers)[:, :, order] * math.factorial(order) / width**order
    entries = weights.ravel(), (np.repeat(rows, len(offsets)), columns.ravel())
    return scipy.sparse.csr_array(entries, shape=(len(axis), len(axis)))
