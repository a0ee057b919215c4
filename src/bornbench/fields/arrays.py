"""A field out of named arrays: which of them, along which axes, and on what grid."""

from itertools import permutations
from typing import Any

import numpy as np

from bornbench.errors import InputError
from bornbench.fields import names
from bornbench.fields.reading import Reading, Rounding, Selection, evenly_spaced
from bornbench.fields.series import FieldSeries, require_size
from bornbench.formats.named_arrays import LazyArray, NamedArrays

_SLAB_VALUES = 2**20
_MAX_COORDINATES = 2**26
_COUNTERS = "frame", "snapshot", "step", "nt"


def read_arrays(store: NamedArrays, selection: Selection) -> Reading:
    """The field among a file's arrays, with its coordinates in rising order."""
    candidates = [
        name
        for name, each in store.items()
        if (len(each.shape) >= 3 or each.is_external) and names.axis_of(name) not in "txy"
    ]
    if not candidates and not selection.wanted:
        shapes = names.listed([f"{name} {each.shape}" for name, each in store.items()])
        raise InputError(
            f"it holds no array of numbers with three axes, only: {shapes or 'none'}. Save the "
            "field as (frames, ny, nx), outside any struct or link."
        )
    chosen = names.choose(selection.wanted, list(store) if selection.wanted else candidates)
    parts = [store[name] for name in chosen]
    for part in parts:
        if part.is_external:
            part.read()  # which refuses it
    shape = parts[0].shape
    if len({(part.shape, part.dimensions) for part in parts}) > 1:
        raise InputError(f"{names.listed(chosen)} lie on different grids. Set data.variables.")
    if len(shape) < 3 or not all(shape):
        raise InputError(f"{chosen[0]} has shape {shape}. Save it as (frames, ny, nx).")
    grid = _coordinates(store, parts[0], selection)
    axes, assumed = (selection.axes, False) if selection.axes else _axes(parts[0], grid)
    if len(axes) != len(shape):
        raise InputError(f"{chosen[0]} has shape {shape}. Give data.axes a letter for each axis.")
    if not selection.ignore_times:
        _require_even_times(store, chosen[0], axes.index("t"), selection)
    values = _gathered(parts, axes, selection)
    if assumed and _looks_transposed(values):
        raise _unclear_axes(shape)
    notes = [names.described(chosen, candidates), f"the axes {shape} as {axes}"]
    notes += ["the speed over axis c"] if "c" in axes else []
    centres = {}
    for position, axis in (2, "x"), (1, "y"):
        if axis in grid and values.shape[position] > 1:
            line = _line(grid[axis], axis, axes, shape)
            if line[0] > line[-1]:
                line, values = line[::-1], np.flip(values, position)
                notes.append(f"{axis} reversed, to increase")
            if not (np.diff(line) > 0).all():
                raise InputError(f"its {axis} is not in order. Sort it or set data.coordinates.")
            centres[axis] = line
    return Reading(FieldSeries(values, **centres), notes)


def _coordinates(store: NamedArrays, data: LazyArray, selection: Selection) -> NamedArrays:
    """The arrays that give t, x and y, where there are any."""
    found: dict[str, list[str]] = {"t": [], "x": [], "y": []}
    for name in [name for name in data.dimensions if name in store] or store:
        if max(store[name].shape, default=0) > 1:
            found.get(names.axis_of(name), []).append(name)
    if selection.coordinates == "none":
        found["x"] = found["y"] = []
    elif selection.coordinates:
        for axis, name in zip("xy", selection.coordinates, strict=True):
            found[axis] = [names.find(name, list(store), "coordinates")]
    elif any(name in store for name in data.dimensions) and (axes := _named(data, selection)):
        for axis, name in zip(axes, data.dimensions, strict=False):
            found[axis] = [name] if name in store else []
    if len(found["x"]) > 1 or len(found["y"]) > 1:
        options = names.listed(found["x"] + found["y"])
        raise InputError(f"its grid may be any of {options}. Set data.coordinates=[x,y].")
    return {axis: store[each[0]] for axis, each in found.items() if len(each) == 1}


def _require_even_times(
    store: NamedArrays, field: str, position: int, selection: Selection
) -> None:
    count, dimension = store[field].shape[position], store[field].dimensions[position:][:1]
    # The axis's own coordinate comes first, then the field's group, then times before counters.
    ranks = {
        name: (
            name not in dimension,
            name.rpartition("/")[0] != field.rpartition("/")[0],
            names.plain(name).startswith(_COUNTERS),
        )
        for name, each in store.items()
        if name in dimension or names.axis_of(name) == "t"
        if [size for size in each.shape if size != 1] == [count] and count <= _MAX_COORDINATES
    }
    if not ranks:
        return
    name, frames = min(ranks, key=ranks.__getitem__), selection.times(count)
    times = store[name].read().ravel()[: frames.stop : frames.step].astype(np.float64)
    steps = np.diff(times)
    override = "set data.ignore_times=true to take the frames as stored and evenly spaced"
    if not (rises := steps > 0).all():
        at = int(rises.argmin())
        raise InputError(
            f"its {name} does not rise: {times[at + 1]:.10g} follows {times[at]:.10g}, at frame "
            f"{frames[at + 1] + 1}. Sort the frames by time, each time once, or {override}."
        )
    if not evenly_spaced(times):
        raise InputError(
            f"its {name} is uneven, with steps from {steps.min():.4g} to {steps.max():.4g}. "
            f"Interpolate to even steps, fill gaps with frames of NaN, or {override}."
        )


def _named(data: LazyArray, selection: Selection) -> str | None:
    """The axes as the user or the file's dimensions name them."""
    letters = "".join(map(names.axis_of, data.dimensions))
    if selection.axes or letters.count("t") != 1:
        return selection.axes
    spare = [i for i, axis in enumerate(letters) if axis in "z?" and data.shape[i] > 1]
    lacking = [axis for axis in "yx" if axis not in letters]
    axes = ["-" if axis == "?" else axis for axis in letters]
    if len(spare) == len(lacking):
        for position, axis in zip(spare, lacking, strict=True):
            axes[position] = axis
    used = [axis for axis, size in zip(axes, data.shape, strict=True) if axis != "-" or size > 1]
    clear = "-" not in used and len(set(used)) == len(used) and set("tyx") <= set(used)
    return "".join(axes) if clear else None


def _axes(data: LazyArray, grid: NamedArrays) -> tuple[str, bool]:
    """A letter for each axis, "-" for an idle one, and whether time first is only the custom."""
    if named := _named(data, Selection()):
        return named, False
    shape = data.shape
    letters = ["-" if size == 1 and len(shape) > 3 else "" for size in shape]
    free = [i for i, letter in enumerate(letters) if not letter]
    if len(free) != 3:
        raise _unclear_axes(shape)
    sizes = [shape[i] for i in free]
    orders = [order for order in map("".join, permutations("tyx")) if _fits(order, sizes, grid)]
    orders = orders or ["tyx", "yxt"]  # coordinates that fit no order are refused later
    assumed = len({order.index("t") for order in orders}) > 1
    square_first, square_last = sizes[0] == sizes[1] != sizes[2], sizes[0] != sizes[1] == sizes[2]
    if assumed and (orders[0][0] != "t" or square_first or (data.from_matlab and not square_last)):
        raise _unclear_axes(shape)
    for position, letter in zip(free, orders[0], strict=True):
        letters[position] = letter
    return "".join(letters), assumed


def _fits(order: str, sizes: list[int], grid: NamedArrays) -> bool:
    for axis, coordinate in grid.items():
        lengths = [length for length in coordinate.shape if length > 1]
        spanned = axis if len(lengths) == 1 else "yx"
        if len(lengths) < 3 and sorted(lengths) != sorted(sizes[order.index(a)] for a in spanned):
            return False
        is_mesh = len(lengths) == 2 and axis != "t"
        if is_mesh and len(_profile(coordinate, axis)) != sizes[order.index(axis)]:
            return False
    return True


def _looks_transposed(values: np.ndarray) -> bool:
    """Whether the mean changes along the first two axes but, as in time, hardly along the last."""
    sample = values[tuple(slice(None, None, 1 + size // 128) for size in values.shape)]
    sample = sample[~np.isnan(sample).all(axis=(1, 2))]  # an empty frame is no change of the mean
    if not sample.size:
        return False
    sample = np.nan_to_num(sample).astype(np.float64)
    first, middle, last = (sample.mean(axis=others).std() for others in ((1, 2), (0, 2), (0, 1)))
    return bool(min(first, middle) > max(4 * last, 0.05 * sample.std()) and last > 1e-5 * first)


def _unclear_axes(shape: tuple[int, ...]) -> InputError:
    examples = "tyx or data.axes=yxt" if len(shape) == 3 else "tyxc, with z for an axis of planes"
    return InputError(
        f"its shape {shape} does not show which axis is time, or what the others are. Set "
        f"data.axes={examples}."
    )


def _gathered(parts: list[LazyArray], axes: str, selection: Selection) -> np.ndarray:
    """(t, y, x), read in slabs along the slowest stored axis so that memory stays near its size."""
    sizes = dict(zip(axes, parts[0].shape, strict=True))
    if len(parts) * sizes.get("c", 1) > 3:
        raise InputError("a velocity has at most 3 components. Check data.axes and data.variables.")
    spans = {"t": selection.times(sizes["t"]), "y": range(sizes["y"]), "x": range(sizes["x"])}
    require_size(*map(len, spans.values()))
    values = np.empty([len(span) for span in spans.values()], np.float32)
    order = [axis for axis in axes if axis in spans]
    stored = values.transpose(["tyx".index(axis) for axis in order])
    slowest = order[-1 if parts[0].from_matlab else 0]
    step = max(1, _SLAB_VALUES * len(spans[slowest]) // values.size)
    index: dict[str, Any] = {"-": 0, "z": selection.plane_index(sizes.get("z", 1))}
    rounding = Rounding(selection)
    for start in range(0, len(spans[slowest]), step):
        slab = {**dict.fromkeys(spans, slice(None)), slowest: slice(start, start + step)}
        for axis, span in spans.items():
            index[axis] = slice(span[slab[axis]].start, span[slab[axis]].stop, span.step)
        exact = selection.field(
            [
                part.read(tuple(index.get(axis, component) for axis in axes))
                for part in parts
                for component in range(sizes.get("c", 1))
            ]
        )
        stored[tuple(slab[axis] for axis in order)] = rounding.sampled(exact)
    rounding.require_harmless()
    return values


def _line(coordinate: LazyArray, axis: str, axes: str, shape: tuple[int, ...]) -> np.ndarray:
    size = shape[axes.index(axis)]
    if len(line := _profile(coordinate, axis)) != size:
        raise InputError(
            f"it has {len(line)} values of {axis}, but axis {axis} of {shape} as {axes} has "
            f"{size}. Set data.axes, or data.coordinates=none for an even grid."
        )
    return line


def _profile(coordinate: LazyArray, axis: str) -> np.ndarray:
    """A coordinate as a vector, also where it is stored as a mesh."""
    if np.prod(coordinate.shape, dtype=float) <= _MAX_COORDINATES:
        mesh = np.atleast_1d(coordinate.read().squeeze()).astype(np.float64)
        for along in range(mesh.ndim):
            lines = np.moveaxis(mesh, along, -1).reshape(-1, mesh.shape[along])
            if np.abs(lines - lines[0]).max() <= 1e-3 * np.ptp(lines[0]) / len(lines[0]):
                return np.asarray(lines[0])
    raise InputError(
        f"its {axis} is not that of a rectangular grid. Set data.coordinates=none to take the "
        "cells as evenly spaced."
    )
