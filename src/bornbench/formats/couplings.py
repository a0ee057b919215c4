"""Ising and QUBO models as tables: rows of `i j weight`, or a square matrix."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bornbench.errors import InputError
from bornbench.formats.quadratic import Quadratic, Vartype
from bornbench.formats.tables import TextTable, is_number, read_table

MAX_DECLARED = 10_000_000
_MATRICES = "full_matrix", "half_matrix"
_VARTYPES: dict[str, Vartype] = {
    "spin": "spin",
    "ising": "spin",
    "binary": "binary",
    "qubo": "binary",
}
_FIRST_NUMBERS = re.compile(rb'^[ \t"]*[-+.\d]+[ \t,;|"]+[-+.\d].*', re.MULTILINE)
_SIZES = re.compile(rb'[\s"]*(\d{1,18})[ \t,;|"]+(\d{1,18})[\s,;|"]*(\s#.*)?')
_QBSOLV = re.compile(rb"^ *p\s+qubo\s+\S+\s+(\d{1,18})\s+(\d{1,18})\s+(\d{1,18})\b.*", re.M | re.I)
_DECLARATION = re.compile(r"(vartype|^\W*type|^\W*offset|^\W*scale)\s*[=:]\s*(.*)", re.IGNORECASE)
_NEXT_DECLARATION = re.compile(r"([=:] *[-+.,\w]*\w)[ ,;]+(?=(vartype|offset|scale) *[=:])", re.I)
_OFFSET = re.compile(r'offset[\s=:,;|"]+[-+.]*\d', re.IGNORECASE)
_NETWORKX = re.compile(rb"\{'weight': (?:np\.\w+\()?([^,(){}\s]+)\)?\}")
_WEIGHT = re.compile("w|weights?|val(ue)?|bias|coupling|coeff?(icient)?|[jq]|[jqw]_?ij")
_ENDS = re.compile(r"i j|u v|col(umn)? row|source target|dst src|from to|(\D+)[01] \2[12]")
_INDEX = re.compile("|id|index|unnamed: 0")
_DECIMAL = r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?"


@dataclass(frozen=True)
class CouplingsReader:
    """Settles what a table does not say. The settings are those of `bornbench.mrf.ModelFile`."""

    format: str | None
    vartype: Vartype | None
    base: int | None
    sum_repeats: bool

    def read_text(self, content: bytes) -> Quadratic:
        """An edge list or a matrix, under any titles and declarations."""
        if content[:14].lower() == b"%%matrixmarket":
            raise InputError("Matrix Market files are not read. Save rows of `i j weight`.")
        content = content if b"\n" in content else content.replace(b"\r", b"\n")
        content = _NETWORKX.sub(rb"\1", content).replace(b"\n%", b"\n#%")
        content = b"#" + content if content.startswith(b"%") else content
        n = rows = None
        declared: dict[str, Any] = {}
        comments = re.findall(rb"\n[ \t]*#(.*)", content)
        if line := _QBSOLV.search(content, 0, 2**16):
            comments += re.findall(rb"(?im)^ *c\b(.*)", content)
            content = re.sub(rb"(?im)^ *[cp]\b.*", b"#", content)
            n, rows, declared = int(line[1]), int(line[2]) + int(line[3]), {"vartype": "binary"}
        elif self.format not in _MATRICES:
            first = _FIRST_NUMBERS.search(content, 0, 2**16)
            if first and (sizes := _sizes(first)):
                content = content[: first.start()] + content[first.end() :]
                n, rows = int(sizes[1]), int(sizes[2])
        table = _with_row_names(read_table(content, as_text=_are_names))
        remarks = [each.decode(errors="replace").strip() for each in comments]
        _read_declarations([*table.preamble, *remarks], declared)
        stated = declared.get("vartype")
        if stated and self.vartype not in (None, stated):
            raise InputError(f"it says it is {stated}. Remove graph.vartype={self.vartype}.")
        vartype = stated or self.vartype
        _refuse_rows_above(table)
        is_coo = stated and not self.format and table.cells.shape[1] == 3  # dimod's own header
        if n is None and not is_coo and (square := self._square(table)):
            model = self.read_matrix(*square, table.head, vartype)
        else:
            model = self._edge_list(table, vartype, n, rows, bool(stated), bool(line))
        return model._replace(offset=declared.get("offset", 0.0)).scaled(declared.get("scale", 1.0))

    def read_matrix(
        self,
        matrix: np.ndarray,
        labels: Sequence[Hashable] | None,
        head: Sequence[str],
        vartype: Vartype | None,
    ) -> Quadratic:
        """Its diagonal holds the fields. `head` is shown if there is a question."""
        if matrix.ndim != 2 or len(set(matrix.shape)) > 1 or matrix.dtype.kind not in "biuf":
            raise InputError(f"it is {matrix.dtype} of shape {matrix.shape}, not a square matrix.")
        if not np.isfinite(matrix).all():
            raise InputError("the matrix has an empty, infinite or NaN entry. Write 0 for none.")
        if self.format not in (None, *_MATRICES):
            raise InputError(f"it is a matrix. Set graph.format={' or '.join(_MATRICES)}.")
        is_triangular = _is_triangular(matrix)
        # For spins, a diagonal is a constant to some programs and the fields to others.
        is_clear = is_triangular and (vartype == "binary" or not matrix.diagonal().any())
        formats = {
            "full_matrix": "every entry is a term, so J[i, j] and J[j, i] add up",
            "half_matrix": "each pair counts once (in both, the diagonal holds the fields)",
        }
        vartype = _settled(head, vartype, {} if self.format or is_clear else formats)
        if self.format == "half_matrix" and not is_triangular:
            if not _is_symmetric(matrix):
                raise InputError("the matrix is not symmetric. Set graph.format=full_matrix.")
            matrix = np.triu(matrix)
        ends = np.argwhere(matrix)
        weights = matrix[tuple(ends.T)].astype(float)
        return Quadratic(labels or range(len(matrix)), ends, weights, vartype)

    def _square(self, table: TextTable) -> tuple[np.ndarray, list[Hashable] | None] | None:
        """The table as a matrix and its labels, if it is one, with or without pandas's index."""
        cells, names = table.cells, table.header
        height, width = cells.shape
        if self.format not in (None, *_MATRICES) or abs(height - width) > 1:
            if self.format in _MATRICES:
                raise InputError(f"it has {height:,} rows of {width:,}, and a matrix is square.")
            return None
        index = [str(_label(cell)) for cell in cells[0]]
        has_index = bool(names) and (names or [])[1:] == index
        titles = [names or [], *(_words(line.lstrip("#%")) for line in table.preamble)]
        is_named_list = width <= 4 and any(map(_has_ends, titles))
        is_numbered = bool(names and not names[0] and width == height + 1 > 2) and _is_serial(index)
        is_numbered = is_numbered and not (is_named_list or any(map(is_number, names or ())))
        skipped = has_index or is_numbered
        is_list = width < 3 or is_named_list or cells[0].dtype.kind not in "biuf"
        is_list = is_list or (width == 4 and is_numbered and cells[1].dtype.kind not in "biuf")
        if is_list and not (self.format or has_index):
            return None
        matrix = np.column_stack([table.numbers(k) for k in range(skipped, width)])
        labels = list(map(_label, names[skipped:])) if names else None
        if not names and np.isnan(matrix[0, 0]) and np.array_equal(matrix[0, 1:], matrix[1:, 0]):
            return matrix[1:, 1:], list(map(_label, matrix[0, 1:]))
        width = matrix.shape[1]
        if not names and (width > 3 or self.format) and (matrix[0] == np.arange(width)).all():
            if height > width:
                matrix = matrix[1:]
            elif "." in "".join(table.head[1:]) and "." not in table.head[0]:
                raise InputError(
                    f"`{table.head[0][:60]}` could be names, above a matrix that lacks a row. "
                    "Check that the file is whole. If it is a row, write its 0 as 0.0."
                )
        if self.format or has_index:
            return matrix, labels
        if len(matrix) != width:
            return None
        are_ends = (matrix[:, :2] == np.abs(np.floor(matrix[:, :2]))).all()
        is_list = width == 3 and are_ends and not (_is_symmetric(matrix) or _is_triangular(matrix))
        if width == 3 and are_ends and not is_list:
            formats = {
                "edge_list": "rows of `i j weight`",
                "full_matrix": "a matrix in which every entry is a term",
                "half_matrix": "a matrix in which each pair counts once",
            }
            _settled(table.head, self.vartype, formats)
        return None if is_list else (matrix, labels)

    def _edge_list(
        self,
        table: TextTable,
        vartype: Vartype | None,
        n: int | None,
        rows: int | None,
        is_declared: bool,
        is_qbsolv: bool,
    ) -> Quadratic:
        *columns, column = _columns(table)
        weights = table.numbers(column).astype(float)
        _refuse(table, ~np.isfinite(weights), column, "is no finite weight. Write `i j weight`.")
        if rows not in (None, len(weights)):
            raise InputError(
                f"the header declares {rows:,} rows, but {len(weights):,} follow. Correct the "
                "header, or check that the file is whole."
            )
        labels, ends = self._variables(table, columns, n, is_qbsolv)
        is_field = ends[:, 0] == ends[:, 1]
        if n is None and not table.header:
            _refuse_possible_sizes(table)
            if _words(table.head[0]) == ["0", "1", "2"] and not is_declared:
                raise InputError(
                    f"`{table.head[0]}` could be pandas's names for the columns or a coupling. "
                    "Write names as `i,j,weight`, or the weight as 2.0."
                )
        if not self.sum_repeats:
            codes = ends.min(axis=1) * len(labels) + ends.max(axis=1)
            repeats = np.ones(len(codes), bool)
            repeats[np.unique(codes, return_index=True)[1]] = False
            cause = "begins a repeat of a pair. List it once, or set graph.sum_repeats=true."
            _refuse(table, repeats, columns[0], cause)
        formats = {}
        if self.format == "biq_mac":
            if vartype == "spin" or not (vartype or is_field.any()):
                raise InputError(
                    "graph.format=biq_mac is for QUBOs. Read a max-cut graph with graph.format=gset"
                    ", or add graph.vartype=binary if this is a QUBO with no diagonal."
                )
            vartype, weights = "binary", np.where(is_field, weights, 2 * weights)
        elif self.format == "gset" or (n and not is_field.any()):
            vartype = vartype or "spin"
        elif n and not (self.format or is_declared or vartype == "spin"):
            formats = {
                "biq_mac": "it is Biq Mac's QUBO, whose pairs count twice (no vartype is needed)",
                "edge_list": "each row counts once",
            }
        return Quadratic(labels, ends, weights, _settled(table.head, vartype, formats))

    def _variables(
        self, table: TextTable, columns: list[int], n: int | None, is_qbsolv: bool
    ) -> tuple[Sequence[Hashable], np.ndarray]:
        """The labels, and each row's two positions among them."""
        cells = table.cells[columns]
        for column in columns:
            _refuse(table, cells[column].isna().to_numpy(), column, "names no variable.")
        if n is None and not any(is_number(str(cell)) for cell in cells.head(9).to_numpy().flat):
            names, ends = np.unique(cells.map(str).map(str.strip).to_numpy(), return_inverse=True)
            above = [*table.preamble, " ".join(table.header or ())]
            for line in (line for line in above if _words(line)[:1] and _words(line)[0] in names):
                if not _has_ends(_words(line)):
                    raise InputError(f"`{line[:60]}` is not `i j weight`. Start a title with #.")
            return names.tolist(), ends.reshape(-1, 2)
        numbers = np.column_stack([table.numbers(column) for column in columns]).astype(float)
        base = int(n is not None and numbers.min() > 0) if self.base is None else self.base
        base = 0 if is_qbsolv and self.base is None else base
        if n is not None and not 1 <= n <= MAX_DECLARED:
            raise InputError(f"a model needs 1 to {MAX_DECLARED:,} variables, not {n:,}.")
        last = base + n - 1 if n else 10**15
        for column, values in zip(columns, numbers.T, strict=True):
            wrong = (values != np.floor(values)) | (values < base) | (values > last)
            _refuse(table, wrong, column, f"must be a whole number from {base} to {last:,}.")
        if n and not is_qbsolv:  # qbsolv's first number only bounds the labels
            return range(base, base + n), numbers.astype(np.int64) - base
        labels, ends = np.unique(numbers.astype(np.int64), return_inverse=True)
        return labels.tolist(), ends.reshape(-1, 2)


def _are_names(cells: Sequence[str]) -> bool:
    """Among names, NA and None are names too."""
    return len(set(cells)) > 1 and not any(map(is_number, cells))


def _is_serial(cells: Sequence[object]) -> bool:
    return all(str(cell) == str(k + (str(cells[0]) == "1")) for k, cell in enumerate(cells))


def _with_row_names(table: TextTable) -> TextTable:
    """R's write.table quotes the numbers of the rows, and gives them no name."""
    if table.header or not table.preamble or not table.head[0].startswith('"1"'):
        return table
    names = _words(table.preamble[-1])
    if len(names) + 1 != table.cells.shape[1] or table.head[0].rstrip().endswith('"'):
        return table
    return replace(table, header=["", *names]) if _is_serial(table.cells[0].tolist()) else table


def _sizes(line: re.Match[bytes]) -> re.Match[bytes] | None:
    """`n m`, unless names of columns stand above: then it is a row that lacks its weight."""
    above = line.string[: line.start()].decode().splitlines()
    if any(_has_ends(_words(each)) for each in above if not each.startswith("#")):
        return None
    return _SIZES.fullmatch(line[0])


def _settled(head: Sequence[str], vartype: Vartype | None, formats: dict[str, str]) -> Vartype:
    """The vartype, or one question about all that is still open."""
    if vartype and not formats:
        return vartype
    choices = [[f"graph.format={name} if {meaning}" for name, meaning in formats.items()]]
    if not vartype:
        choices.append(["graph.vartype=spin for -1 and +1", "graph.vartype=binary for 0 and 1"])
    lines = ["it does not say what its numbers mean. Its first rows are:"]
    lines += [f"    {row[:80]}" for row in head]
    for options in filter(None, choices):
        lines += ["Add one of:", *(f"    {option}" for option in options)]
    raise InputError("\n".join(lines))


def _read_declarations(lines: list[str], declared: dict[str, Any]) -> None:
    for line in lines:
        parted = _NEXT_DECLARATION.sub(r"\1\n", line) if _DECLARATION.search(line) else line
        for part in parted.split("\n"):
            _read_declaration(part, declared)


def _read_declaration(line: str, declared: dict[str, Any]) -> None:
    found = _DECLARATION.search(line)
    if _OFFSET.search(line) and not (found and "offset" in found[1].lower()):
        raise InputError(
            f"`{line[:60]}` may declare an offset. Write `# offset=NUMBER`, or reword the line."
        )
    if found:
        key, text = re.sub(r"\W", "", found[1].lower()), found[2].lower().strip(' \t,;"')
        value: Any = float(text.replace(",", ".")) if re.fullmatch(_DECIMAL, text) else None
        if key.endswith("type"):
            value = _VARTYPES.get(re.split(r"\W", text)[0] if key == "vartype" else text)
        if value is None and key != "type":
            wanted = "SPIN or BINARY" if key == "vartype" else "a number"
            raise InputError(f"in `{found.string[:60]}`, {key} must be {wanted}.")
        key = "vartype" if key == "type" else key
        if value is not None and declared.setdefault(key, value) != value:
            raise InputError(f"`{found.string[:60]}` goes against an earlier line. Remove one.")


def _columns(table: TextTable) -> list[int]:
    """The two ends, and then the weight. Names may also stand in a comment, as NumPy writes."""
    names = table.header or [""] * table.cells.shape[1]
    kept = [k for k, name in enumerate(names) if not (table.header and _is_index(name, k, names))]
    if len(kept) != 3:
        lack = "it has no weights" if len(kept) < 3 else f"it has {len(kept)} columns"
        raise InputError(
            f"{lack}. Give rows of `i j weight`, or a square matrix with graph.format="
            f"{' or '.join(_MATRICES)}. Its first row is `{table.head[0][:80]}`."
        )
    titles = [_words(line.lstrip("#%")) for line in table.preamble]
    for typed in [[names[k] for k in kept], *(words for words in titles[::-1] if len(words) == 3)]:
        lower = [name.lower() for name in typed]
        fits = [
            k for k in (2, 0, 1) if _ENDS.fullmatch(" ".join(sorted(lower[:k] + lower[k + 1 :])))
        ]
        weights = [k for k in fits if k == 2 or _WEIGHT.fullmatch(lower[k])]
        if len(weights) > 1:  # two columns are called j
            weights = [
                typed.index("J") if {"J", "j"} <= set(typed) else 2 * (lower[1:] != ["i", "j"])
            ]
        if weights:
            return [*(each for each in kept if each != kept[weights[0]]), kept[weights[0]]]
        is_header = bool(table.header) and typed == [names[k] for k in kept]
        named = [bool(_WEIGHT.fullmatch(name)) for name in lower]
        if is_header and (fits or (any(named) and not named[2])):
            raise InputError("it has no weights by name. Call the columns `i`, `j` and `weight`.")
    return kept


def _is_index(name: str, column: int, names: list[str]) -> bool:
    return bool(_INDEX.fullmatch(name.lower())) and (column == 0 or len(names) > 3 or bool(name))


def _has_ends(names: Sequence[str]) -> bool:
    lower = [name.lower() for name in names]
    lower = lower[1:] if len(lower) == 4 and not lower[0] else lower
    if len(lower) > 4 or all(name[-1:].isdigit() for name in lower):  # x0, x1, x2 are variables
        return False
    return any(_ENDS.fullmatch(f"{one} {other}") for one in lower for other in lower)


def _refuse_rows_above(table: TextTable) -> None:
    """A row with a slip in it must not pass for a title."""
    for line in [*table.preamble, " ".join(table.header or ())]:
        numeric = list(map(is_number, _words(line)))
        if numeric[:2] == [True, True] and line != " ".join((table.header or [""])[1:]):
            raise InputError(f"`{line[:60]}` is not like the rows below. Start a title with #.")


def _refuse_possible_sizes(table: TextTable) -> None:
    """A sparse matrix is often saved under `n n entries`, which also reads as a field."""
    n, columns, entries = (*_words(table.head[0]), "", "")[:3]
    fits = n == columns and n.isdecimal() and entries == str(len(table.cells) - 1) != "0"
    if fits and int(n) >= max(table.numbers(0).max(), table.numbers(1).max()):
        raise InputError(
            f"`{n} {n} {entries}` could be the matrix's sizes or a field. Write sizes as "
            f"`{n} {entries}`, or a field as `{n} {n} {entries}.0`."
        )


def _refuse(table: TextTable, wrong: np.ndarray, column: int, cause: str) -> None:
    if wrong.any():
        raise table.error(int(wrong.argmax()), column, cause)


def _words(line: str) -> list[str]:
    return re.findall(r'[^\s,;|"]+', line)


def _label(cell: object) -> Hashable:
    text = str(cell).strip()
    return int(text.partition(".")[0]) if re.fullmatch(r"[0-9]{1,18}(\.0)?", text) else text


def _is_symmetric(matrix: np.ndarray) -> bool:
    return np.allclose(matrix, matrix.T, rtol=1e-6, atol=0)


def _is_triangular(matrix: np.ndarray) -> bool:
    return not (np.tril(matrix, -1).any() and np.triu(matrix, 1).any())
