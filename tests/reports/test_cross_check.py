import pytest

from bornbench.reports.cross_check import cross_check

from .synthetic import sampler


def test_a_noisy_run_that_passed_cannot_cast_doubt_on_a_verified_one():
    error = {"mean_log_weight_se": 0.01, "ess_worst": 10_000}
    runs = {
        "exact": sampler("gibbs", 1, mean_log_weight=5.04, **error),
        "noisy": sampler("qcgm", 1, params={"backend": "qpu"}, mean_log_weight=4.96, **error),
    }
    found = cross_check(runs, dict.fromkeys(runs, "0.3.0"))
    assert "shown wrong by gibbs" in found["noisy"].shown_wrong
    assert not (found["exact"].disputed or found["exact"].shown_wrong)


@pytest.mark.parametrize("name", ["file", "vqc", "mps", "gibbs"])
def test_a_slight_bias_that_passed_its_checks_cannot_dispute_an_exact_method(name):
    error = {"mean_log_weight_se": 0.01, "ess_worst": 10_000}
    runs = {
        "exact": sampler("junction_tree", 1, mean_log_weight=5.04, **error),
        "right": sampler("file", 1, mean_log_weight=5.05, **error),
        "biased": sampler(name, 1, mean_log_weight=4.96, **error),
    }
    found = cross_check(runs, dict.fromkeys(runs, "0.3.0"))
    assert "shown wrong by junction_tree" in found["biased"].shown_wrong
    assert not (found["exact"].disputed or found["exact"].shown_wrong or "right" in found)
