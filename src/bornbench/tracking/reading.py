"""Every run of a store, and their files, for reports. Nothing is written but a folder's move."""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bornbench.errors import InputError
from bornbench.tracking import Store
from bornbench.tracking.embedded import EmbeddedStore, local_path
from bornbench.tracking.sqlite_tracking import has_known_tables
from bornbench.tracking.tags import CODE_TAG, SWEEP_TAG

_PAGE = 1000
_RUNS = """
    SELECT run_uuid, coalesce(name, ''), status, coalesce(start_time, 0), artifact_uri FROM runs
    WHERE lifecycle_stage = 'active'
"""
_PAIRS = {
    "tags": "SELECT run_uuid, key, coalesce(value, '') FROM tags WHERE 1",
    "params": "SELECT run_uuid, key, value FROM params WHERE 1",
    "metrics": "SELECT run_uuid, key, value FROM latest_metrics "
    "WHERE NOT is_nan AND abs(value) < 1e308",
}
_OF_SIZE = """
    AND run_uuid IN (SELECT run_uuid FROM latest_metrics WHERE key = 'n_variables' AND value = ?)
"""


@dataclass(frozen=True)
class Record:
    """A run as it is stored, with the last value of each metric if that is finite."""

    id: str
    name: str
    status: str
    started: int  # in milliseconds
    artifact_uri: str
    tags: dict[str, str] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)


def read_records(store: Store, n_variables: int | None = None) -> list[Record]:
    """bornbench's runs, oldest first. A store may be shared with other projects.

    With `n_variables`, only those that logged this metric with this value.
    """
    if not store.exists:
        raise InputError(
            f"There are no runs in {store.embedded and store.embedded.database}. Go to the folder "
            "where you ran the sweep, or set MLFLOW_TRACKING_URI."
        )
    with store.explained():
        file = store.embedded
        if file and store.patiently(partial(has_known_tables, file)):
            with suppress(sqlite3.OperationalError):  # a read-only copy is still worth reading
                store.patiently(file.prepare)
            records = store.patiently(partial(_from_tables, file, n_variables))
        else:
            records = list(_from_client(store, n_variables))
    ours = [record for record in records if CODE_TAG in record.tags and SWEEP_TAG in record.tags]
    return sorted(ours, key=lambda record: (record.started, record.id))


def read_file(store: Store, artifact_uri: str, name: str) -> bytes | None:
    """None if the run has no such file, or it cannot be had."""
    if folder := local_path(artifact_uri):
        with suppress(OSError):
            return (folder / name).read_bytes()
        return None
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    with suppress(Exception), TemporaryDirectory() as scratch:  # each kind of store has its errors
        repository = get_artifact_repository(artifact_uri, store.uri)
        return Path(repository.download_artifacts(name, scratch)).read_bytes()
    return None


def _from_tables(file: EmbeddedStore, n_variables: int | None) -> list[Record]:
    """The runs are read first. A status is written last, so each finished one is then whole."""
    only, values = ("", []) if n_variables is None else (_OF_SIZE, [str(n_variables)])
    records = {row[0]: Record(*row) for row in file.query(_RUNS + only, *values)}
    for kind, query in _PAIRS.items():
        targets = {run: getattr(record, kind) for run, record in records.items()}
        unwanted: dict[str, object] = {}
        for run, key, value in file.query(query + only, *values):
            targets.get(run, unwanted)[sys.intern(key)] = value
    return list(records.values())


def _from_client(store: Store, n_variables: int | None) -> Iterator[Record]:
    client, token = store.client, None
    experiments = store.patiently(partial(client.search_experiments, max_results=50_000))
    ids, ours = [each.experiment_id for each in experiments], f"tags.`{CODE_TAG}` != ''"
    ours += "" if n_variables is None else f" AND metrics.n_variables = {n_variables}"
    while ids:
        search = partial(client.search_runs, ids, ours, max_results=_PAGE, page_token=token)
        page = store.patiently(search)
        for run in page:
            info, data = run.info, run.data
            metrics = {key: value for key, value in data.metrics.items() if abs(value) < 1e308}
            head = info.run_id, info.run_name or "", info.status, info.start_time, info.artifact_uri
            yield Record(*head, data.tags, data.params, metrics)
        if not (token := page.token):
            return
