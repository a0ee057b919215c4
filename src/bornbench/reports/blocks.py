"""What a report is made of, before it is written in any format."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

from bornbench.reports.estimates import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAPER = " (paper)"  # ends the header of a column of published figures


@dataclass(frozen=True)
class Published:
    """A value that a paper prints, with its margin."""

    value: float
    margin: float = 0.0
    differs: bool | None = None  # None where ours is not comparable
    is_alike: bool = True  # False if it is from another machine, or from other data


Cell: TypeAlias = Estimate | Published | float | str | None
Row: TypeAlias = Mapping[str, Cell]


@dataclass(frozen=True)
class ReportTable:
    """A table, which is written as text, HTML, CSV and LaTeX.

    Args:
        title: Its heading.
        rows: Each row's cells by header: text, a number, a result of `mean`, or None.
        notes: Sentences to go under it.
        finding: One sentence, for the top of the report.
        folded: Whether the page shows it only on request.
    """

    title: str
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    finding: str = ""
    folded: bool = False

    @cached_property
    def headers(self) -> list[str]:
        """Of the columns that hold anything, with each published figure after ours."""
        named = dict.fromkeys(key.removesuffix(PAPER) for row in self.rows for key in row)
        filled = {key for row in self.rows for key, cell in row.items() if cell not in (None, "")}
        return [key for name in named for key in (name, name + PAPER) if key in filled]

    def column(self, header: str) -> list[Cell]:
        return [row.get(header) for row in self.rows]

    def cells(self) -> list[Cell]:
        return [cell for row in self.rows for cell in row.values()]


@dataclass(frozen=True)
class Plot:
    """`draw` runs only when the picture is wanted, and gives a figure or the bytes of a PNG."""

    title: str
    draw: Callable[[], Figure | bytes]
    caption: str = ""


@dataclass(frozen=True)
class Listing:
    """Preformatted text."""

    title: str
    text: str


Block: TypeAlias = ReportTable | Plot | Listing


@dataclass
class Section:
    """The remarks, tables and figures of one sweep or search."""

    name: str  # safe in an address
    title: str
    remarks: list[str] = field(default_factory=list)
    command: str = ""  # makes what the section lacks
    blocks: dict[str, Block] = field(default_factory=dict)  # by the stem of their files


@dataclass(frozen=True)
class Chapter:
    """Sections under one heading."""

    title: str
    sections: Sequence[Section]
    introduction: str = ""


@dataclass(frozen=True)
class Document:
    """A whole report."""

    title: str
    overview: str
    findings: Sequence[tuple[Section, str]]
    chapters: Sequence[Chapter]
