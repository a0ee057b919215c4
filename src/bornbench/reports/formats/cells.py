"""Cells as people read them. Text, HTML and LaTeX all start from these."""

import math
import re

from bornbench.reports.blocks import PAPER, Cell, Published, ReportTable
from bornbench.reports.estimates import Estimate
from bornbench.reports.runs import as_number

_MAX_DECIMALS = 6
_NEGLIGIBLE = 1e-9  # a margin this small, relative to its mean, is rounding


def number(value: float, digits: int = 4) -> str:
    """To `digits` significant digits, or whole if it is large."""
    if 10**digits <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"


def shown(cell: Cell, digits: int = 4) -> str:
    """A cell as text, with its interval and marks."""
    if isinstance(cell, Estimate):
        missing = f" ({cell.count} of {cell.wanted})" if cell.count < cell.wanted else ""
        return _with_interval(cell) + ("†" if cell.unconverged else "") + missing
    if isinstance(cell, Published):
        return number(cell.value) + (f" ± {cell.margin:g}" if cell.margin else "")
    return number(cell, digits) if isinstance(cell, int | float) else one_line(cell or "")


def one_line(text: str) -> str:
    """Without control characters, which terminals obey and fonts lack."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", text)


def heading(header: str) -> str:
    """A column's heading as it is printed."""
    return "paper" if header.endswith(PAPER) else one_line(header)


def is_numeric(table: ReportTable, header: str) -> bool:
    """Whether a column holds numbers, and so aligns to the right."""
    cells = [cell for cell in table.column(header) if cell not in (None, "")]
    if any(not isinstance(cell, str) for cell in cells):
        return True
    return all(as_number(str(cell)) is not None for cell in cells)


def footnotes(table: ReportTable) -> list[str]:
    """The table's own, after those that explain the marks in its cells."""
    means = [cell for cell in table.cells() if isinstance(cell, Estimate)]
    marks = {
        "† Includes runs that failed, copied or did not converge.": any(
            each.unconverged for each in means
        ),
        "(k of n): the runs left out failed, did not finish or have no such value.": any(
            each.count < each.wanted for each in means
        ),
    }
    return [*(mark for mark, used in marks.items() if used), *map(one_line, table.notes)]


def _with_interval(cell: Estimate) -> str:
    if cell.low is None or cell.high is None or cell.margin <= _NEGLIGIBLE * abs(cell.value):
        return number(cell.value)
    if cell.is_ratio:
        return f"{_rounded(cell.value, 3)} [{_rounded(cell.low, 3)}, {_rounded(cell.high, 3)}]"
    decimals = 1 - math.floor(math.log10(cell.margin))  # to the margin's second digit
    decimals += cell.margin / 2 < abs(cell.value) < 10 ** (2 - decimals)  # and the mean's third
    if not -_MAX_DECIMALS <= decimals <= _MAX_DECIMALS:
        return f"{_rounded(cell.value, 4)} ± {_rounded(cell.margin, 2)}"
    value, margin = (round(each, decimals) + 0.0 for each in (cell.value, cell.margin))
    return f"{value:,.{max(decimals, 0)}f} ± {margin:,.{max(decimals, 0)}f}"


def _rounded(value: float, digits: int) -> str:
    return number(float(f"{value:.{digits}g}")) if math.isfinite(value) else str(value)
