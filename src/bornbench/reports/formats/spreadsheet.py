"""Tables as CSV: every number at full precision, in a column of its own."""

import csv
import io
from collections.abc import Iterable, Sequence

from bornbench.reports.blocks import Cell, Published, ReportTable
from bornbench.reports.estimates import Estimate
from bornbench.reports.runs import as_number


def as_csv(table: ReportTable) -> bytes:
    """With a byte order mark, without which Excel misreads all but ASCII."""
    columns = [
        [header + suffix, *cells]
        for header in table.headers
        for suffix, cells in _parts(table.column(header)).items()
    ]
    content = csv_text(zip(*columns, strict=True))
    return content.encode("ascii" if content.isascii() else "utf-8-sig", "replace")


def csv_text(lines: Iterable[Iterable[Cell]], ending: str = "\r\n") -> str:
    """Rows as CSV, with no cell that a spreadsheet would run."""
    text = io.StringIO()
    csv.writer(text, lineterminator=ending).writerows(map(_inert, line) for line in lines)
    return text.getvalue()


def _parts(cells: Sequence[Cell]) -> dict[str, list[Cell]]:
    """The columns that one column of a table comes to, by the ends of their headers."""
    parts: dict[str, list[Cell]] = {"": [getattr(cell, "value", cell) for cell in cells]}
    means = [cell for cell in cells if isinstance(cell, Estimate)]
    papers = [cell for cell in cells if isinstance(cell, Published)]
    wanted = {
        (" low95", "low"): any(each.low is not None for each in means),
        (" high95", "high"): any(each.high is not None for each in means),
        (" count", "count"): any(each.wanted > 1 for each in means),
        (" of", "wanted"): any(each.count < each.wanted for each in means),
        (" unconverged", "unconverged"): any(each.unconverged for each in means),
        (" margin95", "margin"): any(each.margin for each in papers),
    }
    for (suffix, attribute), is_wanted in wanted.items():
        if is_wanted:
            parts[suffix] = [getattr(cell, attribute, None) for cell in cells]
    return parts


def _inert(cell: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(cell, str) or as_number(cell) is not None:
        return cell
    risky = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    return f"'{cell}" if risky else cell
