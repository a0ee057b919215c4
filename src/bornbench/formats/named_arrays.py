"""The arrays in NumPy, MATLAB, HDF5 and netCDF files, listed before any is read."""

import math
import mmap
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from bornbench.errors import InputError
from bornbench.formats import containers

MAX_LOADED_VALUES = 2**30
_MATLAB_NUMBERS = "double", "single", "int", "uint"
_MASKING = "missing_value", "valid_range", "valid_min", "valid_max"
_NETCDF_ATTRIBUTES = {*_MASKING, "_FillValue", "_Unsigned", "scale_factor", "add_offset"}


@dataclass(frozen=True)
class LazyArray:
    """`take(index)` reads the part that a slice or an integer for each axis selects."""

    shape: tuple[int, ...]
    take: Callable[[Any], Any]
    dimensions: tuple[str, ...] = ()
    from_matlab: bool = False
    is_external: bool = False

    def read(self, index: Any = ...) -> np.ndarray:
        if (values := np.asarray(self.take(index))).dtype.kind not in "biufMm":
            raise InputError(f"it holds {values.dtype}. Save real numbers.")
        return values


NamedArrays = dict[str, LazyArray]


def open_arrays(path: Path, stack: ExitStack) -> NamedArrays | None:
    """A file's arrays, readable until `stack` closes, or None for another kind of file."""
    with path.open("rb") as stream:
        head = stream.read(8)
    if head.startswith(containers.NPY):
        return _npy(path)
    if head.startswith(containers.ZIP):
        return _npz(stack.enter_context(zipfile.ZipFile(path)))
    if head.startswith((b"CDF\x01", b"CDF\x02", b"CDF\x05")):
        return _netcdf(path, stack)
    if head == b"MATLAB 5":
        return _matlab(path)
    import h5py

    if not h5py.is_hdf5(path):  # it looks past a user block of any size
        return None
    file = h5py.File(path, "r", locking="best-effort", rdcc_nbytes=2**26)
    return _hdf5(stack.enter_context(file), partial(_netcdf, path, stack))


def _npy(path: Path) -> NamedArrays:
    with path.open("rb") as stream:
        if containers.array_layout(stream)[2].hasobject:
            raise InputError("it holds Python objects, and nothing is unpickled. Save numbers.")
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    return {"the array": LazyArray(array.shape, array.__getitem__)}


def _npz(archive: zipfile.ZipFile) -> NamedArrays:
    def load(name: str) -> np.ndarray:
        with archive.open(containers.archived_files(archive)[name]) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    arrays = {
        name: LazyArray(shape, _whole(shape, partial(load, name)))
        for name, (shape, dtype) in containers.archived_layouts(archive).items()
        if dtype.kind in "iufcMm"
    }
    if not arrays:
        raise InputError(
            "it holds no .npy array of numbers, and nothing is unpickled. If it is a zip of "
            "frames, unpack it."
        )
    return arrays


def _matlab(path: Path) -> NamedArrays:
    from scipy.io import loadmat, matlab, whosmat

    def load(name: str) -> Any:
        return loadmat(path, appendmat=False, variable_names=[name])[name]

    try:
        return {
            name: LazyArray(shape, _whole(shape, partial(load, name)), from_matlab=True)
            for name, shape, kind in whosmat(path, appendmat=False)
            if kind.startswith(_MATLAB_NUMBERS)
        }
    except matlab.MatReadError as error:
        raise OSError(error) from None


def _whole(shape: tuple[int, ...], load: Callable[[], Any]) -> Callable[[Any], Any]:
    """For formats that cannot give a part of an array."""
    load = cache(load)

    def take(index: Any) -> Any:
        if math.prod(shape) > MAX_LOADED_VALUES:
            raise InputError(
                f"an array of shape {shape} is over the limit of {MAX_LOADED_VALUES:,} values. "
                "Save it as .npy or HDF5, which are read in parts."
            )
        return load()[index]

    return take


def _hdf5(file: Any, as_netcdf: Callable[[], NamedArrays]) -> NamedArrays:
    import h5py

    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)  # it follows neither soft nor external links
    nodes = {name: file[name] for name, link in links.items() if isinstance(link, h5py.HardLink)}
    datasets = {name: node for name, node in nodes.items() if isinstance(node, h5py.Dataset)}
    outside = [name for name, link in links.items() if isinstance(link, h5py.ExternalLink)]
    outside += [name for name, data in datasets.items() if data.external or data.is_virtual]
    datasets = {name: data for name, data in datasets.items() if name not in outside}

    def refuse(name: str, *_: Any) -> Any:
        raise InputError(
            f"{name} is a link or lies in other files, which are not read. Copy it in."
        )

    @cache
    def netcdf() -> NamedArrays:  # netCDF4 follows every link as it opens a file
        unsafe = outside + [name for name in links if name not in nodes]
        groups = Counter([file["/"], *(n for n in nodes.values() if isinstance(n, h5py.Group))])
        unsafe += [name for name, node in nodes.items() if groups[node] > 1]  # perhaps a loop
        return refuse(unsafe[0]) if unsafe else as_netcdf()

    if "_NCProperties" in file.attrs or any("_Netcdf4Dimid" in d.attrs for d in datasets.values()):
        return netcdf()

    def take(name: str, index: Any) -> Any:
        if "MATLAB_class" in datasets[name].attrs:  # MATLAB stores its axes last to first
            return datasets[name][index if index is ... else index[::-1]].T
        packed = _NETCDF_ATTRIBUTES.intersection(datasets[name].attrs)
        return netcdf()[name].take(index) if packed else datasets[name][index]

    # What lies outside is listed, so that the rest is never taken for the whole field.
    arrays = {name: LazyArray((), partial(refuse, name), is_external=True) for name in outside}
    for name, data in datasets.items():
        if data.dtype.kind not in "iuf" or not data.shape or name.startswith("#"):
            continue
        if "MATLAB_class" not in data.attrs:
            dimensions = tuple(axis[0].name[1:] if len(axis) else axis.label for axis in data.dims)
            arrays[name] = LazyArray(data.shape, partial(take, name), dimensions)
        elif any(kind in str(data.attrs["MATLAB_class"]) for kind in _MATLAB_NUMBERS):
            arrays[name] = LazyArray(data.shape[::-1], partial(take, name), from_matlab=True)
    return arrays


def _netcdf(path: Path, stack: ExitStack) -> NamedArrays:
    import netCDF4

    # Given a name, the library may take it for a URL, and reads a cut file's lost end as zeros.
    with path.open("rb") as stream:
        content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)

    def opened(memory: Any) -> Any:
        return stack.enter_context(netCDF4.Dataset("field", memory=memory))

    try:
        groups = [opened(content)]
    except PermissionError:  # it reads ahead, past the end of a file that is mostly header
        size = 2 * len(content) + 2**13
        groups = [opened(content[:].ljust(size, pad)) for pad in (b"\0", b"\1")]
        if _last_values(groups[0]) != _last_values(groups.pop()):
            raise OSError("its end is missing") from None
    for group in groups:
        groups += group.groups.values()

    def named(item: Any) -> str:
        return f"{item.group().path}/{item.name}".lstrip("/")

    return {
        named(each): LazyArray(
            each.shape, partial(_unpacked, each), tuple(map(named, each.get_dims()))
        )
        for group in groups
        for each in group.variables.values()
        if isinstance(each.datatype, np.dtype) and each.dtype.kind in "iuf"
    }


def _last_values(file: Any) -> list[bytes]:
    file.set_auto_maskandscale(False)
    values = [each[(-1,) * each.ndim].tobytes() for each in file.variables.values() if each.size]
    file.set_auto_maskandscale(True)
    return values


def _unpacked(variable: Any, index: Any) -> np.ndarray:
    """With NaN where it is masked."""
    attributes = {key: variable.getncattr(key) for key in variable.ncattrs()}
    with warnings.catch_warnings():  # of the attributes that are applied below
        warnings.filterwarnings("ignore", "(?s).*(safely cast|encountered in cast)")
        masked = variable[index]
    values = np.ma.filled(masked.astype(np.result_type(masked, np.float32), copy=False), np.nan)
    packed = attributes.get("scale_factor", 1) != 1 or attributes.get("add_offset", 0) != 0
    # The library skips an attribute that the variable's type cannot hold, as -999.9 in a double.
    for key in attributes.keys() & _MASKING:
        given = np.ravel(attributes[key])
        if packed and key != "missing_value" and given.dtype.kind == "f" != variable.dtype.kind:
            raise InputError(
                f"the {key} of {variable.name} is not of its packed type, so it may mean packed "
                f"or unpacked values. Store it as {variable.dtype}, or remove it with ncatted."
            )
        with np.errstate(invalid="ignore", over="ignore"):
            cast = given.astype(float).astype(variable.dtype)
        if given.dtype.kind in "iuf" and np.array_equal(given, cast, equal_nan=True):
            continue
        variable.set_auto_maskandscale(False)
        raw = variable[index]
        variable.set_auto_maskandscale(True)
        if attributes.get("_Unsigned") in ("true", "True"):
            raw = raw.view(raw.dtype.str.replace("i", "u"))
        given = cast if raw.dtype.kind == "f" else given.astype(float)
        if key == "missing_value":
            values[np.isin(raw, given)] = np.nan
        if key in ("valid_range", "valid_min"):
            values[raw < given[0]] = np.nan
        if key in ("valid_range", "valid_max"):
            values[raw > given[-1]] = np.nan
    return np.asarray(values)
