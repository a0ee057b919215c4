"""The command line."""

import argparse
import gc
import sys
from collections.abc import Sequence
from pathlib import Path

from bornbench.errors import InputError
from bornbench.harness import interrupts
from bornbench.harness.output import say, warn
from bornbench.harness.usage import usage


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "bornbench", "bornbench {run,report,paper,ui} ... (see --help)", add_help=False
    )
    parser.add_argument("command", nargs="?", choices=["run", "report", "paper", "ui"])
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-cd", "--config-dir", action="append", type=Path, default=[])
    parser.add_argument("-c", "--cfg", nargs="?", const="job", choices=["job"])
    parser.add_argument("-p", "--port", type=int, default=5000)
    parser.add_argument("-o", "--output", type=Path)
    options = parser.parse_intermixed_args(arguments)
    try:
        if options.help or not options.command:
            say(usage(options.config_dir))
            return 0
        if options.command == "ui":
            from bornbench.harness.ui import open_ui

            open_ui(options.port)
        with interrupts.heeded():
            from bornbench.harness.config.tables import register_tables

            register_tables(options.config_dir)
            if options.command == "report":
                from bornbench.harness.report import write_report

                return write_report(options.overrides, options.output)
            if options.command == "paper":
                from bornbench.harness.paper import run_paper

                return run_paper(options.overrides, options.output)
            if options.output:
                raise InputError("--output belongs to `report` and `paper`. Runs go to mlruns/.")
            return _run(options)
    except (InputError, OSError) as error:
        warn(f"Error: {error}")
        return 2
    except KeyboardInterrupt:
        warn("Stopped. Finished runs are kept; the same command resumes.")
        return 130


def _run(options: argparse.Namespace) -> int:
    gc.set_threshold(20_000)  # at the usual 700, collections take a fifth of imports and compiling
    from bornbench.harness.config.composer import Grid
    from bornbench.harness.config.plan import make_plan
    from bornbench.harness.sweep import run_sweep

    folders = [folder.resolve() for folder in options.config_dir]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"--config-dir {folder} is not a folder.")
    sys.path.extend(str(folder) for folder in folders)
    # Python's cache misses an edit that keeps a file's size and second; the identity would not.
    sys.dont_write_bytecode |= bool(folders)
    grid = Grid(options.overrides, folders)
    if grid.search:
        from bornbench.harness.search.command import describe, run_search

        if options.cfg:
            say(describe(grid), end="")
            return 0
        return run_search(grid, options.config_dir)
    if grid.swept and not (options.multirun or grid.name):
        raise InputError(f"{grid.swept[0]} has several values. Add -m to sweep over them.")
    plan = make_plan(grid)
    if options.cfg:
        say("---\n".join(f"# {job.name}\n{job.config_yaml()}" for job in plan.jobs), end="")
        return 0
    return run_sweep(plan)
