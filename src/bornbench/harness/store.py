"""Which MLflow store is in use, and which runs it already holds."""

from __future__ import annotations

import gc
import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bornbench.errors import InputError
from bornbench.harness.embedded import EmbeddedStore
from bornbench.harness.identity import code_digest
from bornbench.harness.job import Outcome

if TYPE_CHECKING:
    from mlflow import MlflowClient

IDENTITY_TAG = "bornbench.identity"
NOTES_TAG = "bornbench.notes"
CODE_TAG = "bornbench.code"

_FINISHED_RUNS = """
    SELECT identity.value, runs.run_uuid, notes.value FROM runs
    JOIN tags AS identity ON identity.run_uuid = runs.run_uuid AND identity.key = ?
    LEFT JOIN tags AS notes ON notes.run_uuid = runs.run_uuid AND notes.key = ?
    WHERE status = 'FINISHED' AND lifecycle_stage = 'active' ORDER BY start_time
"""


class Store:
    """`MLFLOW_TRACKING_URI` if that is set, else mlruns/ in the current folder."""

    def __init__(self) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        chosen = os.environ.get("MLFLOW_TRACKING_URI")
        self.embedded = None if chosen else EmbeddedStore(Path.cwd() / "mlruns")
        self.uri = self.embedded.uri if self.embedded else str(chosen)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http:", "https:", "databricks"))

    @cached_property
    def client(self) -> MlflowClient:
        gc.disable()  # collections during this long import are a fifth of its time
        try:
            import mlflow
            import mlflow.store.tracking.sqlalchemy_store
        finally:
            gc.freeze()
            gc.enable()
        logging.getLogger("mlflow").setLevel(logging.ERROR)
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "4")
        if self.embedded:
            self.embedded.prepare()
        mlflow.set_tracking_uri(self.uri)
        return mlflow.MlflowClient(self.uri)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the store's own failures into a short error."""
        try:
            yield
        except Exception as error:
            if not type(error).__module__.startswith(("mlflow", "sqlalchemy")):
                raise
            reason = str(error).splitlines()[0]
            place = "mlruns/" if self.embedded else "MLFLOW_TRACKING_URI"
            raise InputError(
                f"The MLflow store failed: {_without_login(reason)[:300]}\n"
                f"Check {place} and run the command again. Finished runs are kept."
            ) from error

    def finished(self, identities: set[str]) -> Mapping[str, Outcome]:
        """The latest finished run of each of these identities that has one."""
        if self.embedded:
            return _finished_in_file(self.embedded, identities)
        return _finished_by_search(self.client, identities)


def _finished_in_file(store: EmbeddedStore, identities: set[str]) -> dict[str, Outcome]:
    rows = store.query(_FINISHED_RUNS, IDENTITY_TAG, NOTES_TAG)
    latest = {identity: (run, notes) for identity, run, notes in rows if identity in identities}
    metrics: dict[str, dict[str, float]] = {run: {} for run, _ in latest.values()}
    wanted = (
        "SELECT run_uuid, key, value FROM latest_metrics "
        "WHERE run_uuid IN (SELECT value FROM json_each(?))"
    )
    for run, key, value in store.query(wanted, json.dumps(list(metrics))):
        metrics[run][key] = value
    return {identity: _outcome(metrics[run], notes) for identity, (run, notes) in latest.items()}


def _finished_by_search(client: MlflowClient, identities: set[str]) -> dict[str, Outcome]:
    experiments = [each.experiment_id for each in client.search_experiments(max_results=50_000)]
    condition = f"attributes.status = 'FINISHED' AND tags.`{CODE_TAG}` = '{code_digest()}'"
    found: dict[str, Outcome] = {}
    token = None
    while True:
        page = client.search_runs(experiments, condition, page_token=token)  # newest first
        for run in page:
            if (identity := run.data.tags.get(IDENTITY_TAG)) in identities:
                found.setdefault(identity, _outcome(run.data.metrics, run.data.tags.get(NOTES_TAG)))
        if not (token := page.token):
            return found


def _outcome(metrics: Mapping[str, float], notes: str | None) -> Outcome:
    return Outcome(metrics, notes=(notes or "").splitlines())


def _without_login(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)
