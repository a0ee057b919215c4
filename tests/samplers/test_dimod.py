import traceback
from concurrent.futures import Future
from typing import ClassVar

import numpy as np
import pytest
from numpy.random import default_rng

from bornbench.errors import InputError
from bornbench.experiments import Ess
from bornbench.metrics import score_draws
from bornbench.mrf import MRF, SK, DenseGlass, hard_mrf, solve
from bornbench.samplers import DimodSampler

dimod = pytest.importorskip("dimod")
pytest.importorskip("dwave.samplers")


class Annealer:
    """Exact at its own temperature. Its reads come late, counted, as bits, and in reverse order."""

    parameters: ClassVar = {"num_reads": [], "anneal_time": []}
    log: ClassVar = []

    def __init__(self, beta=1.0, token=None):
        self.beta, self.token = beta, token
        self.log.append("open")

    def sample(self, bqm, num_reads=1, **settings):
        self.log.append((num_reads, settings))
        if self.token == "expired-sesame":
            raise OSError(f"401 for {self.token}")
        model = MRF.from_bqm(bqm, self.beta)
        rows = solve(model).sample(num_reads, default_rng(0)).astype(np.int8)
        labelled = rows[:, ::-1], list(model.labels or range(model.n))[::-1]
        timing = {"timing": {"qpu_sampling_time": 2e5}}
        reads = dimod.SampleSet.from_samples(labelled, "BINARY", 0, timing, sort_labels=False)
        future = Future()
        future.set_result(reads.aggregate())
        return dimod.SampleSet.from_future(future)

    def close(self):
        self.log.append("close")


class SeededAtBirth:
    def __init__(self, seed=None):
        self.rng = default_rng(seed)

    def sample(self, bqm):
        return dimod.SampleSet.from_samples_bqm(
            {label: self.rng.choice([-1, 1]) for label in bqm.variables}, bqm
        )


class Forgetful:
    def sample(self, bqm):
        return dimod.SampleSet.from_samples({0: 1}, "SPIN", 0)


def mock(name="Annealer", **settings):
    Annealer.log.clear()
    return DimodSampler(class_name=f"{__name__}:{name}", **settings)


@pytest.mark.parametrize("name", ["SimulatedAnnealingSampler", "PathIntegralAnnealingSampler"])
def test_the_annealers_end_at_the_model_s_temperature(name):
    metrics = Ess(SK(8), DimodSampler(class_name=name, draws=500)).run().metrics
    assert metrics["verified"]
    assert metrics["beta_eff"] == pytest.approx(1.5, abs=4 * metrics["beta_eff_se"])
    assert metrics["updates"] == 500 * 8 * 200


def test_a_schedule_of_the_user_s_is_followed():
    sampler = DimodSampler(parameters={"beta_range": [0.1, 0.4], "num_sweeps": 100})
    metrics = Ess(DenseGlass(8, beta=0.5), sampler).run().metrics
    assert not metrics["converged"]
    assert "ess_per_s" not in metrics
    assert metrics["beta_eff"] == pytest.approx(0.2, abs=4 * metrics["beta_eff_se"])


def test_labels_counts_and_evidence_are_respected():
    model = hard_mrf("dense_glass", 7, beta=0.5).named("gcafbed").given({1: 1, 4: 0})
    states = mock(draws=4000).sample(model, default_rng(0)).states
    score = score_draws(model, states, independent=True)
    assert states.shape == (1, 4000, 7)
    assert score.status == "verified"
    assert score.metrics["ess_worst"] > 2500


def test_a_client_is_called_once_a_chain_and_closed():
    sampler = mock(chains=2, arguments={"beta": 0.6}, parameters={"anneal_time": 20})
    metrics = Ess(SK(8), sampler).run().metrics
    assert Annealer.log == ["open", *[(1000, {"anneal_time": 20})] * 2, "close"]
    assert "tau_exact" not in metrics
    assert metrics["device_seconds"] == pytest.approx(0.4)
    assert metrics["beta_eff"] == pytest.approx(0.9, abs=6 * metrics["beta_eff_se"])


@pytest.mark.parametrize(
    "sampler",
    [
        lambda: DimodSampler(class_name="RandomSampler", draws=20),
        lambda: DimodSampler(composites=("TrackingComposite",), draws=20),
        lambda: mock("SeededAtBirth", chains=20),
    ],
)
def test_the_seed_reaches_the_sampler(sampler):
    model = hard_mrf("sk", 8)
    one, again, other = (sampler().sample(model, default_rng(k)).states for k in (0, 0, 1))
    assert one.size == 20 * 8
    assert np.array_equal(one, again)
    assert not np.array_equal(one, other)


def test_a_token_comes_from_the_environment_and_is_in_no_message(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "expired-sesame")
    sampler = mock(environment={"token": "MY_TOKEN"})
    with pytest.raises(InputError, match=r"401 for \[MY_TOKEN\]") as caught:
        sampler.sample(hard_mrf("sk", 4), default_rng(0))
    assert "sesame" not in repr(sampler) + "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"arguments": {"token": "sesame"}}, "sampler.environment.token="),
        ({"arguments": {"headers": [{"Authorization": "sesame"}]}}, "Settings are logged"),
        ({"environment": {"token": "sesame"}}, "must name an environment variable"),
        ({"parameters": {"num_reads": 5}}, "sampler.draws"),
        ({"parameters": {"num_sweep": 5}}, "Did you mean num_sweeps"),
        ({"parameters": {"num_sweeps": 0}}, "num_sweeps must be"),
        ({"class_name": "TabuSamplr"}, "Did you mean TabuSampler"),
        ({"class_name": "nowhere.Sampler"}, "Cannot load"),
        ({"class_name": "builtins.dict"}, "no method sample"),
        ({"class_name": "NullSampler"}, "no reads"),
        ({"class_name": f"{__name__}:Forgetful"}, "lack the variable 1"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message) as caught:
        DimodSampler(**settings).sample(hard_mrf("sk", 4), default_rng(0))
    assert "sesame" not in str(caught.value)


def test_only_binary_pairwise_models_are_taken():
    with pytest.raises(InputError, match="binary pairwise"):
        mock().sample(hard_mrf("potts", 9), default_rng(0))
    assert not Annealer.log
