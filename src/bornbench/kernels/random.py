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
BATCH = 2 * STREAMS  # each half of a 64-bit word makes one variate

_LOW_31 = 2**31 - 1
_TAIL = 2**21  # a 32-bit word this near either end of its range is in a tail
_MANTISSA_BITS = 23
_LN2_PER_EXPONENT = math.log(2) / 2**_MANTISSA_BITS


def seed_streams(rng: np.random.Generator) -> np.ndarray:
    """Rows a, b, c and counter of one SFC64 state per column, every bit of them random."""
    return rng.integers(2**64, size=(4, STREAMS), dtype=np.uint64)


@register_jitable(forceinline=True)
def _advance(state: Any) -> Any:
    """(BATCH random 32-bit words, the next state)."""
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


@kernel()
def fill_logistic(streams: np.ndarray, noise: np.ndarray) -> None:
    """Fill float32 `noise`, whose length is a multiple of BATCH, with ln(u / (1 - u)).

    u and 1 - u are formed apart, so both tails are equally precise. They have 31 bits, and 62
    within 2^-11 of either end, where 31 would be coarser than float32.
    """
    state = (
        load(streams, 0, STREAMS),
        load(streams, STREAMS, STREAMS),
        load(streams, 2 * STREAMS, STREAMS),
        load(streams, 3 * STREAMS, STREAMS),
    )
    for batch in range(len(noise) // BATCH):
        words, state = _advance(state)
        below = above = full(BATCH, np.float32(0.5))
        # The sum wraps round, which moves both tails to the top of the signed range.
        if pack_bits(exceeds(words + (2**31 - _TAIL), _LOW_31 - 2 * _TAIL)):
            finer, state = _advance(state)
            below = (to_float(finer >> 1) + 0.5) * 2.0**-31
            above = (to_float((finer >> 1) ^ _LOW_31) + 0.5) * 2.0**-31
        cell = words >> 1
        variates = _log_ratio(to_float(cell) + below, to_float(cell ^ _LOW_31) + above)
        store(noise, batch * BATCH, variates)
    store(streams, 0, state[0])
    store(streams, STREAMS, state[1])
    store(streams, 2 * STREAMS, state[2])
    store(streams, 3 * STREAMS, state[3])
