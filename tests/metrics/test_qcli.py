from math import comb

import numpy as np
import pytest
from scipy.linalg import hadamard
from scipy.spatial.distance import cdist
from scipy.stats import binom, entropy

from bornbench.data import Bits
from bornbench.data.files import read_bits
from bornbench.errors import InputError
from bornbench.kernels.krawtchouk import add_krawtchouk
from bornbench.metrics.qcli import (
    distance_histogram,
    order_shares,
    order_spectrum,
    qcli,
    shares_from_distances,
)


def weighted(n, rows, seed):
    rng = np.random.default_rng(seed)
    return Bits.of(rng.random((rows, n)) < rng.random(n), rng.geometric(0.5, rows))


@pytest.mark.parametrize("n", [1, 2, 5, 8, 9])
@pytest.mark.parametrize("rows", [1, 7, 600])
def test_both_routes_match_the_definition(n, rows):
    bits = weighted(n, rows, n)
    power = (hadamard(2**n)[:, bits.rows @ 2 ** np.arange(n)] @ bits.counts) ** 2.0
    shares = np.bincount([s.bit_count() for s in range(2**n)], power) / power.sum()
    assert order_shares(power) == pytest.approx(shares, abs=1e-13)
    assert order_spectrum(bits) == pytest.approx(shares, abs=1e-13)
    assert shares_from_distances(distance_histogram(bits)) == pytest.approx(shares, abs=1e-13)
    both = np.array([shares, binom.pmf(range(n + 1), n, 0.5)])
    expected = entropy(both.mean(axis=0), base=2) - entropy(both.T, base=2).mean()
    assert qcli(bits) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("n", [3, 62, 64, 65, 200])
@pytest.mark.parametrize("rows", [3, 9, 1100])
def test_distances_match_scipy(n, rows):
    bits = weighted(n, rows, rows)
    bits.rows[1] = 1 - bits.rows[0]
    distances = cdist(bits.rows, bits.rows, "cityblock").astype(int)
    expected = np.bincount(distances.ravel(), np.outer(bits.counts, bits.counts).ravel())
    assert np.array_equal(distance_histogram(bits), expected)


@pytest.mark.parametrize("n", [63, 784, 8192])
def test_krawtchouk_values_match_exact_integers(n):
    distances = np.array([0, 1, 2, 7, 30, n - 30, n - 1, n])
    table = np.zeros((len(distances), n + 1))
    for d, sums in zip(distances, table, strict=True):
        add_krawtchouk(np.eye(1, n + 1, d)[0], sums)
    for k in 1, 3, n // 5, n // 2 - 1, n // 2, n // 2 + 1, n - 3:
        for d, value in zip(distances.tolist(), table[:, k], strict=True):
            terms = range(max(0, k - n + d), min(d, k) + 1)
            exact = sum((-1) ** j * comb(d, j) * comb(n - d, k - j) for j in terms)
            assert value == pytest.approx(exact / comb(n, k), abs=1e-12)


@pytest.mark.parametrize("n", [10, 301, 3000])
def test_a_cat_state_has_power_at_even_orders_only(n):
    assert qcli(Bits.of([[0] * n, [1] * n])) == pytest.approx(1.5 - 0.75 * np.log2(3), abs=1e-12)


def test_counts_are_weights():
    bits = weighted(30, 50, 0)
    assert qcli(bits) == pytest.approx(qcli(Bits.of(np.repeat(bits.rows, bits.counts, axis=0))))
    assert qcli(bits) == pytest.approx(qcli(Bits.of(bits.rows, bits.counts * 10**12)))


def test_limits(monkeypatch):
    with pytest.raises(InputError, match="up to 8,192 bits"):
        qcli(weighted(8193, 2, 0))
    monkeypatch.setattr("bornbench.metrics.qcli.MAX_WORD_PAIRS", 50)
    with pytest.raises(InputError, match="up to 10 distinct rows, not 11"):
        qcli(weighted(60, 11, 0))


def test_mnist_is_binomial_to_nine_places(public_data):
    assert 0 < qcli(read_bits(public_data / "bits/mnist_rand1k_28_thr50_z.npy")) < 1e-9
