"""The passes between the transforms of an IQP circuit, written for the auto-vectoriser."""

import numpy as np

from bornbench.kernels.jit import kernel

_F = np.float32


@kernel(forceinline=True, fastmath={"contract"})
def cos_sin(angle: np.float32) -> tuple[np.float32, np.float32]:
    """To about 2e-7, with no branch or table: Chebyshev fits within a quarter turn of k pi."""
    half_turns = np.rint(angle * _F(1 / np.pi))
    x = angle - half_turns * _F(3.140625) - half_turns * _F(np.pi - 3.140625)
    half = half_turns * _F(0.5)
    sign = _F(1) - _F(4) * (half - np.floor(half))
    y = x * x
    cos = _F(-1.3888357e-3) + y * (_F(2.4760132e-5) + y * _F(-2.6051077e-7))
    cos = _F(1) + y * (_F(-0.5) + y * (_F(4.1666638e-2) + y * cos))
    sin = _F(8.3330173e-3) + y * (_F(-1.9806615e-4) + y * _F(2.6000547e-6))
    sin = _F(1) + y * (_F(-0.16666657) + y * sin)
    return sign * cos, sign * x * sin


@kernel(fastmath={"contract"})
def turn(angles: np.ndarray, sin: np.ndarray) -> None:
    """Replace float32 angles by their cosines, and write their sines."""
    for at in range(len(angles)):
        angles[at], sin[at] = cos_sin(angles[at])


@kernel(fastmath={"contract"})
def squared_modulus(real: np.ndarray, imaginary: np.ndarray, out: np.ndarray) -> None:
    """out = real^2 + imaginary^2."""
    for at in range(len(out)):
        out[at] = real[at] * real[at] + imaginary[at] * imaginary[at]


@kernel(fastmath={"contract"})
def cross(cos: np.ndarray, sin: np.ndarray, real: np.ndarray, imaginary: np.ndarray) -> None:
    """Replace `real` by the imaginary part of (real + i imaginary) / (cos + i sin)."""
    for at in range(len(real)):
        real[at] = cos[at] * imaginary[at] - sin[at] * real[at]


@kernel()
def multiply_pair(real: np.ndarray, imaginary: np.ndarray, factors: np.ndarray) -> None:
    """Multiply both parts by `factors`, in place."""
    for at in range(len(real)):
        real[at], imaginary[at] = real[at] * factors[at], imaginary[at] * factors[at]


@kernel(fastmath={"contract", "reassoc"})
def weigh_gaps(values: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> float:
    """Replace values by weights x (values - wanted). Returns the weighted sum of squares."""
    total = 0.0
    for at in range(len(values)):
        gap = values[at] - wanted[at]
        values[at] = weighted = weights[at] * gap
        total += weighted * gap
    return total


@kernel(fastmath={"contract", "reassoc"})
def root_gradient(values: np.ndarray, weights: np.ndarray, floor: np.floating) -> float:
    """Replace values by weights / sqrt(values + floor). Returns the weighted sum of roots."""
    total = 0.0
    for at in range(len(values)):
        root = np.sqrt(values[at] + floor)
        values[at] = weights[at] / root
        total += weights[at] * root
    return total


@kernel()
def scatter(out: np.ndarray, places: np.ndarray, values: np.ndarray, sources: np.ndarray) -> None:
    """`out[places] = values[sources]`."""
    for at in range(len(places)):
        out[places[at]] = values[sources[at]]
