"""Keeps trials running, and settles each one by its runs taken in order."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from bornbench.errors import InputError
from bornbench.harness.config.job import Job
from bornbench.harness.execution.job import Outcome
from bornbench.harness.execution.runner import Runner
from bornbench.harness.output import warn
from bornbench.harness.search.filing import labelled
from bornbench.harness.search.journal import Journal, Trial
from bornbench.harness.search.problem import SearchProblem
from bornbench.harness.search.proposer import Proposer
from bornbench.harness.search.pruning import Pruner, never_improve, thresholds
from bornbench.harness.search.verdicts import refuse_if_hopeless, settle


@dataclass
class _RunningTrial:
    trial: Trial
    jobs: list[Job]
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    submitted: set[str] = field(default_factory=set)

    def unsent(self) -> list[Job]:
        return [job for job in self.jobs if job.identity not in self.submitted]


class Schedule:
    """Decides which jobs of which trials the runner gets, and when."""

    _runner: Runner

    def __init__(self, problem: SearchProblem, journal: Journal) -> None:
        self._problem, self._journal, self._settings = problem, journal, problem.settings
        self._proposer = Proposer(problem)
        self._running: dict[int, _RunningTrial] = {}
        self._out: dict[str, _RunningTrial] = {}  # by the identity of each job that the runner has
        self._ended = 0  # all trials below this number have
        self._exhausted = self._curve_is_flat = False

    @property
    def trials(self) -> list[Trial]:
        """Those asked for. An earlier command may have gone further."""
        return self._journal.trials[: self._settings.trials]

    def is_complete(self) -> bool:
        trials = self.trials
        if not trials or any(each.state == "running" for each in trials):
            return False
        return len(trials) == self._settings.trials or self._proposer.propose(trials) is None

    def run(
        self, runner: Runner, workers: float, log_trials: Callable[[list[Trial]], None]
    ) -> None:
        """`log_trials` gets, again and again, the first trials whose jobs have all ended."""
        self._runner = runner
        for trial in self.trials:
            if trial.state == "running":  # the runner knows which of its jobs have finished
                self._launch(trial)
        self._advance(workers)
        left = self._settings.trials - sum(each.state != "running" for each in self.trials)
        for job, outcome in self._runner.results(max(left, 1) * self._problem.instances):
            running = self._out.pop(job.identity)
            running.outcomes[job.identity] = outcome
            self._settle(running)
            self._advance(workers)
            busy = (each.trial.number for each in self._out.values())
            log_trials(self._journal.trials[: min([self._ended, *busy])])

    def _advance(self, workers: float) -> None:
        trials = self._journal.trials
        while True:
            while self._ended < len(trials) and trials[self._ended].state != "running":
                self._ended += 1
                refuse_if_hopeless(self._settings, trials, self._ended)
            if self._exhausted or len(trials) >= self._settings.trials:
                break
            if self._ended < self._proposer.seen_by(len(trials)):
                break
            if (params := self._proposer.propose(trials)) is not None:
                self._launch(self._journal.begin(params))
            else:
                self._exhausted = True
        # A trial's first run can make its others needless, so those go only to idle workers.
        for running in self._running.values():
            if running.submitted <= running.outcomes.keys():
                self._submit(running, running.unsent()[0])
        for running in self._running.values():
            for job in running.unsent():
                if len(self._out) < workers and all(
                    each.status == "FINISHED" for each in running.outcomes.values()
                ):
                    self._submit(running, job)

    def _submit(self, running: _RunningTrial, job: Job) -> None:
        if job.pruner:  # it must see the curve from its start
            shutil.rmtree(job.checkpoints, ignore_errors=True)
        running.submitted.add(job.identity)
        self._out[job.identity] = running
        self._runner.submit(job)

    def _launch(self, trial: Trial) -> None:
        self._problem.require_same_inputs()
        try:
            jobs = self._problem.trial_jobs(self._problem.space.point(trial.params))
        except InputError as error:
            trial.state, trial.reason = "failed", str(error)
            self._end(trial)
            return
        jobs = [
            replace(
                job,
                identity=self._problem.trial_identity(trial.number, job),
                pruner=self._pruner(trial.number, index, len(jobs)),
            )
            for index, job in enumerate(jobs)
        ]
        jobs = labelled(trial.number, jobs, self._problem.instances)
        self._running[trial.number] = _RunningTrial(trial, jobs)

    def _pruner(self, number: int, index: int, instances: int) -> Pruner | None:
        if not (curve := self._settings.curve):
            return None
        earlier = self._journal.trials[: self._proposer.seen_by(number)]
        curves = [c for each in earlier if each.values for c in each.curves[index : index + 1]]
        sign = self._settings.curve_sign
        if never_improve(curves):
            if not self._curve_is_flat:
                warn(
                    f"Note: nothing is pruned while {curve} has never "
                    f"{'fallen' if sign > 0 else 'risen'} in a run. Check search.prune_direction."
                )
            self._curve_is_flat, curves = True, []
        return Pruner(curve, sign, thresholds(curves, sign, instances, self._settings.prune_after))

    def _settle(self, running: _RunningTrial) -> None:
        outcomes = [running.outcomes.get(job.identity) for job in running.jobs]
        trial, time_limit = running.trial, self._problem.plan.options.time_limit
        if trial.state == "running" and settle(trial, self._settings, outcomes, time_limit):
            del self._running[trial.number]
            self._end(trial)

    def _end(self, trial: Trial) -> None:
        from tqdm import tqdm

        self._problem.require_same_inputs()
        self._journal.end(trial)
        values = zip(self._settings.objectives, trial.values, strict=False)
        message = trial.reason or ", ".join(f"{name} {value:.4g}" for name, value in values)
        with tqdm.external_write_mode(sys.stderr):
            warn(f"Trial {trial.number} {trial.state}: {message}")
