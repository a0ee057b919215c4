"""A real Ray, of two nodes and of one, in a network namespace that has only loopback."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from bornbench.errors import InputError
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.plan import make_plan
from bornbench.harness.execution.launchers import on_ray
from bornbench.harness.execution.launchers.executors import launched
from clusters import NoNamespace, RayCluster, loopback_only, wait_until
from launcher_checks import (
    SECRETS,
    SameAsLocal,
    Site,
    Survives,
    assert_no_secrets,
    is_gone,
    other_numpy,
)
from mlflow_server import MlflowServer

pytest.importorskip("hydra_plugins.hydra_ray_launcher")
pytestmark = pytest.mark.system
LISTENING = """
import psutil
print(*(each.laddr.ip for each in psutil.net_connections() if each.status == "LISTEN"))
"""
# The server is in the namespace too, so its store is read from its files.
SERVE = """
import sys
from mlflow_server import MlflowServer
with MlflowServer(sys.argv[1]) as server:
    print(server.uri, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def namespace():
    with ExitStack() as stack:
        try:
            prefix = stack.enter_context(loopback_only())
        except NoNamespace:
            pytest.skip("Ray is run only in a network namespace, and none can be made here")
        yield prefix


@pytest.fixture(scope="module")
def cluster(namespace, tmp_path_factory):
    with RayCluster(namespace, *map(tmp_path_factory.mktemp, ["hidden", "nodes"])) as running:
        yield running


@pytest.fixture
def site(cluster, tmp_path):
    launcher = ["hydra/launcher=ray", f"hydra.launcher.ray.init.address={cluster.address}"]
    folder = cluster.hidden / tmp_path.name / "my work"
    with Site(folder, tmp_path / "board", launcher, cluster.prefix, logs=[cluster.logs]) as made:
        yield made


class TestTwoNodes(SameAsLocal, Survives):
    def test_code_and_files_reach_a_node_that_cannot_see_them(self, site, cluster):
        for digit in 1, 2, 3:
            for number in range(4):
                site.write(f"frames{digit}/{number}.txt", str(digit * 10**number))
        frames = f"experiment.frames=frames1,'{site.folder}/frames2','../my work/frames3'"
        site.run(
            "experiment=remote", frames, "seed=3", "+hydra.launcher.ray.remote.resources.second=1"
        )
        scores = [(run.data.metrics["sum"], run.data.metrics["score"]) for run in site.runs()]
        assert sorted(scores) == [(1010, 6.09), (2020, 6.09), (3030, 6.09)]
        wait_until(lambda: not list(cluster.scratch.glob("*/bornbench-*")), 30)

    def test_results_reach_a_tracking_server(self, site, namespace, tmp_path):
        from mlflow import MlflowClient

        server = MlflowServer(tmp_path / "server")
        command = [*namespace, sys.executable, "-c", SERVE, server.folder]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=Path(__file__).parents[1], **pipes) as holder:
            uri = holder.stdout.readline().strip()
            assert uri.startswith("http://127.0.0.1:")
            output = site.run("experiment=remote", "seed=1,2", MLFLOW_TRACKING_URI=uri)
        assert "2 finished" in output
        client = MlflowClient(f"sqlite:///{server.folder}/server.db")
        experiment = client.get_experiment_by_name("remote").experiment_id
        runs = client.search_runs([experiment], "metrics.score > 0")
        assert sorted(run.data.metrics["score"] for run in runs) == [2.09, 4.09]
        assert {run.info.status for run in runs} == {"FINISHED"}
        assert all(server.artifact(run, "big.bin").exists() for run in runs)
        assert not (site.folder / "mlruns").exists()

    def test_only_a_job_that_needs_the_token_gets_it(self, site, cluster):
        check = "import os; from bornbench.experiments.result import Result\n"
        check += "class Plain:\n def run(self):\n"
        check += "  return Result({'has': 'BLUEQUBIT_API_TOKEN' in os.environ})\n"
        site.write("tokens.py", check + "class OnBlueQubit(Plain): pass\n")
        for name in "Plain", "OnBlueQubit":
            site.write(f"experiment/{name}.yaml", f"_target_: tokens.{name}\n")
        site.run("experiment=Plain,OnBlueQubit", "workers=1", **SECRETS)
        has = {name: run.data.metrics["has"] for name, run in site.by("experiment").items()}
        assert has == {"Plain": 0, "OnBlueQubit": 1}
        assert_no_secrets(cluster.logs)

    def test_a_node_with_other_libraries_is_refused(self, site, tmp_path):
        path = other_numpy(tmp_path / "other")
        setting = f"+hydra.launcher.ray.init.runtime_env.env_vars.PYTHONPATH='{path}'"
        assert "numpy is 1.0 there" in site.run("experiment=remote", setting, status=2)
        assert not (site.folder / "mlruns" / "mlflow.db").exists() or not site.runs()

    def test_both_nodes_work_and_losing_one_fails_only_its_job(self, site, cluster):
        driver = site.start("experiment=remote", "experiment.mode=wait", "seed=range(4)")
        jobs = {node: (seed, pid) for seed, node, pid in site.waiting(2)}
        assert jobs.keys() == {"head", "second"}
        seed, pid = jobs["second"]
        site.wait_for(["RUNNING"] * 2)
        cluster.tell("kill second")
        wait_until(lambda: is_gone(pid))
        (site.board / "go").touch()
        output, _ = driver.communicate(timeout=180)
        assert "3 finished, 1 failed" in output
        assert site.by("seed")[str(seed)].info.status == "FAILED"
        cluster.tell("add second")


def test_it_makes_its_own_ray_quiet_before_starting_it(monkeypatch):
    """The namespace brings these settings along, so here they are read with no Ray started."""
    seen = {}

    def start(**settings):
        config = Path(os.environ["HOME"], "ray_bootstrap_config.yaml").read_text()
        seen.update(settings, **os.environ, config=config)

    ray = SimpleNamespace(init=start, shutdown=list, exceptions=SimpleNamespace(RayError=OSError))
    monkeypatch.setitem(sys.modules, "ray", ray)
    monkeypatch.delenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", raising=False)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    executor = launched(make_plan(Grid(["hydra/launcher=ray"])).options)
    with pytest.raises(InputError, match="too early"), executor:
        pass
    assert not seen
    monkeypatch.setattr(on_ray, "_require_first_import", list)
    with executor:
        pass
    assert (seen["address"], seen["include_dashboard"], seen["config"]) == ("local", False, "{}")
    assert seen["RAY_USAGE_STATS_ENABLED"] == seen["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"


def test_planning_does_not_import_ray():
    """Ray reads at its import whether to keep to loopback."""
    plan = "launched(make_plan(Grid(['hydra/launcher=ray'])).options)"
    names = (
        f"from {each.__module__} import {each.__name__}" for each in (launched, make_plan, Grid)
    )
    script = "\n".join([*names, plan, "import sys; sys.exit('ray' in sys.modules)"])
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_job_that_cannot_fit_this_machine_is_refused(namespace, tmp_path):
    with Site(tmp_path / "work", tmp_path / "board", ["hydra/launcher=ray"], namespace) as site:
        memory = f"+hydra.launcher.ray.remote.memory={10**15}"
        assert "no node of Ray has" in site.run("experiment=remote", "workers=1", memory, status=2)


def test_with_no_address_it_starts_a_quiet_ray_and_stops_it(namespace, tmp_path):
    prefix = [*namespace, "env", "-u", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"]  # it must set its own
    with Site(tmp_path / "work", tmp_path / "board", ["hydra/launcher=ray"], prefix) as site:
        command = "experiment=remote", "experiment.mode=wait", "threads=2", "workers=1"
        driver = site.start(*command, **SECRETS)
        site.waiting(1)
        family = psutil.Process(driver.pid).children(recursive=True)
        raylet = next(process for process in family if process.name() == "raylet")
        home, logs = (Path(raylet.environ()[name]) for name in ("HOME", "RAY_TMPDIR"))
        assert home.name.startswith("bornbench-")
        assert (home / "ray_bootstrap_config.yaml").read_text() == "{}"
        assert "--node_ip_address=127.0.0.1" in raylet.cmdline()
        sockets = subprocess.check_output([*namespace, sys.executable, "-c", LISTENING], text=True)
        assert {address.removeprefix("::ffff:") for address in sockets.split()} == {"127.0.0.1"}
        (site.board / "go").touch()
        output, _ = driver.communicate(timeout=120)
        assert "1 finished" in output
        assert "token" not in output
        assert site.runs()[0].data.metrics["threads"] == 2
        assert not home.exists()
        assert not raylet.is_running()
        assert_no_secrets(logs)
