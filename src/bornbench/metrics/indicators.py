"""The frequency and mixing of every state of every variable, from bit-packed draws."""

from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from bornbench.kernels.indicators import add_autocovariances, pack_halves
from bornbench.metrics.autocorrelation import MIN_DRAWS, Mixing, mixing
from bornbench.mrf.model import offsets_of

_CHUNK_BYTES = 2**23
_LAG_RESOLUTION = 32


@dataclass(frozen=True)
class Indicators:
    """Series k says whether `variable[k]` is in `state[k]`. A binary variable has state 1 alone.

    `changes[k, chain]` counts its switches. `mixing` is None where the chains are too short.
    """

    variable: np.ndarray
    state: np.ndarray
    chain_frequency: np.ndarray
    changes: np.ndarray
    mixing: Mixing | None

    @property
    def frequency(self) -> np.ndarray:
        return self.chain_frequency.mean(axis=1)


def indicators(cardinalities: np.ndarray, states: np.ndarray) -> Indicators:
    chains, draws, n = states.shape
    offsets = offsets_of(cardinalities)
    owner = np.repeat(np.arange(n), cardinalities)
    state = np.arange(offsets[-1]) - offsets[owner]
    slots = np.flatnonzero((state > 0) | (cardinalities[owner] != 2))
    length = draws // 2
    shape = (2 * chains, (length + 63) // 64 + 1)
    per_chunk = max(64, _CHUNK_BYTES // (8 * shape[0] * shape[1]))
    counts, changes, mixings = [], [], []
    for first, last in pairwise([*np.unique(owner[slots[::per_chunk]]), n]):
        low, high = offsets[first], offsets[last]
        kept = slots[slice(*np.searchsorted(slots, [low, high]))] - low
        starts = offsets[first:last] - low
        bits = np.zeros((len(kept), *shape), dtype=np.uint64)
        scratch = np.empty(high - low, dtype=np.uint64)
        pack_halves(states, first, starts.astype(np.uint64), kept, scratch, bits)
        ones = np.bitwise_count(bits).sum(axis=2, dtype=np.int64)
        middle = states[:, length : draws - length, owner[kept + low]] == state[kept + low]
        counts.append(ones.reshape(-1, chains, 2).sum(axis=2) + middle.sum(axis=1).T)
        changes.append(_changes(bits, length).reshape(-1, chains, 2).sum(axis=2))
        if draws >= MIN_DRAWS:
            mixings.append(_packed_mixing(bits, ones, length))
    return Indicators(
        owner[slots],
        state[slots],
        np.concatenate(counts) / draws,
        np.concatenate(changes),
        _joined(mixings) if mixings else None,
    )


def _changes(bits: np.ndarray, length: int) -> np.ndarray:
    switched = bits[..., :-1] ^ (bits[..., :-1] >> 1 | bits[..., 1:] << 63)
    switched[..., -1:] &= np.uint64((1 << (length - 1) % 64) - 1)  # the last draw has no successor
    return np.bitwise_count(switched).sum(axis=2, dtype=np.int32)


def _packed_mixing(bits: np.ndarray, ones: np.ndarray, length: int) -> Mixing:
    scratch = np.empty(bits.shape[2], dtype=np.int64)

    def autocovariance(rows: np.ndarray, lags: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(rows), len(lags)))
        add_autocovariances(bits, length, rows, lags, scratch, sums)
        return sums / (length * bits.shape[1])

    return mixing(ones / length, length, autocovariance, _LAG_RESOLUTION)


def _joined(parts: list[Mixing]) -> Mixing:
    names = [field.name for field in fields(Mixing)]
    return Mixing(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))
