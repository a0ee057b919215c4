"""After the last trial: the final runs of the winner and the defaults, and the study's files."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from bornbench.digests import digest
from bornbench.harness.config.identity import file_digest
from bornbench.harness.execution.runner import Runner
from bornbench.harness.execution.shared_store import SharedStore
from bornbench.harness.output import save, show_as_latest
from bornbench.harness.reasons import say_why
from bornbench.harness.search.best import best_yaml
from bornbench.harness.search.importance import importances
from bornbench.harness.search.journal import Trial
from bornbench.harness.search.problem import SearchProblem
from bornbench.harness.search.space import Point
from bornbench.harness.search.verdicts import measured, require_a_result
from bornbench.reports import Run
from bornbench.reports.archive import Archive
from bornbench.reports.blocks import Plot
from bornbench.reports.formats.pictures import pictures
from bornbench.reports.runs import mean_of
from bornbench.reports.search import Study, TrialRow, recommendation, summary, trials_csv
from bornbench.tracking.tags import ROLE_TAG

_FILES = ("summary.txt", "trials.csv", "best.yaml", "history.png", "importance.png", "pareto.png")
_MIN_COMPLETE_FOR_IMPORTANCE = 5


class StudyConclusion:
    """The winner of a study's trials, its final runs, and the files that show both."""

    def __init__(self, problem: SearchProblem, trials: Sequence[Trial], store: SharedStore) -> None:
        self._problem, self._store, defaults = problem, store, problem.defaults()
        self._trials = trials = self._without_the_refuted(trials)
        require_a_result(trials)
        rows = [
            TrialRow(
                each.number,
                each.state,
                problem.shown_point(each.params),
                each.values,
                each.reason,
                is_defaults=each.params == defaults,
            )
            for each in trials
        ]
        self.study = Study(problem.name, problem.settings.objectives, rows, problem.averaged)
        self.folder = problem.plan.folder or Path(
            "outputs", problem.name, f"{problem.settings.sampler}-{problem.study[:8]}"
        )
        self._jobs = problem.final_jobs(self._point(self.study.winner))
        wanted = {job.identity for jobs in self._jobs.values() for job in jobs}
        self._outcomes = {} if problem.plan.options.force else dict(store.finished(wanted))
        self._missing = wanted - self._outcomes.keys()
        self._stamp = digest([problem.study, [each.state for each in trials], sorted(wanted)])

    def is_published(self) -> bool:
        stamp = self.folder / ".published"
        if self._missing or not stamp.exists():
            return False
        return stamp.read_text(encoding="utf-8") == self._published()

    def mark_published(self) -> None:
        (self.folder / ".published").write_text(self._published(), encoding="utf-8")

    def show_as_latest(self) -> None:
        """Copy the files to the folder above, whose name stays the same from study to study."""
        show_as_latest(self.folder, [name for name in _FILES if (self.folder / name).exists()])

    def run_finals(self, runner: Runner) -> None:
        total = len(self._missing)
        if not self._problem.plan.options.force:
            jobs_by_identity = {job.identity: job for jobs in self._jobs.values() for job in jobs}
            left = [jobs_by_identity[identity] for identity in sorted(self._missing)]
            say_why(left, self._store)
        for role, jobs in self._jobs.items():
            for job in jobs:
                if job.identity in self._missing:
                    self._missing.remove(job.identity)
                    runner.submit(replace(job, name=f"{role} {job.name}", tags={ROLE_TAG: role}))
        for job, outcome in runner.results(total):
            self._outcomes[job.identity] = outcome

    @property
    def failed(self) -> bool:
        return any(outcome.error for outcome in self._outcomes.values())

    @cached_property
    def recommended(self) -> TrialRow:
        """The winner, unless the final runs show that it does worse than the defaults."""
        return recommendation(self.study, self._finals)

    @cached_property
    def summary(self) -> str:
        text = summary(self.study, self._finals, self._problem.plan.headline)
        if not self._problem.request.test:
            text += (
                "\n\nThe winner was chosen on the instances of its final runs, which flatters its "
                f"{next(iter(self.study.objectives))}.\nFor fresh ones, add search.test.seed=10,11."
            )
        return text

    def means(self) -> dict[str, float]:
        """Of the final runs, named as in 'winner.mmd2_test'."""
        return {
            f"{role}.{metric}": mean
            for role, runs in self._finals.items()
            for metric in [*self._problem.plan.headline, *self.study.objectives]
            if (mean := mean_of(runs, metric)) is not None
        }

    def save(self) -> list[Path]:
        from bornbench.reports import search_plots

        study, best = self.study, self.recommended
        title = f"The best of {len(study.rows)} trials of {study.name}: trial {best.number}"
        title += ", the defaults." if best.is_defaults else "."
        texts = {
            "summary.txt": f"{self.summary}\n",
            "trials.csv": trials_csv(study),
            "best.yaml": best_yaml(self._problem, self._point(best), title),
        }
        figures = {"history.png": partial(search_plots.history, study)}
        if len(study.ranked) >= _MIN_COMPLETE_FOR_IMPORTANCE:
            shares = importances(study, self._trials, self._problem.space)
            figures["importance.png"] = partial(search_plots.importance, study, shares)
        if len(study.objectives) > 1:
            figures["pareto.png"] = partial(search_plots.pareto, study)
        earlier = self.folder / "summary.txt"
        differs = earlier.exists() and earlier.read_bytes() != texts["summary.txt"].encode()
        if differs and not self._problem.plan.folder:
            # The same study with other final runs, or of another length.
            aside = self.folder.with_name(f"{self.folder.name}-{file_digest(earlier)[:8]}")
            shutil.copytree(self.folder, aside, dirs_exist_ok=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        for name in ".published", *_FILES:  # a shorter study may lack a figure
            (self.folder / name).unlink(missing_ok=True)
        for name, text in texts.items():
            save(self.folder / name, text.encode())
        for name, draw in figures.items():
            save(self.folder / name, pictures(Plot(name, draw), ["png"])["png"])
        return [self.folder / name for name in [*texts, *figures]]

    @cached_property
    def _finals(self) -> dict[str, list[Run]]:
        archive = self._archive()
        return {
            role: [
                archive.objection_to(job.identity).applied(
                    Run(job.name, job.params, measured(outcome), outcome.notes, outcome.error)
                )
                for job in jobs
                for outcome in [self._outcomes[job.identity]]
            ]
            for role, jobs in self._jobs.items()
        }

    def _archive(self) -> Archive:
        """The store as it is now, if the runs are samplers', which are held against each other."""
        return Archive(self._store, None if "verified" in self._problem.plan.headline else [])

    def _without_the_refuted(self, trials: Sequence[Trial]) -> Sequence[Trial]:
        """A trial fails if another run on its model shows one of its runs to be wrong."""
        archive, problem = self._archive(), self._problem

        def checked(trial: Trial) -> Trial:
            for job in problem.trial_jobs(problem.space.point(trial.params)):
                identity = problem.trial_identity(trial.number, job)
                if reason := archive.objection_to(identity).shown_wrong:
                    return replace(trial, state="failed", values=(), reason=reason)
            return trial

        return [checked(each) if each.values and archive.objections else each for each in trials]

    def _point(self, row: TrialRow) -> Point:
        return self._problem.space.point(self._trials[row.number].params)

    def _published(self) -> str:
        """Changes if one of the files is edited or deleted."""
        files = [self.folder / name for name in _FILES]
        return digest([self._stamp, [file.exists() and file_digest(file) for file in files]])
