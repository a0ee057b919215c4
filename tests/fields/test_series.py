import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.fields import FieldSeries

VALUES = np.random.default_rng(0).random((3, 12, 18), np.float32)


def test_the_same_size_changes_nothing():
    np.testing.assert_array_equal(FieldSeries(VALUES).resampled(12, 18).values, VALUES)


@pytest.mark.parametrize("height, width", [(4, 9), (5, 7), (1, 1)])
def test_going_down_averages_by_area(height, width):
    fine = VALUES.astype(float).repeat(height, 1).repeat(width, 2)
    expected = fine.reshape(3, height, 12, width, 18).mean((2, 4))
    np.testing.assert_allclose(FieldSeries(VALUES).resampled(height, width).values, expected, 1e-6)


def test_going_up_is_bilinear():
    from scipy.ndimage import zoom

    expected = zoom(VALUES, (1, 2.5, 3), order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(FieldSeries(VALUES).resampled(30, 54).values, expected, atol=1e-6)


def test_a_stretched_grid_is_resampled_in_space():
    y, x = np.sinh(np.linspace(-3, 3, 80)), np.linspace(0, 1, 8)
    new = FieldSeries((y[:, None] + 0 * x)[None], x, y).resampled(64, 8)
    assert np.ptp(np.diff(new.y)) < 1e-12
    np.testing.assert_allclose(new.values[0, 1:-1, 0], new.y[1:-1], atol=0.03)


def test_missing_cells_stay_in_their_place_and_frame():
    values = np.ones((2, 4, 4))
    values[0, 0, 0] = values[0, 2:, 2:] = np.nan
    values[0, 3, 3] = 1
    new = FieldSeries(values).resampled(2, 2).values
    np.testing.assert_array_equal(new, [[[1, 1], [1, np.nan]], [[1, 1], [1, 1]]])


@pytest.mark.parametrize("arguments", [(VALUES[0],), (VALUES, np.arange(18)[::-1]), (VALUES, [1])])
def test_bad_series_are_refused(arguments):
    with pytest.raises(InputError):
        FieldSeries(*arguments)
