"""A search measures its trials against the defaults, and lets no unsound run win."""

import csv
from pathlib import Path

import numpy as np
import optuna
import pytest
import yaml
from optuna.storages.journal import JournalFileBackend, JournalStorage

from bornbench.errors import InputError
from bornbench.harness.search.journal import opened
from bornbench.harness.search.verdicts import never_worked, require_a_result
from bornbench.reports import Run
from bornbench.reports.search import Study, TrialRow, recommendation
from search_driver import BOWL, PINNED, Killed, Workers, configs, plain, problem, search
from searches import add_bowl

__all__ = ["configs", "problem"]  # fixtures

FAR = f"{PINNED} 'experiment.x=interval(2,3)'"


def test_defaults_outside_the_space_come_first_also_after_a_kill(problem):
    command = f"{FAR} search.startup=3 search.trials=9"
    expected = search(problem(command))
    assert expected[0].params == {}
    assert expected[0].values == pytest.approx([0.7**2 + 0.4])
    assert all(2 <= trial.params["experiment.x"] <= 3 for trial in expected[1:])
    with pytest.raises(Killed):
        search(problem(f"{command} force=true"), Workers(lifetime=1))
    assert plain(search(problem(command))) == plain(expected)


def test_a_journal_that_lacks_the_defaults_opens_and_gets_them_next(problem):
    found = problem(f"{FAR} search.trials=3")
    file = Path("mlruns/studies/v1/tune_bowl", f"{found.study}.journal")
    file.parent.mkdir(parents=True)
    storage = JournalStorage(JournalFileBackend(str(file)))
    details = {"curves": [], "reason": "", "absent": {}, "retry_above": None}
    optuna.create_study(storage=storage, study_name=found.study).add_trial(
        optuna.create_trial(
            params={"experiment.x": 2.5},
            distributions=found.space.distributions,
            value=3.64,
            user_attrs={"details": details},
        )
    )
    old, defaults, new = search(found)
    assert (old.params, old.values, defaults.params) == ({"experiment.x": 2.5}, [3.64], {})
    assert new.params["experiment.x"] >= 2
    with opened(found) as journal:
        assert plain(journal.trials) == plain([old, defaults, new])


def test_a_copy_or_a_run_that_did_not_converge_cannot_win(problem):
    trials = search(problem(f"{PINNED} experiment.x=0 experiment.mode=ok,stuck,copy"))
    assert {t.params["experiment.mode"]: (t.state, bool(t.values), t.reason) for t in trials} == {
        '"ok"': ("complete", True, ""),
        '"stuck"': ("failed", False, "The run did not converge."),
        '"copy"': ("failed", False, "The model copies its training data."),
    }


def test_a_search_goes_on_through_runs_that_do_not_converge(problem):
    trials = search(problem(f"{PINNED} experiment.mode=stuck search.trials=14"))
    assert len(trials) == 14
    assert not never_worked(trials)
    with pytest.raises(InputError, match="did not converge"):
        require_a_result(trials)


@pytest.mark.parametrize(
    ("winner", "defaults", "lowest_wins", "highest_wins"),
    [
        ([{"a": 1}, {"a": 4}], [{"a": 2}, {"a": 2}], 0, 1),
        ([{"a": 1, "a_test": 9}], [{"a": 2, "a_test": 0}], 1, 0),
        ([{"a": 1}, {"a": 1, "copied": 1}], [{"a": 2}, {"a": 2}], 0, 0),
        ([{"a": 1}, {"a": 1}], [{"a": 2}, {"converged": 0}], 1, 1),
    ],
)
def test_the_final_runs_can_overrule_the_trials(winner, defaults, lowest_wins, highest_wins):
    finals = {"winner": winner, "defaults": defaults}
    finals = {role: [Run("", {}, metrics) for metrics in runs] for role, runs in finals.items()}
    for way, best, expected in ("minimize", -1.0, lowest_wins), ("maximize", 1.0, highest_wins):
        rows = [
            TrialRow(0, "complete", {}, [0.0], is_defaults=True),
            TrialRow(1, "complete", {}, [best]),
        ]
        assert recommendation(Study("s", {"a": way}, rows), finals).number == expected


@pytest.mark.system
@pytest.mark.parametrize(
    "change", ["experiment.x=interval(2,3)", "experiment.mode=overfit experiment.x=interval(0,1)"]
)
def test_a_search_that_gains_nothing_recommends_the_defaults(project, change):
    add_bowl(project)
    fixed = [BOWL, "experiment.y=1", "seed=0", "search.trials=8", "search.prune_on=null"]
    output = project.run("-m", "--config-dir", ".", *fixed, *change.split())
    assert "To run the defaults" in output
    folder = project.folder / "outputs" / "tune_bowl"
    first, *others = csv.DictReader((folder / "trials.csv").read_text().splitlines())
    beaten = min(float(row["loss"]) for row in others) < float(first["loss"])
    assert beaten == ("Keep the defaults" in output) == ("overfit" in change)
    assert first["experiment.x"] == "0.0"
    assert yaml.safe_load((folder / "best.yaml").read_text())["experiment"]["x"] == 0


@pytest.mark.system
def test_a_simulator_cannot_win_on_speed(project):
    search = ["search.maximize=ess_per_s", "search.trials=6"]
    output = project.run("-m", "n=6", "sampler=choice(amplitude,gibbs)", *search)
    assert "The speed is a simulator's" in output
    assert "amplitude" not in next(project.folder.glob("outputs/*/best.yaml")).read_text()


NEEDLE = """
import numpy as np
from bornbench.mrf import MRF

class Needle:
    def build(self):
        edges = np.column_stack(np.triu_indices(60, 1))
        weak = MRF.from_pairwise(np.full(60, -1.0), edges, np.full(len(edges), 1e-4))
        reward = np.zeros((2,) * 20)
        reward[(1, 1, 0, 1) * 5] = 60
        return MRF.from_factors([2] * 60, [*weak.factors(), (range(20), reward)])
"""


@pytest.mark.system
def test_trials_that_another_run_refutes_cannot_win(project):
    """Nearly all the mass is where 20 bits spell one pattern, which no chain finds."""
    rng, n = np.random.default_rng(0), 60
    project.write("needle.py", NEEDLE)
    project.write("graph/needle.yaml", "_target_: needle.Needle")
    model = ["--config-dir", ".", "graph=needle", "sampler=sweep_gibbs"]
    search = ["sampler.thin=choice(1,2)", "search.maximize=ess_per_s", "search.trials=2"]
    assert "To run the" in project.run("-m", *model, *search)
    rows = (rng.random((200, n)) < 0.27).astype(int)
    rows[:, :20] = (1, 1, 0, 1) * 5
    np.save(project.folder / "found.npy", rows)
    project.run(*model[:3], "sampler=file", "sampler.path=found.npy", "sampler.independent=true")
    assert "is shown wrong by found.npy" in project.run("-m", *model, *search, status=2)
