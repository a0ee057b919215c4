"""Searches in this process, with a stand-in for the workers that ends jobs in any order."""

import random
import shlex
import sys
import tempfile
from pathlib import Path

import pytest

from bornbench.harness.config.composer import Grid
from bornbench.harness.execution.job import execute
from bornbench.harness.search.journal import opened
from bornbench.harness.search.problem import SearchProblem
from bornbench.harness.search.schedule import Schedule
from project import Project
from searches import add_bowl

BOWL = "sweeps=tune_bowl"
PINNED = f"{BOWL} experiment.y=1 experiment.steps=10 seed=0"


@pytest.fixture(scope="session")
def configs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("configs")
    add_bowl(Project(folder))
    sys.path.append(str(folder))
    yield folder
    sys.path.remove(str(folder))


@pytest.fixture
def problem(configs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda command: SearchProblem(Grid(shlex.split(command), [configs]))


class Killed(Exception):
    pass


class Workers:
    """A runner that is killed after `lifetime` jobs."""

    def __init__(self, seed=0, lifetime=None):
        self.rng, self.lifetime = random.Random(seed), lifetime
        self.mishaps = {}  # outcomes by trial
        self.queue, self.done, self.ran = [], {}, []

    def submit(self, job):
        self.queue.append(job)

    def results(self, total):
        while self.queue:
            job = self.queue.pop(self.rng.randrange(len(self.queue)))
            if job.identity in self.done and self.done[job.identity].status == "FINISHED":
                yield job, self.done[job.identity]
                continue
            if mishap := self.mishaps.get(int(job.tags["bornbench.trial"])):
                yield job, mishap
                continue
            with tempfile.TemporaryDirectory() as folder:
                self.done[job.identity] = execute(job, Path(folder, "run"), lambda _: None)
            self.ran.append(job)
            if self.lifetime and len(self.ran) % self.lifetime == 0:
                self.queue.clear()
                raise Killed
            yield job, self.done[job.identity]


def search(problem, workers=None, count=1):
    workers = workers or Workers()
    with opened(problem) as journal:
        schedule = Schedule(problem, journal)
        if not schedule.is_complete():
            schedule.run(workers, count, lambda _: None)
        return schedule.trials


def plain(trials):
    return [(t.params, t.state, list(t.values), t.reason, list(t.curves)) for t in trials]
