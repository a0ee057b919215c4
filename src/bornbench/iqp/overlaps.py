"""Finding the gates that share two or more qubits with a mask, without visiting the others."""

from typing import NamedTuple

import numpy as np

from bornbench.errors import InputError
from bornbench.iqp.gates import GateSet

MAX_GATE_PAIRS = 2**25
MAX_MASK_ORDER = 1024


class MaskOverlaps(NamedTuple):
    """Pairs of a mask and a gate that share two or more qubits, and how many they share."""

    masks: np.ndarray
    gates: np.ndarray
    sizes: np.ndarray

    @property
    def surplus(self) -> np.ndarray:
        """How many times too often a sum over the mask's qubits counts the gate."""
        return self.sizes - self.sizes % 2


class PairIndex:
    """The gates, filed under each pair of their qubits."""

    def __init__(self, gates: GateSet) -> None:
        if (pairs := int(np.sum(gates.weights * (gates.weights - 1)) // 2)) > MAX_GATE_PAIRS:
            raise InputError(
                f"The gates hold {pairs:,} pairs of qubits, and the estimator takes up to "
                f"{MAX_GATE_PAIRS:,}. Use fewer gates, or lower max_weight."
            )
        owners, columns = np.nonzero(gates.subsets >= 0)
        holders, codes = _pairs(owners, gates.subsets[owners, columns], gates.n)
        order = np.argsort(codes, kind="stable")
        self._gates, self._codes, self._holders = gates, codes[order], holders[order]
        self._crowd = int(np.unique(codes, return_counts=True)[1].max(initial=1))

    def most_overlaps(self, order: int) -> int:
        """A bound on the work for one mask of so many qubits."""
        if order > MAX_MASK_ORDER:
            raise InputError(
                f"The estimator takes masks of up to {MAX_MASK_ORDER:,} bits, not {order:,}. "
                "Use wider bandwidths."
            )
        return self._crowd * order * (order - 1) // 2

    def overlaps(self, owners: np.ndarray, qubits: np.ndarray) -> MaskOverlaps:
        """Of masks given as `np.nonzero` of their rows."""
        masks, codes = _pairs(owners, qubits, self._gates.n)
        first = np.searchsorted(self._codes, codes)
        counts = np.searchsorted(self._codes, codes, side="right") - first
        found = np.repeat(masks, counts) * len(self._gates) + self._holders[_ranges(first, counts)]
        found, times = np.unique(found, return_counts=True)
        sizes = np.rint((1 + np.sqrt(1 + 8 * times)) / 2)  # k shared qubits are k(k - 1)/2 pairs
        return MaskOverlaps(*np.divmod(found, len(self._gates)), sizes)


def _ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)


def _pairs(owners: np.ndarray, qubits: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Each two qubits of one owner, as that owner and the code n x lower + upper."""
    following = np.arange(1, len(owners) + 1)
    later = np.cumsum(np.bincount(owners))[owners] - following
    return np.repeat(owners, later), np.repeat(qubits * n, later) + qubits[
        _ranges(following, later)
    ]
