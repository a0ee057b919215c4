"""The papers' tables, as a sweep prints them."""

import itertools

import pytest

from bornbench.harness.config.composer import Grid
from bornbench.harness.config.plan import make_plan
from bornbench.reports import FIGURES, TABLES, Run, summarise
from bornbench.reports.blocks import PAPER
from bornbench.reports.papers import PARTS
from bornbench.reports.published import is_like_the_paper


def ess_run(sampler, seed, tau, converged=1, **params):
    params = {"experiment": "ess", "sampler": sampler, "seed": str(seed), **params}
    metrics = {"tau": tau, "ess": 100 / tau, "ess_worst": 50 / tau, "converged": converged}
    return Run(f"{sampler} {seed}", params, metrics)


def row(text, title, label):
    lines = text[text.index(title) :].splitlines()
    found = next(line for line in lines if line.startswith(label))
    return " ".join(found.removeprefix(label).split())


def ratios(runs):
    return {each["sampler"]: each for each in TABLES["ess_ratios"](runs)[0].rows}


def test_ratios_pair_runs_by_instance_and_leave_out_failed_ones():
    runs = [ess_run("amplitude", seed, tau) for seed, tau in enumerate([1, 2, 1])]
    runs += [ess_run("gibbs", 1, 40), ess_run("gibbs", 0, 10), ess_run("gibbs", 2, 900, 0)]
    shown = row(summarise(runs, ["tau"], ["ess_ratios"]), "Table I.", "gibbs")
    assert shown.startswith("15 [0.217, 1040] (2 of 3) 16.35 15 15.99 10 8.24 20 30.31")
    assert shown.endswith("2 unverified, 1 failed")


def test_an_instance_whose_reference_failed_is_said_to_be_left_out():
    runs = [ess_run("amplitude", 0, 1), ess_run("gibbs", 0, 10), ess_run("gibbs", 1, 99)]
    runs.append(Run("", ess_run("amplitude", 1, 1).params, {}, error="No."))
    (table,) = TABLES["ess_ratios"](runs)
    assert table.rows[0]["mean"].value == 10
    assert any("Runs of amplitude: 1 unverified, +1 errored" in note for note in table.notes)


def test_a_point_mass_gives_no_ratio():
    runs = [ess_run("amplitude", seed, 1) for seed in (0, 1)]
    runs += [ess_run("gibbs", 0, 10), ess_run("gibbs", 1, 3000)]
    runs[-1].metrics["point_mass"] = 1
    assert ratios(runs)["gibbs"]["mean"].value == 10
    assert "one state" in summarise(runs, [], ["ess_ratios"])


def test_settings_of_one_sampler_are_never_pooled():
    runs = [ess_run("amplitude", 0, 1)]
    runs += [ess_run("gibbs", 0, 16 / thin, **{"sampler.thin": str(thin)}) for thin in (1, 4)]
    rows = ratios(runs)
    assert [rows[f"gibbs thin={thin}"]["mean"].value for thin in (1, 4)] == [16, 4]
    assert [f"mean{PAPER}" in rows[f"gibbs thin={thin}"] for thin in (1, 4)] == [True, False]


def test_the_overview_averages_seeds_and_counts_failures():
    runs = [ess_run("gibbs", 0, 10), ess_run("gibbs", 1, 20), ess_run("amplitude", 0, 1)]
    runs.append(Run("late", ess_run("gibbs", 2, 1).params, {}, error="Too wide."))
    text = summarise(runs, ["tau"], [])
    assert (
        row(text, "Means over seed", "gibbs")
        == "2 unverified, +1 errored 15 [0.217, 1040] (2 of 3)"
    )
    assert "cover different instances" in text
    assert "late: Too wide." in text


def test_experiments_line_up_by_size_and_the_paper_shows_only_for_its_own_setting():
    def run(experiment, fidelity, **params):
        params = {"experiment": experiment, "graph": "erdos_renyi", "n": "8", **params}
        return Run("", params, {"fidelity": fidelity, "n_params": 24})

    runs = [run("entanglement", 0.9), run("mps_scaling", 0.8, chi="2")]
    runs.append(run("mps_scaling", 0.95, chi="4"))
    lines = summarise(runs, [], ["vqc_vs_mps"]).splitlines()
    assert " ".join(lines[3].split()) == "8 2 0.9 0.306 0.8 0.99 0.1 -0.684 24 24"
    assert " ".join(lines[4].split()) == "8 4 0.9 0.95 -0.05 24 24"


def test_gains_are_paired_and_carry_a_student_interval():
    runs = [
        Run(
            "",
            {"experiment": "entanglement", "ansatz": ansatz, "seed": str(seed)},
            {"fidelity": 0.1 * seed + gain * (1 + seed), "density": seed},
        )
        for ansatz, gain in [("linear", 0), ("full", 0.01)]
        for seed in range(3)
    ]
    text = summarise(runs, [], ["entanglement_gains"])
    assert row(text, "Table V.", "full") == "0.0200 +- 0.0248 0.00258 3 0.01 1"  # t = 4.303


@pytest.mark.parametrize("other", [{"graph": "file"}, {"sampler.draws": "100"}, {"n": "14"}])
def test_the_paper_does_not_show_beside_another_setting(other):
    runs = [ess_run(sampler, 0, 1, **other) for sampler in ("amplitude", "gibbs")]
    assert "16.35" not in summarise(runs, [], ["ess_ratios"])


@pytest.mark.parametrize(
    ("fidelities", "said"),
    [
        ([0.72, 0.71, 0.73], None),
        ([0.5, 0.9, 0.95], None),  # far off, but within our interval
        (
            [0.99, 0.98, 0.97],
            "is higher than the paper's (0.98 against 0.7209 at n=40 chi=32)",
        ),
        ([0.11, 0.12, 0.13], "is lower than the paper's (0.12 against 0.7209 at n=40 chi=32)"),
        ([0.99, 0.98], "The paper averages 3 instances."),
    ],
)
def test_whether_we_differ_from_the_paper_is_decided_by_the_numbers(fidelities, said):
    params = {"experiment": "mps_scaling", "graph": "erdos_renyi", "n": "40", "chi": "32"}
    runs = [Run("", params | {"seed": str(k)}, {"fidelity": f}) for k, f in enumerate(fidelities)]
    (table,) = TABLES["mps_scaling"](runs)
    assert [said in note for note in table.notes] == [True] * bool(said)


def test_every_view_takes_runs_that_are_not_its_own_or_did_not_finish():
    strangers = [Run("", {"experiment": "mine", "seed": "0"}, {"score": 1})]
    params = {"seed": "0", "sampler": "gibbs", "ansatz": "full", "data": "blobs"}
    names = "ess", "entanglement", "turbulence", "support_mismatch", "correlation_map"
    failed = [Run("", params | {"experiment": name}, {}, error="No.") for name in names]
    for view, runs in itertools.product([*TABLES.values(), *FIGURES.values()], [strangers, failed]):
        assert not any(getattr(block, "rows", True) for block in view(runs))


@pytest.mark.parametrize("part", PARTS.values(), ids=PARTS)
def test_each_papers_sweep_names_its_views_and_is_of_the_papers_setting(part):
    grid, choices = Grid([f"sweeps={part.sweep}"]), ("sampler", "experiment", "ansatz.depth")
    # The first value of each axis, but for the choices, which bring their own defaults.
    grid.blocks = [
        {key: each if key in choices else each[:1] for key, each in block.items()}
        for block in grid.blocks
        if block.get("model") in (None, ["iqp_published"])
    ]
    plan = make_plan(grid)
    assert (list(plan.options.tables), list(plan.options.figures)) == (
        list(part.tables),
        list(part.figures),
    )
    runs = [Run("", j.params, {}) for j in plan.jobs if j.params.get("ansatz.depth", "3") == "3"]
    assert runs
    assert all(is_like_the_paper(run, part.tables[0]) for run in runs)


def test_families_that_happen_to_share_a_default_beta_are_not_averaged():
    runs = [
        Run("", {"graph": graph, "graph.beta": beta, "sampler": f"s{k}"}, {"ess": 1.0 + k})
        for graph, beta in [("sk", "1.5"), ("heavy_hex", "1.5"), ("ea2d", "2.0")]
        for k in range(9)
    ]
    text = summarise(runs, ["ess"], [])
    assert "over graph" not in text
    assert "heavy_hex" in text
