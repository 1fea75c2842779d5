import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary
from hypothesis import given, settings
from hypothesis import strategies as st

from driftrl.datasets import from_arrays

BOX = Box(-0.7, 0.7, (1,))


def make(**changes):
    arguments = {
        "states": [0.0, 1.0, 2.0, 3.0],
        "actions": [0, 1, 0, 1],
        "rewards": [1.0, 2.0, 3.0, 4.0],
        "beta": 1.0,
        "eta": 0.1,
        "action_space": Discrete(2),
    }
    return from_arrays(**(arguments | changes))


def in_box(**changes):
    return {"action_space": BOX, "actions": [0.0, 0.7, -0.7, 0.1]} | changes


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rewards": [0, 0, np.nan, 0]}, "rewards must be finite, but row 2"),
        ({"rewards": np.ma.array([0, 0, 0, 0], mask=[0, 1, 0, 0])}, "rewards .* row 1"),
        ({"states": [0, 1, 2, np.inf]}, "states must be finite, but row 3"),
        ({"states": ["a", "b", "c", "d"]}, "states must be an array of real numbers"),
        ({"states": np.ones(4) * 1j}, "complex"),
        ({"states": np.zeros((4, 2, 2))}, r"states must have shape \(n, d\)"),
        ({"states": [], "actions": [], "rewards": []}, "empty"),
        ({"states": [0], "actions": [0], "rewards": [0]}, "no transition"),
        ({"actions": [0, 1, 0]}, r"actions must have shape \(4,\)"),
        ({"actions": [0, -1, 1, 0]}, "action -1.0 in row 1 is outside"),
        ({"actions": [0, 2, 3, 0], "action_space": Discrete(3)}, "action 3.0 in row 2 .* levels="),
        ({"actions": [0, 0.5, 1, 0]}, "0.5 in row 1"),
        ({"eta": 0}, "eta must be a positive"),
        ({"beta": -1}, "beta must be a positive"),
        ({"eta": None}, "either eta"),
        ({"times": [0, 1, 2, 3]}, "either eta"),
        ({"eta": None, "times": [0, 0.1, 0.1, 0.4]}, "row 2 has 0.1 after 0.1"),
        ({"eta": None, "times": [0, np.nan, 1, 2]}, "times must be finite, but row 1"),
        ({"episodes": [0, 0, 1, 0]}, "episode 0 resumes in row 3"),
        ({"episodes": [0, 0, np.nan, 1]}, "no label in row 2"),
        ({"episodes": [0] * 4, "terminals": [0, 1, 0, 0]}, "row 1 is terminal"),
        ({"terminals": [0, 0, 0, 2]}, "True or False, but row 3"),
        ({"propensities": [[0.5, 0.5], [0.5, 0.6]] * 2}, "row 1 sums to 1.1"),
        ({"propensities": [[1.5, -0.5]] * 4}, "negative"),
        ({"propensities": [[1, 0]] * 4}, "row 1 a probability of 0"),
        ({"propensities": [0.5] * 4}, r"shape \(4, 2\)"),
        ({"action_mean": [0] * 4}, "for a Box"),
        ({"levels": [1, 1]}, "distinct"),
        ({"levels": [1, 2, 3]}, r"Discrete\(3\)"),
        ({"state_names": ["a", "b"]}, "1 name"),
        ({"action_space": Box(-np.inf, np.inf, (1,))}, "finite low < high"),
        (in_box(actions=[0, 0, 0.71, 0]), r"\[0.71\] in row 2 is outside"),
        (in_box(action_mean=[0] * 4), "both action_mean and action_cov"),
        (in_box(action_mean=[0] * 4, action_cov=[1, -1, 1, 1]), "row 1 is not a covariance"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, message):
    with pytest.raises(ValueError, match=message):
        make(**changes)


def test_other_spaces_are_refused():
    with pytest.raises(TypeError, match="Discrete or Box"):
        make(action_space=MultiBinary(2))


def test_a_bound_that_float32_rounds_inward_is_still_inside():
    np.testing.assert_allclose(make(**in_box()).log.actions[:3, 0], [0, 0.7, -0.7], rtol=1e-7)


def test_labels_are_mapped_and_an_unlogged_action_is_reported():
    log = make(actions=[-1, 1, -1, 0], action_space=Discrete(3, start=-1)).log
    assert log.actions[:3].tolist() == [0, 2, 0]
    assert log.levels.tolist() == [[-1], [0], [1]]
    assert log.action_space == Discrete(3)
    assert log.unlogged_actions == (1,)


def test_a_final_row_supplies_only_its_state():
    log = make(actions=[0, 1, 1, -1], rewards=[1, 2, 3, np.nan]).log
    assert log.actions.tolist() == [0, 1, 1, 1]
    assert log.rewards.tolist() == [1, 2, 3, 0]


def test_the_callers_arrays_are_neither_changed_nor_shared():
    states, rewards = np.arange(4.0), np.ones(4)
    log = make(states=states, rewards=rewards).log
    states[:] = 9
    assert log.states[:, 0].tolist() == [0, 1, 2, 3]
    assert rewards.tolist() == [1, 1, 1, 1]


def test_times_may_restart_and_may_be_stamps_or_large_counters():
    log = make(eta=None, times=[5, 5.5, 0, 2], episodes=list("aabb")).log
    assert log.steps.tolist() == [0.5, 0, 2, 0]
    assert log.eta == 1.25
    stamps = np.datetime64("2024-01-01") + np.array([0, 250, 500, 1500], "m8[ms]")
    assert make(eta=None, times=stamps).log.steps.tolist() == [0.25, 0.25, 1, 0]
    assert make(eta=None, times=2**60 + np.arange(4)).log.steps.tolist() == [1, 1, 1, 0]


def test_absorption_ends_a_run():
    log = make(terminals=[False, True, False, False]).log
    assert log.offsets.tolist() == [0, 2, 4]
    assert log.absorbed.tolist() == [True, False]


def test_an_episode_of_one_row_is_left_out_aloud():
    with pytest.warns(UserWarning, match="1 episode.* row 0"):
        log = make(episodes=[0, 1, 1, 1]).log
    assert log.states[:, 0].tolist() == [1, 2, 3]


def transitions(log):
    k = log.origins
    columns = log.states[k, 0], log.states[k + 1, 0], log.rewards[k], log.steps[k], log.actions[k]
    return np.column_stack(columns)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(st.integers(2, 30), min_size=1, max_size=5), st.floats(0.01, 20))
def test_blocks_and_selections_keep_their_transitions(sizes, duration):
    rng, n, ends = np.random.default_rng(0), sum(sizes), np.cumsum(sizes) - 1
    log = make(
        states=rng.normal(size=n),
        actions=rng.integers(2, size=n),
        rewards=rng.normal(size=n),
        eta=None,
        times=rng.uniform(0.1, 1, n).cumsum(),
        episodes=np.repeat(np.arange(len(sizes)), sizes),
        terminals=np.isin(np.arange(n), ends[::2]),
    ).log
    blocks = log.blocks(duration)
    np.testing.assert_array_equal(transitions(blocks), transitions(log))
    assert np.add.reduceat(blocks.steps, blocks.offsets[:-1]).max() <= duration + 1
    assert np.diff(blocks.offsets).min() >= 2
    absorbed_at = blocks.states[blocks.offsets[1:] - 1][blocks.absorbed]
    np.testing.assert_array_equal(absorbed_at, log.states[ends[::2]])
    pieces = [transitions(log.select([i])) for i in range(len(sizes))]
    np.testing.assert_array_equal(np.concatenate(pieces), transitions(log))
    np.testing.assert_array_equal(transitions(log.select([-1, -1])), np.tile(pieces[-1], (2, 1)))


def test_select_takes_a_mask_and_refuses_nothing():
    log = make(episodes=[0, 0, 1, 1]).log
    assert log.select([False, True]).states[:, 0].tolist() == [2, 3]
    with pytest.raises(ValueError, match="no episode"):
        log.select([False, False])
