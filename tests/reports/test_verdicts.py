"""Failed runs, copies and simulators win nothing, and runs on one model face each other."""

import json

import pytest

from bornbench.harness.conclusion import Conclusion
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.plan import make_plan
from bornbench.harness.execution.job import Outcome
from bornbench.harness.execution.recorder import Parent, Recorder
from bornbench.reports import FIGURES, TABLES, Run, generic, generic_plot, load_runs, summarise
from bornbench.reports.archive import Archive
from bornbench.reports.document import document
from bornbench.reports.files import report_files
from bornbench.reports.formats.latex import as_latex
from bornbench.reports.tallies import VERDICTS
from bornbench.tracking import Store, reading, tags

HEADLINE = ["ess", "ess_worst", "tau", "rhat", "converged", "ess_per_s"]


def old(sampler, seed=0, seconds=1.0, **more):
    """As 0.2.0 logged it: rates from `ess`, even for a run that failed, and no `verified`."""
    metrics = {"ess": 100, "ess_worst": 50, "tau": 10, "rhat": 1, "converged": 1} | more
    metrics |= {"sampling_seconds": seconds, "setup_seconds": seconds}
    metrics |= {"ess_per_s": 100 / seconds, "ess_per_s_amortized": 50 / seconds}
    params = {"experiment": "ess", "sampler": sampler, "seed": str(seed)}
    return Run(f"{sampler} {seed}", params, metrics)


def by_first_cell(table):
    return {next(iter(row.values())): row for row in table.rows}


@pytest.mark.parametrize(
    ("metrics", "verdict"),
    [
        ({"converged": 1}, "unverified"),
        ({"converged": 1, "marginal_max_error": 0.01}, "verified"),
        ({"converged": 0, "marginal_max_error": 0.5}, "failed"),
        ({"mean_log_weight": 3}, "unverified"),
        ({"converged": 1, "verified": 0, "marginal_max_error": 0.01}, "unverified"),
        ({"converged": 1, "verified": 1}, "verified"),
    ],
)
def test_a_single_run_is_given_its_verdict(metrics, verdict):
    text = summarise([Run("mine", {"experiment": "ess"}, metrics)], [], [])
    assert text.startswith(f"mine: {verdict}\n")
    explained = [word for word in ("verified", "unverified", "failed") if f" {word} run " in text]
    assert explained == [verdict]


def test_a_failed_runs_stored_rate_enters_nothing():
    runs = [old(name, seed) for name in ("amplitude", "block_gibbs") for seed in range(3)]
    runs += [old("gibbs", 0, 0.5), old("gibbs", 1, 0.5), old("gibbs", 2, 1e-6, converged=0, tau=1)]
    metrics = generic.chosen_metrics(runs, HEADLINE)
    row = by_first_cell(generic.means(runs, metrics))["gibbs"]
    assert (row["runs"], row["ess_per_s"].value) == ("2 unverified, 1 failed", 50 / 0.5)
    (table,) = generic.comparisons(runs, metrics)
    assert (table.rows[-1]["ess_per_s, ratio"].value, table.rows[-1]["verdict"]) == (
        pytest.approx(2),  # gibbs against block_gibbs, the best that failed no instance
        "unverified",
    )
    assert metrics[0] == "ess_worst"
    assert by_first_cell(TABLES["ess_ratios"](runs)[0])["gibbs"]["minimum"] == 1
    (rates,) = TABLES["ess_rates"](runs)
    assert by_first_cell(rates)["gibbs"]["rate while sampling"].value == 100 / 0.5
    assert "is block_gibbs" in rates.finding  # gibbs is faster only where it did not fail
    assert VERDICTS in as_latex(rates).decode()
    figure = FIGURES["ess_by_family"](runs)[0].draw()  # with the two means of the paper
    assert {y for line in figure.axes[0].lines for y in line.get_ydata()} == {1, 7.29, 16.35}
    assert "gibbs: 2 unverified, 1 failed" in figure.axes[0].get_legend_handles_labels()[1]


def test_table_two_keeps_the_hamming_weight_of_a_run_that_logs_the_worst_rate():
    metrics = {"ess": 100, "ess_worst": 10, "tau": 1, "converged": 1, "verified": 1}
    metrics |= {"sampling_seconds": 2, "setup_seconds": 3, "ess_per_update": 0.01}
    metrics |= {"ess_per_s": 5, "ess_per_s_amortized": 2}
    (row,) = TABLES["ess_rates"]([Run("", old("gibbs").params, metrics)])[0].rows
    assert [cell.value for cell in row.values() if hasattr(cell, "count") and cell.count == 1] == [
        50,
        20,
        pytest.approx(0.1),
        2,
    ]


@pytest.mark.parametrize(
    ("name", "more"),
    [("amplitude", {}), ("vqc", {}), ("mine", {"verified": 1, "simulated": 1})],
)
def test_a_simulators_speed_is_labelled_and_ranked_nowhere(name, more):
    runs = [old(name, seed, 1e-6, **more) for seed in (0, 1)] + [old("gibbs", s) for s in (0, 1)]
    metrics = generic.chosen_metrics(runs, HEADLINE)
    row = by_first_cell(generic.means(runs, metrics))[name]
    assert row["ess_per_s"] is None and row["simulator_ess_per_s"].value > 1e7
    assert not any("per_s" in header for header in generic.comparisons(runs, metrics)[0].headers)
    (rates,) = TABLES["ess_rates"](runs)
    assert f"{name} (simulator)" in by_first_cell(rates) and "is gibbs" in rates.finding
    plot = generic_plot.overview(runs, metrics)[0].draw().axes[-1]
    assert plot.get_xlabel() == "ess_per_s"
    assert max(x for line in plot.lines for x in line.get_xdata()) == 50


def test_copies_and_generators_that_failed_are_labelled_and_not_ranked():
    kinds = {"rbm": {"converged": 0}, "replay": {"copied": 1}, "iqp": {"untrained": 1}, "z": {}}
    runs = [
        Run("", {"model": name, "seed": str(seed)}, {"mmd2_test": 1 + place} | flags)
        for place, (name, flags) in enumerate(kinds.items())
        for seed in (0, 1)
    ]
    tallies = generic.means(runs, ["mmd2_test"]).column("runs")
    assert tallies == ["2 (2 untrained)", "2 (2 failed)", "2 (2 copy)", "2"]
    (row,) = generic.comparisons(runs, ["mmd2_test"])[0].rows
    assert (row["method"], row["against"]) == ("z", "iqp")
    (plot,) = generic_plot.overview(runs, ["mmd2_test"])[0].draw().axes
    assert {x for line in plot.lines for x in line.get_xdata()} == {3, 4}
    assert {text.get_text() for text in plot.texts} == {"failed", "copy"}


def on_file(made_up, sampler, mean, path="a.coo", content="x", params=(), **more):
    params = {"graph": "file", "graph.path": path, "graph.beta": 6.0, "seed": 0, **dict(params)}
    metrics = {"converged": 1, "verified": 0, "ess_worst": 1000, "ess_per_s": 77}
    metrics |= {"mean_log_weight": mean, "mean_log_weight_se": 0.1, "n_variables": 128} | more
    inputs = {path: content} | ({"draws.npy": "d"} if sampler == "file" else {})
    params |= {"sampler": sampler} | ({"sampler.path": "draws.npy"} if sampler == "file" else {})
    made_up.job("ess", params, metrics, own={tags.INPUTS_TAG: json.dumps(inputs)})


def test_a_run_that_a_later_command_shows_wrong_has_failed_everywhere(made_up):
    on_file(made_up, "gibbs", 245, log_z_lower=255, log_z_upper=280)
    moved = {"path": "b/copy.coo", "params": {"seed": 3, "graph.beta": 6}}
    on_file(made_up, "file", 286, **moved, log_z_lower=287, log_z_upper=290)
    runs = load_runs().set_index("sampler")
    assert runs.verdict.to_dict() == {"gibbs": "failed", "file": "unverified"}
    assert (runs.ess_per_s.count(), runs["failed.ess_per_s"]["gibbs"]) == (1, 77)
    report = document(Archive(Store()))
    assert "is shown wrong by draws.npy" in report.warnings[0].text
    files = report_files(report)
    (means,) = (text.decode() for name, text in files.items() if name.endswith("means.csv"))
    (line,) = (line for line in means.splitlines() if "gibbs" in line)
    assert "1 failed" in line and ",77" not in line


@pytest.mark.parametrize("other", [{"graph.evidence": '{"a": 1}'}, {"graph.format": "biq_mac"}])
def test_runs_that_read_one_file_as_two_models_are_not_held_against_each_other(made_up, other):
    same = {"graph.evidence": '{"a": -1}', "graph.format": "edge_list"}
    on_file(made_up, "gibbs", 245, params=same, log_z_lower=255, log_z_upper=280)
    on_file(made_up, "file", 286, params=same | other, log_z_lower=287, log_z_upper=290)
    assert set(load_runs().verdict) == {"unverified"}


def test_a_commands_summary_tells_of_an_earlier_commands_run(made_up, tmp_path):
    (tmp_path / "a.coo").write_text("# vartype=SPIN\n0 1 1.0\n")
    (tmp_path / "b.csv").write_text("0,1\n")
    made_up.job("ess", {"n": 3}, {"n_variables": 3})
    parent, summaries = Parent("ess", None, "id"), []
    passed = {"converged": 1, "verified": 0, "n_variables": 2, "ess_per_s": 77}
    for overrides, bounds in [
        (["sampler=gibbs"], {"log_z_lower": 1, "log_z_upper": 2}),
        (["sampler=file", "sampler.path=b.csv", "seed=1"], {"log_z_lower": 3}),
        (["sampler=gibbs"], {"log_z_lower": 1, "log_z_upper": 2}),
    ]:
        plan = make_plan(Grid(["graph=file", "graph.path=a.coo", *overrides]))
        (job,), outcome = plan.jobs, Outcome(passed | bounds, notes=["Unverified: too wide."])
        recorder = Recorder(made_up.store, parent, 1, "me")
        recorder.start(job, len(summaries))
        recorder.finish(job, outcome, tmp_path / "no", 9)
        summaries.append(Conclusion(plan, parent, {job.identity: outcome}, made_up.store).summary)
    assert ["is shown wrong by b.csv" in each for each in summaries] == [False, True, True]
    assert ["ess_per_s" in each for each in summaries] == [True, True, False]
    assert "Unverified" not in summaries[-1]
    assert len(reading.read_records(made_up.store, 3)) == 1


def test_two_runs_that_disagree_are_both_disputed(made_up):
    on_file(made_up, "gibbs", 245), on_file(made_up, "mps", 250)
    runs = load_runs()
    assert set(runs.verdict) == {"unverified"}
    (sentence,) = set(runs.disagreements)
    assert "at least one is wrong" in sentence
    page = report_files(document(Archive(Store())))["report.html"].decode()
    assert "1 unverified (1 disputed)" in page and "1e-06" in page


@pytest.mark.parametrize(
    "other",
    [{"content": "y"}, {"params": {"graph.beta": 3.0}}, {"params": {"graph.vartype": "binary"}}],
)
def test_runs_on_other_files_or_settings_are_not_compared(made_up, other):
    on_file(made_up, "gibbs", 245), on_file(made_up, "mps", 100, **other)
    assert set(load_runs().disagreements) == {""}


def test_a_generated_model_depends_on_its_seed(made_up):
    for sampler, seed, mean in ("gibbs", 0, 1), ("gibbs", 1, 50), ("mps", 1, 60):
        metrics = {"mean_log_weight": mean, "mean_log_weight_se": 0.1, "converged": 1}
        params = {"graph": "chain", "n": 9, "seed": seed, "sampler": sampler}
        made_up.job("ess", params, metrics | {"verified": sampler == "gibbs"})
    assert list(load_runs().verdict) == ["verified", "verified", "failed"]
