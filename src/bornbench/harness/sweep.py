"""Runs a plan: skips what has finished, does the rest on every core, and says how it went."""

import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from bornbench.harness.job import Job, Outcome
from bornbench.harness.lease import lease
from bornbench.harness.live import Update
from bornbench.harness.plan import Plan
from bornbench.harness.pool import Pool
from bornbench.harness.recorder import Recorder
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
        recorder = _run_jobs(plan, waiting, store, outcomes) if waiting else None
        failed = sum(bool(outcome.error) for outcome in outcomes.values())
        files = []
        try:
            files = _report(plan, outcomes)
        finally:
            if recorder:
                recorder.close("FAILED" if failed else "FINISHED", files)
    print(
        f"\n{len(waiting) - failed} finished, {failed} failed, {skipped} skipped as already "
        f"finished, in {time.perf_counter() - began:.1f} s."
    )
    print(f"To browse and compare the runs: {_command()} ui")
    return 1 if failed else 0


def _run_jobs(
    plan: Plan, waiting: Sequence[Job], store: Store, outcomes: dict[str, Outcome]
) -> Recorder:
    from joblib import cpu_count
    from tqdm import tqdm

    workers = plan.options.workers or max(1, cpu_count() // plan.options.threads)
    tqdm.monitor_interval = 0  # no thread, since workers are forked
    for job in waiting if plan.options.force else ():
        shutil.rmtree(job.checkpoints, ignore_errors=True)
    recorder = None
    try:
        with (
            lease() as staging,
            Pool(waiting, workers, staging) as pool,
            tqdm(total=len(waiting), desc=plan.name, unit="run", leave=False, disable=None) as bar,
        ):
            started, now = pool.start_jobs(), time.time()
            recorder = Recorder(store, plan, staging.name)  # MLflow loads while the jobs run
            steps: dict[str, str] = {}
            while True:
                for job in started:
                    recorder.start(job, now)
                if not pool.busy:
                    return recorder
                news = pool.collect()
                started, now = pool.start_jobs(), time.time()
                for job, message in news:
                    if isinstance(message, Update):
                        recorder.update(job, message)
                        steps[job.identity] = f"step {message.step:,}/{message.total:,}"
                    else:
                        folder = staging / job.identity
                        outcomes[job.identity] = recorder.finish(job, message, folder)
                        shutil.rmtree(folder, ignore_errors=True)
                        if not outcomes[job.identity].error:
                            shutil.rmtree(job.checkpoints, ignore_errors=True)
                        steps.pop(job.identity, None)
                        bar.update()
                    bar.set_postfix_str(", ".join(steps.values()), refresh=bool(steps))
    except BaseException:
        if recorder:
            with suppress(Exception):  # the store itself may be what failed
                recorder.close("KILLED")
        raise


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
