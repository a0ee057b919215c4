"""A stored sweep's section: its tables and figures, with cautions on its runs."""

from collections.abc import Sequence
from pathlib import PurePath

from bornbench.reports import generic
from bornbench.reports.archive import Sweep
from bornbench.reports.axes import CODE_HASH, FILE_HASH, find_axes
from bornbench.reports.blocks import Section
from bornbench.reports.papers import PaperPart
from bornbench.reports.provenance import when
from bornbench.reports.runs import finished
from bornbench.reports.sections.naming import named_after, slug
from bornbench.reports.tallies import tally
from bornbench.reports.views import FROM_FILES, sweep_section


def section_of_sweep(
    sweep: Sweep, everything: Sequence[Sweep], asked: generic.Asked, part: PaperPart | None = None
) -> Section:
    """One sweep among `everything` in the report, as this `part` of a paper if one is given."""
    axes = find_axes(sweep.runs)
    tables = list(dict.fromkeys([*(part.tables if part else ()), *sweep.tables]))
    figures = list(dict.fromkeys([*(part.figures if part else ()), *sweep.figures]))
    section = sweep_section(sweep.runs, sweep.headline, tables, figures, asked.after(sweep.asked))
    over = f" over {', '.join(axes)}" if axes else ""
    kind = f"Sweep {sweep.name}" if sweep.parent else f"Single runs of {sweep.name}"
    section.remarks.append(
        f"{kind}{over}. Runs: {tally(sweep.runs)}. Code {sweep.build}, {when(sweep.started)}."
    )
    namesakes = [each for each in everything if each.name == sweep.name and each is not sweep]
    section.warnings += _cautions(sweep, axes, namesakes)
    if part:
        section.name, section.title = part.sweep, part.title
    else:
        anchor = sweep.parent.id[:6] if sweep.parent else sweep.build[:6]
        section.name = f"{slug(sweep.name)}-{anchor}"
        problem = _on_one_problem(sweep)
        name = sweep.name + problem
        section.title = f"{name}{over}" if sweep.parent else f"{name}, single runs"
        if sweep.parent and any(e.parent and _on_one_problem(e) == problem for e in namesakes):
            section.title += f", {when(sweep.started)}"
    section.blocks = named_after(section, section.blocks)
    return section


def _on_one_problem(sweep: Sweep) -> str:
    keys = "graph.path", "data.path", "data", "graph"
    names = {next(filter(None, run.settings(keys)), "") for run in sweep.runs}
    return f" on {PurePath(*names).name}" if len(names) == 1 and all(names) else ""


def _cautions(sweep: Sweep, axes: Sequence[str], namesakes: Sequence[Sweep]) -> list[str]:
    cautions = []
    if sweep.absent:
        cautions.append(
            f"Planned runs that have not started or cannot be found: {sweep.absent:,}. "
            "The same command makes them."
        )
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
