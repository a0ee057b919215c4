"""What mean field and belief propagation return."""

from dataclasses import dataclass

import numpy as np

from bornbench.mrf.model import MRF, require_size


@dataclass(frozen=True)
class Approximation:
    """`marginals[variable, state]`, an estimate of ln Z, and the change made by each iteration."""

    marginals: np.ndarray
    log_z: float
    converged: bool
    residuals: list[float]


def state_mask(model: MRF) -> np.ndarray:
    """Which entries of a padded (variable, state) array are real states."""
    most = int(model.cardinalities.max())
    require_size(model.n, model.n * most)
    return np.arange(most) < model.cardinalities[:, None]


def contraction_room(model: MRF) -> int:
    """The entries of work space that summing out any one factor needs."""
    return int(max(np.diff(model.table_offsets).max(initial=1), model.cardinalities.max()))
