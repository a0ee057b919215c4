"""Winograd's transforms for a 4 x 4 kernel of stride 2: 9 products in place of 16.

On blocks of 2 x 2 cells, such a kernel has two taps g0, g1 along each axis. Two neighbouring
outputs, from three blocks d0, d1, d2, are m0 + m1 and m1 + m2, where

    m0 = (d0 - d1) g0,    m1 = d1 (g0 + g1),    m2 = (d2 - d1) g1.

`tiles` and `nine` hold the 3 x 3 terms, each contiguous. A `run` is a multiple of 8 numbers.
"""

from typing import Any

import numpy as np

from bornbench.kernels.jit import helper, kernel
from bornbench.kernels.vectors import load, store
from bornbench.kernels.windows import enframe, unframe


@helper(forceinline=True)
def _three(array: np.ndarray, at: int, step: int) -> Any:
    return load(array, at, 8), load(array, at + step, 8), load(array, at + 2 * step, 8)


@helper(forceinline=True)
def _put(array: np.ndarray, at: int, step: int, a: Any, b: Any, c: Any) -> None:
    store(array, at, a)
    store(array, at + step, b)
    store(array, at + 2 * step, c)


@helper(forceinline=True)
def _add_differences(frame: np.ndarray, at: int, step: int, a: Any, b: Any, c: Any) -> None:
    x, y, z = _three(frame, at, step)
    _put(frame, at, step, x + a, y + (b - a - c), z + c)


@kernel(allocates=False)
def cut_tiles(layer: np.ndarray, frame: np.ndarray, tiles: np.ndarray) -> None:
    """The differences of blocks. Each term has a row for every tile of 4 x 4 cells."""
    batch, ny, nx, run = len(layer), layer.shape[1] // 4, layer.shape[2] // 4, 2 * layer.shape[3]
    line, term = (2 * nx + 1) * run, tiles.strides[0] // tiles.itemsize
    for field in range(batch):
        enframe(frame, layer, field)
        for y in range(ny):
            for x in range(nx):
                for row in range(2):
                    for lane in range(0, run, 8):
                        at = (((field * ny + y) * nx + x) * 2 + row) * run + lane
                        start = (4 * y + row) * line + 2 * x * run + lane
                        a, b, c = _three(frame, start + 2 * line, run)
                        a, c = a - b, c - b
                        _put(tiles, at + 3 * term, term, a, b, c)
                        for side in range(0, 3, 2):
                            d, e, f = _three(frame, start + 2 * side * line, run)
                            _put(tiles, at + 3 * side * term, term, d - e - a, e - b, f - e - c)


@kernel(allocates=False)
def join_tiles(layer: np.ndarray, frame: np.ndarray, tiles: np.ndarray) -> None:
    """The transpose of `cut_tiles`."""
    batch, ny, nx, run = len(layer), layer.shape[1] // 4, layer.shape[2] // 4, 2 * layer.shape[3]
    line, term = (2 * nx + 1) * run, tiles.strides[0] // tiles.itemsize
    for field in range(batch):
        for at in range(len(frame)):
            frame[at] = 0
        for y in range(ny):
            for x in range(nx):
                for row in range(2):
                    for lane in range(0, run, 8):
                        at = (((field * ny + y) * nx + x) * 2 + row) * run + lane
                        start = (4 * y + row) * line + 2 * x * run + lane
                        a, b, c = _three(tiles, at + 3 * term, term)
                        for side in range(0, 3, 2):
                            d, e, f = _three(tiles, at + 3 * side * term, term)
                            _add_differences(frame, start + 2 * side * line, run, d, e, f)
                            a, b, c = a - d, b - e, c - f
                        _add_differences(frame, start + 2 * line, run, a, b, c)
        unframe(layer, frame, field)


@kernel(allocates=False)
def spread(four: np.ndarray, nine: np.ndarray) -> None:
    """From (rows, 2, columns, 2, run) to (9, rows, columns, run): g0, g0 + g1, g1 on both axes."""
    rows, _, columns, _, run = four.shape
    line, term = 2 * columns * run, nine.strides[0] // nine.itemsize
    for row in range(rows):
        for column in range(columns):
            for lane in range(0, run, 8):
                at = (row * columns + column) * run + lane
                start = 2 * (row * line + column * run) + lane
                a, b = load(four, start, 8), load(four, start + run, 8)
                c, d = load(four, start + line, 8), load(four, start + line + run, 8)
                _put(nine, at, term, a, a + b, b)
                _put(nine, at + 3 * term, term, a + c, (a + b) + (c + d), b + d)
                _put(nine, at + 6 * term, term, c, c + d, d)


@kernel(allocates=False)
def gather(four: np.ndarray, nine: np.ndarray, add: bool) -> None:
    """The transpose of `spread`: m0 + m1, m1 + m2 on both axes."""
    rows, _, columns, _, run = four.shape
    line, term = 2 * columns * run, nine.strides[0] // nine.itemsize
    for row in range(rows):
        for column in range(columns):
            for lane in range(0, run, 8):
                at = (row * columns + column) * run + lane
                start = 2 * (row * line + column * run) + lane
                a, b, c = _three(nine, at + 3 * term, term)
                for side in range(2):
                    d, e, f = _three(nine, at + 6 * side * term, term)
                    left, right, to = (a + d) + (b + e), (b + e) + (c + f), start + side * line
                    if add:
                        left, right = left + load(four, to, 8), right + load(four, to + run, 8)
                    store(four, to, left)
                    store(four, to + run, right)
