"""The tables of any sweep: means over seeds, paired comparisons, and what went wrong."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

from bornbench.metrics.agreement import FALSE_ALARM
from bornbench.reports.axes import CHOICES, find_axes, is_instance_key, labelled, poolable
from bornbench.reports.blocks import Cell, ReportTable
from bornbench.reports.estimates import VERDICT_FLAGS, Estimate, matched, mean, paired, reuses_draws
from bornbench.reports.formats.cells import shown
from bornbench.reports.paired import paired_gap
from bornbench.reports.runs import SIMULATOR, Run, grouped, param_values, rank, ranked, values_of
from bornbench.reports.verdicts import tally, weakest

DISAGREEMENTS = "Runs on one model that disagree"
_MAX_METRICS = 8
_MAX_FOR_ALL_PAIRS = 4
_MAX_SETTINGS_ROWS = 60
# For runs that do not say which of their metrics matter most.
_USUAL = [
    *("ess", "tau", "rhat", "ess_per_s", "fidelity", "marginal_mae", "log_z", "entropy_bits"),
    *("qcli", "cci", "mmd2", "mmd2_test", "pdf_js", "conv_mmd2", "correlation"),
]
_FLAGS = (*VERDICT_FLAGS, "simulated", "_enough_rows", "promising", "misread")
_NOT_SCORES = ("_floor", "_null", "_se", "_noise", "coverage_exact", "rhat", *_FLAGS)
_SCALES = ("ess", "tau", "seconds", "compression", "params")  # words of metrics that span decades


def chosen_metrics(runs: Sequence[Run], headline: Sequence[str]) -> list[str]:
    """The metrics to show: the headline's, or else the usual ones."""
    logged = set().union(*(run.metrics for run in runs))
    # A run that leaves the test data alone has the same scores on its validation data.
    shown = (
        name if name in logged else f"{name.removesuffix('_test')}_validation" for name in headline
    )
    chosen = (
        [metric for metric in dict.fromkeys(shown) if metric in logged]
        or [metric for metric in _USUAL if metric in logged and len(logged) > _MAX_METRICS]
        or sorted(logged)[:_MAX_METRICS]
    )
    if "ess" in chosen and "ess_worst" in logged:  # it leads, though older headlines had it later
        chosen.insert(chosen.index("ess"), "ess_worst")
    scored = set().union(*(run.scores for run in runs))
    names = (name for metric in chosen for name in (metric, SIMULATOR + metric))
    return [name for name in dict.fromkeys(names) if name in scored]


def scores_among(runs: Sequence[Run], metrics: Sequence[str]) -> list[str]:
    """Less floors, errors, flags and simulators' timings. Those that all runs have come first."""
    metrics = [metric for metric in metrics if not metric.startswith(SIMULATOR)]
    scores = [metric for metric in metrics if not metric.endswith(_NOT_SCORES)] or metrics
    kinds = grouped(ranked(runs), CHOICES).values()
    return sorted(scores, key=lambda metric: -sum(bool(values_of(each, metric)) for each in kinds))


def means(
    runs: Sequence[Run], metrics: Sequence[str], pooled: Sequence[str] = ("seed",)
) -> ReportTable:
    """A row for each setting, averaged over the `pooled` keys."""
    axes = find_axes(runs)
    kept = [key for key in axes if key not in pooled]
    rows = [
        {
            **dict(zip(kept, setting, strict=True)),
            "runs": tally(members),
            **{
                f"{name} " if name in [*kept, "runs"] else name: mean(members, name)
                for name in metrics
            },
        }
        for setting, members in grouped(runs, kept).items()
    ]
    over = [key for key in axes if key in pooled]
    notes = uneven_rows(list(grouped(runs, kept).values()), over)
    title = f"Results of {runs[0].name}" if len(runs) == 1 else "Results"
    return ReportTable(f"Means over {', '.join(over)}" if over else title, rows, notes)


def uneven_rows(rows: Sequence[Sequence[Run]], pooled: Sequence[str]) -> list[str]:
    """A warning, if the rows of a table do not average the same instances."""
    covered = {frozenset(run.settings(pooled) for run in row if not run.error) for row in rows}
    covered = {each for each in covered if any(map(all, each))}
    warning = "The rows cover different instances, so only paired comparisons between them hold."
    return [warning] if len(covered) > 1 and bool(pooled) else []


def comparisons(runs: Sequence[Run], metrics: Sequence[str]) -> list[ReportTable]:
    """Over the seeds of each instance or, if there is one seed, over the instances."""
    axes = find_axes(runs)
    methods = labelled(runs, [key for key in axes if not is_instance_key(key)])
    names = [name for name, members in methods.items() if ranked(members)]
    instances = [key for key in axes if is_instance_key(key)]
    over = ["seed"] if "seed" in axes else poolable(runs, instances)
    kept = [key for key in instances if key not in over]
    few = len(names) <= _MAX_FOR_ALL_PAIRS
    compared = list(combinations(names, 2)) if few else [(names[0], name) for name in names[1:]]
    as_ratio = {metric: _is_scale(runs, metric) for metric in scores_among(runs, metrics)}
    headers = {m: f"{m}, {'ratio' if ratio else 'difference'}" for m, ratio in as_ratio.items()}
    rows: list[dict[str, Cell]] = []
    unranked = sum(not (run.error or run.is_ranked) for run in runs)
    remarks = {
        "Each pair shares its instance. Ratios are geometric means. "
        "The intervals do not allow for the number of comparisons.": True,
        f"Left out, as failed or copies: {unranked:,} of {len(runs):,} runs.": bool(unranked),
        "A distance depends on the number of draws, so read it beside its floor.": any(
            f"{metric}_floor" in metrics for metric in headers
        ),
    }
    for base, name in compared:
        strata: dict[tuple[str, ...], list[tuple[Run, Run]]] = {}
        for pair in matched(methods[name], methods[base]):
            strata.setdefault(pair[0].settings(kept), []).append(pair)
        for setting, pairs in strata.items():
            gaps = {header: _gap(pairs, m, as_ratio[m]) for m, header in headers.items()}
            if any(gaps.values()):
                row: dict[str, Cell] = {"method": name, "against": base, "pairs": len(pairs)}
                used = (run for pair in pairs if len(ranked(pair)) == 2 for run in pair)
                row["verdict"] = weakest(used)
                rows.append({**dict(zip(kept, setting, strict=True)), **row, **gaps})
                if reuses_draws(pairs):
                    remarks["A file of draws is one sample, so seeds give it no interval."] = True
    if not rows:
        return []
    rows.sort(key=lambda row: [rank(str(row[key])) for key in kept])
    title = f"Paired comparisons over {', '.join(over)}" if over else "Paired comparisons"
    footnotes = [remark for remark, applies in remarks.items() if applies]
    leading = max(headers, key=lambda metric: len(set(values_of(ranked(runs), metric))) > 1)
    return [ReportTable(title, rows, footnotes, _clearest(rows, headers[leading], kept))]


def _gap(pairs: Sequence[tuple[Run, Run]], metric: str, ratio: bool) -> Estimate | None:
    """Where the pairs give no interval, two generators have one from their test blocks."""
    across = paired(pairs, metric, ratio)
    return paired_gap(pairs, metric) or across if across and across.low is None else across


def troubles(runs: Sequence[Run]) -> list[ReportTable]:
    """The runs that failed, copied, or did not finish or converge, and why."""
    rows = [
        {"run": run.name, "state": run.label, "why": run.error or " ".join(run.notes)}
        for run in sorted(runs, key=lambda run: (not run.error, rank(run.name)))
        if _is_troubled(run)
    ]
    counts = Counter(row["state"] for row in rows)
    examples = {row["state"]: row["run"] for row in reversed(rows)}
    kinds = [f"{count:,} {state} (such as {examples[state]})" for state, count in counts.items()]
    finding = f"Of {len(runs):,} runs: {', '.join(kinds)}."
    return (
        [
            ReportTable(
                "Runs that failed, copied, or did not finish or converge", rows, finding=finding
            )
        ]
        if rows
        else []
    )


def disagreements(runs: Sequence[Run]) -> list[ReportTable]:
    """With any other run in the store, of this sweep or not."""
    sentences = list(dict.fromkeys(each for run in runs for each in run.disagreements))
    if not sentences:
        return []
    note = (
        f"Sound runs on one model disagree in mean log weight with a chance of about "
        f"{FALSE_ALARM:g}, all pairs together. A run that is shown wrong counts as failed."
    )
    rows = [{"what they show": each} for each in sentences]
    return [ReportTable(DISAGREEMENTS, rows, [note])]


def notes(runs: Sequence[Run]) -> list[ReportTable]:
    """Each distinct note of the sound runs, with its count."""
    having: dict[str, list[str]] = {}
    for run in runs:
        for note in run.notes if not _is_troubled(run) else ():
            having.setdefault(note, []).append(run.name)
    rows: list[dict[str, Cell]] = [
        {"note": note, "runs": len(names), "such as": min(names)}
        for note, names in sorted(having.items(), key=lambda pair: (-len(pair[1]), pair[0]))
    ]
    folded = not any(run.has_caveat for run in runs)
    return [ReportTable("Notes of the runs", rows, folded=folded)] if rows else []


def settings(runs: Sequence[Run]) -> list[ReportTable]:
    """Every key, so that those which follow a choice can be seen too."""
    rows = []
    for key, values in sorted(param_values(runs).items()):
        ordered = sorted(values, key=rank)
        more = len(ordered) - _MAX_SETTINGS_ROWS
        listed = ", ".join(ordered[:_MAX_SETTINGS_ROWS]) + (
            f" and {more:,} more" if more > 0 else ""
        )
        rows.append({"key": key, "values": listed})
    return [ReportTable("Settings", rows, folded=True)] if rows else []


def _is_troubled(run: Run) -> bool:
    return run.unconverged or not run.is_ranked


def _is_scale(runs: Sequence[Run], metric: str) -> bool:
    """A user's own 'tau' may be Kendall's, and a ratio would drop its pairs below zero."""
    is_named_so = any(word in _SCALES for word in metric.split("_"))
    return is_named_so and min(values_of(runs, metric), default=1) > 0


def _clearest(rows: Sequence[dict[str, Cell]], header: str, kept: Sequence[str]) -> str:
    """How many comparisons of the leading metric show a gap, and the widest of them."""
    metric, _, kind = header.rpartition(", ")
    even = float(kind == "ratio")
    bounded = [
        (gap, row)
        for row in rows
        if isinstance(gap := row[header], Estimate) and gap.low is not None
    ]
    if not bounded:
        return ""
    clear = [(gap, row) for gap, row in bounded if gap.excludes(even)]
    found = (
        f"{metric} differs beyond its interval in {len(clear)} of {len(bounded)} paired comparisons"
    )
    if not clear:
        doubted = any(row["verdict"] not in ("", "verified") for _, row in bounded)
        return f"{found}, not all of verified runs." if doubted else f"{found}."
    gap, row = max(
        clear,
        key=lambda each: max(each[0].value, 1 / each[0].value) if even else abs(each[0].value),
    )
    place = "".join(f", {key}={row[key]}" for key in kept if row[key])
    compared = f"{row['method']} against {row['against']}"
    verdict = f", {row['verdict']}" if row["verdict"] else ""
    return f"{found}; the widest is {compared}{place} ({kind} {shown(gap)}{verdict})."
