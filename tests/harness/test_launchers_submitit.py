"""submitit's local executor, with the store in a folder and on a real MLflow server."""

import pytest

from launcher_checks import Site, Survives
from mlflow_server import MlflowServer

pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
pytestmark = pytest.mark.system


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "my work", tmp_path / "board", ["hydra/launcher=submitit_local"]) as made:
        yield made


class TestLocalExecutor(Survives):
    """Its jobs take the route of Slurm's, whose tests compare the results with local ones."""

    def test_results_reach_a_tracking_server(self, site, tmp_path):
        with MlflowServer(tmp_path / "server") as server:
            command = "experiment=remote", "seed=1,2"
            assert "2 finished" in site.run(*command, MLFLOW_TRACKING_URI=server.uri)
            experiment = server.client.get_experiment_by_name("remote").experiment_id
            runs = server.client.search_runs([experiment], "metrics.score > 0")
            assert sorted(run.data.metrics["score"] for run in runs) == [2.09, 4.09]
            assert all(server.artifact(run, "big.bin").exists() for run in runs)
        assert not (site.folder / "mlruns").exists()
