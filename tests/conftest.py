import os
import signal
from pathlib import Path

import pytest

from bluequbit_service import TOKEN, Service
from project import Project

pytest.register_assert_rewrite("launcher_checks")
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
for library in "OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON":
    os.environ[f"{library}_NUM_THREADS"] = "1"
os.environ.pop("MLFLOW_TRACKING_URI", None)
# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def _shared_service():
    with Service() as service:
        yield service


@pytest.fixture(autouse=True)
def _bluequbit_on_loopback(_shared_service, monkeypatch):
    """No test, nor any command that it starts, can reach the real service or use a real token."""
    monkeypatch.setenv("BLUEQUBIT_MAIN_ENDPOINT", f"{_shared_service.address}/api/v1")
    monkeypatch.setenv("BLUEQUBIT_API_TOKEN", TOKEN)
    monkeypatch.setenv("BLUEQUBIT_TESTING", "1")
    monkeypatch.delenv("BLUEQUBIT_EXECUTION_MODE", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public benchmark files, which are not part of the project."""
    folder = os.environ.get("BORNBENCH_PUBLIC_DATA")
    if not folder:
        pytest.skip("BORNBENCH_PUBLIC_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my work"
    folder.mkdir()
    return Project(folder)
