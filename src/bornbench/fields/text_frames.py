"""A field out of text files, one a frame."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bornbench.errors import InputError
from bornbench.fields import names
from bornbench.fields.frame_order import evenly_numbered
from bornbench.fields.reading import Reading, Rounding, Selection
from bornbench.fields.series import FieldSeries, require_size
from bornbench.fields.text_numbers import Numbers, blocks, read_numbers, read_text

_USUAL_COLUMNS = {3: "x y value", 4: "x y u v", 6: "x y z u v w"}
_MATRIX_WIDTH = 16
_NAME_COLUMNS = "Name each column, as in data.columns=[x,y,u,v,flag]"


def read_frames(paths: list[Path], selection: Selection) -> Reading:
    """One file at a time, so that memory holds the result and little more."""
    earlier, rounding = None, Rounding(selection)
    for index, path in enumerate(paths):
        try:
            points = _points(path, selection, earlier)
            if not index:
                grid, first = _Grid.of(points), points
                require_size(len(paths), len(grid.y), len(grid.x))
                values = np.full((len(paths), len(grid.y), len(grid.x)), np.nan, np.float32)
                cells, earlier = grid.cells(first), first.numbers
            if points.said != first.said or points.shape != first.shape:
                raise InputError(f"its columns or its size differ from those of {paths[0].name}.")
            same = np.array_equal(points.x, first.x) and np.array_equal(points.y, first.y)
            places = cells if same else grid.cells(points)
            values[index].ravel()[places] = rounding.sampled(points.values)
        except InputError as error:
            raise InputError(f"{path.name}: {error}" if len(paths) > 1 else str(error)) from None
    rounding.require_harmless()
    said = [first.said]
    if len(paths) > 1:
        said.append(f"the files {paths[0].name} to {paths[-1].name}")
        if not evenly_numbered(paths):
            said.append("the frames as evenly spaced in time, though their numbers are not")
    return Reading(FieldSeries(values, grid.x, grid.y), said)


@dataclass(frozen=True)
class _Points:
    x: np.ndarray
    y: np.ndarray
    values: np.ndarray
    said: str
    numbers: Numbers
    shape: tuple[int, ...] = ()  # of a bare matrix


@dataclass(frozen=True)
class _Grid:
    x: np.ndarray
    y: np.ndarray

    @classmethod
    def of(cls, points: _Points) -> "_Grid":
        x, y = np.unique(points.x), np.unique(points.y)
        if len(x) * len(y) > 4 * len(points.x):
            raise InputError(
                f"its {len(points.x):,} points are not on a rectangular grid: they have {len(x):,} "
                f"values of x and {len(y):,} of y. Interpolate them, or check data.columns."
            )
        return cls(x, y)

    def cells(self, points: _Points) -> np.ndarray | slice:
        """Where each point lies in a flattened frame."""
        if len(points.x) == len(self.x) * len(self.y):  # most files go row by row
            x, y = (each.reshape(len(self.y), -1) for each in (points.x, points.y))
            if (x == self.x).all() and (self.y == y.T).all():
                return slice(None)
        i, j = np.searchsorted(self.x[:-1], points.x), np.searchsorted(self.y[:-1], points.y)
        cells = j * len(self.x) + i
        for wrong, cause in (
            ((self.x[i] != points.x) | (self.y[j] != points.y), "is off the first frame's grid"),
            (np.bincount(cells)[cells] > 1, "is there more than once"),
        ):
            if wrong.any():
                x, y = points.x[wrong][0], points.y[wrong][0]
                raise InputError(
                    f"the point ({x:g}, {y:g}) {cause}. A file must be one frame, and all on one "
                    "grid; data.plane picks one of several planes."
                )
        return np.asarray(cells)


def _points(path: Path, selection: Selection, earlier: Numbers | None) -> _Points:
    text = read_text(path)
    runs = blocks(text)
    by_comments = selection.plane is not None and len(runs) > 1
    span = runs[selection.plane_index(len(runs))] if by_comments else (0, len(text))
    numbers = read_numbers(text, *span, earlier)
    table, header, flaws = numbers.columns, numbers.header, numbers.flaws
    if by_comments and not header and span[0]:  # only the top of the file may name the columns
        header = read_numbers(text, 0, text.find(b"\n", min(runs[0][1] - 1, 2**14)) + 1).header
    header = list(selection.columns or header)

    def require_numbers(used: list[int] | range) -> None:
        for column in used:
            if column in flaws:
                raise InputError(flaws[column]())

    if not header and len(table) >= _MATRIX_WIDTH:
        require_numbers(range(len(table)))
        y, x = np.indices(table.T.shape, float).reshape(2, -1)
        return _Points(x, y, selection.field([table.T.ravel()]), "rows as y", numbers, table.shape)
    while len(table) > max(len(header), 4) and np.isnan(table[-1]).all():  # trailing separators
        table = table[:-1]
    header = header or _USUAL_COLUMNS.get(len(table), "").split()
    if len(header) != len(table) or len(set(header)) < len(header):
        raise InputError(f"it is not clear what its {len(table)} columns are. {_NAME_COLUMNS}.")
    columns = dict(zip(header, table, strict=True))
    axes = _coordinates(header, selection)
    require_numbers([header.index(name) for name in axes])
    axes = _varying({name: columns[name] for name in axes})
    if len(axes) == 3:
        levels = np.unique(columns[axes[2]])
        if len(levels) * 4 > table.shape[1]:
            raise InputError(f"its column {axes[2]} is no coordinate of a grid. {_NAME_COLUMNS}.")
        selection.plane_index(len(runs) if len(runs) > 1 and not by_comments else len(levels))
        inside = columns[axes[2]] == levels[selection.plane_index(len(levels))]
        columns = {name: column[inside] for name, column in columns.items()}
    elif not by_comments:
        selection.plane_index(1)
    others = [name for name in header if name and name not in axes]
    if not selection.wanted:
        words = [header[k] for k in flaws if k < len(header) and np.isnan(table[k]).all()]
        others = [n for n in others if names.axis_of(n) not in "txyz" and n not in words]
    if not others:
        raise InputError(f"it has coordinates but no field. {_NAME_COLUMNS}.")
    chosen = names.choose(selection.wanted, others)
    require_numbers([header.index(name) for name in chosen])
    values = selection.field([columns[name] for name in chosen])
    said = f"{names.described(chosen, others)} over {axes[0]} and {axes[1]}"
    said += f" in plane {selection.plane}" if selection.plane else ""
    return _Points(columns[axes[0]], columns[axes[1]], values, said, numbers)


def _coordinates(header: list[str], selection: Selection) -> list[str]:
    if isinstance(selection.coordinates, tuple | list):
        found = [names.find(name, header, "coordinates") for name in selection.coordinates]
    else:
        found = [name for axis in "xyz" for name in header if names.axis_of(name) == axis]
    if len(found) < 2:
        raise InputError(
            f"its columns {names.listed(header)} do not show which are x and y. Set "
            "data.coordinates to their two names."
        )
    return found


def _varying(columns: dict[str, np.ndarray]) -> list[str]:
    """The coordinates that vary: two in a plane, three in a volume."""
    spreads = {name: np.ptp(column) for name, column in columns.items()}
    for name, spread in spreads.items():
        if not np.isfinite(spread):
            row = np.argmin(np.isfinite(columns[name])) + 1
            raise InputError(f"row {row} of its numbers has no {name}. Correct or remove it.")
    varying = [name for name in columns if spreads[name] > 1e-9 * max(spreads.values())]
    if len(varying) < 2:
        raise InputError(f"its points do not span a plane. {_NAME_COLUMNS}.")
    return varying
