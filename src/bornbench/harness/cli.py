"""The command line."""

import argparse
import gc
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from bornbench.errors import InputError
from bornbench.harness import interrupts
from bornbench.harness.output import say, warn
from bornbench.harness.usage import usage

if TYPE_CHECKING:
    from bornbench.harness.config.composer import Grid

_INFO = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
_ONLY_FOR_RUN = ("config_name", "config_path", "cfg", "resolve", "info")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command that these words give, by default `sys.argv`. Returns the exit status."""
    options = _parser().parse_intermixed_args(arguments)
    try:
        if options.help or not options.command:
            say(usage(options.config_dir, options.config_path))
            return 0
        for name in _ONLY_FOR_RUN if options.command not in ("run", "compare") else ():
            if getattr(options, name):
                raise InputError(f"--{name.replace('_', '-')} belongs to `run` and `compare`.")
        if options.command == "ui":
            from bornbench.harness.ui import open_ui

            open_ui(options.port)
        for flag, folder in _folders(options):
            if not folder.is_dir():
                raise InputError(f"{flag} {folder} is not a folder.")
        with interrupts.heeded():
            from bornbench.harness.config.tables import register_tables

            register_tables([folder for _, folder in _folders(options)])
            if options.command == "report":
                from bornbench.harness.report import write_report

                return write_report(options.overrides, options.output)
            if options.command == "paper":
                from bornbench.harness.paper import run_paper

                return run_paper(options.overrides, options.output)
            if options.output:
                raise InputError(
                    "--output belongs to `report` and `paper`. Runs go to mlruns/, and their "
                    "summary to hydra.run.dir=DIR, or with -m to hydra.sweep.dir=DIR."
                )
            return _run(options)
    except (InputError, OSError) as error:
        warn(f"Error: {error}")
        return 2
    except KeyboardInterrupt:
        warn("Stopped. Finished runs are kept; the same command resumes.")
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "bornbench", "bornbench {compare,run,report,paper,ui} ... (see --help)", add_help=False
    )
    parser.add_argument("command", nargs="?", choices=["compare", "run", "report", "paper", "ui"])
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-cd", "--config-dir", action="append", type=Path, default=[])
    parser.add_argument("-cp", "--config-path", type=Path)
    parser.add_argument("-cn", "--config-name")
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument("-c", "--cfg", nargs="?", const="job", choices=["job", "hydra", "all"])
    shown.add_argument("-i", "--info", nargs="?", const="all", choices=_INFO)
    parser.add_argument("--resolve", action="store_true")
    parser.add_argument("-p", "--port", type=int, default=5000)
    parser.add_argument("-o", "--output", type=Path)
    return parser


def _folders(options: argparse.Namespace) -> list[tuple[str, Path]]:
    flags = [("--config-path", options.config_path)] if options.config_path else []
    return flags + [("--config-dir", folder) for folder in options.config_dir]


def _run(options: argparse.Namespace) -> int:
    gc.set_threshold(20_000)  # at the usual 700, collections take a fifth of imports and compiling
    from bornbench.harness.config.composer import Grid
    from bornbench.harness.config.plan import make_plan

    if options.resolve and not options.cfg:
        raise InputError("--resolve goes with --cfg. Add --cfg job, hydra or all.")
    flags = _folders(options)
    sys.path.extend(str(folder.resolve()) for _, folder in flags)
    # Python's cache misses an edit that keeps a file's size and second; the identity would not.
    sys.dont_write_bytecode |= bool(flags)
    grid_of = partial(
        Grid,
        config_dirs=[folder.resolve() for folder in options.config_dir],
        config_name=options.config_name,
        config_path=options.config_path and options.config_path.resolve(),
        multirun=options.multirun,
    )
    if options.command == "compare":
        return _compare(options, grid_of)
    grid = grid_of(options.overrides)
    if grid.swept and not grid.multirun:
        raise InputError(f"{grid.swept[0]} has several values. Add -m to sweep over them.")
    if options.info:
        grid.show_info(options.info)
        return 0
    if options.cfg:
        return _show_configs(grid, _jobs(grid), options)
    if grid.search:
        from bornbench.harness.search.command import run_search

        return run_search(grid, [str(word) for pair in flags for word in pair])
    from bornbench.harness.sweep import run_sweep

    return run_sweep(make_plan(grid))


def _compare(options: argparse.Namespace, grid_of: Callable[..., "Grid"]) -> int:
    from bornbench.harness.compare.command import Comparison

    comparison = Comparison(options.overrides, grid_of)
    if options.info:
        comparison.grid.show_info(options.info)
        return 0
    if options.cfg:
        return _show_configs(comparison.grid, comparison.described(), options)
    return comparison.run()


def _jobs(grid: "Grid") -> str:
    """A run's config is always resolved, since it has been checked."""
    from bornbench.harness.config.plan import make_plan

    if grid.search:
        from bornbench.harness.search.command import describe

        return describe(grid)
    return "---\n".join(f"# {job.name}\n{job.config_yaml()}" for job in make_plan(grid).jobs)


def _show_configs(grid: "Grid", jobs: str, options: argparse.Namespace) -> int:
    from omegaconf import OmegaConf

    if options.cfg != "job":
        say(OmegaConf.to_yaml({"hydra": grid.hydra_config(options.resolve)}), end="")
    if options.cfg != "hydra":
        say(jobs, end="")
    return 0
