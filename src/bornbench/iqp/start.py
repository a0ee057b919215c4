"""Angles to start training from (Recio-Armengol, Ahmed and Bowles, arXiv:2503.02934)."""

import numpy as np

from bornbench.dataset import Dataset
from bornbench.iqp.gates import GateSet

_CHUNK_CELLS = 2**22
_MATRIX_GAIN = 64


def start_from_data(
    gates: GateSet, data: Dataset, rng: np.random.Generator, scale: float = 0.5, noise: float = 0.1
) -> np.ndarray:
    """Angles to start training from (Recio-Armengol, Ahmed and Bowles, arXiv:2503.02934).

    Scale and noise are cut back where many gates would wash out a qubit's frequency.

    Args:
        gates: The circuit's gates.
        data: One-qubit angles give each bit its frequency here.
        rng: For the noise.
        scale: Two-qubit angles are this times the spins' covariance.
        noise: Added to all angles, since the gradient vanishes at an angle of 0.

    Returns:
        An angle for each gate.
    """
    gates.require_data(data)
    angles = np.zeros(len(gates))
    if len(pairs := np.flatnonzero(gates.weights == 2)):
        ends = gates.subsets[pairs, :2]
        covariances = _covariances(data, ends)
        strength = np.bincount(ends.ravel(), np.repeat(covariances**2, 2)).max()
        angles[pairs] = scale * covariances / np.sqrt(max(strength, 1))
    angles += rng.normal(0, noise / np.sqrt(gates.most_on_a_qubit), len(gates))
    singles = gates.weights == 1
    angles[singles] += np.arcsin(np.sqrt(data.means[gates.subsets[singles, :1].ravel()]))
    return angles


def _covariances(data: Dataset, ends: np.ndarray) -> np.ndarray:
    first, second = ends.T
    dense = len(ends) * _MATRIX_GAIN >= data.n**2
    step = max(1, _CHUNK_CELLS // (data.n if dense else len(ends)))
    both = np.zeros(len(ends))
    for start in range(0, len(data.rows), step):
        rows = data.rows[start : start + step].astype(np.float32)
        shares = (data.counts[start : start + step] / data.total).astype(np.float32)
        if dense:
            both += ((rows.T * shares) @ rows)[first, second]
        else:
            both += shares @ (rows[:, first] * rows[:, second])
    return 4 * (both - data.means[first] * data.means[second])
