"""Real gates on a real state vector, many to each pass over memory."""

import numpy as np

from bornbench.kernels.jit import kernel
from bornbench.kernels.vectors import load, store
from bornbench.kernels.walsh import exchange

TILE_QUBITS = 15  # 256 KiB, which stays in the second-level cache
_RUN_QUBITS = 6  # the lowest are in every tile, so that it is copied in contiguous runs
_LOOKAHEAD = 4096
_LANES = 4


@kernel()
def _apply(
    tile: np.ndarray, size: int, target: int, control: int, matrix: np.ndarray, lanes: np.ndarray
) -> None:
    """`target` and `control` are masks. A control inside a register goes into the coefficients."""
    for lane in range(_LANES):
        active = control >= _LANES or lane & control == control
        for entry in range(4):
            mirrored = 3 - entry if lane & target else entry
            lanes[_LANES * entry + lane] = matrix[mirrored] if active else entry % 3 == 0
    a, b = load(lanes, 0, _LANES), load(lanes, _LANES, _LANES)
    c, d = load(lanes, 2 * _LANES, _LANES), load(lanes, 3 * _LANES, _LANES)
    offset = control & -_LANES
    gap, count = (offset, size // 2) if offset else (size, size)
    if target < _LANES:
        for index in range(0, count, _LANES):
            at = index + (index & -gap) + offset
            own = load(tile, at, _LANES)
            other = exchange(own, 1) if target == 1 else exchange(own, 2)
            store(tile, at, a * own + b * other)
    else:
        low, high = min(target, gap), max(target, gap)
        for index in range(0, count // 2, _LANES):
            at = index + (index & -low)  # adding the upper bits to themselves opens a zero bit
            at += (at & -high) + offset
            zero, one = load(tile, at, _LANES), load(tile, at + target, _LANES)
            store(tile, at, a * zero + b * one)
            store(tile, at + target, c * zero + d * one)


@kernel()
def _copy_tile(
    state: np.ndarray, tile: np.ndarray, base: int, qubits: int, size: int, gather: bool
) -> None:
    run = min(size, 1 << _RUN_QUBITS)
    upper, place = qubits & -run, 0
    for start in range(0, size, run):
        for index in range(0, run, _LANES):
            if gather:
                store(tile, start + index, load(state, base + place + index, _LANES))
            else:
                store(state, base + place + index, load(tile, start + index, _LANES))
        place = (place - upper) & upper  # the next subset of these bits


@kernel()
def _tile_mask(qubits: int, qubit: int) -> int:
    """Where a qubit's mask lands once the tile's qubits are packed together."""
    packed, below = 1, qubits & (qubit - 1)
    while below:
        packed, below = 2 * packed, below & (below - 1)
    return packed


@kernel()
def apply_gates(
    state: np.ndarray,
    wires: np.ndarray,
    matrices: np.ndarray,
    live: int,
    tile: np.ndarray,
    chosen: np.ndarray,
    lanes: np.ndarray,
) -> None:
    """Gate g is the 2 x 2 `matrices[g]` on the (target, control) masks `wires[g]`.

    Qubits outside the mask `live` are still 0, and are skipped until a gate turns them. Each round
    takes the gates that can go next and whose targets fit a tile, and clears their `wires`.
    """
    first, total = 0, len(wires)
    while first < total:
        qubits = min(len(state), 1 << _RUN_QUBITS) - 1
        size, blocked, count = qubits + 1, 0, 0
        for gate in range(first, min(total, first + _LOOKAHEAD)):
            target, both = wires[gate, 0], wires[gate, 0] | wires[gate, 1]
            if both & blocked or (target & ~qubits and size == len(tile)):
                blocked |= both
            elif target:
                size *= 2 if target & ~qubits else 1
                qubits |= target
                chosen[count] = gate
                count += 1
        live |= qubits
        outside, base = live & ~qubits, np.int64(0)
        while size < len(tile) and outside:
            lowest = outside & -outside
            qubits, outside, size = qubits | lowest, outside ^ lowest, 2 * size
        while True:
            _copy_tile(state, tile, base, qubits, size, np.bool_(True))
            for index in range(count):
                gate = chosen[index]
                target, control = wires[gate, 0], wires[gate, 1]
                if not control & ~(qubits | base):
                    inner = _tile_mask(qubits, control) if control & qubits else 0
                    _apply(tile, size, _tile_mask(qubits, target), inner, matrices[gate], lanes)
            _copy_tile(state, tile, base, qubits, size, np.bool_(False))
            base = (base - outside) & outside
            if not base:
                break
        for index in range(count):
            wires[chosen[index], 0] = wires[chosen[index], 1] = 0
        while first < total and not wires[first, 0]:
            first += 1


@kernel()
def rotate_pairs(state: np.ndarray, angles: np.ndarray, scale: float) -> None:
    """Turn each pair of amplitudes `len(angles)` apart by `scale` times the angle of its place."""
    step = len(angles)
    for place in range(step):
        cos, sin = np.cos(scale * angles[place]), np.sin(scale * angles[place])
        for at in range(place, len(state), 2 * step):
            zero, one = state[at], state[at + step]
            state[at], state[at + step] = cos * zero - sin * one, sin * zero + cos * one
