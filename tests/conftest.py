import os
from pathlib import Path

import pytest

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)


@pytest.fixture(scope="session")
def public_data():
    """The folder of public benchmark files, which are not part of the project."""
    folder = os.environ.get("BORNBENCH_PUBLIC_DATA")
    if not folder:
        pytest.skip("BORNBENCH_PUBLIC_DATA is not set")
    return Path(folder).resolve()
