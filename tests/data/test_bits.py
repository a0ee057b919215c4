from collections import Counter

import numpy as np
import pytest

from bornbench.data import Bits
from bornbench.errors import InputError


def tally(*parts):
    found = Counter()
    for bits in parts:
        for row, count in zip(bits.rows.tolist(), bits.counts.tolist(), strict=True):
            found[tuple(row)] += count
    return found


@pytest.mark.parametrize("n", [1, 7, 64, 65, 130])
def test_summaries_match_the_expanded_shots(n):
    rng = np.random.default_rng(n)
    rows = rng.integers(0, 2, (20, n))[rng.integers(20, size=60)]
    bits = Bits.of(np.asfortranarray(rows), rng.integers(0, 5, 60))
    shots = np.repeat(bits.rows, bits.counts, axis=0)
    assert (bits.total, bits.n) == shots.shape
    np.testing.assert_allclose(bits.means, shots.mean(axis=0))
    assert tally(bits.distinct()) == tally(bits)
    assert len(bits.distinct().rows) == len(tally(bits))
    for row, words in zip(bits.rows.tolist(), bits.packed().tolist(), strict=True):
        assert row == [words[i // 64] >> i % 64 & 1 for i in range(n)]


def test_the_histogram_has_column_i_as_bit_i():
    assert Bits.of([[1, -1], [1, 1]], [3, 1]).histogram().tolist() == [0, 0.75, 0, 0.25]
    with pytest.raises(InputError, match="limit"):
        Bits.of(np.ones((1, 40))).histogram()


@pytest.mark.parametrize("scale", [1000, 10**12])
def test_a_split_deals_shots_and_not_rows(scale):
    bits = Bits.of([[0, 0], [0, 1], [1, 1]], scale * np.array([1, 2, 7]))
    fractions = [0.6, 0.3, 0.1]
    parts = bits.split(fractions, np.random.default_rng(0))
    assert tally(*parts) == tally(bits)
    for part, fraction in zip(parts, fractions, strict=True):
        expected = fraction * bits.counts
        assert (abs(part.counts - expected) < 5 * np.sqrt(expected)).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Bits.of([[0, 1], [2, 1]]), "row 2, column 1"),
        (lambda: Bits.of([[0, 0], [1, -1]]), "row 2, column 2"),
        (lambda: Bits.of([[0, np.nan]]), "row 1, column 2"),
        (lambda: Bits.of([0, 1]), "shape"),
        (lambda: Bits.of([[0], [1]], [1, 0.5]), "row 2"),
        (lambda: Bits.of([[0], [1]], [0, 0]), "sum"),
        (lambda: Bits.of([[0]]).split([0.5, 0.5], np.random.default_rng(0)), "too few"),
        (lambda: Bits.of([[0]]).split([0.5, 0.4], np.random.default_rng(0)), "sum to 1"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
