"""The roles that a column has by the user's word, by its name or by its text."""

import re
from collections.abc import Sequence

import numpy as np

from bornbench.data.column_names import role_of
from bornbench.data.setting_names import full_key
from bornbench.data.table import Table
from bornbench.data.tallies import is_serial
from bornbench.errors import InputError
from bornbench.kernels.cells import BIT, BITSTRING, EMPTY, TEXT, ZERO

Column = int | str

# Text that may be data in a spelling that we do not read, and so cannot pass for a label.
_UNREAD_DATA = re.compile(
    r"[-+]?[\d.,'\s]*%?|0[xb][\da-f]+|[\[(][-+01.,\s]*[\])]?|[ynft]|yes|no|on|off|up|down"
    r"|wahr|falsch|vrai|faux|nan?|#?n/a|null|\?+",
    re.IGNORECASE,
)


def is_none(column: Column | None) -> bool:
    return str(column).lower() == "none" and column is not None


def _position(table: Table, column: Column, key: str) -> int:
    width = len(table.holds)
    if isinstance(column, str):
        found = [c for c, name in enumerate(table.names) if name.lower() == column.lower()]
        if len(found) == 1:
            return found[0]
    elif 1 <= abs(column) <= width:
        return column - 1 if column > 0 else width + column
    raise InputError(
        f"{full_key(key)}={column} does not pick one column. Give a name from the header, or a "
        f"position from 1 to {width} (-1 is the last)."
    )


def stated_roles(
    table: Table, count_column: Column | None, label_columns: Sequence[Column] | None
) -> tuple[int | None, set[int]]:
    labels = {_position(table, c, "label_columns") for c in label_columns or () if not is_none(c)}
    if is_none(count_column):
        return None, labels
    if count_column is not None:
        count = _position(table, count_column, "count_column")
        if count in labels:
            raise InputError(f"{table.title(count)} is given as both counts and labels.")
        return count, labels
    roles = {c: role_of(name) or "" for c, name in enumerate(table.names) if c not in labels}
    named = [c for c, role in roles.items() if role == "count"]
    likely = [c for c, role in roles.items() if role == "likely count"]
    if len(named := named or likely) > 1:
        raise InputError(
            f"{' and '.join(map(table.title, named))} may each be the counts. Choose with "
            f"{full_key('count_column')}, and list the rest in {full_key('label_columns')}."
        )
    if named and named == likely and not table.holds[named[0]] & ~np.uint8(BIT):
        raise bit_or_count(table, named[0])
    if named and named == likely and is_serial(table.numbers(named[0])):
        raise not_a_bit(table, 0, named[0], "starts a column that is not clearly counts")
    return (named[0] if named else None), labels


def plain_labels(table: Table, taken: set[int | None], counted: bool, by_name: bool) -> set[int]:
    """The columns that can only be labels: by their name, by their text, or as the index."""
    labels, at_ends_only, rows = set(), [], len(table.kinds)
    for column, holds in enumerate(table.holds.tolist()):
        name = table.names[column] if table.names else None
        role = role_of(name) if name else None
        if column in taken:
            continue
        if role == "label":
            is_label = by_name or bool(holds & ~BIT)
        elif column == 0 and name == "" and holds != BITSTRING:
            is_label = bool(holds & ~BIT) or (by_name and _is_index_of_bits(table))
        elif not holds & ~BIT:
            if by_name and name and name.lower() == "y" and _is_alone_of_its_kind(table, column):
                raise bit_or_label(table, column)
            is_label = False
        elif role == "likely label" or (role == "probability" and counted):
            is_label = table.share(column, BITSTRING) < 0.9 and (
                table.share(column, BIT) < 0.5 or _is_index(table, column)
            )
        elif holds == EMPTY:
            is_label = not name and not (table.holds[:column] != EMPTY).any()
        elif not holds & ~(TEXT | EMPTY):
            row = int(np.argmax(table.kinds[:, column] == TEXT))
            is_label = not _UNREAD_DATA.fullmatch(table.cell(row, column))
        else:
            is_label = column == 0 and rows > 3 and _is_index(table, column)
        if is_label:
            labels.add(column)
            if not holds & ~BIT or role not in ("label", "likely label", "probability"):
                at_ends_only.append(column)
    plain = np.flatnonzero((table.holds & ~np.uint8(BIT | BITSTRING)) == 0).tolist()
    bits = [c for c in plain if c not in labels and c not in taken]
    for column in at_ends_only:
        if bits and bits[0] < column < bits[-1]:
            if not table.holds[column] & ~np.uint8(BIT):
                raise bit_or_label(table, column)
            raise not_a_bit(table, 0, column, "is text between columns of bits")
    return labels


def _is_index_of_bits(table: Table) -> bool:
    """For a nameless first column of 0 and 1. pandas' value_counts leaves out the name 0."""
    if table.names[1:2] == ("1",):
        return False
    if _is_index(table, 0):
        return True
    if table.holds[0] == ZERO:  # as in frames of one row each, joined
        raise bit_or_label(table, 0)
    return False


def _is_index(table: Table, column: int) -> bool:
    numbers = table.numbers(column)
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _is_alone_of_its_kind(table: Table, column: int) -> bool:
    """As y is among x0, x1, ..., but not among x and z."""
    return column in (0, len(table.names) - 1) and table.names[column - 1][-1:].isdigit()


def not_a_bit(table: Table, row: int, column: int, cause: str) -> InputError:
    advice = (
        f"set {full_key('count_column')}={column + 1} or {full_key('label_columns')}={column + 1}"
    )
    if row == 0 and not table.names and table.text is not None:
        advice += f"; if the row is a header, set {full_key('header')}=true"
    return table.error(row, column, f"{cause}. Correct it or, if the column is not bits, {advice}.")


def bit_or_count(table: Table, column: int) -> InputError:
    return InputError(
        f"{table.title(column)} may hold bits or counts. "
        f"Set {full_key('count_column')}={column + 1}, or {full_key('count_column')}=none."
    )


def bit_or_label(table: Table, column: int, bit: str = "a bit") -> InputError:
    return InputError(
        f"{table.title(column)} may be {bit} or a label. "
        f"Set {full_key('label_columns')}={column + 1}, or {full_key('label_columns')}=none."
    )
