"""Tables for a terminal."""

import textwrap
from collections.abc import Sequence

from bornbench.reports.blocks import Cell, ReportTable
from bornbench.reports.formats.cells import footnotes, heading, is_numeric, one_line, shown

WIDTH = 100
_MAX_MESSAGES = 8
_PLAIN = str.maketrans({"±": "+-", "†": "!", "²": "^2"})


def as_text(table: ReportTable, digits: int = 4) -> str:
    """A table with its title and footnotes."""
    from tabulate import tabulate

    lines = [one_line(table.title)]
    if headers := table.headers:
        rows = [
            [shown(row.get(key), digits).translate(_PLAIN) for key in headers] for row in table.rows
        ]
        sides = ["right" if is_numeric(table, key) else "left" for key in headers]
        names = [heading(key).translate(_PLAIN) for key in headers]
        lines.append(tabulate(rows, names, disable_numparse=True, colalign=sides))
    lines += [textwrap.fill(note, WIDTH, break_on_hyphens=False) for note in footnotes(table)]
    return "\n".join(lines).translate(_PLAIN)


def plain(text: str) -> str:
    """One line, with ASCII for the marks."""
    return one_line(text).translate(_PLAIN)


def messages(title: str, pairs: Sequence[tuple[str, str]], rest: str = "") -> str:
    """The first few, each after its run's name. `rest` says where the others are."""
    lines = [f"  {one_line(name)}: {message}" for name, message in pairs[:_MAX_MESSAGES]]
    if (more := len(pairs) - _MAX_MESSAGES) > 0:
        lines.append(f"  ... and {more} more{rest}.")
    return "\n".join([f"{title}:", *lines]) if lines else ""


def table(title: str, headers: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    """Rows given as lists, as text."""
    return as_text(ReportTable(title, [dict(zip(headers, row, strict=True)) for row in rows]))
