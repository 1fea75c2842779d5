"""Fitted Q iteration with extremely randomised trees (Ernst, Geurts and Wehenkel, 2005).

With `hold`, it is persistent FQI (Metelli et al., 2020): only every k-th backup takes the best
action, and the others repeat the same one, which widens the gaps between actions k-fold.

A horizon takes 1 / (beta eta) backups, too many to grow a forest for each. So the forest is grown
a few times, on the current targets, and the backups in between only refill its leaves. All actions
share the trees, since separate partitions would differ by more than the actions do.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array, kron
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import pairwise_distances_argmin

from driftrl.baselines.scaled import Floats, ScaledLog, ScaledRival
from driftrl.datasets import DiffusionDataset
from driftrl.envs import checks

FORESTS = 3
HORIZONS = 1.5  # of backups for each forest
MAX_BACKUPS = 2000  # for each forest
GROWING_ROWS = 20_000


@dataclass
class Forest:
    """Q(x, a) is the mean over the trees of `table[leaf of x, a]`."""

    trees: ExtraTreesRegressor
    choices: Floats | None  # the points of a Box that stand for its actions
    table: NDArray[np.float64]

    def leaves(self, z: Floats) -> NDArray[np.intp]:
        """(n, trees) rows of the table."""
        nodes = self.trees.apply(z)
        return np.asarray(nodes + 2 * self.trees.max_leaf_nodes * np.arange(nodes.shape[1]))

    def q(self, z: Floats) -> NDArray[np.float64]:
        return np.asarray(sum(self.table[leaf] for leaf in self.leaves(z).T) / len(self.trees))

    def predict(self, z: Floats) -> NDArray[Any]:
        best = self.q(z).argmax(1)
        return np.asarray(best if self.choices is None else self.choices[best])

    def predict_value(self, z: Floats, actions: NDArray[Any]) -> NDArray[np.float64]:
        return self.q(z)[np.arange(len(z)), _nearest(actions, self.choices)]


def fit_trees(
    data: DiffusionDataset, seed: int = 0, *, trees: int = 5, leaves: int = 64, hold: float = 0.0
) -> ScaledRival:
    """`hold` is how long an action persists, in horizons. The policy still acts at every step."""
    log, h = ScaledLog(data.log), data.beta * data.eta
    discrete = isinstance(data.log.action_space, Discrete)
    choices = None if discrete else _choices(log.action_size)
    size = log.action_size if choices is None else len(choices)
    rows, actions = log.origins, _nearest(log.actions[log.origins], choices)
    persistence = max(round(hold / h), 1)
    backups = persistence * (1 + min(round(HORIZONS / h), MAX_BACKUPS) // persistence)
    rng, q = np.random.default_rng(seed), np.zeros((len(log.states), size))
    for _ in range(FORESTS):
        grown = rng.choice(rows, min(len(rows), GROWING_ROWS), replace=False)
        regressor = ExtraTreesRegressor(
            checks.count("trees", trees),
            max_leaf_nodes=checks.count("leaves", leaves),
            min_samples_split=5 * size,
            random_state=int(rng.integers(2**31)),
        ).fit(log.states[grown], log.rewards[grown] + q[grown + 1].max(1))
        forest = Forest(regressor, choices, np.zeros((2 * leaves * trees, size)))
        q = _refill(forest, log, actions, q, backups, persistence)
    return ScaledRival(forest, log.scale)


def _refill(
    forest: Forest,
    log: ScaledLog,
    actions: NDArray[np.intp],
    q: NDArray[np.float64],
    backups: int,
    persistence: int,
) -> NDArray[np.float64]:
    """Back up Q at the log's rows. States that share every leaf form one cell, and one value."""
    rows, leaves, shape = log.origins, forest.leaves(log.states), forest.table.shape
    names = leaves @ np.random.default_rng(0).integers(2**62, size=leaves.shape[1])
    _, first, cell = np.unique(names, return_index=True, return_inverse=True)
    read = _incidence(leaves[first], shape[0]) / leaves.shape[1]
    members = _incidence(leaves[rows] * shape[1] + actions[:, None], forest.table.size).T
    # An action that a leaf never tried gets the mean over those that it did.
    siblings = kron(eye_array(shape[0]), np.ones((shape[1], shape[1])))
    members = members + siblings.multiply(members.sum(1)[:, None] == 0) @ members
    means = members.multiply(1 / members.sum(1).clip(1)[:, None]).tocsr()
    discounts = np.exp(-log.steps[rows].astype(np.float64)) * (1 - log.ends[rows + 1])
    arrivals = _incidence((cell[rows + 1] * shape[1] + actions)[:, None], len(first) * shape[1])
    ahead, rewards = means.multiply(discounts) @ arrivals, means @ log.rewards[rows]
    q = q[first]
    for backup in range(backups):
        if backup % persistence == 0:
            q = np.repeat(np.maximum.reduce(list(q.T)), shape[1])
        forest.table = (rewards + ahead @ q.ravel()).reshape(shape)
        q = read @ forest.table
    return np.asarray(q[cell])


def _incidence(columns: NDArray[np.intp], width: int) -> csr_array:
    """Row i holds a 1 in each of columns[i]."""
    starts = np.arange(len(columns) + 1) * columns.shape[1]
    return csr_array((np.ones(columns.size), columns.ravel(), starts), (len(columns), width))


def _choices(size: int) -> Floats:
    """A grid over the box; above two dimensions, its centre and the middle of each face."""
    if size > 2:
        return np.vstack([np.zeros(size), np.eye(size), -np.eye(size)]).astype(np.float32)
    return np.array(list(product(np.linspace(-1, 1, 5 if size == 1 else 3), repeat=size)), "f4")


def _nearest(actions: NDArray[Any], choices: Floats | None) -> NDArray[np.intp]:
    return actions if choices is None else np.asarray(pairwise_distances_argmin(actions, choices))
