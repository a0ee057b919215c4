"""Series of the form "variable v is in state s", packed 64 draws to a word."""

import numpy as np

from bornbench.kernels.hamming import popcount
from bornbench.kernels.jit import helper, kernel


@helper()
def _ones(word: np.uint64) -> np.int64:
    return np.int64(popcount(word))


@kernel(allocates=False)
def pack_halves(
    states: np.ndarray,
    first: int,
    offsets: np.ndarray,
    kept: np.ndarray,
    words: np.ndarray,
    bits: np.ndarray,
) -> None:
    """Fill `bits[series, half chain, word]` for the variables from `first` on.

    State s of the k-th of them has slot `offsets[k] + s` of the scratch array `words`, and
    `kept` names the slot of each series. The middle draw of an odd chain is in neither half.
    """
    draws = states.shape[1]
    length = draws // 2
    for half in range(bits.shape[1]):
        start = (half % 2) * (draws - length)
        for word in range((length + 63) // 64):
            for slot in range(len(words)):
                words[slot] = 0
            for place in range(min(64, length - 64 * word)):
                row = states[half // 2, start + 64 * word + place, first:]
                bit = np.uint64(1) << np.uint64(place)
                for variable in range(len(offsets)):
                    words[offsets[variable] + np.uint64(row[variable])] |= bit
            for series in range(len(kept)):
                bits[series, half, word] = words[kept[series]]


@kernel(allocates=False)
def add_autocovariances(
    bits: np.ndarray,
    length: int,
    rows: np.ndarray,
    lags: np.ndarray,
    before: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to `sums[k, j]` the centred products of series `rows[k]` at `lags[j]`, over its halves.

    Each half ends in a spare word of zeros. `before` is scratch, one entry a word.
    """
    one = np.uint64(1)
    for k in range(len(rows)):
        for half in range(bits.shape[1]):
            words = bits[rows[k], half]
            total = 0
            for word in range(len(words)):
                before[word] = total
                total += _ones(words[word])
            if total == 0 or total == length:
                continue
            mean = total / length
            for j in range(len(lags)):
                lag, overlap = lags[j], length - lags[j]
                later, shift = words[lag >> 6 :], np.uint64(lag & 63)
                both = 0
                for word in range((overlap + 63) >> 6):
                    carried = (later[word + 1] << one) << (np.uint64(63) - shift)
                    both += _ones(words[word] & ((later[word] >> shift) | carried))
                low = (one << np.uint64(overlap & 63)) - one
                head = before[overlap >> 6] + _ones(words[overlap >> 6] & low)
                tail = total - before[lag >> 6] - _ones(later[0] & ((one << shift) - one))
                sums[k, j] += both - mean * (head + tail) + overlap * mean * mean
