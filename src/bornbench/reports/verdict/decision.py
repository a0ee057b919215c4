"""From the runs of one problem to its verdict."""

from collections.abc import Mapping, Sequence

from bornbench.reports.blocks import ReportTable
from bornbench.reports.runs import Run, ranked
from bornbench.reports.verdict.problems import CLASSICAL, QUANTUM, choice_of, side_of
from bornbench.reports.verdict.result import Verdict


def decide(
    runs: Sequence[Run],
    *,
    sides: Mapping[str, str] | None = None,
    left_out: Mapping[str, str] | None = None,
    rival: str | None = None,
    target_ess: float = 1000,
) -> Verdict:
    """Compare the best quantum method with the best classical one.

    Args:
        runs: Of one problem, as `split_problems` gives them. Failed and errored runs belong here.
        sides: classical, quantum or control by choice, such as {"my_sampler": "quantum"}.
        left_out: Why each contender that has no runs was not run, by its name.
        rival: The classical choice to compare with, in place of the best.
        target_ess: Samplers are timed to this many effective draws.
    """
    passed = {side_of(run, sides): choice_of(run) for run in ranked(runs)}
    table = ReportTable(
        "Ranking", [{"method": name, "side": side} for side, name in passed.items()]
    )
    return Verdict(
        "undecided",
        rival or passed.get(CLASSICAL),
        passed.get(QUANTUM),
        "Undecided: the quantum and classical methods have not been compared.",
        [f"{name} was left out: {reason}" for name, reason in (left_out or {}).items()],
        evidence={"target_ess": target_ess},
        blocks={"tables/verdict": table},
    )
