"""The papers' own figures, set beside ours. Nothing here changes one of ours."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from bornbench.reports.blocks import PAPER, TOLERANCE, Cell, Published, ReportTable, Row
from bornbench.reports.estimates import Estimate
from bornbench.reports.formats.cells import number, shown
from bornbench.reports.glossary import read_beside
from bornbench.reports.runs import Run, finished

_ROUNDING = 5e-4  # where the paper prints 0.000


def published(table: str) -> Mapping[str, Any]:
    """A table's entry in published.yaml."""
    return _everything().get(table, {})


def is_like_the_paper(run: Run, table: str) -> bool:
    """A key that the run lacks does not count against it."""
    for key, allowed in published(table).get("setting", {}).items():
        if key in run.params and run.params[key] not in _as_params(allowed):
            return False
    return True


def differs(ours: Estimate, value: float, margin: float = 0.0) -> bool:
    """By more than both intervals together, and by more than the tolerance."""
    least = TOLERANCE * abs(value) or _ROUNDING
    low, high = (ours.value if end is None else end for end in (ours.low, ours.high))
    return abs(ours.value - value) > least and not low - margin <= value <= high + margin


class _Gap(NamedTuple):
    header: str
    label: str
    ours: float
    theirs: float


@dataclass
class PaperColumns:
    """Adds one table's published figures to our rows, and then says where the two differ."""

    table: str
    _gaps: dict[str, list[_Gap]] = field(default_factory=dict)  # by reason
    _partial: bool = False
    _used: bool = False

    def row(self, row: Row, key: str, label: str, runs: Sequence[Run]) -> dict[str, Cell]:
        """`key` names the row in published.yaml, and `label` in a sentence."""
        paper, filled = published(self.table), dict(row)
        if not all(is_like_the_paper(run, self.table) for run in runs):
            return filled
        for header, printed in paper.get("rows", {}).get(key, {}).items():
            if not isinstance(cell := row.get(header), Estimate | float | int):
                continue
            ours = cell if isinstance(cell, Estimate) else Estimate(cell)
            value, margin = printed if isinstance(printed, list) else (printed, 0.0)
            covered = ours.count if isinstance(cell, Estimate) else len(finished(runs))
            comparable = covered >= paper.get("instances", 1)
            compared = comparable and header not in paper.get("unjudged", ())
            gap = differs(ours, value, margin) if compared else None
            is_alike = header not in paper.get("unlike", ())
            table, column = paper.get("repeats", (self.table, header))
            source = table, paper.get("row", key), column
            filled[header + PAPER] = Published(value, margin, gap, is_alike, source)
            self._used, self._partial = True, self._partial or not comparable
            if gap:
                found = _Gap(header, label, ours.value, value)
                self._gaps.setdefault(_reason(paper, header, key), []).append(found)
        return filled

    def notes(self) -> list[str]:
        paper, notes = published(self.table), []
        if self._used and "note" in paper:
            notes.append(paper["note"])
        if self._partial:
            notes.append(
                f"The paper averages {paper.get('instances', 1)} instances. Where ours covers "
                "fewer, the two are shown and not compared."
            )
        return notes + [_sentence(gaps, reason) for reason, gaps in self._gaps.items()]


def agreement(tables: Iterable[ReportTable]) -> str:
    """How many published values ours agree with, as a sentence. Each counts once.

    A value agrees if every row beside it does, in the first table that shows it. So a rerun of the
    paper's own procedure, which comes last, does not overrule ours.
    """
    differing: dict[tuple[str, ...], bool] = {}
    for table in tables:
        own: dict[tuple[str, ...], bool] = {}
        for cell in table.cells():
            if isinstance(cell, Published) and cell.is_alike and cell.differs is not None:
                own[cell.source] = own.get(cell.source, False) or cell.differs
        differing = own | differing
    total, count = len(differing), sum(differing.values())
    sentence = (
        f"Of {total} published values for the same instances as ours, timings aside, "
        f"{total - count} agree and {count} differ."
    )
    return sentence if total else ""


def with_paper(row: Row, header: str) -> str:
    """A cell for a sentence, such as '0.98 (paper: 0.165)'."""
    theirs = row.get(header + PAPER)
    return f"{shown(row[header])} (paper: {shown(theirs)})" if theirs else shown(row[header])


def _sentence(gaps: Sequence[_Gap], reason: str) -> str:
    """Which columns differ and in which direction, with the first column's widest gap."""
    sides: dict[str, set[str]] = {}
    for gap in gaps:
        sides.setdefault(gap.header, set()).add("higher" if gap.ours > gap.theirs else "lower")
    columns: dict[str, list[str]] = {}
    for header, found in sides.items():
        columns.setdefault(" or ".join(sorted(found)), []).append(header)
    ways = ", and our ".join(
        f"{', '.join(names)} and {last} are {side}" if names else f"{last} is {side}"
        for side, (*names, last) in columns.items()
    )
    first = (gap for gap in gaps if gap.header == gaps[0].header)
    header, label, ours, theirs = max(first, key=lambda gap: abs(gap.ours - gap.theirs))
    example = (
        f"{header}: " if len(sides) > 1 else ""
    ) + f"{number(ours)} against {number(theirs)} {label}"
    why = f"; {reason}" if reason else ""
    return f"Our {ways}{',' if len(columns) > 1 else ''} than the paper's ({example}){why}."


def _reason(paper: Mapping[str, Any], header: str, key: str) -> str:
    for reason in paper.get("reasons", ()):
        if header in reason.get("columns", [header]) and key in reason.get("rows", [key]):
            return reason["text"]
    return ""


def _as_params(allowed: Any) -> list[str]:
    values = allowed if isinstance(allowed, list) else [allowed]
    return ["null" if value is None else str(value) for value in values]


@cache
def _everything() -> dict[str, Any]:
    return read_beside(__file__)
