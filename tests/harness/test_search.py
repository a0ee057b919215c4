"""How a search is read, and what it proposes, prunes and reports."""

import csv
import io
import shutil
import sys
from pathlib import Path

import numpy as np
import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from scipy import stats

from bornbench.errors import InputError
from bornbench.harness.cli import main
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.plan import make_plan
from bornbench.harness.execution.job import Pruned
from bornbench.harness.search.best import best_yaml
from bornbench.harness.search.importance import importances
from bornbench.harness.search.journal import Trial
from bornbench.harness.search.proposer import Proposer
from bornbench.harness.search.pruning import RUNGS, Pruner, thresholds
from bornbench.reports import Run
from bornbench.reports.search import Study, TrialRow, summary, trials_csv
from search_driver import BOWL, PINNED, Killed, Workers, configs, plain, problem, search

__all__ = ["configs", "problem"]  # fixtures


def test_trials_do_not_depend_on_workers_kills_or_extension(problem):
    whole = problem(BOWL)
    workers = Workers()
    expected = search(whole, workers)
    assert {trial.state for trial in expected} == {"complete", "pruned"}
    assert len(workers.ran) < 2 * 24  # a pruned run has saved its trial's other run
    assert {job.params["experiment.score_test"] for job in workers.ran} == {"false"}
    assert plain(search(problem(f"{BOWL} force=true"), Workers(1), 8)) == plain(expected)

    (journal,) = Path("mlruns").rglob("*.journal")
    journal.unlink()
    workers = Workers(2, lifetime=7)
    for stage in problem(f"{BOWL} search.trials=13"), whole:
        while True:
            try:
                trials = search(stage, workers, 3)
                break
            except Killed:
                with journal.open("r+b") as file:
                    file.truncate(journal.stat().st_size - 5)
        assert len(trials) == stage.settings.trials
    assert plain(trials) == plain(expected)
    ran = len(workers.ran)
    assert plain(search(problem(f"{BOWL} search.trials=5"), workers)) == plain(expected[:5])
    assert len(workers.ran) == ran


def test_a_journal_of_the_second_release_opens_and_goes_on(problem):
    found = problem(f"{BOWL} seed=0 search.trials=14")
    found.study = "2fd93a3d1e463639"  # its name holds the hash of that release's code
    file = Path("mlruns", "studies", "v1", found.name, f"{found.study}.journal")
    file.parent.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("released") / "study.journal", file)

    def stored():
        storage = JournalStorage(JournalFileBackend(str(file)))
        trials = optuna.load_study(study_name=found.study, storage=storage).trials
        return [(t.params, t.state.name.lower(), t.values or []) for t in trials]

    before, workers = stored(), Workers()
    after = [each[:3] for each in plain(search(found, workers))]
    assert (len(before), len(workers.ran)) == (12, 2)
    assert after[:12] == before
    assert after == stored()


def test_a_trial_is_the_mean_of_its_instances_and_the_defaults_come_first(problem):
    (first,) = search(problem(f"{BOWL} search.trials=1 seed=0,1,5"))
    assert first.params == {"experiment.x": 0.0, "experiment.y": 1.0, "experiment.steps": 20}
    assert first.values == pytest.approx([0.7**2 + 0.4 + 0.02])


def test_tpe_closes_in_where_random_search_does_not(problem):
    def late_loss(sampler):
        command = f"{BOWL} seed=0 search.prune_on=null search.trials=40 search.sampler={sampler}"
        return np.median([trial.values[0] for trial in search(problem(command))[20:]])

    assert late_loss("tpe") < late_loss("random") / 2


def test_maximizing_mirrors_minimizing(problem):
    down = search(problem(f"{BOWL} seed=0"))
    mirror = "search.maximize=gain search.prune_on=rising search.prune_direction=maximize"
    up = search(problem(f"{BOWL} seed=0 {mirror}"))
    assert [(t.params, t.state) for t in up] == [(t.params, t.state) for t in down]


def test_a_small_space_is_tried_once_and_bad_points_fail_alone(problem):
    modes = "ok,raise,lost,nan_curve,silent,refuse"
    trials = search(problem(f"{PINNED} 'experiment.x=range(0.1,0.35,0.1)' experiment.mode={modes}"))
    assert trials.pop(0).params == {}  # the defaults
    assert len({str(trial.params) for trial in trials}) == len(trials) == 18
    reasons = {(trial.params["experiment.mode"], trial.reason) for trial in trials}
    assert reasons == {
        ('"ok"', ""),
        ('"raise"', "ZeroDivisionError: on purpose"),
        ('"lost"', "loss is nan."),
        ('"nan_curve"', "FloatingPointError: curve is nan at step 1."),
        ('"silent"', "The run gave no loss."),
        ('"refuse"', "experiment: not this one."),
    }


@pytest.mark.parametrize(
    ("command", "message", "most_runs"),
    [
        ("search.minimize=losss", "Unknown metric 'losss'. Did you mean loss?", 4),
        ("search.minimize=other", "Unknown metric 'other'", 9),
        ("search.prune_on=curv", "no curve 'curv' while they train. Did you mean curve?", 4),
        ("search.prune_on=loss", "no curve 'loss'", 9),
        ("experiment.mode=raise", "The first 10 trials all failed:\n  ZeroDivisionError", 13),
    ],
)
def test_a_hopeless_search_stops_early(problem, command, message, most_runs):
    workers = Workers()
    with pytest.raises(InputError, match=message):
        search(problem(f"{PINNED} search.trials=100 {command}"), workers)
    assert len(workers.ran) <= most_runs


def test_a_study_is_named_by_all_that_decides_its_trials(problem, capsys):
    Path("centre.txt").write_text("0.5")
    base = f"{BOWL} experiment.path=centre.txt"
    same = ["", "search.trials=3", "workers=7", "search.test.seed=20,21"]
    other = ["seed=0", "search.seed=1", "experiment.mode=lost", "'experiment.x=interval(-2,3)'"]
    assert len({problem(f"{base} {each}").study for each in same}) == 1
    assert problem(PINNED).study == problem(f"{PINNED} search.test=null").study
    assert len({problem(f"{base} {each}").study for each in ["", *other]}) == 5

    before = problem(f"{base} search.trials=2")
    search(before)
    longer = problem(f"{base} search.trials=3")
    Path("centre.txt").write_text("0.25")
    with pytest.raises(InputError, match=r"centre\.txt changed during the search"):
        search(longer)
    (trial,) = search(problem(f"{base} search.trials=1"))
    assert trial.values == pytest.approx([0.25**2 + 0.4 + 0.005])
    assert "after a change in the input files" in capsys.readouterr().err


def test_the_command_line_sorts_keys_into_searched_averaged_and_pinned(problem):
    typed = problem(
        "experiment=bowl search.minimize=loss seed=range(3) 'experiment.y=tag(log,interval(1,9))' "
        "experiment.steps=range(16,65,16) experiment.mode=ok,lost"
    )
    assert typed.space.distributions == {
        "experiment.y": FloatDistribution(1, 9, log=True),
        "experiment.steps": IntDistribution(16, 64, step=16),
        "experiment.mode": CategoricalDistribution(['"ok"', '"lost"']),
    }
    assert (typed.averaged, typed.instances) == (["seed"], 3)
    assert {job.params["experiment.test_seed"] for job in typed.trial_jobs({})} == {"0"}
    pinned = problem(PINNED)
    assert pinned.space.keys == ["experiment.x"]
    assert [job.params["seed"] for job in pinned.test_jobs({})] == ["10", "11", "12"]
    assert len(problem(f"{PINNED} search.test=null").test_jobs({})) == 1


def test_points_that_differ_in_an_unused_key_are_one_point(problem):
    command = "sampler=gibbs,inverse_cdf sampler.thin=1,2,3 search.maximize=ess search.parallel=9"
    proposer, trials = Proposer(problem(command)), []
    while (params := proposer.propose(trials)) is not None:
        trials.append(Trial(len(trials), params))
    assert sorted(t.params["sampler"] for t in trials) == ['"gibbs"'] * 3 + ['"inverse_cdf"']


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{BOWL} search.trails=3", "Did you mean search.trials?"),
        (f"{BOWL} search.trials=0", "trials must be at least 1"),
        (f"{BOWL} search.trials=10001", "at most 10,000"),
        (f"{BOWL} search.sampler=grid", "'tpe' or 'random'"),
        (f"{BOWL} search.minimize=loss_test", "Use loss_validation."),
        (f"{BOWL} experiment.stesp=1,2", "Did you mean experiment.steps?"),
        (f"{BOWL} chi=1,2", "No run of this search uses chi"),
        (f"{BOWL} workers=1,2", "applies to the whole search"),
        (f"{BOWL} experiment.steps=interval(1,9)", "For whole numbers write range"),
        (f"{BOWL} experiment.steps=range(-9,0)", "not this one"),
        (f"{BOWL} experiment.x=interval(2,1)", "must rise"),
        (f"{BOWL} experiment.x=tag(log,interval(0,1))", "starts above 0"),
        (f"{BOWL} experiment.x=tag(lg,interval(1,2))", "the only tag is log"),
        (f"{BOWL} seed=interval(0,9)", "would only find the easiest"),
        (f"{BOWL} search.space.seed=0,1", "would only find the easiest"),
        (f"{BOWL} search.space.experiment.test_seed=0,1", "would only find the easiest"),
        (f"{BOWL} experiment.validation_share=interval(0,1)", "would only find the easiest"),
        (f"{BOWL} search.test.experiment.test_seed=1", "data that the trials have seen"),
        ("experiment=turbulence experiment.anchors=interval(3,9) search.minimize=a", "the easiest"),
        (f"{BOWL} seed=range(1001)", "at most 1,000 runs"),
        (f"{BOWL} search.test.sed=1", "search.test: Unknown key 'sed'"),
        (f"{BOWL} search.test.experiment.x=1", "search.test cannot set it"),
        (f"{PINNED} experiment.x=1", "nothing to search"),
        ("experiment=bowl experiment.x=1,2 search.trials=3", "name an objective"),
        ("experiment=bowl experiment.x=interval(1,2)", "search.minimize="),
        ("sampler=gibbs,gibs search.maximize=ess", "Did you mean gibbs?"),
        ("experiment=turbulence model.lr=1,2 search.minimize=a,a", "each one once"),
        ("experiment=generative train.steps=1,2 search.minimize=mmd2_floor", "Valid: *_validation"),
        ("experiment=turbulence train.steps=1,2 search.minimize=kl", "use kl_validation"),
        ("hydra.sweeper.n_trials=5", "search.trials=N"),
        ("sweeps=missing.yaml", "Cannot read the sweep missing.yaml"),
    ],
)
def test_a_bad_search_is_refused_before_any_run(problem, command, message):
    with pytest.raises(InputError) as refusal:
        problem(command)
    assert message in str(refusal.value)


def test_cfg_shows_the_search_and_runs_nothing(problem, configs, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert main(["run", "--config-dir", str(configs), *PINNED.split(), "--cfg", "job"]) == 0
    assert "  space:\n    experiment.x: interval(-2, 2)\n---" in capsys.readouterr().out
    assert not Path("mlruns").exists()


@pytest.mark.parametrize(
    "command",
    [
        f"{BOWL} 'experiment.path=my données, (1).txt' \"experiment.mode='1','a b'\"",
        "graph=chain,grid,erdos_renyi n=4 sampler=gibbs,vqc sampler.draws=99,200 search.maximize=x",
        "experiment=generative experiment.bandwidths=[1,2],[3] search.minimize=n_params",
    ],
)
def test_the_best_yaml_gives_the_winners_runs(problem, configs, command):
    Path("my données, (1).txt").write_text("0.5")
    found = problem(command)
    point = found.space.point(found.space.probes()[-1])
    Path("the best.yaml").write_text(best_yaml(found, point, "Title"), encoding="utf-8")
    jobs = make_plan(Grid(["sweeps=the best.yaml"], [configs])).jobs
    assert [job.identity for job in jobs] == [job.identity for job in found.test_jobs(point)]


def test_the_best_yaml_keeps_a_setting_that_only_some_runs_use(problem):
    Path("mixed.yaml").write_text(
        "train: {lr: 0.123}\nhydra: {sweeper: {params: {sampler: 'gibbs,vqc', n: 4}}}\n"
        "search: {maximize: ess, space: {sampler.draws: '100,200'}}"
    )
    found, point = problem("sweeps=mixed.yaml"), {"sampler.draws": 200}
    Path("best.yaml").write_text(best_yaml(found, point, "Title"))
    jobs = make_plan(Grid(["sweeps=best.yaml"])).jobs
    assert [job.params.get("train.lr") for job in jobs] == [None, "0.123"]
    assert [job.identity for job in jobs] == [job.identity for job in found.test_jobs(point)]


def test_the_winner_and_the_defaults_are_paired_when_one_ignores_an_averaged_key(problem):
    Path("thin.yaml").write_text(
        "hydra: {sweeper: {params: {seed: '0,1', sampler.thin: '1,5', sampler: gibbs}}}\n"
        "search: {maximize: ess, space: {sampler: 'inverse_cdf,gibbs'}}"
    )
    found = problem("sweeps=thin.yaml")
    assert found.instances == 4
    for jobs in found.final_jobs({"sampler": "inverse_cdf"}).values():
        assert [job.params["seed"] for job in jobs] == ["0", "0", "1", "1"]
    assert len(found.final_jobs({"sampler": "gibbs"})["defaults"]) == 4


def test_the_pruner_agrees_with_optunas_median_pruner_at_any_length():
    rng = np.random.default_rng(0)
    curves = -np.sort(-rng.random((47, len(RUNGS))))
    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(n_warmup_steps=20))
    for curve in curves[:7]:
        study.add_trial(
            optuna.create_trial(value=0, intermediate_values=dict(zip(RUNGS, curve, strict=True)))
        )
    ends = []
    for curve in curves[7:]:
        trial, total = study.ask(), 10 * int(rng.integers(1, 99))
        pruner = Pruner("loss", 1, thresholds(curves[:7].tolist(), 1, 1, 0.2))
        for rung, value in zip(RUNGS, curve, strict=True):
            trial.report(value, rung)
            if trial.should_prune():
                with pytest.raises(Pruned):
                    pruner(rung * total // 100, total, {"loss": value})
                break
            pruner(rung * total // 100, total, {"loss": value})
        ends.append(rung)
    assert {20, 90} < set(ends)


def test_importance_goes_to_the_key_that_matters(problem):
    found = problem(f"{BOWL} seed=0 experiment.y=1 search.trials=40 search.sampler=random")
    trials = search(found)
    rows = [TrialRow(t.number, t.state, t.params, t.values) for t in trials]
    shares = importances(Study("s", {"loss": "minimize"}, rows), trials, found.space)["loss"]
    assert shares["experiment.x"] > 3 * shares["experiment.steps"]


def test_the_report_finds_the_front_pairs_instances_and_keeps_text_inert():
    values = [(1.0, 1.0), (2.0, 5.0), (3.0, 4.0), (1.0, 0.5), ()]
    rows = [TrialRow(i, "complete", {"a": "=1+1", "b": -1}, each) for i, each in enumerate(values)]
    study = Study("s", {"cost": "minimize", "gain": "maximize"}, rows)
    assert [row.number for row in study.front] == [0, 1]
    line = list(csv.reader(io.StringIO(trials_csv(study))))[1]
    assert line == ["0", "complete", "1.0", "1.0", "'=1+1", "-1", ""]

    scores = {"winner": [1, 2, 4], "defaults": [2, 4, 5]}
    finals = {role: [Run("", {"a": role}, {"cost": x}) for x in xs] for role, xs in scores.items()}
    *_, difference, half_width = summary(study, finals, []).split()
    low, high = stats.ttest_rel(*scores.values()).confidence_interval()
    assert float(difference) == pytest.approx((high + low) / 2, rel=1e-3)
    assert float(half_width) == pytest.approx((high - low) / 2, rel=1e-3)
