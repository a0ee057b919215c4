"""A fitted proposal, corrected by Metropolis."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.random import default_rng

from bornbench.backends import AerNoisy, Backend, Native
from bornbench.circuits import VqcTraining
from bornbench.errors import InputError
from bornbench.metrics.scoring import score_draws
from bornbench.mrf import MRF, random_mrf
from bornbench.samplers import Hybrid, hybrid
from bornbench.testing import check_sampler
from oracles import random_model

UNTRAINED = VqcTraining(steps=0, restarts=1)


def status(model, draws):
    return score_draws(model, draws.states).status


def test_an_mps_proposal_keeps_the_contract():
    passed = check_sampler(Hybrid(proposal="mps", chi=2))
    assert passed == ["pairwise", "evidence", "higher_order", "zeros"]


@pytest.mark.parametrize("local_moves", [0, 1, None])
@pytest.mark.parametrize("poor", [{"proposal": "mps", "chi": 1}, {"train": UNTRAINED}], ids=str)
def test_a_poor_proposal_is_corrected(poor, local_moves, monkeypatch):
    monkeypatch.setattr(hybrid, "_BITS_AT_ONCE", 2**18)
    model = random_model(1, [2] * 4, max_order=4).tempered(0.5)
    sampler = Hybrid(**poor, local_moves=local_moves, thin=50 if local_moves == 0 else 5)
    draws = sampler.sample(model, default_rng(0))
    assert status(model, draws) == "verified"
    assert 0 < draws.metrics["acceptance_rate"] < 0.97


def test_a_mode_that_neither_the_proposal_nor_a_flip_reaches_is_found():
    same = np.where(np.eye(2), 0, -np.inf)
    model = MRF.from_factors([2] * 3, [((0, 1), same), ((1, 2), same), ((0,), [0, -1])])
    draws = Hybrid(proposal="mps", chi=1, thin=200).sample(model, default_rng(0))
    assert status(model, draws) == "verified"


def test_an_exact_proposal_is_accepted_on_a_model_too_large_to_list():
    model = random_mrf("chain", 200).tempered(0.5)
    sampler = Hybrid(proposal="mps", draws=500, burn_in=10)
    draws = sampler.sample(model, default_rng(0))
    assert draws.metrics["acceptance_rate"] == pytest.approx(0.99, abs=0.012)
    assert status(model, draws) == "verified"
    assert sampler.backend is None
    assert not draws.circuits


def test_a_run_to_a_target_trains_once_and_lists_its_circuits(monkeypatch):
    calls, train = [], hybrid.train_vqc
    monkeypatch.setattr(hybrid, "train_vqc", lambda *args: calls.append(1) or train(*args))
    model = random_mrf("chain", 4).tempered(0.3)
    draws = Hybrid(target_ess=5000, draws=10).sample(model, default_rng(0))
    assert len(calls) == 1
    assert score_draws(model, draws.states).metrics["ess_worst"] >= 5000
    assert [use.stage for use in draws.circuits] == ["sampling", "setup", "setup"]
    assert draws.circuits[0].shots * 2 * model.n == draws.updates


def test_noise_that_the_probabilities_include_does_no_harm():
    model, noisy = random_mrf("chain", 3).tempered(0.4), AerNoisy(cx_error=0.2, readout_error=0.2)
    draws = Hybrid(backend=noisy, train=UNTRAINED).sample(model, default_rng(0))
    assert status(model, draws) == "verified"


def test_noise_that_they_leave_out_is_refused():
    class Misread(Native):
        def prepare(self, circuit):
            shoot = super().prepare(circuit)
            return lambda shots, rng: shoot(shots, rng) ^ (rng.random((shots, circuit.n)) < 0.02)

    with pytest.raises(InputError, match="do not follow"):
        Hybrid(backend=Misread(), train=UNTRAINED).sample(random_mrf("chain", 3), default_rng(0))


def test_a_back_end_without_probabilities_is_refused_before_any_job():
    @dataclass(frozen=True)
    class ShotsOnly(Backend):
        max_qubits = 20

    with pytest.raises(InputError, match="probabilities, and ShotsOnly gives none"):
        Hybrid(backend=ShotsOnly(), train=VqcTraining(shots=100))
    with pytest.raises(InputError, match="past 12 qubits"):
        Hybrid(backend=AerNoisy(), train=VqcTraining(shots=100)).require_variables(13)
    with pytest.raises(InputError, match="Remove backend"):
        Hybrid(proposal="mps", backend=AerNoisy())
