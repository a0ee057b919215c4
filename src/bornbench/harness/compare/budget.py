"""One side's seconds, turned into who enters and how much counted work each may do."""

from dataclasses import dataclass, field
from typing import Any

from bornbench.harness.compare.contest import Nominee, Work
from bornbench.harness.config.job import Job

NO_ROOM = "There is no room in compare.budget."
_ADMITTED_SHARE = 0.55  # may go to everyone's shortest runs; the rest lengthens them
_ALWAYS_AFFORDABLE = 10.0  # seconds of one run


@dataclass
class Entry:
    """One contender on one instance.

    Args:
        point: Its overrides.
        problem: A job on the same instance.
        work: What it would take, scoring included.
        reason: Why it is left out, if it is.
    """

    point: dict[str, Any]
    problem: Job
    work: Work = field(default_factory=Work)
    reason: str = ""

    @property
    def least_seconds(self) -> float:
        return self.work.fixed + self.work.each * self.work.least


@dataclass
class Entrant:
    """A contender with its entries.

    Args:
        contender: As its contest lists it.
        side: classical or quantum.
        entries: One for each instance and setting.
        is_named: Whether the user asked for it, so that no budget leaves it out.
        limit: The count that the budget gave to the key of its work, if that binds.
    """

    contender: Nominee
    side: str
    entries: list[Entry]
    is_named: bool
    limit: int | None = None

    @property
    def entered(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.reason]


def allot(side: list[Entrant], seconds: float) -> None:
    """Leave out what the seconds cannot pay for, and set the limits of the rest.

    A contender has one limit for all its instances, so that it is one method at every size.
    """
    spare = seconds - _admit(side, seconds)
    waiting = [each for each in side if any(entry.work.key for entry in each.entered)]
    # Those that need less than their share come first, and leave the rest to the others.
    waiting.sort(key=lambda each: _wanted(each) / each.contender.share)
    for place, entrant in enumerate(waiting):
        share = entrant.contender.share / sum(each.contender.share for each in waiting[place:])
        works = [entry.work for entry in entrant.entered if entry.work.key]
        given = min(share * max(0.0, spare), _wanted(entrant))
        if given < _wanted(entrant):
            count = max(work.least for work in works) + given / sum(work.each for work in works)
            entrant.limit = int(min(float(f"{count:.2g}"), *(work.usual for work in works)))
        spare -= given


def _admit(side: list[Entrant], seconds: float) -> float:
    """Returns the seconds of the shortest runs of those admitted."""
    spent, room = 0.0, _ADMITTED_SHARE * seconds
    for entrant in side:
        most = max(_ALWAYS_AFFORDABLE, room * min(1, 4 / len(entrant.entries)))
        for entry in () if entrant.is_named else entrant.entered:
            if entry.least_seconds > most:
                about = float(f"{entry.least_seconds:.1g}")
                entry.reason = f"A run would take about {about:,g} s, too long for compare.budget."
        least = sum(entry.least_seconds for entry in entrant.entered)
        if spent + least <= room or entrant.is_named or entrant.contender.essential:
            spent += least
            continue
        for entry in entrant.entered:
            entry.reason = NO_ROOM
    return spent


def _wanted(entrant: Entrant) -> float:
    works = [entry.work for entry in entrant.entered if entry.work.key]
    return sum(work.each * (work.usual - work.least) for work in works)
