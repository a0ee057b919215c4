"""Tables and figures from logged runs."""

from bornbench.reports.frame import load_runs
from bornbench.reports.runs import Run
from bornbench.reports.summary import summarise
from bornbench.reports.views import FIGURES, TABLES

__all__ = ["FIGURES", "TABLES", "Run", "load_runs", "summarise"]
