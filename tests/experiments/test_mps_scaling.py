import numpy as np
import pytest

from bornbench.circuits.mps import load_mps
from bornbench.experiments.mps_scaling import MpsScaling
from bornbench.metrics import fidelity
from bornbench.mrf import RandomGraph
from bornbench.mrf.files import ModelFile
from oracles import all_states, brute_force


def test_the_metrics_describe_the_saved_state(tmp_path):
    graph = RandomGraph("erdos_renyi", 9, potentials="clique_table")
    result, model = MpsScaling(graph, chi=2).run(), graph.build()
    np.savez(tmp_path / "mps.npz", **result.artifacts["mps.npz"])
    state, grid = load_mps(tmp_path / "mps.npz"), all_states(model)
    p, q = brute_force(model)[0], np.exp(state.log_probability(grid))
    expected = {
        "fidelity": fidelity(p, q),
        "fidelity_se": 0,
        "marginal_mae": np.abs((p - q) @ grid).mean(),
        "n_params": 7 * 8 + 2 * 4,
        "compression": 512 / 64,
    }
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected)


def test_a_long_chain_has_finite_metrics():
    metrics = MpsScaling(RandomGraph("chain", 1200), draws=1000).run().metrics
    assert np.isfinite(list(metrics.values())).all()
    assert metrics["log10_compression"] > 308
    assert metrics["fidelity"] == pytest.approx(1)


def test_observed_variables_count_neither_in_compression_nor_against_enumeration(tmp_path):
    (tmp_path / "ring.txt").write_text("".join(f"{i} {(i + 1) % 30} -1\n" for i in range(30)))
    (tmp_path / "ring.evid").write_text("24 " + " ".join(f"{i} {i % 2}" for i in range(24)))
    graph = ModelFile(tmp_path / "ring.txt", evidence=tmp_path / "ring.evid", vartype="spin")
    metrics = MpsScaling(graph).run().metrics
    assert metrics["compression"] == pytest.approx(2**6 / metrics["n_params"])
    assert (metrics["fidelity"], metrics["fidelity_se"]) == (pytest.approx(1), 0)
    assert metrics["impossible_mass"] == 0
