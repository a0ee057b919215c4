"""Comparisons that would mislead, and stores that are odd."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from bornbench.harness.conclusion import Conclusion
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.plan import make_plan
from bornbench.harness.execution.job import Outcome
from bornbench.harness.execution.recorder import Parent, Recorder, machine_tags
from bornbench.reports import TABLES, Run, generic, load_runs
from bornbench.reports.archive import Archive
from bornbench.reports.document import document
from bornbench.reports.estimates import estimate, estimate_with_repeats
from bornbench.reports.files import report_files
from bornbench.reports.search import Study, TrialRow
from bornbench.tracking import Store, tags


def run(sampler, seed, error=None, path=None, **metrics):
    params = {"experiment": "ess", "sampler": sampler, "seed": str(seed)}
    params |= {"sampler.path": path} if path else {}
    return Run(f"{sampler} {seed}", params, metrics, error=error)


def block(name):
    chapters = document(Archive(Store())).chapters
    sections = [section for chapter in chapters for section in chapter.sections]
    return next(b for s in sections for stem, b in s.blocks.items() if stem.endswith(name))


def test_a_file_under_three_seeds_is_one_sample_and_is_compared_on_what_it_has():
    runs = [run("gibbs", seed, ess=9 + seed, tv=0.03 + seed / 1e4) for seed in range(3)]
    runs += [run("file", seed, path="a.csv", tv=0.04) for seed in range(3)]
    (table,) = generic.comparisons(runs, ["ess", "tv", "tv_floor"])
    gap = table.rows[0]["tv, difference"]
    assert (gap.value, gap.low, table.finding) == (pytest.approx(0.0099), None, "")
    assert generic.scores_among(runs, ["ess", "tv", "misread"]) == ["tv", "ess"]


def test_counted_draws_keep_their_own_headline_in_the_report(made_up, tmp_path):
    (tmp_path / "a.csv").write_text("x0,x1,count\n0,1,5\n")
    (job,) = make_plan(Grid(["sampler=file", "sampler.path=a.csv"])).jobs
    recorder = Recorder(made_up.store, Parent("ess", None, "id"), 1, "me")
    recorder.start(job, 0)
    metrics = {"converged": 1, "tv": 0.5, "tv_floor": 0.1, "beta_eff": 2, "misread": 1}
    recorder.finish(job, Outcome(metrics, notes=["The file may be misread."]), tmp_path / "no", 1)
    assert set(metrics) <= set(block("means").headers)
    assert not block("notes").folded


def test_a_method_that_failed_is_not_the_one_that_the_others_face():
    runs = [run("amplitude", seed, error="Not binary.") for seed in range(2)]
    runs += [run(name, seed, ess=1 + seed) for name in "abcde" for seed in range(2)]
    (table,) = generic.comparisons(runs, ["ess"])
    assert table.column("against") == ["a"] * 4
    assert generic.troubles(runs)[0].finding == "Of 12 runs: 2 errored (such as amplitude 0)."


def test_a_users_metrics_all_show_and_one_below_zero_gets_no_ratio():
    runs = [
        run(name, seed, tau=seed - len(name), mine=1) for name in ("a", "bb") for seed in (0, 3)
    ]
    assert generic.chosen_metrics(runs, []) == ["mine", "tau"]
    gap = generic.comparisons(runs, ["tau"])[0].rows[0]["tau, difference"]
    assert (gap.value, gap.count) == (1, 2)


def test_a_stuck_chain_is_not_named_as_the_fastest():
    rates = {"amplitude": 1, "gibbs": 100, "block_gibbs": 2}
    runs = [
        run(name, 0, tau=1, ess_per_s_amortized=rate, converged=name != "gibbs")
        for name, rate in rates.items()
    ]
    assert "is block_gibbs, with 2 effective" in TABLES["ess_rates"](runs)[0].finding


def test_timings_of_two_machines_are_neither_averaged_nor_paired(made_up):
    for seeds, threads in ([0, 1], "1"), ([2], "8"):
        parent = made_up.sweep("mine", 2 * len(seeds))
        for sampler, seed in itertools.product("ab", seeds):
            metrics = {"ess": seed, "ess_per_s": 10 * int(threads)}
            own = {tags.THREADS_TAG: threads}
            made_up.job(parent, {"sampler": sampler, "seed": seed}, metrics, own=own)
    row = block("means").rows[0]
    assert (row["ess"].count, row["ess_per_s"].count, row["ess_per_s"].value) == (3, 2, 10)
    assert block("paired").rows[0]["ess_per_s, ratio"].count == 2
    assert load_runs().groupby("machine").ess_per_s.mean().tolist() == [10, 80]


def test_a_sweeps_own_summary_leaves_out_the_timing_of_a_job_run_with_other_threads(made_up):
    plan, parent = make_plan(Grid(["sampler=gibbs", "seed=0,1,2"])), Parent("ess", None, "id")
    earlier, recorder = plan.jobs[0], Recorder(made_up.store, parent, 8, "me")
    recorder.start(earlier, 0)
    recorder.finish(earlier, Outcome({"ess_per_s": 80}), made_up.store.embedded.folder / "no", 1)
    outcomes = {job.identity: Outcome({"ess_per_s": 10}) for job in plan.jobs}
    outcomes |= made_up.store.finished([earlier.identity])
    summary = Conclusion(plan, parent, outcomes, made_up.store).summary
    assert "80" not in summary and "seed=0: Its timings are left out" in summary
    here = tags.machine_in(machine_tags(1))
    outcomes[earlier.identity] = replace(outcomes[earlier.identity], ran_on=here)
    assert "80" in Conclusion(plan, parent, outcomes, made_up.store).summary


def test_a_run_is_tagged_with_the_machine_of_its_outcome(made_up):
    [job], recorder = (
        make_plan(Grid([])).jobs,
        Recorder(made_up.store, Parent("e", None, ""), 2, ""),
    )
    recorder.start(job, 0)
    recorded = recorder.finish(
        job, Outcome(machine="node"), made_up.store.embedded.folder / "no", 1
    )
    stored = made_up.store.finished([job.identity])[job.identity]
    assert recorded.ran_on == stored.ran_on == "node, 2 threads a run"


def test_an_instance_that_repeats_another_does_not_narrow_the_interval():
    assert estimate_with_repeats([1, 2, 4] * 5).margin == pytest.approx(estimate([1, 2, 4]).margin)
    rng, copies = np.random.default_rng(0), [3] * 4 + [2] * 4 + [1] * 40
    samples = (np.repeat(rng.normal(size=48), copies).tolist() for _ in range(1500))
    missed = np.mean([estimate_with_repeats(each).excludes(0) for each in samples])
    assert missed == pytest.approx(0.05, abs=4 * (0.05 * 0.95 / 1500) ** 0.5)


def test_timings_and_other_data_enter_no_count_of_agreements(made_up):
    parent = made_up.sweep("amplitude", 1, tables=["amplitude"])
    params = {"experiment": "amplitude", "graph": "chain", "n": 8, "seed": 0}
    made_up.job(parent, params, {"fidelity": 1, "tv": 0, "seconds": 0.001})
    assert "2 agree and 0 differ." in document(Archive(Store())).overview
    assert "Our simulator time (s) is lower than the paper's" in block("amplitude").notes[0]


def test_findings_are_of_the_newest_code_and_of_a_metric_that_varies(made_up):
    for code, gap in ("old", 5), ("new", 7):
        parent = made_up.sweep("mine", 4, code=code)
        for sampler, seed in itertools.product("ab", range(2)):
            metrics = {"constant": 1, "score": gap * (sampler == "b")}
            made_up.job(parent, {"sampler": sampler, "seed": seed}, metrics)
    assert block("paired").finding.endswith("b against a (difference 7, unverified).")


def test_sweeps_with_no_runs_left_or_only_failed_ones_make_a_report(made_up):
    made_up.sweep("emptied", 3), made_up.sweep("emptied", 2)
    made_up.job(made_up.sweep("ess", 1, tables=["ess_ratios"]), {"sampler": "a"}, {}, "FAILED")
    foreign = made_up.tracking.create("0", "not ours", 0, {})
    made_up.tracking.log(foreign, 0, [("ess", 0, 1)], {}, "FINISHED")
    page = report_files(document(Archive(Store())))["report.html"].decode()
    assert "1 errored" in page and "not ours" not in page


def test_a_searchs_logarithmic_axis_has_plain_labels():
    from bornbench.reports.search_plots import history

    rows = [TrialRow(number, "complete", {}, [10.0**-number]) for number in range(6)]
    (plot,) = history(Study("tune", {"loss": "minimize"}, rows)).axes
    assert "0.01" in [label.get_text() for label in plot.get_yticklabels()]


def test_runs_that_left_the_test_data_alone_show_their_validation_scores():
    headline = ["mmd2_test", "pdf_js", "n_params"]
    tuning = {"mmd2_validation": 1, "pdf_js_validation": 2, "n_params": 3}
    assert generic.chosen_metrics([run("a", 0, **tuning)], headline) == list(tuning)
    assert (
        generic.chosen_metrics([run("a", 0, mmd2_test=1, pdf_js=2, **tuning)], headline) == headline
    )
