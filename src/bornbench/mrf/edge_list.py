"""Ising and QUBO models as rows of `i j weight`: Gset, COO and qbsolv files."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np

from bornbench.errors import InputError, counted
from bornbench.mrf.edge_header import Header, choose_vartype, read_header
from bornbench.mrf.model import MAX_LOG_POTENTIAL, MAX_VARIABLES, MRF
from bornbench.mrf.text_file import is_number, line_error, not_a_number, numbered_fields

Vartype = Literal["spin", "binary"]

_COMMENT = re.compile(r"\n(?:c\b|%).*", re.IGNORECASE)


@dataclass(frozen=True)
class _Rows:
    path: Path
    text: str
    first_line: int

    def parse(self) -> np.ndarray:
        try:
            table = np.loadtxt(self.text.split("\n"), ndmin=2)
        except ValueError:
            table = np.empty((0, 0))
        if table.shape[1] == 3:
            return table
        for line, fields in numbered_fields(self.text, self.first_line):
            may_be_title = line == self.first_line and any(map(str.isalpha, fields))
            title = " If this is a title, start it with #." if may_be_title else ""
            if len(fields) != 3:
                cause = f"a row needs 3 fields, `i j weight`, not {len(fields)}."
                advice = " Numbers must hold no comma." if len(fields) > 3 else ""
                raise line_error(self.path, line, cause + (title or advice))
            for field in fields:
                if not is_number(field):
                    raise line_error(self.path, line, not_a_number(field) + title)
        raise InputError(f"{self.path} is not a list of `i j weight` rows, one to a line.")

    def refuse(self, wrong: np.ndarray, cause: str) -> None:
        if wrong.any():
            rows = numbered_fields(self.text, self.first_line)
            line, fields = next(islice(rows, int(wrong.nonzero()[0][0]), None))
            raise line_error(self.path, line, f"in `{' '.join(fields)}`, {cause}")


def parse_edge_list(
    path: Path, text: str, vartype: Vartype | None, base: int | None, sum_repeats: bool, beta: float
) -> tuple[MRF, str]:
    """The model, and what it was read as.

    P ~ exp(-beta E), where E sums weight * v_i * v_j over the rows, or weight * v_i if i = j.
    """
    text = text.replace('"', "").replace("\N{MINUS SIGN}", "-")
    header = read_header(path, text)
    spins = choose_vartype(path, header, vartype) == "spin"
    body = _COMMENT.sub("\n", text.split("\n", header.lines)[-1])
    separator = ";" if ";" in body.partition("\n")[0].partition("#")[0] else ","
    rows = _Rows(path, body.replace(separator, " "), header.lines + 1)
    table = rows.parse()
    if header.rows not in (None, len(table)):
        raise InputError(
            f"{path}: the header declares {header.rows:,} rows, but {len(table):,} follow. "
            "Correct the header, or check that the file is whole."
        )
    _refuse_possible_sizes(rows, table, header)
    ends, weights = np.delete(table, header.weight_column, axis=1), table[:, header.weight_column]
    rows.refuse(~np.isfinite(weights), "the weight must be finite.")
    rows.refuse(
        np.abs(weights) > (MAX_LOG_POTENTIAL / beta if beta else np.inf),
        f"beta times the weight is past {MAX_LOG_POTENTIAL:.0e} in size, so rounding would hide "
        "the other terms. Lower graph.beta or the weight.",
    )
    rows.refuse(ends != np.floor(ends), "i and j must be whole numbers.")
    if base is None:
        base = int(ends.min() > 0) if header.base is None else header.base
    last = (header.n or MAX_VARIABLES) - 1 + base
    rows.refuse((ends < base) | (ends > last), f"i and j must be from {base} to {last:,}.")
    low, high = np.sort(ends.astype(np.int64) - base, axis=1).T
    n = header.n or int(high.max()) + 1
    pairs, firsts, slots = np.unique(low * n + high, return_index=True, return_inverse=True)
    if not sum_repeats:
        rows.refuse(
            firsts[slots] != np.arange(len(slots)),
            "the pair is a repeat. List it once, or add repeats up with graph.sum_repeats=true.",
        )
    (low, high), gains = np.divmod(pairs, n), -np.bincount(slots, beta * weights)
    is_field = low == high
    model = MRF.from_pairwise(
        np.bincount(low[is_field], gains[is_field], n),
        np.column_stack([low, high])[~is_field],
        gains[~is_field],
        spins=spins,
    )
    return model, (
        f"{'an Ising model (spins' if spins else 'a QUBO (binary'}, numbered from {base}) with "
        f"{counted(n, 'variable')}, {counted(int((~is_field).sum()), 'coupling')} and "
        f"{counted(int(is_field.sum()), 'field')}"
    )


def _refuse_possible_sizes(rows: _Rows, table: np.ndarray, header: Header) -> None:
    """A sparse matrix is often saved under `n n entries`, which also reads as a field."""
    n, columns, entries = table[0]
    if header.n or header.has_column_names or not (n == columns and entries == len(table) - 1 > 0):
        return
    line, fields = next(numbered_fields(rows.text, rows.first_line))
    if n >= table[1:, :2].max() and all(map(str.isdecimal, fields)):
        raise line_error(
            rows.path,
            line,
            f"`{' '.join(fields)}` could be the matrix's sizes or a field. Write sizes as "
            f"`{fields[0]} {fields[2]}`, or a field as `{' '.join(fields)}.0`.",
        )
