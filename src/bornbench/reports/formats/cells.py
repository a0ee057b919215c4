"""Cells as people read them. Text, HTML and LaTeX all start from these."""

import math
import re

from bornbench.reports.blocks import PAPER, TOLERANCE, Cell, Published, ReportTable
from bornbench.reports.estimates import Estimate
from bornbench.reports.glossary import meaning
from bornbench.reports.runs import as_number

_MAX_DECIMALS = 6
_NEGLIGIBLE = 1e-9  # a margin this small, relative to its mean, is rounding
_MAX_DIGITS = 12
_LARGEST_SPELT = 1e9  # past it, a rounded number is mostly zeros
_MAX_NAME_COLUMNS = 4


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


def name_columns(table: ReportTable) -> list[str]:
    """The first column, and those after it that it takes to tell the rows apart."""

    def distinct(keys: list[str]) -> int:
        return len({tuple(row.get(key) for key in keys if key != "rank") for row in table.rows})

    names = table.headers[:1]
    for header in table.headers[1:]:
        is_a_name = all(isinstance(cell, str | int | None) for cell in table.column(header))
        if not is_a_name or header == "runs" or len(names) == _MAX_NAME_COLUMNS:
            break
        if names == ["rank"] or distinct([*names, header]) > distinct(names):
            names.append(header)
    return names


def legend(table: ReportTable) -> dict[str, str]:
    """What the table's columns mean, and its ways of writing an interval."""
    by_meaning: dict[str, dict[str, None]] = {}
    for header in table.headers:
        if words := table.legend.get(header.strip()) or meaning(header):
            by_meaning.setdefault(one_line(words), {})[heading(header)] = None
    terms = {", ".join(names): words for words, names in by_meaning.items()}
    texts = " ".join(shown(c) for c in table.cells() if isinstance(c, Estimate | Published))
    marks = {
        "a ± b": ("±", "A mean and the half-width of its 95% interval."),
        "a [b, c]": ("[", "A mean and the ends of its 95% interval."),
    }
    terms |= {term: words for term, (mark, words) in marks.items() if mark in texts}
    if any(isinstance(cell, Published) and cell.differs for cell in table.cells()):
        terms["≠"] = f"It is over {TOLERANCE:.0%} from ours, and outside both intervals."
    return terms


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
    value, low, high = cell.value, cell.low, cell.high
    if low is None or high is None or high - low <= 2 * _NEGLIGIBLE * abs(value):
        return number(value, _digits(value, cell.resolution, 4))
    if cell.is_ratio:
        digits = _digits(value, high - low, 3)
        ends = _rounded(low, digits), _rounded(high, digits)
        between = " to " if "," in "".join(ends) else ", "  # beside the commas of thousands
        return f"{_rounded(value, digits)} [{between.join(ends)}]"
    decimals = 1 - math.floor(math.log10(cell.margin))  # to the margin's second digit
    decimals += cell.margin / 2 < abs(value) < 10 ** (2 - decimals)  # and the mean's third
    if not -_MAX_DECIMALS <= decimals <= _MAX_DECIMALS:
        return f"{_rounded(value, _digits(value, cell.margin, 4))} ± {_rounded(cell.margin, 2)}"
    value, margin = (round(each, decimals) + 0.0 for each in (value, cell.margin))
    return f"{value:,.{max(decimals, 0)}f} ± {margin:,.{max(decimals, 0)}f}"


def _digits(value: float, error: float, least: int) -> int:
    """Enough significant digits to reach the second digit of the error."""
    if not (0 < error < abs(value) < math.inf):
        return least
    needed = math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2
    return max(least, min(needed, _MAX_DIGITS))


def _rounded(value: float, digits: int) -> str:
    text = f"{value:.{digits}g}"
    return number(float(text), max(digits, 4)) if abs(value) < _LARGEST_SPELT else text
