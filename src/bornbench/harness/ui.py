"""`bornbench ui`: MLflow's own UI on this folder's store."""

import os
import sys
from typing import NoReturn

from bornbench.errors import InputError
from bornbench.tracking import Store


def open_ui(port: int) -> NoReturn:
    """Become MLflow's server, on loopback."""
    store = Store()
    if store.is_server:
        raise InputError("MLFLOW_TRACKING_URI names a server. Open that address in a browser.")
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--workers", "1"]
    address = f"http://127.0.0.1:{port}"
    if store.embedded:
        if not store.embedded.database.exists():
            raise InputError("There are no runs here. Go to the folder where you ran the sweep.")
        with store.explained():
            latest = store.patiently(lambda: next(store.tracking.search(page=1), None))
        if latest:  # the front page opens every experiment on a view for language models
            address += f"/#/experiments/{latest.experiment}/runs?workflowType=machine_learning"
        command += ["--default-artifact-root", store.embedded.artifact_root, "--no-serve-artifacts"]
    print(f"Starting the MLflow UI at {address} (Ctrl-C stops it).")
    print("If an experiment shows no runs, choose 'Model training' at the top left.", flush=True)
    # The URI may hold a password, so it stays off the command line. Job runners take gigabytes.
    settings = {
        "MLFLOW_BACKEND_STORE_URI": store.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    os.execve(sys.executable, [*command, "--port", str(port)], os.environ | settings)
