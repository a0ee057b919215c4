"""Find the separator, the header and the first row of a text file, and cut it into cells."""

import csv
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice, zip_longest
from statistics import median_high

import numpy as np

from bornbench.data.column_names import role_of
from bornbench.data.table import MAX_OTHER_CELLS, TOO_MANY_OTHERS, Table, require_columns
from bornbench.errors import InputError, counted
from bornbench.formats.containers import with_plain_signs
from bornbench.kernels.cells import FULL, RAGGED, cut_cells

MAX_LINE_BYTES = 2**22
_SAMPLE_LINES = 30
_SEPARATORS = "\t;,|:"  # ties go to the first, since 1,0;0,0 has decimal commas
_PANDAS_HEADERS = ["0"], ["0", "1"], ["", "0"], ["", "0", "1"]
_LINE = re.compile(rb"[^\r\n]+")
_FILLED_LINE = re.compile(rb'(?<![^\r\n])(?!#(?![A-Z][A-Z/]))[ \t,;|"]*+[^\r\n]+')
_BITS = re.compile(r"[-+]?[01]([.,]0*)?(e[-+]?0+)?|[01][01 ]+|true|false", re.IGNORECASE)
_MISTYPED_BITSTRING = re.compile(r"[01]\S*|\S[01]{3,}")


def read_table(text: bytes, header: bool | None = None) -> tuple[Table, list[str]]:
    """The cells, and what was passed over to reach them."""
    if b"\0" in text:
        raise InputError("it is not UTF-8 text. Save it as CSV in UTF-8, or as .npy.")
    if not text.isascii():
        text = with_plain_signs(text)
    found = list(islice(_FILLED_LINE.finditer(text), _SAMPLE_LINES))
    if not found:
        raise InputError("it has no rows.")
    if max(line.end() - line.start() for line in found) > MAX_LINE_BYTES:
        raise InputError(f"a line is over the limit of {MAX_LINE_BYTES >> 20} MiB.")
    lines = [line[0].decode(errors="replace") for line in found]
    separator = _separator(lines[len(lines) // 2 :][:5])
    sample = [_split(line, separator) for line in lines]
    first, names = _first_row(sample, header)
    start, titles = found[first].start(), first - bool(names)
    if header is None and not names:
        names = _commented_header(text[:start], separator, len(sample[first]))
    if names and len(names) == len(sample[first]) - 1 and _has_row_names(sample[first:]):
        names = ["", *names]
    width = max(1, len(names), len(sample[first]))
    if names:
        names += [""] * (width - len(names))
    said = [f"{counted(titles, 'title line')} skipped"] if titles else []
    said += ["the header skipped"] if names else []
    return cut_table(text, start, separator, width, names), said


def cut_table(
    text: bytes, start: int, separator: str, width: int, names: Sequence[str] = ()
) -> Table:
    require_columns(width)
    octets = np.frombuffer(text if text.endswith(b"\n") else text + b"\n", np.uint8)
    # Sized for the worst case; pages that are never written take no memory.
    kinds = np.empty(len(octets) + width, np.uint8)
    starts = np.empty(len(octets) // width + 2, np.uint32)
    values = np.empty(min(len(octets) // 2, MAX_OTHER_CELLS))
    spans = np.empty(2 * len(values), np.uint32)
    status, rows, others, cells = cut_cells(
        octets, start, ord(separator), width, kinds, starts, spans, values
    )

    def line(row: int) -> int:
        feeds, returns, both = (text.count(end, 0, starts[row]) for end in (b"\n", b"\r", b"\r\n"))
        return 1 + feeds + returns - both

    def cell(row: int, column: int) -> str:
        found = _LINE.match(text, starts[row], int(starts[row]) + MAX_LINE_BYTES)
        fields = _split(found[0].decode(errors="replace"), separator) if found else []
        return fields[column] if column < len(fields) else ""

    if status == FULL:
        raise InputError(TOO_MANY_OTHERS)
    if status == RAGGED:
        raise InputError(
            f"row {rows + 1} (line {line(rows)}), which starts with {cell(rows, 0)[:40]!r}, ends "
            f"at column {cells}, but {'the header' if names else 'row 1'} ends at column {width}. "
            "Correct or remove it."
        )
    if not rows:
        raise InputError("it has no rows.")
    table = kinds[: rows * width].reshape(rows, width)
    pairs = spans[: 2 * others].reshape(-1, 2)
    return Table(table, values[:others], cell, line, tuple(names), octets, pairs)


def _split(line: str, separator: str) -> list[str]:
    """The fields, without empty ones at the end."""
    if separator == " ":
        line = line.replace("\t", " ").strip()
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise InputError(f"a cell is over the limit of {csv.field_size_limit():,} bytes.") from None
    if not line.isprintable() or " " in line:
        fields = [field.strip() for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields


@lru_cache(64)
def _is_bits(field: str) -> bool:
    return bool(_BITS.fullmatch(field))


def _separator(lines: list[str]) -> str:
    def bits(separator: str) -> int:
        return sum(sum(map(_is_bits, _split(line, separator))) for line in lines)

    present = [each for each in _SEPARATORS if 2 * sum(each in line for line in lines) > len(lines)]
    scores = {each: bits(each) for each in [*present, " "]}
    best = max(present, key=scores.__getitem__, default=" ")
    # A colon may be part of a time.
    return best if scores[best] >= (scores[" "] if best == ":" else min(1, scores[" "])) else " "


def _first_row(sample: list[list[str]], header: bool | None) -> tuple[int, list[str]]:
    """Which line of the sample starts the data, and the header above it."""
    body = sample[len(sample) // 2 :][:5]
    width = median_high(map(len, body))
    votes = zip_longest(*(map(_is_bits, row[:width]) for row in body), fillvalue=False)
    bit_columns = [column for column, each in enumerate(votes) if 2 * sum(each) >= len(body)]
    for first, fields in enumerate(sample[:-1]):
        if not _is_title(fields, width, bit_columns, sample[first + 1]):
            named = header
            if header is None:
                named = _numbers_strings(sample[first:]) or _is_header(
                    fields, body[-1], bit_columns
                )
            return (first + 1, fields) if named else (first, [])
    return len(sample) - 1, []


def _is_title(fields: list[str], width: int, bit_columns: list[int], below: list[str]) -> bool:
    if not any(map(str.isalpha, "".join(fields))) or any(map(role_of, fields[1:])):
        return False
    if 2 * sum(map(_is_bits, fields)) > len(fields) - 2 and any(map(_is_bits, fields)):
        return False
    if any(map(_MISTYPED_BITSTRING.fullmatch, fields[:1])):
        return False
    above_words = not any(map(_is_bits, below)) and any(map(str.isalpha, "".join(below)))
    mostly_words = 2 * sum(map(_is_bits, below)) < len(bit_columns)
    filled = sum(map(bool, fields))
    narrow = filled < width - 1 or (filled == 1 < width and not role_of(fields[-1]))
    return narrow or len(fields) > width + 1 or (above_words and mostly_words)


def _numbers_strings(rows: list[list[str]]) -> bool:
    """Whether pandas numbered the columns: above strings with leading zeros, 0 is no bitstring."""
    if rows[0] not in _PANDAS_HEADERS or len(rows[0]) != len(rows[1]):
        return False
    return any(re.fullmatch("0[01][01 ]*", cell) for row in rows[1:] for cell in row)


def _is_header(fields: list[str], row: list[str], bit_columns: list[int]) -> bool:
    """Whether these are names, and not a first row with a mistake in it."""
    if any(
        role_of(name) not in (None, role_of(cell)) and len(name) > 1 and not cell[:1].isalpha()
        for name, cell in zip(fields, row, strict=False)
    ):
        return True
    if len(fields) == len(row) - 1:  # R leaves out the name of its column of row names
        fields = ["", *fields]
    names = [fields[column] for column in bit_columns if column < len(fields)]
    if not names or len(set(names)) < len(names):
        return False
    if all(name.isascii() and name.isdigit() and len(name) < 9 for name in names):
        numbers = [int(name) for name in names]  # as pandas numbers columns, or a chip its qubits
        counting = numbers[0] < 2 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
        if counting and len(names[0]) == 1:
            return len(names) > 2 or (not fields[0] and bit_columns[0] > 0)
        return sum(not _is_bits(name) for name in names) > 2
    return all(
        any(map(str.isalpha, name)) and not (_is_bits(name) or _MISTYPED_BITSTRING.fullmatch(name))
        for name in names
        if name
    ) or (len(names) > 2 and not any(_is_bits(name) or _is_number(name) for name in names))


def _is_number(field: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", field, re.IGNORECASE))


def _has_row_names(rows: list[list[str]]) -> bool:
    return len({row[0] for row in rows if row}) == len(rows) > 2


def _commented_header(above: bytes, separator: str, width: int) -> list[str]:
    """`numpy.savetxt` writes its header as a comment. It matters if it gives a column a role."""
    last = above.rstrip().rpartition(b"\n")[2][:MAX_LINE_BYTES].decode(errors="replace")
    if not last.startswith("#") or "\r" in last:
        return []
    names = _split(last.lstrip("# "), separator)
    telling = any(role_of(name) in ("count", "label") for name in names)
    return names if telling and len(names) == width > 1 else []
