"""Runs a plan: skips what has finished, does the rest on every core, and says how it went."""

import io
import sys
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bornbench.harness import spool
from bornbench.harness.identity import digest
from bornbench.harness.job import Outcome
from bornbench.harness.output import save, say, warn
from bornbench.harness.plan import Plan
from bornbench.harness.runner import running
from bornbench.harness.store import Store
from bornbench.harness.store.embedded import local_path
from bornbench.harness.store.recorder import Parent
from bornbench.harness.store.tracking import IDENTITY_TAG
from bornbench.harness.usage import command
from bornbench.reports import FIGURES, Run, summarise


def run_sweep(plan: Plan) -> int:
    """Returns the exit status."""
    began = time.perf_counter()
    for key in plan.idle_keys:
        warn(f"Note: no run of this command uses {key}.")
    store, parent = Store(), _parent(plan)
    with store.explained():
        store.tidy()
        identities = {job.identity for job in plan.jobs}
        outcomes = {} if plan.options.force else dict(store.finished(identities))
        spool.discard(outcomes)
        skipped = len(outcomes)
        if skipped < len(plan.jobs) or _was_left_open(parent, store):
            skipped += _run_and_report(plan, parent, store, outcomes)
        else:
            _report(plan, outcomes)
        if len(plan.jobs) == 1:
            _say_where_files_are(plan.jobs[0].identity, store)
    failed = sum(bool(outcome.error) for outcome in outcomes.values())
    say(
        f"\n{len(outcomes) - skipped - failed} finished, {failed} failed, {skipped} skipped as "
        f"already finished, in {time.perf_counter() - began:.1f} s."
    )
    say(f"To browse and compare the runs: {command()} ui")
    return 1 if failed else 0


def _say_where_files_are(identity: str, store: Store) -> None:
    for run in store.patiently(partial(store.tracking.find, {IDENTITY_TAG: identity}))[:1]:
        folder, here = local_path(run.artifact_uri), Path.cwd()
        if folder and (names := sorted(file.name for file in folder.glob("*"))):
            shown = folder.relative_to(here) if folder.is_relative_to(here) else folder
            say(f"\nFiles in {shown}: {', '.join(names)}")
        else:
            say(f"\nIts files are with MLflow run {run.id}.")


def _parent(plan: Plan) -> Parent:
    name = f"{plan.name}: {len(plan.jobs)} runs over {', '.join(plan.axes)}"
    identity = digest(sorted(job.identity for job in plan.jobs))
    return Parent(plan.name, name if len(plan.jobs) > 1 else None, identity, plan.options.force)


def _was_left_open(parent: Parent, store: Store) -> bool:
    """As when a sweep is killed after its last job."""
    run = store.patiently(partial(parent.earlier_run, store)) if parent.name else None
    return run is not None and run.status != "FINISHED"


def _run_and_report(plan: Plan, parent: Parent, store: Store, outcomes: dict[str, Outcome]) -> int:
    """Returns how many jobs another command turned out to have done."""
    with running(store, parent, plan.options) as runner, TemporaryDirectory() as scratch:
        for job in plan.jobs:
            if job.identity not in outcomes:
                runner.submit(job)
        for job, outcome in runner.results(len(plan.jobs) - len(outcomes)):
            outcomes[job.identity] = _kept(outcome)
        # Another sweep of this name may replace the files in outputs/ at any time.
        for name, content in _report(plan, outcomes).items():
            Path(scratch, name).write_bytes(content)
        failed = any(outcome.error for outcome in outcomes.values())
        runner.recorder.close("FAILED" if failed else "FINISHED", list(Path(scratch).iterdir()))
    return runner.skipped


def _kept(outcome: Outcome) -> Outcome:
    """Only what the report needs, since a sweep holds one for every run."""
    metrics = {**outcome.curve_ends, **outcome.metrics}
    shared = {sys.intern(name): value for name, value in metrics.items()}
    return Outcome(shared, notes=tuple(map(sys.intern, outcome.notes)), error=outcome.error)


def _report(plan: Plan, outcomes: Mapping[str, Outcome]) -> dict[str, bytes]:
    """Print the summary, and save it and the figures of a sweep. Returns those files."""
    runs = []
    for job in plan.jobs:
        outcome = outcomes[job.identity]
        runs.append(Run(job.name, job.params, outcome.metrics, outcome.notes, outcome.error))
    summary = summarise(runs, plan.axes, plan.headline, plan.options.tables)
    say(summary)
    if len(runs) == 1 and not plan.options.figures:
        return {}
    folder = Path("outputs", plan.name)
    files = {"summary.txt": f"{summary}\n".encode()}
    if finished := [run for run in runs if not run.error]:
        for name in plan.options.figures:
            picture = io.BytesIO()
            FIGURES[name](finished, plan.axes).savefig(picture, format="png")
            files[f"{name}.png"] = picture.getvalue()
            say(f"\nFigure: {folder / name}.png")
    for name, content in files.items():
        save(folder / name, content)
    return files
