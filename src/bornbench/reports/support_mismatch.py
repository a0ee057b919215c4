"""Figs. 3 and 4 of the IQP paper, and the trends in them as numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from bornbench.reports.runs import Run, grouped, mean_of, table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PUSH, _LEARNER, _TARGET = (
    f"experiment.{key}" for key in ("push", "learner_gates", "target_gates")
)
_ENVELOPE_BINS = 7


def trends(runs: Sequence[Run], axes: Sequence[str]) -> str:
    keys = _panel_keys(axes)
    rows = []
    for setting, members in grouped(_own(runs), keys).items():
        qcli, mmd2 = _values(members, "qcli"), _values(members, "mmd2")
        below = sum(run.metrics["mmd2"] < run.metrics["mmd2_floor"] for run in members)
        means = [
            mean_of(members, metric)
            for metric in ("mmd2", "mmd2_independent", "mmd2_noise", "mmd2_floor")
        ]
        rows.append([*setting, max(qcli), *means, f"{below} of {len(members)}", _trend(qcli, mmd2)])
    headers = [key.removeprefix("experiment.") for key in keys]
    headers += [
        "highest QCLI",
        "MMD^2",
        "independent",
        "shot noise",
        "floor",
        "under the floor",
        "MMD^2 with QCLI",
    ]
    return (
        table("Support mismatch, means over targets", headers, rows)
        + "\nThe last column is Spearman's rho. In the paper the worst MMD falls as QCLI rises."
    )


def mmd_against_qcli(runs: Sequence[Run], axes: Sequence[str]) -> Figure:
    """A panel for each way of pushing and each learner, with the envelopes of its points."""
    keys = _panel_keys(axes)
    panels = grouped(_own(runs), keys)
    columns = len(grouped(_own(runs), [_LEARNER]))
    figure, plots = _grid(len(panels), columns, "MMD$^2$ of the learner")
    for plot, (setting, members) in zip(plots, panels.items(), strict=False):
        qcli, mmd2 = _values(members, "qcli"), _values(members, "mmd2")
        plot.fill_between(*_envelope(qcli, mmd2), alpha=0.2, label="envelope")
        plot.plot(qcli, mmd2, "o", markersize=4, color="C0", label="trained learner")
        plot.plot(qcli, _values(members, "mmd2_floor"), "x", color="C1", label="spectral floor")
        control = _values(members, "mmd2_independent")
        plot.plot(qcli, control, "+", color="C2", label="independent bits")
        plot.plot(qcli, _values(members, "mmd2_noise"), ".", color="grey", label="shot noise")
        plot.set(yscale="log", title=_title(keys, setting))
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def cci_against_qcli(runs: Sequence[Run], axes: Sequence[str]) -> Figure:
    keys = [key for key in _panel_keys(axes) if key != _LEARNER]
    panels = grouped(_own(runs), keys)
    figure, plots = _grid(len(panels), min(3, len(panels)), "CCI of the target")
    for plot, (setting, members) in zip(plots, panels.items(), strict=False):
        for (gates,), targets in grouped(members, [_TARGET]).items():
            points = sorted({(run.metrics["qcli"], run.metrics["cci"]) for run in targets})
            plot.plot(*zip(*points, strict=True), "o-", markersize=4, linewidth=0.7, label=gates)
        nulls = _values(members, "qcli"), _values(members, "cci_null")
        plot.plot(*nulls, "_", color="grey", label="null")
        plot.set(title=_title(keys, setting))
    handles = plots[0].get_legend_handles_labels()
    figure.legend(*handles, title="target gates", loc="outside right center")
    return figure


def _own(runs: Sequence[Run]) -> list[Run]:
    return [run for run in runs if run.params["experiment"] == "support_mismatch" and not run.error]


def _panel_keys(axes: Sequence[str]) -> list[str]:
    """Targets are pooled. Any other swept key splits the panels."""
    placed = ("experiment", "seed", "experiment.qcli_goal", _TARGET, _PUSH, _LEARNER)
    return [_PUSH, *(key for key in axes if key not in placed), _LEARNER]


def _title(keys: Sequence[str], setting: Sequence[str]) -> str:
    pairs = zip(keys, setting, strict=True)
    return ", ".join(f"{key.removeprefix('experiment.')}={value}" for key, value in pairs)


def _values(runs: Sequence[Run], metric: str) -> list[float]:
    return [run.metrics[metric] for run in runs]


def _trend(first: Sequence[float], second: Sequence[float]) -> str | None:
    if len(set(first)) < 3 or len(set(second)) < 3:
        return None
    from scipy.stats import spearmanr

    rho, p_value = spearmanr(first, second)
    return f"{rho:+.2f} (p = {p_value:.1g})"


def _envelope(x: Sequence[float], y: Sequence[float]) -> tuple[tuple[float, ...], ...]:
    """The least and greatest y, at both ends of bins of about equally many points."""
    import numpy as np

    points = np.array(sorted(zip(x, y, strict=True)))
    bins = np.array_split(points, max(1, min(_ENVELOPE_BINS, len(points) // 3)))
    corners = [
        (end, each[:, 1].min(), each[:, 1].max()) for each in bins for end in each[[0, -1], 0]
    ]
    return tuple(zip(*corners, strict=True))


def _grid(panels: int, columns: int, label: str) -> tuple[Figure, Any]:
    from matplotlib.figure import Figure

    columns = max(1, columns)
    rows = max(1, -(-panels // columns))
    figure = Figure((1.5 + 3.6 * columns, 1 + 3 * rows), layout="constrained")
    plots = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    figure.supxlabel("QCLI of the target's shots")
    figure.supylabel(label)
    return figure, plots.ravel()
