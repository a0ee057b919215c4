"""Which runs meet in one contest, and on which side."""

from collections.abc import Mapping, Sequence

from bornbench.reports.axes import find_axes, is_instance_key, labelled
from bornbench.reports.runs import Run, of_experiment

CLASSICAL, QUANTUM, CONTROL = "classical", "quantum", "control"


def choice_of(run: Run) -> str:
    """Its sampler or model."""
    return run.params.get("sampler" if run.is_sampler else "model", "")


def side_of(run: Run, sides: Mapping[str, str] | None = None) -> str:
    """classical, quantum or control. `sides` overrides it, by choice."""
    choice = choice_of(run)
    if sides and choice in sides:
        return sides[choice]
    if choice == "replay":
        return CONTROL
    ran_circuits = run.simulated or "device_seconds" in run.metrics or "qpu" in run.params
    return QUANTUM if ran_circuits or choice == "file" else CLASSICAL


def has_both_sides(runs: Sequence[Run], sides: Mapping[str, str] | None = None) -> bool:
    """Whether there is a contest to decide."""
    return {CLASSICAL, QUANTUM} <= {side_of(run, sides) for run in runs}


def split_problems(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Runs by the name of their problem: a model or data set, at all its sizes and seeds."""
    found = {}
    for experiment, group in ("ess", "graph"), ("generative", "data"), ("turbulence", "data"):
        own = of_experiment(runs, experiment)
        keys = [k for k in find_axes(own) if is_instance_key(k) and k not in ("n", "seed")]
        found |= labelled(own, list(dict.fromkeys([group, *keys])))
    return found
