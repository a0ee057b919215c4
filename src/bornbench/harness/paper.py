"""`bornbench paper`: every sweep of one paper, and then the report."""

import time
from collections.abc import Sequence
from pathlib import Path

from bornbench.errors import InputError, unknown
from bornbench.harness import interrupts
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.overrides import key_of
from bornbench.harness.config.plan import OPTION_KEYS, make_plan
from bornbench.harness.output import say, warn
from bornbench.harness.report import DEFAULT_FOLDER, require_folder, write_report
from bornbench.harness.sweep import run_sweep
from bornbench.reports.papers import PAPERS

_HOW_TO_RUN = (set(OPTION_KEYS) | {"device"}) - {
    "tables",
    "figures",
    "optional_keys",
    "exclusive_keys",
    "extra_columns",
    "rival",
}


def run_paper(arguments: Sequence[str], folder: Path | None = None) -> int:
    """Returns the exit status: 1 if a job or a sweep failed, and the report shows the rest."""
    if not arguments:
        raise InputError(f"Name a paper: {' or '.join(PAPERS)}.")
    name, *overrides = arguments
    if name not in PAPERS:
        raise unknown("paper", name, PAPERS)
    for key in map(key_of, overrides):
        if key not in _HOW_TO_RUN and not key.startswith(("hydra/launcher", "hydra.launcher")):
            raise InputError(
                f"{key} would change the paper's sweeps. Only {', '.join(sorted(_HOW_TO_RUN))} and "
                "a launcher may be set here; for anything else use `bornbench run -m sweeps=...`."
            )
    require_folder(folder or DEFAULT_FOLDER)
    paper, began, failed = PAPERS[name], time.perf_counter(), []
    make_plan(Grid([f"sweeps={paper.parts[-1].sweep}", *overrides]))  # a bad value stops it here
    say(
        f"{paper.title}: {len(paper.parts)} sweeps, about {paper.duration} on two cores. Ctrl-C "
        "stops it, and the same command goes on from there."
    )
    for number, part in enumerate(paper.parts, 1):
        say(f"\n[{number}/{len(paper.parts)}] sweeps={part.sweep}\n")
        if not _succeeds([f"sweeps={part.sweep}", *overrides]):
            failed.append(part.sweep)
    say("")
    write_report(folder=folder)
    say(f"In all, {time.perf_counter() - began:.0f} s.")
    if failed:
        warn(f"Not every run finished in: {', '.join(failed)}. The same command tries them again.")
    return 1 if failed else 0


def _succeeds(overrides: Sequence[str]) -> bool:
    try:
        return run_sweep(make_plan(Grid(overrides))) == 0
    except Exception as error:
        interrupts.check()
        warn(f"Error: {error if isinstance(error, InputError) else repr(error)}")
        return False
