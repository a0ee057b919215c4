"""A scalar field on a rectangular grid, frame after frame."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bornbench.errors import InputError, require_at_least

MAX_VALUES = 2**30


@dataclass(frozen=True, eq=False)
class FieldSeries:
    """`values[t, j, i]` is the field at `x[i]`, `y[j]`, or NaN where it is masked or missing.

    The coordinates are cell centres and increase. None stands for even spacing.
    """

    values: NDArray[np.float32]
    x: NDArray[np.float64] | None = None
    y: NDArray[np.float64] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", values := np.asarray(self.values, np.float32))
        if values.ndim != 3 or not values.size:
            raise InputError(f"A field series has shape (frames, ny, nx), not {values.shape}.")
        for name, size in ("x", values.shape[2]), ("y", values.shape[1]):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, centres := np.asarray(getattr(self, name), float))
                finite = centres.shape == (size,) and np.isfinite(centres).all()
                if not (finite and (np.diff(centres) > 0).all()):
                    raise InputError(f"{name} must be {size} coordinates that increase.")

    def __len__(self) -> int:
        return len(self.values)

    def resampled(self, height: int, width: int) -> "FieldSeries":
        """The same rectangle on an even grid, each frame on its own.

        A new cell is the mean by area of what it covers or, where it is finer than the old grid,
        the linear interpolation at its centre. It is NaN if most of its weight is missing.
        """
        require_at_least(1, height=height, width=width)
        require_size(len(self), height, width)
        down = _Axis.between(self.y, self.values.shape[1], height)
        across = _Axis.between(self.x, self.values.shape[2], width)

        def mixed(frame: np.ndarray) -> np.ndarray:
            return across.mixed(down.mixed(frame).T).T

        result = np.full((len(self), height, width), np.nan, np.float32)
        for frame, new in zip(self.values, result, strict=True):
            valid = np.isfinite(frame)
            if valid.all():
                new[:] = mixed(frame)
            else:
                share = mixed(valid)
                np.divide(mixed(np.where(valid, frame, 0)), share, new, where=share > 0.5 - 1e-9)
        return FieldSeries(result, across.centres, down.centres)


class FieldSource(Protocol):
    """A choice of the `data` group that gives a field in time."""

    def load(self) -> FieldSeries: ...


def require_size(frames: int, height: int, width: int) -> None:
    """Refuse a series that is over the limit, before it is allocated."""
    if frames * height * width > MAX_VALUES:
        raise InputError(
            f"{frames:,} frames of {height:,} x {width:,} are over the limit of {MAX_VALUES:,} "
            "values. Use fewer frames."
        )


@dataclass(frozen=True)
class _Axis:
    """The weights (new cells, old cells) along one axis, and the new centres."""

    weights: NDArray[np.float64]
    centres: NDArray[np.float64] | None

    @classmethod
    def between(cls, coordinates: NDArray[np.float64] | None, old: int, new: int) -> "_Axis":
        if old == 1:
            return cls(np.ones((new, 1)), None)
        centres = np.arange(old, dtype=float) if coordinates is None else coordinates
        padded = np.r_[2 * centres[0] - centres[1], centres, 2 * centres[-1] - centres[-2]]
        edges = (padded[1:] + padded[:-1]) / 2
        new_edges = np.linspace(edges[0], edges[-1], new + 1)
        middles = (new_edges[1:] + new_edges[:-1]) / 2
        weights = np.diff(np.clip(edges, new_edges[:-1, None], new_edges[1:, None]))
        holder = np.searchsorted(edges, middles) - 1
        finer = np.diff(new_edges) < np.diff(edges)[holder] * (1 - 1e-9)
        positions = np.interp(middles[finer], centres, np.arange(old))
        weights[finer] = np.maximum(0, 1 - np.abs(positions[:, None] - np.arange(old)))
        weights[weights < 1e-9 * weights.max(axis=1, keepdims=True)] = 0  # rounding at an edge
        weights /= weights.sum(axis=1, keepdims=True)
        return cls(weights, None if coordinates is None else middles)

    def mixed(self, table: np.ndarray) -> np.ndarray:
        return self.weights @ table.astype(np.float64, copy=False)
