import numpy as np
import pytest
from scipy import stats

from bornbench.reports import TABLES, Run
from bornbench.reports.axes import find_axes
from bornbench.reports.estimates import estimate, fit_line, matched, mean, paired
from bornbench.reports.generic import comparisons
from bornbench.reports.runs import grouped


def runs_of(sampler, values, **params):
    return [
        Run("", {"sampler": sampler, "seed": str(seed), **params}, {"score": float(value)})
        for seed, value in enumerate(values)
    ]


@pytest.mark.parametrize("count", [2, 3, 10, 200])
def test_intervals_and_fits_match_scipy(count):
    rng = np.random.default_rng(count)
    first, second = rng.lognormal(size=(2, count))
    found = estimate(first.tolist())
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(first, 0).confidence_interval()
    )

    pairs = matched(runs_of("a", first), runs_of("b", second)[::-1])
    gap, ratio = paired(pairs, "score"), paired(pairs, "score", ratio=True)
    assert (gap.low, gap.high) == pytest.approx(
        stats.ttest_rel(first, second).confidence_interval()
    )
    logs = stats.ttest_rel(np.log(first), np.log(second)).confidence_interval()
    assert (ratio.low, ratio.high) == pytest.approx(np.exp(logs))
    assert ratio.value == pytest.approx(stats.gmean(first / second))

    if count > 2:
        line = stats.linregress(first, second)
        expected = line.slope, line.intercept, line.rvalue**2
        expected += line.stderr * stats.t.ppf(0.975, count - 2), count
        assert fit_line(first.tolist(), second.tolist()) == pytest.approx(expected)


def test_the_rank_correlation_matches_scipy_with_ties():
    qcli, mmd2 = np.random.default_rng(0).integers(1, 8, (2, 25)).tolist()
    runs = [
        Run("", {"experiment": "support_mismatch"}, {"qcli": x, "mmd2": y, "mmd2_floor": 1})
        for x, y in zip(qcli, mmd2, strict=True)
    ]
    (row,) = TABLES["support_mismatch"](runs)[0].rows
    assert (row["rho"], row["p"]) == pytest.approx(tuple(stats.spearmanr(qcli, mmd2)))


def test_a_mean_says_what_it_left_out_and_what_had_not_converged():
    runs = [Run("", {}, {"x": 1, "converged": 1}), Run("", {}, {"x": 3, "converged": 0})]
    found = mean([*runs, Run("", {}, {"x": float("nan")}), Run("", {}, {}, error="No.")], "x")
    assert (found.value, found.count, found.wanted, found.unconverged) == (2, 2, 4, 1)


def test_methods_are_compared_only_on_the_instances_that_they_share():
    ours = runs_of("a", [1, 2, 3, 1000], graph="chain")
    theirs = runs_of("b", [2, 3, 4], graph="chain") + runs_of("b", [-50] * 4, graph="barbell")
    (row,) = comparisons(ours + theirs, ["score"])[0].rows
    assert (row["graph"], row["pairs"], row["score, difference"].value) == ("chain", 3, 1)
    hot = runs_of("b", [2, 3], graph="chain", **{"graph.beta": "0.5"})
    assert not comparisons(
        runs_of("a", [1, 2], graph="chain", **{"graph.beta": "1.0"}) + hot, ["score"]
    )


def test_a_samplers_own_defaults_are_no_axis():
    runs = runs_of("gibbs", [1, 2], **{"sampler.burn_in": "1000", "sampler.draws": "10"})
    runs += runs_of("amplitude", [1, 2], backend="native", **{"sampler.draws": "99"})
    assert find_axes(runs) == ["sampler", "seed"]
    runs += runs_of("gibbs", [1], **{"sampler.burn_in": "0", "sampler.draws": "10"})
    assert find_axes(runs) == ["sampler", "sampler.burn_in", "seed"]


@pytest.mark.parametrize("seed", range(30))
def test_runs_that_agree_on_the_axes_agree_on_everything(seed):
    rng = np.random.default_rng(seed)
    keys = ["experiment", "sampler", "sampler.a", "graph", "graph.beta", "train.lr", "n", "x.y"]
    runs = [
        Run("", {key: str(rng.integers(2)) for key in keys if rng.random() < 0.7}, {})
        for _ in range(rng.integers(2, 12))
    ]
    for members in grouped(runs, find_axes(runs)).values():
        assert all(run.params == members[0].params for run in members)
