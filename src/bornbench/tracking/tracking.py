"""What the harness asks of an MLflow store, and MLflow's own client doing it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from bornbench.harness.execution.job import Outcome
from bornbench.tracking.tags import IDENTITY_TAG, NOTES_TAG, OWNER_TAG, machine_in

if TYPE_CHECKING:
    from mlflow import MlflowClient

# Without this the UI opens an experiment on its view for language-model traces.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
_FEW_VALUES = 8

Tags: TypeAlias = Mapping[str, str]
Point: TypeAlias = tuple[str, int, float]  # (metric, step, value)


@dataclass(frozen=True)
class Entry:
    """A run in the store."""

    id: str
    artifact_uri: str
    status: str = "RUNNING"


@dataclass(frozen=True)
class Finished:
    """A job's finished run, with the last value of each metric."""

    artifact_uri: str
    metrics: Mapping[str, float]
    tags: Tags

    @property
    def outcome(self) -> Outcome:
        notes = self.tags.get(NOTES_TAG, "").splitlines()
        return Outcome(self.metrics, notes=notes, ran_on=machine_in(self.tags))


class Tracking(Protocol):
    """Times are in milliseconds. Every call but `create` may be repeated without harm."""

    def latest(self, key: str, values: Collection[str]) -> dict[str, Finished]:
        """For each of these values of a tag, the latest finished job that has it."""

    def experiment(self, name: str, artifact_root: str | None) -> str | None:
        """Its id, once it is made if need be. None if a deleted experiment keeps the name."""

    def find(self, tags: Tags) -> list[Entry]:
        """The runs that have all these tags, newest first."""

    def create(self, experiment: str, name: str, time: int, tags: Tags) -> Entry: ...

    def set_params(self, run: Entry, params: Tags) -> None: ...

    def log(
        self, run: Entry, time: int, points: Sequence[Point], tags: Tags, status: str | None = None
    ) -> None:
        """The status comes last, so that a finished run is whole."""

    def upload(self, run: Entry, files: Sequence[Path], final: bool) -> None:
        """`final` promises that the files will never be written to again."""

    def together(self) -> AbstractContextManager[object]:
        """The calls inside are one transaction, where the store has those."""

    def end_runs_of(self, owner: str) -> None:
        """Mark as KILLED those that are RUNNING."""


class ClientTracking:
    """For a tracking server, or any database that MLflow can open."""

    def __init__(self, client: MlflowClient) -> None:
        self._client = client

    def latest(self, key: str, values: Collection[str]) -> dict[str, Finished]:
        wanted = [{key: each} for each in values] if len(values) <= _FEW_VALUES else [{}]
        found: dict[str, Finished] = {}
        for tags in wanted:
            for run in self._search(tags, "FINISHED", f"tags.`{IDENTITY_TAG}` != ''"):
                if (value := run.data.tags.get(key)) in values and value not in found:
                    found[value] = Finished(run.info.artifact_uri, run.data.metrics, run.data.tags)
                    if tags:
                        break
        return found

    def experiment(self, name: str, artifact_root: str | None) -> str | None:
        from mlflow.exceptions import MlflowException

        if not (experiment := self._client.get_experiment_by_name(name)):
            try:
                return self._client.create_experiment(name, artifact_root, EXPERIMENT_TAGS)
            except MlflowException:  # another command may just have made it
                if not (experiment := self._client.get_experiment_by_name(name)):
                    raise
        return experiment.experiment_id if experiment.lifecycle_stage == "active" else None

    def find(self, tags: Tags) -> list[Entry]:
        return [_entry(run) for run in self._search(tags)]

    def create(self, experiment: str, name: str, time: int, tags: Tags) -> Entry:
        return _entry(self._client.create_run(experiment, time, dict(tags), name))

    def log(
        self, run: Entry, time: int, points: Sequence[Point], tags: Tags, status: str | None = None
    ) -> None:
        from mlflow.entities import Metric, RunTag

        metrics = [Metric(name, value, time, step) for name, step, value in points]
        run_tags = [RunTag(key, value) for key, value in tags.items()]
        self._client.log_batch(run.id, metrics, tags=run_tags, synchronous=True)
        if status == "RUNNING":
            self._client.update_run(run.id, status)
        elif status:
            self._client.set_terminated(run.id, status, time)

    def set_params(self, run: Entry, params: Tags) -> None:
        from mlflow.entities import Param

        pairs = [Param(key, value) for key, value in params.items()]
        self._client.log_batch(run.id, params=pairs, synchronous=True)

    def upload(self, run: Entry, files: Sequence[Path], final: bool) -> None:
        upload_through_mlflow(run, files, self._client.tracking_uri)

    def together(self) -> AbstractContextManager[object]:
        return nullcontext()

    def end_runs_of(self, owner: str) -> None:
        for run in list(self._search({OWNER_TAG: owner}, "RUNNING")):
            self._client.set_terminated(run.info.run_id, "KILLED")

    def _search(self, tags: Tags, status: str | None = None, *more: str) -> Iterator[Any]:
        """Newest first."""
        experiments = self._client.search_experiments(max_results=50_000)
        ids = [experiment.experiment_id for experiment in experiments]
        conditions = [f"tags.`{key}` = {_quoted(value)}" for key, value in tags.items()]
        conditions += [f"attributes.status = '{status}'", *more] if status else []
        token = None
        while ids:
            page = self._client.search_runs(ids, " AND ".join(conditions), page_token=token)
            yield from page
            if not (token := page.token):
                return


def upload_through_mlflow(run: Entry, files: Sequence[Path], tracking_uri: str) -> None:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    repository = get_artifact_repository(run.artifact_uri, tracking_uri)
    for file in files:
        repository.log_artifact(str(file))


def listed_through_mlflow(artifact_uri: str, tracking_uri: str) -> set[str]:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    repository = get_artifact_repository(artifact_uri, tracking_uri)
    return {each.path for each in repository.list_artifacts()}


def _quoted(text: str) -> str:
    """MLflow's filters have no escapes."""
    return f'"{text}"' if "'" in text else f"'{text}'"


def _entry(run: Any) -> Entry:
    return Entry(run.info.run_id, run.info.artifact_uri, run.info.status)
