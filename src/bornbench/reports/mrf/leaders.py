"""Every sampler against every model, and the fastest on each."""

from collections.abc import Sequence

from bornbench.reports.axes import find_axes, is_instance_key, labelled
from bornbench.reports.blocks import Cell, ReportTable
from bornbench.reports.estimates import mean
from bornbench.reports.runs import SIMULATOR, Run, mean_of, of_experiment, ranked, values_of
from bornbench.reports.verdicts import tally

_RATE = "ess_per_s_amortized"


def leaders(runs: Sequence[Run]) -> list[ReportTable]:
    """A row for each sampler and a column for each model, then each model's fastest sampler."""
    if not (runs := of_experiment(runs, "ess")):
        return []
    axes = [key for key in find_axes(runs) if key != "seed"]
    models = labelled(runs, list(filter(is_instance_key, axes)) or ["graph"])
    # A key that only follows the model, as a budget may, does not tell samplers apart.
    keys = {key for each in models.values() for key in find_axes(each)} | {"sampler"}
    samplers = labelled(runs, sorted(key for key in keys if not is_instance_key(key)))
    rows: dict[str, dict[str, Cell]] = {name: {"sampler": name} for name in samplers}
    fastest: list[dict[str, Cell]] = []
    for model, on_model in models.items():
        inside = set(map(id, on_model))
        met = {name: [run for run in each if id(run) in inside] for name, each in samplers.items()}
        for name, members in met.items():
            rows[name][model] = mean(members, _RATE) or _why_no_rate(members)
        # One that fails the harder instances has a mean over the easy ones.
        rates = {
            name: rate
            for name, members in met.items()
            if (rate := mean(members, _RATE)) and rate.count == len(members)
        }
        best = max(rates, key=lambda name: rates[name].value, default=None)
        row: dict[str, Cell] = {"model": model, "variables": mean_of(on_model, "n_variables")}
        row["fastest"] = best or "none"
        if best:
            row |= {"ESS per second": rates[best], "runs": tally(met[best])}
        tried = sum(map(bool, met.values()))
        fastest.append(row | {"samplers that passed": f"{len(rates)} of {tried}"})
    notes = [
        "A rate is ess_worst over the seconds of set-up and sampling. A failed run broke a check "
        "and has none. A sampler was not run where its cell is empty."
    ]
    return [
        ReportTable("Effective draws a second, by sampler and model", list(rows.values()), notes),
        ReportTable("The fastest sampler that failed no instance", fastest),
    ]


def _why_no_rate(runs: Sequence[Run]) -> str | None:
    if values_of(runs, SIMULATOR + _RATE):
        return "simulated"
    return None if not runs else "no rate" if ranked(runs) else runs[0].label
