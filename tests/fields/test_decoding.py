import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.fields.codec import Codec
from bornbench.fields.decoding import decode

RULES = "mean", "mode", "peak"
CODEC = Codec(-1, 1, 5, 4, 6)
Y, X = np.mgrid[:16, :32]
WAVE = 0.9 * np.sin(X / 5) * np.cos(Y / 4)


def shots(field, codec, on_field, stray, seed=0):
    """So many shots a cell on the field, and so many spread over the lower half of the levels."""
    rates = np.zeros(1 << codec.n)
    y, x = np.nonzero(np.isfinite(field))
    rates[codec.index(x, y, codec.level(field)[y, x])] = on_field
    rates[codec.state_table()[..., : codec.n_levels // 2]] += 2 * stray / codec.n_levels
    return np.random.default_rng(seed).poisson(rates)


def error_in_levels(decoded, field):
    return np.sqrt(np.nanmean((decoded - field) ** 2)) / CODEC.bin_width


@pytest.mark.parametrize("gray", [False, True])
@pytest.mark.parametrize("rule", RULES)
def test_clean_shots_give_back_even_a_rough_field(rule, gray):
    codec = Codec(-1, 1, 3, 4, 5, gray)
    field = np.random.default_rng(0).uniform(-0.9, 1, codec.shape)
    decoded = decode(shots(field, codec, 500, 0), codec, rule)
    np.testing.assert_allclose(decoded, codec.quantised(field), atol=codec.bin_width / 100)


def test_mean_and_mode_by_hand():
    codec = Codec(0, 8, 1, 1, 3)
    counts = np.zeros(2**codec.n)
    counts[codec.state_table()] = [2, 0, 0, 0, 0, 2, 1, 1]
    assert decode(counts, codec, "mean") == pytest.approx(np.full((2, 2), 23 / 6 + 0.5))
    assert (decode(counts, codec, "mode") == 5.5).all()  # of the tied levels, the nearer


@pytest.mark.parametrize("seed", range(3))
def test_the_peak_rule_sees_through_a_background(seed):
    counts = shots(WAVE, CODEC, 9, 9, seed)
    errors = {rule: error_in_levels(decode(counts, CODEC, rule), WAVE) for rule in RULES}
    assert errors["peak"] < 0.5
    assert errors["mean"] > 5


def test_cells_with_few_shots_pool_them():
    assert error_in_levels(decode(shots(WAVE, CODEC, 2, 1.5), CODEC, "peak"), WAVE) < 3


def test_a_masked_patch_and_the_all_zero_shots_leave_the_rest_alone():
    field = np.where((X > 20) & (Y > 6), np.nan, WAVE)
    counts = shots(field, CODEC, 12, 6)
    counts[0] += counts.sum()
    assert error_in_levels(decode(counts, CODEC, "peak"), field) < 0.5


@pytest.mark.parametrize("state", [0, 777])
@pytest.mark.parametrize("rule", RULES)
def test_one_shot_fills_every_cell(rule, state):
    decoded = decode(np.arange(2**CODEC.n) == state, CODEC, rule)
    np.testing.assert_allclose(decoded, CODEC.value(CODEC.point(state)[2]))


@pytest.mark.parametrize("counts", [np.ones(5), np.zeros(2**15), np.full(2**15, np.nan)])
def test_bad_counts_are_refused(counts):
    with pytest.raises(InputError, match="2\\^15 counts"):
        decode(counts, CODEC)


def test_bad_rules_are_refused():
    with pytest.raises(InputError, match="mean, mode, peak"):
        decode(np.ones(2**15), CODEC, "median")
    with pytest.raises(InputError, match="up to 10 value_bits"):
        decode(np.ones(2**13), Codec(0, 1, 1, 1, 11), "peak")
