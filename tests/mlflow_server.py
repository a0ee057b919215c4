"""A real `mlflow server` on loopback, which can be killed and started again."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def postgres():
    """The URI of a new PostgreSQL on loopback. Without one the test skips, or in CI fails."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    if not (found and find_spec("psycopg2")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs PostgreSQL and psycopg2")
    programs, port = Path(found).resolve().parent, free_port()
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:  # pytest's are closed to other users
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "--pgdata", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=mlflow", "--auth=trust", "--encoding=UTF8", "--no-locale", "-N")
        options = f"-h 127.0.0.1 -p {port} -k '' -F"
        run("pg_ctl", "start", "--log=log", f"--options={options}")
        try:
            yield f"postgresql+psycopg2://mlflow@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


class MlflowServer:
    """`with MlflowServer(folder) as server:`, then set MLFLOW_TRACKING_URI to `server.uri`."""

    def __init__(self, folder, database=None):
        self.folder = Path(folder)
        self._database = database or f"sqlite:///{self.folder}/server.db"
        self.port = free_port()
        self.uri = f"http://127.0.0.1:{self.port}"
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def client(self):
        from mlflow import MlflowClient

        return MlflowClient(self.uri)

    def artifact(self, run, name):
        """Where the server keeps this file of a run."""
        place = run.info.artifact_uri.removeprefix("mlflow-artifacts:/")
        return self.folder / "artifacts" / place / name

    def start(self):
        if self._process:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-m", "mlflow", "server", "--workers", "1"]
        command += ["--host", "127.0.0.1", "--port", str(self.port)]
        command += ["--backend-store-uri", self._database]
        command += ["--artifacts-destination", str(self.folder / "artifacts")]
        settings = {
            "PATH": str(Path(sys.executable).parent),  # MLflow would ask a Docker that it finds
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        with (self.folder / "server.log").open("a") as log:
            self._process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=os.environ | settings,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        deadline = time.monotonic() + 180
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                direct.open(f"{self.uri}/api/2.0/mlflow/experiments/get?experiment_id=0").close()
                return
            time.sleep(0.2)
        self.stop()
        raise RuntimeError((self.folder / "server.log").read_text())

    def stop(self):
        """Without warning, as in a crash."""
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._process = None
