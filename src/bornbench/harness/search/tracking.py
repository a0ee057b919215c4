"""Trials as MLflow shows them: one run each under the study's, with any other runs nested in it.

Jobs are recorded as those of a sweep are. They are put in order afterwards, from the journal, in
steps that can be done again, so the next command mends whatever a kill has left undone.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from bornbench.harness.job import Job
from bornbench.harness.recorder import Parent
from bornbench.harness.search.journal import Trial
from bornbench.harness.search.problem import Problem
from bornbench.harness.store import NOTES_TAG, Store
from bornbench.reports.search import Study, shown

TRIAL_TAG = "bornbench.trial"
STATE_TAG = "bornbench.trial_state"
LEVEL_TAG = "bornbench.level"  # study, trial or member
ROLE_TAG = "bornbench.role"
STUDY_TAG = "bornbench.study"
_PARENT_TAG = "mlflow.parentRunId"
_STATUSES = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
_SECONDS_BETWEEN_SYNCS = 10.0


class Tracker:
    def __init__(self, problem: Problem, store: Store) -> None:
        self._problem, self._store = problem, store
        self._heads: dict[int, str] = {}  # the run that stands for each trial, once it is whole
        self._due = time.monotonic() + _SECONDS_BETWEEN_SYNCS

    @property
    def parent(self) -> Parent:
        problem = self._problem
        keys = ", ".join(problem.space.keys)
        name = f"{problem.name}: {problem.settings.sampler} search over {keys}"
        tags = {STUDY_TAG: problem.study, LEVEL_TAG: "study"}
        return Parent(problem.name, name[:200], problem.study, problem.plan.options.force, tags)

    def labelled(self, number: int, jobs: Sequence[Job]) -> list[Job]:
        level = "trial" if len(jobs) == 1 else "member"
        tags = {TRIAL_TAG: str(number), STATE_TAG: "running", LEVEL_TAG: level}
        return [replace(job, name=f"trial {number} {job.name}", tags=tags) for job in jobs]

    def sync_now_and_then(self, trials: Sequence[Trial]) -> None:
        from mlflow.exceptions import MlflowException

        if time.monotonic() >= self._due:
            began = time.monotonic()
            with suppress(MlflowException):  # the last sync makes up for an outage
                self.sync(trials)
            now = time.monotonic()
            self._due = now + max(_SECONDS_BETWEEN_SYNCS, 10 * (now - began))

    def sync(self, trials: Sequence[Trial]) -> None:
        waiting: dict[int, list[Any]] = {}
        for run in self._children():
            if (state := run.data.tags.get(STATE_TAG)) == "running":
                waiting.setdefault(int(run.data.tags[TRIAL_TAG]), []).append(run)
            elif state:
                self._heads[int(run.data.tags[TRIAL_TAG])] = run.info.run_id
        for trial in trials:
            if trial.state == "running":
                continue
            runs = waiting.get(trial.number, [])
            head = self._heads.get(trial.number) or self._make_head(trial, runs)
            for run in runs:
                if run.info.run_id != head:
                    tags = {_PARENT_TAG: head, LEVEL_TAG: "member", STATE_TAG: trial.state}
                    self._log(run.info.run_id, tags=tags)

    def conclude(self, study: Study, finals: Mapping[str, float]) -> None:
        """The best point goes into tags: a longer study finds another, and params cannot change."""
        settings = self._problem.as_node()
        del settings["trials"], settings["test"]
        settings |= {f"space.{key}": text for key, text in settings.pop("space").items()}
        params = {f"search.{key}": shown(value) for key, value in settings.items()}
        known = self._run.data.params
        point = {"trial": study.winner.number, **study.winner.point}
        best = dict(zip(study.objectives, study.winner.values, strict=True))
        self._log(
            self._run.info.run_id,
            {f"best.{name}": value for name, value in best.items()} | dict(finals),
            {key: value for key, value in params.items() if key not in known},
            {f"best.{key}": shown(value) for key, value in point.items()},
        )

    @cached_property
    def _run(self) -> Any:
        """The study's own."""
        client = self._store.client
        experiments = [each.experiment_id for each in client.search_experiments(max_results=50_000)]
        condition = f"tags.`{STUDY_TAG}` = '{self._problem.study}'"
        runs = client.search_runs(experiments, condition)  # newest first
        return next(run for run in runs if run.info.run_name == self.parent.name)

    def _children(self) -> Iterator[Any]:
        """Newest first."""
        condition = f"tags.`{_PARENT_TAG}` = '{self._run.info.run_id}'"
        if self._heads:
            condition += f" AND tags.`{STATE_TAG}` = 'running'"
        token = None
        while True:
            page = self._store.client.search_runs(
                [self._run.info.experiment_id], condition, page_token=token
            )
            yield from page
            if not (token := page.token):
                return

    def _make_head(self, trial: Trial, runs: Sequence[Any]) -> str:
        """A trial's only job, or else a run that holds the means. Its state tag comes last."""
        client = self._store.client
        tags = {STATE_TAG: trial.state}
        head = next((run for run in runs if run.data.tags[LEVEL_TAG] == "trial"), None)
        if head is None:
            labels = {TRIAL_TAG: str(trial.number), STATE_TAG: "running", LEVEL_TAG: "trial"}
            head = client.create_run(
                self._run.info.experiment_id,
                min((run.info.start_time for run in runs), default=None),
                {**labels, _PARENT_TAG: self._run.info.run_id},
                f"trial {trial.number}",
            )
        if head.info.status != _STATUSES[trial.state]:
            end = max((run.info.end_time or 0 for run in runs), default=0)
            client.set_terminated(head.info.run_id, _STATUSES[trial.state], end or None)
        if trial.reason and NOTES_TAG not in head.data.tags:
            tags[NOTES_TAG] = trial.reason[:5000]
        point = self._problem.space.point(trial.params)
        values = zip(self._problem.settings.objectives, trial.values, strict=False)
        self._log(
            head.info.run_id,
            {name: value for name, value in values if name not in head.data.metrics}
            | {"trial": trial.number},
            {key: shown(value) for key, value in point.items() if key not in head.data.params},
            tags,
        )
        self._heads[trial.number] = head.info.run_id
        return head.info.run_id

    def _log(
        self,
        run: str,
        metrics: Mapping[str, float] = {},
        params: Mapping[str, str] = {},
        tags: Mapping[str, str] = {},
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        self._store.client.log_batch(
            run,
            [Metric(name, value, now, 0) for name, value in metrics.items()],
            [Param(key, value[:5000]) for key, value in params.items()],
            [RunTag(key, value) for key, value in tags.items()],
        )
