"""Scores of shots after their readout errors are undone (Bravyi et al., PRA 103, 042605)."""

import numpy as np

from bornbench.errors import InputError
from bornbench.metrics.distances import fidelity, total_variation

MAX_CORRECTED_BITS = 20
_LEAST_CONTRAST = 0.1


def corrected_marginals(ones: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Each bit's chance of 1, from its share of ones and `rates[bit, value]` of misreading."""
    return ((ones - rates[:, 0]) / _contrast(rates)).clip(0, 1)


def corrected_table(frequencies: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Invert each bit's readout, and take the distribution nearest to what that gives.

    Args:
        frequencies: Of the 2^n outcomes, with bit i as bit i of the index.
        rates: `rates[bit, value]` is the chance that this value is misread.

    Returns:
        Probabilities: an estimate of a distribution, and no draws from it.
    """
    quasi = np.array(frequencies, np.float64)
    for bit, contrast in enumerate(_contrast(rates)):
        zero, one = quasi.reshape(-1, 2, 2**bit).swapaxes(0, 1)
        moved = (rates[bit, 0] * zero - rates[bit, 1] * one) / contrast
        zero += moved
        one -= moved
    # Smolin, Gambetta and Smith, PRL 108, 070502. Qiskit's version loops over a dict.
    excess = np.cumsum(np.sort(quasi)[::-1]) - quasi.sum()
    return (quasi - (excess / np.arange(1, len(quasi) + 1)).max()).clip(min=0)


def corrected_distances(
    frequencies: np.ndarray, rates: np.ndarray, target: np.ndarray
) -> dict[str, float]:
    """`fidelity` and `tv` of the corrected table. Mass that `frequencies` lack counts as wrong."""
    table = corrected_table(frequencies, rates)
    lost = max(0, 1 - table.sum())
    return {"fidelity": fidelity(table, target), "tv": total_variation(table, target) + lost / 2}


def _contrast(rates: np.ndarray) -> np.ndarray:
    contrast = 1 - rates.sum(axis=1)
    if (np.abs(contrast) < _LEAST_CONTRAST).any():
        raise InputError("A qubit reads almost at random, so its readout cannot be corrected.")
    return contrast
