"""Runs a plan: skips what has finished, does the rest on every core, and says how it went."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bornbench.digests import digest
from bornbench.harness.conclusion import Conclusion
from bornbench.harness.config.plan import Plan
from bornbench.harness.execution import spool
from bornbench.harness.execution.job import Outcome
from bornbench.harness.execution.preflight import check_inputs
from bornbench.harness.execution.recorder import Parent
from bornbench.harness.execution.runner import running
from bornbench.harness.execution.shared_store import SharedStore
from bornbench.harness.output import save, say, warn
from bornbench.harness.reasons import listed, say_why
from bornbench.harness.usage import command
from bornbench.tracking import Store
from bornbench.tracking.embedded import local_path
from bornbench.tracking.reading import read_file
from bornbench.tracking.tags import ARTIFACTS_TAG, IDENTITY_TAG, PLAN_TAG, skipped_tags

Conclude = Callable[[Plan, Parent, Mapping[str, Outcome], Store], Conclusion]


def run_sweep(plan: Plan, conclude: Conclude = Conclusion) -> int:
    """Returns the exit status. `conclude` makes what is shown and kept at the end."""
    began = time.perf_counter()
    for key in plan.idle_keys:
        warn(f"Note: no run of this command uses {key}.")
    store = SharedStore()
    with store.explained():
        store.tidy()
        identities = {job.identity for job in plan.jobs}
        outcomes: dict[str, Outcome] = {}
        if not plan.options.force:
            outcomes |= {**store.withdrawn(plan.jobs), **store.finished(identities)}
        earlier = set(outcomes)
        spool.discard(outcomes)
        check_inputs(left := [job for job in plan.jobs if job.identity not in outcomes])
        if not plan.options.force:
            say_why(left, store, plan.name)
        parent = _parent(plan, outcomes)
        concluded = partial(conclude, plan, parent, outcomes, store)
        conclusion = None if left else _shown_again(concluded(), parent, store)
        if not conclusion:
            conclusion, done_by_others = _run_and_report(plan, parent, store, outcomes, concluded)
            earlier.update(done_by_others)
        if len(plan.jobs) == 1:
            _show_files(plan.jobs[0].identity, store, plan.folder)
    failed, unsound = _failures(plan, outcomes), conclusion.failed_checks
    whole = {identity for identity, outcome in outcomes.items() if not outcome.error}
    skipped, withdrawn = len(whole & earlier), len(outcomes) - len(whole) - failed
    say(
        f"\n{len(whole) - skipped} finished, "
        f"{failed} failed{' to run' if unsound else ''}, "
        f"{skipped} skipped{' as already finished' if skipped else ''}, "
        f"in {time.perf_counter() - began:.1f} s."
        + (f" {withdrawn} did not apply or ran out of time." if withdrawn else "")
        + (f" {unsound} did not pass the checks." if unsound else "")
    )
    say(f"To browse and compare the runs: {command()} ui")
    if conclusion.last_words:
        say(f"\n{conclusion.last_words}")
    return 1 if failed else 0


def _failures(plan: Plan, outcomes: Mapping[str, Outcome]) -> int:
    ends = ((job, outcomes[job.identity]) for job in plan.jobs)
    return sum(bool(end.error) and not end.is_withdrawal_of(job) for job, end in ends)


def _show_files(identity: str, store: SharedStore, chosen: Path | None) -> None:
    """Say where a lone run's files are, and copy its figures to the folder that the user chose."""
    for run in store.find({IDENTITY_TAG: identity})[:1]:
        for name in run.tags.get(ARTIFACTS_TAG, "").split("\n"):
            if chosen and name.endswith(".png") and (content := read_file(store, run, name)):
                save(chosen / Path(name).name, content)
        folder, here = local_path(run.artifact_uri), Path.cwd()
        if folder and (names := sorted(file.name for file in folder.glob("*"))):
            shown = folder.relative_to(here) if folder.is_relative_to(here) else folder
            say(f"\nFiles in {shown}: {', '.join(names)}")
        else:
            say(f"\nIts files are with MLflow run {run.id}.")


def _parent(plan: Plan, skipped: Iterable[str]) -> Parent:
    """A skipped job stays where it was filed, so the parent lists it for reports to find."""
    title = f"{plan.name} on {listed(plan.subjects)}" if plan.subjects else plan.name
    name = f"{title}: {len(plan.jobs)} runs over {', '.join(plan.axes)}"
    asked, options = [plan.question] if plan.question else [], plan.options
    identity = digest([*sorted(job.identity for job in plan.jobs), *asked])
    outline = {"version": 1, "runs": len(plan.jobs), **plan.question}
    views = {"tables": options.tables, "figures": options.figures}
    views |= {key: value for key, value in asdict(options.asked).items() if value}
    tags = {PLAN_TAG: json.dumps(outline | views), **skipped_tags(skipped)}
    return Parent(plan.name, name if len(plan.jobs) > 1 else None, identity, options.force, tags)


def _shown_again(conclusion: Conclusion, parent: Parent, store: Store) -> Conclusion | None:
    """With nothing left to run. None if the parent is missing, unfinished or out of date."""
    files = conclusion.recalled(store) if parent.name else conclusion.made()
    if files is None:
        return None
    say(conclusion.summary)
    conclusion.save(files)
    return conclusion


def _run_and_report(
    plan: Plan,
    parent: Parent,
    store: SharedStore,
    outcomes: dict[str, Outcome],
    concluded: Callable[[], Conclusion],
) -> tuple[Conclusion, list[str]]:
    """Adds to `outcomes`. With the jobs that another command turned out to have done."""
    earlier, left = list(outcomes), [job for job in plan.jobs if job.identity not in outcomes]
    options = plan.options if left else replace(plan.options, launcher=None)
    with running(store, parent, options) as runner, TemporaryDirectory() as scratch:
        for job in left:
            runner.submit(job)
        for job, outcome in runner.results(len(left)):
            outcomes[job.identity] = _kept(outcome)
        conclusion = concluded()
        say(conclusion.summary)
        files = conclusion.made()
        conclusion.save(files)
        for name, content in files.items():
            Path(scratch, Path(name).name).write_bytes(content)
        status = "FAILED" if _failures(plan, outcomes) else "FINISHED"
        tags = conclusion.tags | skipped_tags([*earlier, *runner.skipped])
        runner.recorder.close(status, list(Path(scratch).iterdir()), tags)
    return conclusion, runner.skipped


def _kept(outcome: Outcome) -> Outcome:
    """Only what the report needs, since a sweep holds one for every run."""
    metrics = {**outcome.curve_ends, **outcome.metrics}
    shared = {sys.intern(name): value for name, value in metrics.items()}
    notes = tuple(map(sys.intern, outcome.notes))
    return Outcome(
        shared, notes=notes, error=outcome.error, cause=outcome.cause, ran_on=outcome.ran_on
    )
