import gymnasium as gym
import numpy as np
import pytest

from driftrl.baselines.scaled import ScaledLog
from driftrl.baselines.trees import Forest, _refill, fit_trees
from driftrl.datasets import collect
from driftrl.envs import regret


@pytest.mark.parametrize("persistence", [1, 3])
def test_refilling_leaves_equals_a_direct_backup(persistence):
    data = collect(gym.make("driftrl/Dividends-v0", eta=0.1), 60, seed=0)
    log, trees = ScaledLog(data.log), fit_trees(data, trees=3, leaves=12).learner.trees
    forest = Forest(trees, None, np.zeros((2 * 12 * 3, log.action_size)))
    rows, leaves = log.origins, forest.leaves(log.states)
    actions, q = log.actions[rows], np.zeros((len(leaves), log.action_size))
    fast = _refill(forest, log, actions, q, 6, persistence)
    for backup in range(6):
        ahead = q[rows + 1, actions] if backup % persistence else q[rows + 1].max(1)
        targets = log.rewards[rows] + np.exp(-0.1) * (1 - log.ends[rows + 1]) * ahead
        q = np.zeros_like(q)
        for leaf in np.unique(leaves[rows]):
            inside = (leaves == leaf).any(1)
            for action in range(log.action_size):
                own = inside[rows] & (actions == action)
                q[inside, action] += targets[own if own.any() else inside[rows]].mean() / 3
    assert log.ends.any()
    np.testing.assert_allclose(fast[rows], q[rows], atol=1e-6)


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_persistence_rescues_trees_at_a_small_step(actions):
    env = gym.make("driftrl/DoubleWell-v0", eta=0.005, actions=actions)
    data = collect(env, 1000, seed=0)
    plain, held = (
        regret(env, fit_trees(data, trees=1, leaves=256, hold=h).predict) for h in (0, 0.2)
    )
    assert held < plain / 2
