"""Runs a plan: skips what has finished, does the rest on every core, and says how it went."""

import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from bornbench.harness.identity import digest
from bornbench.harness.job import Job, Outcome
from bornbench.harness.plan import Plan
from bornbench.harness.recorder import Parent
from bornbench.harness.runner import running
from bornbench.harness.store import Store
from bornbench.reports import FIGURES, Run, summarise


def run_sweep(plan: Plan) -> int:
    """Returns the exit status."""
    began = time.perf_counter()
    for key in plan.idle_keys:
        print(f"Note: no run of this command uses {key}.", file=sys.stderr)
    store = Store()
    with store.explained():
        identities = {job.identity for job in plan.jobs}
        outcomes = {} if plan.options.force else dict(store.finished(identities))
        skipped = len(outcomes)
        waiting = [job for job in plan.jobs if job.identity not in outcomes]
        if waiting:
            _run_and_report(plan, waiting, store, outcomes)
        else:
            _report(plan, outcomes)
    failed = sum(bool(outcome.error) for outcome in outcomes.values())
    print(
        f"\n{len(waiting) - failed} finished, {failed} failed, {skipped} skipped as already "
        f"finished, in {time.perf_counter() - began:.1f} s."
    )
    print(f"To browse and compare the runs: {_command()} ui")
    return 1 if failed else 0


def _run_and_report(
    plan: Plan, waiting: Sequence[Job], store: Store, outcomes: dict[str, Outcome]
) -> None:
    name = f"{plan.name}: {len(plan.jobs)} runs over {', '.join(plan.axes)}"
    identity = digest(sorted(job.identity for job in plan.jobs))
    parent = Parent(plan.name, name if len(plan.jobs) > 1 else None, identity, plan.options.force)
    with running(store, parent, plan.options) as runner:
        for job in waiting:
            runner.submit(job)
        for job, outcome in runner.results(len(waiting)):
            outcomes[job.identity] = outcome
        failed = any(outcome.error for outcome in outcomes.values())
        runner.recorder.close("FAILED" if failed else "FINISHED", _report(plan, outcomes))


def _report(plan: Plan, outcomes: Mapping[str, Outcome]) -> list[Path]:
    """Print the summary, and save it and the figures of a sweep."""
    runs = []
    for job in plan.jobs:
        outcome = outcomes[job.identity]
        metrics = {**outcome.curve_ends, **outcome.metrics}
        runs.append(Run(job.name, job.params, metrics, outcome.notes, outcome.error))
    summary = summarise(runs, plan.axes, plan.headline, plan.options.tables)
    print(summary)
    if len(runs) == 1 and not plan.options.figures:
        return []
    folder = Path("outputs", plan.name)
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / "summary.txt"]
    files[0].write_text(f"{summary}\n", encoding="utf-8")
    if finished := [run for run in runs if not run.error]:
        for name in plan.options.figures:
            files.append(folder / f"{name}.png")
            FIGURES[name](finished, plan.axes).savefig(files[-1])
            print(f"\nFigure: {files[-1]}")
    return files


def _command() -> str:
    """How to call bornbench from this shell, whose environment may not be activated."""
    script = Path(sys.executable).with_name("bornbench")
    if shutil.which("bornbench") or not script.exists():
        return "bornbench"
    return str(script.relative_to(Path.cwd()) if script.is_relative_to(Path.cwd()) else script)
