"""Non-reversible swaps of temperatures (Syed et al., JRSS B 2022), for any engine's kernel.

Replicas keep their states and trade rungs. After each step a kernel calls `exchange` on every
ladder, and at each draw it calls `note_weights` and records the replica `holders[ladder, 0]`.
"""

from typing import NamedTuple

import numpy as np

from bornbench.kernels.jit import helper

# A replica's heading, once it has been on the hottest rung. Before that it is 0.
_COOLING, _WARMING = 1, 2


class Ladders(NamedTuple):
    """Ladders with the same rungs. Ladder c owns the replicas from c * rungs to (c + 1) * rungs."""

    betas: np.ndarray  # per rung, falling
    holders: np.ndarray  # per ladder and rung: the replica that is on it
    headings: np.ndarray  # per replica
    round_trips: np.ndarray  # per ladder: hottest rung to coldest and back
    series: np.ndarray  # per ladder, row and rung: the log weight at beta = 1


@helper(allocates=False)
def exchange(
    ladders: Ladders, ladder: int, log_weights: np.ndarray, rng: np.random.Generator
) -> None:
    """Offer the even pairs a swap and then the odd ones. `log_weights` is by replica."""
    for parity in range(2):
        offer_swaps(ladders, ladder, parity, log_weights, rng)


@helper(allocates=False, forceinline=True)
def offer_swaps(
    ladders: Ladders, ladder: int, parity: int, log_weights: np.ndarray, rng: np.random.Generator
) -> None:
    """Offer a swap to the rungs k and k + 1 for every k of this parity, and count round trips."""
    betas, holders, headings = ladders.betas, ladders.holders[ladder], ladders.headings
    last = len(betas) - 1
    for pair in range(parity, last, 2):
        cold, hot = holders[pair], holders[pair + 1]
        loss = (betas[pair] - betas[pair + 1]) * (log_weights[cold] - log_weights[hot])
        # Without a branch, which would be mispredicted half the time.
        shift = (hot - cold) * (loss <= rng.standard_exponential())
        holders[pair], holders[pair + 1] = cold + shift, hot - shift
    if last:
        if headings[holders[0]] == _COOLING:
            headings[holders[0]] = _WARMING
        ladders.round_trips[ladder] += headings[holders[last]] == _WARMING
        headings[holders[last]] = _COOLING


@helper(allocates=False)
def note_weights(
    ladders: Ladders, ladder: int, log_weights: np.ndarray, draw: int, draws: int
) -> None:
    """Keep each rung's log weight. Where there are fewer rows than draws, the last write stays."""
    row = ladders.series[ladder, draw * ladders.series.shape[1] // draws]
    for rung in range(len(row)):
        row[rung] = log_weights[ladders.holders[ladder, rung]]
