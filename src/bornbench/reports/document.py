"""The report of a whole store: both papers, other sweeps, searches, and where it all came from."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import PurePath

from bornbench.reports.archive import Archive, Sweep
from bornbench.reports.axes import CODE_HASH, FILE_HASH, find_axes
from bornbench.reports.blocks import (
    Block,
    Chapter,
    Document,
    Listing,
    Plot,
    Published,
    ReportTable,
    Section,
)
from bornbench.reports.generic import DISAGREEMENTS
from bornbench.reports.papers import PAPERS, PaperPart
from bornbench.reports.provenance import build_of, provenance, when
from bornbench.reports.published import TOLERANCE, is_like_the_paper
from bornbench.reports.runs import finished
from bornbench.reports.verdicts import meanings, tally
from bornbench.reports.views import FROM_FILES, sweep_section
from bornbench.tracking import Record
from bornbench.tracking.tags import ERROR_TAG, ROLE_TAG, SWEEP_TAG, TRIAL_TAG

MAX_SWEEPS = 40  # besides those of the papers
_MAX_OTHER_FINDINGS = 4
_MAX_SENTENCE = 400
_HOW_TO_READ = (
    "Both ± and [low, high] are 95% Student intervals. Shaded columns are the paper's, and "
    f"≠ marks a value that is over {TOLERANCE:.0%} from ours and outside the intervals."
)
_SEARCH_FIGURES = {
    "history": "Trials in order",
    "importance": "Which keys matter",
    "pareto": "Pareto front",
}


def document(archive: Archive, chosen: Sequence[str] = ()) -> Document:
    """Of the sweeps and searches with these names, or of all."""
    archive.require(chosen)
    sweeps = [each for each in archive.sweeps if not chosen or each.name in chosen]
    searches = [each for each in archive.searches if not chosen or each.tags[SWEEP_TAG] in chosen]
    chapters, findings, placed = [], [], []
    for paper in PAPERS.values():
        sections = []
        for part in (each for each in paper.parts if not chosen or each.sweep in chosen):
            if sweep := _reproduction(part, sweeps):
                placed.append(sweep)
                sections.append(_section(sweep, sweeps, part))
            elif not chosen:
                command = f"bornbench run -m sweeps={part.sweep}"
                remark = "No runs of the paper's setting yet. To make them:"
                sections.append(Section(part.sweep, part.title, [remark], command))
        if sections:
            introduction = f"“{paper.citation}”."
            if any(section.blocks for section in sections):
                introduction += f" {_HOW_TO_READ}"
            chapters.append(Chapter(paper.title, sections, introduction))
            findings += _findings(sections) + _agreement(paper.title, sections)

    others = [sweep for sweep in sweeps if not any(sweep is each for each in placed)]
    own = [
        Chapter(
            "Your sweeps", [_section(each, sweeps) for each in others[:MAX_SWEEPS]], _limit(others)
        ),
        Chapter(
            "Searches",
            [_search(archive, each) for each in searches[::-1][:MAX_SWEEPS]],
            _limit(searches),
        ),
    ]
    newest = {sweep.name: sweep.build for sweep in reversed(sweeps)}
    shown = zip(own[0].sections, others, strict=False)
    current = [section for section, sweep in shown if sweep.build == newest[sweep.name]]
    recent = [(each, f"{each.title}: {text}") for each, text in _findings(current)]
    findings += recent[:_MAX_OTHER_FINDINGS]
    findings[:0] = _disagreements([s for each in [*chapters, *own] for s in each.sections])
    own = [chapter for chapter in own if chapter.sections]
    chapters = [*chapters, *own] if placed else [*own, *chapters]

    return Document(
        "bornbench report",
        _overview(sweeps, searches),
        findings,
        [*chapters, _about(archive, sweeps, searches)],
    )


def _about(archive: Archive, sweeps: Sequence[Sweep], searches: Sequence[Record]) -> Chapter:
    names = {each.tags[SWEEP_TAG] for each in searches}
    records = {record.id: record for sweep in sweeps for record in sweep.records}
    records |= {
        job.id: job
        for job in archive.jobs
        if job.tags[SWEEP_TAG] in names and job.tags.keys() & {TRIAL_TAG, ROLE_TAG}
    }
    table = provenance(list(records.values()))
    return Chapter(
        "About these runs",
        [Section("provenance", "Provenance", blocks={"tables/provenance": table})],
    )


def _reproduction(part: PaperPart, sweeps: Sequence[Sweep]) -> Sweep | None:
    """The sweep of the newest code that has most runs of the paper's setting."""
    table = part.tables[0]
    counts = [
        (sweep, sum(is_like_the_paper(run, table) for run in sweep.runs))
        for sweep in sweeps
        if sweep.name == part.sweep and table in sweep.tables
    ]
    counts = [(sweep, count) for sweep, count in counts if count]
    newest = [(sweep, count) for sweep, count in counts if sweep.build == counts[0][0].build]
    return max(newest, key=lambda each: each[1])[0] if newest else None


def _section(sweep: Sweep, everything: Sequence[Sweep], part: PaperPart | None = None) -> Section:
    axes = find_axes(sweep.runs)
    tables = list(dict.fromkeys([*(part.tables if part else ()), *sweep.tables]))
    figures = list(dict.fromkeys([*(part.figures if part else ()), *sweep.figures]))
    section = sweep_section(sweep.runs, sweep.headline, tables, figures)
    over = f" over {', '.join(axes)}" if axes else ""
    kind = f"Sweep {sweep.name}" if sweep.parent else f"Single runs of {sweep.name}"
    remarks = [
        f"{kind}{over}. Runs: {tally(sweep.runs)}. Code {sweep.build}, {when(sweep.started)}."
    ]
    section.remarks[:0] = remarks + _cautions(sweep, axes, everything)
    if part:
        section.name, section.title = part.sweep, part.title
    else:
        anchor = sweep.parent.id[:6] if sweep.parent else sweep.build[:6]
        section.name = f"{_slug(sweep.name)}-{anchor}"
        name = sweep.name + _on_one_file(sweep)
        section.title = f"{name}{over}" if sweep.parent else f"{name}, single runs"
    section.blocks = {_stem(section, stem): block for stem, block in section.blocks.items()}
    return section


def _on_one_file(sweep: Sweep) -> str:
    paths = {run.params.get("graph.path") or run.params.get("data.path", "") for run in sweep.runs}
    return f" on {PurePath(*paths).name}" if len(paths) == 1 and all(paths) else ""


def _cautions(sweep: Sweep, axes: Sequence[str], everything: Sequence[Sweep]) -> list[str]:
    cautions = []
    if sweep.absent:
        cautions.append(
            f"Planned runs that have not started or cannot be found: {sweep.absent:,}. "
            "The same command makes them."
        )
    namesakes = [each for each in everything if each.name == sweep.name and each is not sweep]
    if builds := sorted({each.build for each in namesakes} - {sweep.build}):
        cautions.append(
            f"Runs of this name with other code or library versions ({', '.join(builds[:5])}) are "
            "kept apart, in sections of their own."
        )
    for leaf, what in (CODE_HASH, "your own module"), (FILE_HASH, "an input file"):
        hashes = _hashes(sweep, leaf)
        if varied := [key for key in axes if key.endswith(f".{leaf}")]:
            cautions.append(
                f"These runs differ in {what}, and {', '.join(varied)} keeps them apart."
            )
        elif any(
            hashes.get(key, value) != value
            for each in namesakes
            for key, value in _hashes(each, leaf).items()
        ):
            cautions.append(f"Runs with another version of {what} are in a section of their own.")
    done = finished(sweep.runs)
    if done and FROM_FILES.keys() & set(sweep.figures) and not done[0].file("config.yaml"):
        cautions.append("The runs' files cannot be read, so the figures made of them are missing.")
    pairs = zip(sweep.machines, sweep.runs, strict=True)  # a lost run names no machine
    if (machines := len({machine for machine, run in pairs if not run.error})) > 1:
        cautions.append(
            f"These runs had {machines} machines or numbers of threads. Only the timings of the "
            "commonest are shown."
        )
    return cautions


def _hashes(sweep: Sweep, leaf: str) -> dict[tuple[str, ...], str]:
    """By group, choice and file."""
    return {
        (group, *run.settings([group, f"{group}.path"])): value
        for run in sweep.runs
        for key, value in run.params.items()
        if key.endswith(leaf)
        for group in [key.partition(".")[0]]
    }


def _search(archive: Archive, parent: Record) -> Section:
    section = Section(f"{_slug(parent.tags[SWEEP_TAG])}-{parent.id[:6]}", parent.name)
    section.remarks.append(
        f"Code {build_of(parent)}, {when(parent.started)}. Its trials enter no other table."
    )
    if parent.status == "FAILED" and ERROR_TAG in parent.tags:
        section.remarks.append(f"This search failed. {parent.tags[ERROR_TAG]}")
    elif parent.status != "FINISHED":
        section.remarks.append(
            f"This search is {parent.status.lower()}. The same command goes on with it."
        )
    name = parent.tags[SWEEP_TAG]
    own = (job.id for job in archive.jobs if job.tags.get(SWEEP_TAG) == name)
    if any(archive.objections[each].shown_wrong for each in archive.objections.keys() & own):
        section.remarks.append(
            f"Some runs of {name} are shown wrong by others. The files below date from the end of "
            "the search; the same command ranks its trials afresh."
        )
    blocks: dict[str, Block] = {}
    for name, title in ("summary.txt", "Summary"), ("best.yaml", "The winner, as a sweep"):
        if text := archive.file(parent, name):
            blocks[f"listings/{name}"] = Listing(title, text.decode(errors="replace"))
    for name, title in _SEARCH_FIGURES.items():
        if picture := archive.file(parent, f"{name}.png"):
            blocks[f"figures/{name}"] = Plot(title, partial(bytes, picture))
    if parent.status == "FINISHED" and not blocks:
        section.remarks.append("Its summary and figures cannot be read from the store.")
    section.blocks = {_stem(section, stem): block for stem, block in blocks.items()}
    return section


def _findings(sections: Sequence[Section]) -> list[tuple[Section, str]]:
    return [
        (
            section,
            block.finding
            + (" † includes failed or unconverged runs." if "†" in block.finding else ""),
        )
        for section in sections
        for block in section.blocks.values()
        if isinstance(block, ReportTable) and 0 < len(block.finding) <= _MAX_SENTENCE
        # Its table is Table 2 again, at other numbers of snapshots.
        if section.name != "dcgan_scaling" and block.title != DISAGREEMENTS
    ]


def _disagreements(sections: Sequence[Section]) -> list[tuple[Section, str]]:
    """Each once, though both of its runs have a section."""
    found: dict[str, Section] = {}
    for section in sections:
        for block in section.blocks.values():
            if isinstance(block, ReportTable) and block.title == DISAGREEMENTS:
                found |= {str(cell): section for cell in block.cells() if cell not in found}
    first = [(section, text) for text, section in found.items()]
    if more := first[_MAX_OTHER_FINDINGS:]:
        first[_MAX_OTHER_FINDINGS:] = [(more[0][0], f"More runs that disagree: {len(more):,}.")]
    return first


def _agreement(paper: str, sections: Sequence[Section]) -> list[tuple[Section, str]]:
    tables = [each for s in sections for each in s.blocks.values() if isinstance(each, ReportTable)]
    cells = [cell for table in tables for cell in table.cells() if isinstance(cell, Published)]
    verdicts = Counter(cell.differs for cell in cells if cell.is_alike)
    text = (
        f"{paper} has {verdicts[True] + verdicts[False]} values, timings aside, that are for the "
        f"same instances as ours: {verdicts[False]} agree and {verdicts[True]} differ."
    )
    return [(sections[0], text)] if verdicts[True] + verdicts[False] else []


def _overview(sweeps: Sequence[Sweep], searches: Sequence[Record]) -> str:
    runs = {r.id: run for each in sweeps for r, run in zip(each.records, each.runs, strict=True)}
    states = Counter(run.label for run in runs.values())
    counts = [f"{count:,} {state}" for state, count in states.most_common()]
    if absent := sum(each.absent for each in sweeps):
        counts.append(f"{absent:,} not started or deleted")
    builds = len({each.build for each in sweeps})
    return (
        f"Sweeps: {len(sweeps):,}."
        + (f" Their runs: {', '.join(counts)}." if counts else "")
        + (f" Searches: {len(searches):,}." if searches else "")
        + (
            f" They come from {builds} versions of the code, which are kept apart."
            if builds > 1
            else ""
        )
        + f" {meanings(runs.values())}"
    ).strip()


def _limit(everything: Sequence[object]) -> str:
    text = f"The latest {MAX_SWEEPS} of {len(everything):,}. To choose: bornbench report NAME ..."
    return text if len(everything) > MAX_SWEEPS else ""


def _stem(section: Section, stem: str) -> str:
    folder, _, name = stem.partition("/")
    return stem if name.startswith(section.name) else f"{folder}/{section.name}-{name}"


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9_]+", "_", name.lower()).strip("_")[:40] or "sweep"
