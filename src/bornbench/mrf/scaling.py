"""A model's tables relative to their peaks, so that they can leave log space."""

import numpy as np

from bornbench.mrf.model import MRF


def factor_peaks(model: MRF) -> np.ndarray:
    """The largest entry of each factor's log table."""
    return np.maximum.reduceat(model.log_tables, model.table_offsets[:-1])


def scaled_tables(model: MRF) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each log table's peak, the tables less their peaks, and the least finite entry of each."""
    peaks = factor_peaks(model)
    scaled = model.log_tables - np.repeat(peaks, np.diff(model.table_offsets))
    finite = np.where(scaled > -np.inf, scaled, 0.0)
    return peaks, scaled, np.minimum.reduceat(finite, model.table_offsets[:-1])
