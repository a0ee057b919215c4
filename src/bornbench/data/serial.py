"""Shots that are not independent of each other: a Markov chain's, or copies of one file."""

from dataclasses import dataclass

import numpy as np

from bornbench.data.bits import Bits
from bornbench.errors import require_at_least

_SIGMAS = 5
_MAX_BLOCKS = 16  # so few groups of rows are classes, not a chain
_MAX_CHAINS = 128  # whose rows take turns
_SCANNED_ROWS = 4096
_LEAST_ROWS = 32
_LEAST_COPIED_ROWS = 100  # fewer, with round counts, are a table of patterns made by hand


@dataclass(frozen=True, eq=False)
class Thinned:
    """`reason` says why `bits` has fewer shots than were given. It is empty if it has them all."""

    bits: Bits
    reason: str = ""


def independent_shots(bits: Bits, thin: int | None = None) -> Thinned:
    """The shots that can pass for independent. With `thin`, simply one row in so many."""
    if thin is not None:
        require_at_least(1, thin=thin)
        if thin == 1:
            return Thinned(bits)
        return Thinned(_every(bits, thin), f"1 row in {thin:,} is kept, as asked")
    reasons = []
    bits, copies = _one_copy(bits)
    if copies > 1:
        reasons.append(f"every count is a multiple of {copies:,}, as in a repeated file")
    if chains := _chains(bits):
        stride = _stride(bits.packed(), chains)
        bits = _every(bits, stride, chains)
        apart = "neighbouring rows" if chains == 1 else f"rows {chains} apart"
        reasons.append(f"{apart} are alike, as in a Markov chain, so 1 in {stride:,} is kept")
    return Thinned(bits, ", and ".join(reasons))


def _every(bits: Bits, stride: int, chains: int = 1) -> Bits:
    kept = np.arange(len(bits.rows)) // chains % stride == 0
    return Bits(bits.rows[kept], bits.counts[kept])


def _one_copy(bits: Bits) -> tuple[Bits, int]:
    merged = bits.distinct()
    copies = int(np.gcd.reduce(merged.counts))
    if copies == 1 or len(merged.rows) < _LEAST_COPIED_ROWS:
        return bits, 1
    # The order is kept where it can be, since what was copied may be a chain.
    for kept in slice(len(bits.rows) // copies), slice(None, None, copies):
        part = Bits(bits.rows[kept], bits.counts[kept])
        if part.total * copies == bits.total:
            tally = part.distinct()
            same_rows = np.array_equal(tally.rows, merged.rows)
            if same_rows and np.array_equal(tally.counts * copies, merged.counts):
                return part, copies
    return Bits(merged.rows, merged.counts // copies), copies


def _chains(bits: Bits) -> int:
    """How many Markov chains take turns in the rows: 0 if the order shows none."""
    if len(bits.rows) < _LEAST_ROWS or bits.total > len(bits.rows):
        return 0
    words = bits.packed()
    chains = _chains_in(words)
    if not chains or _is_sorted(bits.rows) or _is_sorted(bits.rows[:, ::-1]):
        return 0
    runs = words[np.r_[True, _distances(words, 1) > 0]]
    if len(runs) == len(bits.distinct().rows):  # no row comes back: counts, written out in full
        return _chains_in(runs)
    return chains


def _chains_in(words: np.ndarray) -> int:
    """A sign test that rows drift apart with the lag. Within a class, they do not."""
    if len(words) < _LEAST_ROWS:
        return 0
    lags = np.arange(1, min(_MAX_CHAINS, len(words) // 16) + 1)
    starts = np.arange(0, len(words) - lags[-1], 1 + len(words) // _SCANNED_ROWS)
    scanned = words[starts]
    lag = int(lags[np.argmin([np.bitwise_count(scanned ^ words[starts + k]).sum() for k in lags])])
    signs = np.sign(_growth(words, lag, 4 * lag))
    at_borders = min(3 * lag * _MAX_BLOCKS, len(words) / 10)
    return lag if signs.sum() - at_borders > _SIGMAS * np.count_nonzero(signs) ** 0.5 else 0


def _stride(words: np.ndarray, chains: int) -> int:
    """The first at which twice the lag adds less distance than the rows kept could show."""
    stride = 2
    while 3 * stride * chains < len(words):
        growth = _growth(words, stride * chains, 2 * stride * chains)
        if growth.mean() <= 1.5 * growth.std() * (stride / len(words)) ** 0.5:
            break
        stride += -(-stride // 4)
    return stride


def _distances(words: np.ndarray, lag: int) -> np.ndarray:
    return np.asarray(np.bitwise_count(words[lag:] ^ words[:-lag]).sum(axis=1, dtype=np.int64))


def _growth(words: np.ndarray, near: int, far: int) -> np.ndarray:
    return np.asarray(_distances(words, far) - _distances(words, near)[: near - far])


def _is_sorted(rows: np.ndarray) -> bool:
    """Up or down, as a whole or within a few blocks."""
    differ = rows[1:] != rows[:-1]
    changes = np.flatnonzero(differ.any(axis=1))
    falls = np.count_nonzero(rows[changes, differ.argmax(axis=1)[changes]])
    return bool(min(falls, len(changes) - falls) <= min(_MAX_BLOCKS, len(changes) / 10))
