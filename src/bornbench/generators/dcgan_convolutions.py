"""A strided convolution and its two derivatives, as matrix products in NumPy.

Layers are contiguous (batch, y, x, channels), and kernels (coarse channels, y, x, fine channels).
A kernel's side is its stride plus 2, and the fine layer is padded by one cell.
"""

import math

import numpy as np

from bornbench.kernels import winograd
from bornbench.kernels.windows import cut_windows, join_windows

_CHUNK = 2**18  # numbers of the fine layer in one product, which bounds the scratch
_LEAST_TILED_CELLS = 512  # for fewer, transforming the kernel costs what is saved
_GAP = 16  # between Winograd's terms, or all nine would fall in the same sets of the cache


def coarsened(
    fine: np.ndarray, kernel: np.ndarray, gradient: tuple[np.ndarray, np.ndarray] | None = None
) -> np.ndarray:
    """The convolution. With `gradient` = (total, coarse), the same windows also serve for
    `add_kernel_gradient(total, fine, coarse)`."""
    (batch, ny, nx, _), (wide, down, across, _) = fine.shape, kernel.shape
    coarse = np.empty((batch, ny // (down - 2), nx // (across - 2), wide), fine.dtype)
    way = _way(fine, kernel)
    taps = way.taps(kernel).swapaxes(-1, -2)
    for part in _chunks(fine):
        windows = way.cut(fine[part])
        way.set_cells(coarse[part], windows, taps)
        if gradient:
            way.add_taps(gradient[0], way.cells(gradient[1][part]).swapaxes(-1, -2), windows)
    return coarse


def refined(coarse: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """The transposed convolution."""
    (batch, ny, nx, _), (_, down, across, narrow) = coarse.shape, kernel.shape
    fine = np.empty((batch, ny * (down - 2), nx * (across - 2), narrow), coarse.dtype)
    way = _way(fine, kernel)
    taps = way.taps(kernel)
    for part in _chunks(fine):
        way.join(fine[part], way.cells(coarse[part]), taps)
    return fine


def add_kernel_gradient(total: np.ndarray, fine: np.ndarray, coarse: np.ndarray) -> None:
    """Add the gradient of sum(coarse * coarsened(fine, kernel))."""
    way = _way(fine, total)
    for part in _chunks(fine):
        way.add_taps(total, way.cells(coarse[part]).swapaxes(-1, -2), way.cut(fine[part]))


class _Windows:
    """The coarse layer, the fine one and the kernel as matrices, with cells = windows @ taps.T.

    The way back starts from the product left @ right.
    """

    def __init__(self, fine: np.ndarray, kernel: np.ndarray) -> None:
        (_, ny, nx, narrow), (_, down, across, _) = fine.shape, kernel.shape
        self._frame = np.zeros((ny + 2) * (nx + 2) * narrow, fine.dtype)
        self._shape = ny // (down - 2), nx // (across - 2), down, across * narrow

    def taps(self, kernel: np.ndarray) -> np.ndarray:
        return kernel.reshape(len(kernel), -1)

    def add_taps(self, kernel: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
        kernel += (left @ right).reshape(kernel.shape)

    def cells(self, coarse: np.ndarray) -> np.ndarray:
        return coarse.reshape(-1, coarse.shape[3])

    def set_cells(self, coarse: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
        np.matmul(left, right, out=self.cells(coarse))

    def cut(self, fine: np.ndarray) -> np.ndarray:
        windows = np.empty((len(fine), *self._shape), fine.dtype)
        cut_windows(fine, self._frame, windows)
        return windows.reshape(-1, self._shape[2] * self._shape[3])

    def join(self, fine: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
        join_windows(fine, self._frame, (left @ right).reshape(-1, *self._shape))


class _Tiles(_Windows):
    """The same with nine smaller matrices each, by Winograd's transforms."""

    def taps(self, kernel: np.ndarray) -> np.ndarray:
        taps = self._nine(len(kernel), 4 * kernel.shape[3])
        winograd.spread(kernel.reshape(len(kernel), 2, 2, 2, -1), taps)
        return taps

    def add_taps(self, kernel: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
        winograd.gather(kernel.reshape(len(kernel), 2, 2, 2, -1), self._product(left, right), True)

    def cells(self, coarse: np.ndarray) -> np.ndarray:
        _, _, nx, wide = coarse.shape
        cells = self._nine(coarse.size // (4 * wide), wide)
        winograd.spread(coarse.reshape(-1, 2, nx // 2, 2, wide), cells)
        return cells

    def set_cells(self, coarse: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
        _, _, nx, wide = coarse.shape
        winograd.gather(coarse.reshape(-1, 2, nx // 2, 2, wide), self._product(left, right), False)

    def cut(self, fine: np.ndarray) -> np.ndarray:
        tiles = self._nine(math.prod(fine.shape[:3]) // 16, 4 * fine.shape[3])
        winograd.cut_tiles(fine, self._frame, tiles)
        return tiles

    def join(self, fine: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
        winograd.join_tiles(fine, self._frame, self._product(left, right))

    def _product(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.matmul(left, right, out=self._nine(left.shape[1], right.shape[2]))

    def _nine(self, rows: int, columns: int) -> np.ndarray:
        spaced = np.empty((9, rows * columns + _GAP), self._frame.dtype)
        return spaced[:, :-_GAP].reshape(9, rows, columns)


def _way(fine: np.ndarray, kernel: np.ndarray) -> _Windows:
    wide, down, across, narrow = kernel.shape
    fits = down == across == 4 and wide % 8 == narrow % 4 == 0
    pays = math.prod(fine.shape[:3]) >= _LEAST_TILED_CELLS
    return (_Tiles if fits and pays else _Windows)(fine, kernel)


def _chunks(fine: np.ndarray) -> list[slice]:
    step = max(1, _CHUNK * len(fine) // fine.size)
    return [slice(start, start + step) for start in range(0, len(fine), step)]
