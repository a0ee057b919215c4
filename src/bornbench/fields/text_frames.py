"""A field out of text files, one a frame."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bornbench.errors import InputError
from bornbench.fields import names
from bornbench.fields.frame_order import evenly_numbered
from bornbench.fields.reading import Reading, Rounding, Selection
from bornbench.fields.series import FieldSeries, require_size
from bornbench.formats.frames import read_frame
from bornbench.formats.tables import TextTable

_MATRIX_WIDTH = 16
_NAME_COLUMNS = "Name each column, as in data.columns=[x,y,u,v,flag]"
_FLAG = re.compile(r"(^|[ _])(is)?((in)?valid(ity)?|flags?|mask(ed)?|outlier|status)\d*($|[ _])")
_OTHER_FLAGS = "chc", "vectortype", "typevector"
_VALID_BY_NAME = {"valid": 1, "invalid": 0, "masked": 0, "outlier": 0}


class _Points(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    values: np.ndarray
    note: str


def read_frames(paths: list[Path], selection: Selection) -> Reading:
    """One file at a time, so that memory holds the result and little more."""
    rounding = Rounding(selection)
    for index, path in enumerate(paths):
        try:
            points = _points(path, selection)
            if not index:
                first, x, y = points, np.unique(points.x), np.unique(points.y)
                if len(x) * len(y) > 4 * len(first.x):
                    raise InputError(
                        f"its {len(first.x):,} points are not on a rectangular grid: they have "
                        f"{len(x):,} values of x and {len(y):,} of y. Interpolate them."
                    )
                cells = _cells(first, x, y)
                require_size(len(paths), len(y), len(x))
                values = np.full((len(paths), len(y), len(x)), np.nan, np.float32)
            if points.note != first.note:
                raise InputError(f"its columns or its size differ from those of {paths[0].name}.")
            same = np.array_equal(points.x, first.x) and np.array_equal(points.y, first.y)
            places = cells if same else _cells(points, x, y)
            values[index].ravel()[places] = rounding.sampled(points.values)
        except InputError as error:
            raise InputError(f"{path.name}: {error}" if len(paths) > 1 else str(error)) from None
    rounding.require_harmless()
    notes = [first.note]
    if len(paths) > 1:
        notes.append(f"the files {paths[0].name} to {paths[-1].name}")
        if not evenly_numbered(paths):
            notes.append("the frames as evenly spaced in time, though their numbers are not")
    return Reading(FieldSeries(values, x, y), notes)


def _cells(points: _Points, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Where each point lies in a flattened frame."""
    i, j = np.searchsorted(x[:-1], points.x), np.searchsorted(y[:-1], points.y)
    cells = j * len(x) + i
    for wrong, cause in (
        ((x[i] != points.x) | (y[j] != points.y), "is off the first frame's grid"),
        (np.bincount(cells)[cells] > 1, "is there more than once"),
    ):
        if wrong.any():
            raise InputError(
                f"the point ({points.x[wrong][0]:g}, {points.y[wrong][0]:g}) {cause}. A file must "
                "be one frame, and all on one grid; data.plane picks one of several planes."
            )
    return np.asarray(cells)


def _points(path: Path, selection: Selection) -> _Points:
    table, header, blocks = read_frame(path, names.has_coordinates, selection.plane)
    rows, width = table.cells.shape
    if not (header := list(selection.columns or header)) and width >= _MATRIX_WIDTH:
        y, x = np.indices((rows, width), float).reshape(2, -1)
        matrix = np.column_stack([table.numbers(k) for k in range(width)])
        return _Points(x, y, selection.field([matrix.ravel()]), f"{rows} lines of {width} as y, x")
    numeric = [k for k in range(width) if table.cells[k].dtype.kind in "biuf"]
    # The cylinder wake's files name no columns, and have a block of rows for each value of z.
    if not header and (width == 3 or (width == 6 and 1 < blocks >= table.cells[2].nunique())):
        header = ["x", "y", "value"] if width == 3 else list("xyzuvw")
    if not max(numeric, default=0) < len(header) <= width or len(set(header)) < len(header):
        rows_shown = "".join(f"\n  {line[:100]}" for line in table.head)
        raise InputError(
            f"it does not say what its {width} columns are. {_NAME_COLUMNS}. It starts:{rows_shown}"
        )

    def column(name: str) -> np.ndarray:
        return table.numbers(header.index(name)).astype(float, copy=False)

    axes = _coordinates(table, header, selection)
    inside: np.ndarray | slice = slice(None)
    if len(axes) == 3:
        if len(levels := np.unique(column(axes[2]))) * 4 > rows:
            raise InputError(f"its column {axes[2]} is no coordinate of a grid. {_NAME_COLUMNS}.")
        inside = column(axes[2]) == levels[selection.plane_index(len(levels))]
    else:
        selection.plane_index(blocks if selection.plane else 1)
    flags = _flags(header, selection)
    others = [name for name in header if name and name not in axes + flags]
    if not selection.wanted:
        words = [n for k, n in enumerate(header) if k not in numeric and _is_text(table, k)]
        others = [n for n in others if names.axis_of(n) not in "txyz" and n not in words]
    if not others:
        raise InputError(f"it has coordinates but no field. {_NAME_COLUMNS}.")
    chosen = names.choose(selection.wanted, others)
    values = selection.field([column(name) for name in chosen])
    note = f"{names.described(chosen, others)} over {axes[0]} and {axes[1]}"
    note += f" in plane {selection.plane}" if selection.plane else ""
    for name in flags:
        valid = _valid_flags(name, column(name), selection, table.head)
        values[~np.isin(column(name), valid)] = np.nan
        note += f", masked unless {name} is {' or '.join(f'{each:g}' for each in valid)}"
    return _Points(column(axes[0])[inside], column(axes[1])[inside], values[inside], note)


def _is_text(table: TextTable, column: int) -> bool:
    return not table.cells[column].astype(str).str.match(r"[-+.]*\d").any()


def _coordinates(table: TextTable, header: list[str], selection: Selection) -> list[str]:
    """The coordinates that vary: two in a plane, three in a volume."""
    if selection.coordinates and not isinstance(selection.coordinates, str):
        found = [names.find(name, header, "coordinates") for name in selection.coordinates]
    else:
        found = [name for axis in "xyz" for name in header if names.axis_of(name) == axis]
    if len(found) < 2 or len(found) > max(2, len(set(map(names.axis_of, found)))):
        raise InputError(
            f"its columns {names.listed(header)} do not show which are x and y. Set "
            "data.coordinates to their two names."
        )
    columns = [table.numbers(header.index(name)).astype(float, copy=False) for name in found]
    for name, column in zip(found, columns, strict=True):
        if not (finite := np.isfinite(column)).all():
            raise table.error(int(finite.argmin()), header.index(name), f"is no value of {name}.")
    if len(columns[0]) > 2 and not any((each[1:] == each[0]).any() for each in columns[:2]):
        raise table.error(0, 0, "starts a row that lies on no line of a rectangular grid.")
    spreads = np.ptp(columns, axis=1)
    varying = [n for n, spread in zip(found, spreads, strict=True) if spread > 1e-9 * spreads.max()]
    if len(varying) < 2:
        raise InputError(f"its points do not span a plane. {_NAME_COLUMNS}.")
    return varying


def _flags(header: list[str], selection: Selection) -> list[str]:
    """The columns that tell valid vectors from invalid ones."""
    if selection.flags:
        given = [selection.flags] if isinstance(selection.flags, str) else list(selection.flags)
        return [] if given == ["none"] else [names.find(name, header, "flags") for name in given]
    found = [
        name
        for name in header
        if _FLAG.search(names.plain(name)) or names.joined(name) in _OTHER_FLAGS
        if names.plain(name) not in map(names.plain, selection.wanted)
    ]
    if selection.valid_flags is not None and not found:
        raise InputError(f"data.valid_flags needs data.flags, from {names.listed(header)}.")
    return found


def _valid_flags(name: str, flags: np.ndarray, selection: Selection, head: list[str]) -> np.ndarray:
    if selection.valid_flags is not None:
        return np.ravel(selection.valid_flags)
    by_name = _VALID_BY_NAME.get(names.joined(name).removeprefix("is"))
    kinds, counts = np.unique(flags[~np.isnan(flags)], return_counts=True)
    if by_name is not None and set(kinds) <= {0, 1}:
        return np.array([by_name])
    found = names.listed([f"{k:g} ({n:,} times)" for k, n in zip(kinds, counts, strict=True)])
    raise InputError(
        f"its column {name} holds {found}, and tools differ in which means a valid vector. List "
        "the valid values, as in data.valid_flags=[0] or data.valid_flags=[1,2], or set "
        "data.flags=none. It starts:" + "".join(f"\n  {line[:100]}" for line in head)
    )
