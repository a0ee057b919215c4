"""Every text table, through pandas. Layout is forgiven; what the cells mean is the caller's."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from bornbench.errors import InputError
from bornbench.formats.containers import with_plain_signs

if TYPE_CHECKING:
    import pandas as pd

MAX_COLUMNS = 100_000
_SAMPLE_LINES = 60
_CHUNK_CELLS = 2**22
_SEPARATORS = "\t;|,: "  # ties go to the first: 1,0;0,5 has decimal commas
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# A spreadsheet's #N/A or #DIV/0! is a cell, and so is a # inside quotes.
_COMMENT = re.compile(
    rb'#(?!N/A|[A-Z/0]+[!?])(?:(?<![^\r\n]#)[^\r\n]*|(?<=\s#)[^"\r\n]*(?![^\r\n]))'
)
_MISSING = ["", "nan", "NaN", "NAN", "-nan", "-NaN", "NA", "N/A", "n/a", "#N/A", "<NA>", "None"]
_MISSING += ["null", "NULL"]
_REGISTERS = re.compile(r"[01]+( [01]+)+")
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|nan)|true|false", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class TextTable:
    """The cells of a file.

    Attributes:
        cells: Columns are numbered from 0, and the index is each row's line in the file. A column
            of numbers has a numeric type, and an empty cell is NaN.
        header: A name for each column, or None.
        preamble: The lines above: titles, comments and, as they stand, rows of another width.
        head: The first rows as written, for a message that asks what they mean.
    """

    cells: pd.DataFrame
    header: list[str] | None
    preamble: list[str]
    head: list[str]

    def numbers(self, column: int) -> np.ndarray:
        """A column as numbers, with NaN for empty cells. Text is refused, with its line."""
        import pandas as pd

        cells = self.cells[column]
        if cells.dtype.kind in "biuf":
            return cells.to_numpy()
        text = cells.astype("string")
        if text.str.contains(",").any() and text.str.contains(".", regex=False).any():
            grouped = text.str.fullmatch(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*").fillna(False)
            if grouped.any():
                cause = "may be in thousands, since its column has points and commas. Use one mark."
                raise self.error(int(grouped.argmax()), column, cause)
        values = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
        if (wrong := (values.isna() & cells.notna()).to_numpy()).any():
            raise self.error(int(wrong.argmax()), column, "is not a number. Correct or remove it.")
        return values.to_numpy(float, na_value=np.nan)

    def error(self, row: int, column: int, cause: str) -> InputError:
        """The error for one cell, which names its line and column and quotes it."""
        cell = self.cells[column].iloc[row]
        name = f" ({self.header[column][:30]!r})" if self.header and self.header[column] else ""
        shown = "an empty cell" if cell != cell else repr(str(cell)[:40])
        return InputError(
            f"line {self.cells.index[row]}, column {column + 1}{name}: {shown} {cause}"
        )


def is_number(cell: str) -> bool:
    """With a decimal point or comma. True and false count."""
    return bool(_NUMBER.fullmatch(cell))


def read_table(
    content: bytes,
    header: bool | Callable[[list[list[str]]], bool] | None = None,
    as_text: Callable[[Sequence[str]], bool] | None = None,
    body: tuple[int, int] | None = None,
) -> TextTable:
    """Read a UTF-8 table with any separator, decimal mark, titles, comments and blank rows.

    Args:
        content: The file's bytes.
        header: Whether the first row names the columns, or a function that tells from the first
            rows' cells. By default it does if it has words above a column of numbers.
        as_text: Given a column's first cells, whether to keep it as written, as for bitstrings.
        body: For rows cut out of a file, with nothing above them: the line that they start on, and
            the least width. Rows may end in empty cells, but must not stop short of them.

    Returns:
        The cells, and what stood above them.
    """
    content = content.removeprefix(b"\xef\xbb\xbf")
    if not content.isascii():
        content = with_plain_signs(content)
    try:
        return _read(content, header, as_text, body)
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text. Save it as UTF-8.") from None
    except csv.Error as error:
        raise InputError(f"it is not a text table ({error}).") from None


def _read(
    content: bytes,
    header: bool | Callable[[list[list[str]]], bool] | None,
    as_text: Callable[[Sequence[str]], bool] | None,
    body: tuple[int, int] | None,
) -> TextTable:
    first_line, least_width = body or (1, 0)
    filled = (
        (number, match, text)
        for number, match in enumerate(_LINE.finditer(content), first_line)
        if (text := _COMMENT.sub(b"", match[0]).decode().rstrip("\r\n")).strip(_SEPARATORS + '"')
    )
    sample = list(islice(filled, _SAMPLE_LINES))
    if not sample:
        raise InputError("it has no rows.")
    texts = [text for *_, text in sample]
    middle = texts[len(texts) // 2 :][:5]
    separator = max(_SEPARATORS, key=lambda each: _fit(middle, each, as_text))
    rows = [_split(text, separator) for text in texts]
    # A last row that was cut off has no vote on the width.
    is_cut = len(rows) > 1 and all(map(is_number, rows[-2]))
    is_cut = is_cut and all(len(rows[-1]) < len(row) for row in rows[-3:-1])
    whole = rows[:-1] if is_cut else rows
    usual = Counter(map(len, whole[len(whole) // 2 :][::-1])).most_common(1)[0][0]
    width = max(1, least_width, usual)
    if width > MAX_COLUMNS:
        raise InputError(f"{width:,} columns are over the limit of {MAX_COLUMNS:,}.")

    top = next(k for k, row in enumerate(rows) if body or not _is_above(row, rows[k + 1 :], width))
    if not isinstance(header, bool):
        header = (header or _has_header)(rows[top:])
    if (first := top + header) == len(rows):
        raise InputError("it has a header and no rows.")
    names = rows[top] if header else None
    columns = [[row[k] for row in rows[first:] if k < len(row)] for k in range(width)]
    text_columns = [k for k, cells in enumerate(columns) if as_text and as_text(cells)]
    line, match, _ = sample[first]
    cells = _cells(content, match.start(), line, separator, width, text_columns)
    if body:
        _refuse_short_rows(cells, content, first_line, separator)
    above = content[: sample[top][1].start()].decode().splitlines()
    preamble = [text for each in above if (text := each.strip(_SEPARATORS + '"'))]
    return TextTable(cells, names, preamble, texts[top : top + 3])


def _refuse_short_rows(cells: pd.DataFrame, content: bytes, line: int, separator: str) -> None:
    """pandas fills up a row that was cut off, as if its last cells were empty."""
    numeric = (k for k in cells.columns[::-1] if cells[k].dtype.kind in "biuf")
    last = next((k for k in numeric if cells[k].notna().any()), 0)
    suspects = cells.index[cells[last].isna()]
    lines = content.splitlines() if len(suspects) else []
    mark = None if separator == " " else separator.encode()
    for number in suspects:
        if (found := len(lines[number - line].split(mark))) <= last:
            raise InputError(
                f"line {number} has only {found} of {last + 1} cells. Check that the file is "
                "whole, and write NaN for a missing value."
            )


def _split(line: str, separator: str) -> list[str]:
    """The cells, without empty ones at the end."""
    if separator == " ":
        line = line.replace("\t", " ").strip()
    cells = [
        each.strip()
        for each in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _fit(
    lines: list[str], separator: str, as_text: Callable[[Sequence[str]], bool] | None
) -> tuple[int, bool]:
    """How well a separator parts these lines: into numbers, and failing that at all."""
    rows = [_split(line, separator) for line in lines]
    numbers = sum(is_number(cell) for row in rows for cell in row)
    firsts = [row[0] for row in rows if len(row) > 1 and _REGISTERS.fullmatch(row[0])]
    if as_text and len(firsts) == len(rows) and as_text(firsts):  # 01 10,25 has no decimal comma
        numbers += sum(len(cell.split()) for cell in firsts)
    return numbers, min(map(len, rows)) > 1


def _has_header(rows: list[list[str]]) -> bool:
    """Words above numbers. A row that is mostly numbers has a mistake in it, and is no header."""
    names = [
        name for name, cell in zip(rows[0], rows[-1], strict=False) if is_number(cell) and name
    ]
    return 2 * sum(not is_number(name) for name in names) > len(names)


def _is_above(row: list[str], below: list[list[str]], width: int) -> bool:
    """Whether a line is a title or sizes: it is narrower or wider, or has a header below it."""
    return bool(below) and (
        len(row) != width or (_has_header([row, *below]) and _has_header(below))
    )


def _cells(
    content: bytes, start: int, line: int, separator: str, width: int, text_columns: list[int]
) -> pd.DataFrame:
    import pandas as pd

    if content.find(b"#", start) >= 0:
        content, start = _COMMENT.sub(b"", content[start:]), 0
    stream = io.BytesIO(content)
    stream.seek(start)
    spare = max(1, _LINE.match(content, start)[0].count(separator.encode()) + 1 - width)  # type: ignore[index]
    chunks = partial(
        pd.read_csv,
        stream,
        sep=r"\s+" if separator == " " else separator,
        decimal="," if separator != "," and content.find(b",", start) >= 0 else ".",
        names=range(width + spare),
        dtype=dict.fromkeys(text_columns, object),
        keep_default_na=False,  # in a column of text, None and NA are names
        na_values={k: [""] if k in text_columns else _MISSING for k in range(width + spare)},
        index_col=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        chunksize=max(1, _CHUNK_CELLS // width),
        low_memory=False,
    )
    lines = cache(lambda: content[start:].splitlines())
    may_have_nan = any(content.find(letter, start) >= 0 for letter in (b"n", b"N"))

    def is_blank(row: int) -> bool:
        """pandas reads a row of NaN as it does an empty one."""
        return not (may_have_nan and b"n" in lines()[row - line].lower())

    try:
        return pd.concat(_compact(chunk, line, width, is_blank) for chunk in chunks())
    except pd.errors.ParserError as error:
        found = re.search(r"line (\d+), saw", str(error))
        if found:
            raise _too_long(int(found[1]) + line - 1, width) from None
        raise InputError(f"it is not a text table: {str(error).strip()}") from None


def _compact(
    chunk: pd.DataFrame, line: int, width: int, is_blank: Callable[[int], bool]
) -> pd.DataFrame:
    """Without blank rows, indexed by line, and with small whole numbers in a byte each."""
    import pandas as pd

    chunk.index += line
    if (long := chunk.iloc[:, width:].notna().any(axis=1)).any():
        raise _too_long(long.idxmax(), width)
    chunk = chunk.iloc[:, :width]
    if chunk[0].hasnans:
        chunk = chunk.drop(list(filter(is_blank, chunk.index[chunk.isna().all(axis=1)])))
    columns = {column: _smallest(cells.to_numpy()) for column, cells in chunk.items()}
    return pd.DataFrame(columns, chunk.index)


def _smallest(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "if":
        return values
    with np.errstate(invalid="ignore"):
        small = values.astype(np.int8)
    return small if (small == values).all() else values


def _too_long(line: int, width: int) -> InputError:
    return InputError(f"line {line} has more than the {width} cells of the others. Correct it.")
