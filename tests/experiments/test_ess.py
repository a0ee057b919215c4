import io
from dataclasses import dataclass

import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.experiments.ess import Ess
from bornbench.mrf import MRF, RandomGraph
from bornbench.mrf.files import ModelFile
from bornbench.samplers import Amplitude, Vqc
from bornbench.samplers.block_gibbs import BlockGibbs
from bornbench.samplers.gibbs import Gibbs
from bornbench.samplers.inverse_cdf import InverseCdf
from bornbench.samplers.sweep_gibbs import SweepGibbs
from oracles import random_model


@dataclass(frozen=True)
class Given:
    model: MRF

    def build(self):
        return self.model


@pytest.mark.parametrize(
    ("family", "site", "clique"),
    [
        ("chain", 16.63856, 10.92930),
        ("erdos_renyi", 15.18330, 6.26916),
        ("two_clique", 13.93564, 3.80486),
        ("barbell", 15.12906, 8.57575),
    ],
)
def test_exact_and_estimated_tau_match_the_reference(family, site, clique):
    for sampler, tau in (Gibbs(), site), (BlockGibbs(), clique), (InverseCdf(), 1):
        result = Ess(RandomGraph(family, 10), sampler).run()
        metrics = result.metrics
        assert metrics["tau_exact"] == pytest.approx(tau, abs=1e-5)
        assert abs(metrics["ess"] - 12000 / tau) < 4 * metrics["ess_se"]
        assert (metrics["converged"], result.notes) == (1, [])


def test_rates_artifacts_and_repeatability():
    experiment = Ess(RandomGraph("chain", 8), Gibbs(chains=3, draws=2000, burn_in=500), seed=3)
    result = experiment.run()
    metrics = result.metrics
    assert set(Ess.headline) <= set(metrics)
    assert metrics["ess"] * metrics["tau"] == pytest.approx(6000)
    assert metrics["ess_per_update"] == pytest.approx(metrics["ess_worst"] / 7500)
    assert metrics["ess_per_s"] == pytest.approx(metrics["ess_worst"] / metrics["sampling_seconds"])
    assert metrics["ess_per_s_amortized"] < metrics["ess_per_s"]
    assert result.artifacts["draws.npz"]["states"].shape == (3, 2000, 8)
    assert experiment.run().metrics["ess"] == metrics["ess"]


def test_thinning_and_evidence_enter_the_exact_tau():
    model = random_model(1, [3, 2, 4, 2, 3], zeros=0.2).given({1: 0})
    for sampler in Gibbs(thin=3, draws=20_000), BlockGibbs(thin=2, draws=20_000):
        metrics = Ess(Given(model), sampler).run().metrics
        assert metrics["converged"] == 1
        assert abs(metrics["ess"] - 80_000 / metrics["tau_exact"]) < 4 * metrics["ess_se"]


def test_the_error_of_the_ess_matches_its_spread():
    runs = [Ess(RandomGraph("chain", 6), Gibbs(), seed).run().metrics for seed in range(30)]
    spread = np.std([run["ess"] for run in runs], ddof=1)
    assert 0.5 < spread / np.mean([run["ess_se"] for run in runs]) < 1.4


@pytest.mark.parametrize(
    ("graph", "sampler"),
    [
        (RandomGraph("chain", 1), Gibbs(chains=1, draws=1)),
        (RandomGraph("chain", 4, beta=1000), Gibbs()),
        (RandomGraph("erdos_renyi", 90), SweepGibbs(chains=6, draws=200, burn_in=20)),
    ],
)
def test_odd_runs_have_finite_metrics_and_a_picture(graph, sampler):
    result = Ess(graph, sampler).run()
    assert np.isfinite(list(result.metrics.values())).all()
    picture = io.BytesIO()
    result.artifacts["diagnostics.png"].savefig(picture, format="png")
    assert picture.getvalue().startswith(b"\x89PNG")


@pytest.mark.parametrize("sampler", [Amplitude, Vqc])
def test_a_model_too_large_for_a_circuit_is_refused_before_the_run(sampler):
    Ess(RandomGraph("chain", 26), sampler())
    with pytest.raises(InputError, match="26 variables, not 27"):
        Ess(RandomGraph("chain", 27), sampler())


def test_too_many_draws_are_refused():
    with pytest.raises(InputError, match="GiB"):
        Ess(RandomGraph("chain", 8), Gibbs(draws=10**10)).run()


@pytest.mark.parametrize("name", ["Grids_12", "Promedus_24"])
def test_public_models_that_trap_gibbs(public_data, name):
    path = public_data / "uai" / f"{name}.uai"
    result = Ess(ModelFile(path, evidence=path.with_suffix(".uai.evid")), SweepGibbs()).run()
    assert result.metrics["converged"] == 0
    assert result.metrics["ess"] < 10
    assert not [name for name in result.metrics if "_per_" in name]
    assert result.notes[0].startswith("Not converged")


def test_a_simulators_speed_is_labelled():
    graph = RandomGraph("chain", 6)
    result = Ess(graph, Amplitude()).run()
    assert result.metrics["simulated"] == 1 and "simulator's" in result.notes[-1]
    assert "simulated" not in Ess(graph, InverseCdf()).run().metrics
