"""Runs a search: its trials, then the winner and the defaults on the test data, then the report."""

import shlex
import time
from collections.abc import Sequence

from bornbench.errors import InputError
from bornbench.harness.config.composer import Grid
from bornbench.harness.execution.launchers.executors import worker_count
from bornbench.harness.execution.preflight import check_inputs
from bornbench.harness.execution.runner import running
from bornbench.harness.execution.shared_store import SharedStore
from bornbench.harness.output import say, warn
from bornbench.harness.search.conclusion import StudyConclusion
from bornbench.harness.search.filing import Filer, parent_of
from bornbench.harness.search.journal import Journal, opened
from bornbench.harness.search.problem import SearchProblem
from bornbench.harness.search.schedule import Schedule
from bornbench.harness.search.verdicts import HopelessError, never_worked
from bornbench.harness.usage import command
from bornbench.tracking.tags import ERROR_TAG


def run_search(grid: Grid, flags: Sequence[str]) -> int:
    """Run or resume the grid's search, and print its result.

    Args:
        grid: A command that has `search` keys.
        flags: The command's words that name config folders, for the line that runs the winner.

    Returns:
        The exit status. A failed trial is part of a search; a failed final run is not.
    """
    began = time.perf_counter()
    problem = SearchProblem(grid)
    for note in _notes(problem):
        warn(f"Note: {note}")
    store = SharedStore()
    with store.explained():
        store.tidy()  # a store that is down stops us before the study is touched
    with store.explained(), opened(problem) as journal:
        kept = sum(trial.state != "running" for trial in journal.trials[: problem.settings.trials])
        try:
            conclusion = _finish(problem, journal, store)
        except HopelessError:
            if never_worked(journal.trials):
                journal.discard()
            raise
        # A random search is only the baseline.
        if problem.settings.sampler == "tpe" and not problem.plan.folder:
            conclusion.show_as_latest()
    trials = len(conclusion.study.rows)
    say(conclusion.summary)
    if trials < problem.settings.trials:
        say(f"\nThe space has only {trials} distinct points, and all were tried.")
    if unlucky := sum(trial.retry_above is not None for trial in journal.trials[:trials]):
        say(
            f"\nThe machine or the time limit stopped {unlucky} of the trials. The same command "
            "runs those again, the slow ones only if time_limit is raised."
        )
    say(
        f"\n{trials - kept} trials run, {kept} kept from before, in "
        f"{time.perf_counter() - began:.1f} s. Files: {conclusion.folder}/"
    )
    rerun = shlex.join([*flags, f"sweeps={conclusion.folder / 'best.yaml'}"])
    best = "defaults" if conclusion.recommended is conclusion.study.defaults else "winner"
    say(f"To run the {best}: {command()} run {rerun}")
    say(f"To browse and compare the runs: {command()} ui")
    return 1 if conclusion.failed else 0


def describe(grid: Grid) -> str:
    """For `--cfg job`: the search, and then the runs of one of its points."""
    import yaml

    problem = SearchProblem(grid)
    node = yaml.safe_dump({"search": problem.as_node()}, sort_keys=False, allow_unicode=True)
    jobs = problem.trial_jobs(problem.example)
    runs = [f"# for example: {job.name}\n{job.config_yaml()}" for job in jobs]
    return "---\n".join([f"# study {problem.study}\n{node}", *runs])


def _finish(problem: SearchProblem, journal: Journal, store: SharedStore) -> StudyConclusion:
    """A study that is complete and published needs neither workers nor MLflow."""
    options = problem.plan.options
    schedule = Schedule(problem, journal)
    if schedule.is_complete():
        conclusion = StudyConclusion(problem, schedule.trials, store)
        if conclusion.is_published():
            return conclusion
    try:
        check_inputs([*problem.plan.jobs, *problem.test_jobs(problem.example)])
    except InputError:
        if not journal.trials:
            journal.discard()
        raise
    with running(store, parent_of(problem, afresh=not journal.trials), options) as runner:
        filer = Filer(problem, store, runner.recorder, journal.bookmark)
        try:
            schedule.run(runner, worker_count(options), filer.catch_up)
            conclusion = StudyConclusion(problem, schedule.trials, store)
        except HopelessError as error:
            runner.recorder.close("FAILED", tags={ERROR_TAG: str(error)})
            raise
        conclusion.run_finals(runner)
        files = conclusion.save()
        filer.conclude(schedule.trials, conclusion.recommended, conclusion.means())
        runner.recorder.close("FAILED" if conclusion.failed else "FINISHED", files)
    conclusion.mark_published()
    return conclusion


def _notes(problem: SearchProblem) -> list[str]:
    settings = problem.settings
    notes = [f"no run of this command uses {key}." for key in problem.plan.idle_keys]
    if settings.prune_on and not settings.curve:
        notes.append("a search with several objectives does not prune.")
    if (busy := settings.parallel * problem.instances) < worker_count(problem.plan.options):
        notes.append(
            f"at most {busy} runs are under way at once. Raise search.parallel for more, "
            "which begins another study."
        )
    return notes
