"""The report of a whole store: its verdicts, the user's own runs, both papers, and provenance."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePath

from bornbench.errors import unknown
from bornbench.reports import generic
from bornbench.reports.archive import Archive, Sweep
from bornbench.reports.axes import CHOICES, CODE_HASH, FILE_HASH, INSTANCE_NAMES, find_axes
from bornbench.reports.blocks import (
    Block,
    Chapter,
    Document,
    Headline,
    Listing,
    Plot,
    ReportTable,
    Section,
)
from bornbench.reports.opening import NO_VERDICT, TITLE, first_figure, headline, verdict_section
from bornbench.reports.papers import PAPERS, PaperPart
from bornbench.reports.pooling import Problem, problems
from bornbench.reports.provenance import build_of, provenance, when
from bornbench.reports.published import agreement, is_like_the_paper
from bornbench.reports.runs import Run, finished, param_values
from bornbench.reports.tallies import meanings, tally
from bornbench.reports.verdict import decide, has_both_sides, side_of
from bornbench.reports.verdict.problems import CLASSICAL
from bornbench.reports.views import FROM_FILES, sweep_section
from bornbench.tracking import Record
from bornbench.tracking.tags import ERROR_TAG, ROLE_TAG, SWEEP_TAG, TRIAL_TAG

MAX_SWEEPS = 40  # besides those of the papers
_MAX_VERDICTS = 8  # at the top of the page
_MAX_DISAGREEMENTS = 2
_HOW_TO_READ = "Shaded columns are the paper's, and ≠ marks those that differ from ours."
_SEARCH_FIGURES = {
    "history": "Trials in order",
    "importance": "Which keys matter",
    "pareto": "Pareto front",
}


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

    pages = _ProblemSections(asked)
    own = [
        Chapter("Your results", pages.of(problems(others[:MAX_SWEEPS], placed))),
        Chapter(
            "Your sweeps",
            [_section(each, sweeps, asked) for each in others[:MAX_SWEEPS]],
            _limit(others),
        ),
        Chapter(
            "Searches",
            [_search(archive, each) for each in searches[::-1][:MAX_SWEEPS]],
            _limit(searches),
        ),
    ]
    chapters, counts, absent = [chapter for chapter in own if chapter.sections], [], []
    for name, found in reproductions.items():
        paper, command = PAPERS[name], f"bornbench paper {name}"
        if not found:
            absent += [] if chosen else [Chapter(paper.title, [], "No runs yet:", command)]
            continue
        sections = [_section(sweep, sweeps, asked, part) for part, sweep in found]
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


class _ProblemSections:
    """Gives each problem its verdict, and one table if its runs come from several commands."""

    def __init__(self, asked: generic.Asked) -> None:
        self.verdicts: list[Headline] = []
        self._asked, self._names = asked, Counter[str]()

    def of(self, found: Iterable[Problem], paper: str = "") -> list[Section]:
        """A problem that was run under several versions of the code shows only the newest."""
        sections: dict[tuple[str, bool], Section] = {}
        for problem in found:
            asked = self._asked.after(*(sweep.asked for sweep in problem.sweeps))
            # One command's rival must not stand in for the best of all commands.
            asked = replace(asked, rival=self._asked.rival)
            key = problem.name, (is_contest := has_both_sides(problem.runs, asked.sides))
            if (is_contest or problem.is_scattered) and key not in sections:
                sections[key] = self._section(problem, asked, is_contest, paper)
            if len(sections) == MAX_SWEEPS:
                break
        return list(sections.values())

    def _section(
        self, problem: Problem, asked: generic.Asked, is_contest: bool, paper: str
    ) -> Section:
        name = f"problem_{_slug(problem.name)}"
        self._names[name] += 1
        name += f"_{self._names[name]}" if self._names[name] > 1 else ""
        section = Section(name, problem.name, subject=_subject(problem.runs))
        if is_contest:
            classical = [run for run in problem.runs if side_of(run, asked.sides) == CLASSICAL]
            rival = asked.rival if asked.rival in _methods(classical) else None
            try:
                verdict = decide(
                    problem.runs,
                    sides=asked.sides,
                    held_back=asked.held_back,
                    rival=rival,
                    problem=problem.name,
                )
            except (ArithmeticError, LookupError, ValueError) as error:
                section.warnings.append(f"It has no verdict ({type(error).__name__}: {error}).")
            else:
                title = problem.name + (f", as in t{paper[1:]}" if paper else "")
                section = verdict_section(verdict := replace(verdict, problem=title), name)
                section.remarks.insert(0, verdict.sentence)
                self.verdicts.append(headline(verdict, section))
        if problem.is_scattered and not paper:
            leading = dict.fromkeys(each for sweep in problem.sweeps for each in sweep.headline)
            metrics = generic.chosen_metrics(problem.runs, list(leading), asked.extra_columns)
            table = generic.means(problem.runs, metrics)
            section.blocks["tables/together"] = replace(table, title=f"{table.title}, all commands")
            for table in generic.comparisons(problem.runs, metrics, asked.rival):
                section.blocks["tables/together_compared"] = table
        names = ", ".join(dict.fromkeys(sweep.name for sweep in problem.sweeps))
        section.remarks.append(f"Runs: {tally(problem.runs)}. They are filed under {names}.")
        section.title = section.title or "All commands"
        section.blocks = {_stem(section, stem): block for stem, block in section.blocks.items()}
        return section


def _require(asked: generic.Asked, runs: Sequence[Run]) -> None:
    logged = set().union(*(run.metrics for run in runs), *(run.scores for run in runs))
    for name in set(asked.extra_columns) - logged:
        raise unknown("metric of these runs", name, sorted(logged))
    if asked.rival and asked.rival not in _methods(runs):
        raise unknown("method of these runs", asked.rival, sorted(_methods(runs)))


def _methods(runs: Sequence[Run]) -> set[str]:
    return {run.params[key] for run in runs for key in generic.METHODS if key in run.params}


def _subject(runs: Sequence[Run]) -> str:
    """What all the runs have in common."""
    values = param_values(runs)
    fixed = [
        f"{key}={PurePath(*values[key]).name}"
        for key in dict.fromkeys([*CHOICES, *INSTANCE_NAMES, "graph.beta"])
        if len(values.get(key, ())) == 1 and all(key in run.params for run in finished(runs))
    ]
    seeds = len(values.get("seed", ()))
    return (
        f"From {len(runs):,} {'run' if len(runs) == 1 else 'runs'} of bornbench"
        + (f" on {seeds:,} seeds" if seeds > 1 else "")
        + (f", with {', '.join(fixed)}." if fixed else ".")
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


def _section(
    sweep: Sweep, everything: Sequence[Sweep], asked: generic.Asked, part: PaperPart | None = None
) -> Section:
    axes = find_axes(sweep.runs)
    tables = list(dict.fromkeys([*(part.tables if part else ()), *sweep.tables]))
    figures = list(dict.fromkeys([*(part.figures if part else ()), *sweep.figures]))
    section = sweep_section(sweep.runs, sweep.headline, tables, figures, asked.after(sweep.asked))
    over = f" over {', '.join(axes)}" if axes else ""
    kind = f"Sweep {sweep.name}" if sweep.parent else f"Single runs of {sweep.name}"
    section.remarks.append(
        f"{kind}{over}. Runs: {tally(sweep.runs)}. Code {sweep.build}, {when(sweep.started)}."
    )
    section.warnings += _cautions(sweep, axes, everything)
    section.subject = _subject(sweep.runs)
    if part:
        section.name, section.title = part.sweep, part.title
    else:
        anchor = sweep.parent.id[:6] if sweep.parent else sweep.build[:6]
        section.name = f"{_slug(sweep.name)}-{anchor}"
        name = sweep.name + _on_one_problem(sweep)
        section.title = f"{name}{over}" if sweep.parent else f"{name}, single runs"
    section.blocks = {_stem(section, stem): block for stem, block in section.blocks.items()}
    return section


def _on_one_problem(sweep: Sweep) -> str:
    keys = "graph.path", "data.path", "data", "graph"
    names = {next(filter(None, run.settings(keys)), "") for run in sweep.runs}
    return f" on {PurePath(*names).name}" if len(names) == 1 and all(names) else ""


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
        section.warnings.append(f"This search failed. {parent.tags[ERROR_TAG]}")
    elif parent.status != "FINISHED":
        section.warnings.append(
            f"This search is {parent.status.lower()}. The same command goes on with it."
        )
    name = parent.tags[SWEEP_TAG]
    own = (job.id for job in archive.jobs if job.tags.get(SWEEP_TAG) == name)
    if any(archive.objections[each].shown_wrong for each in archive.objections.keys() & own):
        section.warnings.append(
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
        section.warnings.append("Its summary and figures cannot be read from the store.")
    section.blocks = {_stem(section, stem): block for stem, block in blocks.items()}
    return section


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


def _stem(section: Section, stem: str) -> str:
    folder, _, name = stem.partition("/")
    return stem if name.startswith(section.name) else f"{folder}/{section.name}-{name}"


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9_]+", "_", name.lower()).strip("_")[:40] or "sweep"
