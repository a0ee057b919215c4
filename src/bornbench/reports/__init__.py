"""Tables and figures from logged runs."""

from bornbench.reports.runs import Run
from bornbench.reports.summary import FIGURES, TABLES, summarise

__all__ = ["FIGURES", "TABLES", "Run", "summarise"]
