"""What the readers of array files and of text frames share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bornbench.errors import InputError, require_at_least
from bornbench.fields.series import FieldSeries

_HUGE = 1e30  # netCDF, Tecplot and others mark missing cells with such values


class Reading(NamedTuple):
    series: FieldSeries
    said: list[str]


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which part of a file is the field. None means "infer it".

    `variables` is a scalar or the components of a velocity. `axes` spells an array's axes with t,
    y, x, c (components) and z (planes). `columns` names those of a text frame. `plane` counts from
    1. Of the frames, one in `every` is read, and at most `frames`.
    """

    variables: tuple[str, ...] | str | None = None
    axes: str | None = None
    coordinates: tuple[str, ...] | str | None = None
    columns: tuple[str, ...] | None = None
    plane: int | None = None
    fill_value: float | None = None
    every: int = 1
    frames: int | None = None

    def __post_init__(self) -> None:
        counts = {"every": self.every, "frames": self.frames, "plane": self.plane}
        require_at_least(1, **{key: count for key, count in counts.items() if count is not None})
        axes = self.axes or "tyx"
        if len(set(axes)) < len(axes) or not set("tyx") <= set(axes) <= set("tyxcz"):
            raise InputError(f"axes must have t, y, x and perhaps c, z once each, not {axes!r}.")
        if self.coordinates not in (None, "none") and (
            isinstance(self.coordinates, str) or len(self.coordinates or ()) != 2
        ):
            raise InputError("coordinates must be two names, as in [x,y], or none.")
        if len(set(self.wanted)) < len(self.wanted):
            raise InputError("variables names one of them twice.")

    @property
    def wanted(self) -> tuple[str, ...]:
        return (self.variables,) if isinstance(self.variables, str) else tuple(self.variables or ())

    def times(self, count: int) -> range:
        return range(0, count, self.every)[: self.frames]

    def plane_index(self, count: int) -> int:
        if (self.plane or count) > (count if self.plane else 1):
            planes = f"{count} plane{'s' * (count != 1)}"
            raise InputError(f"it holds {planes}. Set data.plane from 1 to {count}.")
        return (self.plane or 1) - 1

    def field(self, components: Sequence[np.ndarray]) -> np.ndarray:
        """The scalar or the speed, with NaN for what is missing."""
        with np.errstate(over="ignore", invalid="ignore"):
            if len(components) == 1:
                values = components[0].astype(np.float32)
            else:
                squares = np.square(components[0], dtype=np.float64)
                for part in components[1:]:
                    squares += np.square(part, dtype=np.float64)
                values = np.sqrt(squares, out=squares).astype(np.float32)
            missing = np.abs(values) >= np.float32(_HUGE)
            if self.fill_value is not None:
                filled = [part.astype(np.float32) == self.fill_value for part in components]
                # One component of a real vector may well be 0.
                missing |= (np.any if self.fill_value else np.all)(filled, axis=0)
        values[missing] = np.nan
        return values
