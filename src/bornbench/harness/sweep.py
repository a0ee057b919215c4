"""Runs a plan: skips what has finished, does the rest on every core, and says how it went."""

import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from bornbench.harness.job import Job, Outcome
from bornbench.harness.lease import lease
from bornbench.harness.plan import Plan
from bornbench.harness.pool import Pool
from bornbench.harness.recorder import Recorder
from bornbench.harness.store import Store
from bornbench.reports import Run, summarise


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
        if waiting := [job for job in plan.jobs if job.identity not in outcomes]:
            with lease() as staging:
                _run_jobs(plan, waiting, store, staging, outcomes)
    failed = sum(bool(outcome.error) for outcome in outcomes.values())
    print(_summary(plan, outcomes))
    print(
        f"\n{len(waiting) - failed} finished, {failed} failed, {skipped} skipped as already "
        f"finished, in {time.perf_counter() - began:.1f} s."
    )
    print(f"To browse and compare the runs: {_command()} ui")
    return 1 if failed else 0


def _run_jobs(
    plan: Plan, waiting: Sequence[Job], store: Store, staging: Path, outcomes: dict[str, Outcome]
) -> None:
    from joblib import cpu_count
    from tqdm import tqdm

    workers = plan.options.workers or max(1, cpu_count() // plan.options.threads)
    tqdm.monitor_interval = 0  # no thread, since workers are forked
    recorder = None
    try:
        with (
            Pool(waiting, workers, staging) as pool,
            tqdm(total=len(waiting), desc=plan.name, unit="run", leave=False, disable=None) as bar,
        ):
            started, now = pool.start_jobs(), time.time()
            recorder = Recorder(store, plan, staging.name)  # MLflow loads while the jobs run
            while True:
                for job in started:
                    recorder.start(job, now)
                if not pool.busy:
                    break
                ended = pool.collect()
                started, now = pool.start_jobs(), time.time()
                for job, outcome in ended:
                    folder = staging / job.identity
                    outcomes[job.identity] = recorder.finish(job, outcome, folder)
                    shutil.rmtree(folder, ignore_errors=True)
                    bar.update()
    except BaseException:
        if recorder:
            with suppress(Exception):  # the store itself may be what failed
                recorder.close("KILLED", {})
        raise
    failed = any(outcome.error for outcome in outcomes.values())
    recorder.close("FAILED" if failed else "FINISHED", {"summary.txt": _summary(plan, outcomes)})


def _summary(plan: Plan, outcomes: Mapping[str, Outcome]) -> str:
    runs = []
    for job in plan.jobs:
        outcome = outcomes[job.identity]
        metrics = {name: curve[-1] for name, curve in outcome.curves.items() if curve}
        metrics.update(outcome.metrics)
        runs.append(Run(job.name, job.params, metrics, outcome.notes, outcome.error))
    return summarise(runs, plan.axes, plan.headline, plan.options.tables)


def _command() -> str:
    """How to call bornbench from this shell, whose environment may not be activated."""
    script = Path(sys.executable).with_name("bornbench")
    if shutil.which("bornbench") or not script.exists():
        return "bornbench"
    return str(script.relative_to(Path.cwd()) if script.is_relative_to(Path.cwd()) else script)
