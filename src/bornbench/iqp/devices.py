"""The few array operations that differ between NumPy with Numba, and torch."""

from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from bornbench.errors import InputError
from bornbench.kernels import phases
from bornbench.kernels.vectors import aligned_zeros
from bornbench.kernels.walsh import transform

DeviceName = Literal["cpu", "cuda"]
Array = Any  # a NumPy array, or a torch tensor


class Device:
    """NumPy arrays. `xp` is the module for everything that the two libraries spell alike."""

    xp: Any = np

    def zeros(self, size: int, dtype: DTypeLike) -> Array:
        return aligned_zeros(size, dtype)

    def put(self, values: np.ndarray, dtype: DTypeLike | None = None) -> Array:
        return np.ascontiguousarray(values, dtype)

    def get(self, values: Array) -> np.ndarray:
        return np.asarray(values)

    def walsh(self, values: Array) -> None:
        transform(values)

    def turn(self, angles: Array, sin: Array) -> None:
        """Replace a vector of angles by their cosines, and write their sines."""
        if isinstance(angles, np.ndarray) and angles.dtype == np.float32:
            phases.turn(angles, sin)
        else:
            self.xp.sin(angles, out=sin)
            self.xp.cos(angles, out=angles)

    def squared_modulus(self, real: Array, imaginary: Array, out: Array) -> None:
        phases.squared_modulus(real, imaginary, out)

    def cross(self, cos: Array, sin: Array, real: Array, imaginary: Array) -> None:
        phases.cross(cos, sin, real, imaginary)


class TorchDevice(Device):
    _RADIX_BITS = 6

    def __init__(self, name: str) -> None:
        import torch

        if name == "cuda" and not torch.cuda.is_available():
            raise InputError(
                f"device=cuda, but torch {torch.__version__} finds no CUDA GPU. Use device=cpu."
            )
        self.xp, self._name = torch, name
        self._matrices: dict[tuple[int, Any], Array] = {}

    def zeros(self, size: int, dtype: DTypeLike) -> Array:
        return self.xp.zeros(size, dtype=getattr(self.xp, np.dtype(dtype).name), device=self._name)

    def put(self, values: np.ndarray, dtype: DTypeLike | None = None) -> Array:
        return self.xp.tensor(np.ascontiguousarray(values, dtype), device=self._name)

    def get(self, values: Array) -> np.ndarray:
        return values.cpu().numpy()

    def walsh(self, values: Array) -> None:
        """Each product transforms the top bits and moves them to the bottom."""
        left, result = len(values).bit_length() - 1, values
        while left:
            bits = min(left, self._RADIX_BITS)
            result = result.view(2**bits, -1).T @ self._hadamard(bits, values)
            left -= bits
        values.copy_(result.view(-1))

    def squared_modulus(self, real: Array, imaginary: Array, out: Array) -> None:
        self.xp.mul(real, real, out=out).addcmul_(imaginary, imaginary)

    def cross(self, cos: Array, sin: Array, real: Array, imaginary: Array) -> None:
        real.mul_(sin).neg_().addcmul_(cos, imaginary)

    def _hadamard(self, bits: int, like: Array) -> Array:
        if (bits, like.dtype) not in self._matrices:
            index = np.arange(2**bits)
            signs = 1.0 - 2.0 * (np.bitwise_count(index[:, None] & index) & 1)
            self._matrices[bits, like.dtype] = self.put(signs).to(like.dtype)
        return self._matrices[bits, like.dtype]


def device_named(device: DeviceName | Device) -> Device:
    if isinstance(device, Device):
        return device
    if device not in ("cpu", "cuda"):
        raise InputError(f"device must be cpu or cuda, not {device!r}.")
    return Device() if device == "cpu" else TorchDevice(device)
