"""Which columns of a table are variables, counts or neither. What it does not say is asked."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bornbench.errors import InputError
from bornbench.formats.samples import (
    SampleKeys,
    SampleTable,
    bits_of_integers,
    bits_of_strings,
    refuse_unpadded,
)
from bornbench.formats.tables import TextTable, is_number, read_table

_ROLES = {
    "count": r"(num|n|shot|sample)?(counts?|occurr?ences?)|multiplicity",
    "weight": r"(num|n)?shots|hits|freq|frequency|n|p",  # counts only beside a bitstring
    "probability": r"(quasi)?(probs?|probability|probabilities)",
    "chain": r"chain(id)?|walker",
    "bookkeeping": r"energy|energies|chainbreakfraction|unnamed0|draw|iter|iteration|sweep|lp"
    r"|log(p|prob|weight)",
    "label": r"(class)?labels?|class|target|category|index|idx|(row|sample|shot|run)?id",
    "aside": r"y|digit|name|row|shot|sample|run|step|seed|time|timestamp|date",  # unless bits
}
_ROLE = re.compile("|".join(f"(?P<{role}>{names})" for role, names in _ROLES.items()))
_BITSTRING = re.compile(r"[01][01 ]+")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]000")
_NAMES = re.compile(r'\w+(?:(?:[,;\t|]|"[ ,;\t]")\w+)+')  # a,b,c or "a" "b" "c", but no sentence
_NUMBERED = re.compile(r"\D+\d+\]?")


def role_of(name: str) -> str | None:
    """What a column or array of this name holds, if the name tells."""
    if name.endswith("__"):  # Stan's
        return "bookkeeping"
    found = _ROLE.fullmatch(re.sub(r"[\W_]", "", name.lower()))
    return found.lastgroup if found else None


def read_text(content: bytes, keys: SampleKeys) -> SampleTable:
    """A text table of states or bitstrings."""
    header = partial(_has_header, keys) if keys.header is None else keys.header
    table = read_table(_with_one_header(content), header, partial(_is_text, keys))
    width = table.cells.shape[1]
    for line in table.preamble:
        cells = re.split(r'[\s,;|:"]+', line)
        if line[0] != "#" and 2 * sum(_is_value(keys, cell) for cell in cells) > len(cells):
            raise InputError(
                f"the row {line[:40]!r} does not have the {width} cells of those below it. "
                "Correct or remove it."
            )
    if table.preamble and not table.header and keys.header is None:
        # NumPy writes its header as a comment, and R gives its row numbers no name.
        last = table.preamble[-1].lstrip("# ")
        names = re.findall(r'\([^()]*,[^()]*\)|[^\s,;|"]+', last)
        is_list = bool(keys.n) and bool(_NAMES.fullmatch(last) or all(x[0] == "(" for x in names))
        names = ["", *names] if len(names) == width - 1 and _is_index(table, 0) else names
        known = sum(_is_name(keys, name) for name in set(names))
        roles = {role_of(name) for name in names} - {None, "aside", "weight"}
        if len(names) == width and (2 * known > width or roles or is_list):
            table = replace(table, header=names)
        elif table.preamble[-1][0] != "#" and 2 * known > max(len(names), width):
            raise InputError(f"it has {len(names)} names above {width} columns. Name each column.")
    return read_columns(table, keys)


def read_columns(table: TextTable, keys: SampleKeys) -> SampleTable:
    """The variables of a table, with its counts and chains."""
    names = table.header or [""] * table.cells.shape[1]
    roles = [None if name.casefold() in keys.labels else role_of(name) for name in names]
    stated = keys.label_columns
    stated = (stated,) if isinstance(stated, int | str) else stated or ()
    aside = {_position(names, each, keys.key("label_columns")) for each in stated}
    count = _position(names, keys.count_column, keys.key("count_column"))
    if count is not None and count in aside:
        raise InputError(f"column {count + 1} is given as both counts and labels.")
    left = [c for c in range(len(names)) if c != count and c not in aside]
    chain = next((c for c in left if roles[c] == "chain" and keys.n), None)
    left = [c for c in left if c != chain and not _is_aside(table, c, roles[c], keys)]
    strings = [c for c in left if _is_bitstrings(table, c, keys, alone=len(left) <= 2)]
    numbered = len(left) <= 2 < (keys.width or 0) and not strings
    if keys.count_column is None:
        count = _counts(table, left, roles, strings or left[:1] * numbered, keys)
    left = [c for c in left if c != count and (count is None or roles[c] != "probability")]
    if not left:
        raise InputError("it has no column of bits or states.")

    if numbered and len(left) == 1:
        refuse_unpadded(outcomes := _whole(table, left[0], keys).tolist())
        found = bits_of_integers(outcomes, keys.width, keys)
    elif strings := [c for c in strings if c in left]:
        found = _registers(table, left, strings, keys)
    else:
        found = _states(table, left, keys)
    if count is not None:
        wrong = ~np.isfinite(counts := table.numbers(count))
        if table.cells[count].dtype.kind == "O":
            wrong |= [bool(_THOUSANDS.fullmatch(str(cell))) for cell in table.cells[count]]
        if wrong.any():
            raise table.error(int(wrong.argmax()), count, "is not a count. Write plain digits.")
        found = replace(found, counts=counts).noting(f"{_title(table, count)} as counts")
    if chain is not None:
        found = replace(found, chains=table.cells[chain].factorize()[0])
        if found.chains.min() < 0:  # type: ignore[union-attr]
            raise table.error(int(table.cells[chain].isna().argmax()), chain, "names no chain.")
    if unread := sorted(set(range(len(names))) - {*left, count, chain}):
        found = found.noting(f"{', '.join(_title(table, c) for c in unread):.300} left out")
    return found


def _with_one_header(content: bytes) -> bytes:
    """pandas writes a sample set's tuple labels down several rows, with no counts in them."""
    found = re.search(rb"[,;\t](?=num_occurrences)", content[: max(0, content.find(b"\n"))])
    if not found:
        return content
    stream, separator, rows, end = io.BytesIO(content), found[0].decode(), list[list[str]](), 0
    for row in csv.reader((line.decode(errors="replace") for line in stream), delimiter=separator):
        if rows:
            cells = dict(zip(rows[0], row, strict=False))
            if not any(row) or cells.get("num_occurrences") != "" or cells.get("energy") != "":
                break
        rows, end = [*rows, row], stream.tell()
    if len(rows) == 1:
        return content
    columns = ([part for part in column if part] for column in zip(*rows, strict=False))
    names = [f"({', '.join(parts)})" if parts[1:] else "".join(parts) for parts in columns]
    csv.writer(header := io.StringIO(), delimiter=separator).writerow(names)
    return header.getvalue().encode() + b"\n" * (len(rows) - 1) + content[end:]


def _is_value(keys: SampleKeys, cell: str) -> bool:
    return is_number(cell) or cell.casefold() in keys.state_names or bool(_BITSTRING.match(cell))


def _is_name(keys: SampleKeys, cell: str) -> bool:
    numbered = cell.isdecimal() and bool(keys.n)
    return numbered or cell.casefold() in keys.labels or bool(_NUMBERED.fullmatch(cell))


def _is_text(keys: SampleKeys, cells: Sequence[str]) -> bool:
    """Bitstrings and the names of states are kept as written."""
    if any(cell.casefold() in keys.state_names and not is_number(cell) for cell in cells):
        return True
    if any(map(_THOUSANDS.fullmatch, cells)) and any(map(str.isdecimal, cells)):
        return True
    strings = [cell for cell in cells if _BITSTRING.fullmatch(cell)]
    padded = any(cell[0] == "0" for cell in strings)
    return 2 * len(strings) > len(cells) and (padded or len(set(map(len, cells))) == 1)


def _has_header(keys: SampleKeys, rows: list[list[str]]) -> bool:
    first, below = rows[0], rows[1:]
    if len(set(first)) < len(first):
        return False
    words = [cell for cell in first if cell and not _is_value(keys, cell)]
    beside = [x for x, cell in zip(first, rows[-1], strict=False) if _is_value(keys, cell)]
    if not below or 2 * len(set(words) & set(beside)) > len(beside) or not first[0]:
        return bool(words) or not first[0]
    if any(role_of(word) for word in set(words) & set(beside)):
        return True
    if not all(cell.isdecimal() and len(cell) < 10 for cell in first):
        return False
    # Numbers are names where they cannot be states: pandas' 0, 1, 2, or a chip's qubits.
    counting = first in ([str(k + start) for k in range(len(first))] for start in (0, 1))
    if any(re.fullmatch("0[01 ]+", cell) for row in below for cell in row):
        return counting and first[0] == "0"
    states = {str(k) for k in range(-1, min(keys.largest, 2**16) + 1)}
    columns = zip(first, *below, strict=False)
    odd = sum(
        name not in states and {re.sub(r"^\+|[.,]0*$", "", x) for x in cells} <= states
        for name, *cells in columns
    )
    if not odd and counting and len(first) > 2 and set(first) <= states:
        key = keys.key("header")
        raise InputError(
            f"its first row, {' '.join(first):.40}, may be names or a draw. "
            f"Set {key}=true or {key}=false."
        )
    return odd >= (1 if counting else 2)


def _position(names: list[str], column: int | str | None, key: str) -> int | None:
    if column is None or str(column).lower() == "none":
        return None
    if isinstance(column, str):
        if len(found := [c for c, x in enumerate(names) if x.lower() == column.lower()]) == 1:
            return found[0]
    elif 1 <= abs(column) <= len(names):
        return column - 1 if column > 0 else len(names) + column
    raise InputError(
        f"{key}={column} does not pick one column. Give a name from the header, or a position "
        f"from 1 to {len(names)} (-1 is the last)."
    )


def _title(table: TextTable, column: int) -> str:
    name = table.header[column] if table.header else ""
    return f"column {column + 1}" + (f" ({name[:30]!r})" if name else "")


def _question(table: TextTable, column: int, keys: SampleKeys, variable: str = "") -> str:
    """Shows the first rows and the override for each meaning. `variable` is the key for that."""
    answers = {"counts": f"count_column={column + 1}", "no data": f"label_columns={column + 1}"}
    answers |= {"a variable": f"{variable}=none"} if variable else {}
    rows = [row if len(row) < 80 else f"{row[:36]} ... {row[-36:]}" for row in table.head]
    keyed = " ".join(f"If it is {what}, set {keys.key(key)}." for what, key in answers.items())
    return "\n  ".join([f"What is {_title(table, column)}? The file starts:", *rows]) + f"\n{keyed}"


def _is_bits(table: TextTable, column: int) -> bool:
    return bool(table.cells[column].isin([-1, 0, 1, False, True]).all())


def _is_index(table: TextTable, column: int) -> bool:
    cells = table.cells[column].to_numpy()
    if cells.dtype.kind not in "iuf" or cells[0] not in (0, 1):
        return False
    return np.array_equal(cells, np.arange(len(cells)) + cells[0])


def _is_bitstrings(table: TextTable, column: int, keys: SampleKeys, alone: bool) -> bool:
    """Beside several other columns, 10 and 11 are numbers, but 01 is not."""
    if table.cells[column].dtype.kind != "O":
        return False
    cells = [str(cell) for cell in table.cells[column].iloc[:60]]
    strings = [x for x in cells if _BITSTRING.fullmatch(x) and x not in keys.state_names]
    plain = (alone and keys.largest < 10) or any(x[0] == "0" or len(x) > 6 for x in strings)
    return 2 * len(strings) > len(cells) and plain


def _is_aside(table: TextTable, column: int, role: str | None, keys: SampleKeys) -> bool:
    """Whether the file says that a column is neither a variable nor counts."""
    if role == "bookkeeping" and (keys.n or "num_occurrences" in (table.header or ())):
        return True
    if role in ("label", "aside", "bookkeeping", "chain") or (
        column == 0 and table.header and not table.header[0]
    ):
        if _is_bitstrings(table, column, keys, alone=True) and not _is_index(table, column):
            return False
        if not _is_bits(table, column) or (role is None and _is_index(table, column)):
            return True
        names = table.header or []
        odd_y = names[column].lower() == "y" and names[column - 1][-1:].isdigit()
        if keys.label_columns is None and (role != "aside" or odd_y):
            raise InputError(_question(table, column, keys, "label_columns"))
        return False
    long = len(table.cells) > keys.largest + 2
    return column == 0 and not table.header and long and _is_index(table, column)


def _counts(
    table: TextTable, left: list[int], roles: list[str | None], outcome: list[int], keys: SampleKeys
) -> int | None:
    """The column that the file itself gives as counts. `outcome` has its bitstrings."""
    names = table.header or [""] * len(roles)
    for role in "count", "probability", *(["weight"] if outcome else []):
        for column in (named := [c for c in left if roles[c] == role]):
            sure = outcome or "occurr" in names[column].lower() or not _is_bits(table, column)
            if len(named) > 1 or not sure or (role == "weight" and _is_serial(table, column)):
                raise InputError(_question(table, column, keys, "count_column"))
            return column
    last = left[-1] if left else 0
    if len(left) > 1 and set(left[:-1]) <= set(outcome) and not names[last].strip("0123456789"):
        cells = table.cells[last]
        if last in outcome and cells.str.startswith("0").any():
            return None  # a register
        repeats = table.cells[left[:-1]].duplicated().any()
        unclear = last in outcome or _is_serial(table, last) or cells.isin([0, 1]).all()
        if repeats or (unclear and not (cells == 1).all()):
            raise InputError(_question(table, last, keys, "count_column"))
        return last
    if not (table.header or outcome or keys.n) and len(head := table.cells.iloc[:1000]) >= 20:
        # Shots that never repeat have counts that look like a constant bit.
        constant = [c for c in left if (head[c] == head[c].iloc[0]).all()]
        ends = constant in (left[:1], left[-1:]) and len(left) > 1
        if ends and (table.cells[constant[0]] == 1).all() and not head.duplicated().any():
            raise InputError(_question(table, constant[0], keys, "count_column"))
    return None


def _is_serial(table: TextTable, column: int) -> bool:
    return len(table.cells) > 3 and _is_index(table, column)


def _refuse(table: TextTable, wrong: np.ndarray, column: int, what: str, keys: SampleKeys) -> None:
    if wrong.any():
        cause = f"is not {what}. {_question(table, column, keys)} Otherwise correct the cell."
        if wrong[0] and not table.header and table.cells[column].dtype.kind == "O":
            cause += f" If the row is names, set {keys.key('header')}=true."
        raise table.error(int(wrong.argmax()), column, cause)


def _whole(table: TextTable, column: int, keys: SampleKeys) -> np.ndarray:
    import pandas as pd

    cells = table.cells[column].to_numpy()
    if cells.dtype.kind in "biu":
        return cells
    if cells.dtype.kind == "O":  # as one wrong cell, or a blank row among true and false, makes it
        text = pd.Series(cells).astype(str).str.strip().str.lower().str.replace(",", ".")
        cells = pd.to_numeric(text.replace({"true": "1", "false": "0"}), errors="coerce").to_numpy()
    wrong = ~(np.abs(cells) < 2**53) | (cells != np.floor(cells))
    _refuse(table, wrong, column, "a bit" if keys.largest == 1 else "a state", keys)
    return cells.astype(np.int8 if np.abs(cells).max() < 128 else np.int64)


def _registers(
    table: TextTable, left: list[int], strings: list[int], keys: SampleKeys
) -> SampleTable:
    parts = []
    for column in left:
        if column in strings:
            parts.append(bits_of_strings(table.cells[column].fillna("").tolist()))
            continue
        cells = _whole(table, column, keys)
        _refuse(table, (cells != 0) & (cells != 1), column, "a bit", keys)
        if keys.label_columns is None and keys.count_column not in ("none", "None"):
            raise InputError(_question(table, column, keys, "label_columns"))
        parts.append(cells[:, None].astype(np.uint8))
    return SampleTable(np.hstack(parts) if len(parts) > 1 else parts[0], indices=True)


def _states(table: TextTable, left: list[int], keys: SampleKeys) -> SampleTable:
    columns, words = [], {}
    for place, column in enumerate(left):
        cells = table.cells[column]
        if cells.dtype.kind in "Ob" and str(cells.iloc[0]).casefold() in keys.state_names:
            codes, names = cells.factorize()
            _refuse(table, codes < 0, column, "a state", keys)
            words[place] = list(map(str, names))
            columns.append(codes.astype(np.min_scalar_type(-len(names))))
        else:
            columns.append(_whole(table, column, keys))
    if keys.largest == 1:
        numbers = {left[k]: each for k, each in enumerate(columns) if k not in words}
        low = 0
        if any(each.min() < 0 for each in numbers.values()):
            votes = (np.sum(each == -1) - np.sum(each == 0) for each in numbers.values())
            low = -1 if sum(votes) > 0 else 0
        for column, each in numbers.items():
            _refuse(table, (each != 1) & (each != low), column, f"{low} or 1", keys)
        columns = [
            x if k in words else x.astype(np.int8, copy=False) for k, x in enumerate(columns)
        ]
    labels = tuple(table.header[c] for c in left) if table.header else None
    return SampleTable(np.array(columns).T, labels=labels, words=words)
