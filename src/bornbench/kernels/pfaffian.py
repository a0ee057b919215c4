"""One step of a sparse Pfaffian, and of its gradient, in double-double arithmetic (Dekker 1971).

A number is the unevaluated sum of a high and a low float, which carries about 32 digits. Entry
(i, j) of a skew-symmetric matrix is `matrix[i, :, j]`.
"""

from typing import Any

import numpy as np
from numba import float64

from bornbench.kernels.jit import helper, kernel
from bornbench.kernels.vectors import intrinsic

_Number = tuple[float, float]
_ZERO, _ONE = (0.0, 0.0), (1.0, 0.0)


@intrinsic
def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    return float64(float64, float64, float64), lambda _, builder, __, args: builder.fma(*args)


@helper(allocates=False)
def _plus_product(total: _Number, a: _Number, b: _Number) -> _Number:
    product = a[0] * b[0]
    low = _fma(a[0], b[1], _fma(a[1], b[0], _fma(a[0], b[0], -product)))
    rough = total[0] + product
    added = rough - total[0]
    low += (total[0] - (rough - added)) + (product - added) + total[1]
    high = rough + low
    return high, low - (high - rough)


@helper(allocates=False)
def _reciprocal(a: _Number) -> _Number:
    guess = 1 / a[0], 0.0
    return _plus_product(guess, guess, _plus_product(_ONE, _negated(a), guess))


@helper(allocates=False)
def _negated(a: _Number) -> _Number:
    return -a[0], -a[1]


@helper(allocates=False)
def _at(row: np.ndarray, column: int) -> _Number:
    return row[0, column], row[1, column]


@helper(allocates=False)
def _add_multiple(target: np.ndarray, factor: _Number, row: np.ndarray, count: int) -> None:
    if factor[0] != 0:
        for j in range(count):
            target[0, j], target[1, j] = _plus_product(_at(target, j), factor, _at(row, j))


@helper(allocates=False)
def _scatter(block: np.ndarray, places: np.ndarray, matrix: np.ndarray) -> None:
    for i in range(len(block)):
        for part in range(2):
            for j in range(len(block)):
                matrix[places[i], part, places[j]] = block[i, part, j]


@helper()
def _gathered(matrix: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The block at these places, read from the lower triangle."""
    block = np.zeros((len(places), 2, len(places)))
    for i in range(len(places)):
        for j in range(len(places)):
            if places[i] > places[j]:
                for part in range(2):
                    block[i, part, j] = matrix[places[i], part, places[j]]
                    block[j, part, i] = -block[i, part, j]
    return block


@kernel()
def merge(
    one: np.ndarray,
    other: np.ndarray,
    places: np.ndarray,
    edges: np.ndarray,
    weights: np.ndarray,
    ratios: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Lay two blocks at `places` in one matrix, and eliminate its last pair of rows for each edge.

    The sum of `weights[edge]` is added to the edge's pivot, and `ratios[edge]` is set to the pivot
    over it. Returns the Schur complement and the eliminated rows.
    """
    size = len(places)
    kept = size - 2 * len(edges)
    front = np.zeros((size, 2, size))
    _scatter(one, places, front)
    _scatter(other, places[len(one) :], front)
    for k in range(len(edges) - 1, -1, -1):
        last, edge = kept + 2 * k, edges[k]
        a, b = front[last], front[last + 1]
        weight = _plus_product((weights[edge, 0], 0.0), _ONE, (weights[edge, 1], 0.0))
        pivot = _plus_product(_at(b, last), _ONE, weight)
        b[0, last], b[1, last] = pivot
        ratios[edge] = pivot[0] / weight[0]
        inverse = _reciprocal(pivot)
        for i in range(last):
            _add_multiple(front[i], _plus_product(_ZERO, _at(a, i), inverse), b, i)
            _add_multiple(front[i], _plus_product(_ZERO, _at(b, i), _negated(inverse)), a, i)
    return _gathered(front, np.arange(kept)), front[kept:].copy()


@kernel()
def split(
    outer: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    first_size: int,
    edges: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """`merge` in reverse: from ln Pf's gradient in the Schur complement, those in the two blocks.

    `shares[edge]` is set to the share of the Pfaffian in terms without that edge's weight.
    """
    size, kept = len(places), len(outer)
    gradient = np.zeros((size, 2, size))
    _scatter(outer, np.arange(kept), gradient)
    for k in range(len(edges)):
        last, edge = kept + 2 * k, edges[k]
        a, b, in_a, in_b = rows[2 * k], rows[2 * k + 1], gradient[last], gradient[last + 1]
        inverse, rest = _reciprocal(_at(b, last)), _ONE
        for j in range(last):
            _add_multiple(
                in_a, _plus_product(_ZERO, _at(b, j), _negated(inverse)), gradient[j], last
            )
            _add_multiple(in_b, _plus_product(_ZERO, _at(a, j), inverse), gradient[j], last)
        for j in range(last):
            rest = _plus_product(rest, _negated(_at(a, j)), _at(in_a, j))
        in_b[0, last], in_b[1, last] = _plus_product(_ZERO, rest, inverse)
        for i in range(last, last + 2):
            for j in range(i):
                gradient[j, 0, i], gradient[j, 1, i] = _negated(_at(gradient[i], j))
        weight = _plus_product((weights[edge, 0], 0.0), _ONE, (weights[edge, 1], 0.0))
        shares[edge] = _plus_product(_ONE, _negated(weight), _at(in_b, last))[0]
    return _gathered(gradient, places[:first_size]), _gathered(gradient, places[first_size:])
