"""What the readers of array files and of text frames share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bornbench.errors import InputError, counted, require_at_least
from bornbench.fields.series import FieldSeries

_HUGE = 0.999999e30  # netCDF, Tecplot and others mark missing cells with 1e30 or more
_SAMPLED = np.arange(1024) * 0.6180339887 % 1  # in step with no width of a row
_MAX_ROUNDING = 1e-3  # as a share of the field's range


class Reading(NamedTuple):
    """A field, and phrases that tell how it was read."""

    series: FieldSeries
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which part of a file is the field. `FieldFile` describes the settings."""

    variables: tuple[str, ...] | str | None = None
    axes: str | None = None
    coordinates: tuple[str, ...] | str | None = None
    columns: tuple[str, ...] | None = None
    flags: tuple[str, ...] | str | None = None
    valid_flags: tuple[float, ...] | float | None = None
    plane: int | None = None
    fill_value: float | None = None
    offset: float | None = None
    ignore_times: bool = False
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
        if not abs(self.offset or 0) < _HUGE:
            raise InputError(f"offset must be a number under 1e30 in size, not {self.offset}.")

    @property
    def wanted(self) -> tuple[str, ...]:
        return (self.variables,) if isinstance(self.variables, str) else tuple(self.variables or ())

    def times(self, count: int) -> range:
        return range(0, count, self.every)[: self.frames]

    def plane_index(self, count: int) -> int:
        if (self.plane or count) > (count if self.plane else 1):
            planes = counted(count, "plane")
            raise InputError(f"it holds {planes}. Set data.plane from 1 to {count}.")
        return (self.plane or 1) - 1

    def field(self, components: Sequence[np.ndarray]) -> np.ndarray:
        """The scalar or the speed, with NaN for what is missing, and not yet rounded."""
        with np.errstate(over="ignore", invalid="ignore"):
            if len(components) == 1:
                values = components[0].astype(np.result_type(components[0], np.float32))
            else:
                squares = np.square(components[0], dtype=np.float64)
                spare = np.empty_like(squares)
                for part in components[1:]:
                    squares += np.square(part, dtype=np.float64, out=spare)
                values = np.sqrt(squares, out=squares)
            missing = (values >= _HUGE) | (values <= -_HUGE)
            if self.fill_value is not None:
                filled = [part.astype(np.float32) == self.fill_value for part in components]
                # One component of a real vector may well be 0.
                missing |= (np.any if self.fill_value else np.all)(filled, axis=0)
        values[missing] = np.nan
        return values - np.float64(self.offset) if self.offset else values


class Rounding:
    """Samples a field as it is read, to tell whether single precision can hold its variation."""

    def __init__(self, selection: Selection) -> None:
        self._wanted = selection.offset != 0
        self._offset = selection.offset or 0.0
        self._samples = [np.empty(0)]

    def sampled(self, values: np.ndarray) -> np.ndarray:
        if self._wanted and values.dtype != np.float32:
            self._samples.append(values.flat[(_SAMPLED[: values.size] * values.size).astype(int)])
        return values

    def require_harmless(self) -> None:
        values = np.concatenate(self._samples)
        if not (values := values[np.isfinite(values)]).size:
            return
        low, middle, high = np.quantile(values, [0.01, 0.5, 0.99], method="nearest")
        values, spread = values[(values >= low) & (values <= high)], high - low
        if np.abs(values - values.astype(np.float32)).max() > _MAX_ROUNDING * spread > 0:
            level = round(float(middle + self._offset), -int(np.floor(np.log10(spread))) - 1)
            raise InputError(
                f"the field varies by only {spread:.2g} around {level:.15g}, which single "
                f"precision would blur. Set data.offset={level:.15g} to subtract that level."
            )


def evenly_spaced(times: np.ndarray) -> bool:
    """Whether times rise in even steps, allowing for rounding, jitter and calendar months."""
    if len(times) < 2:
        return True
    steps = np.diff(times)
    if not (np.isfinite(steps).all() and 0 < steps.max() <= 1.5 * steps.min()):
        return False
    drift = np.abs(times - np.linspace(times[0], times[-1], len(times))).max()
    return bool(drift <= max(steps.mean(), 0.02 * steps.sum()))
