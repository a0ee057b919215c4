"""Tempering of binary pairwise models, with a bit for each replica and a lane for each rung.

`bits[word, site]` holds one site of LANES replicas. A ladder's rungs are neighbouring lanes, so
here a swap moves the states, and Houdayer's move finds two ladders' equal rungs in equal lanes.
"""

from typing import Any, NamedTuple

import numpy as np

from bornbench.kernels.exchange import Ladders, note_weights, offer_swaps
from bornbench.kernels.jit import helper, kernel
from bornbench.kernels.random import fill_logistic
from bornbench.kernels.vectors import add_where, exceeds, full, load, pack_bits, store, to_double

LANES = 32
_ALL = 2**LANES - 1


class SiteGraph(NamedTuple):
    """A model's free variables in the order of a sweep. Values are 0 and 1."""

    variables: np.ndarray  # per site
    fields: np.ndarray
    offsets: np.ndarray  # site i's earlier neighbours start at 2i, and its later ones at 2i + 1
    neighbours: np.ndarray
    weights: np.ndarray
    constant: float  # the log weight when every site is 0
    symmetric: bool  # flipping every site leaves the weight as it is


class Lanes(NamedTuple):
    """The replicas, and work space."""

    bits: np.ndarray
    first: np.ndarray  # per ladder: the lane of its coldest rung
    betas: np.ndarray  # per lane
    totals: np.ndarray  # per lane: the log weight
    log_weights: np.ndarray  # per replica
    holders: np.ndarray  # per rung: a ladder's replicas before a swap
    swaps: np.ndarray  # per word: the lanes that trade with the next
    streams: np.ndarray
    noise: np.ndarray


class Overlaps(NamedTuple):
    """Houdayer's move pairs each word in the first half with its match in the second."""

    interval: int  # steps from one move to the next; 0 for none
    lanes: np.ndarray  # per word of the first half: those that take part
    unreached: np.ndarray  # per site
    pending: np.ndarray  # per site; zeros
    queue: np.ndarray  # a ring, of a power of two above the number of sites


class Bonds(NamedTuple):
    """Wolff's move, on the coldest rung of a model with no field and no frustration."""

    clusters: int  # in each step
    log_odds: np.ndarray  # per neighbour: of a bond, if the pair is satisfied
    queue: np.ndarray  # one longer than the number of sites


@kernel(allocates=False)
def colour_greedily(
    offsets: np.ndarray, neighbours: np.ndarray, seen_by: np.ndarray, colours: np.ndarray
) -> None:
    """Give each variable the lowest colour that no earlier neighbour has. `seen_by` is all -1."""
    for variable in range(len(colours)):
        for slot in range(offsets[variable], offsets[variable + 1]):
            if neighbours[slot] < variable:
                seen_by[colours[neighbours[slot]]] = variable
        while seen_by[colours[variable]] == variable:
            colours[variable] += 1


@kernel(allocates=False)
def temper_lanes(
    graph: SiteGraph,
    lanes: Lanes,
    overlaps: Overlaps,
    bonds: Bonds,
    ladders: Ladders,
    burn_in: int,
    thin: int,
    rng: np.random.Generator,
    out: np.ndarray,
) -> int:
    """Run the ladders in step. Returns Wolff's flips. Fixed variables in `out` are left alone."""
    bits, (chains, draws, _) = lanes.bits, out.shape
    used, steps, flips, half = len(lanes.noise), 0, 0, len(bits) // 2
    for draw in range(draws):
        for _ in range(thin if draw else burn_in + thin):
            steps += 1
            if overlaps.interval and steps % overlaps.interval == 0:
                for word in range(half):
                    _houdayer(graph, overlaps, word, bits[word], bits[half + word], rng)
            for first in lanes.first:
                for _ in range(bonds.clusters):
                    size, used = _wolff(graph, lanes, bonds, first, used, rng)
                    flips += size
            for word in range(len(bits)):
                used = _sweep(graph, lanes, word, used)
                if graph.symmetric:
                    _flip(bits[word], _random_word(rng))
            _exchange(lanes, ladders, rng)
        for ladder in range(len(lanes.first)):
            note_weights(ladders, ladder, lanes.log_weights, draw, draws)
        for chain in range(chains):
            ladder = chain * (len(lanes.first) // chains)
            word, lane = divmod(lanes.first[ladder], LANES)
            row, values = out[chain, draw], bits[word]
            for site in range(len(values)):
                row[graph.variables[site]] = values[site] >> lane & 1
    return flips


@helper(allocates=False, forceinline=True)
def _random_word(rng: np.random.Generator) -> np.uint32:
    return np.uint32(rng.random() * 2.0**LANES)


@helper(allocates=False)
def _flip(values: np.ndarray, chosen: np.uint32) -> None:
    for site in range(len(values)):
        values[site] ^= chosen


@helper(allocates=False)
def _sweep(graph: SiteGraph, lanes: Lanes, word: int, used: int) -> int:
    """A Gibbs sweep of one word. Returns how much of the noise is used.

    A site's earlier neighbours already have their new values, so its field from them alone is its
    share of the new log weight. That costs one addition, and cannot drift.
    """
    values, noise, offsets = lanes.bits[word], lanes.noise, graph.offsets
    betas, totals = load(lanes.betas, word * LANES, LANES), full(LANES, graph.constant)
    done, zeros = 0, full(LANES, np.float32(0))
    while done < len(values):
        if used == len(noise):
            fill_logistic(lanes.streams, noise)
            used = 0
        stop = min(len(values), done + (len(noise) - used) // LANES)
        for site in range(np.uint64(done), np.uint64(stop)):
            at = site + site
            start, middle, end = offsets[at], offsets[at + np.uint64(1)], offsets[at + np.uint64(2)]
            earlier = _add_pull(graph, values, start, middle, zeros + graph.fields[site])
            field = earlier + _add_pull(graph, values, middle, end, zeros)
            ones = pack_bits(exceeds(field * betas, load(noise, used, LANES)))
            used += LANES
            values[site] = ones
            totals = add_where(totals, ones, to_double(earlier))
        done = stop
    store(lanes.totals, word * LANES, totals)
    return used


@helper(allocates=False, forceinline=True)
def _add_pull(graph: SiteGraph, values: np.ndarray, slot: Any, end: Any, sums: Any) -> Any:
    """Add the couplings to the neighbours that are 1, in two sums that can run at once."""
    neighbours, weights, one = graph.neighbours, graph.weights, np.uint64(1)
    others = full(LANES, np.float32(0))
    while slot + one < end:
        sums = add_where(sums, values[neighbours[slot]], weights[slot])
        others = add_where(others, values[neighbours[slot + one]], weights[slot + one])
        slot += one + one
    if slot < end:
        sums = add_where(sums, values[neighbours[slot]], weights[slot])
    return sums + others


@helper(allocates=False)
def _exchange(lanes: Lanes, ladders: Ladders, rng: np.random.Generator) -> None:
    """Offer the even swaps and then the odd ones, and move the states to their new lanes."""
    rungs, before, swaps = len(ladders.betas), lanes.holders, lanes.swaps
    for ladder, first in enumerate(lanes.first):
        for rung in range(rungs):
            lanes.log_weights[ladders.holders[ladder, rung]] = lanes.totals[first + rung]
    for parity in range(2 if rungs > 1 else 0):
        for word in range(len(swaps)):
            swaps[word] = 0
        for ladder, first in enumerate(lanes.first):
            holders = ladders.holders[ladder]
            for rung in range(rungs):
                before[rung] = holders[rung]
            offer_swaps(ladders, ladder, parity, lanes.log_weights, rng)
            for pair in range(parity, rungs - 1, 2):
                at, lane = divmod(np.uint64(first + pair), np.uint64(LANES))
                swaps[at] |= np.uint64(holders[pair] != before[pair]) << lane
        for word in range(len(swaps)):
            _swap_lanes(lanes.bits, word, swaps[word])


@helper(allocates=False)
def _swap_lanes(bits: np.ndarray, word: int, chosen: np.uint32) -> None:
    values, inner, one = bits[word], np.uint32(chosen & _ALL >> 1), np.uint32(1)
    for site in range(len(values)):
        differ = (values[site] ^ values[site] >> one) & inner
        values[site] ^= differ | differ << one
    if chosen != inner:
        following, top = bits[word + 1], np.uint32(LANES - 1)
        for site in range(len(values)):
            differ = (values[site] >> top ^ following[site]) & one
            values[site] ^= differ << top
            following[site] ^= differ


@helper(allocates=False)
def _houdayer(
    graph: SiteGraph,
    overlaps: Overlaps,
    word: int,
    ours: np.ndarray,
    theirs: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Flip in both replicas, with chance 1/2, each connected set on which they differ.

    That keeps the sum of their log weights (Houdayer 2001). With no field, so does flipping a set
    on which they agree. One search serves all lanes: a site waits with the lanes that reached it.
    """
    unreached, pending, queue = overlaps.unreached, overlaps.pending, overlaps.queue
    wrap, one = np.uint64(len(queue) - 1), np.uint64(1)
    for root in range(len(ours)):
        eligible = ours[root] ^ theirs[root] | _ALL * graph.symmetric
        unreached[root] = overlaps.lanes[word] & eligible
    for root in range(len(ours)):
        if not unreached[root]:
            continue
        coins, head, tail = _random_word(rng), np.uint64(0), one
        queue[0], pending[root], unreached[root] = root, unreached[root], 0
        while head != tail:
            site = np.uint64(queue[head])
            head = head + one & wrap
            arrived, pending[site] = pending[site], 0
            ours[site] ^= arrived & coins
            theirs[site] ^= arrived & coins
            agree = ~(ours[site] ^ theirs[site])
            for slot in range(graph.offsets[site + site], graph.offsets[site + site + one + one]):
                other = graph.neighbours[slot]
                joining = arrived & unreached[other] & (agree ^ ours[other] ^ theirs[other])
                queue[tail] = other
                tail = tail + np.uint64((joining != 0) & (pending[other] == 0)) & wrap
                unreached[other] ^= joining
                pending[other] |= joining


@helper(allocates=False)
def _wolff(
    graph: SiteGraph, lanes: Lanes, bonds: Bonds, place: int, used: int, rng: np.random.Generator
) -> tuple[Any, Any]:
    """Flip one cluster (Wolff 1989) in the lane at `place`. Returns its size and the noise used.

    A site flips as it joins. With no frustration, it then looks unsatisfied to the other members.
    """
    values, noise, queue = lanes.bits[place // LANES], lanes.noise, bonds.queue
    bit, one = np.uint32(1 << place % LANES), np.uint64(1)
    head, tail, at = np.uint64(0), one, np.uint64(used)
    queue[0] = int(rng.random() * len(values))
    values[queue[0]] ^= bit
    while head != tail:
        site = np.uint64(queue[head])
        head += one
        flipped = values[site]
        for slot in range(graph.offsets[site + site], graph.offsets[site + site + one + one]):
            if at == np.uint64(len(noise)):
                fill_logistic(lanes.streams, noise)
                at = np.uint64(0)
            other = graph.neighbours[slot]
            satisfied = ((values[other] ^ flipped) & bit != 0) == (graph.weights[slot] > 0)
            joins = np.uint64(satisfied & (noise[at] < bonds.log_odds[slot]))
            at += one
            values[other] ^= bit * joins
            queue[tail] = other
            tail += joins
    return np.int64(tail), -(-np.int64(at) // LANES) * LANES
