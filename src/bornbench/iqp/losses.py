"""Losses for the exact engine, each a function of all 2^n probabilities or coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from bornbench.iqp.devices import Array, Device
from bornbench.walsh import walsh_hadamard

_SPARSE_GAIN = 8  # how much more it costs to pick values out than to stream them


@dataclass(frozen=True)
class Loss:
    """A loss for `ExactEngine.objective`.

    Args:
        function: From all 2^n values to the loss and its gradient. The values are the engine's
            scratch space: it may overwrite and return them, but not keep them.
        of: The values are the `probabilities`, or the Walsh `coefficients` <Z_s> by bit mask s.
    """

    function: Callable[[Array], tuple[float, Array]]
    of: Literal["probabilities", "coefficients"] = "probabilities"


def mmd(target: ArrayLike, order_weights: ArrayLike, device: Device, dtype: DTypeLike) -> Loss:
    """MMD^2 from the target's probabilities. `order_weights[k]` weighs each mask of k bits."""
    spectrum = walsh_hadamard(np.asarray(target, dtype=np.float64))
    orders = np.bitwise_count(np.arange(len(spectrum), dtype=np.uint32))
    wanted = device.put(spectrum, dtype)
    doubled = device.put((2 * np.asarray(order_weights)).astype(dtype)[orders])

    def function(coefficients: Array) -> tuple[float, Array]:
        return device.weigh_gaps(coefficients, wanted, doubled) / 2, coefficients

    return Loss(function, "coefficients")


def kl(target: ArrayLike, device: Device, dtype: DTypeLike, smoothing: float) -> Loss:
    """KL(target || model + smoothing x uniform). Interference can make a probability exactly 0."""
    given = np.asarray(target, dtype=np.float64)
    support = np.flatnonzero(given)
    entropy = -float(given[support] @ np.log(given[support] * len(given)))  # less the uniform one
    sparse = _SPARSE_GAIN * len(support) < len(given)
    where = device.put(support) if sparse else slice(None)
    negated = device.put(-given, dtype)[where]
    gradient, scratch = device.zeros(len(given), dtype), device.zeros(len(negated), dtype)
    floor = smoothing / len(given)

    def function(probabilities: Array) -> tuple[float, Array]:
        model = probabilities[where]
        model += floor
        if sparse:
            gradient[where] = negated / model
        else:
            device.xp.divide(negated, model, out=gradient)
        model *= len(given)
        return float(negated @ device.xp.log(model, out=scratch)) - entropy, gradient

    return Loss(function)


def hellinger(target: ArrayLike, device: Device, dtype: DTypeLike) -> Loss:
    """The squared Hellinger distance, 1 - sum of sqrt(target x model)."""
    given = np.asarray(target, dtype=np.float64)
    halved = device.put(-np.sqrt(given) / 2, dtype)
    floor = 1e-12 / len(given)

    def function(probabilities: Array) -> tuple[float, Array]:
        return 1 + 2 * device.root_gradient(probabilities, halved, floor), probabilities

    return Loss(function)
