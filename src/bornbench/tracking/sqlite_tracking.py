"""Runs in an SQLite store, read and written as the rows that MLflow's client would make.

Importing MLflow takes longer than a small run, and its client needs five transactions where two
will do. This is used only while the schema's revision and columns are those listed here.
"""

import json
import math
import os
import shutil
import sys
import time as clock
import uuid
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from bornbench.tracking.embedded import EmbeddedStore, local_path
from bornbench.tracking.tags import IDENTITY_TAG, OWNER_TAG
from bornbench.tracking.tracking import (
    EXPERIMENT_TAGS,
    Entry,
    Finished,
    Point,
    Tags,
    upload_through_mlflow,
)

_REVISIONS = {"a8f7c2d654e9"}  # a migration can change what a column means, and keep its name
_COLUMNS = {
    "experiments": "experiment_id name artifact_location lifecycle_stage creation_time "
    "last_update_time workspace",
    "experiment_tags": "key value experiment_id",
    "runs": "run_uuid name source_type source_name entry_point_name user_id status start_time "
    "end_time source_version lifecycle_stage artifact_uri experiment_id deleted_time",
    "tags": "key value run_uuid",
    "params": "key value run_uuid",
    "metrics": "key value timestamp run_uuid step is_nan",
    "latest_metrics": "key value timestamp step is_nan run_uuid",
}
_MAX_PARAM_LENGTH, _MAX_TAG_LENGTH = 6000, 8000

_FINISHED = """
    SELECT tag.value, runs.run_uuid, artifact_uri FROM tags AS tag
    JOIN runs ON runs.run_uuid = tag.run_uuid
    WHERE tag.key = ? AND tag.value IN (SELECT value FROM json_each(?))
    AND EXISTS (SELECT 1 FROM tags WHERE key = ? AND tags.run_uuid = tag.run_uuid)
    AND status = 'FINISHED' AND lifecycle_stage = 'active' ORDER BY start_time
"""
_METRICS = """
    SELECT run_uuid, key, value, is_nan FROM latest_metrics
    WHERE run_uuid IN (SELECT value FROM json_each(?))
"""
_TAGS = """
    SELECT run_uuid, key, coalesce(value, '') FROM tags
    WHERE run_uuid IN (SELECT value FROM json_each(?))
"""
_HAS_TAG = "run_uuid IN (SELECT run_uuid FROM tags WHERE key = ? AND value = ?)"
_CREATE_RUN = """
    INSERT INTO runs (run_uuid, name, user_id, start_time, artifact_uri, experiment_id, status,
        lifecycle_stage, source_type, source_name, entry_point_name, source_version)
    VALUES (?, ?, ?, ?, ?, ?, 'RUNNING', 'active', 'UNKNOWN', '', '', '')
"""
_POINT = "(run_uuid, key, step, timestamp, value, is_nan) VALUES (?, ?, ?, ?, ?, ?)"
_UPDATE_LATEST = f"""
    INSERT INTO latest_metrics {_POINT} ON CONFLICT (key, run_uuid) DO UPDATE
    SET (step, timestamp, value, is_nan) =
        (excluded.step, excluded.timestamp, excluded.value, excluded.is_nan)
    WHERE (excluded.step, excluded.timestamp, excluded.value) > (step, timestamp, value)
"""


def has_known_tables(file: EmbeddedStore) -> bool:
    listing = "SELECT name FROM pragma_table_info(?)"
    return all(
        {name for (name,) in file.query(listing, table)} == set(columns.split())
        for table, columns in _COLUMNS.items()
    )


def has_known_schema(file: EmbeddedStore) -> bool:
    """Writing needs more than reading does: a wrong row would stay."""
    if not has_known_tables(file):
        return False
    return any(each in _REVISIONS for (each,) in file.query("SELECT * FROM alembic_version"))


class SqliteTracking:
    def __init__(self, file: EmbeddedStore) -> None:
        self._file = file

    def latest(self, key: str, values: Collection[str]) -> dict[str, Finished]:
        rows = self._file.query(_FINISHED, key, json.dumps(list(values)), IDENTITY_TAG)
        latest = {value: (run, uri) for value, run, uri in rows}
        metrics: dict[str, dict[str, float]] = {run: {} for run, _ in latest.values()}
        tags: dict[str, dict[str, str]] = {run: {} for run in metrics}
        runs = json.dumps(list(metrics))
        for run, name, value, is_nan in self._file.query(_METRICS, runs):
            metrics[run][sys.intern(name)] = math.nan if is_nan else value
        for run, name, value in self._file.query(_TAGS, runs):
            tags[run][sys.intern(name)] = sys.intern(value)
        return {key: Finished(uri, metrics[run], tags[run]) for key, (run, uri) in latest.items()}

    def experiment(self, name: str, artifact_root: str | None) -> str | None:
        with self._file.transaction() as database:
            for number, stage in self._file.query(
                "SELECT experiment_id, lifecycle_stage FROM experiments "
                "WHERE name = ? AND workspace = 'default'",
                name,
            ):
                return str(number) if stage == "active" else None
            number = database.execute(
                "INSERT INTO experiments (name, artifact_location, lifecycle_stage, creation_time, "
                "last_update_time) VALUES (:name, :root, 'active', :now, :now)",
                {"name": name, "root": artifact_root, "now": _now()},
            ).lastrowid
            database.executemany(
                "INSERT INTO experiment_tags (key, value, experiment_id) VALUES (?, ?, ?)",
                [(*pair, number) for pair in EXPERIMENT_TAGS.items()],
            )
        return str(number)

    def find(self, tags: Tags) -> list[Entry]:
        rows = self._file.query(
            "SELECT run_uuid, artifact_uri, status FROM runs WHERE lifecycle_stage = 'active' AND "
            f"{' AND '.join([_HAS_TAG] * len(tags))} ORDER BY start_time DESC",
            *(text for pair in tags.items() for text in pair),
        )
        return [Entry(*row) for row in rows]

    def create(self, experiment: str, name: str, time: int, tags: Tags) -> Entry:
        run_id, user = uuid.uuid4().hex, tags.get("mlflow.user", "unknown")
        location = "SELECT artifact_location FROM experiments WHERE experiment_id = ?"
        with self._file.transaction() as database:
            ((root,),) = self._file.query(location, experiment)
            run = Entry(run_id, f"{root.rstrip('/')}/{run_id}/artifacts")
            database.execute(_CREATE_RUN, (run_id, name, user, time, run.artifact_uri, experiment))
            self._set("tags", run, {**tags, "mlflow.runName": name}, _MAX_TAG_LENGTH)
        return run

    def set_params(self, run: Entry, params: Tags) -> None:
        self._set("params", run, params, _MAX_PARAM_LENGTH)

    def log(
        self, run: Entry, time: int, points: Sequence[Point], tags: Tags, status: str | None = None
    ) -> None:
        rows = [(run.id, name, step, time, *_stored(value)) for name, step, value in points]
        with self._file.transaction() as database:
            database.executemany(f"INSERT OR IGNORE INTO metrics {_POINT}", rows)
            database.executemany(_UPDATE_LATEST, rows)
            self._set("tags", run, tags, _MAX_TAG_LENGTH)
            if status:
                database.execute(
                    "UPDATE runs SET status = ?, end_time = ? WHERE run_uuid = ?",
                    (status, None if status == "RUNNING" else time, run.id),
                )

    def upload(self, run: Entry, files: Sequence[Path], final: bool) -> None:
        if not (folder := local_path(run.artifact_uri)):
            upload_through_mlflow(run, files, self._file.uri)
            return
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            (folder / file.name).unlink(missing_ok=True)
            if final:  # a link takes no time and no room, but not every file system has them
                with suppress(OSError):
                    os.link(file, folder / file.name)
                    continue
            shutil.copyfile(file, folder / file.name)

    def together(self) -> AbstractContextManager[object]:
        return self._file.transaction()

    def end_runs_of(self, owner: str) -> None:
        running = f"WHERE status = 'RUNNING' AND {_HAS_TAG}"
        if self._file.query(f"SELECT 1 FROM runs {running}", OWNER_TAG, owner):
            with self._file.transaction() as database:
                database.execute(
                    f"UPDATE runs SET status = 'KILLED', end_time = ? {running}",
                    (_now(), OWNER_TAG, owner),
                )

    def _set(self, table: str, run: Entry, pairs: Tags, max_length: int) -> None:
        with self._file.transaction() as database:
            database.executemany(
                f"INSERT OR REPLACE INTO {table} (key, value, run_uuid) VALUES (?, ?, ?)",
                [(key, str(value)[:max_length], run.id) for key, value in pairs.items()],
            )


def _stored(value: float) -> tuple[float, bool]:
    """(value, is_nan), since MLflow's tables hold finite numbers only."""
    if math.isnan(value):
        return 0.0, True
    return max(-sys.float_info.max, min(value, sys.float_info.max)), False


def _now() -> int:
    return int(clock.time() * 1000)
