import csv
import re
from dataclasses import dataclass
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box

from driftrl.baselines import Contender, Sweep, compare, contenders, grid
from driftrl.baselines.portraits import Curves, viewpoint
from driftrl.baselines.running import Runner
from driftrl.datasets import collect
from driftrl.envs import ControlledDiffusion, DiffusionEnv


def well(eta=0.1):
    return gym.make("driftrl/DoubleWell-v0", eta=eta)


def constant(name, action, **options):
    policy = SimpleNamespace(predict=lambda x: np.full(len(x), action))
    return Contender(name, lambda data, seed: policy, **options)


def broken(data, seed):
    raise RuntimeError("<b>no luck</b>")


def rows(folder):
    with open(folder / "results.csv", newline="") as file:
        return list(csv.DictReader(file))


@dataclass
class Oracle:
    truth: object

    def predict(self, x):
        return self.truth.policy(x)

    def predict_value(self, x, actions):
        return self.truth.q_value(x, actions)


def test_all_contenders_get_the_same_dataset_for_a_seed_and_eta():
    seen = {}

    def spy(name):
        def fit(data, seed):
            seen[name, data.eta, seed] = data.log.states.copy()
            return SimpleNamespace(predict=lambda x: np.ones(len(x), int))

        return Contender(name, fit)

    sweep = Sweep({"well": [well(0.1), well(0.2)]}, [spy("a"), spy("b")], seeds=2, runs=20)
    assert not any(result.error for result in sweep.run(Runner(1)))
    assert len(seen) == 8
    for (_, eta, seed), states in seen.items():
        np.testing.assert_array_equal(states, collect(well(eta), 20, seed=seed).log.states)


def test_a_failed_run_is_recorded_and_the_rest_go_on(tmp_path):
    entrants = [Contender("broken", broken), constant("wild", 7), constant("idle", 1)]
    compare(Sweep({"well": [well()]}, entrants, seeds=1, runs=20), tmp_path, jobs=1)
    failed, wild, idle = rows(tmp_path)
    assert (failed["regret"], failed["error"]) == ("", "RuntimeError: <b>no luck</b>")
    assert "action 7" in wild["error"]
    assert 0 < float(idle["regret"]) < 1
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;no luck" in page
    assert "<b>" not in page


def test_an_interrupted_sweep_keeps_its_finished_rows_and_no_stale_report(tmp_path):
    def interrupt(data, seed):
        raise KeyboardInterrupt

    (tmp_path / "report.html").write_text("of an earlier sweep")
    sweep = Sweep({"well": [well()]}, [constant("idle", 1), Contender("x", interrupt)], runs=20)
    with pytest.raises(KeyboardInterrupt):
        compare(sweep, tmp_path, jobs=1)
    assert [row["agent"] for row in rows(tmp_path)] == ["idle"]
    assert not (tmp_path / "report.html").exists()


def test_workers_take_a_users_own_model_and_contender_and_agree_with_one_process():
    model = ControlledDiffusion(
        lambda x, u: u - x,
        0.5,
        lambda x, u: -(x[:, 0] ** 2),
        lambda rng, n: rng.normal(size=(n, 1)),
        levels=[-1, 1],
    )

    def threshold(data, seed):
        return SimpleNamespace(predict=lambda x: (x[:, 0] < data.log.states.mean()).astype(int))

    sweep = Sweep({"own": [DiffusionEnv(model, 0.1)]}, [Contender("t", threshold)], 2, 20)
    serial, parallel = ([result.regret for result in sweep.run(Runner(jobs))] for jobs in (1, 2))
    assert serial == pytest.approx(parallel)
    assert serial[0] != serial[1]


@pytest.mark.parametrize(
    "name, parameters",
    [
        ("DoubleWell", {}),
        ("DoubleWell", {"actions": "continuous"}),
        ("LinearQuadratic", {"dim": 2}),
        ("LinearQuadratic", {"dim": 3}),
    ],
)
def test_the_report_is_self_contained_for_each_shape_of_problem(name, parameters, tmp_path):
    env = gym.make(f"driftrl/{name}-v0", eta=0.2, **parameters)
    truth = env.unwrapped.truth
    entrants = [
        Contender("oracle", lambda data, seed: Oracle(truth)),
        Contender("no-q", lambda data, seed: SimpleNamespace(predict=truth.policy)),
    ]
    results = compare(Sweep({name: [env]}, entrants, seeds=1, runs=50), tmp_path, jobs=1)
    assert [result.error for result in results] == ["", ""]
    assert results[0].regret < 1e-3
    page = (tmp_path / "report.html").read_text()
    links = re.findall(r'(?:src|href)="([^"]{22})', page)
    assert links == ["data:image/png;base64,"] * 3


def test_portraits_centre_q_under_the_behaviour_policy():
    env = well().unwrapped
    where = viewpoint(collect(env, 50).log)
    curves, x = Curves.of(Oracle(env.truth), env, where), where.points
    np.testing.assert_allclose(curves.q.mean(axis=1), 0, atol=1e-10)
    np.testing.assert_allclose(curves.v + 0.1 * curves.q.max(axis=1), env.truth.value(x), atol=1e-4)
    np.testing.assert_array_equal(curves.controls[:, 0], env.truth.policy(x) - 1)


def test_a_search_picks_on_a_dataset_that_is_not_scored(tmp_path):
    def fit(data, seed, action):
        return SimpleNamespace(predict=lambda x: np.full(len(x), action))

    entrant = Contender("constant", fit, search=grid(action=[7, 0, 1, 2]))
    sweep = Sweep({"well": [well()]}, [entrant], seeds=2, runs=[10, 20], search=True)
    results = compare(sweep, tmp_path, jobs=1)
    tried, scored = results[:8], results[8:]
    best = min((result for result in tried if not result.error), key=lambda result: result.regret)
    assert {(r.setting, r.regret) for r in scored} == {(best.setting, best.regret)}
    assert [(r.runs, r.seed) for r in scored] == [(10, 0), (10, 1), (20, 0), (20, 1)]
    assert {(r.stage, r.seed) for r in tried} == {("search", 1000)}
    assert "Regret against data" in (tmp_path / "report.html").read_text()


def test_an_online_contender_gets_the_logs_length_and_is_marked(tmp_path):
    def fit(env, env_steps, seed):
        assert env_steps == collect(env, 20, seed=seed).transition_count
        return SimpleNamespace(predict=env.truth.policy)

    sweep = Sweep({"well": [well()]}, [Contender("live", fit, online=True)], seeds=2, runs=20)
    assert all(result.regret < 1e-3 for result in compare(sweep, tmp_path, jobs=1))
    assert [row["online"] for row in rows(tmp_path)] == ["True"] * 2
    assert "live (online)" in (tmp_path / "report.html").read_text()


def test_contenders_for_another_kind_of_action_are_left_out():
    sweep = Sweep({"well": [well()]}, [constant("idle", 1), constant("box", 0, spaces=(Box,))])
    assert sweep.left_out("well") == ["box"]
    assert {trial.contender.name for trial in sweep.trials} == {"idle"}


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: contenders(["td3"]), "no agent 'td3'; choose from sobolev"),
        (lambda: Sweep({"w": [well(), well()]}, contenders()), "eta 0.1 is given twice"),
        (lambda: Sweep({"w": [well()]}, [constant("a", 0)] * 2), "contender a is given twice"),
        (lambda: Sweep({"w": [well()]}, []), "at least one"),
        (lambda: Sweep({"w": [well()]}, contenders(), seeds=0), "seeds"),
        (lambda: Sweep({"w": [well()]}, [constant("a", 0, spaces=(Box,))]), "none of a applies"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_work(make, message):
    with pytest.raises(ValueError, match=message):
        make()
