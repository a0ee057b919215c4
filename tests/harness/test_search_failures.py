"""Trials that go wrong, and what becomes of their study."""

from pathlib import Path

import pytest

from bornbench.harness.execution.job import Outcome
from bornbench.harness.search.journal import opened
from bornbench.harness.search.pruning import thresholds
from search_driver import BOWL, PINNED, Workers, configs, plain, problem, search

__all__ = ["configs", "problem"]  # fixtures


def test_what_the_machine_failed_is_run_again_and_a_slow_trial_once_it_has_more_time(problem):
    command, workers = f"{BOWL} experiment.y=1 search.trials=6", Workers()
    workers.mishaps = {
        1: Outcome(error="The worker died."),
        2: Outcome(error="Too slow.", cause="time_limit"),
        3: Outcome(error="A bad point.", cause="job"),
    }
    first = search(problem(f"{command} time_limit=5"), workers)
    workers.mishaps.clear()
    for limit, failed in (5, [2, 3]), (4, [2, 3]), (6, [3]), ("null", [3]):
        trials = search(problem(f"{command} time_limit={limit}"), workers)
        assert [trial.number for trial in trials if trial.reason] == failed
        assert [trial.params for trial in trials] == [trial.params for trial in first]
    assert len(workers.ran) == 10
    assert trials[2].values == pytest.approx(
        [(trials[2].params["experiment.x"] - 0.7) ** 2 + 0.405]
    )


def test_a_kill_as_a_second_attempt_ends_leaves_the_trial_to_be_run(problem):
    found, workers = problem(f"{PINNED} search.trials=2"), Workers()
    workers.mishaps = {1: Outcome(error="The worker died.")}
    search(found, workers)
    expected = plain(search(found))
    (journal,) = Path("mlruns").rglob("*.journal")
    journal.write_bytes(journal.read_bytes()[:-5])
    assert plain(search(found)) == expected


def test_a_forced_study_that_is_not_kept_gives_way_to_the_earlier_one(problem):
    expected = search(problem(f"{PINNED} search.trials=3"))
    with opened(problem(f"{PINNED} force=true")) as journal:
        assert not journal.trials
        journal.discard()
    with opened(problem(PINNED)) as journal:
        assert plain(journal.trials) == plain(expected)


@pytest.mark.parametrize("curve", ["curve", "history"])
def test_an_objective_that_is_a_curve_fails_if_it_ends_on_nan(problem, curve):
    command = f"{PINNED} experiment.x=0 experiment.mode=ok,nan_end search.prune_on=null"
    trials = search(problem(f"{command} search.minimize={curve}"))
    assert [trial.reason for trial in trials] == ["", f"{curve} is nan."]


def test_a_run_that_catches_every_exception_is_still_pruned(problem):
    careless = search(problem(f"{PINNED} experiment.mode=careless search.trials=14"))
    assert "pruned" in {trial.state for trial in careless}


def test_nothing_is_pruned_on_a_curve_that_goes_the_other_way(problem, capsys):
    trials = search(problem(f"{PINNED} search.prune_on=rising search.trials=14"))
    assert {trial.state for trial in trials} == {"complete"}
    assert capsys.readouterr().err.count("Check search.prune_direction") == 1


def test_a_curve_that_starts_infinite_keeps_its_places(problem):
    (trial,) = search(problem(f"{PINNED} experiment.mode=inf_first search.trials=1"))
    expected = {rung: trial.values[0] + 1 - rung / 100 for rung in range(40, 100, 10)}
    assert thresholds(trial.curves * 5, 1, 1, 0) == pytest.approx(expected)
