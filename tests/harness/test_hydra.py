"""Hydra's options and keys do what its users expect, and a file is checked as a command is."""

import os
import shlex
import shutil
import sys
from datetime import datetime
from pathlib import Path

import pytest
import yaml
from hydra import compose, initialize_config_dir

from bornbench.harness.cli import main
from bornbench.harness.config.catalogue import SHIPPED
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.overrides import flattened
from bornbench.harness.config.plan import make_plan
from bornbench.harness.search.problem import SearchProblem
from searches import add_bowl

NOTEBOOK = """
from dataclasses import dataclass

@dataclass
class Notebook:
    out_dir: str = ""
    label: str = ""
    day: str = ""
    width: int = 1
    sizes: dict[str, int] | None = None
"""


@pytest.fixture
def run(project, monkeypatch, capsys):
    """Runs a command in this process, and returns what it printed."""
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr(sys, "path", [*sys.path, str(project.folder)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    project.write("notebook_part.py", NOTEBOOK)
    project.write("experiment/notebook.yaml", "_target_: notebook_part.Notebook")

    def command(words, status=0):
        returned = main(["run", *shlex.split(words)])
        printed = capsys.readouterr()
        assert returned == status, printed.err
        return printed.err if status else printed.out

    return command


@pytest.fixture
def configs(run):
    return lambda words: [flattened(each) for each in yaml.safe_load_all(run(f"--cfg job {words}"))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sede: 5\nhydra: {sweeper: {param: {n: '6,8'}}}", "Did you mean hydra.sweeper.params?"),
        ("sede: 5", "Unknown key 'sede'. Did you mean seed?"),
        ("sampelr: {draws: 5}", "Did you mean sampler?"),
        ("default: [{override /graph: grid}]", "Did you mean defaults?"),
        ("serach: {trials: 5}", "Did you mean search?"),
        ("launcher: ray", "Unknown key 'launcher'"),
        ("5: 6", "Unknown key '5'"),
        ("graph: grid\nn: 9", "'- override /graph: grid'"),
        ("graph: [grid, chain]", "does not choose the graph"),
        ("model: rbm", "'model: rbm' under hydra.sweeper.params"),
        ("experiment: null", "does not choose"),
        ("sweeps: ess", "'- /sweeps/ess'"),
        ("graph: {family: grid}", "set by the choice"),
        ("sampler: {chians: 2}", "Did you mean sampler.chains?"),
        ("model: {nothing: 2}", "Unknown key 'model.nothing'"),
        ("ansatz: {depth: deep}", "valid integer"),
        ("train: {stpes: 3}", "has the key train.stpes"),
        ("train: 3", "holds several keys"),
        ("tables: {a: 1}", "plain value"),
        ("train: [1]", "holds several keys"),
        ("hydra: {searchpath: [x]}", "Unknown key 'hydra.searchpath'"),
        ("chi: {bond: 3}", "plain value"),
        ("sampler.draws: 3", "write 'sampler: {draws: ...}'"),
        ("hydra.run.dir: x", "write 'hydra: {run: {dir: ...}}'"),
        ("n: 6,8", "n=6,8 is not valid"),
        ("n: 6\nn: 8", "duplicate key"),
        ("tables: [nothing]", "Unknown table"),
        ("cases: 5", "Write cases as lists"),
        ("cases: [[sede=1]]", "Did you mean seed?"),
        ("cases: [[sweeps=ess]]", "no axis or case"),
        ("hydra: 5", "hydra"),
        ("hydra: {sweper: {params: {n: 6}}}", "Did you mean hydra.sweeper.params?"),
        ("hydra: {params: {n: 6}}", "Unknown key 'hydra.params"),
        ("hydra: {sweeper: optuna}", "search.minimize"),
        ("hydra: {sweeper: {n_trials: 5}}", "search.trials=N"),
        ("hydra: {sweeper: {params: n=6}}", "'key: value'"),
        ("hydra: {sweeper: {params: {sede: 1}}}", "Did you mean seed?"),
        ("hydra: {sweeper: {params: {graph: grdi}}}", "Did you mean grid?"),
        ("hydra: {run: {dri: x}}", "Did you mean hydra.run.dir?"),
        ("hydra: {run: {dir: [x]}}", "should be a name"),
        ("hydra: {job: 5}", "hydra"),
        ("hydra: {job: {chdir: true}}", "not supported"),
        ("hydra: {launcher: ray}", "override /hydra/launcher"),
        ("hydra: {launcher: {partition: a}}", "no launcher"),
        ("defaults: [{override /hydra/launcher: slurm}]", "submitit_slurm"),
        ("defaults: [{override /hydra/sweeper: optuna}]", "search.minimize"),
        ("defaults: [{override /graph: grdi}]", "graph/grdi"),
        ("defaults: [{graph: grid}]", "'- override /graph: grid'"),
        ("defaults: grid", "Cannot compose"),
        ("search: 5", "'key: value'"),
        ("search: {trails: 5, maximize: ess, space: {sampler.thin: '1,2'}}", "search.trials?"),
        ("search: {maximize: ess, space: {sampler.thin: '1,2'}}\nsede: 1", "Did you mean seed?"),
        ("- n: 5", "must hold"),
    ],
)
def test_a_bad_sweep_file_is_refused(project, run, text, message):
    project.write("sweeps/bad.yaml", f"# @package _global_\n{text}")
    # Half are named by their path, and half by their name.
    naming = "sweeps=sweeps/bad.yaml" if len(text) % 2 else "--config-dir . sweeps=bad"
    assert message in run(f"-m {naming}", status=2)
    assert not Path("mlruns").exists()


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ("sede: 1", "", "Did you mean seed?"),
        ("defaults: [config, _self_]\ngraph: grid", "", "does not choose the graph"),
        ("defaults: [{graph: grid}]", "", "has no experiment"),
        ("hydra: {sweeper: {params: {n: '4,5'}}}", "", "Add -m"),
        ("n: 4", "--config-name mien", "Did you mean mine?"),
        ("n: 4", "hydra.run.dri=x", "Did you mean hydra.run.dir?"),
        ("n: 4", "hydra.run.dir=mine.yaml/x", "mine.yaml is a file"),
        ("n: 4", "-m hydra.sweep.dir=a,b", "one value"),
        ("n: 4", "hydra.run.dir=${nowhere}", "Cannot resolve hydra.run.dir"),
        ("n: 4", "hydra.run.dir=${hydra:nowhere}", "Cannot resolve hydra.run.dir"),
        ("n: 4", "hydra/job_logging=none", "Unknown key"),
        ("n: 4", "hydra.run.dir=out/${sampler}", "runtime.choices"),
        ("n: 4", "search=5", "search.KEY=VALUE"),
        ("n: 4", "--resolve", "Add --cfg"),
        ("n: ${seed}", "seed=${n}", "Cannot resolve"),
    ],
)
def test_a_bad_primary_config_or_option_is_refused(project, run, text, words, message):
    project.write("mine.yaml", text)
    assert message in run(f"--config-dir . --config-name mine {words}", status=2)


def test_a_file_may_have_keys_of_its_own_that_a_part_or_a_formula_uses(project, configs):
    project.write(
        "a.yaml", "width: 3\nbase: {size: 7, spare: 1}\nexperiment: {sizes: {a: '${base.size}'}}"
    )
    (config,) = configs("--config-dir . sweeps=a.yaml experiment=notebook")
    assert (config["width"], config["experiment.sizes.a"]) == (3, 7)


def test_a_files_key_applies_to_the_choices_that_have_it(project, configs):
    project.write("a.yaml", "sampler: {thin: 3}")
    gibbs, exact = configs("sweeps=a.yaml sampler=gibbs,inverse_cdf")
    assert (gibbs["sampler.thin"], exact.get("sampler.thin")) == (3, None)


@pytest.mark.parametrize(
    "defaults",
    [
        "[config, _self_, {override graph: chain}]",
        "[{override graph: chain}]",
        "[{graph: chain}, {sampler: gibbs}, {experiment: ess}]",
    ],
)
@pytest.mark.parametrize("flag", ["--config-dir", "--config-path"])
def test_a_primary_config_of_the_users_stands_for_its_overrides(project, configs, defaults, flag):
    project.write("mine/small.yaml", f"defaults: {defaults}\nn: 5\nsampler: {{draws: 70}}")
    for more in "seed=2", "-m sampler=inverse_cdf,gibbs", "sweeps=hardness":
        graph = "" if "sweeps" in more else "graph=chain n=5"
        expected = configs(f"{graph} sampler.draws=70 {more}")
        assert configs(f"{flag} mine --config-name small {more}") == expected


def test_config_path_replaces_shipped_files_and_adds_groups(project, configs):
    shutil.copytree(SHIPPED / "conf", "conf")
    with Path("conf/sampler/gibbs.yaml").open("a") as file:
        file.write("draws: ${size.draws}\n")
    primary = Path("conf/config.yaml")
    primary.write_text(primary.read_text().replace("defaults:\n", "defaults:\n  - size: small\n"))
    project.write("conf/size/small.yaml", "draws: 11")
    project.write("conf/size/large.yaml", "draws: 99")
    found = configs("-m --config-path conf size=small,large")
    assert [each["sampler.draws"] for each in found] == [11, 99]


def test_composing_leaves_hydra_as_it_was():
    Grid(["sweeps=ess", "hydra/launcher=joblib"])
    with initialize_config_dir(str(SHIPPED / "conf"), version_base=None):
        node = compose("config", return_hydra_config=True).hydra
    assert node.launcher["_target_"].endswith("BasicLauncher")
    assert node.run.dir.startswith("outputs/")


@pytest.mark.parametrize(
    "command",
    ["sampler=vqc", "experiment=generative model=rbm", "experiment=turbulence model=anchor_mean"],
)
def test_every_key_that_cfg_prints_can_be_interpolated(configs, command):
    (printed,) = configs(command)
    copies = ",".join(f"k{i}:${{{key}}}" for i, key in enumerate(printed))
    (cell,) = Grid([*command.split(), f"+copies={{{copies}}}"])
    assert list(cell.config["copies"].values()) == list(printed.values())


def test_a_formula_gives_the_run_that_its_value_gives(configs):
    (plain,) = configs("")
    draws = plain["sampler.draws"]
    expected = make_plan(Grid([f"sampler.burn_in={draws}"])).jobs[0].identity
    for formula in "${sampler.draws}", "${.draws}", "${oc.select:sampler.draws,5}":
        assert make_plan(Grid([f"sampler.burn_in={formula}"])).jobs[0].identity == expected
    gibbs, _ = configs("-m sampler=gibbs,inverse_cdf sampler.burn_in=${sampler.thin}")
    assert gibbs["sampler.burn_in"] == plain["sampler.thin"]


def test_hydras_own_keys_can_be_printed_and_interpolated(run):
    name = "${hydra.job.name}-${hydra:runtime.choices.sampler}-${sampler.thin}-${now:%Y}"
    words = f"n=5 hydra.job.name=a 'hydra.run.dir={name}/${{hydra.job.override_dirname}}'"
    assert yaml.safe_load(run(f"{words} --cfg hydra"))["hydra"]["run"]["dir"].startswith(name)
    both = yaml.safe_load(run(f"{words} --cfg all --resolve"))
    assert both.pop("hydra")["run"]["dir"] == f"a-gibbs-1-{datetime.now().year}/n=5"
    assert both == yaml.safe_load(run("n=5 --cfg job --resolve"))


def test_a_launchers_settings_are_interpolated():
    grid = Grid(["hydra/launcher=joblib", "hydra.launcher.n_jobs=${n}"])
    assert grid.launcher.given == {"n_jobs": 10}


def test_threads_are_limited_before_a_formula_loads_the_parts(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    Grid(["n=3", "threads=${n}"])
    assert os.environ["OMP_NUM_THREADS"] == "3"


def test_the_time_in_a_folder_or_a_name_is_no_part_of_an_identity(project, run):
    def jobs(*overrides):
        return make_plan(Grid(["experiment=notebook", *overrides], [project.folder])).jobs

    dated = "hydra.run.dir=${now:%f}", "experiment.out_dir=${hydra:runtime.output_dir}/x"
    named = "experiment.label=run-${now:%f}"
    (first,), (second,) = jobs(*dated, named), jobs(*dated, named)
    assert first.params != second.params
    assert first.identity == second.identity != jobs(*dated)[0].identity
    assert len({job.params["experiment.label"] for job in jobs(named, "experiment.width=1,2")}) == 1
    for setting in "experiment.day=${now:%f}", "experiment.width=${now:%f}":
        assert jobs(setting)[0].identity != jobs(setting)[0].identity


def test_a_search_keeps_its_study_under_a_dated_folder_and_reads_formulas(project, run):
    add_bowl(project)
    words = ["sweeps=tune_bowl", "hydra.sweep.dir=${now:%f}", "search.startup=${search.parallel}"]
    first, second = (SearchProblem(Grid(words, [project.folder])) for _ in range(2))
    assert (first.study, first.settings.startup) == (second.study, 4)


@pytest.mark.parametrize(
    ("words", "multirun", "folder", "idle"),
    [
        ("hydra.run.dir=a hydra.sweep.dir=b", False, "a", ["hydra.sweep.dir"]),
        ("hydra.run.dir=a hydra.sweep.dir=b", True, "b", ["hydra.run.dir"]),
        ("hydra.sweep.dir=b hydra.mode=MULTIRUN", False, "b", []),
        ("sweeps=hardness hydra.sweep.dir=b", False, "b", []),
        ("sweeps=hardness hydra.run.dir=a", False, "a", []),
    ],
)
def test_the_mode_chooses_the_folder(words, multirun, folder, idle):
    plan = make_plan(Grid(words.split(), multirun=multirun))
    assert (plan.folder, plan.idle_keys) == (Path(folder), idle)


def test_the_summary_goes_to_the_chosen_folder_and_the_runs_are_reused(project):
    project.write("here/notes.txt", "mine")
    words = project.add_probe()[1:]
    probe = project.folder / "probe.py"
    probe.write_text(probe.read_text().replace('"note.txt": "hello"', '"plot.png": b"pixels"'))
    project.run(*words, "hydra.run.dir=here")
    output = project.run("-m", *words, "seed=0,1", "hydra.sweep.dir=there/${now:%H-%M-%S}")
    assert "1 finished, 0 failed, 1 skipped" in output
    names = {file.name for file in project.folder.glob("here/*")}
    assert names == {"notes.txt", "summary.txt", "plot.png"}
    (summary,) = project.folder.glob("there/*/summary.txt")
    assert summary.read_text() in output
    assert not (project.folder / "outputs" / "probe").exists()


@pytest.mark.system
def test_a_search_writes_its_files_to_the_chosen_folder(project):
    output = project.run(*add_bowl(project), "search.trials=2", "hydra.sweep.dir=here")
    assert "sweeps=here/best.yaml" in output
    assert (project.folder / "here" / "history.png").exists()
    assert not (project.folder / "outputs" / "tune_bowl").exists()


def test_info_is_hydras_own(project):
    output = project.run("--info", "config", "graph=chain", "sampler.draws=77")
    assert all(text in output for text in ["Defaults Tree", "graph/chain", "draws: 77"])


@pytest.mark.parametrize("flag", ["--config-dir", "--config-path"])
def test_a_missing_folder_is_named_with_its_own_flag(flag, tmp_path, capsys):
    assert main(["run", flag, str(tmp_path / "absent")]) == 2
    assert f"{flag} {tmp_path / 'absent'} is not a folder" in capsys.readouterr().err
