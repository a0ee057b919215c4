"""Writes a sweep's runs to MLflow. The driver is the only writer."""

from __future__ import annotations

import getpass
import itertools
import json
import os
import platform
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bornbench.harness.catalogue import SHIPPED
from bornbench.harness.identity import code_digest, logged_versions
from bornbench.harness.job import Job, Outcome
from bornbench.harness.lease import is_alive
from bornbench.harness.live import MAX_CURVE_POINTS, Update
from bornbench.harness.store import CODE_TAG, IDENTITY_TAG, NOTES_TAG, Store

ERROR_TAG = "bornbench.error"
OWNER_TAG = "bornbench.owner"
SWEEP_TAG = "bornbench.sweep"
_SWEEP_IDENTITY_TAG = "bornbench.sweep_identity"
_RUNNING_RUNS = """
    SELECT run_uuid, value FROM runs JOIN tags USING (run_uuid)
    WHERE key = ? AND status = 'RUNNING' AND lifecycle_stage = 'active'
"""


@dataclass(frozen=True)
class Parent:
    """Where runs are filed. A parent run of the same `identity` is taken up again."""

    experiment: str
    name: str | None  # None for a single run, which needs no parent
    identity: str
    afresh: bool = False
    tags: Mapping[str, str] = field(default_factory=dict)


class Recorder:
    """One MLflow experiment for each sweep name, and in it one parent run for each set of jobs."""

    def __init__(self, store: Store, parent: Parent, threads: int, owner: str) -> None:
        self._store = store
        self._client = store.client
        self._open: dict[str, Any] = {}  # MLflow's RunInfo by job identity
        self._steps: dict[str, int] = {}  # the last step logged for each open run
        self._tags = {"mlflow.user": getpass.getuser(), **_provenance()}
        self._tags[SWEEP_TAG] = parent.experiment
        self._tags[OWNER_TAG] = owner
        self._tags["bornbench.threads"] = str(threads)
        self._end_abandoned_runs()
        self._experiment = self._experiment_id(parent.experiment)
        self._parent = self._parent_run(parent) if parent.name else None
        if self._parent:
            self._tags["mlflow.parentRunId"] = self._parent

    def start(self, job: Job, started: float) -> None:
        from mlflow.entities import Param

        tags = {**self._tags, **job.tags, IDENTITY_TAG: job.identity}
        if job.inputs:
            tags["bornbench.inputs"] = json.dumps(job.inputs)
        run = self._client.create_run(self._experiment, int(started * 1000), tags, job.name)
        self._open[job.identity], self._steps[job.identity] = run.info, 0
        params = list(itertools.starmap(Param, job.params.items()))
        self._client.log_batch(run.info.run_id, params=params)

    def update(self, job: Job, update: Update) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        points = [Metric(name, value, now, step) for name, step, value in update.points]
        self._client.log_batch(self._open[job.identity].run_id, points)
        self._steps[job.identity] = max([self._steps[job.identity], *(p.step for p in points)])

    def finish(self, job: Job, outcome: Outcome, artifacts: Path) -> Outcome:
        """The status comes last, so that a finished run is whole. Returns what was recorded."""
        from mlflow.entities import RunTag
        from mlflow.exceptions import MlflowException
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        run = self._open[job.identity]
        texts = {NOTES_TAG: "\n".join(outcome.notes), ERROR_TAG: outcome.error}
        tags = [RunTag(key, text[:5000]) for key, text in texts.items() if text]
        try:
            self._client.log_batch(
                run.run_id, _metrics(outcome, self._steps[job.identity]), tags=tags
            )
        except MlflowException as error:
            if error.error_code != "INVALID_PARAMETER_VALUE" or outcome.error:
                raise
            return self.finish(job, Outcome(error=error.message), artifacts)
        if artifacts.is_dir():
            get_artifact_repository(run.artifact_uri, self._store.uri).log_artifacts(str(artifacts))
        self._client.set_terminated(run.run_id, outcome.status)
        del self._open[job.identity], self._steps[job.identity]
        return outcome

    def close(self, status: str, files: Sequence[Path] = ()) -> None:
        """Mark unfinished runs as killed, and give the parent its status and these files."""
        for run in self._open.values():
            self._client.set_terminated(run.run_id, "KILLED")
        if self._parent:
            for file in files:
                self._client.log_artifact(self._parent, str(file))
            self._client.set_terminated(self._parent, status)

    def _end_abandoned_runs(self) -> None:
        """Only in this folder's store: elsewhere a run may belong to a sweep that we cannot see."""
        if embedded := self._store.embedded:
            for run, owner in embedded.query(_RUNNING_RUNS, OWNER_TAG):
                if not is_alive(owner) and self._client.get_run(run).info.status == "RUNNING":
                    self._client.set_terminated(run, "KILLED")

    def _experiment_id(self, name: str) -> str:
        from mlflow.exceptions import MlflowException

        # A deleted experiment keeps its name.
        for attempt in itertools.count(1):
            candidate = name if attempt == 1 else f"{name}-{attempt}"
            if not (experiment := self._client.get_experiment_by_name(candidate)):
                root = (Path.cwd() / "mlruns" / "artifacts" / candidate).as_uri()
                try:
                    return self._client.create_experiment(
                        candidate, None if self._store.is_server else root, _EXPERIMENT_TAGS
                    )
                except MlflowException:  # another command may just have made it
                    if not (experiment := self._client.get_experiment_by_name(candidate)):
                        raise
            if experiment.lifecycle_stage == "active":
                break
        assert experiment
        return experiment.experiment_id

    def _parent_run(self, parent: Parent) -> str:
        """A sweep that resumes goes on under the parent that it had."""
        condition = f"tags.`{_SWEEP_IDENTITY_TAG}` = '{parent.identity}'"
        earlier = self._client.search_runs([self._experiment], condition, max_results=1)
        if earlier and not parent.afresh:
            run = earlier[0].info.run_id
            self._client.set_tag(run, OWNER_TAG, self._tags[OWNER_TAG])
            self._client.update_run(run, "RUNNING")
            return run
        tags = {**self._tags, **parent.tags, _SWEEP_IDENTITY_TAG: parent.identity}
        return self._client.create_run(self._experiment, None, tags, parent.name).info.run_id


# Without this the UI opens an experiment on its view for language-model traces.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}


def _provenance() -> dict[str, str]:
    tags = {CODE_TAG: code_digest(), "bornbench.versions": json.dumps(logged_versions())}
    tags["bornbench.machine"] = f"{platform.platform()}, {os.cpu_count()} cores"
    if (SHIPPED / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "-C", str(SHIPPED), "rev-parse", "HEAD"]
            commit = subprocess.run(command, capture_output=True, check=True, text=True).stdout
            tags["mlflow.source.git.commit"] = commit.strip()
    return tags


def _metrics(outcome: Outcome, last_step: int) -> list[Any]:
    from mlflow.entities import Metric

    now = int(time.time() * 1000)
    after_curves = max([last_step + 1, *map(len, outcome.curves.values())])
    logged = [  # MLflow shows the last step, so a metric goes after any curve of its name
        Metric(name, value, now, after_curves if name in outcome.curve_ends else 0)
        for name, value in outcome.metrics.items()
    ]
    for name, curve in outcome.curves.items():
        stride = max(1, -(-len(curve) // MAX_CURVE_POINTS))
        steps = sorted({*range(0, len(curve), stride), len(curve) - 1})
        logged += [Metric(name, curve[step], now, step) for step in steps]
    return logged
