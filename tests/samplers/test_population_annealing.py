"""What the contract of every sampler leaves out: descent, and the bias of Z."""

import numpy as np
import pytest
from numpy.random import default_rng

from bornbench.errors import InputError
from bornbench.metrics import score_draws
from bornbench.mrf import hard_mrf, log_partition, random_mrf
from bornbench.mrf.annealing import Annealing
from bornbench.samplers import PopulationAnnealing
from oracles import random_model


def test_the_ess_matches_the_spread_between_runs():
    model, rng = hard_mrf("ea2d", 16, beta=3), default_rng(0)
    draw = PopulationAnnealing(chains=4).prepare(model, rng)
    runs = np.array([draw(rng).states for _ in range(100)])
    true = 0.25 / np.square(runs.mean(axis=(1, 2)) - 0.5).mean()  # by the symmetry of a flip
    stated = np.mean([score_draws(model, states).metrics["ess_worst"] for states in runs[:5]])
    assert true < 4 * 512 / 2, "the members must be related for this to show anything"
    assert 0.55 < stated / true < 1.35


def test_potts_draws_in_lanes_are_verified():
    model = hard_mrf("potts", 9)
    draws = PopulationAnnealing(draws=4000).sample(model, default_rng(0))
    assert score_draws(model, draws.states).status == "verified"


def test_collapsed_families_fail_the_checks():
    model = hard_mrf("sk", 64, beta=4)
    draws = PopulationAnnealing(sweeps=4).sample(model, default_rng(0))
    assert draws.metrics["families"] < 5
    assert score_draws(model, draws.states).status == "failed"


@pytest.mark.parametrize("model", [hard_mrf("sk", 6), random_model(2, [2, 3, 2, 2], zeros=0.5)])
def test_z_is_unbiased_even_in_a_tiny_population(model):
    annealing, rng = Annealing.of(model), default_rng(0)
    log_zs = np.array([annealing.run(3, rng).log_z for _ in range(1500)])
    ratios = np.exp(log_zs - log_partition(model))
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / np.sqrt(len(ratios)) < 0.2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sweeps": 3}, "sweeps"),
        ({"sweeps": 8, "max_updates": 1e9}, "Give one"),
        ({"max_updates": 100}, "shortest schedule"),
        ({"chains": 1, "draws": 10**8}, "over the limit"),
    ],
)
def test_what_cannot_run_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        PopulationAnnealing(**settings).sample(random_mrf("chain", 8), default_rng(0))
