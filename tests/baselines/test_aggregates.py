import numpy as np
import pytest

from driftrl.baselines import Result
from driftrl.baselines.aggregates import geometric_mean, ratio, regret_table


def results(agent, **regrets):
    return [
        Result(env, 0.1, agent, seed, 1.0, 10, regret)
        for env, values in regrets.items()
        for seed, regret in enumerate(values)
    ]


def test_the_table_gives_means_and_errors_and_hides_no_failure():
    def result(eta, seed, regret):
        return Result("e", eta, "a", seed, 1.0, 10, regret, fit_seconds=regret and 2.0)

    rows = [result(0.1, 0, 0.1), result(0.1, 1, 0.3), result(0.1, 2, None), result(1, 0, None)]
    assert regret_table(rows) == [
        ["agent", "eta 0.1", "eta 1", "fit (s)"],
        ["a", "0.2000 ± 0.1000 (1 failed)", "failed", "2.0"],
    ]


def test_the_mean_is_over_seeds_and_then_geometric_and_a_failure_counts_as_random():
    found = geometric_mean(results("a", e=[0.01, 0.03], f=[0, None]))
    assert found.value == pytest.approx((0.02 * 0.5) ** 0.5, rel=1e-4)
    assert (found.low, found.high) == pytest.approx(((0.01 * 1e-5) ** 0.5, 0.03**0.5))


def test_a_ratio_pairs_seeds_and_takes_each_problems_best_rival():
    ours = results("a", e=[0.01, 0.1, 9.0], f=[0.02, 0.04], g=[0.5])
    rivals = results("b", e=[0.02, 0.2], f=[0.9, 0.9]) + results("c", e=[1, 1], f=[0.16, 0.32])
    found = ratio(ours, rivals)
    assert (found.low, found.value, found.high) == pytest.approx((0.25,) * 3)
    assert ratio(ours, results("d", h=[0.1])) is None


def test_the_interval_has_the_width_of_the_central_limit():
    rng = np.random.default_rng(0)
    found = geometric_mean(results("a", **{env: rng.normal(1, 0.1, 100) for env in "efgh"}))
    assert found.high - found.low == pytest.approx(2 * 1.96 * 0.1 / 400**0.5, rel=0.1)
