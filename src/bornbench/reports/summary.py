"""What a sweep prints when it ends."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from bornbench.reports import generic
from bornbench.reports.axes import find_axes, poolable
from bornbench.reports.blocks import ReportTable
from bornbench.reports.formats.text import WIDTH, as_text, messages, plain
from bornbench.reports.runs import Run, grouped
from bornbench.reports.verdicts import meanings, tally
from bornbench.reports.views import TABLES

_MAX_ROWS = 24
_MAX_DISAGREEMENTS = 8
_MORE = ", in the runs' tags"
# Instances are pooled, in this order, until the summary fits. Methods never are.
_INSTANCE_AXES = ("seed", "n", "graph")


def summarise(runs: Sequence[Run], headline: Sequence[str], tables: Sequence[str]) -> str:
    """Summarise a sweep for a terminal.

    Args:
        runs: The sweep's, finished or not.
        headline: The metrics that matter most.
        tables: Keys of `TABLES`, to show in place of the plain means.

    Returns:
        The tables, verdicts, notes and errors, as text.
    """
    sections: list[str] = []
    if len(runs) > 1 and not tables:
        sections += map(as_text, _overview(runs, generic.chosen_metrics(runs, headline)))
    elif len(runs) == 1 and runs[0].metrics:
        sections.append(as_text(_single(runs[0]), digits=7))
    for name in tables:
        sections += map(
            as_text, TABLES[name](runs) or [ReportTable(f"No runs for the table {name}.", [])]
        )
    if tables and any(run.verdict for run in runs):
        sections.append(f"Runs: {tally(runs)}.")
    sections += map(_disagreements, generic.disagreements(runs))
    sections.append(textwrap.fill(meanings(runs), WIDTH))
    sections.append(messages("Notes", _notes(runs), _MORE))
    sections.append(messages("Errored", [(r.name, r.error) for r in runs if r.error], _MORE))
    return "\n\n".join(filter(None, sections))


def _single(run: Run) -> ReportTable:
    """Alone, a failed run's ESS is compared with nothing, and says how far it is from passing."""
    withheld = {k: v for k, v in run.metrics.items() if k in ("ess", "ess_worst", "tau")}
    pairs = sorted({**withheld, **run.scores}.items())
    words = [run.verdict, "untrained" if run.metrics.get("untrained") else None]
    title = ": ".join(filter(None, [run.name, ", ".join(filter(None, words))]))
    return ReportTable(title, [{"metric": name, "value": value} for name, value in pairs])


def _disagreements(table: ReportTable) -> str:
    """As paragraphs, which a table's cells cannot be."""
    sentences = [str(cell) for cell in table.cells()]
    if (more := len(sentences) - _MAX_DISAGREEMENTS) > 0:
        sentences[_MAX_DISAGREEMENTS:] = [f"... and {more:,} more, in the report."]
    lines = [
        textwrap.fill(plain(each), WIDTH, initial_indent="  ", subsequent_indent="    ")
        for each in sentences
    ]
    return "\n".join([f"{table.title}:", *lines, *(textwrap.fill(n, WIDTH) for n in table.notes)])


def _overview(runs: Sequence[Run], metrics: Sequence[str]) -> list[ReportTable]:
    axes, pooled = find_axes(runs), []
    for axis in poolable(runs, _INSTANCE_AXES):
        too_long = len(grouped(runs, [key for key in axes if key not in pooled])) > _MAX_ROWS
        if too_long or (axis == "seed" and len(axes) > 1):
            pooled.append(axis)
    paired = generic.comparisons(runs, metrics) if metrics else []
    brief = [each for each in paired if each.finding and len(each.rows) <= _MAX_ROWS]
    return [generic.means(runs, metrics, pooled), *brief]


def _notes(runs: Sequence[Run]) -> list[tuple[str, str]]:
    """Each distinct note once, the weightiest and those of failed runs first."""
    first_with: dict[str, Run] = {}
    for run in sorted(
        runs, key=lambda run: (not run.has_caveat, run.is_ranked, not run.unconverged)
    ):
        for note in run.notes:
            if note not in run.disagreements:
                first_with.setdefault(note, run)
    counts = Counter(note for run in runs for note in run.notes)
    return [
        (run.name, note + (f" ({counts[note]} runs)" if counts[note] > 1 else ""))
        for note, run in first_with.items()
    ]
