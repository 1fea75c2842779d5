"""Small versions of the experiments in benchmarks/claims, which must keep their mathematics."""

import importlib
import json
import math

import numpy as np
import pytest
from matplotlib.figure import Figure

from benchmarks.claims import __main__ as command
from benchmarks.claims import (
    ablation,
    common,
    convergence,
    norms,
    projection,
    sample_size,
    small_beta,
    splitting,
    stable_alpha,
    step_size,
)
from driftrl.datasets import collect

PRINTED = {"printed": common.printed(n_states=2000)}


def lines(panels, title):
    return panels[title]["curves"].values()


def test_a_curve_recovers_a_power_and_counts_failures():
    line = common.curve([1, 4, 16], [[1, 1 / 2, 1 / 4], [3, math.nan, 3 / 16]])
    assert (line["slope"], line["standard_error"]) == pytest.approx((-0.75, 0.25))
    assert line["failed"] == 1


def test_the_population_log_has_the_moments_of_a_simulated_one():
    def moments(log):
        x, after = log.states[log.origins, 0], log.states[log.origins + 1, 0]
        push = log.actions[log.origins] - 1
        return np.mean([x * x, x * after, (after - x) ** 2, push * after], axis=1)

    target = common.Target(eta=0.2, count=500)
    simulated = collect(target.env, 40_000, seed=0).log
    np.testing.assert_allclose(moments(target.population()), moments(simulated), rtol=0.04)


def test_the_rate_of_convergence_is_proportional_to_alpha():
    panels = convergence.measure(seeds=1, alphas=(0.1, 0.2, 0.4), runs=200)
    (rate,) = lines(panels, "Rate of convergence")
    assert rate["slope"] == pytest.approx(1, abs=0.2)
    for path in lines(panels, "Distance from the limit"):
        assert np.corrcoef(path["x"], np.log(path["seeds"][0]))[0, 1] < -0.97


def test_only_the_l2_step_must_shrink_with_the_kernel():
    h1, l2 = lines(norms.measure(seeds=1, widths=(0.15, 0.8), runs=300), "H1 against L2")
    assert abs(h1["slope"]) < 0.3 < 0.6 < l2["slope"]
    assert min(h1["seeds"][0]) > 2 * max(l2["seeds"][0])


def test_the_stable_range_does_not_shrink_with_eta():
    panels = stable_alpha.measure(seeds=1, etas=(0.004, 0.1), names=["OrnsteinUhlenbeck"])
    (line,) = lines(panels, "The H1 step as eta shrinks")
    assert abs(line["slope"]) < 0.25


def test_errors_fall_about_as_the_root_of_n():
    panels = sample_size.measure(seeds=3, sizes=(125, 4000), methods=PRINTED)
    for norm in common.NORMS:
        assert -0.65 < panels[norm]["curves"]["printed"]["slope"] < -0.3


def test_errors_do_not_grow_as_eta_shrinks():
    panels = step_size.measure(seeds=2, etas=(0.004, 0.1), methods=PRINTED)
    for norm in common.NORMS:
        assert abs(panels[norm]["curves"]["printed"]["slope"]) < 0.2
    assert all(line["slope"] > 0 for line in lines(panels, "No sampling"))


def test_the_projected_solution_is_nearly_the_best_in_its_class():
    for line in lines(projection.measure(degrees=(2, 4, 8), count=500), "Their ratio"):
        assert all(1 <= ratio < 1.6 for ratio in line["seeds"][0])


def test_reuse_beats_splitting():
    panels = splitting.measure(seeds=1, sizes=(500, 4000))
    for norm in common.NORMS:
        reuse, split = lines(panels, norm)
        assert (common.typical(reuse) < common.typical(split)).all()


def test_small_beta_loosens_the_bound_on_v_and_not_on_q():
    classes = {"OrnsteinUhlenbeck": common.FEATURES}
    panels = small_beta.measure(seeds=1, betas=(0.2, 1.0), classes=classes, methods=PRINTED)
    v, q = (line["seeds"][0] for line in lines(panels, "No sampling"))
    assert v[0] > 1.5 > max(v[1], *q)
    assert min(common.typical(*lines(panels, "Stability"))) > 0.5


def test_the_ablation_shows_what_the_absorption_penalty_is_worth():
    env = ablation.PROBLEMS["Dividends"][0]
    problems = {"Dividends": (env, {"n_trajectories": 100}, 2)}
    figures = ablation.measure(problems, ["absorption penalty"])
    assert list(figures["ladder"]["Dividends"]) == list(ablation.LADDER)
    assert figures["without"]["absorption penalty"]["Dividends"]["ratio"] > 10


@pytest.fixture(scope="module")
def short_log():
    return collect(common.problem(eta=0.1), 30, seed=0).log


@pytest.mark.parametrize("piece", ablation.PIECES)
def test_every_switch_still_fits_the_product(piece, short_log):
    agent = ablation.fit_without([piece], short_log, features=common.FEATURES)
    assert agent is not None or piece == "implicit step"


@pytest.mark.parametrize("name", command.NAMES)
def test_stored_figures_can_be_drawn_and_printed(name):
    experiment = importlib.import_module(f"benchmarks.claims.{name}")
    figures = command.load()[name]["figures"]
    getattr(experiment, "draw", common.draw)(Figure(), figures)
    assert getattr(experiment, "table", common.table)(figures)
    assert (command.PICTURES / f"{name}.png").exists()


def test_storing_keeps_other_entries_and_writes_plain_json(monkeypatch, tmp_path):
    monkeypatch.setattr(command, "FIGURES", tmp_path / "figures.json")
    command.store("first", [1.234567, math.nan])
    command.store("second", {"a b": [[1, 2]]})
    stored = json.loads(command.FIGURES.read_text())
    assert stored == {"first": [1.235, None], "second": {"a b": [[1, 2]]}}
