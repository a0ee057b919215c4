"""A document as the files that hold it."""

from collections.abc import Sequence
from pathlib import PurePath

from bornbench.reports.blocks import Chapter, Document, Plot, ReportTable, Section
from bornbench.reports.formats.latex import as_latex
from bornbench.reports.formats.page import as_page
from bornbench.reports.formats.pictures import pictures
from bornbench.reports.formats.spreadsheet import as_csv
from bornbench.reports.opening import TITLE, first_figure, headline, verdict_section
from bornbench.reports.tallies import VERDICTS
from bornbench.reports.verdict import Verdict

PAGE = "report.html"


def report_files(document: Document) -> dict[str, bytes]:
    """By path: the page, each table as CSV and LaTeX, and each figure as PNG and PDF."""
    files: dict[str, bytes] = {}
    for section in document.sections:
        files |= _files(section, ["png", "pdf"], latex=True)
    return files | {PAGE: as_page(document, files, linked=True)}


def verdict_files(verdict: Verdict, more: Sequence[Section] = ()) -> dict[str, bytes]:
    """The one-page report of a verdict, by path, as `report_files` gives a whole one.

    Args:
        verdict: Its sentence and its figure open the page.
        more: Sections to follow its evidence, such as a `sweep_section` with a name and a title.
    """
    section = verdict_section(verdict, "verdict")
    section.title = "The evidence"
    chapters = [Chapter("", [section, *more])]
    opening = [headline(verdict)]
    figure = first_figure([section])
    return report_files(Document(TITLE, "", chapters, opening, figure=figure, words=VERDICTS))


def sweep_files(
    title: str, overview: str, section: Section, verdicts: Sequence[Verdict] = ()
) -> dict[str, bytes]:
    """By name, for a sweep's parent run."""
    files = _files(section, ["png"], latex=False)
    document = Document(title, overview, [Chapter("", [section])], list(map(headline, verdicts)))
    page = as_page(document, files, linked=False)
    return {PurePath(path).name: content for path, content in files.items()} | {PAGE: page}


def figure_names(section: Section) -> list[str]:
    """The names of the section's PNG files."""
    blocks = section.blocks.items()
    return [f"{PurePath(stem).name}.png" for stem, block in blocks if isinstance(block, Plot)]


def _files(section: Section, formats: Sequence[str], latex: bool) -> dict[str, bytes]:
    """A figure that cannot be drawn gives way to a warning, so that the rest is not lost."""
    files = {}
    for stem, block in list(section.blocks.items()):
        if isinstance(block, ReportTable) and block.headers:
            files[f"{stem}.csv"] = as_csv(block)
            if latex:
                files[f"{stem}.tex"] = as_latex(block, PurePath(stem).name, section.subject)
        elif isinstance(block, Plot):
            try:
                files |= {f"{stem}.{end}": each for end, each in pictures(block, formats).items()}
            except Exception as error:  # matplotlib raises anything
                del section.blocks[stem]
                reason = f"{type(error).__name__}: {error}"
                section.warnings.append(f"'{block.title}' could not be drawn ({reason}).")
    return files
