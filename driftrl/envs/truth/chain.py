"""The step-eta MDP on a mesh, as linear operators."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy

from driftrl.envs.checks import Array
from driftrl.envs.truth.mesh import Mesh

Inverse = Callable[[Array], Array]

# exp(z) = sum_j _WEIGHTS[j] / (1 - _POLE z)^(j + 1) + O(z^4). The sum decays as z -> -inf and
# needs one factorisation; it is the stability function of the three-stage L-stable SDIRK method.
_POLE = 0.43586652150845900
_WEIGHTS = np.linalg.solve([[1, 1, 1], [1, 2, 3], [1, 3, 6]], [1, 1 / _POLE, 0.5 / _POLE**2])


class Chain:
    """For each of k controls, F_k v = (exp(-beta eta) P_k v - v) / eta with P_k = exp(eta L_k).

    At eta = 0 that is (L_k - beta) v. A policy mixes the controls with (nodes, k) weights w, and
    its value solves r + sum_k w_k F_k v = 0. Values are 0 on absorbed nodes.
    """

    def __init__(self, mesh: Mesh, controls: Array, eta: float, beta: float, pieces: int) -> None:
        self.mesh, self.eta, self.beta, self.pieces = mesh, eta, beta, pieces
        self.generators = [mesh.generator(control) for control in controls]
        self._identity = scipy.sparse.eye_array(len(mesh.nodes))
        self._resolvents = [
            _invert(self._identity - _POLE * eta / pieces * generator)
            for generator in (self.generators if eta else [])
        ]

    def flows(self, v: Array) -> Array:
        """(nodes, k): F_k v."""
        if self.eta == 0:
            return np.stack([matrix @ v - self.beta * v for matrix in self.generators], axis=1)
        ahead = np.stack([self._propagate(each, v) for each in self._resolvents], axis=1)
        return (math.exp(-self.beta * self.eta) * ahead - v[:, None]) / self.eta

    def _propagate(self, resolvent: Inverse, v: Array) -> Array:
        for _ in range(self.pieces):
            total = np.zeros_like(v)
            for weight in _WEIGHTS[::-1]:
                total = resolvent(total + weight * v)
            v = total
        return v

    def evaluate(self, weights: Array, rewards: Array, tolerance: float) -> Array:
        """The value of a policy with these reward rates, to a relative residual of `tolerance`.

        The continuous-time equation is solved directly, and preconditions the sampled one, so the
        work does not grow as eta shrinks.
        """
        mixed = sum(
            scipy.sparse.diags_array(column) @ generator
            for column, generator in zip(weights.T, self.generators, strict=True)
        )
        continuous = _invert(self.beta * self._identity - mixed)
        rewards = rewards * self.mesh.alive

        def guess(r: Array) -> Array:
            return np.asarray(continuous(r) + 0.7 * self.eta * r)

        def rewards_of_guess(r: Array) -> Array:
            return np.asarray(-np.einsum("nk,nk->n", weights, self.flows(guess(r))))

        if self.eta == 0:
            return guess(rewards)
        linalg = scipy.sparse.linalg
        operator = linalg.LinearOperator(self._identity.shape, rewards_of_guess, dtype=np.float64)
        solution, failed = linalg.gmres(operator, rewards, rtol=tolerance, restart=60, maxiter=5)
        if failed:
            raise ArithmeticError(
                f"policy evaluation on the grid did not converge at eta = {self.eta:g}; "
                "try more points or a smaller domain"
            )
        return guess(solution)


def _invert(matrix: scipy.sparse.sparray) -> Inverse:
    """The function that solves `matrix @ x = b`, from one sparse LU factorisation.

    The pattern is almost symmetric and the diagonal strong along rows. So the transpose, in this
    ordering and with no padding of supernodes, has the smallest factors and the quickest solves.
    """
    factors = scipy.sparse.linalg.splu(
        scipy.sparse.csc_array(matrix.T),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0.01,
        relax=1,
        panel_size=1,
    )
    return partial(factors.solve, trans="T")
