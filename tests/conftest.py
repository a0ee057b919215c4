import os
from pathlib import Path

import pytest

from project import Project

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
for library in "OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON":
    os.environ[f"{library}_NUM_THREADS"] = "1"
os.environ.pop("MLFLOW_TRACKING_URI", None)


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
