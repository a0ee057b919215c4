"""The tables of any sweep: means over seeds, paired comparisons, and what went wrong."""

from collections import ChainMap, Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from bornbench.metrics.agreement import FALSE_ALARM
from bornbench.reports.axes import CHOICES, find_axes, is_instance_key, labelled, poolable
from bornbench.reports.blocks import Cell, ReportTable, Row
from bornbench.reports.estimates import VERDICT_FLAGS, Estimate, matched, mean, paired, reuses_draws
from bornbench.reports.formats.cells import shown
from bornbench.reports.glossary import meaning, metric_entry
from bornbench.reports.paired import paired_gap
from bornbench.reports.runs import SIMULATOR, Run, grouped, param_values, rank, ranked, values_of
from bornbench.reports.tallies import tally, weakest

DISAGREEMENTS = "Runs on one model that disagree"
TROUBLES = "Runs that failed, copied, or did not finish or converge"
METHODS = ("sampler", "model", "ansatz", "backend", "qpu", "experiment")  # a rival is one's choice
_MAX_METRICS = 8
_MAX_SETTINGS_ROWS = 60
# For runs that do not say which of their metrics matter most.
_USUAL = [
    *("ess", "tau", "rhat", "ess_per_s", "fidelity", "marginal_mae", "log_z", "entropy_bits"),
    *("qcli", "cci", "mmd2", "mmd2_test", "pdf_js", "conv_mmd2", "correlation"),
]
_FLAGS = (*VERDICT_FLAGS, "simulated", "_enough_rows", "promising", "misread")
_NOT_SCORES = ("_floor", "_null", "_se", "_noise", "coverage_exact", "rhat", *_FLAGS)
# The words of metrics that span decades.
_SCALES = ("ess", "tau", "seconds", "compression", "params", "updates", "gates", "shots")


@dataclass(frozen=True)
class Asked:
    """What the user asked of the tables.

    Args:
        extra_columns: Metrics to show besides the usual ones.
        rival: The choice, such as gibbs, that the others are compared with, in place of the best.
        sides: classical, quantum or control by choice, where `compare` was told.
        held_back: The side of each choice that the budget of `compare` left out or cut short.
    """

    extra_columns: tuple[str, ...] = ()
    rival: str | None = None
    sides: Mapping[str, str] = field(default_factory=dict, hash=False)
    held_back: Mapping[str, str] | None = field(default=None, hash=False)

    def after(self, *earlier: "Asked") -> "Asked":
        """With what earlier commands asked, newest first, where this says nothing."""
        columns = (name for each in [*earlier, self] for name in each.extra_columns)
        rivals = (each.rival for each in [self, *earlier] if each.rival)
        sides = ChainMap(*(dict(each.sides) for each in [self, *earlier]))
        # One comparison that gave a method its time is enough.
        held = [each.held_back for each in [self, *earlier] if each.held_back is not None]
        always = {k: v for k, v in held[0].items() if all(k in h for h in held)} if held else None
        return Asked(tuple(dict.fromkeys(columns)), next(rivals, None), dict(sides), always)


USUAL = Asked()


def chosen_metrics(
    runs: Sequence[Run], headline: Sequence[str], extra: Sequence[str] = ()
) -> list[str]:
    """The metrics to show: the headline's, or else the usual ones, and then the `extra` ones."""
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
    return scored_among(runs, [*chosen, *extra])


def scored_among(runs: Sequence[Run], metrics: Sequence[str]) -> list[str]:
    """Those that some run has, under the names that tables give them."""
    scored = set().union(*(run.scores for run in runs))
    names = (name for metric in metrics for name in (metric, SIMULATOR + metric))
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
    title = f"Means over {', '.join(over)}" if over else title
    legend = _own_words(kept, "The setting of that key.")
    legend |= _own_words(metrics, "The metric of that name, as the runs logged it.")
    return ReportTable(title, rows, notes, legend=legend)


def _own_words(headers: Sequence[str], words: str) -> dict[str, str]:
    """For the keys and metrics of the user's own parts."""
    return {header: words for header in headers if not meaning(header)}


def uneven_rows(rows: Sequence[Sequence[Run]], pooled: Sequence[str]) -> list[str]:
    """A warning, if the rows of a table do not average the same instances."""
    covered = {frozenset(run.settings(pooled) for run in row if not run.error) for row in rows}
    covered = {each for each in covered if any(map(all, each))}
    warning = "The rows cover different instances, so only paired comparisons between them hold."
    return [warning] if len(covered) > 1 and bool(pooled) else []


def comparisons(
    runs: Sequence[Run], metrics: Sequence[str], rival: str | None = None
) -> list[ReportTable]:
    """Each method against the `rival`, or the best. A ratio above 1 always favours the method.

    The means are over the seeds of each instance or, if there is one seed, over the instances.
    """
    axes = find_axes(runs)
    methods = labelled(runs, [key for key in axes if not is_instance_key(key)])
    instances = [key for key in axes if is_instance_key(key)]
    over = ["seed"] if "seed" in axes else poolable(runs, instances)
    kept = [key for key in instances if key not in over]
    headers = {metric: _header(runs, metric) for metric in scores_among(runs, metrics)}
    if len(methods) < 2 or not headers:
        return []
    leading = _leading(methods, list(headers))
    strata = {name: grouped(members, kept) for name, members in methods.items()}
    rows: list[dict[str, Cell]] = []
    reused, named = False, set()
    for setting in grouped(runs, kept):
        met = {name: each[setting] for name, each in strata.items() if setting in each}
        asked = {name: each for name, each in met.items() if _is_choice(each, rival)}
        base = _best(asked or met, leading)
        named.add(bool(asked))
        for name in (name for name in met if name != base):
            pairs = matched(met[name], met[base])
            gaps = {header: _gap(pairs, metric, header) for metric, header in headers.items()}
            if any(gaps.values()):
                row: dict[str, Cell] = {"method": name, "against": base, "pairs": len(pairs)}
                used = (run for pair in pairs if len(ranked(pair)) == 2 for run in pair)
                row["verdict"] = weakest(used)
                rows.append({**dict(zip(kept, setting, strict=True)), **row, **gaps})
                reused |= reuses_draws(pairs)
    if not rows:
        return []
    unranked = sum(not (run.error or run.is_ranked) for run in runs)
    best = f"the best by {leading}" if metric_entry(leading).sign else "the first"
    remarks = {
        f"Left out, as failed or copies: {unranked:,} of {len(runs):,} runs.": bool(unranked),
        f"Where {rival} has no results, the rival is {best}.": bool(rival) and False in named,
        "A file of draws is one sample, so seeds give it no interval.": reused,
        f"The rival is {rival or best}. Ratios are geometric means, and above 1 favour the method. "
        "The intervals do not allow for the number of comparisons.": True,
        "A distance depends on the number of draws, so read it beside its floor.": any(
            f"{metric}_floor" in metrics for metric in headers
        ),
    }
    title = f"Paired comparisons over {', '.join(over)}" if over else "Paired comparisons"
    footnotes = [remark for remark, applies in remarks.items() if applies]
    finding = _closest(rows, leading, headers[leading], kept)
    legend = _own_words(kept, "The setting of that key.")
    return [ReportTable(title, rows, footnotes, finding, legend=legend)]


def _header(runs: Sequence[Run], metric: str) -> str:
    if not _is_scale(runs, metric):
        return f"{metric}, difference"
    return f"{'1/' if metric_entry(metric).sign < 0 else ''}{metric}, ratio"


def _leading(methods: Mapping[str, Sequence[Run]], metrics: Sequence[str]) -> str:
    """The metric that ranks: the speed if two methods have one, or else the first that varies."""
    sound = [each for members in methods.values() if (each := ranked(members))]
    if "ess_per_s" in metrics and sum(bool(values_of(each, "ess_per_s")) for each in sound) > 1:
        return "ess_per_s"
    runs = [run for each in sound for run in each]
    return max(metrics, key=lambda metric: len(set(values_of(runs, metric))) > 1)


def _is_choice(runs: Sequence[Run], choice: str | None) -> bool:
    return any(choice in run.settings(METHODS) for run in ranked(runs))


def _best(methods: Mapping[str, Sequence[Run]], metric: str) -> str:
    """One that fails the hard instances has a mean over the easy ones, and comes later."""

    def merit(name: str) -> tuple[int, float, int]:
        values = values_of(sound := ranked(methods[name]), metric)
        return len(values), metric_entry(metric).sign * fmean(values or [0]), len(sound)

    return max(methods, key=merit)


def _gap(pairs: Sequence[tuple[Run, Run]], metric: str, header: str) -> Estimate | None:
    """Where the pairs give no interval, two generators have one from their test blocks."""
    if header == f"1/{metric}, ratio":
        return paired([(second, first) for first, second in pairs], metric, ratio=True)
    across = paired(pairs, metric, header.endswith("ratio"))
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
    return [ReportTable(TROUBLES, rows, finding=finding)] if rows else []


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
    """Each distinct note of the sound runs, with its count. The routine ones come last."""
    having: dict[str, list[str]] = {}
    for run in runs:
        for note in run.notes if not _is_troubled(run) else ():
            having.setdefault(note, []).append(run.name)
    rows: list[dict[str, Cell]] = [
        {"note": note, "runs": len(names), "such as": min(names)}
        for note, names in sorted(having.items(), key=lambda pair: (len(pair[1]), pair[0]))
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


def _closest(rows: Sequence[Row], metric: str, header: str, kept: Sequence[str]) -> str:
    """How many comparisons of the leading metric show a gap, and the narrowest of them all."""
    kind = header.rpartition(", ")[2]
    even = float(kind == "ratio")
    bounded = [
        (gap, row)
        for row in rows
        if isinstance(gap := row[header], Estimate) and gap.low is not None
    ]
    if not bounded:
        return ""
    clear = sum(gap.excludes(even) for gap, _ in bounded)
    gap, row = min(
        bounded,
        key=lambda each: max(each[0].value, 1 / each[0].value) if even else abs(each[0].value),
    )
    place = "".join(f", {key}={row[key]}" for key in kept if row[key])
    verdict = f", {row['verdict']}" if row["verdict"] else ""
    return (
        f"{metric} clearly differs from the rival's in {clear} of {len(bounded)} comparisons. The "
        f"closest is {row['method']} against {row['against']}{place} "
        f"({kind} {shown(gap)}{verdict})."
    )
