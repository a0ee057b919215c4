"""The named arrays in NumPy, MATLAB, HDF5 and netCDF files, listed before any is read."""

import math
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from bornbench.errors import InputError
from bornbench.fields.series import MAX_VALUES
from bornbench.formats import containers

_HDF5 = b"\x89HDF\r\n\x1a\n"
_PACKING = "_FillValue", "missing_value", "scale_factor", "add_offset"
_MATLAB_NUMBERS = "double", "single", "int", "uint"


@dataclass(frozen=True)
class Stored:
    """`take(index)` reads the part that one slice or integer per axis selects."""

    shape: tuple[int, ...]
    take: Callable[[tuple[Any, ...]], np.ndarray]
    dimensions: tuple[str, ...] = ()
    packing: Mapping[str, Any] = field(default_factory=dict)
    from_matlab: bool = False

    def read(self, index: tuple[Any, ...] = ()) -> np.ndarray:
        raw = np.array(self.take(index))
        if raw.dtype.kind not in "biuf":
            raise InputError(f"it holds {raw.dtype}. Save the field as real numbers.")
        if not self.packing:
            return raw
        scale, offset = self.packing.get("scale_factor", 1), self.packing.get("add_offset", 0)
        values = raw.astype(np.float64) * scale + offset
        for key in "_FillValue", "missing_value":
            values[np.isin(raw, np.asarray(self.packing.get(key, [])).astype(raw.dtype))] = np.nan
        return values


Store = dict[str, Stored]


def opener(path: Path) -> Callable[[Path], AbstractContextManager[Store]] | None:
    """What opens this kind of file, going by its first bytes. None means text."""
    with path.open("rb") as stream:
        head = stream.read(520)
    if head.startswith(_HDF5) or head[512:] == _HDF5:
        return _hdf5
    if head.startswith(b"CDF\x05"):
        raise InputError("CDF-5 is not read. Convert it with nccopy -k nc4.")
    kinds = {
        containers.NPY: _npy,
        containers.ZIP: _npz,
        b"CDF\x01": _netcdf,
        b"CDF\x02": _netcdf,
        b"MATLAB 5": _matlab,
    }
    return next((kind for magic, kind in kinds.items() if head.startswith(magic)), None)


@contextmanager
def _npy(path: Path) -> Iterator[Store]:
    with path.open("rb") as stream:
        if containers.array_layout(stream)[2].hasobject:
            raise InputError("it holds Python objects, and nothing is unpickled. Save numbers.")
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    yield {"the array": Stored(array.shape, array.__getitem__)}


@contextmanager
def _npz(path: Path) -> Iterator[Store]:
    with zipfile.ZipFile(path) as archive:

        def load(member: zipfile.ZipInfo) -> np.ndarray:
            with archive.open(member) as stream:
                array = np.lib.format.read_array(stream, allow_pickle=False)
            return array.astype(np.int64) if array.dtype.kind in "Mm" else array  # dates

        files = containers.archived_files(archive)
        store = {
            name: Stored(shape, _whole(shape, partial(load, files[name])))
            for name, (shape, dtype) in containers.archived_layouts(archive).items()
            if dtype.kind in "iufcMm"
        }
        if not store:
            raise InputError(
                "it holds no .npy array of numbers, and nothing is unpickled. If it is a zip of "
                "frames, unpack it."
            )
        yield store


@contextmanager
def _matlab(path: Path) -> Iterator[Store]:
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import MatReadError

    def load(name: str) -> np.ndarray:
        return np.asarray(loadmat(path, appendmat=False, variable_names=[name])[name])

    try:
        yield {
            name: Stored(shape, _whole(shape, partial(load, name)), from_matlab=True)
            for name, shape, kind in whosmat(path, appendmat=False)
            if kind.startswith(_MATLAB_NUMBERS)
        }
    except MatReadError as error:
        raise OSError(error) from None


@contextmanager
def _netcdf(path: Path) -> Iterator[Store]:
    from scipy.io import netcdf_file

    with path.open("rb") as stream, netcdf_file(stream, mmap=True) as file:
        # The file closes cleanly only if nothing else holds one of its variables.
        def take(name: str, index: tuple[Any, ...]) -> np.ndarray:
            return np.asarray(file.variables[name].data[index])

        yield {
            name: Stored(
                each.shape,
                partial(take, name),
                each.dimensions,
                {key: vars(each)[key] for key in _PACKING if key in vars(each)},
            )
            for name, each in file.variables.items()
            if each.typecode() != "c"
        }


@contextmanager
def _hdf5(path: Path) -> Iterator[Store]:
    import h5py

    store = {}

    def take(data: Any, reverse: bool, index: tuple[Any, ...]) -> np.ndarray:
        if data.external or data.is_virtual:
            raise InputError(f"{data.name} lies in other files, which are not read. Copy it in.")
        return np.asarray(data[index[::-1]].T if reverse else data[index])

    def add(name: str, data: Any) -> None:
        if not isinstance(data, h5py.Dataset) or data.dtype.kind not in "iuf" or not data.shape:
            return
        if "netCDF dimension but not" in str(data.attrs.get("NAME")) or name.startswith("#"):
            return
        if "MATLAB_class" in data.attrs:  # MATLAB stores its axes last to first
            if any(kind in str(data.attrs["MATLAB_class"]) for kind in _MATLAB_NUMBERS):
                store[name] = Stored(data.shape[::-1], partial(take, data, True), from_matlab=True)
            return
        dimensions = tuple(axis[0].name[1:] if len(axis) else axis.label for axis in data.dims)
        packing = {key: data.attrs[key] for key in _PACKING if key in data.attrs}
        store[name] = Stored(data.shape, partial(take, data, False), dimensions, packing)

    with h5py.File(path, "r", locking="best-effort", rdcc_nbytes=2**26) as file:
        file.visititems(add)  # it follows neither soft nor external links
        yield store


def _whole(shape: tuple[int, ...], load: Callable[[], np.ndarray]) -> Callable[[Any], np.ndarray]:
    """For formats that cannot give a part of an array."""
    load = cache(load)

    def take(index: Any) -> np.ndarray:
        if math.prod(shape) > MAX_VALUES:
            raise InputError(
                f"an array of shape {shape} is over the limit of {MAX_VALUES:,} values. Save it "
                "as .npy or HDF5, which are read in parts."
            )
        return np.asarray(load()[index])

    return take
