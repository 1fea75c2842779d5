import d3rlpy
import gymnasium as gym
import numpy as np
import pytest
from d3rlpy.dataset import InfiniteBuffer, MDPDataset, ReplayBuffer
from d3rlpy.metrics import TDErrorEvaluator
from gymnasium.spaces import Box, Discrete

from driftrl.datasets import as_log, collect, from_arrays

QUIET = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}


def line(n, **options):
    """States 1, 2, ..., n with the rate r(x) = x."""
    x = np.arange(1.0, n + 1)
    options = {"eta": 0.1, "beta": 1.0, "action_space": Discrete(2)} | options
    return from_arrays(x, np.zeros(n), x, **options)


def picked(data):
    return [data.transition_picker(*data.buffer[i]) for i in range(data.transition_count)]


def moves(data):
    return [(t.observation[0], t.next_observation[0], t.terminal) for t in picked(data)]


def test_a_time_limit_keeps_the_last_transition():
    assert isinstance(line(4), MDPDataset)
    assert moves(line(4)) == [(1, 2, 0), (2, 3, 0), (3, 4, 0)]
    assert moves(line(2)) == [(1, 2, 0)]


def test_no_transition_crosses_episodes_and_only_absorption_terminates():
    data = line(5, episodes=[0, 0, 0, 1, 1], terminals=[0, 0, 1, 0, 0])
    assert [(x, end) for x, _, end in moves(data)] == [(1, 0), (2, 1), (4, 0)]
    assert [episode.terminated for episode in data.episodes] == [True, False]


def test_stored_rewards_are_rates_times_the_step():
    assert [t.reward[0] for t in picked(line(3))] == pytest.approx([0.1, 0.2])


def test_uneven_steps_each_get_their_own_discount():
    data = line(3, eta=None, times=[0, 0.1, 0.4])
    discounts = [data.gamma**t.interval for t in picked(data)]
    assert discounts == pytest.approx([0.904837, 0.740818], abs=1e-6)
    assert [t.reward[0] for t in picked(data)] == pytest.approx([0.1, 0.6])


def test_a_stock_algorithm_finds_the_value_of_a_constant_rate():
    """It is eta / (1 - gamma) = 1.0508; taking the ends of runs for terminals would give less."""
    data = from_arrays(
        *(np.zeros(30), np.zeros(30), np.ones(30)),
        **{"beta": 1, "eta": 0.1, "action_space": Discrete(1), "episodes": np.arange(30) // 3},
    )
    d3rlpy.seed(0)
    small = d3rlpy.models.VectorEncoderFactory([4])
    config = d3rlpy.algos.NFQConfig(gamma=data.gamma, learning_rate=0.01, encoder_factory=small)
    algo = config.create()
    algo.fit(data, n_steps=400, n_steps_per_epoch=400, **QUIET)
    assert algo.predict_value(np.zeros((1, 1)), np.zeros(1))[0] == pytest.approx(1.0508, abs=0.01)


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_stock_algorithms_evaluators_and_fqe_run_on_1025_rows(actions):
    env = gym.make("driftrl/DoubleWell-v0", eta=0.01, actions=actions)
    data = collect(env, duration=10.24, jitter=0.5)
    assert data.episodes[0].size() == 1025
    discrete = actions == "discrete"
    config = d3rlpy.algos.DiscreteCQLConfig if discrete else d3rlpy.algos.TD3PlusBCConfig
    scaler = d3rlpy.preprocessing.StandardObservationScaler()
    algo = config(gamma=data.gamma, observation_scaler=scaler).create()
    options = {"n_steps": 2, "n_steps_per_epoch": 2, **QUIET}
    ((_, metrics),) = algo.fit(data, evaluators={"td": TDErrorEvaluator()}, **options)
    assert 0 < metrics["td"] < np.inf
    assert algo.action_size == (3 if discrete else 1)
    fqe = (d3rlpy.ope.DiscreteFQE if discrete else d3rlpy.ope.FQE)(algo, d3rlpy.ope.FQEConfig())
    assert 0 < fqe.fit(data, **options)[0][1]["loss"] < np.inf


def test_the_stock_dump_and_trajectories_work(tmp_path):
    data = line(6, episodes=[0, 0, 0, 1, 1, 1])
    with open(tmp_path / "stock.h5", "w+b") as file:
        data.dump(file)
        assert moves(ReplayBuffer.load(file, InfiniteBuffer())) == moves(data)
    assert data.sample_trajectory_batch(2, 3).observations.shape == (2, 3, 1)


def test_appending_is_refused():
    data = line(3)
    with pytest.raises(TypeError, match="read-only"):
        data.append_episode(data.episodes[0])


def test_as_log_refuses_what_contradicts_our_dataset():
    data = line(3)
    assert as_log(data, 1.0, 0.1, Discrete(2)) is data.log
    for stated in {"beta": 2.0}, {"eta": 0.2}, {"action_space": Discrete(3)}:
        with pytest.raises(ValueError, match="contradicts"):
            as_log(data, **stated)
    with pytest.raises(TypeError, match="got ndarray"):
        as_log(np.zeros(3))


def plain(actions=(0, 1, 0, 1, 0), rewards=(0.1, 0.2, 0.3, 0.4, 0.0)):
    return MDPDataset(
        np.arange(5.0)[:, None],
        np.array(actions)[:, None],
        np.array(rewards),
        terminals=np.array([0, 1, 0, 0, 0]),
        timeouts=np.array([0, 0, 0, 0, 1]),
    )


def test_a_plain_dataset_works_once_beta_and_eta_are_stated():
    with pytest.raises(ValueError, match="state beta and eta in the config"):
        as_log(plain(), beta=1.0)
    log = as_log(plain(), beta=1.0, eta=0.1)
    assert log.states[:, 0].tolist() == [0, 1, 1, 2, 3, 4]
    assert log.rewards == pytest.approx([1, 2, 0, 3, 4, 0])
    assert log.absorbed.tolist() == [True, False]
    assert log.action_space == Discrete(2)


def test_a_plain_dataset_is_checked_by_its_own_rows():
    with pytest.raises(ValueError, match="rewards must be finite, but row 3"):
        as_log(plain(rewards=[0, 0, 0, np.nan, 0]), 1.0, 0.1)
    with pytest.raises(ValueError, match="in row 3 is outside"):
        as_log(plain(actions=[0, 1, 0, 2, 0]), 1.0, 0.1, Discrete(2))


def test_a_plain_box_is_as_stated_or_the_logged_range():
    log = as_log(plain(actions=[0.5, -1.0, 2.0, 0.0, 0.0]), 1.0, 0.1)
    assert log.action_space == Box(-1.0, 2.0, (1,), np.float64)
    looks_discrete = plain(actions=[1.0, -1.0, 1.0, 0.5, 0.0])
    assert as_log(looks_discrete, 1.0, 0.1, Box(-2, 2, (1,))).actions.shape == (6, 1)
