"""The DCGAN's activation and normalisation with their derivatives, in NumPy.

Layers are contiguous (batch, y, x, channels).
"""

import math

import numpy as np

from bornbench.kernels import activations

LEAK = 0.2
NORM_EPSILON = 1e-5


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
    mean, square = sums.sum(1) / math.prod(layer.shape[:3])
    scale = (square - mean**2 + NORM_EPSILON) ** -0.5
    activate(layer, scale, bias - mean * scale)
    return scale


def through_norm(
    slopes: np.ndarray, output: np.ndarray, scale: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """Take `slopes` back through `normalise`, in place. Returns the gradient of the bias."""
    by_bias, by_input = through_leak(slopes, output)
    share = scale / math.prod(slopes.shape[:3])
    stretch = (by_input - bias * by_bias) * share
    terms = _along(slopes, scale, stretch, by_bias * share - bias * stretch)
    activations.through_norm(_lines(slopes), _lines(output), terms, slopes.dtype.type(1 / LEAK))
    return by_bias


def _lines(layer: np.ndarray) -> np.ndarray:
    return layer.reshape(-1, layer.shape[2] * layer.shape[3])


def _along(layer: np.ndarray, *terms: np.ndarray | float) -> np.ndarray:
    """Values by channel, repeated along one of the layer's lines."""
    repeated = np.empty((len(terms), *layer.shape[2:]), layer.dtype)
    for index, term in enumerate(terms):
        repeated[index] = term
    return repeated.reshape(len(terms), -1)
