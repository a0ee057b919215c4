"""Cut text into a table, and tell what kind of thing each cell holds."""

import numpy as np

from bornbench.kernels.jit import kernel

# Flags, so that OR over a column lists its kinds. A BITSTRING has several digits, all 0 or 1.
ZERO, ONE, MINUS_ONE, NUMBER, BITSTRING, TEXT, EMPTY = 1, 2, 4, 8, 16, 32, 64
BIT = ZERO | ONE | MINUS_ONE
RAGGED, FULL = -1, -2

_TAB, _LF, _CR, _SPACE, _QUOTE, _HASH, _PLUS, _COMMA, _DASH, _POINT, _SLASH = b'\t\n\r "#+,-./'
_0, _1, _9, _A, _Z, _E = b"019AZe"
_LOWER = 32
_STEP = np.uint64(1)  # unsigned indices spare Numba's check for negative ones
_TRUE, _FALSE = int.from_bytes(b"true"), int.from_bytes(b"false")


@kernel()
def _number(text: np.ndarray, first: int, last: int) -> float:
    """NaN unless it is a decimal number, true or false. Whole numbers below 2^53 are exact."""
    word = 0
    for i in range(first, min(last, first + 6)):
        word = word << 8 | text[i] | _LOWER
    if word in (_TRUE, _FALSE):
        return 1.0 if word == _TRUE else 0.0
    sign = -1.0 if text[first] == _DASH else 1.0
    i = first + (text[first] == _DASH or text[first] == _PLUS)
    mantissa, pending, power, digits, fraction = 0.0, 1.0, 0, 0, 0
    zeros = 0  # trailing ones stay out of the mantissa, which they would make inexact
    while i < last and text[i] | _LOWER != _E:
        if _0 <= text[i] <= _9:
            digits, power, zeros, pending = digits + 1, power - fraction, zeros + 1, pending * 10
            if text[i] != _0:
                mantissa, zeros, pending = mantissa * pending + (text[i] - _0), 0, 1.0
        # A comma before three digits may mark thousands.
        elif not fraction and (text[i] == _POINT or (text[i] == _COMMA and last - i != 4)):
            fraction = 1
        else:
            return np.nan
        i += 1
    exponent = 0
    if i < last:
        direction = -1 if text[i + 1] == _DASH else 1
        i += 1 + (text[i + 1] == _DASH or text[i + 1] == _PLUS)
        if not 0 < last - i <= 3:
            return np.nan
        for j in range(i, last):
            if not _0 <= text[j] <= _9:
                return np.nan
            exponent = 10 * exponent + direction * (text[j] - _0)
    return sign * mantissa * 10.0 ** max(power + zeros + exponent, -300) if digits else np.nan


@kernel(inline="always")
def _after_digits(text: np.ndarray, i: int) -> int:
    """Skips 0 and 1, eight at a time."""
    while i + 8 <= len(text):
        word = np.uint64(0)
        for j in range(8):
            word |= np.uint64(text[np.uint64(i + j)]) << np.uint64(8 * j)
        if word | np.uint64(0x0101010101010101) != np.uint64(0x3131313131313131):
            break
        i += 8
    return i


@kernel()
def cut_cells(
    text: np.ndarray,
    i: int,
    separator: int,
    width: int,
    kinds: np.ndarray,
    row_starts: np.ndarray,
    spans: np.ndarray,
    values: np.ndarray,
) -> tuple[int, int, int, int]:
    """Fill `kinds` row by row from `text[i:]`, which ends in a line feed.

    Each cell that is neither a bit nor empty gets the next of `spans` and `values`. A separator
    of a space stands for any run of blanks. Returns a status (0, RAGGED or FULL), the numbers of
    whole rows and of spans, and the number of cells in a ragged row.
    """
    rows = odd = 0
    while i < len(text):
        row_starts[rows] = i
        base, column, filled = rows * width, 0, 0
        # Not a comment: a spreadsheet's #N/A or #REF!.
        if text[i] == _HASH and not (
            _A <= text[i + 1] <= _Z and (_A <= text[i + 2] <= _Z or text[i + 2] == _SLASH)
        ):
            while text[i] != _LF and text[i] != _CR:
                i += 1
        while True:
            ended = False
            while column < width:  # the usual cells: 0, 1 or -1, and perhaps .0
                minus = np.uint64(text[np.uint64(i)] == _DASH)
                at = np.uint64(i) + minus
                if text[at] | 1 != _1:
                    break
                end = at + _STEP
                if text[end] != separator:
                    if text[end] == _POINT and text[end + _STEP] == _0:
                        end += _STEP + _STEP
                    ended = text[end] == _LF or text[end] == _CR
                    if not ended and text[end] != separator:
                        break
                kinds[np.uint64(base + column)] = 1 << ((text[at] & 1) << minus)
                filled = column = column + 1
                i = np.int64(end) + 1  # type: ignore[assignment]
                if ended:
                    break
            if ended:
                break
            while text[i] == _SPACE or (text[i] == _TAB and separator != _TAB):
                i += 1
            first, quoted = i, False
            i = plain = _after_digits(text, i)
            while text[i] != _LF and text[i] != _CR:
                quoted ^= text[i] == _QUOTE and text[first] == _QUOTE
                ends = text[i] == separator or (text[i] == _TAB and separator == _SPACE)
                if ends and not quoted:
                    break
                i += 1
            last = i
            while first < last and (text[last - 1] <= _SPACE or text[last - 1] == _QUOTE):
                last -= 1
            while first < last and (text[first] == _SPACE or text[first] == _QUOTE):
                first += 1
            kind = EMPTY
            if last - first == 1 and text[first] | 1 == _1:
                kind = 1 << (text[first] & 1)
            elif first < last:
                strays = 0
                for j in range(max(first, plain), last):
                    strays += (text[np.uint64(j)] | 1 != _1) & (text[np.uint64(j)] != _SPACE)
                value = _number(text, first, last) if strays or last - first < 17 else np.nan
                if not strays:
                    kind = BITSTRING
                elif value == 0 or abs(value) == 1:
                    kind = ZERO if value == 0 else ONE if value == 1 else MINUS_ONE
                else:
                    kind = TEXT if np.isnan(value) else NUMBER
                if not kind & BIT:
                    if odd == len(values):
                        return FULL, rows, odd, 0
                    spans[2 * odd], spans[2 * odd + 1], values[odd] = first, last, value
                    odd += 1
            if column < width:
                kinds[base + column] = kind
            column += kind != EMPTY or separator != _SPACE
            filled = filled if kind == EMPTY else column
            i += 1
            if text[i - 1] == _LF or text[i - 1] == _CR:
                break
        if filled and (column < width or filled > width):
            return RAGGED, rows, odd, filled
        rows += filled > 0
    return 0, rows, odd, 0
