"""Which MLflow store is in use, what it holds, and what to do when it fails."""

from __future__ import annotations

import errno
import logging
import os
import re
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import unquote

from bornbench.errors import InputError
from bornbench.tracking.client import Record, Tags, Tracking
from bornbench.tracking.embedded import EmbeddedStore

if TYPE_CHECKING:
    from mlflow import MlflowClient

T = TypeVar("T")

_PATIENCE, _DEFAULT_PATIENCE = "BORNBENCH_STORE_PATIENCE", "120"
_TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"
_SECONDS_TO_FIRST_ANSWER, _SECONDS_TO_ANSWER = 8, 45
_SECONDS_BEFORE_WARNING = 3.0
_STORE_LIBRARIES = ("mlflow", "sqlalchemy", "sqlite3", "requests", "urllib3")
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_GO_ON = "run the command again. What was computed is kept."
_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # its own retries would make a run twice
}


class Store:
    """An MLflow store. MLflow is imported, and a new file is made, only when first needed.

    Args:
        uri: Any tracking URI of MLflow's. By default `MLFLOW_TRACKING_URI`, or else mlruns/ in
            the current folder.
    """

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
    def address(self) -> str:
        """The URI without its password."""
        return self._without_login(self.uri)

    @cached_property
    def client(self) -> MlflowClient:
        """Connected, to a store that has answered once."""
        import mlflow

        self._check_interrupt()
        logging.getLogger("mlflow").setLevel(logging.CRITICAL)
        if self.embedded:
            self.embedded.prepare()
            return mlflow.MlflowClient(self.uri)
        try:  # a wrong address should not take minutes to find out
            with request_timeout(_SECONDS_TO_FIRST_ANSWER):
                client = mlflow.MlflowClient(self.uri)
                client.search_experiments(max_results=1)
        except Exception as error:  # a bad URI raises anything
            raise self._failure(error) from None
        return client

    @cached_property
    def tracking(self) -> Tracking:
        """Its calls may fail for a while, so make them through `patiently` or `attempt`."""
        return Tracking(self.client)

    @property
    def exists(self) -> bool:
        """A new file is made only when it is needed, while the first jobs run."""
        return not self.embedded or self.embedded.database.exists()

    def latest(self, key: str, values: Collection[str]) -> Mapping[str, Record]:
        """For each of these values of a tag, the latest finished job that has it."""
        return self.patiently(lambda: self.tracking.latest(key, values)) if self.exists else {}

    def find(self, tags: Tags, *conditions: str) -> list[Record]:
        """The runs that have all these tags and meet these MLflow filters, newest first."""
        return self.patiently(lambda: list(self.tracking.find(tags, *conditions)))

    def patiently(self, call: Callable[[], T]) -> T:
        """Repeat the call through an outage, for a bounded time."""
        while not (results := self.attempt(call, may_give_up=True)):
            time.sleep(max(0.0, self.next_try - time.monotonic()))
        return results[0]

    def attempt(self, call: Callable[[], T], may_give_up: bool) -> list[T]:
        """The call's result in a list, which is empty if the store may yet come back."""
        began = time.monotonic()
        try:
            if self.embedded:
                self.embedded.check()
            _ = self.client  # the first answer has a shorter timeout
            with request_timeout(_SECONDS_TO_ANSWER):
                result = call()
        except Exception as error:
            self._check_interrupt()
            self._down_since = self._down_since or began
            now = time.monotonic()
            lasted = now - self._down_since
            if not self._may_pass(error) or (may_give_up and lasted >= self._patience):
                raise
            if lasted >= _SECONDS_BEFORE_WARNING and not self._warned:
                self._warned = True
                logging.getLogger(__name__).warning(
                    "The MLflow store does not answer. Results wait on disk while we try again."
                )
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
            if _sqlite_code(error) == "SQLITE_FULL" or getattr(error, "errno", None) in NO_ROOM:
                reason = os.strerror(getattr(error, "errno", errno.ENOSPC))
                raise InputError(f"The disk is full ({reason}). Make room and {_GO_ON}") from None
            if not type(error).__module__.startswith(_STORE_LIBRARIES):
                raise
            raise self._failure(error) from None

    def _may_pass(self, error: Exception) -> bool:
        if self.embedded:
            return _sqlite_code(error).startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))
        if hasattr(error, "get_http_status_code"):  # MLflow's, for a lost connection too
            status = error.get_http_status_code()
        elif type(error).__module__.startswith(("requests", "urllib3")):
            status = getattr(getattr(error, "response", None), "status_code", 503)
        else:
            return False
        return status >= 500 or status in (408, 429)

    def _check_interrupt(self) -> None:
        """For a command to raise a Ctrl-C that MLflow has swallowed or rewrapped."""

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
            f"The MLflow store at {self.address} failed: {reason[:300]}\n"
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
def request_timeout(seconds: int) -> Iterator[None]:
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


def _sqlite_code(error: BaseException | None) -> str:
    """MLflow calls every error of SQLite's temporary, but keeps the true one as its cause."""
    while error and not isinstance(error, sqlite3.Error):
        error = error.__cause__ or error.__context__
    return getattr(error, "sqlite_errorname", "")
