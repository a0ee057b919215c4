"""The runs of a store as a DataFrame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from bornbench.block_metrics import without_blocks
from bornbench.reports.archive import Archive
from bornbench.reports.axes import CODE_HASH, FILE_HASH
from bornbench.reports.provenance import build_of
from bornbench.reports.runs import RATE, Run, as_number
from bornbench.tracking import Store
from bornbench.tracking.tags import IDENTITY_TAG, ROLE_TAG, SWEEP_TAG, TRIAL_TAG, machine_in

if TYPE_CHECKING:
    import pandas as pd

_FLAGS = {"true": True, "false": False}


def load_runs(*sweeps: str, uri: str | None = None, trials: bool = False) -> pd.DataFrame:
    """The runs of an MLflow store as a table.

    Args:
        *sweeps: The names of the sweeps to read. All, if none is given.
        uri: The store. By default `MLFLOW_TRACKING_URI`, or else mlruns/ in this folder.
        trials: Whether to include the trials of searches.

    Returns:
        A row for each distinct job, with a column for each param and metric. A job that was run
        twice counts once, and one that did not finish has no metrics.
    """
    import pandas as pd

    archive = Archive(Store(uri))
    archive.require(sweeps)
    wanted = {
        job.tags[IDENTITY_TAG]
        for job in archive.jobs
        if (trials or TRIAL_TAG not in job.tags) and (not sweeps or job.tags[SWEEP_TAG] in sweeps)
    }
    if sweeps or (archive.searches and not trials):  # a sweep's job may be filed elsewhere
        wanted.update(*(s.identities for s in archive.sweeps if not sweeps or s.name in sweeps))
    records = sorted(map(archive.best.__getitem__, wanted), key=lambda job: (job.started, job.id))
    runs = list(map(archive.run, records))
    columns: dict[str, Any] = {
        "run_id": [record.id for record in records],
        "name": [run.name for run in runs],
        "sweep": [record.tags[SWEEP_TAG] for record in records],
        "state": [run.state for run in runs],
        "verdict": [run.verdict for run in runs],
        "code": list(map(build_of, records)),
        "machine": [machine_in(record.tags) for record in records],
        "started": pd.to_datetime([record.started for record in records], unit="ms", utc=True),
        "error": [run.error for run in runs],
        "notes": ["\n".join(run.notes) for run in runs],
        "disagreements": ["\n".join(run.disagreements) for run in runs],
        "artifact_uri": [record.artifact_uri for record in records],
    }
    if archive.searches:
        columns["role"] = [record.tags.get(ROLE_TAG) for record in records]
    if trials:
        columns["trial"] = _typed([record.tags.get(TRIAL_TAG) for record in records])
    for key in sorted(set().union(*(run.params for run in runs))):
        values = [run.params.get(key) for run in runs]
        typed = values if key.endswith((CODE_HASH, FILE_HASH, ".path")) else _typed(values)
        columns[f"params.{key}" if key in columns else key] = typed
    metrics = pd.DataFrame(list(map(_metrics, runs)), dtype=float).sort_index(axis=1)
    metrics.columns = [f"metrics.{key}" if key in columns else key for key in metrics.columns]
    return pd.concat([pd.DataFrame(columns), metrics], axis=1)


def _metrics(run: Run) -> dict[str, float]:
    """As logged, but a failed run's rates stand apart, where no mean will take them in."""
    failed = run.is_sampler and run.verdict == "failed"
    metrics = {
        f"failed.{name}" if failed and RATE.fullmatch(name) else name: value
        for name, value in without_blocks(run.metrics).items()
    }
    return metrics | ({"simulated": 1.0} if run.simulated and metrics else {})


def _typed(texts: Sequence[str | None]) -> Sequence[Any]:
    """Numbers or flags if all are, and then a param that is null is missing."""
    distinct = {text for text in set(texts) if text not in (None, "null")}
    values = {text: _FLAGS.get(text, as_number(text)) for text in distinct if text is not None}
    return texts if None in values.values() else [values.get(text or "") for text in texts]
