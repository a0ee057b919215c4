"""Amplitude encoding: a circuit whose measurements follow a given distribution."""

import numpy as np
from numpy.typing import ArrayLike

from bornbench.circuits.circuit import Circuit, MultiplexedRY
from bornbench.errors import InputError
from bornbench.mrf.model import MRF


def prepare_state(probabilities: ArrayLike) -> Circuit:
    """Amplitude encoding by multiplexed rotations (Grover and Rudolph 2002; Möttönen et al. 2005).

    Each qubit is rotated by its conditional probability given the qubits below it.

    Args:
        probabilities: 2^n weights, by state index. They need not sum to 1.

    Returns:
        The circuit that prepares the sum of sqrt(P(x)) |x>, with 2^n - 2 CX gates.
    """
    mass = np.asarray(probabilities, dtype=np.float64)
    n = mass.size.bit_length() - 1
    if n < 1 or mass.shape != (2**n,) or not (mass.min() >= 0 and 0 < mass.sum() < np.inf):
        raise InputError("A state needs 2^n probabilities: finite, not negative and not all zero.")
    gates = []
    for target in reversed(range(n)):
        zero, one = mass.reshape(2, -1)
        gates.append(MultiplexedRY(target, 2 * np.arctan2(np.sqrt(one), np.sqrt(zero))))
        mass = zero + one
    return Circuit(n, gates[::-1])


def require_binary(model: MRF) -> None:
    """Refuse a model whose variables do not fit qubits."""
    if not model.is_binary:
        variable = int(np.argmax(model.cardinalities != 2))
        raise InputError(
            f"A qubit holds 2 states, but variable {model.name(variable)} has "
            f"{model.cardinalities[variable]}. "
            "Use a binary model, or a classical method."
        )
