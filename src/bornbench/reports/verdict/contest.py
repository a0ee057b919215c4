"""The rule that names a winner, for any kind of method.

A side wins if one of its methods beats every method of the other. "Every" needs no correction, as
it is an intersection-union test (Berger, Technometrics 24, 295). "One of" takes Bonferroni's. Each
side's claim gets 2.5%, so between equals a winner is named at most 5% of the time.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean
from typing import ClassVar, NamedTuple

from bornbench.reports.blocks import Cell
from bornbench.reports.runs import Run
from bornbench.reports.tallies import weakest
from bornbench.reports.verdict.difference import TAIL, Difference
from bornbench.reports.verdict.problems import CLASSICAL, CONTROL, OTHER, QUANTUM, Contender
from bornbench.reports.verdict.words import listed

UNDECIDED = "undecided"
_MORE_TIME = "To settle it, give them more time, with compare.budget or time_limit."


class Criterion(NamedTuple):
    """What methods are compared by. With `is_ratio`, differences are of logarithms."""

    key: str
    words: str
    is_ratio: bool = False
    unit: str = ""


class Doubt(NamedTuple):
    """Why there is no winner, as a clause, and what would settle it, as a sentence."""

    reason: str
    remedy: str


class Lead(NamedTuple):
    """The best quantum method's loss less the best classical one's. An end may be infinite."""

    criterion: Criterion
    value: float
    low: float
    high: float

    def seen_by(self, side: str) -> "Lead":
        """Positive where that side is ahead."""
        return self if side == CLASSICAL else Lead(self[0], -self.value, -self.high, -self.low)


class Contest(ABC):
    """The methods of both sides on the same instances.

    Args:
        contenders: At one size.
        rival: If given, only classical methods of this name or choice take part.
        held_back: The side of each choice that applies, but that a budget left out or cut short.
    """

    noun: ClassVar[str]

    def __init__(
        self,
        contenders: Sequence[Contender],
        rival: str | None = None,
        held_back: Mapping[str, str] | None = None,
    ) -> None:
        self.rival, self._held_back = rival, held_back or {}
        tried = [
            {seed for each in contenders if each.side == side for seed in each.runs}
            for side in OTHER
        ]
        shared = tried[0] & tried[1] or tried[0] | tried[1]
        solved = {s for each in contenders for s, run in each.runs.items() if self.passed(run)}
        # An instance that defeats everyone favours nobody.
        self.seeds = shared & solved or shared
        self.unsolved = len(shared - self.seeds)
        kept = (
            replace(each, runs={s: run for s, run in each.runs.items() if s in self.seeds})
            for each in contenders
        )
        self.contenders = [each for each in kept if each.runs]
        self._differences: dict[tuple[Contender, Contender], dict[Criterion, Difference]] = {}

    @abstractmethod
    def compare(self, first: Contender, second: Contender) -> dict[Criterion, Difference]:
        """On each criterion that decides between these two. Empty if they cannot be compared."""

    @abstractmethod
    def columns(self, contender: Contender) -> dict[str, Cell]:
        """Its cells in the ranking."""

    @abstractmethod
    def remarks(self) -> list[str]:
        """Sentences on what was compared, and on what terms."""

    @abstractmethod
    def remedy(self, first: Contender, second: Contender) -> str:
        """What would settle the matter between these two, as a sentence."""

    def passed(self, run: Run) -> bool:
        return run.is_ranked

    def can_win(self, contender: Contender) -> bool:
        """Only with every instance passed, or it might look good on the easy ones."""
        return contender.side != CONTROL and all(map(self.passed, contender.runs.values()))

    def must_be_beaten(self, contender: Contender) -> bool:
        return self.share_passed(contender) > 0

    def veto(self, champion: Contender) -> Doubt | None:
        """Why it may not win though it beats every rival."""
        other = OTHER[champion.side]
        if (names := self.short_of_time(other)) and not self.is_out_of_reach(champion):
            reason = f"{champion.name} leads, but the {other} {listed(names)} had too little time"
            return Doubt(reason, _MORE_TIME)
        is_alone = champion.side == QUANTUM and not self.challengers(CLASSICAL)
        if is_alone and weakest(champion.runs.values()) == "unverified":
            return Doubt(
                f"no classical {self.noun} passed its checks throughout, and nothing verifies the "
                f"draws of the quantum one, {champion.name}",
                "To settle it, raise sampler.max_updates, or try a size that can be solved.",
            )
        return None

    def short_of_time(self, side: str) -> list[str]:
        """Its methods that were stopped, or that a budget held back."""
        own = self.of_side(side)
        names = [name for name, each in self._held_back.items() if each == side]
        if side == CLASSICAL and self.is_against_rival:
            names = [name for name in names if name in (each.choice for each in own)]
        return [*(each.name for each in own if any(map(was_stopped, each.runs.values()))), *names]

    def is_out_of_reach(self, champion: Contender) -> bool:
        """Whether it may win though some rivals were short of time.

        A classical method may, once it has beaten a quantum one: simulators are often too slow
        to finish, and the verdict then names those that did not.
        """
        return champion.side == CLASSICAL and bool(self.defenders(QUANTUM))

    @property
    def is_against_rival(self) -> bool:
        """Whether a rival was named, and has runs here."""
        return any(self.rival in (each.name, each.choice) for each in self.of_side(CLASSICAL))

    def share_passed(self, contender: Contender) -> float:
        return fmean(map(self.passed, contender.runs.values()))

    def differences(self, first: Contender, second: Contender) -> dict[Criterion, Difference]:
        if (first, second) not in self._differences:
            found = self._differences[first, second] = self.compare(first, second)
            self._differences[second, first] = {
                key: replace(each, values=[-value for value in each.values])
                for key, each in found.items()
            }
        return self._differences[first, second]

    def difference(self, first: Contender, second: Contender, by: Criterion) -> Difference | None:
        """On one criterion, whether or not that decides between these two."""
        return self.differences(first, second).get(by)

    @cached_property
    def ranking(self) -> list[Contender]:
        """Those that can win, by how many others lead them; then the rest, and controls last."""

        def place(one: Contender) -> tuple[bool, float, bool, int]:
            others = [each for each in self.contenders if each is not one and self.can_win(each)]
            behind = sum(self.shortfall(one, other) > 0 for other in others)
            return one.side == CONTROL, -self.share_passed(one), not self.can_win(one), behind

        return sorted(self.contenders, key=place)

    def shortfall(self, first: Contender, second: Contender) -> float:
        """How far the first trails, in margins summed over the criteria."""
        found = self.differences(first, second).values()
        return sum(each.value / (each.margin(TAIL) or 1) for each in found)

    def of_side(self, side: str) -> list[Contender]:
        own = [each for each in self.ranking if each.side == side]
        named = [each for each in own if self.rival in (each.name, each.choice)]
        return named if named and side == CLASSICAL else own

    def challengers(self, side: str) -> list[Contender]:
        return list(filter(self.can_win, self.of_side(side)))

    def defenders(self, side: str) -> list[Contender]:
        return list(filter(self.must_be_beaten, self.of_side(side)))

    def tail(self, side: str) -> float:
        """For each of its methods. Failures count too, since passing is a selection as well."""
        return TAIL / max(1, len(self.defenders(side)))

    def beats(self, first: Contender, second: Contender) -> bool:
        """Surely better on some criterion, and surely worse on none."""
        found = self.differences(first, second).values()
        tail = self.tail(first.side) / max(1, len(found))
        better = any(each.value + each.margin(tail) < 0 for each in found)
        return better and not any(each.value > each.margin(TAIL) for each in found)

    def champion(self, side: str) -> Contender | None:
        """The first of its methods that beats all of the other side's."""
        rivals = self.defenders(OTHER[side])
        unbeaten = (c for c in self.challengers(side) if all(self.beats(c, r) for r in rivals))
        return next(unbeaten, None)

    def all_failed(self, side: str) -> bool:
        """It has runs that finished, and none of them passed."""
        runs = [run for each in self.of_side(side) for run in each.runs.values()]
        return any(not run.error for run in runs) and not any(map(self.passed, runs))

    @cached_property
    def objection(self) -> Doubt | None:
        """Why nobody can win, whatever the figures."""
        for side in OTHER:
            runs = [(each, run) for each in self.of_side(side) for run in each.runs.values()]
            if not runs:
                return Doubt(f"no {side} {self.noun} was run", "")
            if all(run.error for _, run in runs):
                error = (
                    _MORE_TIME
                    if was_stopped(runs[0][1])
                    else f"The first error: {runs[0][1].error}"
                )
                return Doubt(f"no {side} {self.noun} finished", error)
        for each in self.of_side(QUANTUM) if self.all_failed(QUANTUM) else ():
            for run in each.runs.values():
                if "misread" in run.metrics:
                    return Doubt(f"{each.name} seems to be misread", next(iter(run.notes), ""))
        if all(map(self.all_failed, OTHER)):
            return Doubt(
                f"no {self.noun} passed its checks",
                "The runs' notes say why. To settle it, try larger budgets or an easier problem.",
            )
        return None

    @cached_property
    def winner(self) -> str:
        if self.objection:
            return UNDECIDED
        won = (side for side in OTHER if (each := self.champion(side)) and not self.veto(each))
        return next(won, UNDECIDED)

    def best(self, side: str) -> Contender | None:
        """The first in the ranking that passed anywhere. Where criteria differ, a winner first."""
        first = next((each for each in self.of_side(side) if self.share_passed(each)), None)
        if not first or self.winner != side:
            return first
        rivals = self.defenders(OTHER[side])
        criteria = {key for each in rivals for key in self.differences(first, each)}
        return self.champion(side) or first if len(criteria) > 1 else first

    @cached_property
    def lead(self) -> Lead | None:
        """Between the best of each side, with an interval that allows for picking them."""
        quantum, classical = self.best(QUANTUM), self.best(CLASSICAL)
        if not (quantum and classical and self.must_be_beaten(quantum)):
            return None
        if not (self.must_be_beaten(classical) and (found := self.differences(quantum, classical))):
            return None
        ahead = self.winner if self.winner in OTHER else self.leader
        sign = 1 if ahead == CLASSICAL else -1
        key = max(found, key=lambda k: sign * found[k].value / (found[k].margin(TAIL) or 1))
        if len(found) > 1:
            low, high = (found[key].margin(self.tail(side) / len(found)) for side in OTHER)
            return Lead(key, found[key].value, found[key].value - low, found[key].value + high)
        value = found[key].value
        low, high = -self._bound(CLASSICAL, key), self._bound(QUANTUM, key)
        return Lead(key, value, min(low, value), max(high, value))

    def _bound(self, side: str, key: Criterion) -> float:
        """From above, on this side's least loss less the other's."""
        bounds = []
        for one in self.challengers(side):
            found = [self.differences(one, each).get(key) for each in self.defenders(OTHER[side])]
            ends = [each.value + each.margin(self.tail(side)) for each in found if each]
            bounds.append(max(ends, default=math.inf))
        return min(bounds, default=math.inf)

    @property
    def leader(self) -> str:
        """The side that is ahead, surely or not."""
        own = [each for side in OTHER for each in self.of_side(side)]
        return min(own, key=self.ranking.index).side

    def obstacle(self) -> tuple[Contender, Contender] | None:
        """The leading method, and the rival that it is furthest from beating."""
        for one in self.challengers(self.leader)[:1]:
            rivals = [r for r in self.defenders(OTHER[one.side]) if not self.beats(one, r)]
            if rivals:
                return one, max(rivals, key=lambda each: self.shortfall(one, each))
        return None

    def more_seeds(self, first: Contender, second: Contender) -> str:
        """A remedy, if more seeds are one."""
        found = self.differences(first, second).values()
        tail = self.tail(first.side) / max(1, len(found))
        needs = [
            (seeds, len(each.values))
            for each in found
            if each.value < 0 and (seeds := each.seeds_to_settle(tail))
        ]
        if not needs:
            return ""
        seeds, now = min(needs)
        seeds = max(seeds, 5) if now == 1 else seeds  # one seed shows no spread
        return (
            f"If the gap holds, about {seeds} seeds would settle it, {seeds - now} more than now: "
            f"add 'seed=range({seeds})'."
        )


def was_stopped(run: Run) -> bool:
    """By a time limit or by the user, and not by a fault of its own."""
    return bool(run.error) and ("time limit" in str(run.error) or run.state != "failed")


def on_shared_seeds(first: Contender, second: Contender) -> list[tuple[Run, Run]]:
    """Their runs, in pairs."""
    return [(run, second.runs[seed]) for seed, run in first.runs.items() if seed in second.runs]
