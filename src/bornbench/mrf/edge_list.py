"""Ising and QUBO models as rows of `i j weight`: Gset, COO and qbsolv files."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np

from bornbench.errors import InputError
from bornbench.mrf.model import MAX_VARIABLES, MRF
from bornbench.mrf.text_file import is_number, line_error, not_a_number, numbered_fields

Vartype = Literal["spin", "binary"]

_VARTYPE = re.compile(r"vartype\s*[=:]\s*(\w*)", re.IGNORECASE)
_COMMENT = re.compile(r"\n(?:c\b|%).*", re.IGNORECASE)
_WEIGHT_NAMES = {"w", "weight", "value", "bias", "coupling"}


@dataclass
class _Preamble:
    """What the lines above the first row declare."""

    lines: int = 0
    n: int | None = None
    rows: int | None = None
    base: int | None = None
    vartype: str | None = None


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
            if len(fields) != 3:
                cause = f"a row needs 3 fields, `i j weight`, not {len(fields)}."
                advice = " Numbers must hold no comma." if len(fields) > 3 else ""
                raise line_error(self.path, line, cause + advice)
            for field in fields:
                if not is_number(field):
                    raise line_error(self.path, line, not_a_number(field))
        raise InputError(f"{self.path} is not a list of `i j weight` rows, one to a line.")

    def refuse(self, wrong: np.ndarray, cause: str) -> None:
        if wrong.any():
            rows = numbered_fields(self.text, self.first_line)
            line, fields = next(islice(rows, int(wrong.nonzero()[0][0]), None))
            raise line_error(self.path, line, f"in `{' '.join(fields)}`, {cause}")


def parse_edge_list(
    path: Path, text: str, vartype: Vartype | None, base: int | None, sum_repeats: bool
) -> MRF:
    """P ~ exp(-E), where E sums weight * v_i * v_j over the rows, or weight * v_i if i = j."""
    text = text.replace('"', "").replace("\N{MINUS SIGN}", "-")
    preamble = _read_preamble(path, text)
    if vartype and preamble.vartype and vartype != preamble.vartype:
        raise InputError(f"{path} says it is {preamble.vartype}. Remove graph.vartype={vartype}.")
    vartype_used = vartype or preamble.vartype or ("binary" if _is_qubo(path) else "spin")
    body = _COMMENT.sub("\n", text.split("\n", preamble.lines)[-1])
    separator = ";" if ";" in body.partition("\n")[0].partition("#")[0] else ","
    rows = _Rows(path, body.replace(separator, " "), preamble.lines + 1)
    table = rows.parse()
    if preamble.rows not in (None, len(table)):
        raise InputError(
            f"{path}: the header declares {preamble.rows:,} rows, but {len(table):,} follow. "
            "Correct the header, or check that the file is whole."
        )
    ends, weights = table[:, :2], table[:, 2]
    rows.refuse(~np.isfinite(weights), "the weight must be finite.")
    rows.refuse(ends != np.floor(ends), "i and j must be whole numbers.")
    if base is None:
        base = int(ends.min() > 0) if preamble.base is None else preamble.base
    last = (preamble.n or MAX_VARIABLES) - 1 + base
    rows.refuse((ends < base) | (ends > last), f"i and j must be from {base} to {last:,}.")
    low, high = np.sort(ends.astype(np.int64) - base, axis=1).T
    n = preamble.n or int(high.max()) + 1
    pairs, firsts, slots = np.unique(low * n + high, return_index=True, return_inverse=True)
    if not sum_repeats:
        rows.refuse(
            firsts[slots] != np.arange(len(slots)),
            "the pair is a repeat. List it once, or add repeats up with graph.sum_repeats=true.",
        )
    (low, high), gains = np.divmod(pairs, n), -np.bincount(slots, weights)
    is_field = low == high
    return MRF.from_pairwise(
        np.bincount(low[is_field], gains[is_field], n),
        np.column_stack([low, high])[~is_field],
        gains[~is_field],
        spins=vartype_used == "spin",
    )


def _is_qubo(path: Path) -> bool:
    return ".qubo" in map(str.lower, path.suffixes)


def _read_preamble(path: Path, text: str) -> _Preamble:
    preamble, has_column_names = _Preamble(), False
    for index, match in enumerate(re.finditer("^.*", text, re.MULTILINE)):
        line = match[0].lower()
        fields = re.sub("[,;]", " ", line.partition("#")[0]).split()
        numeric = [is_number(field) for field in fields]
        are_sizes = len(fields) == 2 and all(map(str.isdecimal, fields)) and not has_column_names
        problem = None
        if declared := _VARTYPE.search(line):
            preamble.vartype = declared[1]
            if preamble.vartype not in ("spin", "binary"):
                problem = "vartype must be SPIN or BINARY."
        elif line.startswith("%%matrixmarket"):
            problem = "Matrix Market files are not read. Remove this line and the line of sizes."
        elif fields[:2] == ["p", "qubo"]:
            if len(fields) == 6 and all(map(str.isdecimal, fields[3:])):
                n, nodes, couplers = map(int, fields[3:])
                preamble = _Preamble(n=n, rows=nodes + couplers, base=0, vartype="binary")
            else:
                problem = "expected `p qubo topology variables nodes couplers`."
        elif are_sizes and preamble.n is None:
            preamble.n, preamble.rows = map(int, fields)
        elif not fields or fields[0] == "c" or fields[0].startswith("%"):
            continue
        elif numeric[0] or numeric[1:] == [True, True]:
            preamble.lines = index
            return preamble
        elif len(fields) == 3 and _WEIGHT_NAMES.intersection(fields[:2]):
            problem = "the columns must be in the order `i j weight`."
        else:  # a title, or the columns' names
            has_column_names = len(fields) == 3 and fields[2] in _WEIGHT_NAMES
        if preamble.n is not None and not 1 <= preamble.n <= MAX_VARIABLES:
            problem = f"a model needs 1 to {MAX_VARIABLES:,} variables, not {preamble.n:,}."
        if problem:
            raise line_error(path, index + 1, problem)
    raise InputError(
        f"{path} holds no model. Expected MARKOV or BAYES, or rows of `i j weight` in which "
        "i and j are numbers."
    )
