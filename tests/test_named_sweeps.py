"""The named sweeps and searches that no other test or example runs, cut short."""

import pytest

pytestmark = pytest.mark.system

SHORTER = {
    "turbulence": "seed=0 train.steps=20 model=iqp,rbm,dcgan,anchor_mean",
    "compactness": "model=iqp,dct,pod model.budget=12488 train.steps=20",
    "dcgan_scaling": "seed=0 train.steps=20 model=dcgan experiment.anchors=10,30",
    "hard_models": "graph=heavy_hex",
    "noise": "graph=heavy_hex qpu.error_scale=1",
    "qcgm": "n=2,3 seed=0",
    "quantum_mcmc": "n=4 seed=0",
    "tune_vqc": "search.trials=2 search.test=null",
}


@pytest.mark.parametrize("name", SHORTER)
def test_it_runs_and_makes_its_own_tables(name, project):
    output = project.run("-m", f"sweeps={name}", *SHORTER[name].split())
    assert "could not be made" not in output
    assert {run.info.status for run in project.runs()} == {"FINISHED"}
