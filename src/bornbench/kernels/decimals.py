"""Parse lines of decimal numbers."""

import numpy as np

from bornbench.kernels.hamming import trailing_zeros
from bornbench.kernels.jit import kernel

DONE, RAGGED, FULL = 0, 1, 2

_TAB, _LF, _CR, _SPACE, _QUOTE, _HASH, _PLUS, _DASH, _0, _9, _D, _E = b'\t\n\r "#+-09de'
_LOWER = 32
_STEP = np.uint64(1)  # unsigned indices spare Numba's check for negative ones
_WORD = np.uint64(8)
_UNKNOWN = 1 << 40
_POWERS = np.array([float(10**power) for power in range(309)])
_MISSING = np.array(
    [int.from_bytes(word) for word in (b"nan", b"na", b"n/a", b"#n/a", b"inf", b"null")]
)


@kernel(allocates=False, forceinline=True)
def _word(text: np.ndarray, i: np.uint64) -> np.uint64:
    """Eight bytes, which the compiler fetches in one load."""
    word = np.uint64(0)
    for j in range(8):
        word |= np.uint64(text[i + np.uint64(j)]) << np.uint64(8 * j)
    return word


@kernel(forceinline=True)
def _leading_digits(word: np.uint64) -> tuple[np.int64, np.uint64]:
    """The number that eight bytes start with, and its length, without a branch."""
    u = np.uint64
    word ^= u(0x3030303030303030)
    others = (word + u(0x7676767676767676) | word) & u(0x8080808080808080)
    count = u(trailing_zeros(others)) >> u(3)
    half = u(32) - u(4) * count  # a shift by all 64 bits at once is undefined
    word = word << half << half
    word = word * u(10) + (word >> u(8)) & u(0x00FF00FF00FF00FF)
    word = word * u(100) + (word >> u(16)) & u(0x0000FFFF0000FFFF)
    return np.int64(word * u(10_000) + (word >> u(32)) & u(0xFFFFFFFF)), count


@kernel(allocates=False)
def parse_rows(
    text: np.ndarray,
    separator: int,
    point: int,
    columns: np.ndarray,
    flaws: np.ndarray,
    prefixes: np.ndarray,
    earlier: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> tuple[int, int, np.int64]:
    """Fill `columns`, (width, rows), from `text`, which ends in a line break.

    A separator of a space stands for any run of blanks. Empty rows and comments are skipped. A
    cell that is no number is NaN and, unless it is empty or a word for "missing", lowers its
    column's entry of `flaws` to its position. Returns a status, the rows and where it stopped.

    `prefixes[row]` gets the start and length of the row's first cells. `earlier` is the text,
    columns and prefixes of a like table. Where a prefix repeats, as coordinates do from frame to
    frame, its numbers are copied instead of parsed.
    """
    width, capacity = columns.shape
    tab = _SPACE if separator == _TAB else _TAB
    other = _TAB if separator == _SPACE else separator
    i, end = np.uint64(0), np.uint64(len(text))
    old_text, old_columns, old_prefixes = earlier
    lead = min(3, (width + 1) // 2)
    rows = column = filled = 0
    while i < end:
        if not column and rows < capacity:
            prefixes[rows, 0], prefixes[rows, 1] = i, 0
            if rows < len(old_prefixes):
                old, length = np.uint64(old_prefixes[rows, 0]), np.uint64(old_prefixes[rows, 1])
                if length and i + length + _WORD <= end and old + length + _WORD <= len(old_text):
                    at = differences = np.uint64(0)
                    while at + _WORD < length:
                        differences |= _word(text, i + at) ^ _word(old_text, old + at)
                        at += _WORD
                    last = _word(text, i + at) ^ _word(old_text, old + at)
                    if not differences | last << _WORD * (at + _WORD - length):
                        for k in range(lead):
                            columns[k, rows] = old_columns[k, rows]
                        filled = column = lead
                        i += length
        while text[i] <= _QUOTE and (text[i] == _SPACE or text[i] == tab or text[i] == _QUOTE):
            i += _STEP
        first = i
        negative = text[i] == _DASH
        i += np.uint64(negative | (text[i] == _PLUS))
        mantissa, power, digits = 0.0, 0, i
        while _0 <= text[i] <= _9:
            mantissa = mantissa * 10 + (text[i] - _0)
            i += _STEP
        if text[i] == point:
            i += _STEP
            digits += _STEP
            if i + _WORD <= end:
                number, count = _leading_digits(_word(text, i))
                mantissa = mantissa * _POWERS[count] + number
                power -= int(np.int64(count))
                i += count
            while _0 <= text[i] <= _9:
                mantissa = mantissa * 10 + (text[i] - _0)
                power -= 1
                i += _STEP
        if i > digits and _D <= text[i] | _LOWER <= _E:
            direction = 1 - 2 * (text[i + _STEP] == _DASH)
            i += _STEP + np.uint64((direction < 0) | (text[i + _STEP] == _PLUS))
            exponent, digits = 0, i
            while _0 <= text[i] <= _9:
                exponent = min(10 * exponent + text[i] - _0, 999)
                i += _STEP
            power += direction * exponent
        scale = _POWERS[np.uint64(min(abs(power), 308))]
        value = (mantissa / scale if power < 0 else mantissa * scale) * (1 - 2 * negative)
        has_room = column < width and rows < capacity
        if text[i] == separator and i > digits and has_room:  # the usual cell
            columns[np.uint64(column), np.uint64(rows)] = value
            filled = column = column + 1
            i += _STEP
            if column == lead:
                prefixes[rows, 1] = i - prefixes[rows, 0]
            continue
        if (text[i] == _LF or text[i] == _CR) and i > digits and has_room and column == width - 1:
            columns[np.uint64(column), np.uint64(rows)] = value
            rows, column, filled = rows + 1, 0, 0
            i += _STEP
            continue
        is_number, letters = i > digits, 0
        is_comment = text[first] == _HASH and not column
        while text[i] != _LF and text[i] != _CR:
            if (text[i] == separator or text[i] == other) and not is_comment:
                break
            if text[i] != _SPACE and text[i] != _TAB and text[i] != _QUOTE:
                letters = min(letters, _UNKNOWN) << 8 | text[i] | _LOWER
            i += _STEP
        empty = i == first or is_comment
        if has_room:
            columns[column, rows] = value if is_number and not letters else np.nan
            known = empty or (is_number and not letters)
            for k in range(len(_MISSING)):
                known |= letters == _MISSING[k]
            if not known:
                flaws[column] = min(flaws[column], np.int64(first))
        column += not (empty and separator == _SPACE)
        filled = filled if empty else column
        if text[i] == _LF or text[i] == _CR:
            if filled and (column < width or filled > width):
                return RAGGED, rows, np.int64(first)
            if filled and rows == capacity:
                return FULL, rows, np.int64(first)
            rows += filled > 0
            column = filled = 0
        i += _STEP
    return DONE, rows, np.int64(i)
