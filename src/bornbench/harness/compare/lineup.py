"""Who enters a comparison, on which side, and who does not apply."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from bornbench.errors import InputError
from bornbench.experiments.on_device import runs_circuits
from bornbench.formats.programs import is_program
from bornbench.harness.compare.budget import Entrant, Entry, allot
from bornbench.harness.compare.contest import Arena, Nominee
from bornbench.harness.compare.settings import CompareSettings
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.job import Job
from bornbench.harness.config.parts import InvalidValueError, Resolver
from bornbench.harness.config.plan import make_job, make_plan
from bornbench.reports.verdict.problems import CLASSICAL, QUANTUM

Point = dict[str, Any]

_SIZE_KEY = "model.budget"  # once it is set, only models of that size meet


class Lineup:
    """The contenders of a command, each with its entries and its part of the budget.

    Args:
        grid: The command, with the contest's experiment chosen.
        contest: Its kind of problem.
        settings: The `compare` keys.

    Attributes:
        entrants: The classical side, and then the quantum side.
    """

    def __init__(self, grid: Grid, contest: Arena, settings: CompareSettings) -> None:
        self._grid, self._contest, self._group = grid, contest, contest.group
        self._instances: dict[str, tuple[Job, Any]] = {}
        self._points = list(map(self._with_file_choice, grid.points()))
        rival = next(iter(grid)).config["rival"]
        placed = ({str(rival): CLASSICAL} if rival else {}) | settings.sides
        for name in placed:
            grid.overridden([f"{self._group}={name}"])  # refuses an unknown one
        self._shared = _distinct(_without(point, self._group) for point in self._points)
        chosen = {p[self._group]: self._side_of(p) for p in self._points if self._group in p}
        if rival in [each.name for each in contest.quantum] and rival not in settings.classical:
            raise InputError(
                f"rival names a classical method. For a quantum one: {self._group}={rival}."
            )
        named = chosen | placed
        self.entrants: list[Entrant] = []
        for side, listed in (CLASSICAL, contest.classical), (QUANTUM, contest.quantum):
            known = {each.name: each for each in (*contest.classical, *contest.quantum)}
            names = [each.name for each in listed if named.get(each.name, side) == side]
            names += [name for name in named if named[name] == side and name not in names]
            contenders = [known.get(name, Nominee(name, contest.other)) for name in names]
            entrants = [self._entrant(each, side, each.name in named) for each in contenders]
            # Allotted before any is dropped, so that a narrower question reuses the same runs.
            allot(entrants, settings.budget / 2)
            is_narrowed = side == QUANTUM and any(named[name] == side for name in chosen)
            self.entrants += [each for each in entrants if each.is_named or not is_narrowed]

    def points(self) -> list[Point]:
        """The overrides of every run. What the user typed wins."""
        return [
            self.added(entrant, entry) | entry.point
            for entrant in self.entrants
            for entry in entrant.entered
        ]

    @staticmethod
    def added(entrant: Entrant, entry: Entry) -> Point:
        """The keys that the contest and the budget set."""
        limit = {entry.work.key: entrant.limit} if entrant.limit and entry.work.key else {}
        return {k: v for k, v in {**entry.work.settings, **limit}.items() if k not in entry.point}

    def _with_file_choice(self, point: Point) -> Point:
        """A path alone stands for a file of draws, or for a circuit."""
        if self._group in point or not (path := point.get(f"{self._group}.path")):
            return point
        is_circuit = self._group == "sampler" and is_program(Path(str(path)).expanduser())
        return point | {self._group: "circuit" if is_circuit else "file"}

    def _side_of(self, point: Point) -> str:
        resolver = self._resolver(point)
        part = resolver.part(self._group, resolver.config[self._group]).build()
        return QUANTUM if point[self._group] == "file" or runs_circuits(part) else CLASSICAL

    def _entrant(self, contender: Nominee, side: str, is_named: bool) -> Entrant:
        points = [point for point in self._points if point.get(self._group) == contender.name]
        # A model would take the path of the user's draws for that of its own saved parameters.
        points = points or [
            _without(point, f"{self._group}.path") | {self._group: contender.name}
            for point in self._shared
        ]
        entries = dict(self._entries(contender, points, is_named))
        return Entrant(contender, side, list(entries.values()), is_named)

    def _entries(
        self, contender: Nominee, points: Iterable[Point], is_named: bool
    ) -> Iterator[tuple[str, Entry]]:
        """Each with what tells it from the others: a key that it ignores makes no second run."""
        for point in points:
            problem, instance = self._instance(point)
            cell = next(iter(self._grid.only([point])))
            resolver = Resolver(cell.config)
            try:
                job = make_job(cell, resolver, ())
            except InputError as error:
                if is_named or _is_about_a_setting(error, filter(self._is_of_a_method, point)):
                    raise
                yield problem.identity, Entry(point, problem, reason=_reason(error))
                continue
            entry = Entry(point, problem)
            try:
                if point.get(_SIZE_KEY) and _SIZE_KEY not in job.params and not is_named:
                    raise InputError(f"It cannot be held to {_SIZE_KEY}.")
                work = contender.work(job.experiment.arguments[self._group].build(), instance)
                if work.key in point:
                    work = replace(work, key="")
                entry.work = replace(work, fixed=work.fixed + self._contest.scoring(instance))
            except InputError as error:
                entry.reason = _reason(error)
            yield job.identity + repr(sorted(job.inputs)), entry

    def _instance(self, point: Point) -> tuple[Job, Any]:
        """Whatever is wrong with the problem itself stops the command here."""
        plain = {key: value for key, value in point.items() if not self._is_of_a_method(key)}
        if (name := repr(plain)) not in self._instances:
            job = make_plan(self._grid.only([plain | {self._group: self._contest.plain}])).jobs[0]
            self._instances[name] = job, self._contest.instance(job.experiment.build())
        return self._instances[name]

    def _is_of_a_method(self, key: str) -> bool:
        return key.partition(".")[0] in (self._group, "train")

    def _resolver(self, point: Point) -> Resolver:
        return Resolver(next(iter(self._grid.only([point]))).config)


def _is_about_a_setting(error: InputError, keys: Iterable[str]) -> bool:
    """A bad value is the user's to correct, and must not pass for a method that does not apply."""
    leaves = [key.rpartition(".")[2] for key in keys if "." in key]
    named = any(re.search(rf"\b{re.escape(leaf)}\b", str(error)) for leaf in leaves)
    return named or isinstance(error, InvalidValueError)


def _reason(error: InputError) -> str:
    """Without the part's key in front."""
    return re.sub(r"^\w+: ", "", str(error))


def _without(point: Mapping[str, Any], key: str) -> Point:
    return {name: value for name, value in point.items() if name != key}


def _distinct(points: Iterable[Point]) -> list[Point]:
    return list({repr(point): point for point in points}.values())
