"""The report of a whole store: its verdicts, the user's own runs, both papers, and provenance."""

from collections.abc import Sequence

from bornbench.errors import unknown
from bornbench.reports import generic
from bornbench.reports.archive import Archive, Sweep
from bornbench.reports.blocks import Chapter, Document, Headline, ReportTable, Section
from bornbench.reports.opening import NO_VERDICT, TITLE, first_figure
from bornbench.reports.papers import PAPERS, PaperPart
from bornbench.reports.pooling import problems
from bornbench.reports.provenance import provenance
from bornbench.reports.published import agreement, is_like_the_paper
from bornbench.reports.runs import Run
from bornbench.reports.sections.problem import MAX_SWEEPS, ProblemSections, methods_of
from bornbench.reports.sections.search import section_of_search
from bornbench.reports.sections.sweep import section_of_sweep
from bornbench.reports.tallies import meanings, tally
from bornbench.reports.verdict import has_both_sides
from bornbench.tracking import Record
from bornbench.tracking.tags import ROLE_TAG, SWEEP_TAG, TRIAL_TAG

_MAX_VERDICTS = 8  # at the top of the page
_MAX_DISAGREEMENTS = 2
_HOW_TO_READ = "Shaded columns are the paper's, and ≠ marks those that differ from ours."


def document(
    archive: Archive, chosen: Sequence[str] = (), asked: generic.Asked = generic.USUAL
) -> Document:
    """The report.

    Args:
        archive: The store.
        chosen: The names of the sweeps and searches to show. All, if none is given.
        asked: Columns and a rival for every sweep, besides those that its command named.
    """
    archive.require(chosen)
    sweeps = [each for each in archive.sweeps if not chosen or each.name in chosen]
    searches = [each for each in archive.searches if not chosen or each.tags[SWEEP_TAG] in chosen]
    runs = [*{r.id: run for s in sweeps for r, run in zip(s.records, s.runs, strict=True)}.values()]
    _require(asked, runs)
    reproductions = {
        name: [(part, sweep) for part in paper.parts if (sweep := _reproduction(part, sweeps))]
        for name, paper in PAPERS.items()
    }
    placed = [sweep for found in reproductions.values() for _, sweep in found]
    others = [sweep for sweep in sweeps if not any(sweep is each for each in placed)]

    pages = ProblemSections(asked)
    own = [
        Chapter("Your results", pages.of(problems(others[:MAX_SWEEPS], placed))),
        Chapter(
            "Your sweeps",
            [section_of_sweep(each, sweeps, asked) for each in others[:MAX_SWEEPS]],
            _limit(others),
        ),
        Chapter(
            "Searches",
            [section_of_search(archive, each) for each in searches[::-1][:MAX_SWEEPS]],
            _limit(searches),
        ),
    ]
    chapters, counts, absent = [chapter for chapter in own if chapter.sections], [], []
    for name, found in reproductions.items():
        paper, command = PAPERS[name], f"bornbench paper {name}"
        if not found:
            absent += [] if chosen else [Chapter(paper.title, [], "No runs yet:", command)]
            continue
        sections = [section_of_sweep(sweep, sweeps, asked, part) for part, sweep in found]
        for section in sections:
            section.subject += f" The paper is “{paper.citation}”."
        if count := agreement(_tables(sections)):
            counts.append(f"{paper.title}: {count}")
        introduction = " ".join(filter(None, [f"“{paper.citation}”.", count, _HOW_TO_READ]))
        lacking = [part.sweep for part in paper.parts if part not in [each for each, _ in found]]
        if lacking and not chosen:
            introduction += f" There are no runs yet of {', '.join(lacking)}. To make them:"
        contests = (each for each in problems([s for _, s in found]) if has_both_sides(each.runs))
        sections[:0] = pages.of(contests, paper.title)
        chapters.append(
            Chapter(paper.title, sections, introduction, command if lacking and not chosen else "")
        )

    verdicts = pages.verdicts[:_MAX_VERDICTS]
    if more := pages.verdicts[_MAX_VERDICTS:]:
        verdicts.append(Headline(f"{len(more):,} more verdicts are below.", more[0].section))
    return Document(
        TITLE,
        " ".join([_overview(sweeps, searches, runs), *counts]),
        [*chapters, *absent, _about(archive, sweeps, searches)],
        verdicts or [NO_VERDICT],
        _warnings([section for chapter in chapters for section in chapter.sections], runs),
        first_figure([each.section for each in verdicts if each.section]),
        meanings(runs),
    )


def _require(asked: generic.Asked, runs: Sequence[Run]) -> None:
    logged = set().union(*(run.metrics for run in runs), *(run.scores for run in runs))
    for name in set(asked.extra_columns) - logged:
        raise unknown("metric of these runs", name, sorted(logged))
    if asked.rival and asked.rival not in methods_of(runs):
        raise unknown("method of these runs", asked.rival, sorted(methods_of(runs)))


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


def _tables(sections: Sequence[Section]) -> list[ReportTable]:
    return [each for s in sections for each in s.blocks.values() if isinstance(each, ReportTable)]


def _warnings(sections: Sequence[Section], runs: Sequence[Run]) -> list[Headline]:
    """Runs that contradict each other, each pair once, and then runs that have no results."""
    found: dict[str, Headline] = {}
    troubled = None
    for section in sections:
        for table in _tables([section]):
            for text in map(str, table.cells() if table.title == generic.DISAGREEMENTS else ()):
                found.setdefault(text, Headline(text, section))
            if table.title == generic.TROUBLES and "errored" in table.column("state"):
                troubled = troubled or section
    warnings = list(found.values())
    if more := warnings[_MAX_DISAGREEMENTS:]:
        text = f"More runs that disagree: {len(more):,}."
        warnings[_MAX_DISAGREEMENTS:] = [Headline(text, more[0].section)]
    if errored := sum(run.label == "errored" for run in runs):
        text = f"{errored:,} of {len(runs):,} runs ended in an error, and have no results."
        warnings.append(Headline(text, troubled))
    return warnings


def _overview(sweeps: Sequence[Sweep], searches: Sequence[Record], runs: Sequence[Run]) -> str:
    absent, builds = sum(each.absent for each in sweeps), len({each.build for each in sweeps})
    sentences = {
        f"Sweeps: {len(sweeps):,}.": True,
        f"Runs: {tally(runs)}.": runs,
        f"Not started or deleted: {absent:,}.": absent,
        f"Searches: {len(searches):,}.": searches,
        f"They come from {builds} versions of the code, which are kept apart.": builds > 1,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _limit(everything: Sequence[object]) -> str:
    text = f"The latest {MAX_SWEEPS} of {len(everything):,}. To choose: bornbench report NAME ..."
    return text if len(everything) > MAX_SWEEPS else ""
