"""Some frames of a series, made ready for a codec."""

import numpy as np

from bornbench.errors import InputError
from bornbench.fields.series import FieldSeries
from bornbench.fields.spurious import spurious_cells


def snapshots(
    series: FieldSeries, frames: np.ndarray, shape: tuple[int, int], mask_spurious: bool
) -> tuple[np.ndarray, int]:
    """Those frames on a grid of that shape, and how many spurious cells were masked in them."""
    part, masked = FieldSeries(series.values[frames], series.x, series.y), 0
    if mask_spurious:
        # Before resampling smears a spike, and each frame alone so that none informs another.
        for frame in filter(lambda frame: np.isfinite(frame).any(), part.values):
            spurious = spurious_cells(frame)
            frame[spurious] = np.nan
            masked += int(spurious.sum())
    values = part.resampled(*shape).values
    if (empty := np.isnan(values).all(axis=(1, 2))).any():
        raise InputError(
            f"Frame {frames[empty][0]} is too heavily masked to fill one cell of the grid. "
            "Leave it out, or raise experiment.x_bits and experiment.y_bits."
        )
    return values, masked
