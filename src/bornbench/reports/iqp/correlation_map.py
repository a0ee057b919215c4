"""The correlation map of several data sets, and their order spectra."""

from collections.abc import Sequence
from functools import partial

from bornbench.plots import style
from bornbench.reports.axes import find_axes, labelled
from bornbench.reports.blocks import Cell, Plot, ReportTable
from bornbench.reports.iqp.arrays import arrays_of
from bornbench.reports.runs import Run

_MAX_SPECTRA = 24
_NOTE = (
    "The null is as many rows of independent bits with the same means, and sd is its standard "
    "deviation. Noise scores high on both axes, so structure can lie below it. Structured beyond "
    "a tree: the order spectrum differs from the null's, and the best tree misses some of the "
    "dependence. That does not forecast a lead for IQP, which sweeps=map_check measures."
)
_SHUFFLED = (
    "The codec gives any field structure, even with its cells shuffled. Only a field's gap from "
    "the shuffled control is its own."
)


def verdict_table(runs: Sequence[Run]) -> list[ReportTable]:
    """Each data set's QCLI and CCI beside their nulls, and its verdict."""
    from bornbench.metrics.placement import against_null, verdict

    rows, points = [], _placed(runs)
    for name, run in points.items():
        metrics = run.metrics
        row: dict[str, Cell] = {"data": name, "verdict": verdict(metrics)}
        row |= {"bits": metrics["n_bits"], "rows": metrics["shots"]}
        judged = metrics.get("judged_shots", metrics["shots"])
        row["judged"] = judged if judged < metrics["shots"] else None
        for score in "qcli", "cci":
            upper = score.upper()
            row |= {upper: metrics[score], f"{upper} null": metrics[f"{score}_null"]}
            row[f"{upper} sd"] = metrics[f"{score}_null_sd"]
            row[f"{upper} is"] = against_null(metrics, score)
            row[f"{upper} shuffled"] = metrics.get(f"{score}_shuffled")
        row["IQP envelope"] = {0.0: "outside", 1.0: "inside"}.get(metrics.get("in_envelope", -1))
        rows.append(row)
    promising = [name for name, run in points.items() if run.metrics["promising"]]
    finding = f"{len(promising)} of {len(rows)} data sets on the map are structured beyond a tree"
    finding += f": {', '.join(promising)}." if 0 < len(promising) <= 5 else "."
    notes = [_NOTE, _SHUFFLED] if any(row["QCLI shuffled"] is not None for row in rows) else [_NOTE]
    if alike := [name for name, run in points.items() if run.metrics.get("promising_shuffled")]:
        finding += f" The codec alone earns that for {', '.join(alike)}: so do its shuffled cells."
    return [ReportTable("Correlation map", rows, notes, finding)] if rows else []


def map_plot(runs: Sequence[Run]) -> list[Plot]:
    """Fig. 5: each data set's CCI against its QCLI."""
    from bornbench.plots.correlation_map import map_figure

    points = {name: run.metrics for name, run in _placed(runs).items()}
    return [Plot("The correlation map (Fig. 5)", partial(map_figure, points))] if points else []


def spectra(runs: Sequence[Run]) -> list[Plot]:
    """Fig. 2: the order spectrum of each data set."""
    from bornbench.plots.correlation import spectra_figure

    points, wanted = _placed(runs), ("order_spectrum", "null_spectrum", "binomial")
    found = {
        f"{style.label(name, 34)}\nQCLI {run.metrics['qcli']:.3g}": arrays
        for name, run in list(points.items())[:_MAX_SPECTRA]
        if (arrays := arrays_of(run, "correlations.npz", *wanted))
    }
    caption = (
        "The share of Walsh power at each order. QCLI is the divergence of the data's from the "
        "binomial, and the null is what independent bits would give."
    )
    if len(found) < len(points):
        caption += f" {len(found)} of {len(points)} data sets are shown."
    return (
        [Plot("Order spectra (Fig. 2)", partial(spectra_figure, found), caption)] if found else []
    )


def _placed(runs: Sequence[Run]) -> dict[str, Run]:
    placed = [run for run in runs if "qcli_verdict" in run.metrics]
    keys = list(dict.fromkeys(["data", *find_axes(placed)]))
    return {name: members[0] for name, members in labelled(placed, keys).items()}
