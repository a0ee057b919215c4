"""Tables and figures from logged runs."""

from bornbench.reports.blocks import ReportTable
from bornbench.reports.estimates import mean
from bornbench.reports.frame import load_runs
from bornbench.reports.paired import paired_gap
from bornbench.reports.runs import Run, grouped
from bornbench.reports.summary import summarise
from bornbench.reports.tallies import tally
from bornbench.reports.views import FIGURES, TABLES

__all__ = [
    "FIGURES",
    "TABLES",
    "ReportTable",
    "Run",
    "grouped",
    "load_runs",
    "mean",
    "paired_gap",
    "summarise",
    "tally",
]
