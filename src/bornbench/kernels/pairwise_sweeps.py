"""Two ways to run Gibbs sweeps, in index order, on a binary pairwise model.

Variable i has the neighbours `neighbours[offsets[i]:offsets[i + 1]]`. Every sweep writes to the
place of the next draw, so burn-in and thinning need no code of their own: the last write stays.
"""

from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from bornbench.kernels.hamming import trailing_zeros
from bornbench.kernels.jit import kernel
from bornbench.kernels.random import fill_logistic
from bornbench.kernels.vectors import exceeds, full, load, pack_bits, store, to_float, unpack_bits

BLOCK = 32  # variables that `follow_flips` examines at once
ROW_STEP = 8  # rows of a dense coupling matrix are padded to a multiple of this

# Offsets, neighbours, weights and a row length. Unless that is 0, the weights are a dense matrix.
Couplings = tuple[np.ndarray, np.ndarray, np.ndarray, int]


@kernel()
def fill_adjacency(
    edges: np.ndarray,
    couplings: np.ndarray,
    cursors: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
) -> None:
    """List each edge under both its ends, from `cursors` on.

    Lower neighbours come last, so that a sum reaches the freshest value as late as it can.
    """
    for end in range(2):
        for edge in range(len(edges)):
            variable = edges[edge, end]
            neighbours[cursors[variable]] = edges[edge, 1 - end]
            weights[cursors[variable]] = couplings[edge]
            cursors[variable] += 1


@cache
def lockstep_kernel(width: int) -> Any:
    """The kernel that runs `width` chains, a power of two up to 64, one in each vector lane."""
    plane_count = -(-width // 8)

    def sweep_in_lockstep(
        fields: np.ndarray,
        offsets: np.ndarray,
        neighbours: np.ndarray,
        weights: np.ndarray,
        values: np.ndarray,
        streams: np.ndarray,
        noise: np.ndarray,
        schedule: tuple[int, int, int],
        planes: np.ndarray,
    ) -> None:
        """Sum each field afresh from `values[variable, chain]`.

        Chain c is recorded in bit c % 8 of `planes[c // 8, draw * n + variable]`.
        """
        burn_in, draws, thin = schedule
        n, used = len(fields), len(noise)
        for draw in range(draws):
            for _ in range(thin if draw else burn_in + thin):
                done = 0
                while done < n:
                    if used == len(noise):
                        fill_logistic(streams, noise)
                        used = 0
                    stop = min(n, done + (len(noise) - used) // width)
                    for variable in range(np.uint64(done), np.uint64(stop)):
                        field = full(width, fields[variable])
                        slot, end = offsets[variable], offsets[variable + np.uint64(1)]
                        while slot < end:
                            field = (
                                field
                                + load(values, neighbours[slot] * width, width) * weights[slot]
                            )
                            slot += np.uint64(1)
                        ones = exceeds(field, load(noise, used, width))
                        used += width
                        store(values, np.int64(variable) * width, to_float(ones))
                        bits, place = pack_bits(ones), np.uint64(draw * n) + variable
                        for plane in range(plane_count):
                            planes[plane, place] = bits >> 8 * plane
                    done = stop

    # Cached machine code is linked by name, so the widths must not share one.
    sweep_in_lockstep.__qualname__ = f"sweep_{width}_in_lockstep"
    return kernel(allocates=False)(sweep_in_lockstep)


@kernel()
def unpack_planes(planes: np.ndarray, states: np.ndarray) -> None:
    """Spread the bits that a lockstep kernel recorded over `states[chain, place]`."""
    for chain in range(len(states)):
        plane, row, bit = planes[chain // 8], states[chain], np.uint8(1 << chain % 8)
        for place in range(len(row)):
            row[place] = np.uint8(plane[place] & bit) != 0


@register_jitable(forceinline=True)
def _pass_on(couplings: Couplings, variable: int, sign: int, sums: np.ndarray) -> None:
    """Add a variable's couplings to its neighbours' sums, or take them away."""
    offsets, neighbours, weights, row_length = couplings
    if row_length:
        for step in range(np.uint64(row_length) // np.uint64(ROW_STEP)):
            at = np.int64(step) * ROW_STEP
            row = load(weights, variable * row_length + at, ROW_STEP)
            store(sums, at, load(sums, at, ROW_STEP) + row * sign)
    else:
        slot, end = offsets[np.uint64(variable)], offsets[np.uint64(variable + 1)]
        while slot < end:
            sums[neighbours[slot]] += sign * weights[slot]
            slot += np.uint64(1)


@kernel(allocates=False)  # counting references to arrays would cost more than a flip
def follow_flips(
    units: np.ndarray,
    fields: np.ndarray,
    couplings: Couplings,
    starts: np.ndarray,
    sums: np.ndarray,
    blocks: np.ndarray,
    streams: np.ndarray,
    noise: np.ndarray,
    schedule: tuple[int, int, int],
    states: np.ndarray,
) -> int:
    """Run each chain in turn, touching the fields only when a variable flips. Returns the flips.

    Variable i has the field `sums[i] * units[i]` and the value bit i % BLOCK of
    `blocks[i // BLOCK]`. The sums are integers, so they never drift. `states` is flat, with BLOCK
    bytes to spare at its end.
    """
    burn_in, draws, thin = schedule
    n, used, flips = len(fields), len(noise), 0
    for chain in range(len(starts)):
        for variable in range(n):
            sums[variable] = fields[variable]
            blocks[variable // BLOCK] = 0
        for variable in range(n):
            if starts[chain, variable]:
                blocks[variable // BLOCK] |= 1 << variable % BLOCK
                _pass_on(couplings, variable, 1, sums)
        for sweep in range(burn_in + draws * thin):
            place = (chain * draws + max(sweep - burn_in, 0) // thin) * n
            for block in range(len(blocks)):
                if used + BLOCK > len(noise):
                    fill_logistic(streams, noise)
                    used = 0
                first = block * BLOCK
                size = min(BLOCK, n - first)
                thresholds, unit = load(noise, used, BLOCK), load(units, first, BLOCK)
                used += size
                bits, waiting = blocks[block], (1 << size) - 1
                while True:
                    ones = exceeds(to_float(load(sums, first, BLOCK)) * unit, thresholds)
                    changes = (pack_bits(ones) ^ bits) & waiting
                    if not changes:
                        break
                    lane: int = trailing_zeros(changes)
                    bits ^= 1 << lane
                    waiting &= -2 << lane
                    flips += 1
                    _pass_on(couplings, first + lane, 2 * (bits >> lane & 1) - 1, sums)
                blocks[block] = bits
                store(states, place + first, unpack_bits(bits, BLOCK))
    return flips
