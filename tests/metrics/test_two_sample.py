"""The worst pattern, the classifier, validity and coverage, against sources of known truth."""

import numpy as np
import pytest

from bornbench.categorical import bits_of
from bornbench.data import Bits, Blobs, Cardinality, Parity
from bornbench.generators.independent import TrainedIndependent
from bornbench.metrics.generalisation import generalisation
from bornbench.metrics.held_out import deal_blocks
from bornbench.metrics.patterns import candidate_subsets, pattern_shares, worst_pattern
from bornbench.metrics.two_sample import classifier_accuracy


def fair(count, n, rng):
    return rng.integers(0, 2, (count, n), np.uint8)


def one_hot(count, n, rng):
    rows = fair(count, n, rng)
    rows[:, [3, n // 2, n - 2]] = np.eye(4, 3)[rng.integers(4, size=count)]
    return rows


def checksum(count, n, rng):
    rows = fair(count, n, rng)
    rows[:, n - 2] = rows[:, 3] ^ rows[:, n // 2]
    return rows


def parts(rows, rng):
    train, validation, test = Bits.of(rows).split([0.6, 0.15, 0.25], rng)
    return candidate_subsets(train, rng), (train, validation), test


def worst(model, draws, rows, rng):
    subsets, known, test = parts(rows, rng)
    return worst_pattern(model, draws, subsets, known, deal_blocks(test, rng), rng)


def test_pattern_shares_are_counts_of_rows():
    rng = np.random.default_rng(0)
    bits = Bits.of(rng.random((50, 5)) < 0.3, rng.integers(1, 9, 50))
    subsets = candidate_subsets(bits, rng)
    assert len(subsets) == 10 + 10
    codes = np.pad(bits.rows, [(0, 0), (0, 1)])[:, subsets] @ [1, 2, 4]
    counted = [np.bincount(each, bits.counts, 8) / bits.total for each in codes.T]
    np.testing.assert_allclose(pattern_shares(bits, subsets), counted, atol=1e-12)


@pytest.mark.parametrize(
    ("source", "n", "error"), [(one_hot, 300, 27 / 64 - 1 / 4), (checksum, 100, 1 / 8)]
)
def test_one_wrong_triple_is_found_among_many_bits_from_parities_alone(source, n, error):
    rng = np.random.default_rng(0)
    rows = source(6000, n, rng)
    found = worst(TrainedIndependent(frequencies=rows.mean(axis=0)), None, rows, rng)
    assert list(found.pattern) == [3, n // 2, n - 2]
    assert found.value == pytest.approx(error, abs=4 * found.se)
    assert found.value > 3 * found.floor
    assert found.blocks.mean() == pytest.approx(found.value)


@pytest.mark.parametrize(("drawn", "chance"), [(False, 0.4), (True, 0.4), (True, 0.01)])
def test_a_perfect_model_seldom_passes_the_floor_of_its_worst_pattern(drawn, chance):
    rng, model = np.random.default_rng(1), TrainedIndependent(frequencies=np.full(6, chance))
    found = [
        worst(model, model.draw(256, rng) if drawn else None, model.draw(800, rng), rng)
        for _ in range(60)
    ]
    assert sum(each.value > each.floor for each in found) <= 8  # 3 expected, sd 1.7
    if chance > 0.1:
        assert 0.7 < np.mean([(each.value / each.se) ** 2 for each in found]) ** 0.5 < 1.3


def test_a_perfect_model_gives_the_classifier_a_half_within_its_error():
    rng, found = np.random.default_rng(2), []
    for seed in range(80):
        rows = Blobs(n=8, rows=700, seed=seed).load().rows
        found.append(classifier_accuracy(rows[:300], *parts(rows[300:], rng), rng))
    scores = np.array([(each.value - 0.5) / each.se for each in found])
    assert abs(scores.mean()) < 4 / np.sqrt(80)
    assert 0.7 < scores.std() < 1.3
    assert sum(each.value > each.floor for each in found) <= 10  # 4 expected, sd 1.9


@pytest.mark.parametrize(
    ("source", "best"),
    [
        (lambda rng: checksum(2000, 30, rng), 0.75),
        (lambda rng: Parity(n=30, rows=2000).load().rows, 0.75),
        (lambda rng: Cardinality(n=30, rows=2000).load().rows, 1 - 0.1445 / 2),
    ],
)
def test_the_classifier_reaches_the_best_accuracy_against_fair_bits(source, best):
    rng = np.random.default_rng(3)
    found = classifier_accuracy(fair(1024, 30, rng), *parts(source(rng), rng), rng)
    assert found.value == pytest.approx(best, abs=4 * found.se)


@pytest.mark.parametrize("source", [Cardinality(n=9, weight=3), Parity(n=8)])
def test_a_rule_counts_its_strings_and_its_data_is_uniform_on_them(source):
    valid = source.obeyed_by(bits_of(np.arange(2**source.n), source.n))
    assert valid.sum() == source.valid_strings
    shares = type(source)(**vars(source) | {"rows": 20_000}).load().histogram()
    expected = valid / valid.sum()
    assert (abs(shares - expected) <= 4.5 * np.sqrt(expected / 20_000)).all()


def test_validity_and_coverage_count_only_what_was_not_seen():
    seen = Bits.of([[0, 0, 0], [0, 1, 1]])
    draws = np.array([[0, 0, 0], [1, 1, 0], [1, 1, 0], [1, 0, 0]])
    scores = generalisation(draws, seen, Parity(n=3))
    assert (scores["validity"], scores["coverage"]) == (2 / 3, 1 / 2)
    assert "validity" not in generalisation(seen.rows, seen, Parity(n=3))
    assert not generalisation(draws, Parity(n=3).load(), Parity(n=3))


@pytest.mark.parametrize("n", [14, 2000])
def test_an_exact_sampler_has_the_exact_coverage(n):
    seen, draws = (Cardinality(n=n, seed=seed, rows=1500).load() for seed in (0, 1))
    scores = generalisation(draws.rows, seen, Cardinality(n=n))
    assert scores["validity"] == 1
    assert abs(scores["coverage"] - scores["coverage_exact"]) <= 4 * scores["coverage_se"]
