"""Draws as the arrays of an .npz file, and back."""

from pathlib import Path

import numpy as np

# Past this size draws are bit-packed, which is far quicker than compressing them.
MAX_PLAIN_BYTES = 2**22


def draws_to_arrays(states: np.ndarray) -> dict[str, np.ndarray]:
    """`states`, or `n` and `packed_states[bit of the state, chain, draw, byte of 8 variables]`."""
    if states.nbytes <= MAX_PLAIN_BYTES:
        return {"states": states}
    chains, draws, n = states.shape
    depth = max(1, int(states.max()).bit_length())
    packed = np.empty((depth, chains, draws, (n + 7) // 8), dtype=np.uint8)
    for bit, chain in np.ndindex(depth, chains):
        plane = states[chain] if depth == 1 else states[chain] & (1 << bit)
        packed[bit, chain] = np.packbits(plane, axis=1, bitorder="little")
    return {"packed_states": packed, "n": np.array(n)}


def load_draws(path: str | Path) -> np.ndarray:
    """`states[chain, draw, variable]` from a run's draws.npz, packed or not."""
    with np.load(path) as stored:
        if "states" in stored:
            return stored["states"]
        packed, n = stored["packed_states"], int(stored["n"])
    states = np.zeros((*packed.shape[1:3], n), dtype=np.min_scalar_type(2 ** len(packed) - 1))
    for bit, chain in np.ndindex(packed.shape[:2]):
        plane = np.unpackbits(packed[bit, chain], axis=1, count=n, bitorder="little")
        states[chain] |= plane.astype(states.dtype, copy=False) << bit
    return states
