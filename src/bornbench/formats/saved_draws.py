"""Draws as the arrays of an .npz file, and back."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from bornbench.errors import InputError
from bornbench.formats.samples import require_size

# Past this size draws are bit-packed, which is far quicker than compressing them.
MAX_PLAIN_BYTES = 2**22


def draws_to_arrays(states: np.ndarray, labels: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """`states`, or `n` and `packed_states[bit of the state, chain, draw, byte of 8 variables]`."""
    named = {"labels": np.array(labels, str)} if labels else {}
    if states.nbytes <= MAX_PLAIN_BYTES:
        return {"states": states} | named
    chains, draws, n = states.shape
    depth = max(1, int(states.max()).bit_length())
    packed = np.empty((depth, chains, draws, (n + 7) // 8), dtype=np.uint8)
    for bit, chain in np.ndindex(depth, chains):
        plane = states[chain] if depth == 1 else states[chain] & (1 << bit)
        packed[bit, chain] = np.packbits(plane, axis=1, bitorder="little")
    return {"packed_states": packed, "n": np.array(n)} | named


def load_draws(path: str | Path) -> np.ndarray:
    """`states[chain, draw, variable]` from a run's draws.npz, packed or not."""
    with np.load(path) as stored:
        return states_of_arrays(stored)


def states_of_arrays(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    """The inverse of `draws_to_arrays`."""
    if "states" in arrays:
        return arrays["states"]
    packed, size = arrays["packed_states"], arrays["n"]
    n = int(size) if size.dtype.kind in "iu" and not size.shape else 0
    if packed.dtype != np.uint8 or packed.shape[3:] != (-(-n // 8),) or not 0 < len(packed) <= 32:
        raise InputError("it is not a run's draws.npz, though its arrays are named so.")
    require_size(packed.shape[1] * packed.shape[2], n)
    states = np.zeros((*packed.shape[1:3], n), dtype=np.min_scalar_type(2 ** len(packed) - 1))
    for bit, chain in np.ndindex(packed.shape[:2]):
        plane = np.unpackbits(packed[bit, chain], axis=1, count=n, bitorder="little")
        states[chain] |= plane.astype(states.dtype, copy=False) << bit
    return states
