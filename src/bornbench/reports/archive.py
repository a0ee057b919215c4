"""What a store holds, sorted into sweeps and searches. Each sweep has one version of the code."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import PurePath
from typing import Any

from bornbench.digests import digest
from bornbench.errors import unknown
from bornbench.reports.axes import CODE_HASH, FILE_HASH
from bornbench.reports.cross_check import Objection, cross_check
from bornbench.reports.generic import USUAL, Asked
from bornbench.reports.papers import PARTS
from bornbench.reports.provenance import build_of, file_hashes, release_of, shared_builds
from bornbench.reports.runs import Run, timed_on_one_machine
from bornbench.tracking import Record, Store
from bornbench.tracking.reading import read_file, read_records
from bornbench.tracking.tags import (
    ERROR_TAG,
    HEADLINE_TAG,
    IDENTITY_TAG,
    LEVEL_TAG,
    NOTES_TAG,
    OWN_CODE_TAG,
    PARENT_TAG,
    PLAN_TAG,
    ROLE_TAG,
    SWEEP_IDENTITY_TAG,
    SWEEP_TAG,
    TRIAL_TAG,
    machine_in,
    short_identity,
    skipped_in,
)

_REASONS = {
    "FAILED": "It gave no reason.",
    "KILLED": "It was stopped before it finished.",
    "RUNNING": "It is still running, or its command died unnoticed.",
}
# A command with no sweeps= is filed under its experiment, which may be a named sweep's name too.
_ALSO_EXPERIMENTS = ("ess", "amplitude", "entanglement", "mps_scaling")
_USERS_PART = re.compile(r"^(\w+):\n(?:  .*\n)*?  _target_: (?!bornbench\.)", re.MULTILINE)


@dataclass(frozen=True)
class Sweep:
    """The runs of one command, of several that differ only in seeds, or of none but themselves."""

    name: str
    build: str
    started: int
    records: Sequence[Record]
    runs: Sequence[Run]
    parent: Record | None
    tables: Sequence[str]
    figures: Sequence[str]
    absent: int  # of the runs that it planned
    asked: Asked = USUAL

    @cached_property
    def identities(self) -> set[str]:
        return {record.tags[IDENTITY_TAG] for record in self.records}

    @property
    def machines(self) -> list[str]:
        return [machine_in(record.tags) for record in self.records]

    @property
    def headline(self) -> list[str]:
        listed = dict.fromkeys(record.tags.get(HEADLINE_TAG, "[]") for record in self.records)
        return list(dict.fromkeys(name for each in sorted(listed) for name in json.loads(each)))


class Archive:
    """Of these `records` of the store, or of all."""

    def __init__(self, store: Store, records: Sequence[Record] | None = None) -> None:
        self.store, self.records = store, read_records(store) if records is None else records
        self.jobs = [record for record in self.records if IDENTITY_TAG in record.tags]
        # An identity counts once: as its latest finished run, or else as its latest.
        ranked = sorted(self.jobs, key=lambda job: (job.status == "FINISHED", job.started))
        self.best = {job.tags[IDENTITY_TAG]: job for job in ranked}
        self.searches = [each for each in self.records if each.tags.get(LEVEL_TAG) == "study"]
        self._runs: dict[str, Run] = {}

    def file(self, record: Record, name: str) -> bytes | None:
        return read_file(self.store, record, name)

    def require(self, names: Iterable[str]) -> None:
        present = sorted({record.tags[SWEEP_TAG] for record in self.records})
        for name in sorted(set(names) - set(present)):
            raise unknown("sweep in this store", name, present)

    def run(self, record: Record) -> Run:
        """With what the other runs on its model say of it."""
        objection = self.objections.get(record.id)
        return objection.applied(self._as_logged(record)) if objection else self._as_logged(record)

    @cached_property
    def objections(self) -> dict[str, Objection]:
        """By MLflow's id. A search's trials take part too."""
        jobs = [
            job
            for job in self.best.values()
            if "mean_log_weight" in job.metrics or "log_z_lower" in job.metrics
        ]
        runs = {job.id: self._as_logged(job) for job in jobs}
        return cross_check(runs, {job.id: release_of(job) for job in jobs})

    def objection_to(self, identity: str) -> Objection:
        """What the other runs on its model say of the run with this identity; empty if nothing."""
        record = self.best.get(identity)
        return self.objections.get(record.id if record else "", Objection())

    def _as_logged(self, record: Record) -> Run:
        if record.id not in self._runs:
            code = self._own_code(record)
            params = record.params | {f"{part}.{CODE_HASH}": code[part][:8] for part in code}
            params |= {f"{group}.{FILE_HASH}": each for group, each in file_hashes(record).items()}
            done = record.status == "FINISHED"
            self._runs[record.id] = Run(
                record.name,
                params,
                record.metrics if done else {},
                record.tags.get(NOTES_TAG, "").splitlines(),
                None if done else record.tags.get(ERROR_TAG) or _REASONS.get(record.status, "?"),
                record.status,
                partial(self.file, record),
            )
        return self._runs[record.id]

    def _own_code(self, record: Record) -> dict[str, str]:
        """By part. Where a run does not say which version it had, each command counts as one."""
        if own := record.tags.get(OWN_CODE_TAG):
            return json.loads(own)
        parts = _USERS_PART.findall((self.file(record, "config.yaml") or b"").decode())
        return dict.fromkeys(parts, digest(record.tags.get(PARENT_TAG, record.id)))

    @cached_property
    def sweeps(self) -> list[Sweep]:
        """Newest first. A search's runs are in one only where it had the very same job."""
        children: dict[str, list[Record]] = {
            each.id: []
            for each in self.records
            if SWEEP_IDENTITY_TAG in each.tags and LEVEL_TAG not in each.tags
        }
        singles: list[Record] = []
        for job in self.jobs:
            if TRIAL_TAG not in job.tags and ROLE_TAG not in job.tags:
                children.get(job.tags.get(PARENT_TAG, ""), singles).append(job)
        parents = [each for each in self.records if each.id in children]
        swept = [(each, self._of_parent(each, children[each.id])) for each in parents]
        units = [(parent, sweep.records) for parent, sweep in swept]
        builds = shared_builds([*units, *((job, [job]) for job in singles)])
        alone: dict[tuple[str, str], list[Record]] = {}
        for job in singles:
            alone.setdefault((job.tags[SWEEP_TAG], builds[job.id]), []).append(job)
        found = [replace(sweep, build=builds[parent.id]) for parent, sweep in swept]
        found = _joined_over_seeds(found)
        found += [
            replace(self._sweep(jobs[-1], jobs, [], {}), build=build)
            for (_, build), jobs in alone.items()
        ]
        found = [
            replace(each, runs=timed_on_one_machine(each.runs, each.machines))
            for each in _distinct(found)
        ]
        return sorted(found, key=lambda sweep: -sweep.started)

    @cached_property
    def _by_short_identity(self) -> dict[str, Record]:
        return {short_identity(identity): job for identity, job in self.best.items()}

    def _of_parent(self, parent: Record, own: Sequence[Record]) -> Sweep:
        if PLAN_TAG in parent.tags:
            plan = json.loads(parent.tags[PLAN_TAG])
        else:  # only a named sweep printed a paper's tables
            plan = {"named": (self.file(parent, "summary.txt") or b"").startswith(b"Table")}
        known = self._by_short_identity
        skipped = [known[each] for each in skipped_in(parent.tags) if each in known]
        return self._sweep(parent, own, skipped, plan)

    def _sweep(
        self, head: Record, own: Sequence[Record], skipped: Sequence[Record], plan: dict[str, Any]
    ) -> Sweep:
        name = head.tags[SWEEP_TAG]
        identities = dict.fromkeys(job.tags[IDENTITY_TAG] for job in [*own, *skipped])
        records = [self.best[identity] for identity in identities]
        views = plan.get("tables", ()), plan.get("figures", ())
        if (
            not any(views)
            and name in PARTS
            and (name not in _ALSO_EXPERIMENTS or plan.get("named"))
        ):
            views = PARTS[name].tables, PARTS[name].figures
        return Sweep(
            name,
            build_of(head),
            max(each.started for each in [head, *own]),
            records,
            _at_these_paths(list(map(self.run, records)), list(map(self.run, own))),
            head if plan else None,
            *views,
            absent=max(0, plan.get("runs", 0) - len(records)),
            asked=Asked(
                tuple(plan.get("extra_columns", ())),
                plan.get("rival"),
                plan.get("sides") or {},
                plan.get("held_back"),
            ),
        )


def _at_these_paths(runs: Sequence[Run], own: Sequence[Run]) -> list[Run]:
    """A skipped job may have been run on the same file while that lay somewhere else."""
    moved = list(runs)
    for key in {key for run in own for key in run.params if key.endswith(".path")}:
        hashed = key.removesuffix("path") + FILE_HASH
        here = {run.settings([key, hashed]) for run in own}
        places = {(PurePath(path).name, content): path for path, content in sorted(here)}
        for place, run in enumerate(moved):
            path, content = there = run.settings([key, hashed])
            if there not in here and (now := places.get((PurePath(path).name, content))):
                moved[place] = replace(run, params={**run.params, key: now})
    return moved


def _joined_over_seeds(sweeps: Sequence[Sweep]) -> list[Sweep]:
    joined: dict[Any, Sweep] = {}
    for sweep in sweeps:
        cells = frozenset(frozenset({**run.params, "seed": ""}.items()) for run in sweep.runs)
        key = sweep.name, sweep.build, tuple(sweep.tables), tuple(sweep.figures), cells
        if earlier := joined.get(key):
            both = {
                record.id: (record, run)
                for each in (earlier, sweep)
                for record, run in zip(each.records, each.runs, strict=True)
            }.values()
            records, runs = [record for record, _ in both], [run for _, run in both]
            planned = max(len(each.records) + each.absent for each in (earlier, sweep))
            absent = max(0, planned - len(records))
            sweep = replace(sweep, records=records, runs=runs, parent=earlier.parent, absent=absent)
        joined[key] = sweep
    return list(joined.values())


def _distinct(sweeps: Sequence[Sweep]) -> list[Sweep]:
    """Less those that a larger one of their name shows in full."""
    kept: dict[str, list[Sweep]] = {}
    for sweep in sorted(
        sweeps, key=lambda each: (-len(each.records), not each.tables, -each.started)
    ):
        others = kept.setdefault(sweep.name, [])
        if not any(
            sweep.identities <= other.identities
            and {*sweep.tables} <= {*other.tables}
            and {*sweep.figures} <= {*other.figures}
            and (other.parent or not sweep.parent)
            and not sweep.absent
            for other in others
        ):
            others.append(sweep)
    return [sweep for each in kept.values() for sweep in each]
