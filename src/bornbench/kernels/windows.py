"""A convolution's windows as the rows of a matrix, and the transpose of that.

A layer is (batch, y, x, channels), and its windows are (batch, y, x, window's y, window's x *
channels). Neighbours overlap by two cells, and the outer ones reach one cell past the edge, where
the layer is 0. `frame` is scratch for one field with that border, and starts as zeros.
"""

import numpy as np

from bornbench.kernels.jit import helper, kernel
from bornbench.kernels.vectors import load, store


@helper(forceinline=True)
def _copy(to: np.ndarray, at: int, source: np.ndarray, start: int, count: int) -> None:
    for lane in range(0, count - 7, 8):
        store(to, at + lane, load(source, start + lane, 8))
    for lane in range(count & -8, count):
        store(to, at + lane, load(source, start + lane, 1))


@helper(forceinline=True)
def _add(to: np.ndarray, at: int, source: np.ndarray, start: int, count: int) -> None:
    for lane in range(0, count - 7, 8):
        store(to, at + lane, load(to, at + lane, 8) + load(source, start + lane, 8))
    for lane in range(count & -8, count):
        store(to, at + lane, load(to, at + lane, 1) + load(source, start + lane, 1))


@helper()
def enframe(frame: np.ndarray, layer: np.ndarray, field: int) -> None:
    _, height, width, channels = layer.shape
    inner, outer = width * channels, (width + 2) * channels
    for y in range(height):
        _copy(frame, (y + 1) * outer + channels, layer, (field * height + y) * inner, inner)


@helper()
def unframe(layer: np.ndarray, frame: np.ndarray, field: int) -> None:
    _, height, width, channels = layer.shape
    inner, outer = width * channels, (width + 2) * channels
    for y in range(height):
        _copy(layer, (field * height + y) * inner, frame, (y + 1) * outer + channels, inner)


@kernel(allocates=False)
def cut_windows(layer: np.ndarray, frame: np.ndarray, windows: np.ndarray) -> None:
    batch, ny, nx, lines, run = windows.shape
    _, _, width, channels = layer.shape
    outer, across = (width + 2) * channels, run - 2 * channels
    for field in range(batch):
        enframe(frame, layer, field)
        for y in range(ny):
            for line in range(lines):
                at = ((field * ny + y) * nx * lines + line) * run
                start = (y * (lines - 2) + line) * outer
                if run == 4:  # the fields themselves, which have one channel
                    for x in range(nx):
                        store(windows, at + x * lines * 4, load(frame, start + x * across, 4))
                else:
                    for x in range(nx):
                        _copy(windows, at + x * lines * run, frame, start + x * across, run)


@kernel(allocates=False)
def join_windows(layer: np.ndarray, frame: np.ndarray, windows: np.ndarray) -> None:
    """Set each cell of `layer` to the sum over the windows that cover it."""
    batch, ny, nx, lines, run = windows.shape
    _, _, width, channels = layer.shape
    outer, across = (width + 2) * channels, run - 2 * channels
    for field in range(batch):
        for at in range(len(frame)):
            frame[at] = 0
        for y in range(ny):
            # Even columns first: adding to a window stalls while its neighbour is being stored.
            for turn in range(2 * lines):
                first, line = (0, turn) if turn < lines else (1, turn - lines)
                at = ((field * ny + y) * nx * lines + line) * run
                start = (y * (lines - 2) + line) * outer
                if run == 4:
                    for x in range(first, nx, 2):
                        more = load(windows, at + x * lines * 4, 4)
                        store(frame, start + x * across, load(frame, start + x * across, 4) + more)
                else:
                    for x in range(first, nx, 2):
                        _add(frame, start + x * across, windows, at + x * lines * run, run)
        unframe(layer, frame, field)
