import numpy as np
import pytest

from bornbench.data.bits import Bits
from bornbench.metrics.copying import check_copying, copy_rate


def blobs(n, rng, noise=0.05):
    centres = rng.integers(2, size=(8, n), dtype=np.uint8)
    return lambda count, noise=noise: flipped(rng.choice(centres, count), noise, rng)


def flipped(rows, share, rng):
    return rows ^ (rng.random(rows.shape) < share)


def is_copy(draws, train, held_out):
    return check_copying(*map(Bits.of, (draws, train, held_out)), np.random.default_rng(0)).copied


@pytest.mark.parametrize(("n", "rows"), [(5, 40), (64, 40), (130, 40), (40, 1500), (70, 1500)])
def test_the_rate_is_that_of_a_plain_search(n, rows):
    rng = np.random.default_rng(n)
    train = blobs(n, rng)(rows, 0.05 if rows < 100 else 0.12)
    draws = flipped(rng.choice(train, 300), 0.06, rng)
    distances = np.sort((draws[:, None] != np.unique(train, axis=0)).sum(axis=2), axis=1)
    expected = np.mean(2 * distances[:, 0] < distances[:, 1])
    assert 0 < expected < 1
    assert copy_rate(Bits.of(draws), Bits.of(train), rng) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("n", "share", "flips"),
    [(16, 1, 0), (16, 1, 0.01), (200, 1, 0), (200, 1, 0.02), (200, 0.1, 0), (200, 0.1, 0.02)],
)
def test_a_replayer_is_a_copy_even_with_noise_or_part_of_the_time(n, share, flips):
    rng = np.random.default_rng(0)
    source = blobs(n, rng)
    train, count = source(3500), int(share * 2048)
    draws = np.r_[flipped(rng.choice(train, count), flips, rng), source(2048 - count)]
    assert is_copy(draws, train, source(500))


def test_a_model_that_replays_one_wide_row_is_a_copy():
    source = blobs(200, np.random.default_rng(0))
    train = source(700)
    assert is_copy(np.repeat(train[:1], 2048, axis=0), train, source(100))


@pytest.mark.parametrize("noise", [0, 0.02, 0.1])
def test_a_model_that_is_only_too_sharp_or_too_blurred_is_no_copy(noise):
    source = blobs(16, np.random.default_rng(0))
    assert not is_copy(source(30_000, noise), source(7000), source(1000))


def test_a_thousand_sound_models_raise_no_alarm():
    rng = np.random.default_rng(0)
    for _ in range(1000):
        source = blobs(rng.choice([2, 8, 16, 24, 40, 70]), rng, rng.choice([0.01, 0.05, 0.2]))
        held = rng.choice([10, 30, 100])
        assert not is_copy(source(512), source(7 * held), source(held))


def test_many_rows_are_checked_on_a_sample_in_any_order(monkeypatch):
    monkeypatch.setattr("bornbench.metrics.copying._WORDS_COMPARED", 1)
    source = blobs(100, np.random.default_rng(0), noise=0.2)
    train = source(2000)
    draws = np.r_[train, source(6000)]
    first, second = (
        copy_rate(Bits.of(rows), Bits.of(train), np.random.default_rng(0))
        for rows in (draws, draws[::-1])
    )
    assert first == second == pytest.approx(0.25, abs=4 * (0.25 * 0.75 / 2048) ** 0.5)
