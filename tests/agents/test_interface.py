"""The agent as a d3rlpy algorithm: fitting, bad input, storage and export."""

import dataclasses
import io
import pickle
import random
import subprocess
import sys

import d3rlpy
import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from d3rlpy.logging import FileAdapterFactory, NoopAdapterFactory
from gymnasium.spaces import Box, Discrete

from driftrl.agents import (
    DiscreteSobolevQConfig,
    FunctionClass,
    Kernel,
    Neural,
    Polynomial,
    SobolevQConfig,
    config_for,
    load_agent,
    planning,
    register_function_class,
    storage,
)
from driftrl.agents.replay import record
from driftrl.datasets import collect, from_arrays
from driftrl.envs import regret

X = np.linspace(-2, 2, 101)[:, None]
FORMS = pytest.mark.parametrize(
    "form", [{}, {"variance_reduction": False}, {"paper": True}], ids=str
)


def walk(n=2000, rewards=1.0, columns=(), actions=2, space=None):
    rng = np.random.default_rng(0)
    a = rng.integers(actions, size=n)
    x = np.sin(np.cumsum(0.1 * rng.normal(size=n)))
    states = np.column_stack([x, *(np.full(n, c) for c in columns)])
    rates = rewards(x, a) if callable(rewards) else np.full(n, rewards)
    return from_arrays(states, a, rates, beta=1.0, eta=0.1, action_space=space or Discrete(2))


def test_fit_is_quiet_and_leaves_no_trace(fit, well_log, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    before = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002
    fit(well_log)
    fit(well_log, features=Neural([8], n_steps=40), variance_reduction=False)
    after = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002
    assert before == after and not list(tmp_path.iterdir()) and capfd.readouterr() == ("", "")


def test_fitter_runs_callbacks_evaluators_and_loggers(well_log, tmp_path):
    agent, steps, epochs = DiscreteSobolevQConfig().create(), [], []
    results = agent.fit(
        well_log,
        n_steps=10,
        n_steps_per_epoch=4,
        experiment_name="run",
        with_timestamp=False,
        logger_adapter=FileAdapterFactory(str(tmp_path)),
        evaluators={"td": d3rlpy.metrics.TDErrorEvaluator(well_log.episodes[:5])},
        callback=lambda algo, epoch, step: steps.append(step),
        epoch_callback=lambda algo, epoch, step: epochs.append((epoch, step)),
    )
    assert steps == list(range(1, 11)) and epochs == [(1, 4), (2, 8), (3, 10)]
    assert results[-1][1]["converged"] == 1 and 0 < results[-1][1]["td"] < 0.01
    assert len((tmp_path / "run/residual.csv").read_text().splitlines()) == 3
    saved = d3rlpy.load_learnable(str(tmp_path / "run/model_10.d3"))
    np.testing.assert_array_equal(saved.value(X), agent.value(X))


def test_a_fit_cut_short_says_so(well_log):
    agent = DiscreteSobolevQConfig().create()
    agent.fit(well_log, n_steps=2)
    assert not agent.summary.converged and "before converging" in str(agent.summary)


def test_a_second_fit_starts_afresh(well_log, well_agent):
    agent = DiscreteSobolevQConfig().create()
    agent.fit(walk(columns=[1.0]))
    agent.fit(well_log)
    np.testing.assert_array_equal(agent.value(X), well_agent.value(X))


def test_values_fit_together(well_agent):
    a = well_agent.predict(X)
    assert a.dtype == np.int64 and a.shape == (101,) and well_agent.predict(X[:0]).shape == (0,)
    q = np.stack([well_agent.advantage(X, np.full(101, k)) for k in range(3)])
    np.testing.assert_array_equal(q.argmax(0), a)
    np.testing.assert_allclose(
        well_agent.predict_value(X, a), well_agent.value(X) + 0.01 * q.max(0)
    )
    assert well_agent.gamma == pytest.approx(np.exp(-0.01))


@pytest.mark.parametrize("actions", ["discrete", "continuous"])
def test_fqe_evaluates_the_agent(fit, actions):
    env = gym.make("driftrl/DoubleWell-v0", eta=0.5, actions=actions)
    data = collect(env, 1000, seed=0)
    agent = fit(data)
    d3rlpy.seed(0)
    encoder = d3rlpy.models.VectorEncoderFactory([32, 32])
    config = d3rlpy.ope.FQEConfig(
        gamma=agent.gamma, learning_rate=3e-3, target_update_interval=40, encoder_factory=encoder
    )
    fqe = (d3rlpy.ope.DiscreteFQE if actions == "discrete" else d3rlpy.ope.FQE)(agent, config)
    fqe.fit(data, 600, 600, logger_adapter=NoopAdapterFactory(), show_progress=False)
    x = X[25:76]
    assert (
        np.abs(fqe.predict_value(x, agent.predict(x)) - env.unwrapped.truth.value(x)).mean() < 0.08
    )


@FORMS
def test_a_constant_rate_is_discounted_once(fit, form):
    assert fit(walk(), **form).value(X) == pytest.approx(1.0508, abs=1e-4)


@FORMS
def test_a_constant_column_and_an_unlogged_action(fit, form):
    agent = fit(walk(rewards=lambda x, a: a - 5.0 + x, columns=[0.1], space=Discrete(3)), **form)
    states = np.column_stack([X / 2, np.full(101, 0.1)])
    assert np.isfinite(agent.value(states)).all() and (agent.predict(states) == 1).all()
    assert "[2] were never logged" in str(agent.summary)


@pytest.mark.parametrize("form", [{}, {"variance_reduction": False}], ids=str)
@pytest.mark.parametrize("n", [2, 4, 30])
@pytest.mark.parametrize("space", [Discrete(2), Box(0, 1, (1,))], ids=str)
def test_tiny_logs_give_finite_values(fit, n, space, form):
    agent = fit(walk(n, lambda x, a: x, space=space), **form)
    assert np.isfinite(agent.predict_value(X, agent.predict(X))).all()


def test_states_keep_double_precision(fit, well_log, well_agent):
    log = dataclasses.replace(well_log.log, states=1e6 + 1e-3 * well_log.log.states)
    agent = DiscreteSobolevQConfig().create()
    agent.fit(log)
    np.testing.assert_allclose(agent.value(1e6 + 1e-3 * X), well_agent.value(X), atol=1e-4)


def test_a_plain_dataset_needs_beta_and_eta(well, well_log):
    plain = d3rlpy.dataset.create_infinite_replay_buffer(well_log.episodes)
    with pytest.raises(ValueError, match="state beta and eta in the config"):
        DiscreteSobolevQConfig().create().fit(plain)
    agent = DiscreteSobolevQConfig(beta=1, eta=np.float32(0.01)).create()
    agent.fit(plain)
    assert regret(well, agent.predict) < 0.02


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"eta": 0}, "eta must be"),
        ({"beta": float("nan")}, "beta must be"),
        ({"n_states": 1e4}, "n_states must be a finite int"),
        ({"alpha": 0.1}, r"use \.paper"),
        ({"beta": 2.0}, "beta"),
        ({"eta": 0.1}, "eta"),
        ({"gamma": 0.999}, "gamma = 0.999 contradicts"),
        ({"reward_scaler": d3rlpy.preprocessing.StandardRewardScaler()}, "would be ignored"),
    ],
)
def test_a_bad_or_contradicting_config_is_refused(fit, well_log, settings, message):
    with pytest.raises(ValueError, match=message):
        fit(well_log, **settings)


def test_misuse_is_named(well, well_log, well_agent):
    with pytest.raises(ValueError, match="use DiscreteSobolevQConfig"):
        SobolevQConfig().create().fit(well_log)
    with pytest.raises(ValueError, match="65 columns; the limit is 64"):
        DiscreteSobolevQConfig().create().fit(walk(columns=range(64)))
    with pytest.raises(RuntimeError, match="not been fitted"):
        SobolevQConfig().create().predict(X)
    with pytest.raises(NotImplementedError, match="collect a dataset"):
        well_agent.fit_online(well)
    with pytest.raises(ValueError, match=r"shape \(n, 1\), got \(3, 2\)"):
        well_agent.predict(np.zeros((3, 2)))
    with pytest.raises(ValueError, match="row 1 holds NaN"):
        well_agent.value([[0.0], [np.nan]])
    with pytest.raises(ValueError, match="action 3 in row 1 is outside"):
        well_agent.advantage(X[:2], [0, 3])
    with pytest.raises(ValueError, match="2 states but 1 actions"):
        well_agent.predict_value(X[:2], [0])
    with pytest.raises(ValueError, match=r"must end in \.onnx, \.pt2 or \.pt"):
        well_agent.save_policy("policy.txt")


class Waves(torch.nn.Module):
    def __init__(self, frequencies):
        super().__init__()
        self.register_buffer("frequencies", frequencies)

    def forward(self, z):
        return torch.cat([torch.sin(z @ self.frequencies), torch.cos(z @ self.frequencies)], dim=1)


@dataclasses.dataclass
class Fourier(FunctionClass):
    count: int = 8

    def create(self, states, generator):
        return [Waves(torch.arange(1.0, self.count + 1) * 1.5 / states.abs().amax(0)[:, None])]

    @staticmethod
    def get_type():
        return "fourier"


register_function_class(Fourier)


def test_a_users_own_function_class(fit, well, well_log, tmp_path):
    agent = fit(well_log, features=Fourier())
    assert regret(well, agent.predict) < 0.01
    agent.save(tmp_path / "agent.d3")
    np.testing.assert_array_equal(load_agent(tmp_path / "agent.d3").value(X), agent.value(X))


@pytest.mark.parametrize(
    ("name", "options", "features"),
    [
        ("DoubleWell", {}, None),
        ("Harvest", {}, None),
        ("Follower", {"actions": "continuous"}, Neural([16], n_steps=80)),
        ("Queues", {}, Polynomial(3)),
        ("LinearQuadratic", {"dim": 4}, Polynomial(2)),
    ],
)
def test_saved_and_exported_agents_act_alike(fit, tmp_path, name, options, features):
    data = collect(gym.make(f"driftrl/{name}-v0", eta=0.02, **options), 100, seed=0)
    agent, x = fit(data, features=features), 2 * data.log.states[::20]
    actions = agent.predict(x)
    assert all(a in data.action_space for a in actions)
    agent.save(tmp_path / "agent.d3")
    loaded = load_agent(tmp_path / "agent.d3")
    np.testing.assert_array_equal(loaded.predict_value(x, actions), agent.predict_value(x, actions))
    assert loaded.summary == agent.summary and loaded.config == agent.config
    loaded.save_policy(tmp_path / "policy.pt2")
    loaded.save_policy(tmp_path / "policy.onnx")
    script, session = (
        torch.export.load(tmp_path / "policy.pt2").module(),
        onnxruntime.InferenceSession(tmp_path / "policy.onnx"),
    )
    replay = record(agent.fitted.solution, torch.tensor(x[:3]))
    np.testing.assert_allclose([replay(row[None])[0] for row in x], actions, atol=1e-5)
    for n in 1, len(x):
        np.testing.assert_allclose(script(torch.tensor(x[:n])), actions[:n], atol=1e-5)
        np.testing.assert_allclose(session.run(None, {"states": x[:n]})[0], actions[:n], atol=1e-5)


def test_load_learnable_in_a_new_process(well_agent, tmp_path):
    well_agent.save(tmp_path / "agent.d3")
    script = (
        "import d3rlpy, driftrl.agents, numpy as np\n"
        "agent, x = d3rlpy.load_learnable('agent.d3'), np.linspace(-2, 2, 101)[:, None]\n"
        "np.save('out.npy', [agent.predict(x), agent.value(x)])"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = [well_agent.predict(X), well_agent.value(X)]
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected)


def test_a_failed_save_leaves_the_old_file(well_agent, tmp_path, monkeypatch):
    path = tmp_path / "agent.d3"
    path.write_bytes(b"old")
    with pytest.raises(RuntimeError, match="not been fitted"):
        DiscreteSobolevQConfig().create().save(path)
    monkeypatch.setattr(torch, "save", lambda *args: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        well_agent.save(path)
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]


def test_other_files_are_refused_and_run_no_code(well_agent, tmp_path, monkeypatch):
    path, marker = tmp_path / "agent.d3", tmp_path / "ran"

    class Payload:
        def __reduce__(self):
            return open, (str(marker), "w")

    well_agent.save(path)
    whole, inner = path.read_bytes(), io.BytesIO()
    torch.save(Payload(), inner)
    nested = pickle.dumps(pickle.loads(whole) | {"torch": inner.getvalue()})
    for content in b"", b"t,y\n0,1\n", whole[: len(whole) // 2], pickle.dumps(Payload()), nested:
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a whole driftrl agent"):
            load_agent(path)
    assert not marker.exists()
    with monkeypatch.context() as later:
        later.setattr(storage, "FORMAT_VERSION", 2)
        well_agent.save(path)
    with pytest.raises(ValueError, match="format version 2"):
        load_agent(path)


@pytest.mark.parametrize(
    "features", [lambda: Polynomial(12), lambda: Kernel(size=10**6), lambda: Neural([4, 5000])]
)
def test_too_many_features_are_refused_before_any_work(features, monkeypatch):
    data = collect(gym.make("driftrl/LinearQuadratic-v0", dim=20), 5)
    monkeypatch.setattr(planning, "fit_model", None)
    with pytest.raises(ValueError, match="the limit is 5,000"):
        SobolevQConfig(features=features()).create().fit(data)


@pytest.mark.parametrize(
    ("name", "options"),
    [("DoubleWell", {}), ("Harvest", {}), ("LinearQuadratic", {}), ("LinearQuadratic", {"dim": 4})],
)
def test_one_state_at_a_time_acts_as_a_batch_does_throughout_a_fit(name, options):
    data = collect(gym.make(f"driftrl/{name}-v0", eta=0.05, **options), 100, seed=0)
    x, agent = 3 * data.log.states[::40], config_for(data.log)().create()

    def agree(agent, *_):
        singly = np.concatenate([agent.predict(row[None]) for row in x])
        np.testing.assert_allclose(singly, agent.predict(x), atol=1e-5, strict=True)

    agent.fit(data, n_steps=3, callback=agree)
    agree(pickle.loads(pickle.dumps(agent)))


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_policy_named_pt_opens_in_torch(well_agent, tmp_path):
    well_agent.save_policy(tmp_path / "policy.pt")
    with open(tmp_path / "policy.pt", "rb") as file:
        policy = torch.export.load(file).module()
    np.testing.assert_array_equal(policy(torch.tensor(X)), well_agent.predict(X))


def test_features_that_branch_on_the_state_are_not_replayed(fit, well_log):
    class Branching(torch.nn.Module):
        def forward(self, z):
            return z**3 if z.any() else 0 * z

    class Mine(Polynomial):
        def create(self, states, generator):
            return [*super().create(states, generator), Branching()]

    agent, x = fit(well_log, features=Mine(2)), np.linspace(-2, 2, 41)[:, None]
    assert [agent.predict(row[None])[0] for row in x] == agent.predict(x).tolist()
