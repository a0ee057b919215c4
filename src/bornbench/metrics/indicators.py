"""The frequency and mixing of variables' states and of pairs' agreement, from bit-packed draws."""

from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from bornbench.kernels.indicators import add_autocovariances, pack_halves
from bornbench.metrics.autocorrelation import MIN_DRAWS, Mixing, mixing
from bornbench.mrf.model import offsets_of

_CHUNK_BYTES = 2**23
_LAG_RESOLUTION = 32
_RARE = 0.01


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


@dataclass(frozen=True)
class Disagreements:
    """Series k says whether the two variables `pairs[k]` differ: for spins, their product."""

    pairs: np.ndarray
    frequency: np.ndarray
    mixing: Mixing | None


def indicators(cardinalities: np.ndarray, states: np.ndarray) -> Indicators:
    """The series of every state of every variable in `states[chain, draw, variable]`."""
    chains, draws, n = states.shape
    offsets = offsets_of(cardinalities)
    owner = np.repeat(np.arange(n), cardinalities)
    state = np.arange(offsets[-1]) - offsets[owner]
    slots = np.flatnonzero((state > 0) | (cardinalities[owner] != 2))
    length = draws // 2
    per_chunk = _series_per_chunk(states)
    counts, changes, mixings = [], [], []
    for first, last in pairwise([*np.unique(owner[slots[::per_chunk]]), n]):
        low, high = offsets[first], offsets[last]
        kept = slots[slice(*np.searchsorted(slots, [low, high]))] - low
        bits = _packed(states, first, offsets[first : last + 1] - low, kept)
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


def disagreements(states: np.ndarray, pairs: np.ndarray, *, mixed: bool = False) -> Disagreements:
    """The series of these pairs in `states[chain, draw, variable]`; their mixing if `mixed`."""
    chains, draws, _ = states.shape
    length, per_chunk = draws // 2, _series_per_chunk(states)
    middle = states[:, length : draws - length]
    counts, mixings = (middle[..., pairs[:, 0]] != middle[..., pairs[:, 1]]).sum(axis=(0, 1)), []
    for start in range(0, len(pairs), per_chunk):
        used, places = np.unique(pairs[start : start + per_chunk], return_inverse=True)
        values, slots = states.take(used, axis=2), 2 * np.arange(len(used) + 1)
        bits = np.zeros(1, dtype=np.uint64)
        for plane in range(planes := max(1, int(values.max()).bit_length())):
            packed = _packed(
                values >> plane & 1 if planes > 1 else values, 0, slots, slots[:-1] + 1
            )
            bits = bits | packed[places[:, 0]] ^ packed[places[:, 1]]
        ones = np.bitwise_count(bits).sum(axis=2, dtype=np.int64)
        counts[start : start + per_chunk] += ones.sum(axis=1)
        if mixed and draws >= MIN_DRAWS:
            # A pair that nearly always or never differs has too few events to time: it is stilled.
            rare = np.abs(ones.mean(axis=1) / length - 0.5) > 0.5 - _RARE
            bits[rare], ones[rare] = 0, 0
            mixings.append(_packed_mixing(bits, ones, length))
    return Disagreements(pairs, counts / (chains * draws), _joined(mixings) if mixings else None)


def _series_per_chunk(states: np.ndarray) -> int:
    chains, draws, _ = states.shape
    return max(64, _CHUNK_BYTES // (chains * (draws // 8 + 32)))


def _packed(states: np.ndarray, first: int, offsets: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """`bits[series, half chain, word]`, as `pack_halves` fills it. `offsets` holds the end too."""
    chains, draws, _ = states.shape
    bits = np.zeros((len(kept), 2 * chains, (draws // 2 + 63) // 64 + 1), dtype=np.uint64)
    scratch = np.empty(offsets[-1], dtype=np.uint64)
    pack_halves(states, first, offsets[:-1].astype(np.uint64), kept, scratch, bits)
    return bits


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
