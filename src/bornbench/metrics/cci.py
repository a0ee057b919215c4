"""CCI: the share of the total correlation of bitstrings that their best tree leaves out."""

from dataclasses import dataclass

import numpy as np

from bornbench.data.bits import Bits
from bornbench.errors import InputError

MAX_BITS = 8192
ROUNDING_BITS = 1e-12  # differences of entropies below this are rounding
_BLOCK_CELLS = 2**16
_CHUNK_CELLS = 2**23


@dataclass(frozen=True, eq=False)
class ChowLiuTree:
    """Entropies and information are in bits, from the rows' frequencies without smoothing."""

    mutual_information: np.ndarray  # (n, n), with a zero diagonal
    edges: np.ndarray  # (n - 1, 2) of parent and child; the root is bit 0, and parents come first
    total_correlation: float

    @property
    def information(self) -> float:
        return float(self.mutual_information[*self.edges.T].sum())

    @property
    def cci(self) -> float:
        return share_left_out(self.information, self.total_correlation)


def cci(bits: Bits) -> float:
    """The share of the total correlation that the Chow-Liu tree leaves out, from 0 to 1."""
    return chow_liu_tree(bits).cci


def share_left_out(tree_information: float, total_correlation: float) -> float:
    """CCI from its two terms, and 0 where there is no correlation."""
    if total_correlation < ROUNDING_BITS:
        return 0.0
    return max(0.0, 1 - tree_information / total_correlation)


def chow_liu_tree(bits: Bits) -> ChowLiuTree:
    """The spanning tree of most mutual information (Chow and Liu 1968)."""
    bits = bits.distinct()
    information = mutual_information(bits)
    entropy = _entropy_terms(bits.counts / bits.total).sum()
    total_correlation = max(0.0, float(_bit_entropies(bits.means).sum() - entropy))
    return ChowLiuTree(information, _heaviest_spanning_tree(information), total_correlation)


def mutual_information(bits: Bits) -> np.ndarray:
    """In bits, for each pair of columns."""
    if bits.n > MAX_BITS:
        raise InputError(f"CCI takes rows of up to {MAX_BITS:,} bits, not {bits.n:,}. Keep fewer.")
    matrix = _both_one(bits)
    total, ones = bits.total, matrix.diagonal().copy()
    entropies = _bit_entropies(ones / total)
    height = max(1, _BLOCK_CELLS // bits.n)
    for start in range(0, bits.n, height):
        here = slice(start, start + height)
        both, first, second = matrix[here, start:], ones[here, None], ones[start:]
        cells = both, first - both, second - both, total - first - second + both
        joint = sum(_entropy_terms(cell / total) for cell in cells)
        own, other = entropies[here, None], entropies[start:]
        matrix[here, start:] = np.clip(own + other - joint, 0, np.minimum(own, other))
        matrix[start:, here] = matrix[here, start:].T
    np.fill_diagonal(matrix, 0)
    return matrix


def _both_one(bits: Bits) -> np.ndarray:
    """The number of shots in which bits i and j are both 1."""
    exact: type[np.floating] = np.float32 if bits.total <= 2**24 else np.float64
    counts = np.zeros((bits.n, bits.n))
    height = _CHUNK_CELLS // bits.n
    for start in range(0, len(bits.rows), height):
        rows = bits.rows[start : start + height].astype(exact)
        weights = bits.counts[start : start + height, None].astype(exact)
        # NumPy halves the work when both factors are the same array.
        counts += rows.T @ (rows if weights.max() == 1 else rows * weights)
    return counts


def _entropy_terms(shares: np.ndarray) -> np.ndarray:
    return -shares * np.log2(np.maximum(shares, 1e-300))


def _bit_entropies(means: np.ndarray) -> np.ndarray:
    return _entropy_terms(means) + _entropy_terms(1 - means)


def _heaviest_spanning_tree(weights: np.ndarray) -> np.ndarray:
    """Prim's algorithm. SciPy's sorts all n^2 edges, and reads a weight of 0 as no edge."""
    n = len(weights)
    edges = np.empty((n - 1, 2), np.int64)
    outside, best, parents = np.ones(n, bool), np.full(n, -1.0), np.zeros(n, np.int64)
    newest = 0
    for edge in edges:
        outside[newest], best[newest] = False, -np.inf
        closer = outside & (weights[newest] > best)
        best[closer], parents[closer] = weights[newest, closer], newest
        newest = int(best.argmax())
        edge[:] = parents[newest], newest
    return edges
