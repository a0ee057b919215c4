from dataclasses import replace

import numpy as np
import pytest

from bornbench.data import Bits, Blobs
from bornbench.experiments import scorecard
from bornbench.experiments.generative import Generative
from bornbench.generators import ChowLiu, Independent, Replay
from bornbench.generators.independent import TrainedIndependent
from bornbench.mmd import mask_rates
from bornbench.reports import FIGURES, TABLES, Run, paired_gap, summarise

LIKELIHOOD = "log_likelihood_test"


@pytest.fixture(scope="module", autouse=True)
def no_figure():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scorecard, "fit_figure", lambda *arguments: b"")
        yield


def run_of(name, model, seed=0):
    metrics = Generative(data=Blobs(n=8, rows=1000), model=model, seed=seed).run().metrics
    params = {"experiment": "generative", "data": "blobs", "model": name, "seed": str(seed)}
    return Run(name, params, metrics)


@pytest.fixture(scope="module")
def runs(no_figure):
    models = {"independent": Independent(), "chow_liu": ChowLiu(), "replay": Replay()}
    return {name: run_of(name, model) for name, model in models.items()}


def changed(run, name, **metrics):
    return replace(run, params={**run.params, "model": name}, metrics={**run.metrics, **metrics})


@pytest.mark.system
def test_paired_intervals_cover_the_true_gaps_and_are_as_wide_as_their_spread():
    rng, n, truth, chances = np.random.default_rng(0), 5, 0.15, (0.25, 0.27)
    source = TrainedIndependent(frequencies=np.full(n, truth))
    (rate,) = mask_rates([1.0])
    kernel = lambda p, q: (1 - rate + rate * (1 - 2 * p) * (1 - 2 * q)) ** n  # noqa: E731
    exact = {
        LIKELIHOOD: [n * (truth * np.log(p) + (1 - truth) * np.log(1 - p)) for p in chances],
        "mmd2_test": [kernel(p, p) - 2 * kernel(p, truth) for p in chances],
        "worst_pattern_error": [(1 - truth) ** 3 - (1 - p) ** 3 for p in chances],
    }
    gaps = {name: [] for name in exact}
    train, validation = (Bits.of(source.draw(20_000, rng)).distinct() for _ in range(2))
    for seed in range(40):
        keys = {"train": train, "validation": validation, "test": Bits.of(source.draw(2000, rng))}
        keys |= {"rule": None, "draw_count": 32, "bandwidths": [1.0], "seed": seed}
        models = (TrainedIndependent(frequencies=np.full(n, p)) for p in chances)
        pair = [
            Run("", {}, scorecard.Scorecard(trained=m, **keys).result().metrics) for m in models
        ]
        for name, found in gaps.items():
            found.append(paired_gap([pair], name))
            assert found[-1].value == pytest.approx(pair[0].metrics[name] - pair[1].metrics[name])
    for name, (first, second) in exact.items():
        misses = [abs(gap.value - first + second) > gap.margin + 1e-9 for gap in gaps[name]]
        assert sum(misses) <= 6  # 2 expected, sd 1.4
    for name in LIKELIHOOD, "mmd2_test":
        spread = np.std([gap.value for gap in gaps[name]])
        assert 1.3 < np.mean([gap.margin for gap in gaps[name]]) / spread < 3


def test_only_sound_runs_on_the_same_blocks_are_paired(runs):
    tree, bits = runs["chow_liu"], runs["independent"]
    gap = paired_gap([(tree, bits)], LIKELIHOOD)
    assert gap.low > 0
    assert paired_gap([(tree, run_of("independent", Independent(), 1))], LIKELIHOOD) is None
    assert paired_gap([(tree, changed(bits, "copy", copied=1))], LIKELIHOOD) is None
    bracketed = changed(tree, "rbm", log_likelihood_test_lower=tree.metrics[LIKELIHOOD] - 9)
    assert paired_gap([(bracketed, bits)], LIKELIHOOD).margin == pytest.approx(gap.margin + 9)


def test_two_errors_on_one_pattern_are_not_told_apart_under_their_floor(runs):
    score, first = "worst_pattern_error", runs["independent"]
    shifted = {k: v + 1e-4 for k, v in first.metrics.items() if k.startswith(f"blocks/{score}/")}
    second = changed(first, "twin", **shifted)
    assert paired_gap([(first, second)], score).excludes(0)
    second = changed(second, "twin", worst_pattern_error_floor=1)
    assert not paired_gap([(first, second)], score).excludes(0)


def test_the_ranking(runs):
    tree = runs["chow_liu"]
    entries = [
        *runs.values(),
        changed(tree, "bracketed", log_likelihood_test=0, log_likelihood_test_lower=-99),
        changed(tree, "copy", log_likelihood_test=0, copied=1),
        changed(tree, "old", log_likelihood_test=0, split_unknown=1),
        changed(tree, "stuck", log_likelihood_test=0, converged=0),
        replace(changed(tree, "crashed"), metrics={}, error="Out of memory"),
    ]
    entries[2] = changed(runs["replay"], "sampled", copied=0)  # its MMD is the best
    table, gaps = TABLES["generators"](entries)
    assert [(row["rank"], row["model"]) for row in table.rows] == [
        *[("1*", "sampled"), ("2", "chow_liu"), ("3", "independent"), ("4", "bracketed")],
        *[("", "copy"), ("", "crashed"), ("", "old"), ("", "stuck")],
    ]
    assert gaps.rows[1]["MMD²"].low > 0 > gaps.rows[1]["log-likelihood"].high
    assert "sampled ranks first" in table.finding
    assert len(FIGURES["generators"](entries)[0].draw().axes) == 4


def test_the_replay_control_never_ranks_first(runs):
    table, *_ = TABLES["generators"](
        [runs["chow_liu"], changed(runs["replay"], "replay", copied=0)]
    )
    assert [(row["rank"], row["remarks"]) for row in table.rows] == [("1", ""), ("", "control")]


def test_an_interval_round_a_tiny_error_stops_at_zero(runs):
    run = changed(runs["chow_liu"], "a", worst_pattern_error=1e-4, worst_pattern_error_se=0.01)
    found = TABLES["generators"]([run])[0].rows[0]["worst pattern"]
    assert (found.low, found.high) == (0, pytest.approx(0.0197))


def test_the_plain_summary_has_an_interval_from_one_seed_and_no_blocks(runs):
    pair = [runs["chow_liu"], runs["independent"]]
    assert "+-" in summarise(pair, [LIKELIHOOD], []).partition("Paired comparisons")[2]
    assert "blocks/" not in summarise(pair[:1], [], [])
