"""Writes a sweep's runs to MLflow. The driver is the only writer, and may repeat any call."""

from __future__ import annotations

import getpass
import itertools
import json
import posixpath
import re
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from bornbench.digests import digest
from bornbench.harness.config.catalogue import SHIPPED
from bornbench.harness.config.identity import code_digest, logged_versions, user_code_digest
from bornbench.harness.config.parts import TARGET
from bornbench.harness.execution import spool
from bornbench.harness.execution.job import Job, Outcome, this_machine
from bornbench.harness.execution.live import MAX_CURVE_POINTS, Update
from bornbench.tracking import Store
from bornbench.tracking.tags import (
    ARTIFACTS_TAG,
    CODE_TAG,
    COMMIT_TAG,
    ERROR_TAG,
    HEADLINE_TAG,
    IDENTITY_TAG,
    INPUTS_HASH_TAG,
    INPUTS_TAG,
    MACHINE_TAG,
    MAX_TAG_LENGTH,
    NOTES_TAG,
    OWN_CODE_TAG,
    OWNER_TAG,
    PARENT_TAG,
    SETTING_TAG,
    SWEEP_IDENTITY_TAG,
    SWEEP_TAG,
    THREADS_TAG,
    VERSIONS_TAG,
    code_tags,
    inputs_hash,
    machine_in,
)
from bornbench.tracking.tracking import Entry, Point, Tags


@dataclass(frozen=True)
class Parent:
    """Where runs are filed. A parent run of the same `identity` is taken up again."""

    experiment: str
    name: str | None  # None for a single run, which needs no parent
    identity: str
    afresh: bool = False
    tags: Mapping[str, str] = field(default_factory=dict)

    def earlier_run(self, store: Store) -> Entry | None:
        """One that is RUNNING in a tidy store belongs to another folder's command."""
        runs = store.tracking.find({SWEEP_IDENTITY_TAG: self.identity, SWEEP_TAG: self.experiment})
        return next((run for run in runs if run.status != "RUNNING"), None)


class Recorder:
    """One MLflow experiment for each sweep name, and in it one parent run for each set of jobs."""

    def __init__(self, store: Store, parent: Parent, threads: int, owner: str) -> None:
        self._store, self._parent, self._owner = store, parent, owner
        self._open: dict[str, Entry] = {}  # by job identity
        self._steps: dict[str, int] = {}  # the last step logged for each open run
        self._in_doubt: set[str] = set()  # identities whose run may have been made unheard
        self._tags = {"mlflow.user": _user(), **_provenance(), **machine_tags(threads)}
        self._tags |= {SWEEP_TAG: parent.experiment, OWNER_TAG: owner}

    def start(self, job: Job, started: float) -> None:
        tracking = self._store.tracking
        tags = {**self._tags, **_origins(job), **job.tags}
        del tags[MACHINE_TAG]  # the outcome names it
        if self.parent_run:
            tags[PARENT_TAG] = self.parent_run.id
        experiment = self._experiment
        with tracking.together():
            run = self._create(experiment, job.name, started, tags, IDENTITY_TAG, job.identity)
            tracking.set_params(run, job.params)
        self._in_doubt.discard(job.identity)
        self._open[job.identity], self._steps[job.identity] = run, 0

    def update(self, job: Job, update: Update, heard: float) -> None:
        """MLflow drops a point that it has already, if the time is the same too."""
        if points := [point for point in update.points if _is_valid_name(point[0])]:
            self._store.tracking.log(self._open[job.identity], _milliseconds(heard), points, {})
            self._steps[job.identity] = max(self._steps[job.identity], *(p[1] for p in points))

    def finish(self, job: Job, outcome: Outcome, folder: Path, ended: float) -> Outcome:
        """The status comes last, so that a finished run is whole. Returns what was recorded."""
        # A lost worker names no machine, and nor does a record that 0.2.0 spooled.
        machine = outcome.machine or ("" if outcome.error else this_machine())
        for name in itertools.filterfalse(_is_valid_name, [*outcome.curve_ends, *outcome.metrics]):
            rule = "Use at most 250 letters, digits, spaces and _ - . : /"
            error = f"MLflow cannot store a metric named {name!r}. {rule}"
            outcome = Outcome(error=error, cause="job")
        run, tracking = self._open[job.identity], self._store.tracking
        texts = {
            NOTES_TAG: "\n".join(outcome.notes),
            ERROR_TAG: outcome.error,
            MACHINE_TAG: machine,
        }
        tags = {key: text[:MAX_TAG_LENGTH] for key, text in texts.items() if text}
        files = spool.artifacts(folder)
        names = "".join(f"{file.name}\n" for file in files)
        tags[ARTIFACTS_TAG] = names[:MAX_TAG_LENGTH].rpartition("\n")[0]
        tracking.upload(run, files, final=True)
        points = _points(outcome, self._steps[job.identity])
        tracking.log(run, _milliseconds(ended), points, tags, outcome.status)
        del self._open[job.identity], self._steps[job.identity]
        return replace(outcome, ran_on=machine_in(self._tags | tags))

    def add_summary(self, name: str, tags: Tags) -> Entry:
        """A run that stands for no job, such as the mean of several. The caller ends it."""
        now = _milliseconds(time.time())
        return self._store.tracking.create(self._experiment, name, now, {**self._tags, **tags})

    def close(self, status: str, files: Sequence[Path] = (), tags: Tags | None = None) -> None:
        """Give the parent these files and tags, and then its status."""

        def once() -> None:
            tracking = self._store.tracking
            if self.parent_run:
                tracking.upload(self.parent_run, files, final=False)
                tracking.log(self.parent_run, _milliseconds(time.time()), [], tags or {}, status)

        self._store.patiently(once)

    @cached_property
    def _experiment(self) -> str:
        store, name = self._store, self._parent.experiment
        for attempt in itertools.count(1):  # a deleted experiment keeps its name
            candidate = name if attempt == 1 else f"{name}-{attempt}"
            root = Path.cwd() / "mlruns" / "artifacts" / candidate
            if found := store.tracking.experiment(
                candidate, None if store.is_server else root.as_uri()
            ):
                break
        assert found
        if not store.is_server:
            root.mkdir(parents=True, exist_ok=True)  # shows whose it is, after a move
        return found

    @cached_property
    def parent_run(self) -> Entry | None:
        """A sweep that resumes goes on under the parent that it had."""
        parent, now = self._parent, time.time()
        if not parent.name:
            return None
        if run := self._earlier_parent:
            renewed = {**parent.tags, OWNER_TAG: self._owner}
            self._store.tracking.log(run, _milliseconds(now), [], renewed, "RUNNING")
            return run
        tags = {**self._tags, **parent.tags}
        return self._create(
            self._experiment, parent.name, now, tags, SWEEP_IDENTITY_TAG, parent.identity
        )

    @cached_property
    def _earlier_parent(self) -> Entry | None:
        return None if self._parent.afresh else self._parent.earlier_run(self._store)

    def _create(
        self, experiment: str, name: str, started: float, tags: Tags, key: str, identity: str
    ) -> Entry:
        """A request whose answer was lost may still have made the run."""
        tracking = self._store.tracking
        if identity in self._in_doubt:
            for run in tracking.find({OWNER_TAG: self._owner, key: identity}):
                if run.status == "RUNNING":
                    return run
        self._in_doubt.add(identity)
        return tracking.create(experiment, name, _milliseconds(started), {**tags, key: identity})


def machine_tags(threads: int) -> dict[str, str]:
    return {MACHINE_TAG: this_machine(), THREADS_TAG: str(threads)}


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run as a bare number
        return "unknown"


def _origins(job: Job) -> dict[str, str]:
    """What a report needs to keep runs apart, and to choose their metrics."""
    own_code = {
        key.removesuffix(f".{TARGET}"): digest([target, code])
        for key, target in job.used.items()
        if key.endswith(f".{TARGET}") and (code := user_code_digest(target))
    }
    tags = {OWN_CODE_TAG: json.dumps(own_code), HEADLINE_TAG: json.dumps(job.headline)}
    tags |= {SETTING_TAG: job.setting, **code_tags(job.code)}
    if job.inputs:
        tags[INPUTS_TAG] = json.dumps(job.inputs)
        tags[INPUTS_HASH_TAG] = inputs_hash(job.inputs)
    return tags


def _provenance() -> dict[str, str]:
    tags = {CODE_TAG: code_digest(), VERSIONS_TAG: json.dumps(logged_versions())}
    if (SHIPPED / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "-C", str(SHIPPED), "rev-parse", "HEAD"]
            commit = subprocess.run(command, capture_output=True, check=True, text=True).stdout
            tags[COMMIT_TAG] = commit.strip()
    return tags


def _is_valid_name(name: str) -> bool:
    """By MLflow's rules, under which one bad name loses the whole batch."""
    plain_path = posixpath.normpath(name) == name != "." and not name.startswith(("..", "/"))
    return plain_path and bool(re.fullmatch(r"[/\w.\- :]{1,250}", name))


def _milliseconds(seconds: float) -> int:
    return int(seconds * 1000)


def _points(outcome: Outcome, last_step: int) -> list[Point]:
    after_curves = max([last_step + 1, *map(len, outcome.curves.values())])
    points = [  # MLflow shows the last step, so a metric goes after any curve of its name
        (name, after_curves if name in outcome.curve_ends else 0, value)
        for name, value in outcome.metrics.items()
    ]
    for name, curve in outcome.curves.items():
        stride = max(1, -(-len(curve) // MAX_CURVE_POINTS))
        steps = sorted({*range(0, len(curve), stride), len(curve) - 1})
        points += [(name, step, curve[step]) for step in steps]
    return points
