import math

import numpy as np
import pytest
from scipy import signal, stats

from bornbench.metrics import effective_sample_size
from bornbench.metrics.agreement import Claim, Conflict, conflicts


def test_two_means_are_compared_as_welch_does():
    first, second = Claim(0.0, 1.0, 100), Claim(5.0, 1.0, 100)
    p_value = stats.ttest_ind_from_stats(0, 11**0.5, 11, 5, 11**0.5, 11, equal_var=False).pvalue
    assert conflicts([first, second], 1.01 * p_value) == [(0, 1, None), (1, 0, None)]
    assert not conflicts([first, second], 0.99 * p_value)
    # A third run makes three pairs, each held to a third of the rate.
    assert not conflicts([first, second, Claim(2.5, 1.0, 100)], 2.9 * p_value)
    assert conflicts([first, second, Claim(2.5, 1.0, 100)], 3.1 * p_value)


@pytest.mark.parametrize("runs", [2, 12])
def test_sound_chains_keep_to_the_false_alarm_rate(runs):
    rng, trials, rate, alarms = np.random.default_rng(runs), 300, 0.05, 0
    for _ in range(trials):
        claims = []
        for memory in rng.uniform(0, 0.8, runs):  # skewed, and all of one mean and variance
            noise = (rng.exponential(size=1100) - 1) * math.sqrt(1 - memory**2)
            series = signal.lfilter([1], [1, -memory], noise)[100:]
            ess = float(effective_sample_size(series[None]))
            claims.append(Claim(series.mean(), series.std() / math.sqrt(ess), ess))
        alarms += bool(conflicts(claims, rate))
    assert alarms / trials < rate + 3 * math.sqrt(rate * (1 - rate) / trials)


def test_a_short_run_that_saw_no_rare_state_is_not_accused():
    long = Claim(-0.01, math.sqrt(0.01 / 1e6), 1e6)  # one draw in a hundred is lower by 1
    assert not conflicts([Claim(0.0, 0.0, 100), long])
    assert conflicts([Claim(0.0, 0.0, 1e5), long])
    assert not conflicts([Claim(0.1 + 0.2, 0.0, 4), Claim(0.3, 0.0, 4)])


def test_a_verified_run_shows_another_wrong_which_then_doubts_no_other():
    claims = [Claim(22.4, 0.05), Claim(29.6, 0.05, verified=True), Claim(29.61, 0.05)]
    assert conflicts(claims) == [Conflict(0, 1, "verified")]


def test_a_failed_run_counts_by_its_bound_and_not_by_its_mean():
    chain = Claim(245, 0.2, log_z_lower=255, log_z_upper=280)
    assert conflicts([chain, Claim(286, passed=False, log_z_lower=286.7)]) == [(0, 1, "bound")]
    assert not conflicts([chain, Claim(286, passed=False, log_z_lower=279)])
