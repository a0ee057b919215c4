"""What a sweep prints when it ends."""

from collections import Counter
from collections.abc import Sequence

from bornbench.reports import generic
from bornbench.reports.axes import find_axes
from bornbench.reports.blocks import Table
from bornbench.reports.formats.text import as_text, messages
from bornbench.reports.runs import Run, grouped
from bornbench.reports.views import TABLES

_MAX_ROWS = 24
_MORE = ", in the runs' tags"
# Instances are pooled, in this order, until the summary fits. Methods never are.
_INSTANCE_AXES = ("seed", "n", "graph")


def summarise(runs: Sequence[Run], headline: Sequence[str], tables: Sequence[str]) -> str:
    sections: list[str] = []
    if len(runs) > 1 and not tables:
        sections += map(as_text, _overview(runs, generic.chosen_metrics(runs, headline)))
    elif len(runs) == 1 and runs[0].metrics:
        pairs = sorted(runs[0].metrics.items())
        rows: list[dict[str, str | float]] = [{"metric": k, "value": v} for k, v in pairs]
        sections.append(as_text(Table(runs[0].name, rows), digits=7))
    for name in tables:
        sections += map(
            as_text, TABLES[name](runs) or [Table(f"No runs for the table {name}.", [])]
        )
    sections.append(messages("Notes", _notes(runs), _MORE))
    sections.append(messages("Failed", [(r.name, r.error) for r in runs if r.error], _MORE))
    return "\n\n".join(filter(None, sections))


def _overview(runs: Sequence[Run], metrics: Sequence[str]) -> list[Table]:
    axes, pooled = find_axes(runs), []
    for axis in _INSTANCE_AXES:
        too_long = len(grouped(runs, [key for key in axes if key not in pooled])) > _MAX_ROWS
        if too_long or (axis == "seed" and len(axes) > 1):
            pooled.append(axis)
    paired = generic.comparisons(runs, metrics) if metrics else []
    brief = [each for each in paired if each.finding and len(each.rows) <= _MAX_ROWS]
    return [generic.means(runs, metrics, pooled), *brief]


def _notes(runs: Sequence[Run]) -> list[tuple[str, str]]:
    """Each distinct note once, the weightiest and those of unconverged runs first."""
    first_with: dict[str, Run] = {}
    for run in sorted(runs, key=lambda run: (not run.needs_a_word, not run.unconverged)):
        for note in run.notes:
            first_with.setdefault(note, run)
    counts = Counter(note for run in runs for note in run.notes)
    return [
        (run.name, note + f" ({counts[note]} runs)" * (counts[note] > 1))
        for note, run in first_with.items()
    ]
