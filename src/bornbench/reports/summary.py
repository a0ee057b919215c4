"""What a sweep prints when it ends."""

from collections import Counter
from collections.abc import Callable, Sequence
from statistics import stdev
from typing import Any

from bornbench.reports import correlation_map, ess, paper_tables, support_mismatch, turbulence
from bornbench.reports.runs import Run, grouped, mean_of, table

TABLES: dict[str, Callable[[Sequence[Run], Sequence[str]], str]] = {
    "ess_ratios": ess.ess_ratios,
    "ess_rates": ess.ess_rates,
    "correlation_map": correlation_map.verdict_table,
    "support_mismatch": support_mismatch.trends,
    "turbulence": turbulence.scores,
    **paper_tables.TABLES,
}
# Each returns a matplotlib Figure.
FIGURES: dict[str, Callable[[Sequence[Run], Sequence[str]], Any]] = {
    "correlation_map": correlation_map.map_figure,
    "mmd_against_qcli": support_mismatch.mmd_against_qcli,
    "cci_against_qcli": support_mismatch.cci_against_qcli,
    "turbulence": turbulence.score_figure,
    "dcgan_scaling": turbulence.scaling_figure,
}

_MAX_ROWS = 24
_MAX_MESSAGES = 8
# Instances are pooled, in this order, until the summary fits. Methods never are.
_INSTANCE_AXES = ("seed", "n", "graph")


def summarise(
    runs: Sequence[Run], axes: Sequence[str], headline: Sequence[str], tables: Sequence[str]
) -> str:
    sections = []
    if len(runs) > 1 and not tables:
        sections.append(_overview(runs, axes, headline))
    elif len(runs) == 1 and runs[0].metrics:
        sections.append(
            table(runs[0].name, ["metric", "value"], sorted(runs[0].metrics.items()), 7)
        )
    sections += [TABLES[name](runs, axes) for name in tables]
    sections.append(_messages("Notes", _notes(runs)))
    sections.append(_messages("Failed", [(run, run.error) for run in runs if run.error]))
    return "\n\n".join(filter(None, sections))


def _overview(runs: Sequence[Run], axes: Sequence[str], headline: Sequence[str]) -> str:
    kept = list(axes)
    for axis in _INSTANCE_AXES:
        too_long = len(grouped(runs, kept)) > _MAX_ROWS
        if axis in kept and (too_long or (axis == "seed" and len(kept) > 1)):
            kept.remove(axis)
    logged = {metric for run in runs for metric in run.metrics}
    metrics = [metric for metric in headline or sorted(logged) if metric in logged]
    rows = []
    for settings, members in grouped(runs, kept).items():
        failed = sum(bool(run.error) for run in members)
        count = f"{len(members) - failed}" + f" (+{failed} failed)" * bool(failed)
        spread = [_spread(members, metrics[0])] if metrics and kept != list(axes) else []
        means = [mean_of(members, metric) for metric in metrics]
        rows.append([*settings, count, *means[:1], *spread, *means[1:]])
    pooled = ", ".join(axis for axis in axes if axis not in kept)
    headers = [*kept, "runs", *metrics[:1], *["its sd"] * bool(metrics and pooled), *metrics[1:]]
    return table(f"Means over {pooled}" if pooled else "Results", headers, rows)


def _spread(runs: Sequence[Run], metric: str) -> float | None:
    values = [run.metrics[metric] for run in runs if metric in run.metrics]
    return stdev(values) if len(values) > 1 else None


def _notes(runs: Sequence[Run]) -> list[tuple[Run, str]]:
    """Each distinct note once, those of unconverged runs first."""
    first_with: dict[str, Run] = {}
    for run in sorted(runs, key=_urgency):
        for note in run.notes:
            first_with.setdefault(note, run)
    counts = Counter(note for run in runs for note in run.notes)
    return [
        (run, note + f" ({counts[note]} runs)" * (counts[note] > 1))
        for note, run in first_with.items()
    ]


def _urgency(run: Run) -> tuple[bool, float]:
    return "misread" not in run.metrics, run.metrics.get("converged", 1)


def _messages(title: str, messages: Sequence[tuple[Run, str]]) -> str:
    lines = [f"  {run.name}: {message}" for run, message in messages[:_MAX_MESSAGES]]
    if (more := len(messages) - _MAX_MESSAGES) > 0:
        lines.append(f"  ... and {more} more, in the runs' tags.")
    return "\n".join([f"{title}:", *lines]) if lines else ""
