"""Tables and figures from logged runs."""

from bornbench.reports.runs import Run
from bornbench.reports.summary import TABLES, summarise

__all__ = ["TABLES", "Run", "summarise"]
