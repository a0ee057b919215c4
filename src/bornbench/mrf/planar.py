"""ln Z and edge correlations of a planar Ising model with no field, by a sparse Pfaffian.

Z = 2^n prod(cosh K) times the sum over even subgraphs of prod(tanh K). That sum is a Pfaffian with
one row for each half-edge (Kasteleyn 1963), found by merging clusters of spins as in nested
dissection (Thomas and Middleton 2009). A pass back through the merges gives every correlation.
"""

import math
from functools import lru_cache

import numpy as np

from bornbench.kernels.pfaffian import merge, split
from bornbench.mrf.dissection import Dissection, dissect
from bornbench.mrf.elimination import TooWideError

MAX_ERROR = 1e-6
# Two roundings agree this much better than either is right about once in as many tries.
_SAFETY = 1000
_SCALE_BITS = 26  # so that the product of two scales is exact


def solve_planar(
    n: int, edges: np.ndarray, couplings: np.ndarray
) -> tuple[float, np.ndarray, float]:
    """ln Z, each edge's correlation, and an estimate of the most that cancellation has cost any.

    Frustration makes the terms cancel. So the matrix is solved twice, with its rows scaled at
    random: that changes every rounding, and nothing else.

    Raises:
        TooWideError: If the graph is not planar, or the error would pass `MAX_ERROR`.
    """
    dissection = _dissection(edges.astype(np.int64).tobytes())
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        one, other = (_solve(dissection, couplings, rng) for _ in range(2))
        error = _SAFETY * np.abs(np.append(one[1] - other[1], one[0] - other[0])).max()
    if not error <= MAX_ERROR:
        raise TooWideError(
            "It is planar with no field, but so cold and frustrated that rounding would spoil its "
            "Pfaffian. Lower graph.beta."
        )
    log_z = n * math.log(2) + (np.logaddexp(couplings, -couplings) - math.log(2)).sum() + one[0]
    return float(log_z), one[1].clip(-1, 1), float(error)


@lru_cache(maxsize=1)  # a sweep or a fit asks for one graph at many temperatures
def _dissection(edges: bytes) -> Dissection:
    return dissect(np.frombuffer(edges, np.int64).reshape(-1, 2))


def _solve(
    dissection: Dissection, couplings: np.ndarray, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """The log of the sum over even subgraphs, and the correlations."""
    rotations, signs, merges = dissection
    strengths = np.append(couplings, np.full(len(signs) - len(couplings), np.inf))
    scales = rng.integers(2 ** (_SCALE_BITS - 1), 2**_SCALE_BITS, 2 * len(signs)) / 2**_SCALE_BITS
    # An edge weighs coth K, held as 1 and the rest so that a strong coupling keeps its digits.
    units = signs * np.sign(strengths) * scales[::2] * scales[1::2]
    weights = np.column_stack([units, units * 2 / np.expm1(2 * np.abs(strengths))])

    blocks = {vertex: _vertex_block(scales[halves]) for vertex, halves in enumerate(rotations)}
    ratios, shares, steps = np.empty(len(signs)), np.empty(len(signs)), []
    for new, (one, other, places, edges) in enumerate(merges, len(rotations)):
        first = blocks.pop(one)
        blocks[new], rows = merge(first, blocks.pop(other), places, edges, weights, ratios)
        steps.append((new, rows, len(first)))
    # One empty block is left of each component, and serves as its own gradient.
    for one, other, places, edges in reversed(merges):
        new, rows, size = steps.pop()
        parts = split(blocks.pop(new), rows, places, size, edges, weights, shares)
        blocks[one], blocks[other] = parts
    correlations = np.tanh(couplings) + 2 * shares[: len(couplings)] / np.sinh(2 * couplings)
    return np.log(ratios).sum(), correlations


def _vertex_block(scales: np.ndarray) -> np.ndarray:
    """Unscaled, it has 1s above the diagonal, so that any even set of its rows has Pfaffian 1."""
    return _unit_block(len(scales)) * scales * scales[:, None, None]


@lru_cache
def _unit_block(degree: int) -> np.ndarray:
    below = np.tri(degree)
    return np.stack([below.T - below, 0 * below], axis=1)
