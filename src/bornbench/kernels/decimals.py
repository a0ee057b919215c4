"""Parse lines of decimal numbers."""

import numpy as np

from bornbench.kernels.jit import kernel

DONE, BAD_CELL, RAGGED, FULL = 0, 1, 2, 3

_TAB, _LF, _CR, _SPACE, _QUOTE, _HASH, _PLUS, _DASH, _0, _9, _D, _E = b'\t\n\r "#+-09de'
_LOWER = 32
_STEP = np.uint64(1)  # unsigned indices spare Numba's check for negative ones
_TEN = np.uint64(10)
_ROOM = np.uint64(10**18)
_POWERS = np.array([float(10**power) for power in range(309)])
_MISSING = np.array(
    [int.from_bytes(word) for word in (b"nan", b"na", b"n/a", b"#n/a", b"inf", b"null")]
)


@kernel()
def parse_rows(
    text: np.ndarray, separator: int, point: int, columns: np.ndarray
) -> tuple[int, int, int]:
    """Fill `columns`, (width, rows), from `text`, which ends in a line break.

    A separator of a space stands for any run of blanks. Empty and missing cells are NaN; empty
    rows and comments are skipped. Returns a status, the number of rows and where it stopped.
    """
    width, capacity = columns.shape
    tab = _SPACE if separator == _TAB else _TAB
    i, end = np.uint64(0), np.uint64(len(text))
    rows = column = filled = 0
    while i < end:
        while text[i] == _SPACE or text[i] == tab or text[i] == _QUOTE:
            i += _STEP
        first = i
        negative = text[i] == _DASH
        i += np.uint64(negative | (text[i] == _PLUS))
        mantissa, power, digits = np.uint64(0), 0, i
        while _0 <= text[i] <= _9:
            if mantissa < _ROOM:
                mantissa = mantissa * _TEN + np.uint64(text[i] - _0)
            else:
                power += 1
            i += _STEP
        if text[i] == point:
            i += _STEP
            digits += _STEP
            while _0 <= text[i] <= _9:
                if mantissa < _ROOM:
                    mantissa = mantissa * _TEN + np.uint64(text[i] - _0)
                    power -= 1
                i += _STEP
        value = np.nan
        if i > digits:
            if _D <= text[i] | _LOWER <= _E:
                direction = 1 - 2 * (text[i + _STEP] == _DASH)
                i += _STEP + np.uint64((direction < 0) | (text[i + _STEP] == _PLUS))
                exponent, digits = 0, i
                while _0 <= text[i] <= _9:
                    exponent = min(10 * exponent + text[i] - _0, 999)
                    i += _STEP
                if i == digits:
                    return BAD_CELL, rows, np.int64(first)
                power += direction * exponent
            scale = _POWERS[min(abs(power), 308)]
            value = mantissa / scale if power < 0 else mantissa * scale
            value *= 1 - 2 * negative
        elif text[first] == _HASH and not column:
            while text[i] != _LF and text[i] != _CR:
                i += _STEP
            first = i
        else:
            word = 0
            while text[i] > _SPACE and text[i] != separator and text[i] != _QUOTE:
                word = min(word, 1 << 40) << 8 | text[i] | _LOWER
                i += _STEP
            known = i == first
            for missing in _MISSING:
                known |= word == missing
            if not known:
                return BAD_CELL, rows, np.int64(first)
        empty = i == first
        if text[i] != separator:
            last = i
            while text[i] == _SPACE or text[i] == tab or text[i] == _QUOTE:
                i += _STEP
            if text[i] != separator and text[i] != _LF and text[i] != _CR:
                if separator != _SPACE or i == last:
                    return BAD_CELL, rows, np.int64(first)
                i -= _STEP
        if column < width and rows < capacity:
            columns[column, rows] = value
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
