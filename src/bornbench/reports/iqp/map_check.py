"""Whether a data set's place on the correlation map predicts IQP's lead over classical models."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from bornbench.plots import style
from bornbench.reports.axes import find_axes, labelled
from bornbench.reports.blocks import Cell, Plot, ReportTable
from bornbench.reports.estimates import Estimate, estimate_of_mean
from bornbench.reports.runs import Run, of_experiment

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Sources = dict[str, list[Run]]

_PREDICTORS = {
    "QCLI": lambda metrics: metrics["qcli"],
    "QCLI less its null": lambda metrics: metrics["qcli"] - metrics["qcli_null"],
    "CCI": lambda metrics: metrics["cci"],
    "CCI less its null": lambda metrics: metrics["cci"] - metrics["cci_null"],
}
_RESAMPLES, _LEAST_SOURCES = 2000, 5
_RIVAL = "rival_is_"
_LEAD = (
    "The lead is IQP's test log-likelihood less that of the classical model which did best on "
    "validation shots, in nats a shot, with a paired 95% interval. A win or a loss excludes 0."
)
_RHO = (
    "Spearman's correlation with the lead, over all data sets. Seeds of one source are alike, so "
    f"the 95% interval resamples whole sources, and needs {_LEAST_SOURCES} of them."
)


def tables(runs: Sequence[Run]) -> list[ReportTable]:
    """Each data set's lead, how often the map's flag came with a win, and the rank correlations."""
    if not (sources := _sources(runs)):
        return []
    rows = [_row(name, run) for name, members in sources.items() for run in members]
    counts: list[dict[str, Cell]] = []
    for flag in "yes", "no":
        outcomes = [row["IQP"] for row in rows if row["promising"] == flag]
        tally = {outcome: outcomes.count(outcome) for outcome in ("wins", "ties", "loses")}
        counts.append({"promising": flag, "data sets": len(outcomes), **tally})
    won = dict.fromkeys(str(row["data"]) for row in rows if row["IQP"] == "wins")
    wins = (
        f"IQP wins on {counts[0]['wins']} of the {counts[0]['data sets']} data sets that the map "
        f"flags as promising, and on {counts[1]['wins']} of the other {counts[1]['data sets']}."
    ) + (f" Its wins are on {', '.join(won)}." if 0 < len(won) <= 5 else "")

    rhos = {name: _rho(sources, name) for name in _PREDICTORS}
    sure = [f"{name} ({rho.value:+.2f})" for name, rho in rhos.items() if rho and rho.excludes(0)]
    if not any(rho and rho.low is not None for rho in rhos.values()):
        trend = "There are too few sources of data to tell whether the map predicts IQP's lead."
    elif sure:
        trend = f"IQP's lead has a rank correlation with {' and '.join(sure)}."
    else:
        trend = "Neither QCLI nor CCI is shown to predict IQP's lead."
    trends: list[dict[str, Cell]] = [
        {"predictor": name, "rho": rho.value, "from": rho.low, "to": rho.high}
        for name, rho in rhos.items()
        if rho
    ]
    return [
        ReportTable("IQP's lead on each data set", rows, [_LEAD]),
        ReportTable("The map's flag against IQP's result", counts, finding=wins),
        ReportTable("The map's figures against IQP's lead", trends, [_RHO], trend),
    ]


def plots(runs: Sequence[Run]) -> list[Plot]:
    """The lead against each figure of the map."""
    sources, title = _sources(runs), "IQP's lead against its data's place on the map"
    caption = f"Hollow points are not flagged as promising. {_LEAD}"
    return [Plot(title, partial(_figure, sources), caption)] if sources else []


def _sources(runs: Sequence[Run]) -> _Sources:
    done = [run for run in of_experiment(runs, "map_check") if "lead" in run.metrics]
    keys = ["data", *(key for key in find_axes(done) if key != "seed")]
    return labelled(done, list(dict.fromkeys(keys))) if done else {}


def _lead(run: Run) -> Estimate:
    metrics = run.metrics
    lead = estimate_of_mean(metrics["lead"], metrics["lead_se"], int(metrics["test_shots"]))
    return Estimate(lead.value, lead.low, lead.high)


def _row(name: str, run: Run) -> dict[str, Cell]:
    metrics, lead = run.metrics, _lead(run)
    return {
        "data": name,
        "seed": run.params.get("seed"),
        "QCLI": metrics["qcli"],
        "CCI": metrics["cci"],
        "promising": "yes" if metrics["promising"] else "no",
        "rival": next(key.removeprefix(_RIVAL) for key in metrics if key.startswith(_RIVAL)),
        "lead": lead,
        "IQP": "ties" if not lead.excludes(0) else "wins" if lead.value > 0 else "loses",
    }


def _rho(sources: _Sources, predictor: str) -> Estimate | None:
    """With a percentile interval from the cluster bootstrap."""
    import numpy as np
    from scipy.stats import rankdata

    def spearman(chosen: Sequence[np.ndarray]) -> float:
        points = np.concatenate(chosen)
        varies = np.ptp(points, axis=0).all()
        return float(np.corrcoef(rankdata(points, axis=0).T)[0, 1]) if varies else np.nan

    groups = [
        np.array([(_PREDICTORS[predictor](run.metrics), run.metrics["lead"]) for run in members])
        for members in sources.values()
    ]
    if sum(map(len, groups)) < 3 or np.isnan(rho := spearman(groups)):
        return None
    if len(groups) < _LEAST_SOURCES:
        return Estimate(rho)
    picks = np.random.default_rng(0).integers(len(groups), size=(_RESAMPLES, len(groups)))
    resampled = [spearman([groups[index] for index in pick]) for pick in picks]
    return Estimate(rho, *np.nanquantile(resampled, [0.025, 0.975]).tolist())


def _figure(sources: _Sources) -> Figure:
    figure, axes = style.panels(len(_PREDICTORS), 2, (3.6, 2.8), (2.5, 1.1), sharey=True)
    looks = style.looks(sources)
    for plot, (title, predictor) in zip(axes, _PREDICTORS.items(), strict=True):
        plot.axhline(0, color=style.GREY, lw=0.8)
        for name, members in sources.items():
            look: style.Look = looks[name] | {"linestyle": "none"}
            plot.plot([], [], label=style.label(name), **look)
            for run in members:
                lead, fill = _lead(run), None if run.metrics["promising"] else "white"
                plot.errorbar(predictor(run.metrics), lead.value, lead.margin, mfc=fill, **look)
        plot.set_xlabel(title)
        if rho := _rho(sources, title):
            ends = "" if rho.low is None else f" ({rho.low:+.2f} to {rho.high:+.2f})"
            plot.set_title(f"rho {rho.value:+.2f}{ends}")
    for plot in axes[::2]:
        plot.set_ylabel("IQP's lead (nats a shot)")
    style.legend(figure)
    return figure
