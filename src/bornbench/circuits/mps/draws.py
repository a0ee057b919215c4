"""Batched draws from a real matrix product state, given as (left, 2, right) tensors."""

from collections.abc import Callable, Sequence

import numpy as np

from bornbench.errors import InputError, require_at_least
from bornbench.kernels.branches import take_branches

_BATCH_ENTRIES = 2**15  # walks times bond: their vectors stay in cache


def right_canonical(tensors: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The same state with norm 1, in which each tensor's (2, right) slices are orthonormal."""
    canonical, carry = [], np.ones((1, 1))
    for tensor in reversed(tensors):
        if np.iscomplexobj(tensor):
            raise InputError("The tensors of an MPS must be real.")
        rows, rest = np.linalg.qr((tensor @ carry).reshape(len(tensor), -1).T)
        if not 0 < (size := np.abs(rest).max()) < np.inf:
            raise InputError("The MPS is zero or not finite, so it has no distribution.")
        canonical.append(np.ascontiguousarray(rows.T).reshape(-1, 2, carry.shape[1]))
        carry = rest.T / size
    canonical[-1] *= np.sign(carry.item())
    return canonical[::-1]


def draw_canonical(
    tensors: Sequence[np.ndarray], count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draws from right-canonical tensors, and the log probability of each."""
    require_at_least(0, count=count)
    return _walk(tensors, count, lambda site, rows: rng.random(rows.stop - rows.start))


def likely_bits(tensors: Sequence[np.ndarray], count: int, rng: np.random.Generator) -> np.ndarray:
    """The most probable of `count` draws and of the walk that always takes the likelier branch."""
    greedy = _walk(tensors, 1, lambda site, rows: np.full(1, 0.5))
    bits, logs = map(np.concatenate, zip(greedy, draw_canonical(tensors, count, rng), strict=True))
    return bits[logs.argmax()]


def log_probabilities(tensors: Sequence[np.ndarray], bits: np.ndarray) -> np.ndarray:
    """The log probability of each row of bits, under right-canonical tensors."""
    # Thresholds outside 0 to 1 force the branch.
    return _walk(tensors, len(bits), lambda site, rows: 2.0 - 3.0 * bits[rows, site])[1]


def _walk(
    tensors: Sequence[np.ndarray], count: int, thresholds: Callable[[int, slice], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    bits, logs = np.empty((count, len(tensors)), np.uint8), np.zeros(count)
    batch = max(256, _BATCH_ENTRIES // max(map(len, tensors)))
    for start in range(0, count, batch):
        size = min(batch, count - start)
        rows = slice(start, start + size)
        vectors, chances = np.ones((size, 1)), np.empty(size)
        columns = np.empty((len(tensors), size), np.uint8)
        with np.errstate(divide="ignore"):
            for site, tensor in enumerate(tensors):
                branches = vectors @ tensor.reshape(len(tensor), -1)
                if vectors.shape[1] != tensor.shape[2]:
                    vectors = np.empty((size, tensor.shape[2]))
                take_branches(branches, thresholds(site, rows), columns[site], chances, vectors)
                logs[rows] += np.log(chances)
        bits[rows] = columns.T
    return bits, logs
