"""A text table of numbers: its planes, separator, header and columns."""

import codecs
import mmap
import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np

from bornbench.errors import InputError
from bornbench.fields import names
from bornbench.formats import containers
from bornbench.kernels.decimals import FULL, RAGGED, parse_rows

MAX_CELLS = 2**28
_MAPPED_BYTES = 2**20
_SAMPLE_LINES = 1000
_SAMPLE_ROWS = 15
_MAX_LINE = 2**20
_LINE = re.compile(rb"[^\r\n]+")
_ROW = re.compile(rb'(?<![^\r\n])[ \t",;|]*+([-+]?[.,]?\d|nan\b)', re.IGNORECASE)
_DECIMAL_MARK = re.compile(rb"[.,](?=\d)")
_TWO_NUMBERS = re.compile(r"\d\s+[-+.\d]")
_NUMBER = re.compile(r"[-+]?([.,]?\d[\d.,]*([ed][-+]?\d+)?|nan|inf)|", re.IGNORECASE)


Text = bytes | mmap.mmap


class Numbers(NamedTuple):
    """`columns` is (width, rows). `flaws[k]()` says which cell of column k is not a number."""

    columns: np.ndarray
    header: list[str]
    flaws: Mapping[int, Callable[[], str]]
    layout: tuple[str, int, int]
    parsed: tuple[np.ndarray, np.ndarray, np.ndarray]


def read_text(path: Path) -> Text:
    """It ends in a line break. A large file is mapped, to spare copying its other planes."""
    if (size := path.stat().st_size) > containers.MAX_BYTES:
        raise InputError(f"it is over the limit of {containers.MAX_BYTES >> 30} GiB a frame.")
    text: Text
    if size < _MAPPED_BYTES or containers.is_compressed(path):
        text = containers.read_bytes(path)
    else:
        with path.open("rb") as stream:
            text = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    top = text[:4096]
    if b"\0" in top:
        raise InputError(
            "it is neither UTF-8 text nor .npy, .npz, .mat (version 5 on), HDF5 or netCDF."
        )
    if not top.isascii():
        text = containers.with_plain_signs(text[:].removeprefix(codecs.BOM_UTF8))
    return text if text[-1:] in (b"\n", b"\r") else text[:] + b"\n"


def blocks(text: Text) -> list[tuple[int, int]]:
    """Where each run of rows lies, with the lines above it. Comment lines part the runs."""
    found, start = [], 0
    while row := _ROW.search(text, start):
        end = text.find(b"#", row.end())
        while end > 0 and text[end - 1] not in b"\r\n":
            end = text.find(b"#", end + 1)
        found.append((start, start := end if end > 0 else len(text)))
    return found


def read_numbers(text: Text, start: int, end: int, earlier: Numbers | None = None) -> Numbers:
    """The table in `text[start:end]`, which ends in a line break. `earlier` saves time."""
    lines, starts, numeric = [], [], []
    for match in islice(_LINE.finditer(text, start, end), _SAMPLE_LINES):
        if match.end() - match.start() > _MAX_LINE:
            raise InputError(f"a line is over the limit of {_MAX_LINE >> 20} MiB.")
        lines.append(match[0].decode(errors="replace"))
        starts.append(match.start())
        numeric += lines[-1:] if _ROW.match(match[0]) else []
        if len(numeric) == _SAMPLE_ROWS:
            break
    if not numeric:
        raise InputError("it has no rows that start with a number.")
    body = numeric[len(numeric) // 2 :][:3]
    separator = _separator(body)
    width = mode(len(line.split(None if separator == " " else separator)) for line in numeric)
    first = next((i for i, line in enumerate(lines) if _is_row(line, separator, width)), None)
    first = lines.index(body[0]) if first is None else first
    top, start = start, starts[first]
    mark = None if separator == "," else _DECIMAL_MARK.search(text, start, end)
    octets = np.frombuffer(text, np.uint8)[start:end]
    # Pages that are never written take no memory, but a tight fit is quicker to get.
    capacity = earlier.columns.shape[1] if earlier else len(octets) // width + 1
    columns = np.empty((width, min(capacity, MAX_CELLS // width)))
    flaws = np.full(width, len(octets))
    point = mark[0][0] if mark else ord(".")
    prefixes = np.empty((columns.shape[1], 2), np.uint32)
    layout, known = (separator, point, width), (octets, columns, prefixes[:0])
    if earlier and earlier.layout == layout and min(earlier.flaws, default=3) >= 3:
        known = earlier.parsed
    status, rows, stop = parse_rows(octets, ord(separator), point, columns, flaws, prefixes, known)

    def complaint(position: int, cause: str = "") -> str:
        cell = text[start + position : start + position + 30].decode(errors="replace")
        cause = cause or f"has {_cells(cell.splitlines()[0], separator)[0]!r}, not a number"
        return (
            f"line {len(text[: start + position + 1].splitlines())} {cause}. Correct or remove it."
        )

    if status == FULL and earlier:
        return read_numbers(text, top, end)
    if status == FULL:
        raise InputError(f"it is over the limit of {MAX_CELLS:,} numbers a frame.")
    if status == RAGGED:
        raise InputError(complaint(stop, f"does not have {width} columns, as the others do"))
    flawed = {k: partial(complaint, int(at)) for k, at in enumerate(flaws) if at < len(octets)}
    header = list(_header(tuple(lines[:first]), width))
    return Numbers(columns[:, :rows], header, flawed, layout, (octets, columns, prefixes[:rows]))


def _separator(lines: list[str]) -> str:
    for separator in ";|\t,":
        if not any(separator in line for line in lines):
            continue
        cells = [cell for line in lines for cell in _cells(line, separator)]
        if len(cells) > len(lines) > len(list(filter(_TWO_NUMBERS.search, cells))):
            return separator
    return " "


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip(' \t"') for cell in line.split(None if separator == " " else separator)]


def _is_row(line: str, separator: str, width: int) -> bool:
    cells = _cells(line, separator)
    numbers = sum(bool(cell and _NUMBER.fullmatch(cell)) for cell in cells)
    plain = all(map(_NUMBER.fullmatch, cells))
    return not line.lstrip(' "').startswith("#") and (
        2 * numbers > width or (plain and numbers > 1 and len(cells) == width)
    )


@lru_cache(8)
def _header(above: tuple[str, ...], width: int) -> list[str]:
    """The last line that names x or y, or else an uncommented one that has a name a column."""
    fitting = []
    for line in reversed(above):
        bare = re.sub(r"^[\s#%]*(\w+\s*[=:])?", "", names.UNITS.sub("", line))
        quoted = re.findall(r'"([^"]*)"', bare)
        for cells in re.split(r"[\t,;|]", bare), quoted, re.split(r"[\s,;|]+", bare.strip()):
            cells = [cell.strip(' "') for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if len(cells) == width - 1 and line.startswith("\t"):
                cells.insert(0, "")
            if width - 1 <= len(cells) <= width and len(set(cells)) == len(cells):
                if len({"x", "y", "z"} & set(map(names.axis_of, cells))) > 1:
                    return cells
                if len(cells) == width and line is above[-1] and not line.startswith("#"):
                    fitting.append(cells)
    return fitting[0] if fitting else []
