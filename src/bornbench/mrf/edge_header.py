"""What an edge list's name, and the lines above its first row, say about it."""

import re
from dataclasses import dataclass
from pathlib import Path

from bornbench.errors import InputError
from bornbench.mrf.model import MAX_VARIABLES
from bornbench.mrf.text_file import is_number, line_error

_VARTYPES = {"spin": "spin", "ising": "spin", "binary": "binary", "qubo": "binary"}
_DECLARATION = re.compile(r"(vartype|\btype)\s*[=:]\s*(\w*)")
_BINARY_TITLE = re.compile(r"^(?:c\b)?\W*(?:qubo|binary\W*$)", re.MULTILINE)
_BINARY_WORD = re.compile("qubo|binary|boolean")
_SPIN_WORD = re.compile("(?<![a-z])(?:ising|spin)")
_WEIGHT_NAME = re.compile("w|weights?|val(ue)?|bias|coupling|coeff?(icient)?|q|[jqw]_?ij")
_END_NAMES = re.compile(r"i j|u v|col(umn)? row|source target|dst src|from to|(\D+)[01] \2[12]")


@dataclass
class Header:
    lines: int = 0
    text: str = ""
    n: int | None = None
    rows: int | None = None
    base: int | None = None
    vartype: str | None = None
    weight_column: int = 2
    has_column_names: bool = False


def read_header(path: Path, text: str) -> Header:
    header = Header()
    for index, match in enumerate(re.finditer("^.*", text, re.MULTILINE)):
        fields = _split(match[0].lower().partition("#")[0])
        is_comment = not fields or fields[0] == "c" or fields[0].startswith("%")
        are_sizes = len(fields) == 2 and all(map(str.isdecimal, fields))
        if are_sizes and header.n is None and not header.has_column_names:
            header.n, header.rows = map(int, fields)
        elif not is_comment and _is_row(fields):
            header.lines, header.text = index, text[: match.start()].lower()
            return header
        problem = _read_declarations(header, match[0].lower(), fields)
        problem = problem or _read_column_names(header, match[0], is_comment)
        if header.n is not None and not 1 <= header.n <= MAX_VARIABLES:
            problem = f"a model needs 1 to {MAX_VARIABLES:,} variables, not {header.n:,}."
        if problem:
            raise line_error(path, index + 1, problem)
    raise InputError(
        f"{path} holds no model. Expected MARKOV or BAYES, or rows of `i j weight` in which "
        "i and j are numbers."
    )


def choose_vartype(path: Path, header: Header, setting: str | None) -> str:
    """A declaration or the setting decides. Failing those, the name and titles must be clear."""
    if setting and header.vartype and setting != header.vartype:
        raise InputError(f"{path} says it is {header.vartype}. Remove graph.vartype={setting}.")
    if stated := setting or header.vartype:
        return stated
    name = path.name.lower()
    words = f"{name}\n{header.text}"
    if not (binary := _BINARY_WORD.search(words)):
        return "spin"
    spin = _SPIN_WORD.search(words)
    if not spin and ("qubo" in name or _BINARY_TITLE.search(header.text)):
        return "binary"
    mentioned = " and ".join(repr(word[0]) for word in (binary, spin) if word)
    raise InputError(
        f"{path} mentions {mentioned} in its name or header, so its variables could be 0/1 or "
        "spins. Set graph.vartype=binary or graph.vartype=spin."
    )


def _split(line: str) -> list[str]:
    return re.sub("[,;]", " ", line).split()


def _is_row(fields: list[str]) -> bool:
    """A row with a slip in it counts, so that it is refused and not skipped as a title."""
    numeric = [is_number(field) for field in fields]
    return all(numeric[:2]) or (len(fields) == 3 and sum(numeric) == 2)


def _read_declarations(header: Header, line: str, fields: list[str]) -> str | None:
    """Returns what is wrong with the line, if anything."""
    vartype = None
    if line.startswith("%%matrixmarket"):
        return "Matrix Market files are not read. Remove this line and the line of sizes."
    if fields[:2] == ["p", "qubo"]:
        if len(fields) != 6 or not all(map(str.isdecimal, fields[3:])):
            return "expected `p qubo topology variables nodes couplers`."
        header.n, nodes, couplers = map(int, fields[3:])
        header.rows, header.base, vartype = nodes + couplers, 0, "binary"
    elif declared := _DECLARATION.search(line):
        is_whole = not line[declared.end() :].strip(" \t\r,;")  # unlike `type: binary tree`
        if declared[1] == "vartype" or is_whole:
            vartype = _VARTYPES.get(declared[2])
        if declared[1] == "vartype" and not vartype:
            return "vartype must be SPIN or BINARY."
    if vartype and header.vartype not in (None, vartype):
        return f"this says {vartype}, but an earlier line says {header.vartype}. Remove one."
    header.vartype = vartype or header.vartype
    return None


def _read_column_names(header: Header, line: str, is_comment: bool) -> str | None:
    """Returns what is wrong with the line, if anything."""
    typed = _split(line.lstrip("#% \t").partition("#")[0])
    if len(typed) != 3:
        return None
    names = [name.lower() for name in typed]
    weights = [bool(_WEIGHT_NAME.fullmatch(name)) for name in names]
    columns = [
        column
        for column in (2, 0, 1)
        if _END_NAMES.fullmatch(" ".join(sorted(names[:column] + names[column + 1 :])))
        and (weights[column] or names[column] == "j" or not is_comment)
    ]
    if len(columns) > 1 and {"J", "j"} <= set(typed):
        columns = [typed.index("J")]
    elif names[1:] == ["i", "j"] and 0 in columns:
        columns = [0]
    if columns:
        header.weight_column = columns[0]
    elif not is_comment and not weights[2] and (any(weights) or typed[0] == "J"):
        return "name the columns `i`, `j` and `weight`, in any order, or start a title with #."
    header.has_column_names |= not is_comment and (bool(columns) or weights[2])
    return None
