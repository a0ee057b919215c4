from bornbench.reports import Run, summarise


def ess_run(sampler, seed, tau, converged=1, **params):
    params = {"experiment": "ess", "sampler": sampler, "seed": str(seed), **params}
    return Run(
        f"{sampler} {seed}",
        params,
        {"tau": tau, "ess": 100 / tau, "ess_worst": 50 / tau, "converged": converged},
    )


def row(text, title, label):
    lines = text[text.index(title) :].splitlines()
    return next(line for line in lines if line.startswith(label)).removeprefix(label).split()


def test_ratios_pair_runs_by_instance_and_rank_unconverged_ones_last():
    runs = [ess_run("amplitude", seed, tau) for seed, tau in enumerate([1, 2, 1])]
    runs += [ess_run("gibbs", 1, 40), ess_run("gibbs", 0, 10), ess_run("gibbs", 2, 900, 0)]
    text = summarise(runs, ["seed", "sampler"], ["tau"], ["ess_ratios"])
    assert " ".join(row(text, "Table I.", "gibbs")) == ">15 20 10 >20 >15 2 of 3 16.35"


def test_a_point_mass_gives_no_ratio():
    runs = [ess_run("amplitude", seed, 1) for seed in (0, 1)]
    runs += [ess_run("gibbs", 0, 10), ess_run("gibbs", 1, 3000)]
    runs[-1].metrics["point_mass"] = 1
    text = summarise(runs, ["seed", "sampler"], [], ["ess_ratios"])
    assert row(text, "Table I.", "gibbs") == [*["10"] * 5, "1", "of", "1", "16.35"]
    assert "one state" in text


def test_settings_of_one_sampler_are_never_pooled():
    runs = [ess_run("amplitude", 0, 1)]
    runs += [ess_run("gibbs", 0, 16 / thin, **{"sampler.thin": str(thin)}) for thin in (1, 4)]
    text = summarise(runs, ["sampler", "sampler.thin"], ["tau"], ["ess_ratios"])
    assert row(text, "Table I.", "gibbs sampler.thin=1")[0] == "16"
    assert row(text, "Table I.", "gibbs sampler.thin=4")[0] == "4"


def test_the_overview_averages_seeds_and_counts_failures():
    runs = [ess_run("gibbs", 0, 10), ess_run("gibbs", 1, 20), ess_run("amplitude", 0, 1)]
    runs.append(Run("late", ess_run("gibbs", 2, 1).params, {}, error="Too wide."))
    text = summarise(runs, ["seed", "sampler"], ["tau"], [])
    assert row(text, "Means over seed", "gibbs") == ["2", "(+1", "failed)", "15", "7.071"]
    assert "late: Too wide." in text


def test_experiments_line_up_by_size_and_the_paper_shows_only_for_its_own_setting():
    def run(experiment, fidelity, **params):
        params = {"experiment": experiment, "graph": "erdos_renyi", "n": "8", **params}
        return Run("", params, {"fidelity": fidelity, "n_params": 24})

    runs = [run("entanglement", 0.9), run("mps_scaling", 0.8, chi="2")]
    runs.append(run("mps_scaling", 0.95, chi="4"))
    lines = summarise(runs, ["experiment", "chi"], [], ["vqc_vs_mps"]).splitlines()
    assert lines[3].split() == ["8", "2", "0.9", "0.306", "24", "0.8", "0.99", "24"]
    assert lines[4].split() == ["8", "4", "0.9", "24", "0.95", "24"]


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
    text = summarise(runs, ["seed", "ansatz"], [], ["entanglement_gains"])
    assert row(text, "Table V.", "full") == ["0.0200", "+-", "0.0248", "3", "1"]  # t = 4.303


def test_the_paper_does_not_show_beside_a_users_own_model():
    runs = [ess_run(sampler, 0, 1, graph="file") for sampler in ("amplitude", "gibbs")]
    assert "16.35" not in summarise(runs, ["sampler"], [], ["ess_ratios"])
