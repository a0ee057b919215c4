"""Fields as sums of cosines: the orthonormal DCT-II over the last two axes."""

import numpy as np


def to_cosines(fields: np.ndarray) -> np.ndarray:
    """The coefficients, with the lowest wavenumbers first along each axis."""
    from scipy.fft import dctn

    return dctn(fields, axes=(-2, -1), norm="ortho")


def from_cosines(coefficients: np.ndarray, shape: tuple[int, int] | None = None) -> np.ndarray:
    """With `shape`, the highest modes are dropped, or zeros added, to fit it."""
    from scipy.fft import idctn

    return idctn(coefficients, s=shape, axes=(-2, -1), norm="ortho")


def resized(fields: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """On another grid over the same rectangle, with all the cosines that both can hold."""
    height, width = fields.shape[-2:]
    if (height, width) == shape:
        return fields
    return from_cosines(to_cosines(fields), shape) * np.sqrt(np.prod(shape) / (height * width))
