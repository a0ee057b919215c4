from dataclasses import replace

import numpy as np
import pytest
from numpy.random import default_rng

from bornbench.metrics import score_draws
from bornbench.metrics.evidence import Evidence
from bornbench.metrics.planted import planted_faults
from bornbench.mrf import hard_mrf, log_partition, solve
from bornbench.samplers import SweepGibbs


def faults(model, states, independent=True, **settings):
    return list(planted_faults(Evidence(model, states, default_rng(0)), independent, **settings))


@pytest.mark.parametrize("beta", [0, 1, 3, 8])
def test_exact_draws_and_sound_chains_pass(beta):
    for seed in range(5):
        model, rng = hard_mrf("wishart", 12, seed, beta=beta), default_rng(seed)
        assert not faults(model, solve(model).sample(5000, rng)[None], solvable=True)
        assert not faults(model, SweepGibbs().sample(model, rng).states, False, solvable=True)


def test_a_small_missing_share_fails_against_the_truth():
    model = hard_mrf("wishart", 16, beta=1)
    rows = solve(model).sample(20_000, default_rng(0))
    share = np.exp(model.log_weight(model.planted) - log_partition(model)).sum()
    sound = score_draws(model, rows[None], independent=True)
    assert sound.status == "verified"
    assert sound.metrics["planted_share"] == pytest.approx(share, abs=4 * (share / 20_000) ** 0.5)

    rest = rows[~(rows[:, None] == model.planted).all(axis=2).any(axis=1)][None]
    assert score_draws(replace(model, planted=None), rest, independent=True).status == "verified"
    assert "miss the planted states" in score_draws(model, rest, independent=True).notes[0]


def test_one_mirror_image_is_not_enough():
    model = hard_mrf("wishart", 40, beta=20)
    assert not faults(model, np.tile(model.planted, (100, 1))[None])
    assert "one of the planted" in faults(model, np.tile(model.planted[0], (1, 200, 1)))[0].reason


def test_evidence_rules_out_one_planted_state():
    model = hard_mrf("wishart", 12).given({0: 1})
    assert not faults(model, solve(model).sample(2000, default_rng(0))[None], solvable=True)


@pytest.mark.system
@pytest.mark.parametrize(("beta", "status"), [(3, "unverified"), (6, "failed")])
def test_chains_that_agree_without_the_planted_states_fail_only_when_cold(beta, status):
    model = hard_mrf("wishart", 256, beta=beta)
    score = score_draws(model, SweepGibbs().sample(model, default_rng(0)).states)
    assert (score.status, score.metrics["planted_share"]) == (status, 0)
    assert ("miss the planted states" in score.notes[0]) == (status == "failed")
