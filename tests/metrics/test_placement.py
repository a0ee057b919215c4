from itertools import permutations, product

import numpy as np
import pytest

from bornbench.data import Bits
from bornbench.metrics import map_nulls
from bornbench.metrics.placement import explanation, place, verdict

MEANS = {
    "uniform": lambda n, rng: 0.5,
    "biased": lambda n, rng: rng.random(n),
    "sparse": lambda n, rng: 0.01,
    "constant": lambda n, rng: rng.choice([0, 1, 0.3], n),
}


def placed(rows, counts=None):
    return place(Bits.of(rows, counts), np.random.default_rng(1)).metrics


def clusters(n, shots, flips):
    rng = np.random.default_rng(0)
    return (rng.random((8, n)) < 0.5)[rng.integers(8, size=shots)] ^ (
        rng.random((shots, n)) < flips
    )


@pytest.mark.parametrize("means", MEANS)
def test_independent_bits_are_called_so(means):
    rng = np.random.default_rng(0)
    for n, shots in product([1, 3, 10, 70], [1, 2, 20, 300]):
        metrics = placed(rng.random((shots, n)) < MEANS[means](n, rng))
        assert verdict(metrics) == "like independent bits", (n, shots)
        assert np.isfinite(list(metrics.values())).all()


@pytest.mark.parametrize("shots", [10**6, 10**15])
def test_huge_counts_of_independent_bits_are_never_expanded(shots):
    cube = np.array(list(product([0, 1], repeat=8)))
    counts = np.random.default_rng(0).multinomial(shots, np.where(cube, 0.2, 0.8).prod(axis=1))
    assert verdict(placed(cube, counts)) == "like independent bits"


@pytest.mark.parametrize(("n", "shots", "flips"), [(8, 2000, 0.05), (40, 12_000, 0.02)])
def test_clusters_are_promising(n, shots, flips, monkeypatch):
    monkeypatch.setattr(map_nulls, "_ONE_WORD_SHOTS", 2000)
    assert verdict(placed(clusters(n, shots, flips))) == "structured beyond a tree"


def test_parity_is_promising_though_no_pair_is_dependent():
    rows = np.random.default_rng(0).integers(2, size=(3000, 8))
    rows[:, 0] = rows[:, 1:].sum(axis=1) % 2
    metrics = placed(rows)
    assert (metrics["promising"], metrics["pairs_dependent"]) == (1, 0)
    # Chance adds 1 / (2 ln 2) bits a state; the data has 128 states, and its tree 256.
    expected = 1 - 128 / (2 * np.log(2) * 3000)
    assert metrics["beyond_tree_bits"] == pytest.approx(expected, abs=3 * metrics["beyond_tree_se"])


@pytest.mark.parametrize(("n", "shots"), [(6, 300), (16, 5000), (30, 2000)])
def test_a_markov_chain_needs_only_a_tree(n, shots):
    flips = np.random.default_rng(n).random((shots, n)) < 0.1
    assert verdict(placed(flips.cumsum(axis=1) % 2)) == "a tree would do"


def test_distinct_rows_get_no_verdict_on_cci():
    metrics = placed(clusters(100, 300, 0.1))
    assert "cci_verdict" not in metrics
    assert verdict(metrics) == "structured; too few rows for CCI"
    assert "too few rows for CCI: 300 of 300 are distinct" in explanation(metrics)


def test_the_closed_form_matches_enumeration():
    columns = [set(permutations([1] * ones + [-1] * (4 - ones))) for ones in (1, 2, 4, 3)]
    power = np.zeros(5)
    for spins in map(np.array, product(*columns)):
        for subset in product([False, True], repeat=4):
            power[sum(subset)] += spins[list(subset)].prod(axis=0).mean() ** 2
    closed_form = map_nulls.null_spectrum(np.array([1, 2, 4, 3]) / 4, 4)
    assert closed_form == pytest.approx(power / power.sum())


@pytest.mark.parametrize("shots", [10, 5000])
def test_shuffling_keeps_the_means(shots):
    bits = Bits.of(clusters(9, shots, 0.1))
    draw = map_nulls.shuffled(bits, np.random.default_rng(0))
    assert (draw.total, draw.means.tolist()) == (shots, bits.means.tolist())


@pytest.mark.parametrize("mean", [0.5, 0.2])
def test_the_null_of_a_large_file_matches_a_full_simulation(mean, monkeypatch):
    rows = np.random.default_rng(0).random((5000, 22)) < mean
    simulated = placed(rows)
    monkeypatch.setattr(map_nulls, "_ONE_WORD_SHOTS", 500)
    approximate = placed(rows)
    assert (simulated["null_shots"], approximate["null_shots"]) == (5000, 500)
    for name in "qcli", "cci":
        spread = simulated[f"{name}_null_sd"]
        assert approximate[f"{name}_null"] == pytest.approx(simulated[f"{name}_null"], abs=spread)
        assert 1 / 3 < approximate[f"{name}_null_sd"] / spread < 3


def test_a_test_without_power_does_not_vouch_for_a_tree():
    rng = np.random.default_rng(0)
    fair = rng.integers(2, size=(1000, 12))
    chain = (rng.random((2500, 28)) < 0.12).cumsum(axis=1) % 2
    for rows in (
        np.c_[fair, fair.sum(axis=1) % 2],
        np.c_[chain, chain[:, [0, 13, 27]].sum(axis=1) % 2],
        clusters(16, 100, 0.05),
    ):
        metrics = placed(rows)
        assert verdict(metrics) == "structured; too few rows to tell whether a tree would do"
        assert "fits" not in explanation(metrics)


@pytest.mark.parametrize("n", [6, 8])
def test_equal_counts_of_all_states_are_independent_bits(n):
    cube = list(product([0, 1], repeat=n))
    assert verdict(placed(cube, [40] * 2**n)) == "like independent bits"
