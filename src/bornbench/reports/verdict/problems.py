"""Which runs meet in one contest, and on which side."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bornbench.errors import unknown
from bornbench.reports.axes import find_axes, is_instance_key, labelled
from bornbench.reports.runs import Run, grouped, of_experiment, param_values

CLASSICAL, QUANTUM, CONTROL = "classical", "quantum", "control"
OTHER = {CLASSICAL: QUANTUM, QUANTUM: CLASSICAL}
Sides = Mapping[str, str] | None

# For each experiment: the group that names its problem, and a metric that a scored run has.
_EXPERIMENTS = {
    "ess": ("graph", "converged"),
    "generative": ("data", "mmd2_test"),
    "turbulence": ("data", "pdf_js"),
}
_OF_THE_METHOD = ("experiment.draws", "experiment.score_test")


@dataclass(frozen=True, eq=False)
class Contender:
    """One method with its settings, and its run for each seed at one size."""

    name: str
    choice: str
    side: str
    runs: Mapping[str, Run]


def choice_of(run: Run) -> str:
    """Its sampler or model."""
    return run.params.get(_group(run), "")


def side_of(run: Run, sides: Sides = None) -> str:
    """classical, quantum or control.

    Args:
        run: It is quantum if it ran circuits, or is a file of a device's draws.
        sides: Overrides, by choice.
    """
    choice = choice_of(run)
    if sides and choice in sides:
        if sides[choice] not in (*OTHER, CONTROL):
            raise unknown("side", sides[choice], [*OTHER, CONTROL])
        return sides[choice]
    if choice == "replay":
        return CONTROL
    on_device = run.simulated or "device_seconds" in run.metrics or "qpu" in run.params
    # Releases to 0.2.0 logged no `qpu`.
    is_named = choice in ("file", "iqp", "iqp_graph", "iqp_published", "iqp_published_free")
    return QUANTUM if on_device or is_named else CLASSICAL


def has_both_sides(runs: Sequence[Run], sides: Sides = None) -> bool:
    """Whether there is a contest to decide."""
    return OTHER.keys() <= {side_of(run, sides) for run in runs}


def split_problems(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Sort runs into problems: a model at all its sizes and seeds, or data with one split.

    Args:
        runs: Of any experiments. Only scored or errored runs of `ess`, `generative` and
            `turbulence` are kept.

    Returns:
        The runs by the name of their problem.
    """
    found: dict[str, list[Run]] = {}
    for experiment, (group, score) in _EXPERIMENTS.items():
        own = [run for run in of_experiment(runs, experiment) if run.error or score in run.metrics]
        pooled = ("seed", *_OF_THE_METHOD, "n" if group == "graph" else "")
        keys = [
            key
            for key in find_axes(own)
            if (is_instance_key(key) or key.startswith("experiment.")) and key not in pooled
        ]
        for name, members in labelled(own, list(dict.fromkeys([group, *keys]))).items():
            found[f"{name} ({experiment})" if name in found else name] = members
    return found


def contenders_by_size(runs: Sequence[Run], sides: Sides) -> dict[str, list[Contender]]:
    """Those of one problem, by n in rising order. A method has one name at all sizes."""
    found: dict[str, list[Contender]] = {n: [] for (n,) in grouped(runs, ["n"])}
    group, taken = _group(runs[0]), Counter[str]()
    for (choice,), own in grouped(runs, [group]).items():
        for name, members in labelled(own, [group, *_method_keys(own)]).items():
            taken[name] += 1  # a file may be called gibbs
            name += "'" * (taken[name] - 1)
            seen = {side_of(run, sides) for run in members}  # an errored run shows no device
            side = QUANTUM if QUANTUM in seen else seen.pop()
            for (n,), sized in grouped(members, ["n"]).items():
                finished_last = sorted(sized, key=lambda run: not run.error)
                by_seed = {run.params.get("seed", "0"): run for run in finished_last}
                found[n].append(Contender(name, choice, side, by_seed))
    return found


def _method_keys(runs: Sequence[Run]) -> list[str]:
    """A key that only follows the instance, as a budget may, does not tell methods apart."""
    together = [each for each in grouped(runs, ["n", "seed"]).values() if len(each) > 1]
    keys = {key for each in together for key in find_axes(each)}
    values = param_values(runs)
    keys |= {key for key in values if len(values[key]) > 1 and key.startswith(("backend", "qpu"))}
    return sorted(keys)


def _group(run: Run) -> str:
    return "sampler" if run.is_sampler else "model"
