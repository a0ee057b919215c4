"""What the scores measure in a stack of fields, (time, ny, nx) with NaN where masked."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

ORDERS = (2, 3, 4)
CHANNELS = (1, 16, 32, 64)
_CELLS_AT_ONCE = 2**16  # small enough for the cache


def anomalies(fields: np.ndarray) -> np.ndarray:
    """Each field less its own mean, and 0 where masked."""
    seen = ~np.isnan(fields)
    filled = np.where(seen, fields, 0.0)
    counts = np.maximum(seen.sum(axis=(1, 2), keepdims=True), 1)
    return (filled - filled.sum(axis=(1, 2), keepdims=True) / counts) * seen


def energy_spectrum(fields: np.ndarray) -> np.ndarray:
    """Mean power in shells of k = 1, 2, ... waves per domain, up to the shorter side's limit.

    A Hann window keeps the edges of a domain that is not periodic from passing for fine detail.
    """
    _, ny, nx = fields.shape
    window = np.outer(np.hanning(ny + 1)[:-1], np.hanning(nx + 1)[:-1])
    power = np.zeros((ny, nx))
    for block in _blocks(fields):
        modes = np.fft.fft2(anomalies(block) * window)
        power += (modes.real**2 + modes.imag**2).sum(axis=0)
    power /= len(fields) * ny * nx * (window**2).sum()
    ky, kx = np.ix_(np.fft.fftfreq(ny, 1 / ny), np.fft.fftfreq(nx, 1 / nx))
    shells = np.rint(np.hypot(ky, kx)).astype(int)
    return np.bincount(shells.ravel(), power.ravel())[1 : min(ny, nx) // 2 + 1]


def separations(ny: int, nx: int) -> np.ndarray:
    """1, 2, 4, ... cells, up to half the shorter side."""
    return 2 ** np.arange((min(ny, nx) // 2).bit_length())


def structure_functions(fields: np.ndarray) -> np.ndarray:
    """Mean |f(a) - f(b)|^p over unmasked pairs along x and y, as (ORDERS, separations)."""
    lags = separations(*fields.shape[1:])
    sums, pairs = np.zeros((len(ORDERS), len(lags))), np.zeros(len(lags))
    for block in _blocks(fields):
        for column, lag in enumerate(lags):
            for steps in block[:, lag:] - block[:, :-lag], block[..., lag:] - block[..., :-lag]:
                size = np.abs(steps[~np.isnan(steps)])
                square = size * size
                sums[:, column] += square.sum(), square @ size, square @ square
                pairs[column] += len(size)
    return sums / np.maximum(pairs, 1)


@cache
def encoder_weights() -> list[np.ndarray]:
    """He-normal kernels, (out, in, 3, 3). NumPy promises that RandomState's never change."""
    fixed = np.random.RandomState(0)
    return [
        fixed.normal(0, np.sqrt(2 / (9 * before)), (after, before, 3, 3))
        for before, after in zip(CHANNELS, CHANNELS[1:], strict=False)
    ]


def conv_features(fields: np.ndarray) -> np.ndarray:
    """(time, 64): three stride-2 Conv-ReLU blocks and an average pool. Masked cells count as 0."""
    features = []
    for block in _blocks(fields):
        layer = np.where(np.isnan(block), 0.0, block)[..., None]
        for weights in encoder_weights():
            padded = np.pad(layer, ((0, 0), (1, 1), (1, 1), (0, 0)))
            patches = sliding_window_view(padded, (3, 3), axis=(1, 2))[:, ::2, ::2]
            layer = np.maximum(np.tensordot(patches, weights, ((4, 5, 3), (2, 3, 1))), 0)
        features.append(layer.mean(axis=(1, 2)))
    return np.concatenate(features)


def _blocks(fields: np.ndarray) -> list[np.ndarray]:
    size = max(1, _CELLS_AT_ONCE // fields[0].size)
    return [fields[start : start + size] for start in range(0, len(fields), size)]
