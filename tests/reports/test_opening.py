"""What a reader meets first, in the report and at the end of a sweep."""

import itertools

import pytest

from bornbench.errors import InputError
from bornbench.harness.cli import main
from bornbench.reports import Run, generic, summarise
from bornbench.reports.archive import Archive
from bornbench.reports.document import document
from bornbench.reports.generic import USUAL, Asked
from bornbench.tracking import Store


def report(asked=USUAL):
    return document(Archive(Store()), asked=asked)


def table(found, name):
    return next(b for s in found.sections for stem, b in s.blocks.items() if stem.endswith(name))


def test_the_users_verdict_and_its_figure_come_first_and_an_empty_chapter_has_no_sections(made_up):
    made_up.contest()
    parent = made_up.sweep("hardness", 1, tables=["hardness"])
    made_up.job(parent, {"experiment": "exact", "graph": "erdos_renyi", "n": 8}, {"head_mass": 1})
    found = report()
    (verdict,) = found.verdicts
    assert verdict.label == "dense_glass: classical wins"
    assert "gibbs" in verdict.text and "parallel_tempering" not in verdict.text
    assert found.figure in verdict.section.blocks
    assert [(each.title, len(each.sections)) for each in found.chapters[:4]] == [
        ("Your results", 1),
        ("Your sweeps", 1),
        ("The MRF paper", 1),
        ("The IQP paper", 0),
    ]
    assert "parallel_tempering" in report(Asked(rival="parallel_tempering")).verdicts[0].text


def test_separate_commands_share_a_table_and_a_verdict_unless_their_code_differs(made_up):
    made_up.contest("first", ["gibbs"])
    assert [each.label for each in report().verdicts] == ["No verdict yet"]
    made_up.contest("second", ["block_gibbs", "quantum_mcmc"])
    params = {"graph": "dense_glass", "n": 10, "seed": 0, "sampler": "older"}
    made_up.job("ess", params, {"ess": 1, "converged": 1}, code="b")
    found = report()
    assert table(found, "together").column("sampler") == ["gibbs", "block_gibbs", "quantum_mcmc"]
    assert "quantum_mcmc" in found.verdicts[0].text


def test_only_the_same_problem_loses_its_verdict_to_newer_code(made_up):
    metrics = {"ess": 1000, "ess_worst": 1000, "converged": 1, "verified": 1}
    for code, beta in ("a", "4.0"), ("b", "1.0"), ("c", "4"):
        for sampler, seconds in ("gibbs", 1), ("file", 99):
            params = {"graph": "sk", "graph.beta": beta, "n": 10, "seed": 0, "sampler": sampler}
            made_up.job("ess", params, metrics | {"sampling_seconds": seconds}, code=code)
    labels = [each.label for each in report().verdicts]
    assert labels == ["sk: classical wins", "sk graph.beta=1.0: classical wins"]


def test_runs_with_no_contest_share_a_table_too(made_up):
    for name, sampler in ("first", "a"), ("second", "b"):
        params = {"experiment": "log_z", "graph": "chain", "n": 9, "sampler": sampler}
        made_up.job(name, params, {"log_z": 1})
    assert table(report(), "together").column("sampler") == ["a", "b"]


def test_any_logged_metric_can_be_a_column(made_up, capsys):
    made_up.contest()
    assert "updates" not in table(report(), "means").headers
    assert table(report(Asked(("updates",))), "means").rows[0]["updates"].value == 1e5
    with pytest.raises(InputError, match="Did you mean gibbs"):
        report(Asked(rival="gibs"))
    assert main(["report", "extra_columns=[update]"]) == 2
    assert "Did you mean updates" in capsys.readouterr().err

    runs = Archive(Store()).sweeps[0].runs
    for tables in [], ["leaders"]:
        text = summarise(runs, ["ess"], tables, Asked(("updates", "update")))
        assert "100,000" in text and "Did you mean updates" in text


def test_a_ratio_above_one_favours_the_method_and_the_rival_is_the_best_on_each_instance():
    speeds = {"8": {"a": 1, "b": 4, "c": 2}, "9": {"a": 8, "b": 4, "c": 2}}
    runs = [
        Run("", {"n": n, "sampler": name, "seed": seed}, {"ess": speed, "tau": 1 / speed})
        for (n, own), seed in itertools.product(speeds.items(), "01")
        for name, speed in own.items()
    ]
    (found,) = generic.comparisons(runs, ["ess", "tau"])
    assert found.column("against") == ["b", "b", "a", "a"]
    for header in "ess, ratio", "1/tau, ratio":
        assert [c.value for c in found.column(header)] == pytest.approx([0.25, 0.5, 0.5, 0.25])
    (named,) = generic.comparisons(runs, ["ess"], "c")
    assert [cell.value for cell in named.column("ess, ratio")] == pytest.approx([0.5, 2, 4, 2])


def test_a_published_value_counts_once_however_many_rows_stand_beside_it(made_up):
    parent = made_up.sweep("amplitude", 2, tables=["amplitude"])
    for backend in "native", "aer":
        params = {"experiment": "amplitude", "graph": "chain", "n": 8, "backend": backend}
        made_up.job(parent, params, {"fidelity": 1, "tv": 0})
    for sweep, experiment, view, fidelity in [
        ("vqc_vs_mps", "entanglement", "vqc_vs_mps", 0.9),
        ("as_published", "entanglement_as_published", "shift_rule_as_published", 0.306),
    ]:
        params = {"experiment": experiment, "graph": "erdos_renyi", "n": 8}
        made_up.job(made_up.sweep(sweep, 1, tables=[view]), params, {"fidelity": fidelity})
    overview = report().overview
    assert "Of 3 published values" in overview and "2 agree and 1 differ" in overview


def test_errors_and_warnings_come_before_routine_notes_and_each_kind_takes_one_line():
    routine = "The wall times and ess_per_s are a simulator's, not a device's."
    runs = [
        Run(
            f"run {seed}",
            {"experiment": "ess", "seed": str(seed)},
            {"converged": seed < 10},
            [routine, *([f"Variable {seed} is frozen (R-hat {seed}.5)."] if seed >= 10 else [])],
        )
        for seed in range(30)
    ]
    text = summarise([*runs, Run("lost", {"seed": "30"}, {}, error="No.")], [], [])
    expected = [
        "Errored:\n  lost: No.",
        "Warnings:\n  run 10 and 19 more: Variable 10 is frozen (R-hat 10.5).",
        f"Notes:\n  run 0 and 29 more: {routine}",
    ]
    assert "\n\n".join(expected) in text
