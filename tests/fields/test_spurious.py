import numpy as np
import pytest

from bornbench.fields.spurious import spurious_cells

Y, X = np.mgrid[:64, :64]
WAVE = 2 + np.sin(X / 5) * np.cos(Y / 7)


@pytest.mark.parametrize("fill", [-9999, 9999, -99])
@pytest.mark.parametrize("columns", [2, 20, 60])
def test_a_fill_value_is_found_on_any_share_and_hides_no_spike(fill, columns):
    frame = np.where(columns > X, fill, WAVE)
    frame[30, 62] = 30
    np.testing.assert_array_equal(spurious_cells(frame), (columns > X) | (frame == 30))


def test_zeros_far_from_a_pressure_are_a_fill_value():
    np.testing.assert_array_equal(spurious_cells(np.where(X < 9, 0, 1e5 + WAVE)), X < 9)


@pytest.mark.parametrize(
    "frame",
    [
        np.where(X < 9, 0, 1e-3 * WAVE),
        np.where(X < 9, 0, 20 + WAVE),
        np.where(X < 9, np.nan, WAVE),
        WAVE.clip(1.5, 2.5),
        WAVE.round(),
        1.0 * (X < 9),
        np.ones((4, 4)),
        np.exp(-((X - 20) ** 2 + (Y - 31.5) ** 2) / 8),
        np.random.default_rng(0).normal(size=(64, 64)),
    ],
)
def test_walls_plateaus_and_noise_are_real(frame):
    assert not spurious_cells(frame).any()
