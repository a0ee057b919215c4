"""Losses for the exact engine, each a function of all 2^n probabilities or coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from bornbench.iqp.devices import Array, Device
from bornbench.walsh import walsh_hadamard


@dataclass(frozen=True)
class Loss:
    """`function(values)` returns the loss and its derivative by each value.

    The values are the probabilities, or the Walsh coefficients <Z_s> with s as a bit mask. They
    are the engine's scratch space: the function may overwrite and return them, but not keep them.
    """

    function: Callable[[Array], tuple[float, Array]]
    of: Literal["probabilities", "coefficients"] = "probabilities"


def mmd(target: ArrayLike, order_weights: ArrayLike, device: Device, dtype: DTypeLike) -> Loss:
    spectrum = walsh_hadamard(np.asarray(target, dtype=np.float64))
    orders = np.bitwise_count(np.arange(len(spectrum), dtype=np.uint32))
    wanted = device.put(spectrum, dtype)
    doubled = device.put((2 * np.asarray(order_weights)).astype(dtype)[orders])
    slope = device.zeros(len(spectrum), dtype)

    def function(coefficients: Array) -> tuple[float, Array]:
        coefficients -= wanted
        device.xp.multiply(coefficients, doubled, out=slope)
        return float(coefficients @ slope) / 2, slope

    return Loss(function, "coefficients")


def kl(target: ArrayLike, device: Device, dtype: DTypeLike) -> Loss:
    """KL(target || model): the negative log-likelihood less the target's entropy."""
    given = np.asarray(target, dtype=np.float64)
    support = np.flatnonzero(given)
    where, mass = device.put(support), device.put(given[support], dtype)
    floor = 1e-9 / len(given)  # interference can make a probability exactly 0

    def function(probabilities: Array) -> tuple[float, Array]:
        ratio = mass / (probabilities[where] + floor)
        probabilities[:] = 0
        probabilities[where] = -ratio
        return float(mass @ device.xp.log(ratio)), probabilities

    return Loss(function)


def hellinger(target: ArrayLike, device: Device, dtype: DTypeLike) -> Loss:
    """The squared Hellinger distance, 1 - sum of sqrt(target x model)."""
    given = np.asarray(target, dtype=np.float64)
    halved = device.put(-np.sqrt(given) / 2, dtype)
    slope = device.zeros(len(given), dtype)
    floor = 1e-12 / len(given)

    def function(probabilities: Array) -> tuple[float, Array]:
        probabilities += floor
        roots = device.xp.sqrt(probabilities, out=probabilities)
        return 1 + 2 * float(roots @ halved), device.xp.divide(halved, roots, out=slope)

    return Loss(function)
