"""A file's cells, before it is known which columns are bits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bornbench.data.setting_names import full_key
from bornbench.errors import InputError
from bornbench.kernels.cells import BIT, BITSTRING, EMPTY, MINUS_ONE, NUMBER, ONE, TEXT, ZERO

MAX_COLUMNS = 100_000
MAX_OTHER_CELLS = 2**26
TOO_MANY_OTHERS = f"over {MAX_OTHER_CELLS:,} cells are not single bits. Use fewer rows or labels."
_BLOCK_CELLS = 2**16  # stay in the cache for three passes
_MAX_STATE = 2**24  # exact in float32
_UNEVEN = "is not as long as the other bitstrings. If leading zeros were lost, save them as text."
_VALUE_OF_KIND = np.full(EMPTY + 1, np.nan)
_VALUE_OF_KIND[[ZERO, ONE, MINUS_ONE]] = 0, 1, -1


@dataclass(frozen=True, eq=False)
class Table:
    """`kinds[row, column]` is a flag of `kernels.cells`.

    Cells that are neither bits nor empty have, in reading order, `values` (NaN for text) and, if
    they come from `text`, `spans` in it. `cell` and `line` serve messages, and may be slow.
    """

    kinds: np.ndarray
    values: np.ndarray
    cell: Callable[[int, int], str]
    line: Callable[[int], int] = lambda row: row + 1
    names: tuple[str, ...] = ()
    text: np.ndarray | None = None
    spans: np.ndarray | None = None

    @classmethod
    def of_array(cls, array: np.ndarray) -> "Table":
        require_columns(array.shape[1])
        kinds = np.full(array.shape, NUMBER, np.uint8)
        height = max(1, _BLOCK_CELLS // array.shape[1])
        for start in range(0, len(array), height):
            here = slice(start, start + height)
            for value, kind in (0, ZERO), (1, ONE), (-1, MINUS_ONE):
                kinds[here] -= (array[here] == value) * np.uint8(NUMBER - kind)
        others = kinds == NUMBER
        if np.count_nonzero(others) > MAX_OTHER_CELLS:
            raise InputError(TOO_MANY_OTHERS)
        return cls(kinds, array[others].astype(np.float64), lambda *at: str(array[at]))

    @cached_property
    def holds(self) -> np.ndarray:
        """The kinds that occur in each column."""
        rows, width = self.kinds.shape
        fold = min(rows, 1 + 4096 // width)  # NumPy reduces long rows much faster
        whole = rows - rows % fold
        folded = np.bitwise_or.reduce(self.kinds[:whole].reshape(-1, fold * width))
        return np.bitwise_or.reduce(np.vstack([folded.reshape(fold, width), self.kinds[whole:]]))

    def share(self, column: int, kinds: int) -> float:
        return np.count_nonzero(self.kinds[:, column] & kinds) / len(self.kinds)

    def numbers(self, column: int) -> np.ndarray:
        kinds = self.kinds[:, column].copy()
        numbers = _VALUE_OF_KIND.take(kinds)
        numbers[(kinds & (BIT | EMPTY)) == 0] = self.values[self._others == column]
        return numbers

    def states(self, columns: list[int]) -> np.ndarray:
        """These columns as whole numbers from 0, in the smallest type that holds them."""
        numbers = _VALUE_OF_KIND.astype(np.float32).take(self.kinds)
        numbers[(self.kinds & (BIT | EMPTY)) == 0] = self.values.clip(-1, _MAX_STATE)
        numbers = numbers.take(columns, axis=1)
        good = (numbers >= 0) & (numbers < _MAX_STATE) & (numbers == np.floor(numbers))
        if not good.all():
            row, at = divmod(int(good.argmin()), len(columns))
            raise self.error(
                row,
                columns[at],
                "is not a state, a whole number from 0. Correct it or, if the column is no "
                f"variable, set {full_key('label_columns')}={columns[at] + 1}.",
            )
        return numbers.astype(np.min_scalar_type(int(numbers.max())))

    def bitstrings(self, column: int) -> np.ndarray:
        """A column of strings such as 0110 or 01 10, as a row of bits each."""
        assert self.text is not None and self.spans is not None
        kinds = self.kinds[:, column]
        if (kinds != BITSTRING).any():
            row = int(np.argmax(kinds != BITSTRING))
            cell = self.cell(row, column)
            stray = len(cell) - len(cell.lstrip("01 "))
            if stray < len(cell):
                cause = f"has {cell[stray]!r} as character {stray + 1}, which is not 0 or 1."
                raise self.error(row, column, f"{cause} Correct or remove it.")
            cause = _UNEVEN if cell else "is not a bitstring. Fill it in."
            if row == 0 and not self.names:
                cause += f" If the row is a header, set {full_key('header')}=true."
            raise self.error(row, column, cause)
        starts, ends = self.spans.compress(self._others == column, axis=0).T
        lengths = ends - starts
        length = int(lengths.max())
        if lengths.min() != length:
            usual = np.sort(lengths)[len(lengths) // 2]
            raise self.error(int(np.argmax(lengths != usual)), column, _UNEVEN)
        characters = np.lib.stride_tricks.sliding_window_view(self.text, length)[starts]
        if characters.min() == ord(" "):
            gaps = characters == ord(" ")
            if (moved := (gaps != gaps[0]).any(axis=1)).any():
                raise self.error(int(moved.argmax()), column, "is not spaced like the first row.")
            characters = characters.compress(~gaps[0], axis=1)
        characters &= 1
        return characters

    def title(self, column: int) -> str:
        named = self.names and self.names[column]
        return f"column {column + 1}" + (f" ({self.names[column][:30]!r})" if named else "")

    def error(self, row: int, column: int, cause: str) -> InputError:
        line, cell = self.line(row), self.cell(row, column)
        where = f"row {row + 1}" + ("" if line == row + 1 else f" (line {line})")
        shown = repr(cell[:40]) if cell else "an empty cell"
        return InputError(f"{where}, {self.title(column)}: {shown} {cause}")

    @cached_property
    def _others(self) -> np.ndarray:
        """The column of each of `values`."""
        columns = np.flatnonzero(self.holds & (NUMBER | BITSTRING | TEXT))
        present = (self.kinds[:, columns] & (BIT | EMPTY)) == 0
        return np.broadcast_to(columns.astype(np.int32), present.shape)[present]


def require_columns(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{width:,} columns are over the limit of {MAX_COLUMNS:,}.")
