"""What a sweep prints when it ends."""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from bornbench.errors import unknown
from bornbench.reports import generic
from bornbench.reports.axes import find_axes, poolable
from bornbench.reports.blocks import ReportTable
from bornbench.reports.formats.cells import one_line
from bornbench.reports.formats.text import WIDTH, as_text, plain
from bornbench.reports.runs import Run, finished, grouped
from bornbench.reports.tallies import meanings, tally
from bornbench.reports.views import TABLES

_MAX_ROWS = 24
_MAX_DISAGREEMENTS = 4
_MAX_MESSAGES = {"Errored": 8, "Warnings": 8, "Notes": 6}
# Notes that say nothing against a run, even one that failed.
_ROUTINE = re.compile(r"Unverified:|.* a simulator's, not|ess_per_device_s is that of")
# Instances are pooled, in this order, until the summary fits. Methods never are.
_INSTANCE_AXES = ("seed", "n", "graph")


def summarise(
    runs: Sequence[Run],
    headline: Sequence[str],
    tables: Sequence[str],
    asked: generic.Asked = generic.USUAL,
) -> str:
    """Summarise a sweep for a terminal.

    Args:
        runs: The sweep's, finished or not.
        headline: The metrics that matter most.
        tables: Keys of `TABLES`, to show in place of the plain means.
        asked: Further metrics to show, and the rival in comparisons.

    Returns:
        The tables, and then errors, warnings and notes, as text.
    """
    shown: list[ReportTable] = []
    for name in tables:
        shown += TABLES[name](runs) or [ReportTable(f"No runs for the table {name}.", [])]
    if len(runs) > 1 and not tables:
        metrics = generic.chosen_metrics(runs, headline, asked.extra_columns)
        shown += _overview(runs, metrics, asked.rival)
    elif len(runs) > 1 and (extra := generic.scored_among(runs, asked.extra_columns)):
        shown += _overview(runs, extra, asked.rival)
    sections = list(map(as_text, shown))
    if len(runs) == 1 and runs[0].metrics:
        sections.insert(0, as_text(_single(runs[0]), digits=7))
    if tables and any(run.verdict for run in runs):
        sections.append(f"Runs: {tally(runs)}.")
    sections.append(
        _listed("Errored", _by_kind(runs, lambda run: [run.error] if run.error else []))
    )
    sections += map(_disagreements, generic.disagreements(runs))
    warnings, notes = _notes(runs)
    sections += [_listed("Warnings", [*_unmet(runs, asked), *warnings]), _listed("Notes", notes)]
    sections.append(textwrap.fill(meanings(runs), WIDTH))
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


def _overview(runs: Sequence[Run], metrics: Sequence[str], rival: str | None) -> list[ReportTable]:
    axes, pooled = find_axes(runs), []
    for axis in poolable(runs, _INSTANCE_AXES):
        too_long = len(grouped(runs, [key for key in axes if key not in pooled])) > _MAX_ROWS
        if too_long or (axis == "seed" and len(axes) > 1):
            pooled.append(axis)
    paired = generic.comparisons(runs, metrics, rival) if metrics else []
    brief = [each for each in paired if each.finding and len(each.rows) <= _MAX_ROWS]
    return [generic.means(runs, metrics, pooled), *brief]


def _notes(runs: Sequence[Run]) -> tuple[list[str], list[str]]:
    """The warnings, with each run's main reason before any further ones, and the routine notes."""

    def warned(run: Run) -> list[str]:
        troubled = run.unconverged or not run.is_ranked
        notes = run.notes if troubled else run.notes[:1] if run.has_caveat else []
        chosen = [*notes, *(note for note in run.notes if note.startswith("Truncated:"))]
        return [n for n in chosen if n not in run.disagreements and not _ROUTINE.match(n)]

    runs = _briefly_named(runs)
    ordered = sorted(runs, key=lambda run: (not run.has_caveat, run.is_ranked))
    said = {_kind(note) for run in runs for note in [*warned(run), *run.disagreements]}
    routine = _by_kind(runs, lambda run: [note for note in run.notes if _kind(note) not in said])
    return _by_kind(ordered, warned), routine


def _briefly_named(runs: Sequence[Run]) -> list[Run]:
    """Without the words that all their names have."""
    common = set.intersection(*(set(run.name.split()) for run in runs)) if runs else set()
    names = (" ".join(word for word in run.name.split() if word not in common) for run in runs)
    return [replace(run, name=name or run.name) for run, name in zip(runs, names, strict=True)]


def _by_kind(runs: Sequence[Run], messages_of: Callable[[Run], Iterable[str]]) -> list[str]:
    """A line for messages that differ only in their numbers. It names the first run to have one."""
    kinds: dict[str, dict[int, str]] = {}  # by the place of the run
    depths: dict[str, int] = {}
    for place, run in enumerate(runs):
        for depth, message in enumerate(messages_of(run)):
            kind = _kind(message) if len(runs) > 1 else message
            kinds.setdefault(kind, {}).setdefault(place, message)
            depths[kind] = min(depth, depths.get(kind, depth))
    lines = []
    for kind in sorted(kinds, key=depths.__getitem__):
        (place, message), *rest = kinds[kind].items()
        others = f" and {len(rest):,} more" if rest else ""
        is_common = len(rest) + 1 == len(runs) and len(set(kinds[kind].values())) == 1
        who = "" if len(runs) == 1 else "All runs" if is_common else runs[place].name + others
        lines.append(f"{one_line(who)}: {message}" if who else message)
    return lines


def _kind(message: str) -> str:
    return re.sub(r"-?\d+([.,]\d+)*(e[-+]?\d+)?", "0", message.removeprefix("Not converged. "))


def _unmet(runs: Sequence[Run], asked: generic.Asked) -> list[str]:
    """No experiment lists its metrics beforehand, so a wrong name shows only now."""
    logged = set().union(*(run.metrics for run in runs), *(run.scores for run in runs))
    missing = [name for name in asked.extra_columns if name not in logged and finished(runs)]
    return [str(unknown("metric of these runs", name, sorted(logged))) for name in missing]


def _listed(title: str, lines: Sequence[str]) -> str:
    most = _MAX_MESSAGES[title]
    more = [f"... and {len(lines) - most:,} more, in MLflow."] if len(lines) > most else []
    return "\n  ".join([f"{title}:", *lines[:most], *more]) if lines else ""
