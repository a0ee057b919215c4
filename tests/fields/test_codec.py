import logging

import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.fields import Codec, FieldSeries

Y, X = np.mgrid[:64, :64]
WAVES = np.stack([2 + np.sin(X / 5 + t) * np.cos(Y / 7) for t in range(11)])


def test_the_bit_layout():
    assert Codec(0, 1, 2, 3, 2).encode(1, 6, 2).tolist() == [1, 0, 0, 1, 1, 0, 1]
    assert Codec(0, 1, 2, 3, 2).index(1, 6, 2) == 0b10_110_01
    assert Codec(0, 1, 2, 3, 2, gray=True).index(2, 6, 3) == 0b10_101_11


@pytest.mark.parametrize("gray", [False, True])
def test_points_and_states_correspond(gray):
    codec = Codec(0, 1, 9, 2, 3, gray)
    states = np.arange(2**14)
    np.testing.assert_array_equal(codec.index(*codec.point(states)), states)
    np.testing.assert_array_equal(
        codec.point(codec.state_table()), np.mgrid[:4, :512, :8][[1, 0, 2]]
    )
    rows = codec.encode(np.arange(512), 1, 5)
    np.testing.assert_array_equal(codec.decode(rows)[0], np.arange(512))
    assert ((rows[1:] != rows[:-1]).sum(1) == 1).all() == gray


@pytest.mark.parametrize("bits", [1, 6, 12])
def test_values_come_back_within_half_a_bin(bits):
    codec, values = Codec(-3, 5, value_bits=bits), np.linspace(-3, 5, 10_001)
    assert abs(codec.value(codec.level(values)) - values).max() == pytest.approx(4 / 2**bits)
    assert codec.level([-9, 9, np.nan]).tolist() == [0, 2**bits - 1, -1]
    assert np.isnan(codec.quantised(np.nan))


def test_points_follow_the_distribution_of_valid_cells():
    codec, field = Codec(0, 4, 1, 1, 2), [[0.5, np.nan], [3.5, 1.5]]
    expected = np.zeros(16)
    expected[[0b00_0_0, 0b11_1_0, 0b01_1_1]] = 1 / 3
    points = codec.points(field, 10_000, np.random.default_rng(0))
    assert points.total == 10_000
    np.testing.assert_allclose(points.histogram(), expected, atol=4 * np.sqrt(2 / 9 / 10_000))


@pytest.mark.parametrize(
    "clean",
    [
        WAVES,
        np.exp(3 * WAVES),
        np.exp(-((X - 20) ** 2 + (Y - 31.5) ** 2) / 8),
        np.random.default_rng(0).normal(size=(11, 64, 64)),
        np.hypot(*np.random.default_rng(0).normal(size=(2, 11, 64, 64))),
        np.where(X < 30, np.nan, WAVES),
        (X < 3) & (Y < 3),
    ],
)
def test_a_clean_range_is_not_cut(clean):
    codec = Codec.fit(clean)
    assert (codec.low, codec.high) == (np.nanmin(clean), np.nanmax(clean))


@pytest.mark.parametrize("size", [32, 64, 150])
@pytest.mark.parametrize("patch, wild", [(1, 1e4), (1, -9999), (4, 1e6)])
def test_spurious_values_are_clipped_and_reported(size, patch, wild, caplog):
    values = FieldSeries(WAVES).resampled(size, size).values
    values[3, 9 : 9 + patch, 9 : 9 + patch] = wild
    with caplog.at_level(logging.INFO):
        codec = Codec.fit(FieldSeries(values).resampled(64, 64).values)
    assert (codec.low, codec.high) == pytest.approx((1, 3), abs=0.05)
    assert "clips" in caplog.text


def test_scattered_spikes_of_every_size_cost_about_a_bit():
    values, rng = WAVES.copy(), np.random.default_rng(0)
    values.flat[rng.choice(values.size, 500)] = rng.uniform(0, 50, 500)
    assert Codec.fit(values).high < 5.01


@pytest.mark.parametrize("fields", [np.ones((2, 4, 4)), np.full((2, 4, 4), np.nan)])
def test_empty_fields_are_refused(fields):
    with pytest.raises(InputError, match="training snapshots"):
        Codec.fit(fields)
