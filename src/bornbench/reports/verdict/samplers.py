"""Samplers, by their time to a given worst-case ESS."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import fmean, geometric_mean

from bornbench.reports.blocks import Cell
from bornbench.reports.estimates import Estimate, exponentiated
from bornbench.reports.runs import Run
from bornbench.reports.tallies import weakest
from bornbench.reports.verdict import devices
from bornbench.reports.verdict.contest import Contest, Criterion, Doubt
from bornbench.reports.verdict.difference import Difference, quantile
from bornbench.reports.verdict.problems import CLASSICAL, OTHER, QUANTUM, Contender
from bornbench.reports.verdict.timing import (
    MACHINE_NOISE,
    RUN_NOISE,
    Timing,
    ess_error,
    is_independent,
    is_too_short,
    is_wrong,
    steps_per_draw,
    timing,
)
from bornbench.reports.verdict.words import duration, interval, rounded, times

TIME = Criterion("seconds", "time", is_ratio=True)
STEPS = Criterion("steps", "steps", is_ratio=True)
_LEAST_ESS = 50  # under which the checks of draws show too little
_SAFE_LEAD = 100  # over every sampler that ran, which one that did not is not expected to undo
_WIDEST_SPREAD = 2.5  # of a log ratio over instances: a factor of 12 at one standard deviation
# For each seed: a loss, its own standard error, and the one that all seeds share.
Losses = dict[str, tuple[float, float, float]]


class SamplerContest(Contest):
    """CPU seconds against a device's, set-up included."""

    noun = "sampler"
    criterion = TIME

    def __init__(
        self,
        contenders: Sequence[Contender],
        rival: str | None = None,
        held_back: Mapping[str, str] | None = None,
        target_ess: float = 1000,
    ) -> None:
        super().__init__(contenders, rival, held_back)
        self.target_ess = target_ess
        self.timings = {
            each: {
                seed: found
                for seed, run in each.runs.items()
                if (found := timing(run, each.side == QUANTUM, target_ess))
            }
            for each in self.contenders
        }
        # A file is one model under every seed.
        self.repeats = all(
            run.params.get("graph") == "file" for each in contenders for run in each.runs.values()
        )

    def losses(self, contender: Contender) -> Losses:
        return {
            seed: (
                math.log(each.total),
                math.hypot(RUN_NOISE * each.cpu_share, 0 if reused else each.ess_error),
                math.hypot(MACHINE_NOISE * each.cpu_share, each.ess_error if reused else 0),
            )
            for reused in [contender.choice == "file"]
            for seed, each in self.timings[contender].items()
        }

    def compare(self, first: Contender, second: Contender) -> dict[Criterion, Difference]:
        found = self._less(self.losses(first), self.losses(second))
        return {self.criterion: found} if found else {}

    def _less(self, ours: Losses, theirs: Losses) -> Difference | None:
        if not (pairs := [(ours[seed], theirs[seed]) for seed in ours if seed in theirs]):
            return None
        noise, shared = (math.sqrt(fmean(a[k] ** 2 + b[k] ** 2 for a, b in pairs)) for k in (1, 2))
        values = [a[0] - b[0] for a, b in pairs]
        return Difference(values, noise, shared, self.repeats, _WIDEST_SPREAD)

    def level(self, contender: Contender) -> Estimate | None:
        """The geometric mean of its seconds, unless it failed or has none."""
        losses = self.losses(contender)
        found = self._less(losses, dict.fromkeys(losses, (0.0, 0.0, 0.0)))
        return exponentiated(found.estimate()) if found and self.share_passed(contender) else None

    def can_win(self, contender: Contender) -> bool:
        disputed = any(run.disputed for run in contender.runs.values())
        # One instance of several shows nothing of their spread.
        enough = len(self.losses(contender)) >= (1 if self.repeats else min(2, len(self.seeds)))
        return super().can_win(contender) and enough and not disputed

    def must_be_beaten(self, contender: Contender) -> bool:
        """A chain that failed may only have been stopped early, so what it spent must be beaten."""
        runs = contender.runs.values()
        has_figures = self.share_passed(contender) or self.losses(contender)
        return bool(has_figures) and not any(map(is_wrong, runs))

    def veto(self, champion: Contender) -> Doubt | None:
        if (ess := _least_ess(champion)) < _LEAST_ESS:
            return Doubt(
                f"{champion.name} leads, but its {rounded(ess)} effective draws are too few to "
                "show that it samples the model",
                f"To settle it, give it about {self.target_ess:,g} effective draws.",
            )
        for each in self.of_side(OTHER[champion.side]):
            if any(map(is_too_short, each.runs.values())):
                return Doubt(
                    f"{each.name} has too few draws to be judged",
                    f"To settle it, give it about {self.target_ess:,g} effective draws.",
                )
        return super().veto(champion)

    def is_out_of_reach(self, champion: Contender) -> bool:
        gaps = [self.difference(champion, each, TIME) for each in self.challengers(CLASSICAL)]
        ends = [gap.value + gap.margin(self.tail(QUANTUM)) if gap else 0 for gap in gaps]
        return super().is_out_of_reach(champion) or max(ends, default=0) < -math.log(_SAFE_LEAD)

    def typical(self, contender: Contender) -> Timing | None:
        """The geometric mean of its seconds, in the mean proportions."""
        if not (own := list(self.timings[contender].values())):
            return None
        total = geometric_mean(each.total for each in own)
        return Timing(*(total * fmean(each[k] / each.total for each in own) for k in range(3)))

    def columns(self, contender: Contender) -> dict[str, Cell]:
        typical = self.typical(contender) if self.share_passed(contender) else None
        steps = list(filter(None, map(steps_per_draw, contender.runs.values())))
        seconds: Cell = self.level(contender)
        if typical and self.share_passed(contender) < 1:
            seconds = f"over {rounded(typical.total)}"
        return {
            "seconds": seconds,
            "set-up (s)": float(f"{typical.setup:.2g}") if typical else None,
            "steps a draw": float(f"{geometric_mean(steps):.2g}") if steps else None,
        }

    @cached_property
    def per_step(self) -> "StepContest":
        """Among chains, or among all samplers if the quantum side has no chain.

        An independent draw is one step whatever it costs, so both sides have them or neither.
        """
        counted = [each for each in self.contenders if any(map(steps_per_draw, each.runs.values()))]
        chains = list(filter(_is_chain, counted))
        return StepContest(
            chains if any(c.side == QUANTUM for c in chains) else counted, self.rival
        )

    def remarks(self) -> list[str]:
        bests = [each for side in OTHER if (each := self.best(side))]
        found = [self._checks(bests), self._seconds(bests), self._steps()]
        if quantum := self.best(QUANTUM) or next(iter(self.of_side(QUANTUM)), None):
            found += [devices.assumptions(quantum), self._speed_up(), devices.cleaner(quantum)]
            if self.winner == QUANTUM and (ess := _least_ess(quantum)) < self.target_ess:
                found.append(
                    f"The time of {quantum.name} is scaled up from {rounded(ess)} effective draws. "
                    "More might show a bias that these do not."
                )
        return found

    def _checks(self, bests: Sequence[Contender]) -> str:
        words = {
            "verified": "verified against the exact answer",
            "unverified": "unverified: it passed the checks that need no exact answer, and may "
            "still be wrong",
            "disputed": "disputed: another run disagrees with it, so it cannot win",
        }
        states = {each.name: weakest(each.runs.values()) for each in bests}
        if len(states) == 2 and set(states.values()) == {"verified"}:
            return f"Both are {words['verified']}."
        return " ".join(f"The sampler {name} is {words[each]}." for name, each in states.items())

    def _seconds(self, bests: Sequence[Contender]) -> str:
        clauses = []
        for each in bests:
            if found := self.typical(each):
                parts = (found.device, "of the device"), (found.cpu, "of this machine's CPU")
                spent = " and ".join(f"{duration(time)} {where}" for time, where in parts if time)
                setup = f" ({duration(found.setup)} is set-up)" if found.setup else ""
                over = "over " if self.share_passed(each) < 1 else ""
                clauses.append(f"{each.name} takes {over}{spent}{setup}")
        draws = f"For {self.target_ess:,g} effective draws"
        return f"{draws}, {'; '.join(clauses)}." if clauses else ""

    def _steps(self) -> str:
        contest = self.per_step
        quantum, classical = contest.best(QUANTUM), contest.best(CLASSICAL)
        if not (quantum and classical and (lead := contest.lead)):
            return ""
        ahead, word = (CLASSICAL, "more") if lead.value >= 0 else (QUANTUM, "fewer")
        lead = lead.seen_by(ahead)
        close = ": too close to call" if lead.low <= 0 else ""
        kind = "chains" if all(map(_is_chain, contest.contenders)) else "samplers"
        best = f", which needs fewest of the classical {kind}"
        return (
            f"Counting steps and not seconds, {quantum.name} needs {times(lead.value)} times "
            f"{word}{interval(lead.low, lead.high, times)} than {classical.name}"
            f"{'' if contest.is_against_rival else best}{close}."
        )

    def _speed_up(self) -> str:
        quantum, classical = self.best(QUANTUM), self.best(CLASSICAL)
        if not (quantum and classical and self.lead and self.lead.value > 0):
            return ""
        if not ((own := self.typical(quantum)) and own.device):
            return ""
        if (room := own.total / math.exp(self.lead.value) - own.cpu) <= 0:
            return (
                f"No faster device would close the gap: the classical set-up of {quantum.name} "
                f"alone takes longer than {classical.name} does."
            )
        factor = times(math.log(own.device / room))
        return f"To draw level at this size, the device would have to be {factor} times faster."

    def remedy(self, first: Contender, second: Contender) -> str:
        if not self.differences(first, second):
            return missing_time(second if self.losses(first) else first)
        if self.share_passed(second) < 1:
            return (
                f"The sampler {second.name} failed its checks before it had used clearly more time "
                f"than {first.name} needs. Give it more, with sampler.target_ess and "
                "sampler.max_updates."
            )
        return (
            self.more_seeds(first, second)
            or self._more_draws(first, second)
            or "The gap is too small for timings on one machine to show: take it as a tie."
        )

    def _more_draws(self, first: Contender, second: Contender) -> str:
        """Where a file's ESS is in the way, which seeds do not change."""
        gap = self.differences(first, second)[TIME]
        errors = [t.ess_error for c in (first, second) for t in self.timings[c].values()]
        clock = MACHINE_NOISE**2 + RUN_NOISE**2 / 10
        room = (gap.value / quantile(self.tail(first.side))) ** 2 - clock
        if gap.value >= 0 or room <= 0:
            return ""
        factor = rounded(max(2, 2 * max(errors) ** 2 / room))
        return f"If the gap holds, {factor} times as many draws and 10 seeds would settle it."


class StepContest(SamplerContest):
    """The same, by steps for each effective draw."""

    criterion = STEPS

    def losses(self, contender: Contender) -> Losses:
        return {
            seed: (math.log(steps), ess_error(run), 0.0)
            for seed, run in contender.runs.items()
            if (steps := steps_per_draw(run))
        }


def _is_chain(contender: Contender) -> bool:
    return contender.choice != "circuit" and not any(map(is_independent, contender.runs.values()))


def _least_ess(contender: Contender) -> float:
    runs = filter(lambda run: run.is_ranked, contender.runs.values())
    return min((run.metrics.get("ess_worst", math.inf) for run in runs), default=math.inf)


def missing_time(contender: Contender) -> str:
    """Why a sampler that passed cannot be compared, and what to do."""
    runs: list[Run] = list(contender.runs.values())
    if contender.choice == "file" and any(run.metrics.get("sampling_seconds") for run in runs):
        return f"{contender.name} holds probabilities, which have no rate. Give the shots."
    if contender.choice == "file":
        return f"Give the time that the draws of {contender.name} took, as sampler.seconds."
    if any(run.simulated and "device_seconds" not in run.metrics for run in runs):
        return f"The circuits of {contender.name} have no time on this device. Try qpu=ideal."
    return f"The sampler {contender.name} has no timings here on these seeds. Add force=true."
