"""What the harness asks of an MLflow store, and MLflow's own client doing it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from bornbench.harness.identity import code_digest
from bornbench.harness.job import Outcome
from bornbench.harness.store.tags import CODE_TAG, IDENTITY_TAG, NOTES_TAG, OWNER_TAG, machine_in

if TYPE_CHECKING:
    from mlflow import MlflowClient

# Without this the UI opens an experiment on its view for language-model traces.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
_FEW_IDENTITIES = 8

Tags: TypeAlias = Mapping[str, str]
Point: TypeAlias = tuple[str, int, float]  # (metric, step, value)


@dataclass(frozen=True)
class Entry:
    """A run in the store."""

    id: str
    artifact_uri: str
    status: str = "RUNNING"


class Tracking(Protocol):
    """Times are in milliseconds. Every call but `create` may be repeated without harm."""

    def finished(self, identities: Collection[str]) -> dict[str, Outcome]:
        """The latest finished run of each of these identities that has one."""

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


def recalled(metrics: Mapping[str, float], tags: Tags) -> Outcome:
    return Outcome(metrics, notes=tags.get(NOTES_TAG, "").splitlines(), ran_on=machine_in(tags))


class ClientTracking:
    """For a tracking server, or any database that MLflow can open."""

    def __init__(self, client: MlflowClient) -> None:
        self._client = client

    def finished(self, identities: Collection[str]) -> dict[str, Outcome]:
        few = len(identities) <= _FEW_IDENTITIES
        wanted = (
            [{IDENTITY_TAG: each} for each in identities] if few else [{CODE_TAG: code_digest()}]
        )
        found: dict[str, Outcome] = {}
        for tags in wanted:
            for run in self._search(tags, "FINISHED"):
                if (identity := run.data.tags.get(IDENTITY_TAG)) in identities:
                    found.setdefault(identity, recalled(run.data.metrics, run.data.tags))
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

    def _search(self, tags: Tags, status: str | None = None) -> Iterator[Any]:
        """Newest first."""
        experiments = self._client.search_experiments(max_results=50_000)
        ids = [experiment.experiment_id for experiment in experiments]
        conditions = [f"tags.`{key}` = {_quoted(value)}" for key, value in tags.items()]
        conditions += [f"attributes.status = '{status}'"] if status else []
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


def _quoted(text: str) -> str:
    """MLflow's filters have no escapes."""
    return f'"{text}"' if "'" in text else f"'{text}'"


def _entry(run: Any) -> Entry:
    return Entry(run.info.run_id, run.info.artifact_uri, run.info.status)
