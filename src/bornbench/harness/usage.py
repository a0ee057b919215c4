"""The text of `--help`."""

from collections.abc import Sequence
from pathlib import Path

from bornbench.harness.catalogue import SHIPPED, SWEEPS, catalogue, description

_INTRODUCTION = """\
usage: bornbench run [-m] [--config-dir DIR] [--cfg job] [key=value | key=a,b,c ...]
       bornbench ui [--port PORT]

`python -m src.run` is the same as `bornbench run`. Results go to mlruns/ in this folder.

Examples:
  bornbench run experiment=ess graph=barbell n=10 seed=0 sampler=gibbs     one run
  bornbench run -m graph=chain,barbell sampler=gibbs,parallel_tempering    a sweep
  bornbench run -m sweeps=ess seed=0,1                     a named sweep, one axis overridden
  bornbench run -m sweeps=ess hydra/launcher=ray           on a cluster; or submitit_slurm
  bornbench run experiment=exact graph=file graph.path=model.uai           your own model
  bornbench run sampler=parallel_tempering --cfg job       every key of a run, with its value

Options:
  -m, --multirun    run every combination of the listed values
  --config-dir DIR  also look in DIR for configs and for the Python files that they name
  --cfg job         check the command and print its configs, without running anything"""


def usage(config_dirs: Sequence[Path]) -> str:
    groups = catalogue(config_dirs)
    sections = [_INTRODUCTION]
    for group in dict.fromkeys(["experiment", SWEEPS, *groups]):
        rows = [f"  {name:<19} {description(file)}" for name, file in groups[group].items()]
        sections.append("\n".join([f"{group}=", *rows]))
    lines = (SHIPPED / "conf" / "config.yaml").read_text(encoding="utf-8").splitlines()
    keys = [line.replace(": ", "=", 1).partition(" # ") for line in lines if " # " in line]
    sections.append("\n".join(["Other keys:", *(f"  {key:<20}{text}" for key, _, text in keys)]))
    return "\n\n".join(sections)
