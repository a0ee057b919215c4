"""A text frame of a field: its planes, and its columns' names, in a comment or Tecplot's header."""

import math
import re
from collections.abc import Callable
from pathlib import Path

from bornbench.errors import InputError
from bornbench.formats import containers
from bornbench.formats.tables import TextTable, is_number, read_table

UNITS = re.compile(r" *(\[[^][]*\]|\([^()]*\))| +([mcuµ]?m|px|pix|pixels?)(/\w+)?(?=\s*($|[\",;]))")
_MAX_HEADER_BYTES = 2**20
_COMMENT = re.compile(rb'[ "]*(%|#(?!N/A|[A-Z/0]+[!?]))')  # but not a spreadsheet's #DIV/0!
_VARIABLES = re.compile(r'\bVARIABLES\s*=((?:[\s,]*"[^"]*")+|.*?(?=\bZONE\b|$))', re.I | re.M)


def read_frame(
    path: Path, is_header: Callable[[list[str]], bool], block: int | None
) -> tuple[TextTable, list[str], int]:
    """The rows, the columns' names if there are any, and how many blocks comment lines part.

    If there are several blocks, only number `block` (from 1) is read. `is_header` tells the
    columns' names from a title or another comment.
    """
    content = containers.read_bytes(path).removeprefix(b"\xef\xbb\xbf")
    if b"\0" in content[:4096] or (start := _first_row(content, 0)) is None:
        raise InputError(
            "it is none of the formats that are read: .npy, .npz, .mat (version 5 on), HDF5, "
            "netCDF, and UTF-8 text with a row of numbers for each point (also Tecplot's, as .vec)."
        )
    above, blocks = content[:start].decode(errors="replace"), []
    while start is not None:
        end = content.find(b"#", start)
        while end > 0 and (content[end - 1] not in b"\r\n" or not _COMMENT.match(content, end)):
            end = content.find(b"#", end + 1)
        blocks.append((start, end if end > 0 else len(content)))
        start = _first_row(content, blocks[-1][1])
    start, end = blocks[0][0], len(content)
    if block and 1 < len(blocks) >= block:
        start, end = blocks[block - 1]
    header, tecplot = _names(above, is_header), _VARIABLES.search(above)
    if tecplot and re.search(r"\b(F|DATAPACKING)\s*=\s*(FE)?BLOCK", above, re.I):
        raise InputError("Tecplot's BLOCK packing is not read. Export it with POINT packing.")
    line = 1 + content.count(b"\n" if b"\n" in content[:start] else b"\r", 0, start)
    table = read_table(content[start:end], header=False, body=(line, len(header)))
    sizes = re.findall(r"\b[IJK]\s*=\s*(\d+)", re.sub(r'"[^"]*"', "", above), re.I)
    if tecplot and sizes and len(table.cells) != (points := math.prod(map(int, sizes))):
        raise InputError(
            f"its ZONE has {points:,} points, but {len(table.cells):,} rows follow. Export it "
            "again, with one zone a file."
        )
    return table, header, len(blocks)


def _first_row(content: bytes, start: int) -> int | None:
    """Where the next line of numbers starts, also one that has a mistake in it."""
    for line in re.compile(rb"[^\r\n]+").finditer(content, start, start + _MAX_HEADER_BYTES):
        text = containers.with_plain_signs(line[0][:200]).decode(errors="replace")
        numbers = [is_number(cell) for cell in re.findall(r'[^\s,;|"]+', text)]
        mostly = sum(numbers) >= max(3, 0.7 * len(numbers))
        if (numbers[:2] == [True, True] or mostly) and not _COMMENT.match(line[0]):
            return line.start()
    return None


def _names(above: str, is_header: Callable[[list[str]], bool]) -> list[str]:
    """Tecplot's variables, or the last line that is a header, or else the last, if no comment."""
    tecplot = _VARIABLES.search(above)
    lines = [tecplot[1]] if tecplot else [x for x in above.splitlines() if x.strip(' \t,;|"')]
    rows = []
    for line in reversed(lines):
        bare = re.sub(r"^[ #%]*(\w+\s*[=:] )?", "", UNITS.sub("", line))
        if tecplot and '"' in bare:
            cells = re.findall(r'"([^"]*)"', bare)
        elif re.search(r"\S.*[\t,;|].*\S", bare):
            cells = re.split(r"[\t,;|]", bare)
        else:
            cells = re.findall(r'"[^"]*"|\S+', bare)
        rows.append([cell.strip(' "') for cell in cells])
        while rows[-1] and not rows[-1][-1]:
            rows[-1].pop()
    uncommented = rows and len(rows[0]) > 2 and not _COMMENT.match(lines[-1].encode())
    return next(filter(is_header, rows), rows[0] if uncommented else [])
