"""Whether a matrix product state can hold an IQP circuit, from its gates alone."""

import numpy as np

from bornbench.backends import Backend, Native
from bornbench.backends.base import LocalMps
from bornbench.errors import InputError
from bornbench.iqp.gates import GateSet

MAX_BOND_BITS = 8


def bond_bits(gates: GateSet) -> int:
    """No bond exceeds 2 to this power, whatever the angles.

    The gates are diagonal, so a cut's rank at most doubles for each gate across it, and for each
    qubit on one side that those gates touch.
    """
    n, subsets = gates.n, gates.subsets[gates.weights > 1]
    if not len(subsets):
        return 0
    first, last = subsets[:, 0], subsets.max(axis=1)
    qubits, lowest, highest = np.arange(n), np.arange(n), np.arange(n)
    for column in subsets.T:
        used = column >= 0
        np.minimum.at(lowest, column[used], first[used])
        np.maximum.at(highest, column[used], last[used])
    spans = (first, last), (qubits, highest), (lowest, qubits)
    across = [
        np.cumsum(np.bincount(a, minlength=n) - np.bincount(b, minlength=n)) for a, b in spans
    ]
    return int(np.min(across, axis=0).max())


def require_bond(gates: GateSet, backend: Backend) -> None:
    """Refuse gates that an exact MPS back end might not hold."""
    if not isinstance(backend, LocalMps) or backend.max_bond is not None:
        return
    if (bits := bond_bits(gates)) > MAX_BOND_BITS:
        scored = "" if gates.n <= Native.max_qubits else ", which scores it without sampling"
        raise InputError(
            f"These gates can need a bond of 2^{bits}, and an exact MPS of an IQP circuit is held "
            f"to {2**MAX_BOND_BITS}. Use backend=native{scored}; or model=iqp_graph on a narrow "
            "graph; or set backend.max_bond to accept an approximation."
        )
