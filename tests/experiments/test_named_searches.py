import numpy as np
import pytest

SHOTS = "data=bits_file data.path=shots.npy train.steps=20"
GRID = "experiment.x_bits=3 experiment.y_bits=3"


@pytest.mark.system
@pytest.mark.parametrize(
    ("name", "keys", "curve", "score"),
    [
        ("vqc", "graph=file graph.path=model.uai train.budget=20", "best_infidelity", "fidelity"),
        ("rbm", SHOTS, "validation_loss", "mmd2_test"),
        ("autoregressive", SHOTS, "validation_loss", "log_likelihood_test"),
        ("iqp", SHOTS, "validation_loss", "mmd2_test"),
        (
            "dcgan",
            f"data=field_file data.path=flow.npy train.steps=100 {GRID}",
            "anchor_error",
            "pdf_js",
        ),
    ],
)
def test_a_named_search_runs_on_a_users_file(project, name, keys, curve, score):
    rng = np.random.default_rng(0)
    np.save(project.folder / "shots.npy", rng.integers(2, size=(200, 5)))
    np.save(project.folder / "flow.npy", rng.normal(size=(30, 8, 8)).cumsum(axis=0))
    project.write("model.uai", "MARKOV 2 2 2 1 2 0 1 4 1 2 5 2")
    short = "search.trials=2", "search.test.seed=7", "workers=1"
    output = project.run("-m", f"sweeps=tune_{name}", *keys.split(), *short)
    assert "2 complete" in output
    finals = [run.data.metrics for run in project.runs() if run.data.params.get("seed") == "7"]
    assert finals
    assert all({curve, score} <= metrics.keys() for metrics in finals)


@pytest.mark.system
def test_the_generators_sweep_ranks_every_model_on_a_users_file_alone(project):
    np.save(project.folder / "shots.npy", np.random.default_rng(0).integers(2, size=(200, 5)))
    project.run("-m", "sweeps=generators", "data.path=shots.npy", "train.steps=10", "workers=1")
    runs = [run.data for run in project.runs() if "mmd2_test" in run.data.metrics]
    assert [run.params["data"] for run in runs] == ["bits_file"] * 10
    for metrics in (run.metrics for run in runs):
        fallback = -metrics["mmd2_validation"]
        assert metrics["loss_validation"] == -metrics.get("log_likelihood_validation", fallback)
