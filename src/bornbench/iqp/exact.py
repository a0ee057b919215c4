"""Exact probabilities and gradients of an IQP circuit, by Walsh-Hadamard transforms."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from bornbench.categorical import indices_of
from bornbench.dataset import Dataset
from bornbench.errors import InputError
from bornbench.iqp import losses
from bornbench.iqp.devices import Array, Device, DeviceName, device_named
from bornbench.iqp.gates import GateSet
from bornbench.iqp.losses import Loss
from bornbench.mmd import order_weights as weights_of
from bornbench.optimizers import Objective

MAX_EXACT_QUBITS = 26


class ExactEngine:
    """Exact probabilities and gradients, from the amplitudes 2^-n W exp(i W angles).

    W is the Walsh-Hadamard transform. The engine keeps its work space, so make it once. Angles and
    gradients are float64 NumPy vectors on any device.

    Args:
        gates: On up to 26 qubits.
        device: `cpu` or `cuda`.
        dtype: Of the work between angles and gradients.
    """

    def __init__(
        self, gates: GateSet, device: DeviceName | Device = "cpu", dtype: DTypeLike = np.float32
    ) -> None:
        if gates.n > MAX_EXACT_QUBITS:
            raise InputError(
                f"The exact engine takes up to {MAX_EXACT_QUBITS} qubits, not {gates.n}. "
                "Use the estimator."
            )
        if len(np.unique(gates.masks)) < len(gates):
            raise InputError("A gate is listed twice. Add up its angles.")
        self.gates, self.device, self.dtype = gates, device_named(device), np.dtype(dtype)
        order = np.argsort(gates.masks)  # so that the long vectors are visited from end to end
        self._order, self._masks = map(self.device.indices, (order, gates.masks[order]))
        self._gradient = self.device.zeros(len(gates), dtype)
        self._cos, self._sin, self._real, self._imaginary, self._values = (
            self.device.zeros(2**gates.n, dtype) for _ in range(5)
        )

    def probabilities(self, angles: ArrayLike) -> np.ndarray:
        return self.device.get(self._forward(angles)).astype(np.float64)

    def coefficients(self, angles: ArrayLike) -> np.ndarray:
        """<Z_s> for every bit mask s."""
        self.device.walsh(self._forward(angles))
        return self.device.get(self._values).astype(np.float64)

    def parities(
        self, angles: ArrayLike, masks: np.ndarray, repeats: int, rng: np.random.Generator
    ) -> np.ndarray:
        """<Z_a> for each 0/1 row a, in `repeats` equal rows, as the estimator lays them out."""
        states = indices_of(self.gates.checked_masks(masks))
        return np.tile(self.coefficients(angles)[states], (repeats, 1))

    def mmd_objective(
        self, data: Dataset, bandwidths: Sequence[float], rng: np.random.Generator
    ) -> Objective:
        """MMD^2 less the part that is due to the data's finite shots: the estimator's mean."""
        self.gates.require_data(data)
        target = data.histogram()
        loss = self.mmd(target, weights_of(data.n, bandwidths))
        own_square, _ = loss.function(self.device.zeros(len(target), self.dtype))
        bias = (1 - own_square) / (data.total - 1)

        def objective(angles: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.loss_and_gradient(angles, loss)
            return value - bias, gradient

        return objective

    def loss_and_gradient(self, angles: ArrayLike, loss: Loss) -> tuple[float, np.ndarray]:
        """Six transforms for a loss of the probabilities, and eight for one of the coefficients."""
        device, real, imaginary = self.device, self._real, self._imaginary
        values = self._forward(angles)
        if loss.of == "coefficients":
            device.walsh(values)
        value, by_value = loss.function(values)
        if len(by_value) != len(values):
            raise InputError(
                f"A loss must give {len(values):,} derivatives, not {len(by_value):,}."
            )
        if by_value is not values and (loss.of == "coefficients" or by_value.dtype != values.dtype):
            values[:] = by_value
            by_value = values
        if loss.of == "coefficients":
            device.walsh(by_value)
        device.multiply_pair(real, imaginary, by_value)
        device.walsh(imaginary)
        device.walsh(real)
        device.cross(self._cos, self._sin, real, imaginary)
        device.walsh(real)
        device.scatter(self._gradient, self._order, real, self._masks)
        gradient = device.get(self._gradient)
        return float(value), np.multiply(gradient, 2 / len(values), dtype=np.float64)

    def objective(self, loss: Loss) -> Objective:
        """What `bornbench.optimizers.minimize` takes."""
        return partial(self.loss_and_gradient, loss=loss)

    def mmd(self, target: ArrayLike, order_weights: ArrayLike) -> Loss:
        """MMD^2 from 2^n probabilities. `order_weights[k]` weighs each subset of k qubits."""
        return losses.mmd(self._checked(target), order_weights, self.device, self.dtype)

    def kl(self, target: ArrayLike, smoothing: float = 1e-9) -> Loss:
        """KL(target || model), with `smoothing` / 2^n added to the model's probabilities."""
        return losses.kl(self._checked(target), self.device, self.dtype, smoothing)

    def hellinger(self, target: ArrayLike) -> Loss:
        return losses.hellinger(self._checked(target), self.device, self.dtype)

    def _checked(self, target: ArrayLike) -> np.ndarray:
        given = np.asarray(target, dtype=np.float64)
        if given.shape != (2**self.gates.n,) or given.min() < 0 or not abs(given.sum() - 1) < 1e-4:
            raise InputError(f"The target must be 2^{self.gates.n} probabilities that sum to 1.")
        return given

    def _forward(self, angles: ArrayLike) -> Array:
        device, cos, sin = self.device, self._cos, self._sin
        device.clear(cos)
        given = device.put(self.gates.checked(angles), self.dtype)
        device.scatter(cos, self._masks, given, self._order)
        device.walsh(cos)
        device.turn(cos, sin)
        for source, part in ((cos, self._real), (sin, self._imaginary)):
            device.xp.multiply(source, 1 / len(cos), out=part)
            device.walsh(part)
        device.squared_modulus(self._real, self._imaginary, self._values)
        return self._values
