"""Runs a search: its trials, then the winner and the defaults on the test data, then the report."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bornbench.errors import InputError
from bornbench.harness.composer import Grid
from bornbench.harness.recorder import Parent
from bornbench.harness.runner import running
from bornbench.harness.search.best import best_yaml
from bornbench.harness.search.journal import opened
from bornbench.harness.search.problem import Problem
from bornbench.harness.search.schedule import Schedule
from bornbench.harness.search.tracking import ROLE_TAG, Tracker
from bornbench.harness.search.verdicts import HopelessError, measured, require_a_result
from bornbench.harness.store import Store
from bornbench.reports import Run
from bornbench.reports.search import Row, Study, summary, trials_csv


def run_search(grid: Grid, folders: Sequence[Path]) -> int:
    from joblib import cpu_count

    problem = Problem(grid)
    options = problem.plan.options
    store = Store()
    with store.explained(), opened(problem) as journal:
        parent = Parent(
            problem.name, f"{problem.name}: study {problem.study}", problem.study, options.force
        )
        with running(store, parent, options) as runner:
            try:
                Schedule(problem, journal, store, runner, Tracker()).run(
                    options.workers or cpu_count()
                )
                require_a_result(journal.trials)
            except HopelessError:
                journal.discard()
                raise
            rows = [
                Row(t.number, t.state, problem.space.point(t.params), t.values, t.reason)
                for t in journal.trials
            ]
            study = Study(problem.name, problem.settings.objectives, rows, problem.averaged)
            finals = {"winner": problem.test_jobs(study.winner.point)}
            with suppress(InputError):
                finals["defaults"] = problem.test_jobs({})
            jobs = {
                job.identity: replace(job, tags={ROLE_TAG: role})
                for role in reversed(finals)
                for job in finals[role]
            }
            outcomes = dict(store.finished(set(jobs)))
            for identity in jobs.keys() - outcomes.keys():
                runner.submit(jobs[identity])
            outcomes |= {job.identity: outcome for job, outcome in runner.results(len(jobs))}
            runs = {
                role: [
                    Run(
                        j.name,
                        j.params,
                        measured(outcomes[j.identity]),
                        (),
                        outcomes[j.identity].error,
                    )
                    for j in each
                ]
                for role, each in finals.items()
            }
            folder = Path("outputs", problem.name)
            folder.mkdir(parents=True, exist_ok=True)
            texts = {
                "summary.txt": summary(study, runs, problem.plan.headline) + "\n",
                "trials.csv": trials_csv(study),
                "best.yaml": best_yaml(problem, study.winner.point, "The winner."),
            }
            for name, text in texts.items():
                (folder / name).write_text(text, encoding="utf-8")
            print(texts["summary.txt"])
            runner.recorder.close("FINISHED", [folder / name for name in texts])
    return 0
