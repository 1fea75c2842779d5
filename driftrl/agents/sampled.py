"""Model-free moments: sums over the logged transitions themselves."""

from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor

from driftrl.agents.features import Basis, sobolev_gram
from driftrl.agents.passes import total
from driftrl.agents.regression import Design, evidence_ridge, gram_of, ridge_solve
from driftrl.agents.solver import Moments, System
from driftrl.agents.transitions import Batch, Transitions

MAX_Q_FEATURES = 1000


@dataclass(frozen=True, eq=False)
class Sums:
    """Time averages over a log, for v = phi . theta and q = psi . w.

    psi(x, a) holds products of phi(x) and centred action terms. Each average has a row for every
    test function: phi first, then psi. `n_states` states stand in for the log in the means that
    depend on the policy, which are smooth; a log no longer than that is used whole.
    """

    data: Transitions
    basis: Basis
    n_states: int

    @cached_property
    def _sample(self) -> tuple[Batch, Tensor]:
        return self.data.covering(self.n_states)

    @property
    def states(self) -> Batch:
        return self._sample[0]

    @cached_property
    def mass(self) -> Tensor:
        time = self.states.dt * self._sample[1]
        return time / time.sum()

    @cached_property
    def phi(self) -> Tensor:
        return self.basis.forward(self.states.anchor.z)

    @property
    def p(self) -> int:
        return self.phi.shape[1]

    @cached_property
    def design(self) -> Design:
        actions, cuts = self.data.actions, self.basis.slices(self.states.z)
        cuts = cuts[:2] + [cut for cut in cuts[2:] if cut.stop * actions.varying <= MAX_Q_FEATURES]
        return Design(
            [
                (k, j)
                for k in actions.groups
                for j in (cuts if k.start < actions.varying else cuts[:1])
            ]
        )

    def columns(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return _columns(self.basis, self.design, batch)

    @cached_property
    def _means(self) -> Tensor:
        integral, time = total(self.data, partial(_integrals, self.basis, self.design))
        return integral / time

    @property
    def outer(self) -> Tensor:
        """mean(tests tests')."""
        return self._means[:, : len(self._means)]

    @property
    def change(self) -> Tensor:
        """mean(tests (gamma phi' - phi)' / eta)."""
        return self._means[:, len(self._means) : -1]

    @property
    def reward(self) -> Tensor:
        """mean(tests R)."""
        return self._means[:, -1]

    @cached_property
    def average(self) -> Tensor:
        """The matrix that takes f at the states to mean(tests f) over the log.

        The part of f that the features span is averaged over every row, and only the rest over
        the states.
        """
        tests, p = self.columns(self.states)[0], self.p
        weighted = tests.T * self.mass
        outer = weighted @ self.phi
        project = ridge_solve(outer[:p], torch.full_like(outer[0], 1e-4), weighted[:p])
        return weighted + (self.outer[:, :p] - outer) @ project

    @cached_property
    def gram(self) -> Tensor:
        return sobolev_gram(self.basis, self.states.z, self.mass)

    def ridges(self, strength: float) -> tuple[Tensor, Tensor]:
        """Ridges for theta and w that fade as the log grows, and spare the constants."""
        for_v = torch.full_like(self.phi[0], strength / self.data.duration)
        for_v[0] = 0.0
        for_q = for_v[:, None].expand(-1, self.data.actions.n_terms)
        return for_v + 1e-10, self.design.flat(for_q) + 1e-10

    def dense(self, w: Tensor) -> Tensor:
        """w as weights (features, terms) that `Actions.best` can maximise."""
        actions = self.data.actions
        weights = self.design.dense(w, self.p, actions.n_terms)
        weights[0, actions.varying :] = actions.admissible(weights[0, actions.varying :])
        return weights

    def start(self) -> tuple[Tensor, Tensor]:
        return self.phi.new_zeros(self.p), self.phi.new_zeros(self.p, self.data.actions.n_terms)


def _columns(basis: Basis, design: Design, batch: Batch) -> tuple[Tensor, Tensor]:
    """The test functions [phi, psi], and [(gamma phi' - phi) / eta, R]."""
    phi, after = batch.at_both_ends(basis)
    tests = basis(batch.anchor.z) if batch.data.lagged else phi
    change = (batch.discount[:, None] * after - phi) / batch.dt[:, None]
    return (
        torch.cat([tests, design.matrix(tests, batch.contrast)], dim=1),
        torch.cat([change, batch.reward[:, None]], dim=1),
    )


def _integrals(basis: Basis, design: Design, batch: Batch) -> tuple[Tensor, Tensor]:
    """The time integrals of tests x [tests, change, R], and of 1."""
    (tests, rest), dt = _columns(basis, design, batch), batch.dt[:, None]
    return torch.cat([gram_of(tests, dt), tests.T @ (dt * rest)], dim=1), dt.sum()


class Greedy:
    """The greedy action of q at fixed states."""

    def __init__(self, basis: Basis, batch: Batch) -> None:
        assert batch.data.behaviour is not None
        self.phi: Tensor = basis(batch.z)
        self.support = batch.data.behaviour.support(batch.z)
        self.batch, self.actions = batch, batch.data.actions

    def terms(self, weights: Tensor) -> Tensor:
        return self.actions.terms(self.actions.best(self.phi @ weights, self.support))

    def contrast(self, weights: Tensor) -> Tensor:
        return self.terms(weights) - self.batch.centre

    def value(self, weights: Tensor) -> Tensor:
        """max_a q(x, a)."""
        return (self.contrast(weights) * (self.phi @ weights)).sum(1)


class PrintedMoments(Moments):
    """Equations 12a and 12b of the paper, whose v is v_eta.

    q step: least squares of R + gamma (v(x') - v(x)) / eta + gamma max q(x', .) on psi.
    v step: the residual is mean(phi (R + (gamma v(x') - v(x)) / eta + gamma max q(x', .))).
    """

    def __init__(self, sums: Sums, ridge: float) -> None:
        self.sums = sums
        self.v_ridges, q_ridges = sums.ridges(ridge)
        p, eta = sums.p, sums.data.eta
        self.q_factor = torch.linalg.cholesky(sums.outer[p:, p:] + torch.diag(q_ridges))
        self.q_change = (
            sums.change[p:] - torch.expm1(sums.mass.new_tensor(-eta)) / eta * sums.outer[p:, :p]
        )
        self.gram = sums.gram + torch.diag(self.v_ridges)
        self.ahead = Greedy(sums.basis, sums.states.next)
        self._cached: tuple[Tensor | None, Tensor] = (None, sums.mass)

    def start(self) -> tuple[Tensor, Tensor]:
        return self.sums.start()

    def q_step(self, theta: Tensor, weights: Tensor) -> Tensor:
        sums = self.sums
        cross = sums.reward[sums.p :] + self.q_change @ theta + self._bonus(weights)[sums.p :]
        return sums.dense(torch.cholesky_solve(cross[:, None], self.q_factor)[:, 0])

    def system(self, theta: Tensor, weights: Tensor) -> System:
        sums, p = self.sums, self.sums.p
        residual = sums.reward[:p] + sums.change[:p] @ theta + self._bonus(weights)[:p]
        return System(residual - self.v_ridges * theta, self.gram)

    def _bonus(self, weights: Tensor) -> Tensor:
        """mean(tests gamma max q(x', .)). Both steps ask for each q."""
        if self._cached[0] is not weights:
            bonus = self.sums.average @ (self.sums.states.discount * self.ahead.value(weights))
            self._cached = (weights, bonus)
        return self._cached[1]


class SplitMoments(Moments):
    """Sample splitting: each half step of the printed iteration takes the next set of runs."""

    def __init__(self, parts: list[Sums], ridge: float) -> None:
        self.sums = parts[0]
        self._fresh = (PrintedMoments(part, ridge) for part in parts)

    def start(self) -> tuple[Tensor, Tensor]:
        return self.sums.start()

    def q_step(self, theta: Tensor, weights: Tensor) -> Tensor:
        return next(self._fresh).q_step(theta, weights)

    def system(self, theta: Tensor, weights: Tensor) -> System:
        return next(self._fresh).system(theta, weights)


class SampledMoments(Moments):
    """The model-free default, whose v is v*. With delta = R + (gamma v(x') - v(x)) / eta:

    q step: ridge regression of delta on psi, with ridges by marginal likelihood.
    v step: the residual is mean(phi (delta - q(x, a) + max q(x, .))).
    """

    def __init__(self, sums: Sums, ridge: float) -> None:
        self.sums = sums
        self.v_ridges, q_ridges = sums.ridges(ridge)
        self.gram = sums.gram + torch.diag(self.v_ridges)
        self.greedy = Greedy(sums.basis, sums.states.anchor)
        self._deltas = sums.columns(sums.states)[1]
        # Whatever delta owes to the state alone is noise to the q step, and is regressed out.
        p = sums.p
        baseline = ridge_solve(sums.outer[:p, :p], self.v_ridges, sums.outer[:p, p:]).T
        self._q_gram = sums.outer[p:, p:] - baseline @ sums.outer[:p, p:]
        cross = torch.cat([sums.change, sums.reward[:, None]], dim=1)
        self._q_cross = cross[p:] - baseline @ cross[:p]
        self._tunings = 4  # the ridges settle with v, and are then held so that it can converge
        self._response = ridge_solve(self._q_gram, q_ridges, self._q_cross)

    def start(self) -> tuple[Tensor, Tensor]:
        return self.sums.start()

    def q_step(self, theta: Tensor, weights: Tensor) -> Tensor:
        sums, n, sizes = self.sums, self.sums.data.count, self.sums.design.sizes
        one_theta = torch.cat([theta, theta.new_ones(1)])
        if self._tunings and theta.any():
            self._tunings -= 1
            core = sum(terms.start == 0 for terms, _ in sums.design.blocks)
            cross = n * self._q_cross @ one_theta[:, None]
            energy = n * sums.mass @ (self._deltas @ one_theta[:, None]).square()
            posterior = evidence_ridge(n * self._q_gram, cross, energy, n, sizes, core)
            self._response = ridge_solve(self._q_gram, posterior.ridges / n, self._q_cross)
        return sums.dense(self._response @ one_theta)

    def system(self, theta: Tensor, weights: Tensor) -> System:
        sums, p = self.sums, self.sums.p
        best = sums.design.matrix(sums.phi, self.greedy.contrast(weights))
        gain = sums.average[:p] @ best - sums.outer[:p, p:]
        own = sums.change[:p] - torch.diag(self.v_ridges)
        residual = sums.reward[:p] + own @ theta + gain @ sums.design.flat(weights)
        return System(residual, self.gram, own + gain @ self._response[:, :-1])

    def stiffen(self) -> bool:
        self.v_ridges[1:] = 4 * self.v_ridges[1:].clamp_min(0.25 / self.sums.data.duration)
        self.gram = self.sums.gram + torch.diag(self.v_ridges)
        self._tunings = 4
        return bool(self.v_ridges[-1] < 10)
