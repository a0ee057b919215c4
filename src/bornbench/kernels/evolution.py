"""A basis state evolved under a diagonal energy and a transverse field, in float32.

A state is rows of LANES real parts, each followed by a row of their imaginary parts. So the lowest
qubits lie across the lanes of a vector, and a real gate on any other treats both parts alike.
"""

import math
from typing import Any

import numpy as np

from bornbench.kernels.jit import helper, kernel
from bornbench.kernels.phases import cos_sin
from bornbench.kernels.vectors import full, load, store, to_double
from bornbench.kernels.walsh import exchange

LANES = 16
MIN_EXACT_QUBITS, MIN_TROTTER_QUBITS = 4, 7  # one row, and eight

_ROW = 2 * LANES
_LEAF = 64 * _ROW  # 8 KiB, which stays in the first-level cache with its phases
# In row q, the sign with which a lane takes its partner's amplitude under an RY on qubit q.
_SIGNS = np.array([[(lane >> q & 1) * 2 - 1 for lane in range(LANES)] for q in range(4)], "f4")


@helper(allocates=False, forceinline=True)
def _turn_lanes(vector: Any, tangents: Any) -> Any:
    vector = vector + exchange(vector, 1) * tangents[0]
    vector = vector + exchange(vector, 2) * tangents[1]
    vector = vector + exchange(vector, 4) * tangents[2]
    return vector + exchange(vector, 8) * tangents[3]


@helper(allocates=False, forceinline=True)
def _turn_pair(zero: Any, one: Any, tangent: float) -> Any:
    """An RY over its cosine, which takes one fused multiply-add an amplitude."""
    return zero - one * tangent, one + zero * tangent


@helper(allocates=False, forceinline=True)
def _turn_four(values: np.ndarray, at: int, stride: int, tangent: float) -> Any:
    a, b = _turn_pair(load(values, at, LANES), load(values, at + stride, LANES), tangent)
    at += 2 * stride
    c, d = _turn_pair(load(values, at, LANES), load(values, at + stride, LANES), tangent)
    (a, c), (b, d) = _turn_pair(a, c, tangent), _turn_pair(b, d, tangent)
    return a, b, c, d


@helper(allocates=False)
def _turn_qubits(state: np.ndarray, start: int, stride: int, span: int, tangent: float) -> None:
    """Turn the one, two or three qubits from `stride` up to `span`, in one pass."""
    if span == 8 * stride:
        for at in range(start, start + stride, LANES):
            lower = _turn_four(state, at, stride, tangent)
            upper = _turn_four(state, at + 4 * stride, stride, tangent)
            for k in range(4):
                zero, one = _turn_pair(lower[k], upper[k], tangent)
                store(state, at + k * stride, zero)
                store(state, at + (k + 4) * stride, one)
    elif span == 4 * stride:
        for at in range(start, start + stride, LANES):
            turned = _turn_four(state, at, stride, tangent)
            for k in range(4):
                store(state, at + k * stride, turned[k])
    else:
        for at in range(start, start + stride, LANES):
            zero, one = _turn_pair(load(state, at, LANES), load(state, at + stride, LANES), tangent)
            store(state, at, zero)
            store(state, at + stride, one)


@helper(allocates=False)
def _trotter_step(state: np.ndarray, cos: np.ndarray, sin: np.ndarray, tangent: float) -> None:
    size = len(state)
    tangents = (
        load(_SIGNS, 0, LANES) * tangent,
        load(_SIGNS, LANES, LANES) * tangent,
        load(_SIGNS, 2 * LANES, LANES) * tangent,
        load(_SIGNS, 3 * LANES, LANES) * tangent,
    )
    leaf = min(size, _LEAF)
    for end in range(leaf, size + 1, leaf):
        for at in range(end - leaf, end, _ROW):
            real, imaginary = load(state, at, LANES), load(state, at + LANES, LANES)
            c, s = load(cos, at >> 1, LANES), load(sin, at >> 1, LANES)
            store(state, at, _turn_lanes(real * c - imaginary * s, tangents))
            store(state, at + LANES, _turn_lanes(real * s + imaginary * c, tangents))
        # Depth first: a longer span is joined as soon as its parts are done, while they are cached.
        stride = _ROW
        while stride < size and end & (min(8 * stride, size) - 1) == 0:
            span = min(8 * stride, size)
            for start in range(end - max(span, leaf), end, span):
                _turn_qubits(state, start, stride, span, tangent)
            stride = span


@kernel(allocates=False, fastmath={"contract"})
def evolve_trotter(
    energies: np.ndarray,
    start: int,
    phase_angle: float,
    mixer_angle: float,
    steps: int,
    state: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Apply exp(-i phase_angle E) and then RY(2 mixer_angle) on every qubit, `steps` times."""
    size = len(energies)
    cos, sin = scratch[:size], scratch[size:]
    norm, rate = np.float32(math.cos(mixer_angle) ** math.log2(size)), np.float32(-phase_angle)
    for at in range(size):
        c, s = cos_sin(rate * energies[at])
        cos[at], sin[at] = norm * c, norm * s
    state[:] = 0
    state[start + (start & -LANES)] = 1
    for _ in range(steps):
        _trotter_step(state, cos, sin, np.float32(math.tan(mixer_angle)))


@helper()
def _bessel_series(x: float) -> np.ndarray:
    """J_k(x) until it is under 1e-7, by Miller's downward recurrence."""
    count = int(x + 6 * x ** (1 / 3)) + 4
    values = np.zeros(count + 2)
    values[count] = 1
    for k in range(count, 0, -1):
        values[k - 1] = 2 * k / x * values[k] - values[k + 1]
    return values[:count] / (2 * values[::2].sum() - values[0])


@kernel()
def evolve_exactly(
    energies: np.ndarray,
    reach: float,
    start: int,
    phase_angle: float,
    mixer_angle: float,
    state: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Apply exp(-i phase_angle E - i mixer_angle sum X), where |E| <= reach.

    The Chebyshev series of Tal-Ezer and Kosloff (1984), whose terms are real or imaginary in turn.
    """
    size = len(energies)
    radius = phase_angle * reach + mixer_angle * math.log2(size)
    bessel = _bessel_series(radius)
    current, previous = scratch[:size], scratch[size:]
    state[:], scratch[:] = 0, 0
    current[start], state[start + (start & -LANES)] = 1, bessel[0]
    for k in range(1, len(bessel)):
        scale = min(k, 2) / radius
        diagonal, field = np.float32(scale * phase_angle), np.float32(scale * mixer_angle)
        weight = np.float32(2 * bessel[k] if (k + 1) & 2 == 0 else -2 * bessel[k])
        for at in range(0, size, LANES):
            own = load(current, at, LANES)
            flips = (exchange(own, 1) + exchange(own, 2)) + (exchange(own, 4) + exchange(own, 8))
            mask = LANES
            while mask < size:
                flips = flips + load(current, at ^ mask, LANES)
                mask *= 2
            term = own * load(energies, at, LANES) * diagonal - load(previous, at, LANES)
            term = term + flips * field
            store(previous, at, term)
            part = 2 * at + LANES * (k & 1)
            store(state, part, load(state, part, LANES) + term * weight)
        current, previous = previous, current


@kernel(allocates=False)
def measure(state: np.ndarray, uniform: float, totals: np.ndarray) -> int:
    """One shot, by inversion: first a lane, and then a row. `totals` is LANES float64."""
    sums = full(LANES, 0.0)
    for at in range(0, len(state), _ROW):
        real, imaginary = load(state, at, LANES), load(state, at + LANES, LANES)
        sums = sums + to_double(real * real + imaginary * imaginary)
    store(totals, 0, sums)
    left, lane = uniform * totals.sum(), 0
    while lane < LANES - 1 and left >= totals[lane]:
        left, lane = left - totals[lane], lane + 1
    for at in range(lane, len(state), _ROW):
        left -= state[at] * state[at] + state[at + LANES] * state[at + LANES]
        if left < 0:
            break
    return (at + lane) >> 1
