"""The runs of one model or data set, gathered from all the commands that made them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bornbench.reports.archive import Sweep
from bornbench.reports.axes import (
    CODE_HASH,
    FILE_HASH,
    INSTANCE_NAMES,
    find_axes,
    is_instance_key,
    labelled,
)
from bornbench.reports.provenance import shared_code
from bornbench.reports.runs import Run, grouped, timed_on_one_machine
from bornbench.reports.verdict import split_problems

_CONTESTS = ("ess", "generative", "turbulence")  # the experiments that `split_problems` takes


@dataclass(frozen=True)
class Problem:
    """Runs that may share a table. `is_scattered` if no one sweep has all of some instance's."""

    name: str
    runs: Sequence[Run]
    sweeps: Sequence[Sweep]
    is_scattered: bool

    def settings_unlike(self, other: "Problem") -> set[str]:
        """As key=value, of the model or data. A key that only one of them has does not count."""
        ours, theirs = self.runs[0].params, other.runs[0].params
        return {
            f"{key}={ours[key]}"
            for key in ours.keys() & theirs.keys() - {*INSTANCE_NAMES}
            if is_instance_key(key) and not key.endswith(("path", CODE_HASH, FILE_HASH))
            if ours[key].removesuffix(".0") != theirs[key].removesuffix(".0")
        }


def problems(sweeps: Sequence[Sweep], lenders: Sequence[Sweep] = ()) -> Iterator[Problem]:
    """Those of the newest code first. Each version of the code has problems of its own.

    Args:
        sweeps: Newest first.
        lenders: Further sweeps, whose runs count only on the instances of the first.
    """
    wanted = {_instance(run) for sweep in sweeps for run in sweep.runs}
    own = set(map(id, sweeps))
    for pool in _of_one_code([*sweeps, *lenders]):
        runs: dict[str, Run] = {}
        machines: dict[int, str] = {}
        holders: dict[int, set[int]] = {}  # by the id of a run, the places of its sweeps
        for place, sweep in enumerate(pool):
            for record, run, machine in zip(sweep.records, sweep.runs, sweep.machines, strict=True):
                if run.params and (id(sweep) in own or _instance(run) in wanted):
                    kept = id(runs.setdefault(record.id, run))
                    machines[kept] = machine
                    holders.setdefault(kept, set()).add(place)
        for name, members in _split(list(runs.values())):
            used = [pool[k] for k in sorted(set().union(*(holders[id(run)] for run in members)))]
            shared: dict[frozenset[tuple[str, str]], set[int]] = {}
            for run in members:
                key, places = _instance(run, "seed"), holders[id(run)]
                shared[key] = shared.get(key, places) & places
            if not own.isdisjoint(map(id, used)):
                timed = timed_on_one_machine(members, [machines[id(run)] for run in members])
                yield Problem(name, timed, used, not all(shared.values()))


def _split(runs: Sequence[Run]) -> Iterator[tuple[str, list[Run]]]:
    yield from split_problems(runs).items()
    for (experiment,), own in grouped(runs, ["experiment"]).items():
        if experiment not in _CONTESTS:
            keys = [k for k in find_axes(own) if is_instance_key(k) and k not in ("n", "seed")]
            for name, members in labelled(own, [*{"graph", "data", *keys}]).items():
                yield " on ".join(filter(None, [experiment, name])), members


def _instance(run: Run, *ignored: str) -> frozenset[tuple[str, str]]:
    keys = [key for key in run.params if is_instance_key(key) or key == "experiment"]
    return frozenset((key, run.params[key]) for key in keys if key not in ignored)


def _of_one_code(sweeps: Sequence[Sweep]) -> list[list[Sweep]]:
    """Groups that agree in every module and library that they share."""
    pools: list[tuple[dict[str, str], list[Sweep]]] = []
    for sweep in sweeps:
        code = shared_code(sweep.records) or {"": sweep.build}  # an old release has one hash
        for known, pool in pools:
            if ("" in code) == ("" in known) and all(known.get(k, v) == v for k, v in code.items()):
                known.update(code)
                pool.append(sweep)
                break
        else:
            pools.append((dict(code), [sweep]))
    return [pool for _, pool in pools]
