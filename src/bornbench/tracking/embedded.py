"""An MLflow store in an SQLite file: making it, opening it, and following it when it has moved."""

import shutil
import sqlite3
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, urlsplit

from filelock import FileLock

from bornbench.errors import InputError
from bornbench.harness.config.identity import versions
from bornbench.harness.config.sources import cache_folder

_BUSY_SECONDS = 0.5  # this wait is deaf to Ctrl-C, so longer ones are made of retries
_MAKE_STORE = """
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
SqlAlchemyStore("sqlite:///empty.db", "artifacts").engine.dispose()
"""


@dataclass(frozen=True)
class EmbeddedStore:
    folder: Path  # the working folder's mlruns/, which has the artifacts
    database: Path

    @property
    def uri(self) -> str:
        return f"sqlite:///{quote(self.database.as_posix(), safe='/: ')}"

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
        if self.travels:
            self._relocate()

    def query(self, sql: str, *values: str) -> list[tuple]:
        return self._connection.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        connection = self._connection
        if connection.in_transaction:
            yield connection
            return
        try:
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.commit()
        finally:
            connection.rollback()

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        # With "rw" a missing file is an error, and not made anew without its tables.
        address = f"{self.database.as_uri()}?mode=rw"
        return sqlite3.connect(address, _BUSY_SECONDS, isolation_level=None, uri=True)

    def _create(self) -> None:
        """Under another name, because a half-made database cannot be opened again."""
        draft = self.database.with_name(f"{self.database.name}.draft")
        _write_empty_store(draft)
        with closing(sqlite3.connect(draft)) as connection, connection:
            connection.execute("PRAGMA journal_mode = MEMORY")
            connection.execute(
                "UPDATE experiments SET artifact_location = :root || '/0', "
                "creation_time = :now, last_update_time = :now",
                {"root": self.artifact_root, "now": int(draft.stat().st_mtime * 1000)},
            )
        draft.rename(self.database)

    def _relocate(self) -> None:
        """MLflow stores absolute artifact paths, and shows nothing once they are wrong."""
        places = dict(self.query("SELECT experiment_id, artifact_location FROM experiments"))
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
        with self.transaction() as connection:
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
        runs = self.query("SELECT run_uuid FROM runs WHERE experiment_id = ?", str(experiment))
        return (
            not runs or any((folder / run).exists() for (run,) in runs) or not any(folder.iterdir())
        )


def local_path(uri: str) -> Path | None:
    from urllib.request import url2pathname

    parts = urlsplit(uri)
    if parts.scheme == "file":
        return Path(url2pathname(parts.path))
    return Path(uri) if Path(uri).is_absolute() else None


def _write_empty_store(file: Path) -> None:
    """MLflow takes seconds to make one, so each version's is kept in the user's cache."""
    cache = cache_folder()
    template = cache / f"mlflow-{versions('mlflow').get('mlflow')}.db"
    if _is_sound(template):
        shutil.copyfile(template, file)
        return
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-c", _MAKE_STORE]
        made = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
        if made.returncode:
            reasons = [line for line in made.stderr.splitlines() if "Error" in line] or ["it died"]
            raise InputError(
                f"MLflow could not make a store in {tempfile.gettempdir()}: {reasons[-1]}\n"
                "Check that there is room, and run the command again."
            )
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
