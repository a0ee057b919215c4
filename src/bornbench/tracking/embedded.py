"""An MLflow store in an SQLite file: making it safely, and following it when it has moved.

The client can change no artifact location, so that alone is done in SQL.
"""

import os
import shutil
import sqlite3
import tempfile
import uuid
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, urlsplit

from filelock import FileLock

from bornbench.cache import cache_folder

_BUSY_SECONDS = 0.5  # this wait is deaf to Ctrl-C, so longer ones are made of retries


@dataclass(frozen=True)
class EmbeddedStore:
    """The database, and the folder beside which it was opened."""

    folder: Path  # the working folder's mlruns/, which has the artifacts
    database: Path

    @property
    def uri(self) -> str:
        return _uri(self.database)

    @property
    def artifact_root(self) -> str:
        return (self.folder / "artifacts").as_uri()

    @property
    def is_default(self) -> bool:
        return self.database == self.folder / "mlflow.db"

    @property
    def travels(self) -> bool:
        """Whether it is moved and copied with the working folder."""
        return self.database.is_relative_to(self.folder.parent)

    def prepare(self) -> None:
        """Make the database if there is none, and follow the folder if it has moved."""
        if not self.database.exists():
            self.database.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.database.with_name(f"{self.database.name}.lock")):
                if not self.database.exists():
                    self._create()
        if self.travels and os.access(self.database, os.W_OK):  # a read-only copy is still read
            self._relocate()

    def check(self) -> None:
        """Raise if the file is locked or damaged, where MLflow would block for 20 s or more."""
        if self.database.exists():
            self._connection.execute("PRAGMA schema_version").fetchall()

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        address = f"{self.database.as_uri()}?mode=rw"
        return sqlite3.connect(address, _BUSY_SECONDS, uri=True)

    def _create(self) -> None:
        """Under another name, because a half-made database cannot be opened again."""
        draft = self.database.with_name(f"{self.database.name}.draft")
        _write_empty_store(draft)
        with closing(sqlite3.connect(draft)) as connection, connection:
            connection.execute("PRAGMA journal_mode = MEMORY")
            place = f"{self.artifact_root}/0"
            connection.execute("UPDATE experiments SET artifact_location = ?", [place])
        draft.rename(self.database)

    def _relocate(self) -> None:
        """MLflow stores absolute artifact paths, and shows nothing once they are wrong."""
        connection = self._connection
        places = dict(
            connection.execute("SELECT experiment_id, artifact_location FROM experiments")
        )
        home = (places.get(0) or "").removesuffix("/0")
        moves = []
        for number, place in places.items():
            root, _, name = (place or "").rpartition("/")
            if root == self.artifact_root or not root.endswith("/mlruns/artifacts"):
                continue
            # Other folders may log to this file too. Their artifacts stay where they are.
            if (self.is_default and root == home) or self._has_artifacts(number, name):
                moves.append({"id": number, "old": place, "new": f"{self.artifact_root}/{name}"})
        if not moves:
            return
        with connection:
            for table, column in ("experiments", "artifact_location"), ("runs", "artifact_uri"):
                connection.executemany(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE experiment_id = :id AND substr({column}, 1, length(:old)) = :old",
                    moves,
                )

    def _has_artifacts(self, experiment: int, name: str) -> bool:
        folder = local_path(f"{self.artifact_root}/{name}")
        if not (folder and folder.is_dir()):
            return False
        query = "SELECT run_uuid FROM runs WHERE experiment_id = ?"
        runs = self._connection.execute(query, [experiment]).fetchall()
        return (
            not runs or any((folder / run).exists() for (run,) in runs) or not any(folder.iterdir())
        )


def local_path(uri: str) -> Path | None:
    """Where an artifact URI lies on this machine, if it does."""
    from urllib.request import url2pathname

    parts = urlsplit(uri)
    if parts.scheme == "file":
        return Path(url2pathname(parts.path))
    return Path(uri) if Path(uri).is_absolute() else None


def _uri(database: Path) -> str:
    return f"sqlite:///{quote(database.as_posix(), safe='/: ')}"


def _write_empty_store(file: Path) -> None:
    """MLflow takes a second to make one, so each version's is kept in the user's cache."""
    import mlflow

    cache = cache_folder()
    template = cache / f"mlflow-{mlflow.__version__}.db"
    if _is_sound(template):
        shutil.copyfile(template, file)
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        mlflow.MlflowClient(_uri(Path(scratch, "empty.db"))).search_experiments()
        shutil.copyfile(Path(scratch, "empty.db"), file)
    draft = cache / f"{uuid.uuid4().hex}.part"
    with suppress(OSError):  # the cache only saves time
        cache.mkdir(parents=True, exist_ok=True)
        try:
            shutil.copyfile(file, draft).replace(template)
        finally:
            draft.unlink(missing_ok=True)


def _is_sound(template: Path) -> bool:
    address = f"{template.absolute().as_uri()}?immutable=1&mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True)) as connection:
            check = "SELECT quick_check, count(*) FROM pragma_quick_check, experiments"
            return connection.execute(check).fetchall() == [("ok", 1)]
    except sqlite3.Error:
        return False
