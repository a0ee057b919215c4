"""Which MLflow store is in use, what it holds, and what to do when it fails."""

from __future__ import annotations

import errno
import gc
import logging
import os
import re
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import unquote

from bornbench.digests import digest
from bornbench.errors import InputError
from bornbench.harness import interrupts
from bornbench.harness.execution import lease
from bornbench.harness.execution.job import NO_ROOM, Outcome
from bornbench.harness.output import warn
from bornbench.tracking.embedded import EmbeddedStore, local_path
from bornbench.tracking.sqlite_tracking import SqliteTracking, has_known_schema
from bornbench.tracking.tags import ARTIFACTS_TAG, IDENTITY_TAG, OWNER_TAG
from bornbench.tracking.tracking import (
    ClientTracking,
    Finished,
    Tracking,
    listed_through_mlflow,
)

if TYPE_CHECKING:
    from mlflow import MlflowClient

T = TypeVar("T")

_PATIENCE, _DEFAULT_PATIENCE = "BORNBENCH_STORE_PATIENCE", "120"
_TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"
_SECONDS_TO_FIRST_ANSWER, _SECONDS_TO_ANSWER, _SECONDS_TO_LAST_ANSWER = 8, 45, 3
_SECONDS_BEFORE_WARNING = 3.0
_STORE_LIBRARIES = ("mlflow", "sqlalchemy", "sqlite3", "requests", "urllib3")
_GO_ON = "run the command again. What was computed is kept."
_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # its own retries would make a run twice
}
_RUNNING_OWNERS = """
    SELECT DISTINCT value FROM runs CROSS JOIN tags USING (run_uuid)
    WHERE key = ? AND status = 'RUNNING'
"""


class Store:
    """`uri`, or `MLFLOW_TRACKING_URI` if that is set, or mlruns/ in the current folder."""

    def __init__(self, uri: str | None = None) -> None:
        for name, value in _SETTINGS.items():
            os.environ.setdefault(name, value)
        self._chosen = uri or os.environ.get("MLFLOW_TRACKING_URI", "")
        self.embedded = _sqlite_file(self._chosen)
        self.uri = self.embedded.uri if self.embedded else self._chosen
        try:
            self._patience = float(os.environ.get(_PATIENCE, _DEFAULT_PATIENCE))
        except ValueError:
            raise InputError(f"{_PATIENCE} must be a number of seconds.") from None
        self._down_since: float | None = None
        self._warned = False
        self.next_try = 0.0  # on the monotonic clock

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http:", "https:", "databricks"))

    @property
    def owner_prefix(self) -> str:
        """Starts the name of each owner of runs, to say which store has them."""
        if not (file := self.embedded):
            return f"{digest(self._without_login(self.uri))[:12]}-"
        place = os.path.relpath(file.database) if file.travels else str(file.database)
        return "" if file.is_default else f"{digest(place)[:12]}-"

    @cached_property
    def client(self) -> MlflowClient:
        gc.disable()  # collections during this long import are a fifth of its time
        try:
            import mlflow
        finally:
            gc.freeze()
            gc.enable()
        interrupts.check()
        logging.getLogger("mlflow").setLevel(logging.CRITICAL)
        if self.embedded:
            self.patiently(self.embedded.prepare)
        try:  # a wrong address should not take minutes to find out
            with _timeout(_SECONDS_TO_FIRST_ANSWER):
                client = mlflow.MlflowClient(self.uri)
                client.search_experiments(max_results=1)
        except Exception as error:  # a bad URI raises anything
            raise self._failure(error) from None
        return client

    @cached_property
    def tracking(self) -> Tracking:
        if self.embedded:
            self.patiently(self.embedded.prepare)
            if self.patiently(partial(has_known_schema, self.embedded)):
                return SqliteTracking(self.embedded)
        return ClientTracking(self.client)

    @property
    def exists(self) -> bool:
        """A new file is made only when it is needed, while the first jobs run."""
        return not self.embedded or self.embedded.database.exists()

    def finished(self, identities: Collection[str]) -> Mapping[str, Outcome]:
        """The latest finished run of each of these identities, if it still has its artifacts."""
        runs = self.latest(IDENTITY_TAG, identities)
        return {each: run.outcome for each, run in runs.items() if not self.lost_artifacts(run)}

    def latest(self, key: str, values: Collection[str]) -> Mapping[str, Finished]:
        """For each of these values of a tag, the latest finished job that has it."""
        return self.patiently(partial(self.tracking.latest, key, values)) if self.exists else {}

    def lost_artifacts(self, run: Finished) -> list[str]:
        """The names of the files that a run was stored with, and that are gone."""
        names = list(filter(None, run.tags.get(ARTIFACTS_TAG, "").split("\n")))
        if folder := local_path(run.artifact_uri):
            return [name for name in names if not (folder / name).exists()]
        present = self.patiently(partial(listed_through_mlflow, run.artifact_uri, self.uri))
        return [name for name in names if name not in present]

    def tidy(self) -> None:
        """End the runs of this folder's dead commands, and spool what they had computed."""
        file, prefix = self.embedded, self.owner_prefix
        owners = {owner for owner in lease.ended() if _prefix_of(owner) == prefix}
        if not (file and file.travels):  # a copy of the store has only copies of the runs
            owners = {owner for owner in owners if not lease.may_live_elsewhere(owner)}
        if self.exists:
            tracking = self.tracking
            if file and file.is_default:  # outputs/ may have been left behind
                running = self.patiently(partial(file.query, _RUNNING_OWNERS, OWNER_TAG))
                owners |= {o for (o,) in running if o.isalnum() and not lease.is_alive(o)}
            for owner in owners:
                self.patiently(partial(tracking.end_runs_of, owner))
        for owner in owners:
            lease.forget(owner)

    def end_runs_at_once(self, owner: str) -> None:
        """For a command that is on its way out, and must not wait long for a store that hangs."""
        if "tracking" in vars(self):
            with _timeout(_SECONDS_TO_LAST_ANSWER):
                self.tracking.end_runs_of(owner)

    def patiently(self, call: Callable[[], T]) -> T:
        """Repeat the call through an outage, for a bounded time."""
        while not (results := self.attempt(call, may_give_up=True)):
            time.sleep(max(0.0, self.next_try - time.monotonic()))
        return results[0]

    def attempt(self, call: Callable[[], T], may_give_up: bool) -> list[T]:
        """The call's result in a list, which is empty if the store may yet come back."""
        began = time.monotonic()
        try:
            with _timeout(_SECONDS_TO_ANSWER):
                result = call()
        except Exception as error:
            interrupts.check()
            self._down_since = self._down_since or began
            now = time.monotonic()
            lasted = now - self._down_since
            if not _may_pass(error) or (may_give_up and lasted >= self._patience):
                raise
            if lasted >= _SECONDS_BEFORE_WARNING and not self._warned:
                self._warned = True
                warn("The MLflow store does not answer. Results wait on disk while we try again.")
            # A store that hangs leaves as much time for handing out jobs as it has taken.
            self.next_try = now + max(now - began, min(lasted / 4, 5.0), 0.1)
            return []
        self._down_since, self._warned, self.next_try = None, False, 0.0
        return [result]

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the store's own failures, and a full disk, into a short error."""
        try:
            yield
        except Exception as error:
            full = getattr(error, "sqlite_errorname", "") == "SQLITE_FULL"
            if full or getattr(error, "errno", None) in NO_ROOM:
                reason = os.strerror(getattr(error, "errno", errno.ENOSPC))
                raise InputError(f"The disk is full ({reason}). Make room and {_GO_ON}") from None
            if not type(error).__module__.startswith(_STORE_LIBRARIES):
                raise
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> InputError:
        reason = self._without_login(str(error)).partition("\n")[0]
        if self.embedded:
            advice = "Check that the disk has room and that the file is sound"
            return InputError(
                f"Cannot use {self.embedded.database}: {reason}.\n{advice}, and {_GO_ON}"
            )
        for cause in "Connection refused", "timed out", "Failed to resolve":
            reason = f"it does not answer ({cause.lower()})" if cause in reason else reason
        return InputError(
            f"The MLflow store at {self._without_login(self.uri)} failed: {reason[:300]}\n"
            f"Check it and MLFLOW_TRACKING_URI, and {_GO_ON}"
        )

    def _without_login(self, text: str) -> str:
        login = self._chosen.partition("://")[2].rpartition("@")[0]
        text = re.sub(r"://[^/\s]*@", "://", text.replace(f"://{login}@", "://"))
        text = re.sub(r"(?i)(password|pwd|token)=[^&\s]*", r"\1=***", text)
        # An error about a password with a bare / or @ in it quotes it in pieces.
        password = login.partition(":")[2]
        for piece in filter(None, [password, unquote(password), *re.split("[/?#@:]", password)]):
            text = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", "***", text, flags=re.IGNORECASE)
        return text


@contextmanager
def _timeout(seconds: int) -> Iterator[None]:
    """For MLflow's requests, unless the user has set one."""
    if _TIMEOUT in os.environ:
        yield
        return
    os.environ[_TIMEOUT] = str(seconds)
    try:
        yield
    finally:
        del os.environ[_TIMEOUT]


def _sqlite_file(uri: str) -> EmbeddedStore | None:
    folder = Path.cwd() / "mlruns"
    if not uri:
        return EmbeddedStore(folder, folder / "mlflow.db")
    if plain := re.fullmatch(r"sqlite:///([^?]+)", uri):
        return EmbeddedStore(folder, Path(os.path.abspath(unquote(plain[1]))))  # noqa: PTH100 (it keeps links)
    return None


def _prefix_of(owner: str) -> str:
    return "".join(owner.rpartition("-")[:2])


def _may_pass(error: Exception) -> bool:
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))
    if hasattr(error, "get_http_status_code"):  # MLflow's, for a lost connection too
        status = error.get_http_status_code()
    elif type(error).__module__.startswith(("requests", "urllib3")):
        status = getattr(getattr(error, "response", None), "status_code", 503)
    else:
        return False
    return status >= 500 or status in (408, 429)
