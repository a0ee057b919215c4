"""Every sampler against every model, and the fastest on each."""

from collections.abc import Sequence

from bornbench.reports.axes import find_axes, is_instance_key, labelled
from bornbench.reports.blocks import Cell, ReportTable
from bornbench.reports.estimates import Estimate, mean
from bornbench.reports.runs import (
    SIMULATOR,
    Run,
    finished,
    mean_of,
    of_experiment,
    ranked,
    values_of,
)
from bornbench.reports.tallies import tally

_RATE = "ess_per_s_amortized"
_DEVICE_TITLE = "Effective draws a second of device time"
_DEVICE_NOTE = (
    "A device's rate leaves out set-up and the classical work between shots, and the classical "
    "rate includes all. A bound is for a circuit too long to route, and flatters the device."
)


def leaders(runs: Sequence[Run]) -> list[ReportTable]:
    """A row for each sampler and a column for each model, then each model's fastest sampler."""
    if not finished(runs := of_experiment(runs, "ess")):
        return []
    axes = [key for key in find_axes(runs) if key != "seed"]
    models = labelled(runs, list(filter(is_instance_key, axes)) or ["graph"])
    # A key that only follows the model, as a budget may, does not tell samplers apart.
    keys = {key for each in models.values() for key in find_axes(each)} | {"sampler"}
    samplers = labelled(runs, sorted(key for key in keys if not is_instance_key(key)))
    rows: dict[str, dict[str, Cell]] = {name: {"sampler": name} for name in samplers}
    fastest: list[dict[str, Cell]] = []
    devices: list[dict[str, Cell]] = []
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
        devices += _on_devices(model, met, rates)
        tried = sum(map(bool, met.values()))
        fastest.append(row | {"samplers that passed": f"{len(rates)} of {tried}"})
    notes = [
        "A rate is ess_worst over the seconds of set-up and sampling. A failed run broke a check "
        "and has none. A sampler was not run where its cell is empty."
    ]
    title = "Effective draws a second, by sampler and model"
    legend = dict.fromkeys(models, "Effective draws a second on the model of that name.")
    return [
        ReportTable(title, list(rows.values()), notes, legend=legend),
        ReportTable("The fastest sampler that failed no instance", fastest),
        *([ReportTable(_DEVICE_TITLE, devices, [_DEVICE_NOTE])] if devices else []),
    ]


def _on_devices(
    model: str, samplers: dict[str, list[Run]], by_clock: dict[str, Estimate]
) -> list[dict[str, Cell]]:
    """A row for each sampler that has a device's time, the fastest first."""
    timed = {name: each for name, each in samplers.items() if values_of(each, "device_seconds")}
    rates = {name: mean(members, "ess_per_device_s") for name, members in timed.items()}
    whole = {k: rate.value for k, rate in rates.items() if rate and rate.count == len(timed[k])}
    classical = [rate for name, rate in by_clock.items() if name not in timed]
    fastest = max(classical, key=lambda rate: rate.value, default=None)
    return [
        {
            "model": model,
            "sampler": name,
            "device": timed[name][0].device
            + (" (bound)" if values_of(timed[name], "device_bound") else ""),
            "ESS per device second": rates[name] or _why_no_rate(timed[name]),
            "fastest classical": fastest,
            "classical set-up (s)": mean_of(timed[name], "setup_seconds"),
            "device set-up (s)": mean_of(timed[name], "device_setup_seconds"),
            "runs": tally(timed[name]),
        }
        for name in sorted(timed, key=lambda name: -whole.get(name, 0))
    ]


def _why_no_rate(runs: Sequence[Run]) -> str | None:
    if values_of(runs, SIMULATOR + _RATE):
        return "simulated"
    return None if not runs else "no rate" if ranked(runs) else runs[0].label
