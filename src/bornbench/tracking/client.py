"""Runs, written and read through MLflow's client, in a form that every kind of store accepts."""

from __future__ import annotations

import posixpath
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from bornbench.digests import digest
from bornbench.tracking.tags import IDENTITY_TAG, ORIGINAL_KEY

if TYPE_CHECKING:
    from mlflow import MlflowClient

# Without this the UI opens an experiment on its view for language-model traces.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
# PostgreSQL enforces these, and the client does not always cut to them.
_MAX_NAME, _MAX_PARAM, _MAX_TAG = 250, 6000, 8000
_PAGE = 1000
_RUNS_PER_QUERY = 16  # reading this many takes about as long as one more query

Tags: TypeAlias = Mapping[str, str]
Point: TypeAlias = tuple[str, int, float]  # (metric, step, value)


@dataclass(frozen=True)
class Record:
    """A run as it is stored.

    Attributes:
        id: MLflow's run id.
        experiment: The id of its MLflow experiment.
        name: Its name, cut to 250 characters.
        status: RUNNING, FINISHED, FAILED or KILLED.
        started: Milliseconds since the epoch.
        artifact_uri: Where its files are.
        tags: Its tags, by key.
        params: Its params, by key.
        metrics: The last value of each metric, if that is finite.
    """

    id: str
    experiment: str
    name: str
    status: str
    started: int
    artifact_uri: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: dict[str, float]


class Tracking:
    """What bornbench asks of a store. Every call but `create` may be repeated without harm.

    Times are in milliseconds. Text is cut to MLflow's limits. A key that MLflow would refuse is
    stored under another, and read back as it was given.
    """

    def __init__(self, client: MlflowClient) -> None:
        self._client = client

    def search(self, *conditions: str, page: int = _PAGE) -> Iterator[Record]:
        """The runs of all experiments that meet these MLflow filters, newest first."""
        ids = [each.experiment_id for each in _paged(self._client.search_experiments, _PAGE)]
        if ids:
            search = partial(self._client.search_runs, ids, " AND ".join(conditions))
            yield from map(_record, _paged(search, page))

    def find(self, tags: Tags, *conditions: str, page: int = _PAGE) -> Iterator[Record]:
        """As `search`, of the runs that have all these tags."""
        # MLflow's filters have no escapes, so a value with quotes is compared here alone.
        plain = [f"tags.`{k}` = '{v}'" for k, v in tags.items() if not re.search(r"['\"\\\n]", v)]
        runs = self.search(*plain, *conditions, page=page)
        return (run for run in runs if tags.items() <= run.tags.items())

    def latest(self, key: str, values: Collection[str]) -> dict[str, Record]:
        """For each of these values of a tag, the latest finished job that has it."""
        jobs = "attributes.status = 'FINISHED'", f"tags.`{IDENTITY_TAG}` != ''"
        # Filters have no OR. So read every job, until a query for each value would be quicker.
        limit = _RUNS_PER_QUERY * len(values) if len(values) > _RUNS_PER_QUERY else 0
        runs = list(islice(self.search(*jobs, page=min(limit, _PAGE)), limit))
        found = {run.tags[key]: run for run in reversed(runs) if run.tags.get(key) in values}
        for value in set(values) - found.keys() if len(runs) == limit else ():
            if run := next(self.find({key: value}, *jobs, page=_RUNS_PER_QUERY), None):
                found[value] = run
        return found

    def experiment(self, name: str, artifact_root: str | None) -> str | None:
        """Its id, once it is made if need be. None if a deleted experiment keeps the name."""
        from mlflow.exceptions import MlflowException

        if not (experiment := self._client.get_experiment_by_name(name)):
            try:
                return self._client.create_experiment(name, artifact_root, _EXPERIMENT_TAGS)
            except MlflowException:  # another command may just have made it
                if not (experiment := self._client.get_experiment_by_name(name)):
                    raise
        return experiment.experiment_id if experiment.lifecycle_stage == "active" else None

    def create(self, experiment: str, name: str, time: int, tags: Tags) -> Record:
        """A new run, which is RUNNING."""
        stored = _stored(_original_keys(tags) | dict(tags), _MAX_TAG)
        return _record(self._client.create_run(experiment, time, stored, _text(name, _MAX_NAME)))

    def log(
        self,
        run: Record,
        time: int,
        points: Sequence[Point] = (),
        tags: Tags | None = None,
        status: str | None = None,
        params: Tags | None = None,
    ) -> None:
        """In one batch. The status comes last, so that a finished run is whole."""
        from mlflow.entities import Metric, Param, RunTag

        tags, params = tags or {}, params or {}
        originals = _original_keys({*tags, *params, *(point[0] for point in points)})
        self._client.log_batch(
            run.id,
            [Metric(_key(name), value, time, step) for name, step, value in points],
            [Param(*pair) for pair in _stored(params, _MAX_PARAM).items()],
            [RunTag(*pair) for pair in _stored(originals | dict(tags), _MAX_TAG).items()],
            synchronous=True,
        )
        if status:
            self.set_status(run, status, time)

    def set_status(self, run: Record, status: str, time: int | None = None) -> None:
        """Any but RUNNING ends the run, at this time or else now."""
        if status == "RUNNING":
            self._client.update_run(run.id, status)
        else:
            self._client.set_terminated(run.id, status, time)

    def upload(self, run: Record, files: Sequence[Path]) -> None:
        """Copy these files to the run's artifacts."""
        for file in files:
            self._client.log_artifact(run.id, str(file))

    def is_deleted(self, run: Record) -> bool:
        """Alone or with its experiment, and perhaps for good."""
        ours = self.search(f"attributes.run_id = '{run.id}'")
        return next(ours, None) is None


def _paged(search: Callable[..., Any], size: int) -> Iterator[Any]:
    page = search(max_results=size)
    yield from page
    while page.token:
        page = search(max_results=size, page_token=page.token)
        yield from page


def _record(run: Any) -> Record:
    info, data = run.info, run.data
    originals = {_key(v): v for k, v in data.tags.items() if k.startswith(ORIGINAL_KEY)}
    finite = {key: value for key, value in data.metrics.items() if abs(value) < 1e308}
    tags, params, metrics = (
        {sys.intern(originals.get(key, key)): value for key, value in pairs.items()}
        for pairs in (data.tags, data.params, finite)
    )
    head = info.run_id, info.experiment_id, info.run_name or "", info.status, info.start_time or 0
    return Record(*head, info.artifact_uri, tags, params, metrics)


@cache
def _key(name: str) -> str:
    """The name itself if MLflow's rules allow it. One bad key would lose its whole batch."""
    plain_path = posixpath.normpath(name) == name != "." and not name.startswith(("..", "/"))
    if plain_path and re.fullmatch(rf"[/\w.\- :]{{1,{_MAX_NAME}}}", name):
        return name
    readable = re.sub(r"\W", "_", name)[: _MAX_NAME - 9]
    return f"{readable}-{digest(name)[:8]}"


def _original_keys(names: Iterable[str]) -> dict[str, str]:
    return {f"{ORIGINAL_KEY}{digest(name)[:8]}": name for name in names if _key(name) != name}


def _stored(pairs: Tags, length: int) -> dict[str, str]:
    return {_key(key): _text(value, length) for key, value in pairs.items()}


def _text(text: str, length: int) -> str:
    """PostgreSQL refuses NUL, and every store the surrogates of a file name that is not UTF-8."""
    return text.replace("\0", r"\x00").encode(errors="backslashreplace").decode()[:length]
