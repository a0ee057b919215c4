"""The DCGAN's layers and their derivatives, in NumPy.

Layers are contiguous (batch, y, x, channels), and kernels (coarse channels, y, x, fine channels).
A kernel's side is its stride plus 2. A convolution is a matrix product with the fine layer's
windows, taken a few fields at a time so that they stay in cache.
"""

from collections.abc import Iterator

import numpy as np

from bornbench.kernels import activations
from bornbench.kernels.windows import cut_windows, join_windows

LEAK = 0.2
NORM_EPSILON = 1e-5
_CHUNK = 2**18  # numbers in the windows of one product


def coarsened(
    fine: np.ndarray, kernel: np.ndarray, gradient: tuple[np.ndarray, np.ndarray] | None = None
) -> np.ndarray:
    """The convolution. With `gradient` = (total, coarse), the same windows also serve for
    `add_kernel_gradient(total, fine, coarse)`."""
    (batch, ny, nx, _), (wide, down, across, _) = fine.shape, kernel.shape
    coarse = np.empty((batch, ny // (down - 2), nx // (across - 2), wide), fine.dtype)
    for part, frame, windows, rows in _chunks(fine, kernel):
        cut_windows(fine[part], frame, windows)
        np.matmul(rows, kernel.reshape(wide, -1).T, out=_cells(coarse[part]))
        if gradient:
            _add_product(gradient[0], gradient[1][part], rows)
    return coarse


def refined(coarse: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """The transposed convolution."""
    (batch, ny, nx, wide), (_, down, across, narrow) = coarse.shape, kernel.shape
    fine = np.empty((batch, ny * (down - 2), nx * (across - 2), narrow), coarse.dtype)
    for part, frame, windows, rows in _chunks(fine, kernel):
        np.matmul(_cells(coarse[part]), kernel.reshape(wide, -1), out=rows)
        join_windows(fine[part], frame, windows)
    return fine


def add_kernel_gradient(total: np.ndarray, fine: np.ndarray, coarse: np.ndarray) -> None:
    """Add the gradient of sum(coarse * coarsened(fine, kernel))."""
    for part, frame, windows, rows in _chunks(fine, total):
        cut_windows(fine[part], frame, windows)
        _add_product(total, coarse[part], rows)


def activate(layer: np.ndarray, scale: np.ndarray | float, bias: np.ndarray) -> np.ndarray:
    """The leaky ReLU of layer * scale + bias, in place."""
    activations.activate(_lines(layer), _along(layer, scale, bias), layer.dtype.type(LEAK))
    return layer


def through_leak(slopes: np.ndarray, output: np.ndarray) -> np.ndarray:
    """Take `slopes` back through the ReLU that gave `output`, in place. Returns each channel's sum
    of them, and of their products with the ReLU's input."""
    sums = np.zeros((2, *slopes.shape[2:]), slopes.dtype)
    leak = slopes.dtype.type(LEAK)
    activations.through_leak(_lines(slopes), _lines(output), sums.reshape(2, -1), leak)
    return sums.sum(1)


def normalise(layer: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Batch normalisation, the bias and the ReLU, in place. Returns each channel's scale."""
    sums = np.zeros((2, *layer.shape[2:]))
    activations.add_moments(_lines(layer), sums.reshape(2, -1))
    mean, square = sums.sum(1) / len(_cells(layer))
    scale = (square - mean**2 + NORM_EPSILON) ** -0.5
    activate(layer, scale, bias - mean * scale)
    return scale


def through_norm(
    slopes: np.ndarray, output: np.ndarray, scale: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """Take `slopes` back through `normalise`, in place. Returns the gradient of the bias."""
    by_bias, by_input = through_leak(slopes, output)
    share = scale / len(_cells(slopes))
    stretch = (by_input - bias * by_bias) * share
    terms = _along(slopes, scale, stretch, by_bias * share - bias * stretch)
    activations.through_norm(_lines(slopes), _lines(output), terms, slopes.dtype.type(1 / LEAK))
    return by_bias


def _chunks(
    fine: np.ndarray, kernel: np.ndarray
) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
    """Some of the fields, scratch for their frame and windows, and those windows as a matrix."""
    (batch, ny, nx, narrow), (_, down, across, _) = fine.shape, kernel.shape
    shape = ny // (down - 2), nx // (across - 2), down, across * narrow
    # Each product reads the whole kernel, so a large one gets more fields.
    step = max(1, max(_CHUNK, kernel.size) // (shape[0] * shape[1] * down * across * narrow))
    frame = np.zeros((ny + 2) * (nx + 2) * narrow, fine.dtype)
    scratch = np.empty((min(step, batch), *shape), fine.dtype)
    for start in range(0, batch, step):
        windows = scratch[: batch - start]
        yield slice(start, start + step), frame, windows, windows.reshape(-1, down * shape[3])


def _add_product(total: np.ndarray, coarse: np.ndarray, rows: np.ndarray) -> None:
    total += (_cells(coarse).T @ rows).reshape(total.shape)


def _cells(layer: np.ndarray) -> np.ndarray:
    return layer.reshape(-1, layer.shape[3])


def _lines(layer: np.ndarray) -> np.ndarray:
    return layer.reshape(-1, layer.shape[2] * layer.shape[3])


def _along(layer: np.ndarray, *terms: np.ndarray | float) -> np.ndarray:
    """Values by channel, repeated along one of the layer's lines."""
    repeated = np.empty((len(terms), *layer.shape[2:]), layer.dtype)
    for index, term in enumerate(terms):
        repeated[index] = term
    return repeated.reshape(len(terms), -1)
