"""Logistic noise in bulk, from SFC64 generators that run side by side in vector lanes.

A binary variable with log-odds f is 1 with probability sigmoid(f), which is the chance that f
exceeds a standard logistic variate. The variates do not depend on the chain, so they can be made
ahead of it at full vector speed.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from bornbench.kernels.jit import kernel
from bornbench.kernels.vectors import exceeds, full, load, pack_bits, store, to_float, view

STREAMS = 8
BATCH = 32

_WORDS = 2 * STREAMS  # each half of a 64-bit output makes one variate
_LOW_31 = 2**31 - 1
_TAIL = 2**20
_MANTISSA_BITS = 23
_LN2_PER_EXPONENT = math.log(2) / 2**_MANTISSA_BITS


def seed_streams(rng: np.random.Generator) -> np.ndarray:
    """Rows a, b, c and counter of one SFC64 state per column, every bit of them random."""
    return rng.integers(2**64, size=(4, STREAMS), dtype=np.uint64)


@register_jitable(forceinline=True)
def _advance(state: Any) -> Any:
    """(_WORDS random 32-bit words, the next state)."""
    a, b, c, counter = state
    word = a + b + counter
    following = b ^ (b >> 11), c + (c << 3), ((c << 24) | (c >> 40)) + word, counter + 1
    return view(word, np.int32), following


@register_jitable(forceinline=True)
def _log_ratio(top: Any, bottom: Any) -> Any:
    """ln(top / bottom) for positive floats, with one division."""
    gap = view(top, np.int32) - view(bottom, np.int32)
    exponent = (gap + 2 ** (_MANTISSA_BITS - 1)) & -(2**_MANTISSA_BITS)
    near = view(view(bottom, np.int32) + exponent, np.float32)
    # What is left is ln(top / near) = 2 atanh(s), with |s| <= 0.2.
    s = (top - near) / (top + near)
    square = s * s
    series = ((square * 0.3050547 + 0.3994921) * square + 0.6666707) * square + 2.0
    return to_float(exponent) * _LN2_PER_EXPONENT + series * s


@register_jitable(forceinline=True)
def _with_sign(sizes: Any, words: Any) -> Any:
    return view(view(sizes, np.int32) ^ (words & ~_LOW_31), np.float32)


@kernel()
def fill_logistic(streams: np.ndarray, noise: np.ndarray) -> None:
    """Fill float32 `noise`, whose length is a multiple of BATCH, with ln(u / (1 - u)).

    A word gives a sign and the lesser of u and 1 - u, so both tails are equally precise. Its steps
    are 2^-32, and 2^-63 below 2^-12, where the coarser ones would show in float32.
    """
    state = (
        load(streams, 0, STREAMS),
        load(streams, STREAMS, STREAMS),
        load(streams, 2 * STREAMS, STREAMS),
        load(streams, 3 * STREAMS, STREAMS),
    )
    for step in range(len(noise) // _WORDS):
        words, state = _advance(state)
        cells, fractions = words & _LOW_31, full(_WORDS, np.float32(0.5))
        if pack_bits(exceeds(full(_WORDS, np.int32(_TAIL)), cells)):
            finer, state = _advance(state)
            fractions = (to_float(finer & _LOW_31) + 0.5) * 2.0**-31
        store(noise, step * _WORDS, _with_sign(to_float(cells) + fractions, words))
    store(streams, 0, state[0])
    store(streams, STREAMS, state[1])
    store(streams, 2 * STREAMS, state[2])
    store(streams, 3 * STREAMS, state[3])
    # A loop of its own, as the two together run out of registers.
    for batch in range(len(noise) // BATCH):
        signed = view(load(noise, batch * BATCH, BATCH), np.int32)
        lesser = view(signed & _LOW_31, np.float32)
        greater = full(BATCH, np.float32(2.0**32)) - lesser
        store(noise, batch * BATCH, _with_sign(_log_ratio(greater, lesser), signed))
