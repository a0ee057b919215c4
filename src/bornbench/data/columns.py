"""Decide which columns of a table are bits, counts and labels, and refuse where it is unclear."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from bornbench.data.bits import Bits
from bornbench.data.column_names import is_vague
from bornbench.data.column_roles import (
    Column,
    bit_or_count,
    bit_or_label,
    not_a_bit,
    plain_labels,
    stated_roles,
)
from bornbench.data.table import Table
from bornbench.data.tallies import TELLING_ROWS, is_tally
from bornbench.errors import InputError
from bornbench.kernels.cells import BIT, BITSTRING, MINUS_ONE, ONE, ZERO

_NO_TALLY = "is not a bit, and its column is not clearly counts"


class Reading(NamedTuple):
    bits: Bits
    said: list[str]  # what was decided, as clauses
    names: tuple[str, ...] = ()  # of the bit columns
    from_strings: bool = False
    order: str = "left"  # the end of a row, as written, at which variable 0 is
    counted: bool = False  # whether the file gave counts
    chains: np.ndarray | None = None  # each row's, if the file gave them
    width_guessed: bool = False  # from the largest hexadecimal key


def read_columns(
    table: Table,
    count_column: Column | None = None,
    label_columns: Sequence[Column] | Column | None = None,
    *,
    ignored: Collection[int] = (),
    any_states: bool = False,
) -> Reading:
    """None leaves a role to be inferred, and "none" says that no column has it.

    `ignored` columns, from 0, are labels too. With `any_states` rows may hold any whole numbers,
    so counts are known by their name alone.
    """
    if isinstance(label_columns, int | str):
        label_columns = [label_columns]
    count, labels = stated_roles(table, count_column, label_columns)
    labels |= set(ignored)
    labels |= plain_labels(table, labels | {count}, count is not None, label_columns is None)
    left = [c for c in range(len(table.holds)) if c != count and c not in labels]
    if not left:
        raise InputError("it has no rows of bits. They must be 0 and 1, or -1 and 1.")
    odd = [] if any_states else [c for c in left if table.holds[c] & ~np.uint8(BIT)]
    strings = _string_columns(table, left, odd)
    spare = _spare_column(table, left, odd, strings)
    if spare is not None and (count is not None or count_column is not None):
        spare = None
    kept = [c for c in left if c != spare]

    if any_states:
        rows, spins = table.states(kept), False
    elif strings:
        _require_registers(table, kept, strings, label_columns is not None)
        rows, spins = _joined_strings(table, kept, strings, count_column is not None), False
    else:
        rows, spins = _single_bits(table, kept)
    if spare is not None:
        if not is_tally(numbers := table.numbers(spare), rows, bool(strings)):
            raise not_a_bit(table, int(np.argmax(numbers > 1)), spare, _NO_TALLY)
        count = spare
    elif count is None and count_column is None and not (strings or any_states):
        _require_no_column_of_ones(table, kept, rows)

    said = ["-1 as 0 and +1 as 1"] if spins else []
    if count is not None:
        said.append(f"{table.title(count)} as counts")
    if labels:
        titles = [table.title(c) for c in sorted(labels)]
        more = f" and {len(titles) - 10} more" if len(titles) > 10 else ""
        said.append(f"{', '.join(titles[:10])}{more} left out as labels")
    bits = Bits.counted(rows, None if count is None else _counts(table, count))
    names = tuple(table.names[c] for c in kept) if table.names and len(kept) > 1 else ()
    return Reading(bits, said, names, bool(strings), counted=count is not None)


def _string_columns(table: Table, left: list[int], odd: list[int]) -> list[int]:
    """Beside columns of single bits, 10 and 11 are numbers, but 01 is not."""
    if len(left) > 64:
        return []
    if len(left) - len(odd) > 1:
        even = [c for c in odd if table.holds[c] == BITSTRING and _is_even(table, c)]
        return [c for c in even if not table.bitstrings(c)[:, 0].all()]
    strings = [c for c in odd if table.share(c, BITSTRING) >= 0.5]
    if len(strings) == len(left) == 2:  # the counts may happen to be written with 0 and 1 alone
        even = [c for c in strings if _is_even(table, c)]
        return even if len(even) == 1 else strings
    return strings


def _is_even(table: Table, column: int) -> bool:
    try:
        table.bitstrings(column)
    except InputError:
        return False
    return True


def _spare_column(table: Table, left: list[int], odd: list[int], strings: list[int]) -> int | None:
    """The one column, at either end and with no telling name, that may hold counts."""
    others = [c for c in left if c not in strings] if strings else odd
    ends = [c for c in others if c in (left[0], left[-1])]
    ends = [c for c in ends if not table.names or is_vague(table.names[c])]
    whole = [c for c in ends if _are_counts(table.numbers(c), least=1).all()]
    return whole[0] if len(whole) == 1 < len(left) else None


def _are_counts(numbers: np.ndarray, least: int) -> np.ndarray:
    return (numbers >= least) & (numbers == np.floor(numbers)) & np.isfinite(numbers)


def _counts(table: Table, column: int) -> np.ndarray:
    numbers = table.numbers(column)
    if not (good := _are_counts(numbers, least=0)).all():
        cause = "is not a count. Write the number of shots as plain digits."
        raise table.error(int(good.argmin()), column, cause)
    return numbers


def _single_bits(table: Table, kept: list[int]) -> tuple[np.ndarray, bool]:
    """The rows, and whether they were written as spins."""
    whole = kept[-1] - kept[0] + 1 == len(kept)
    kinds = table.kinds[:, kept[0] : kept[-1] + 1] if whole else table.kinds.take(kept, axis=1)
    holds = int(np.bitwise_or.reduce(table.holds[kept]))
    spins = bool(holds & MINUS_ONE)
    if spins and holds & ZERO:
        spins = bool(np.count_nonzero(kinds == MINUS_ONE) > np.count_nonzero(kinds == ZERO))
    allowed = ONE | (MINUS_ONE if spins else ZERO)
    if holds & ~allowed:
        row, at = divmod(int(np.argmax((kinds & allowed) == 0)), len(kept))
        raise not_a_bit(table, row, kept[at], f"is not {-spins} or 1")
    return (kinds == ONE).view(np.uint8), spins


def _require_registers(table: Table, kept: list[int], strings: list[int], sure: bool) -> None:
    """A single bit beside a bitstring is a one-bit register only once the labels are stated."""
    for column in strings:
        if table.holds[column] != BITSTRING:
            table.bitstrings(column)  # its fault is the likelier cause
    for column in kept:
        if column in strings:
            continue
        if (wrong := (table.kinds[:, column] & (ZERO | ONE)) == 0).any():
            raise not_a_bit(table, int(wrong.argmax()), column, "stands beside a bitstring")
        if not sure:
            raise bit_or_label(table, column, "a one-bit register")


def _joined_strings(table: Table, kept: list[int], strings: list[int], sure: bool) -> np.ndarray:
    parts = [
        table.bitstrings(c) if c in strings else (table.kinds[:, [c]] == ONE).view(np.uint8)
        for c in kept
    ]
    if len(parts) > 1 and not sure:
        for column, part in zip(kept, parts, strict=True):
            if part[:, 0].all():
                raise bit_or_count(table, column)
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def _require_no_column_of_ones(table: Table, kept: list[int], rows: np.ndarray) -> None:
    """Shots that never repeat have counts that look like a constant bit."""
    constant = [c for c in kept if table.holds[c] in (ZERO, ONE, MINUS_ONE)]
    if table.names or len(rows) < TELLING_ROWS or constant not in ([kept[0]], [kept[-1]]):
        return
    if table.holds[constant[0]] == ONE and not Bits.counted(rows).has_repeats():
        raise bit_or_count(table, constant[0])
