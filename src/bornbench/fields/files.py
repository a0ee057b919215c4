"""Fields from users' files."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bornbench.errors import InputError, counted
from bornbench.fields.arrays import read_arrays
from bornbench.fields.frame_order import frame_files
from bornbench.fields.reading import Reading, Selection
from bornbench.fields.series import FieldSeries
from bornbench.fields.spurious import plausible_range
from bornbench.fields.text_frames import read_frames
from bornbench.formats import containers
from bornbench.formats.named_arrays import open_arrays

_SURVEYED_VALUES = 2**16
_CHECKED_BYTES, _CHECKED_FRAMES = 2**26, 32
_TEXT_KEYS = "columns", "pattern", "flags", "valid_flags"
# What the libraries raise for a damaged file.
_DAMAGED = (*containers.UNREADABLE, ValueError, TypeError, LookupError, OverflowError)


@dataclass(frozen=True)
class FieldFile(Selection):
    """A .npy, .npz, .mat, HDF5 or netCDF file, or a folder of text frames.

    Args:
        path: The file or folder.
        pattern: Which files of the folder are frames.
        variables: The name of a scalar, or those of a velocity's components.
        axes: A letter for each axis of an array: t, y, x, c (components) or z (planes).
        coordinates: The names of x and y, or "none" for an even grid.
        columns: A name for each column of a text frame.
        flags: The columns that flag invalid vectors, or "none".
        valid_flags: The values in those columns that mean a valid vector.
        plane: Which plane, from 1.
        fill_value: The value that marks a missing cell.
        offset: A level to subtract from the field.
        ignore_times: Do not check the file's times.
        every: Read one frame in this many.
        frames: Read at most this many.
    """

    path: Path
    pattern: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "path", Path(self.path).expanduser())
        if not (self.path.is_file() or self.path.is_dir()):
            raise InputError(f"There is no file or folder {self.path.absolute()}. Check data.path.")

    def input_files(self) -> list[Path]:
        if not self.path.is_dir():
            return [self.path]
        paths = frame_files(self.path, self.pattern)
        return [paths[time] for time in self.times(len(paths))]

    def input_checks(self) -> list[Callable[[], object]]:
        """What the harness calls before any job runs. Of a large field, it reads the start."""
        if sum(path.stat().st_size for path in self.input_files()) <= _CHECKED_BYTES:
            return [self.load]
        return [replace(self, frames=min(self.frames or _CHECKED_FRAMES, _CHECKED_FRAMES)).load]

    def load(self) -> FieldSeries:
        paths = self.input_files()
        try:
            series, notes = self._read(paths)
            findings = _survey(series.values)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        except _DAMAGED as error:
            raise InputError(f"{self.path} is damaged or cannot be read: {error}.") from None
        frames, height, width = series.values.shape
        for axis, centres in ("x", series.x), ("y", series.y):
            if centres is not None and len(centres) > 2:
                steps = np.diff(centres)
                if steps.max() > 1.05 * steps.min():
                    notes.append(f"a grid stretched in {axis}")
        notes += [f"{self.offset:.15g} subtracted"] if self.offset else []
        logging.getLogger(__name__).info(
            f"Read {self.path.name} as {counted(frames, 'frame')} of {height} rows and "
            f"{width} columns, with {'; '.join(notes)}.{findings}"
        )
        return series

    def _read(self, paths: list[Path]) -> Reading:
        with ExitStack() as stack:
            arrays = open_arrays(paths[0], stack)
            if arrays is not None and self.path.is_dir():
                raise InputError("a folder must hold text frames. Join its arrays in one file.")
            for key in ("axes",) if arrays is None else _TEXT_KEYS:
                if getattr(self, key) is not None:
                    raise InputError(f"data.{key} does not apply to this kind of file.")
            return read_frames(paths, self) if arrays is None else read_arrays(arrays, self)


def read_field(path: str | Path, **settings: Any) -> FieldSeries:
    """Read the field in a file or folder.

    Args:
        path: The file or folder.
        **settings: Those of `FieldFile`.

    Returns:
        The frames, with NaN where a cell is masked or missing.
    """
    return FieldFile(Path(path), **settings).load()


def _survey(values: np.ndarray) -> str:
    """Sentences on missing, constant and spurious cells. No value is changed."""
    missing = np.array([np.count_nonzero(np.isnan(frame)) for frame in values])
    shown = missing < values[0].size
    if not shown.any():
        raise InputError(
            "no frame has a valid cell. Check data.variables, data.fill_value and data.flags."
        )
    notes = ""
    if empty := np.count_nonzero(~shown):
        notes += (
            f" {empty:,} frame{'s have' if empty > 1 else ' has'} no valid cell, first frame "
            f"{shown.argmin() + 1}; the others keep their times."
        )
        missing[~shown] = 0
    if missing.any():
        notes += (
            f" {missing.sum():,} values ({missing.sum() / values.size:.2%}) are masked or missing "
            f"and are left out, at most {missing.max():,} a frame (frame {missing.argmax() + 1})."
        )
    where = shown[:, None, None] if empty else True
    least = values.min(axis=0, where=where, initial=np.inf)
    most = values.max(axis=0, where=where, initial=-np.inf)
    if shown.sum() > 2 and (constant := least[least == most]).size:
        kinds, counts = np.unique(constant, return_counts=True)
        notes += (
            f" {counts.max():,} cells are {kinds[counts.argmax()]:g} in every frame; if that marks "
            "a mask, set data.fill_value to what the file holds there."
        )
    peaks = [peak.reduce(values, axis=(1, 2))[shown] for peak in (np.fmin, np.fmax)]
    # The frames with the most extreme values settle the range, so a few are enough.
    count = max(1, _SURVEYED_VALUES // values[0].size // 2)
    extreme = np.union1d(np.argsort(peaks[0])[:count], np.argsort(peaks[1])[-count:])
    low, high = plausible_range(values[np.flatnonzero(shown)[extreme]])
    if low > peaks[0].min() or high < peaks[1].max():
        notes += (
            f" Some values look spurious: they reach from {peaks[0].min():.4g} to "
            f"{peaks[1].max():.4g}, and the field itself from about {low:.4g} to {high:.4g}."
        )
    return notes
