"""The SQLite store under mlruns/: making it, moving it, and reading it quickly."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from bornbench.errors import InputError

_BUSY_SECONDS = 60


@dataclass(frozen=True)
class EmbeddedStore:
    folder: Path

    @property
    def database(self) -> Path:
        return self.folder / "mlflow.db"

    @property
    def uri(self) -> str:
        return _sqlite_uri(self.database)

    @property
    def artifact_root(self) -> str:
        return (self.folder / "artifacts").as_uri()

    def prepare(self) -> None:
        """Make the database if there is none, and follow the folder if it has moved."""
        self.folder.mkdir(exist_ok=True)
        with FileLock(self.folder / "setup.lock"):
            if not self.database.exists():
                self._create()
            self._relocate()

    def query(self, sql: str, *values: str) -> list[tuple]:
        """Importing MLflow takes seconds, which a sweep that has nothing to run should not pay."""
        if not self.database.exists():
            return []
        with self._connection() as connection:
            return connection.execute(sql, values).fetchall()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.database, _BUSY_SECONDS)) as connection, connection:
                yield connection
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"Cannot use {self.database}: {error}. Mend it, or move it away to start anew."
            ) from error

    def _create(self) -> None:
        """Under another name, because a half-made database cannot be opened again."""
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        for leftover in self.folder.glob("draft.db*"):
            leftover.unlink()
        draft = self.folder / "draft.db"
        SqlAlchemyStore(_sqlite_uri(draft), self.artifact_root).engine.dispose()
        draft.rename(self.database)

    def _relocate(self) -> None:
        """MLflow stores absolute artifact paths, and shows nothing once they are wrong."""
        with self._connection() as connection:
            default = "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
            old_root = connection.execute(default).fetchone()[0].removesuffix("/0")
            if old_root == self.artifact_root or not old_root.endswith("/mlruns/artifacts"):
                return
            for table, column in ("experiments", "artifact_location"), ("runs", "artifact_uri"):
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": old_root, "new": self.artifact_root},
                )


def _sqlite_uri(file: Path) -> str:
    return f"sqlite:///{quote(file.as_posix(), safe='/: ')}"
