"""A text table of numbers: its planes, separator, header and columns."""

import codecs
import re
from itertools import islice
from statistics import mode

import numpy as np

from bornbench.errors import InputError
from bornbench.fields import names
from bornbench.kernels.decimals import BAD_CELL, DONE, FULL, parse_rows

MAX_CELLS = 2**28
_SAMPLE_LINES = 200
_MAX_LINE = 2**20
_LINE = re.compile(rb"[^\r\n]+")
_ROW = re.compile(rb'(?<![^\r\n])[ \t",;|]*+([-+]?[.,]?\d|nan\b)', re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?([.,]?\d[\d.,]*([ed][-+]?\d+)?|nan|inf)|", re.IGNORECASE)


def normalised(text: bytes) -> bytes:
    if b"\0" in text[:4096]:
        raise InputError(
            "it is neither UTF-8 text nor .npy, .npz, .mat (version 5 on), HDF5 or netCDF."
        )
    if not text.isascii():
        text = text.removeprefix(codecs.BOM_UTF8).replace("\N{MINUS SIGN}".encode(), b"-")
        text = text.replace("\xa0".encode(), b" ")
    return text if text.endswith((b"\n", b"\r")) else text + b"\n"


def blocks(text: bytes) -> list[tuple[int, int]]:
    """Where each run of rows lies, with the lines above it. Comment lines part the runs."""
    found, start = [], 0
    while row := _ROW.search(text, start):
        end = text.find(b"#", row.end())
        while end > 0 and text[end - 1] not in b"\r\n":
            end = text.find(b"#", end + 1)
        found.append((start, start := end if end > 0 else len(text)))
    return found


def read_numbers(text: bytes, start: int, end: int) -> tuple[np.ndarray, list[str]]:
    """The columns, (width, rows), of `text[start:end]`, and their names if it gives any."""
    found = list(islice(_LINE.finditer(text, start, end), _SAMPLE_LINES))
    if any(line.end() - line.start() > _MAX_LINE for line in found):
        raise InputError(f"a line is over the limit of {_MAX_LINE >> 20} MiB.")
    lines = [line[0].decode(errors="replace") for line in found]
    numeric = [line for line, match in zip(lines, found, strict=True) if _ROW.match(match[0])]
    if not numeric:
        raise InputError("it has no rows that start with a number.")
    body = numeric[len(numeric) // 2 :][:7]
    separator = _separator(body)
    width = mode(len(_cells(line, separator)) for line in numeric)
    first = next((i for i, line in enumerate(lines) if _is_row(line, separator, width)), None)
    first = lines.index(body[0]) if first is None else first
    sample = "".join(lines[first:])
    point = "," if separator != "," and sample.count(",") > sample.count(".") else "."
    start = found[first].start()
    octets = np.frombuffer(text, np.uint8)[start:end]
    # Sized for the worst case; pages that are never written take no memory.
    columns = np.empty((width, min(len(octets) // width + 1, MAX_CELLS // width)))
    status, rows, stop = parse_rows(octets, ord(separator), ord(point), columns)
    if status == FULL:
        raise InputError(f"it is over the limit of {MAX_CELLS:,} numbers a frame.")
    if status != DONE:
        above = text[: start + stop + 1].splitlines()
        cell = re.split(rb"[\r\n\t;| ]", text[start + stop :][:30])[0].decode(errors="replace")
        cause = f"does not have {width} columns, as the others do"
        cause = f"has {cell.split(separator)[0]!r}, not a number" if status == BAD_CELL else cause
        raise InputError(f"line {len(above)} {cause}. Correct or remove it.")
    return columns[:, :rows], _header(lines[:first], width)


def _separator(lines: list[str]) -> str:
    for separator in ";|\t,":
        cells = [cell for line in lines for cell in _cells(line, separator)]
        if len(cells) > len(lines) and 2 * sum(" " in cell for cell in cells) < len(lines):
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


def _header(above: list[str], width: int) -> list[str]:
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
