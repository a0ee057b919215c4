"""The few array operations that differ between NumPy with Numba, and torch."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from bornbench.cluster import runs_on_cluster
from bornbench.errors import InputError
from bornbench.kernels import phases, products
from bornbench.kernels.vectors import aligned_zeros
from bornbench.kernels.walsh import transform

DeviceName = Literal["cpu", "cuda"]
Array = Any  # a NumPy array, or a torch tensor


class Device:
    """NumPy arrays. `xp` is the module for everything that the two libraries spell alike."""

    xp: Any = np
    block_cells = 2**17  # a block of the estimator stays in the cache

    def zeros(self, size: int, dtype: DTypeLike) -> Array:
        return aligned_zeros(size, dtype)

    def table(self, rows: int, columns: int) -> Array:
        return self.zeros(rows * columns, np.float32).reshape(rows, columns)

    def put(self, values: np.ndarray, dtype: DTypeLike | None = None) -> Array:
        return np.ascontiguousarray(values, dtype)

    def indices(self, values: np.ndarray) -> Array:
        return self.put(values, np.uint32)  # unsigned, which spares Numba a test for negatives

    def get(self, values: Array) -> np.ndarray:
        return np.asarray(values)

    def clear(self, values: Array) -> None:
        values.view(self.xp.uint8)[:] = 0  # as bytes it is a memset, which is quicker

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

    def weigh_gaps(self, values: Array, wanted: Array, weights: Array) -> float:
        """Replace values by weights x (values - wanted). Returns the weighted sum of squares."""
        return phases.weigh_gaps(values, wanted, weights)

    def root_gradient(self, values: Array, weights: Array, floor: float) -> float:
        """Replace values by weights / sqrt(values + floor). Returns the weighted sum of roots."""
        return phases.root_gradient(values, weights, values.dtype.type(floor))

    def scatter(self, out: Array, places: Array, values: Array, sources: Array) -> None:
        """`out[places] = values[sources]`, where the indices come from `indices`."""
        phases.scatter(out, places, values, sources)

    def multiply_pair(self, real: Array, imaginary: Array, factors: Array) -> None:
        phases.multiply_pair(real, imaginary, factors)

    def add_products(
        self, out: Array, rows: np.ndarray, scales: np.ndarray, table: Array, members: np.ndarray
    ) -> None:
        """For each k, `out[rows[k]] += scales[k]` times the product of `table[members[k]]`."""
        rows, members = self.put(rows, np.int64), self.put(members, np.int32)
        products.add_products(out, rows, self.put(scales, np.float32), table, members)

    def dot_products(
        self, gradient: Array, rows: np.ndarray, table: Array, members: np.ndarray
    ) -> np.ndarray:
        """The derivative of `add_products` by each scale, given that by `out`."""
        rows, members = self.put(rows, np.int64), self.put(members, np.int32)
        return products.dot_products(gradient, rows, table, members).astype(np.float64)


class TorchDevice(Device):
    """torch tensors on the named device."""

    block_cells = 2**26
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

    def indices(self, values: np.ndarray) -> Array:
        return self.put(values, np.int64)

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

    def weigh_gaps(self, values: Array, wanted: Array, weights: Array) -> float:
        gaps = values - wanted
        return float(gaps @ self.xp.mul(gaps, weights, out=values))

    def root_gradient(self, values: Array, weights: Array, floor: float) -> float:
        roots = (values + floor).sqrt_()
        self.xp.div(weights, roots, out=values)
        return float(weights @ roots)

    def scatter(self, out: Array, places: Array, values: Array, sources: Array) -> None:
        out[places] = values[sources]

    def multiply_pair(self, real: Array, imaginary: Array, factors: Array) -> None:
        real *= factors
        imaginary *= factors

    def add_products(
        self, out: Array, rows: np.ndarray, scales: np.ndarray, table: Array, members: np.ndarray
    ) -> None:
        for span, product in self._products(table, members):
            product *= self.put(scales[span], np.float32)[:, None]
            # Unlike index_add_, this adds in a fixed order on a GPU, so runs repeat.
            out.index_put_((self.put(rows[span], np.int64),), product, accumulate=True)

    def dot_products(
        self, gradient: Array, rows: np.ndarray, table: Array, members: np.ndarray
    ) -> np.ndarray:
        dots = np.empty(len(rows))
        for span, product in self._products(table, members):
            product *= gradient[self.put(rows[span], np.int64)]
            dots[span] = self.get(product.sum(dim=1))
        return dots

    def _products(self, table: Array, members: np.ndarray) -> Iterator[tuple[slice, Array]]:
        step = max(1, self.block_cells // table.shape[1])
        for start in range(0, len(members), step):
            first, *others = self.put(members[start : start + step].T, np.int64)
            product = table[first]
            for other in others:
                product *= table[other].masked_fill_(other[:, None] < 0, 1)
            yield slice(start, start + step), product

    def _hadamard(self, bits: int, like: Array) -> Array:
        if (bits, like.dtype) not in self._matrices:
            index = np.arange(2**bits)
            signs = 1.0 - 2.0 * (np.bitwise_count(index[:, None] & index) & 1)
            self._matrices[bits, like.dtype] = self.put(signs).to(like.dtype)
        return self._matrices[bits, like.dtype]


def require_device(device: DeviceName) -> None:
    """Refuse one that this machine lacks, unless the work is bound for other machines."""
    if not runs_on_cluster.get():
        device_named(device)


def device_named(device: DeviceName | Device) -> Device:
    """The array operations for `cpu` or `cuda`."""
    if isinstance(device, Device):
        return device
    if device not in ("cpu", "cuda"):
        raise InputError(f"device must be cpu or cuda, not {device!r}.")
    return Device() if device == "cpu" else TorchDevice(device)
