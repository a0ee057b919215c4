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
TOLERANCE = 0.02  # ours may be this share away from a published figure, and still agree


@dataclass(frozen=True)
class Published:
    """A value that a paper prints, with its margin."""

    value: float
    margin: float = 0.0
    differs: bool | None = None  # None where ours is not comparable
    is_alike: bool = True  # False if it is from another machine, or from other data
    source: tuple[str, ...] = ()  # its table, row and column, wherever it is shown


Cell: TypeAlias = Estimate | Published | float | str | None
Row: TypeAlias = Mapping[str, Cell]


@dataclass(frozen=True)
class ReportTable:
    """A table, which is written as text, HTML, CSV and LaTeX.

    Args:
        title: Its heading.
        rows: Each row's cells by header: text, a number, a result of `mean`, or None.
        notes: Sentences to go under it.
        finding: One sentence, which the page puts above it.
        folded: Whether the page shows it only on request.
        legend: What its columns mean, by header, where the glossary does not say.
    """

    title: str
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    finding: str = ""
    folded: bool = False
    legend: Mapping[str, str] = field(default_factory=dict)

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
    blocks: dict[str, Block] = field(default_factory=dict)  # by the stem of their files
    warnings: list[str] = field(default_factory=list)  # shown before the remarks
    subject: str = ""  # what was run, for the caption of a table that stands alone


@dataclass(frozen=True)
class Chapter:
    """Sections under one heading."""

    title: str
    sections: Sequence[Section]
    introduction: str = ""
    command: str = ""  # makes what the chapter lacks


@dataclass(frozen=True)
class Headline:
    """A sentence at the top of a page, and the section that backs it."""

    text: str
    section: Section | None = None
    label: str = ""  # a few words to stand above it


@dataclass(frozen=True)
class Document:
    """A whole report. It opens with its verdicts, its warnings and one figure."""

    title: str
    overview: str
    chapters: Sequence[Chapter]
    verdicts: Sequence[Headline] = ()
    warnings: Sequence[Headline] = ()
    figure: str = ""  # the stem of one of the sections' figures
    words: str = ""  # what 'verified' and its like mean

    @property
    def sections(self) -> list[Section]:
        return [section for chapter in self.chapters for section in chapter.sections]
