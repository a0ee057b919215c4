"""Trials as MLflow shows them."""

from collections.abc import Mapping
from dataclasses import replace

from bornbench.harness.job import Job, Outcome
from bornbench.harness.search.journal import Trial

TRIAL_TAG = "bornbench.trial"
ROLE_TAG = "bornbench.role"


class Tracker:
    def begin(self, trial: Trial, jobs: list[Job]) -> list[Job]:
        tags = {TRIAL_TAG: str(trial.number)}
        return [replace(job, name=f"trial {trial.number} {job.name}", tags=tags) for job in jobs]

    def end(self, trial: Trial, jobs: list[Job], outcomes: Mapping[str, Outcome]) -> None:
        pass
