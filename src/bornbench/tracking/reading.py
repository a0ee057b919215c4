"""Every run of a store, and their files, for reports. Nothing is written but a folder's move."""

from contextlib import suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from bornbench.errors import InputError
from bornbench.tracking.client import Record
from bornbench.tracking.embedded import local_path
from bornbench.tracking.store import Store
from bornbench.tracking.tags import ARTIFACTS_TAG, CODE_TAG, SWEEP_TAG


def read_records(store: Store, n_variables: int | None = None) -> list[Record]:
    """bornbench's runs, oldest first. A store may be shared with other projects.

    With `n_variables`, only those that logged this metric with this value.
    """
    if not store.exists:
        raise InputError(
            f"There are no runs in {store.embedded and store.embedded.database}. Go to the folder "
            "where you ran the sweep, or set MLFLOW_TRACKING_URI."
        )
    conditions = [f"tags.`{CODE_TAG}` != ''"]
    if n_variables is not None:
        conditions.append(f"metrics.n_variables = {n_variables}")
    with store.explained():  # by id, since a run that starts meanwhile shifts the pages
        runs = store.patiently(lambda: {run.id: run for run in store.tracking.search(*conditions)})
    ours = [run for run in runs.values() if SWEEP_TAG in run.tags]
    return sorted(ours, key=lambda run: (run.started, run.id))


def read_file(store: Store, run: Record, name: str) -> bytes | None:
    """None if the run has no such file, or it cannot be had."""
    with suppress(Exception):  # each kind of store has its errors
        if folder := local_path(run.artifact_uri):
            return (folder / name).read_bytes()
        with TemporaryDirectory() as scratch:
            return Path(store.client.download_artifacts(run.id, name, scratch)).read_bytes()
    return None


def lost_artifacts(store: Store, run: Record) -> list[str]:
    """The names of the files that a run was stored with, and that are gone."""
    from mlflow.artifacts import list_artifacts

    names = list(filter(None, run.tags.get(ARTIFACTS_TAG, "").split("\n")))
    if folder := local_path(run.artifact_uri):
        return [name for name in names if not (folder / name).exists()]
    files = store.patiently(lambda: list_artifacts(run.artifact_uri, tracking_uri=store.uri))
    present = {PurePosixPath(file.path).name for file in files}
    return [name for name in names if name not in present]
