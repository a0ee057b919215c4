"""Figs. 3 and 4 of the IQP paper, and the trends in them as numbers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from bornbench.plots import style
from bornbench.reports.axes import find_axes
from bornbench.reports.blocks import Cell, Plot, ReportTable
from bornbench.reports.estimates import mean
from bornbench.reports.published import is_like_the_paper, published
from bornbench.reports.runs import Run, finished, grouped, mean_of, of_experiment, values_of
from bornbench.reports.tallies import tally

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NAME = "support_mismatch"
_PUSH, _LEARNER, _TARGET = (f"experiment.{k}" for k in ("push", "learner_gates", "target_gates"))
_ENVELOPE_BINS = 7
_MAX_PANELS = 24
_LEVEL = 0.05
_FLOORS = {"independent": "mmd2_independent", "shot noise": "mmd2_noise", "floor": "mmd2_floor"}


def trends(runs: Sequence[Run]) -> list[ReportTable]:
    """The rank correlation of MMD² with QCLI in each setting."""
    runs = of_experiment(runs, _NAME)
    if not finished(runs):
        return []
    keys, rows = _panel_keys(runs), []
    for setting, members in grouped(runs, keys).items():
        done = finished(members)
        qcli, mmd2 = values_of(done, "qcli"), values_of(done, "mmd2")
        row: dict[str, Cell] = dict(zip(map(_short, keys), setting, strict=True))
        row |= {"runs": tally(members), **_trend(qcli, mmd2)}
        row |= {"highest QCLI": max(qcli, default=None)}
        row["MMD²"] = mean(members, "mmd2")
        row |= {header: mean_of(done, metric) for header, metric in _FLOORS.items()}
        row["under the floor"] = sum(
            run.metrics["mmd2"] < run.metrics["mmd2_floor"] for run in done
        )
        rows.append(row)
    ways = [row["trend"] for row in rows if row.get("trend")]
    finding = (
        (
            f"As the target's QCLI rises, the learner's MMD² falls in {ways.count('falls')} of "
            f"{len(ways)} settings, and rises in {ways.count('rises')}."
        )
        if ways
        else ""
    )
    notes = [
        f"rho is Spearman's, of MMD² with QCLI, and a trend needs p < {_LEVEL}. Targets with the "
        "same gates lie on one path, so the intervals and p are only rough.",
        "'floor' is the paper's spectral floor, the power on parities for which the learner has no "
        "gate. It is no lower bound, as products of gates reach those parities too.",
    ]
    paper = published(_NAME)["trend"]
    others = sum(way != paper for way in ways)
    if others and all(is_like_the_paper(run, _NAME) for run in runs):
        notes.append(
            f"In the paper the largest MMD {paper} as QCLI rises; our rank correlation does not "
            f"show that in {others} of {len(ways)} settings."
        )
    return [ReportTable("Support mismatch, means over targets", rows, notes, finding)]


def mmd_against_qcli(runs: Sequence[Run]) -> list[Plot]:
    """Fig. 3."""
    own = finished(of_experiment(runs, _NAME))
    title = "The learner's MMD² against the target's QCLI (Fig. 3)"
    caption = "Each point is a target. The envelope spans the trained learners."
    return [Plot(title, partial(_mmd_panels, own), caption)] if own else []


def cci_against_qcli(runs: Sequence[Run]) -> list[Plot]:
    """Fig. 4."""
    own = finished(of_experiment(runs, _NAME))
    title = "The targets' CCI against their QCLI (Fig. 4)"
    caption = "A line follows the circuits of one size as they are pushed up in QCLI."
    return [Plot(title, partial(_cci_panels, own), caption)] if own else []


def _mmd_panels(runs: Sequence[Run]) -> Figure:
    keys = _panel_keys(runs)
    panels = grouped(runs, keys)
    figure, plots = _grid(len(panels), len(grouped(runs, [_LEARNER])), "MMD² of the learner")
    marks = {
        "trained learner": ("mmd2", "o", style.BLUE),
        "spectral floor": ("mmd2_floor", "x", style.RED),
        "independent bits": ("mmd2_independent", "+", style.GREEN),
        "shot noise": ("mmd2_noise", ".", style.GREY),
    }
    for plot, (setting, members) in zip(plots, panels.items(), strict=False):
        qcli = values_of(members, "qcli")
        x, low, high = _envelope(qcli, values_of(members, "mmd2"))
        plot.fill_between(x, low, high, color=style.BLUE, alpha=0.15, linewidth=0, label="envelope")
        for name, (metric, marker, colour) in marks.items():
            plot.plot(qcli, values_of(members, metric), marker, ms=4.5, color=colour, label=name)
        plot.set_title(_title(keys, setting))
    style.log_scale(plots[0], "y")
    style.legend(figure)
    return figure


def _cci_panels(runs: Sequence[Run]) -> Figure:
    keys = [key for key in _panel_keys(runs) if key != _LEARNER]
    panels = grouped(runs, keys)
    figure, plots = _grid(len(panels), len(panels), "CCI of the target")
    looks = style.looks((gates for (gates,) in grouped(runs, [_TARGET])), ordered=True)
    for plot, (setting, members) in zip(plots, panels.items(), strict=False):
        for (gates,), targets in grouped(members, [_TARGET]).items():
            points = sorted({(run.metrics["qcli"], run.metrics["cci"]) for run in targets})
            plot.plot(*zip(*points, strict=True), lw=0.8, label=f"{gates} gates", **looks[gates])
        nulls = values_of(members, "qcli"), values_of(members, "cci_null")
        plot.plot(*nulls, "_", color=style.GREY, ms=8, label="null")
        plot.set_title(_title(keys, setting))
    style.legend(figure)
    return figure


def _panel_keys(runs: Sequence[Run]) -> list[str]:
    """Targets are pooled. Any other axis splits the panels."""
    placed = ("seed", "experiment.qcli_goal", _TARGET, _PUSH, _LEARNER)
    return [_PUSH, *(key for key in find_axes(runs) if key not in placed), _LEARNER]


def _short(key: str) -> str:
    return key.removeprefix("experiment.")


def _title(keys: Sequence[str], setting: Sequence[str]) -> str:
    words = [f"{_short(key)}={value}" for key, value in zip(keys, setting, strict=True)]
    return (", " if len(words) < 3 else "\n").join(words)


def _trend(first: Sequence[float], second: Sequence[float]) -> dict[str, Cell]:
    if len(set(first)) < 3 or len(set(second)) < 3:
        return {}
    from scipy.stats import spearmanr

    rho, p_value = map(float, spearmanr(first, second))
    way = "unclear" if p_value >= _LEVEL else "rises" if rho > 0 else "falls"
    return {"trend": way, "rho": rho, "p": p_value}


def _envelope(x: Sequence[float], y: Sequence[float]) -> tuple[tuple[float, ...], ...]:
    """The least and greatest y, at both ends of bins of about equally many points."""
    import numpy as np

    points = np.array(sorted(zip(x, y, strict=True)))
    bins = np.array_split(points, max(1, min(_ENVELOPE_BINS, len(points) // 3)))
    corners = [
        (end, each[:, 1].min(), each[:, 1].max()) for each in bins for end in each[[0, -1], 0]
    ]
    return tuple(zip(*corners, strict=True))


def _grid(panels: int, columns: int, label: str) -> tuple[Figure, list[Axes]]:
    columns = min(3, columns)
    count = columns * -(-min(panels, _MAX_PANELS) // columns)  # whole rows, for the labels below
    size = min(3.4, 7.5 / columns), 2.8
    figure, plots = style.panels(count, columns, size, (2.5, 1.1), sharex=True, sharey=True)
    for plot in plots[-columns:]:
        plot.set_xlabel("QCLI of the target's shots")
    for plot in plots[::columns]:
        plot.set_ylabel(label)
    return figure, plots
