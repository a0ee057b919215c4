"""The text of `--help`."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from bornbench.harness.config.catalogue import SHIPPED, SWEEPS, catalogue, description

_INTRODUCTION = """\
usage: bornbench compare [OPTIONS] [key=value | key=a,b,c ...]
       bornbench run [OPTIONS] [key=value | key=a,b,c ...]
       bornbench report [--output DIR] [--config-dir DIR] [SWEEP ...]
       bornbench paper mrf|iqp [--output DIR]
       bornbench ui [--port PORT]

`python -m src.run` is the same as `bornbench run`. Results go to mlruns/ in this folder.

Who wins, quantum or classical? `compare` picks the contenders, runs them and says.
  bornbench compare graph=file graph.path=model.bqm                        samplers of your model
  bornbench compare graph=file graph.path=model.bqm sampler.path=reads.json    a device's draws
  bornbench compare graph=dense_glass n=6,8,10 'seed=range(5)' qpu=fez     growth with size
  bornbench compare data=bits_file data.path=bits.csv                      generators of bitstrings
  bornbench compare data=field_file data.path=flow.npy                     models of a flow
  compare.budget=400      CPU seconds for all runs, half to each side
  rival=NAME              the classical method to beat, in place of the best
  compare.classical=a,b   add these samplers or models to that side; or compare.quantum=a,b
  sampler=NAME            enter no other quantum method; or model=NAME

Runs of your own choosing:
  bornbench run experiment=ess graph=barbell n=10 seed=0 sampler=gibbs     one run
  bornbench run -m graph=chain,barbell sampler=gibbs,parallel_tempering    a sweep
  bornbench run -m sweeps=ess seed=0,1                     a named sweep, one axis overridden
  bornbench run -m sweeps=ess hydra/launcher=ray           on a cluster; or submitit_slurm
  bornbench run experiment=exact graph=file graph.path=model.uai           your own model
  bornbench run sampler=parallel_tempering --cfg job       every key of a run, with its value
  bornbench run -m sweeps=tune_rbm search.trials=20        a named search
  bornbench run -m experiment=generative model=rbm 'train.lr=tag(log,interval(1e-3,1))' \\
      model.hidden=16,64 seed=0,1 search.minimize=mmd2_validation          your own search
  bornbench report             one HTML page of the runs, with tables and figures as files
  bornbench report rival=gibbs 'extra_columns=[updates]'   a chosen rival, and another metric
  bornbench paper mrf          every sweep of the MRF paper, and then the report

Options:
  -m, --multirun      run every combination of the listed values
  --config-dir DIR    also look in DIR for configs and for the Python files that they name
  --config-path DIR   the same, but DIR's configs replace the shipped ones of their names
  --config-name NAME  start from NAME.yaml in one of those folders
  --cfg job           check the command and print its configs, without running anything;
                      `hydra` prints Hydra's keys, `all` both, and --resolve fills in their ${...}
  --info [TOPIC]      Hydra's own account: config, defaults, defaults-tree, plugins or searchpath
  -o, --output DIR    where the report goes; outputs/report by default
  hydra.run.dir=DIR   where the summary and figures go; with -m, hydra.sweep.dir=DIR"""

_SEARCH_KEYS = """\
Searches. A key with a range or several values is searched; seed, n, graph and data are averaged.
  search.minimize=METRIC  or search.maximize; several give a Pareto front
  search.trials=40        the study's total; raise it to go on
  search.sampler=tpe      or random
  search.seed=0           of the sampler
  search.parallel=4       trials under way at once; unlike workers, it changes the trials
  search.prune_on=CURVE   stop a trial whose training curve falls behind
  search.test.KEY=a,b     score the winner and the defaults there, such as on fresh seeds"""


def command() -> str:
    """How to call bornbench from this shell, whose environment may not be activated."""
    script = Path(sys.executable).with_name("bornbench")
    if shutil.which("bornbench") or not script.exists():
        return "bornbench"
    return str(script.relative_to(Path.cwd()) if script.is_relative_to(Path.cwd()) else script)


def usage(config_dirs: Sequence[Path], config_path: Path | None) -> str:
    """The help, with every choice that is shipped or in the user's folders."""
    groups = catalogue(config_dirs, config_path)
    sections = [_INTRODUCTION]
    for group in dict.fromkeys(["experiment", SWEEPS, *groups]):
        rows = [f"  {name:<19} {description(file)}" for name, file in groups[group].items()]
        sections.append("\n".join([f"{group}=", *rows]))
    lines = (SHIPPED / "conf" / "config.yaml").read_text(encoding="utf-8").splitlines()
    keys = [line.replace(": ", "=", 1).partition(" # ") for line in lines if line[:1].isalpha()]
    rows = [f"  {key:<20}{text}" for key, _, text in keys if text]
    sections.append("\n".join(["Other keys:", *rows]))
    return "\n\n".join([*sections, _SEARCH_KEYS])
