"""Writes a sweep's runs to MLflow. The driver is the only writer, and may repeat any call."""

from __future__ import annotations

import getpass
import itertools
import json
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from bornbench.digests import digest
from bornbench.harness.config.catalogue import SHIPPED
from bornbench.harness.config.identity import code_digest, logged_versions, user_code_digest
from bornbench.harness.config.job import Job
from bornbench.harness.config.parts import TARGET
from bornbench.harness.execution import spool
from bornbench.harness.execution.job import Outcome, this_machine
from bornbench.harness.execution.live import MAX_CURVE_POINTS, Update
from bornbench.harness.output import warn
from bornbench.tracking import Store
from bornbench.tracking.client import Point, Record, Tags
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
    WITHDRAWN_TAG,
    code_tags,
    inputs_hash,
    machine_in,
)

T = TypeVar("T")

# A shorter job is stored in one go when it ends, which spares the store a third of its work.
_SECONDS_BEFORE_SHOWN = 0.5
_MAX_DELETIONS = 3  # during one write


@dataclass(frozen=True)
class Parent:
    """Where runs are filed. A parent run of the same `identity` is taken up again."""

    experiment: str
    name: str | None  # None for a single run, which needs no parent
    identity: str
    afresh: bool = False
    tags: Mapping[str, str] = field(default_factory=dict)

    def earlier_run(self, store: Store) -> Record | None:
        """One that is RUNNING in a tidy store belongs to another folder's command."""
        runs = store.tracking.find({SWEEP_IDENTITY_TAG: self.identity, SWEEP_TAG: self.experiment})
        return next((run for run in runs if run.status != "RUNNING"), None)


@dataclass
class _OpenJob:
    job: Job
    started: float
    shown_from: float
    run: Record | None = None
    points: dict[Point, None] = field(default_factory=dict)  # an ordered set
    logged: int | None = None  # how many of the points its run has; None before its params


class Recorder:
    """One MLflow experiment for each sweep name, and in it one parent run for each set of jobs.

    Times are in seconds. `received` is when the driver got a message, the same in each attempt:
    MLflow drops a point that it has already only if the time is the same too.
    """

    def __init__(self, store: Store, parent: Parent, threads: int, owner: str) -> None:
        self._store, self._parent, self._owner = store, parent, owner
        self._open: dict[str, _OpenJob] = {}  # by identity
        self._in_doubt: set[str] = set()  # identities whose run may exist without our knowing
        self._deleted_parent: Record | None = None
        self._tags = {"mlflow.user": _user(), **_provenance(), **machine_tags(threads)}
        self._tags |= {SWEEP_TAG: parent.experiment, OWNER_TAG: owner}

    def start(self, job: Job, started: float, received: float = 0.0) -> None:
        """The job's run is made by its first update after a moment, or else when it finishes."""
        self.despite_deletions(lambda: self.parent_run)
        self._open[job.identity] = _OpenJob(job, started, received + _SECONDS_BEFORE_SHOWN)

    def unshown(self, now: float) -> list[Job]:
        """The jobs that have gone on long enough to get a run, and need an update for that."""
        return [each.job for each in self._open.values() if not each.run and now >= each.shown_from]

    def update(self, job: Job, update: Update, received: float) -> None:
        """Add to the job's curves."""
        state = self._open[job.identity]
        state.points |= dict.fromkeys(update.points)
        if received >= state.shown_from:
            self.despite_deletions(lambda: self._write(state, received, [], {}))

    def finish(self, job: Job, outcome: Outcome, folder: Path, ended: float) -> Outcome:
        """The status comes last, so that a finished run is whole. Returns what was recorded."""
        state, files = self._open[job.identity], spool.artifacts(folder)
        names = "".join(f"{file.name}\n" for file in files)
        texts = {
            NOTES_TAG: "\n".join(outcome.notes),
            ERROR_TAG: outcome.error,
            WITHDRAWN_TAG: outcome.cause if outcome.is_withdrawal_of(job) else "",
            # A lost worker names no machine, and nor does a record that 0.2.0 spooled.
            MACHINE_TAG: outcome.machine or ("" if outcome.error else this_machine()),
            ARTIFACTS_TAG: names[:MAX_TAG_LENGTH].rpartition("\n")[0],
        }
        tags = {key: text for key, text in texts.items() if text}
        status = "KILLED" if WITHDRAWN_TAG in tags else outcome.status
        points = _points(outcome, max((step for _, step, _ in state.points), default=0))

        def write() -> None:
            run = self._write(state, ended, points, tags)
            self._store.tracking.upload(run, files)
            self._store.tracking.set_status(run, status, _milliseconds(ended))

        self.despite_deletions(write)
        del self._open[job.identity]
        return replace(outcome, ran_on=machine_in(self._tags | tags))

    def add_summary(self, name: str, tags: Tags) -> Record:
        """A run that stands for no job, such as the mean of several. The caller ends it."""
        now = _milliseconds(time.time())
        return self._store.tracking.create(self._experiment, name, now, {**self._tags, **tags})

    def close(self, status: str, files: Sequence[Path] = (), tags: Tags | None = None) -> None:
        """Give the parent these files and tags, and then its status."""

        def write() -> None:
            if run := self.parent_run:
                self._store.tracking.upload(run, files)
                self._store.tracking.log(run, _milliseconds(time.time()), [], tags, status)

        self._store.patiently(lambda: self.despite_deletions(write))

    def despite_deletions(self, write: Callable[[], T]) -> T:
        """A user may delete a run or the experiment at any time. New ones then take the write."""
        from mlflow.exceptions import MlflowException

        for _ in range(_MAX_DELETIONS):
            try:
                return write()
            except MlflowException as error:
                if error.error_code not in ("INVALID_PARAMETER_VALUE", "RESOURCE_DOES_NOT_EXIST"):
                    raise
            self._forget_deleted()
        return write()

    def _forget_deleted(self) -> None:
        is_deleted, known = self._store.tracking.is_deleted, vars(self)
        known.pop("_experiment", None)
        if (parent := known.get("parent_run")) and is_deleted(parent):
            warn("Note: the parent run was deleted from MLflow. This command goes on in a new one.")
            self._deleted_parent = known.pop("parent_run")
        for state in self._open.values():
            if state.run and is_deleted(state.run):
                state.run = state.logged = None

    def _write(self, state: _OpenJob, now: float, last: Sequence[Point], tags: Tags) -> Record:
        """Bring the job's run up to date, in as few calls as can be."""
        job = state.job
        if not state.run:
            own = {**self._tags, **_origins(job), **job.tags}
            del own[MACHINE_TAG]  # the outcome names it
            if self.parent_run:
                own[PARENT_TAG] = self.parent_run.id
            own, tags = {**own, **tags}, {}
            state.run = self._create(job, state.started, own)
        points = [*list(state.points)[state.logged :], *last]
        params = job.params if state.logged is None else {}
        self._store.tracking.log(state.run, _milliseconds(now), points, tags, params=params)
        state.logged = len(state.points)
        return state.run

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
    def parent_run(self) -> Record | None:
        """A sweep that resumes goes on under the parent that it had."""
        parent, tracking, now = self._parent, self._store.tracking, time.time()
        if not parent.name:
            return None
        afresh = parent.afresh or self._deleted_parent
        ours = {OWNER_TAG: self._owner, SWEEP_IDENTITY_TAG: parent.identity}
        # An attempt whose answer was lost may have made the run, or taken it up.
        run = next(tracking.find(ours), None) or (
            None if afresh else parent.earlier_run(self._store)
        )
        if run:
            tracking.log(run, _milliseconds(now), [], {**parent.tags, **ours}, "RUNNING")
        else:
            tags = {**self._tags, **parent.tags, **ours}
            run = tracking.create(self._experiment, parent.name, _milliseconds(now), tags)
        if self._deleted_parent:
            for child in list(tracking.find({PARENT_TAG: self._deleted_parent.id})):
                tracking.log(child, _milliseconds(now), [], {PARENT_TAG: run.id})
        return run

    def _create(self, job: Job, started: float, tags: Tags) -> Record:
        """A request whose answer was lost may still have made the run."""
        tracking, ours = self._store.tracking, {OWNER_TAG: self._owner, IDENTITY_TAG: job.identity}
        made = tracking.find(ours) if job.identity in self._in_doubt else ()
        if not (run := next((each for each in made if each.status == "RUNNING"), None)):
            self._in_doubt.add(job.identity)
            run = tracking.create(
                self._experiment, job.name, _milliseconds(started), {**tags, **ours}
            )
        self._in_doubt.remove(job.identity)
        return run


def machine_tags(threads: int) -> dict[str, str]:
    """Of this machine, with this many threads to a run."""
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
