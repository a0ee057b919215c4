"""Who wins, quantum or classical: a pure function of runs."""

from bornbench.reports.verdict.decision import decide
from bornbench.reports.verdict.problems import has_both_sides, side_of, split_problems
from bornbench.reports.verdict.result import Verdict

__all__ = ["Verdict", "decide", "has_both_sides", "side_of", "split_problems"]
