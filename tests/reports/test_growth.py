import numpy as np
import pytest

from bornbench.reports import FIGURES, TABLES, Run
from bornbench.reports.blocks import PAPER
from bornbench.reports.growth import fit_growth, geometric_level, mean_level

SIZES = (4, 6, 8, 10)


@pytest.mark.parametrize("is_geometric", [True, False])
def test_the_interval_covers_the_true_exponent_19_times_in_20(is_geometric):
    rng, trials, misses = np.random.default_rng(0), 400, 0
    for _ in range(trials):
        levels = {}
        for n in SIZES:
            values = 2 ** (-0.3 * n) * rng.lognormal(0, 0.5, 4 if is_geometric else 100)
            if is_geometric:
                levels[n] = geometric_level(values, rng)
            else:
                levels[n] = mean_level(values.mean(), values.std(ddof=1) / 10, 100, rng)
        misses += fit_growth(levels).exponent.excludes(-0.3)
    assert abs(misses - 0.05 * trials) < 3 * np.sqrt(0.05 * 0.95 * trials)


def test_too_little_gives_no_interval_or_no_fit():
    levels = {n: geometric_level([3 * 2.0**n], np.random.default_rng(0)) for n in SIZES}
    growth = fit_growth(levels)
    assert (growth.exponent.value, growth.at(0)) == pytest.approx((1, 3))
    assert growth.exponent.low is None
    assert fit_growth({n: levels[n] for n in SIZES[:2]}) is None


def run_of(experiment, sampler, n, seed, metrics):
    params = {"experiment": experiment, "graph": "dense_glass", "sampler": sampler}
    params |= {"n": n, "seed": seed, "sampler.chains": 4, "sampler.draws": 100, "sampler.thin": 1}
    params |= {"experiment.instances": 1} if experiment == "spectral_gap" else {}
    return Run("", {key: str(value) for key, value in params.items()}, metrics)


def test_lone_seeds_are_pooled_and_stand_beside_the_published_exponent():
    runs = [
        run_of("spectral_gap", "quantum_mcmc", n, seed, {"spectral_gap": (1 + seed) / 2 ** (n / 2)})
        for n in SIZES
        for seed in range(2)
    ]
    (row,) = TABLES["gap_scaling"](runs)[0].rows
    assert (row["n=4"].value, row["k"].value) == pytest.approx((0.375, 0.5))
    assert row["k"].low < 0.5 < row["k"].high
    assert row["k" + PAPER].value == 0.264


def test_a_quantum_chain_is_timed_on_its_device_and_a_failed_run_has_no_rate():
    passed = {"converged": 1, "verified": 1, "ess_worst": 200, "ess_per_s": 1000}
    quantum = passed | {"simulated": 1, "ess_per_device_s": 10, "thin": 5}
    runs = [
        run_of("ess", sampler, n, seed, metrics | {"converged": seed != 2})
        for sampler, metrics in [("quantum_mcmc", quantum), ("sweep_gibbs", passed)]
        for n in SIZES
        for seed in range(3)
    ]
    steps, seconds = TABLES["mixing_rates"](runs)
    assert [cell.value for cell in steps.column("n=10")] == pytest.approx([0.1, 0.5])
    ratio = seconds.rows[1]["over quantum_mcmc"]
    assert (ratio.value, ratio.count, ratio.wanted) == pytest.approx((100, 2, 3))
    assert len(FIGURES["mixing_rates"](runs)[0].draw().axes) == 2
