"""Table 2 of the IQP paper, with the controls and floors that it lacks."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bornbench.reports.axes import find_axes, labelled
from bornbench.reports.blocks import Cell, ReportTable
from bornbench.reports.estimates import matched, mean, paired
from bornbench.reports.formats.cells import shown
from bornbench.reports.generic import uneven_rows
from bornbench.reports.iqp.sizes import CONTROL_MODELS, against_control, size_table, stored
from bornbench.reports.published import PaperColumns
from bornbench.reports.runs import Run, finished, grouped, mean_of, of_experiment, ranked
from bornbench.reports.tallies import tally

CONTROLS = {
    "anchor_interpolation": "_control",
    "anchor_spline": "_spline_control",
    "anchor_mean": "_mean_control",
}
PAPERS_SCORES = ("pdf_js", "conv_mmd2", "correlation")
OUR_SCORES = ("fluctuation_correlation", "spectrum_error", "structure_error")
FLOORS = {"floor: the codec": "_floor", "floor: other true frames": "_sampling_floor"}
_ANCHORS = "experiment.anchors"
_VARIANTS = {"iqp_published": "model.max_weight", "dcgan": "model.size"}
_SPLINE = (
    "iqp is fitted to the cubic spline through the snapshots, so its control is anchor_spline. "
    "What it gains over anchor_interpolation is the spline's gain."
)

Rows = dict[tuple[str, int], list[Run]]  # by model and number of snapshots


def scores(runs: Sequence[Run]) -> list[ReportTable]:
    """Up to four tables for each data set and protocol."""
    tables = []
    for title, members in studies(runs).items():
        seeds, rows = len({run.params["seed"] for run in members}), rows_of(members)
        title += f", mean over {seeds} seeds" if seeds > 1 else ""
        main = _table(f"Table 2, on {title}", members, rows, ("n_params", *PAPERS_SCORES))
        is_even = not uneven_rows(list(rows.values()), ["seed"])
        tables.append(replace(main, finding=_best(rows) if is_even else ""))
        tables.append(
            _table(f"Further scores, on {title}", members, rows, (*OUR_SCORES, "train_seconds"))
        )
        tables += [*size_table(title, rows), *_against_iqp(title, rows)]
    return tables


def studies(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Runs by a title that names their data and protocol. Only those of one study compare."""
    own = of_experiment(runs, "turbulence")
    keys = dict.fromkeys(["data", *filter(_sets_the_study, find_axes(own))])
    found = labelled(own, list(keys))
    return {
        title: each for title, each in found.items() if any("pdf_js" in r.metrics for r in each)
    }


def rows_of(runs: Sequence[Run]) -> Rows:
    """A name holds the keys that vary within its model. A control that was not run gets its row
    from what the other runs logged of it."""
    keys = [key for key in find_axes(runs) if key not in ("seed", _ANCHORS)]
    # A short series gives several anchor counts the same anchors: one run of each seed counts.
    counts = {run.params[_ANCHORS]: int(run.metrics["n_anchors"]) for run in finished(runs)}
    rows: dict[tuple[str, int], dict[str, Run]] = {}
    for (model, *_), alike in grouped(runs, ["model", *_VARIANTS.values()]).items():
        varied = [key for key in keys if len(grouped(alike, [key])) > 1]
        for run in sorted(alike, key=lambda run: not run.error):
            name = _variant(run).replace(" ", " weight " if model == "iqp_published" else " ")
            name = " ".join([name, *(f"{key}={run.params.get(key, '')}" for key in varied)])
            name = re.sub(r" model\.budget=(None|null|)(?= |$)", "", name)
            count = counts.get(run.params[_ANCHORS], int(run.params[_ANCHORS]))
            rows.setdefault((name, count), {})[run.params["seed"]] = run
    logged: dict[tuple[str, int], dict[str, Run]] = {}
    # A model that follows time comes last and is kept, as it logs the controls' correlations too.
    for run in sorted(finished(runs), key=lambda run: "correlation" in run.metrics):
        for name in CONTROLS:
            if (control := _logged_control(run, name)).metrics:
                row = name, int(run.metrics["n_anchors"])
                logged.setdefault(row, {})[run.params["seed"]] = control
    rows |= {row: each for row, each in logged.items() if row not in rows}
    return {row: list(rows[row].values()) for row in sorted(rows, key=lambda row: row[1])}


def _table(title: str, runs: Sequence[Run], rows: Rows, metrics: Sequence[str]) -> ReportTable:
    paper, lines = PaperColumns("turbulence"), []
    for (name, count), each in rows.items():
        row: dict[str, Cell] = {"model": name, "snapshots": count}
        row |= {metric: mean(each, metric) for metric in metrics}
        row["runs"] = tally(each) if tally(each) != str(len(each)) else None
        lines.append(paper.row(row, f"{_variant(each[0])} {count}", f"for {name} on {count}", each))
    for name, suffix in FLOORS.items():
        lines.append({"model": name, **{each: mean_of(runs, each + suffix) for each in metrics}})
    notes = [_SPLINE] if any(run.params["model"] == "iqp" for run in runs) else []
    notes += [*uneven_rows(list(rows.values()), ["seed"]), *paper.notes()]
    return ReportTable(title, lines, notes)


def _against_iqp(title: str, rows: Rows) -> list[ReportTable]:
    base = next((row for row in rows if row[0].startswith("iqp") and ranked(rows[row])), None)
    if base is None or len(rows[base]) < 2:
        return []
    lines: list[dict[str, Cell]] = [
        {
            "model": name,
            "snapshots": count,
            **{
                score: paired(matched(each, rows[base]), score, ratio=score != "correlation")
                for score in (*PAPERS_SCORES, "spectrum_error")
            },
            "runs": tally(each) if len(ranked(each)) < len(each) else None,
        }
        for (name, count), each in rows.items()
        if (name, count) != base
    ]
    note = "Geometric means of the ratio, but for correlation, which is a difference."
    return [ReportTable(f"Against {base[0]} on {base[1]}, seed by seed, on {title}", lines, [note])]


def _best(rows: Rows) -> str:
    """At the number of snapshots on which the most models were trained.

    A model with a failed run or a copy is not ranked, as its other seeds would flatter it.
    """
    means = {
        row: score
        for row, each in rows.items()
        if ranked(each) == finished(each) and (score := mean(each, "pdf_js"))
    }
    controls = {
        name for name, count in means if rows[name, count][0].params["model"] in CONTROL_MODELS
    }
    counts = [count for name, count in means if name not in controls]
    if not counts:
        return ""
    count = max(counts, key=counts.count)
    found = {name: score for (name, each), score in means.items() if each == count}
    learned = sorted(found.keys() - controls, key=lambda name: (found[name].value, name))
    best = [
        f"{shown(found[name])} for {name}"
        + (" (untrained)" if any(run.metrics.get("untrained") for run in rows[name, count]) else "")
        + f" ({stored(rows[name, count]):,} numbers; "
        + f"{against_control(rows[name, count], 'pdf_js')})"
        for name in learned[:2]
    ]
    text = f"On {count} snapshots, mean pdf_js is "
    text += ", the lowest of the ranked models, then ".join(best)
    has_iqp = any(rows[name, count][0].params["model"] == "iqp" for name in learned[:2])
    if spline := found.get("anchor_spline"):
        fitted = " that iqp is fitted to" if has_iqp else ""
        text += f"; with no training, the cubic spline{fitted} scores {shown(spline)}"
    elif has_iqp:  # beside the linear control alone, it would get the credit for the spline
        return f"{text}; iqp is fitted to a cubic spline, which these runs did not score."
    if linear := found.get("anchor_interpolation"):
        text += f"; linear interpolation scores {shown(linear)}"
    return f"{text}."


def _variant(run: Run) -> str:
    model = run.params["model"]
    return f"{model} {run.params.get(_VARIANTS.get(model, ''), '')}".strip()


def _sets_the_study(key: str) -> bool:
    return key.partition(".")[0] in ("data", "experiment") and key != _ANCHORS


def _logged_control(run: Run, name: str) -> Run:
    keys = {score: score + CONTROLS[name] for score in PAPERS_SCORES + OUR_SCORES}
    metrics = {score: run.metrics[key] for score, key in keys.items() if key in run.metrics}
    return Run(name, {**run.params, "model": name}, metrics)
