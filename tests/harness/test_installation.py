import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
import urllib.request
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

from bornbench.harness.config.catalogue import SHIPPED
from mlflow_server import free_port


def test_the_wheel_works_in_an_empty_folder(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=SHIPPED, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    (tmp_path / "empty").mkdir()
    # -S skips the .pth file that leads to the checkout.
    path = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    output = subprocess.check_output(
        [sys.executable, "-S", "-m", "src.run", "-m", "sweeps=ess", "--cfg", "job"],
        cwd=tmp_path / "empty",
        env=os.environ | {"PYTHONPATH": path},
        text=True,
    )
    assert output.count("\nexperiment:\n") == 360


def test_a_gibbs_run_loads_no_heavy_library():
    script = (
        "import sys\n"
        "from bornbench.harness.config.composer import Grid\n"
        "from bornbench.harness.config.plan import make_plan\n"
        "make_plan(Grid(['n=4'])).jobs[0].experiment.build().run()\n"
        "print(sorted({'torch', 'qiskit', 'quimb', 'mlflow', 'optuna'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.skipif(sys.platform == "win32", reason="uses process groups")
@pytest.mark.system
def test_the_ui_serves_this_folders_runs_and_artifacts(project):
    project.run(*project.add_probe())
    port = free_port()
    scripts = str(Path(sys.executable).parent)
    server = subprocess.Popen(
        [shutil.which("bornbench", path=scripts), "ui", "--port", str(port)],
        cwd=project.folder,
        env=os.environ | {"PATH": scripts},  # MLflow would ask a Docker daemon that it finds
        start_new_session=True,
    )
    address = f"http://127.0.0.1:{port}/get-artifact?path=note.txt&run_uuid="
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    served = None
    try:
        deadline = time.monotonic() + 90
        while served is None and server.poll() is None and time.monotonic() < deadline:
            time.sleep(0.5)
            with suppress(OSError):
                served = direct.open(address + project.runs()[0].info.run_id).read()
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
    assert served == b"hello"
