"""The executor for `hydra/launcher=ray`. It assumes no shared file system."""

import os
import secrets
import signal
import site
import tempfile
import textwrap
import time
import uuid
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from omegaconf import OmegaConf

from bornbench.errors import InputError
from bornbench.harness.config.identity import file_digest, user_code
from bornbench.harness.config.plan import Options
from bornbench.harness.config.sources import is_installed
from bornbench.harness.execution.executor import News
from bornbench.harness.execution.job import Job
from bornbench.harness.execution.launchers.choice import Launcher
from bornbench.harness.execution.launchers.environment import environment
from bornbench.harness.execution.launchers.ledger import Ledger
from bornbench.harness.execution.launchers.mirror import input_paths
from bornbench.harness.execution.launchers.orders import Order, Refusal, pieces, wants_gpu
from bornbench.harness.execution.launchers.ray_task import Parcel, run_order
from bornbench.harness.output import warn

_SECONDS_TO_CANCEL = 4.0
_ATTEMPTS_TO_START = 3


class RayExecutor:
    def __init__(self, options: Options, launcher: Launcher) -> None:
        settings = (launcher.given or launcher.defaults)["ray"]
        self._init, self._remote = dict(settings["init"]), dict(settings["remote"])
        self._address = self._init.pop("address", None) or os.environ.get("RAY_ADDRESS") or "local"
        if "://" in str(self._address):
            raise InputError(
                "Ray Client cannot stream results. Run the command on a node of the cluster, with "
                "hydra.launcher.ray.init.address=auto."
            )
        for key in "max_retries", "retry_exceptions", "num_returns":
            if self._remote.get(key):
                raise InputError(
                    f"Remove hydra.launcher.ray.remote.{key}: a job runs once, and the same "
                    "command tries the failed ones again."
                )
        self._options, self._ledger, self._sweep = options, Ledger(), uuid.uuid4().hex
        self._tasks: dict[Any, int] = {}  # the ticket of each stream of messages
        self._functions: dict[bool, Any] = {}  # by whether it asks for a GPU
        self._stored: dict[Path, list[Any]] = {}
        self._room, self._room_due = 0, 0.0
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        settings = {"address": self._address, "logging_level": "error"}
        variables = {"RAY_USAGE_STATS_ENABLED": "0"}
        if self._address == "local":
            # Without this file Ray asks three clouds' metadata addresses where it is, and without
            # the last variable it takes its address from the route to a public server.
            home = self._exits.enter_context(tempfile.TemporaryDirectory(prefix="bornbench-"))
            Path(home, "ray_bootstrap_config.yaml").write_text("{}")
            token = Path(home, ".ray", "auth_token")  # Ray would announce one of its own making
            token.parent.mkdir(0o700)
            token.touch(0o600)
            token.write_text(secrets.token_hex(32))
            variables |= {"HOME": home, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
            variables["PYTHONUSERBASE"] = site.getuserbase()  # for `pip install --user`
            settings["include_dashboard"] = False
            if self._options.workers:
                settings["num_cpus"] = self._options.workers * self._options.threads
        on_termination = signal.getsignal(signal.SIGTERM)
        with self._exits:
            with environment(variables):
                self._connect(settings | self._init)
            signal.signal(signal.SIGTERM, on_termination)  # Ray's would leave runs open
            self._exits = self._exits.pop_all()
        return self

    def _connect(self, settings: dict[str, Any]) -> None:
        import ray
        from hydra_plugins.hydra_ray_launcher._launcher_util import start_ray

        if self._address == "local":  # a user's module may have imported Ray before we could ask
            ray._private.ray_constants.ENABLE_RAY_CLUSTER = False
        self._ray: Any = ray
        self._exits.callback(ray.shutdown)
        try:
            start_ray(OmegaConf.create(settings))
        except Exception as error:  # Ray has no one kind for bad settings
            raise InputError(
                f"Cannot start or join Ray: {_reason(error)} Check hydra.launcher.ray.init."
            ) from error

    def __exit__(self, *_: object) -> None:
        with self._exits, suppress(self._ray.exceptions.RayError):
            for task in self._tasks:
                self._ray.cancel(task)
            if ends := [task.completed() for task in self._tasks]:
                self._ray.wait(ends, num_returns=len(ends), timeout=_SECONDS_TO_CANCEL)

    def submit(self, job: Job, folder: Path) -> None:
        self._ledger.add(job, folder)

    def collect(self) -> list[News]:
        """Soon returns even without news."""
        self._start_tasks()
        if tasks := list(self._tasks):
            self._ray.wait(tasks, timeout=0.25)
            for task in self._ray.wait(tasks, num_returns=len(tasks), timeout=0)[0]:
                self._hear(task)
        self._start_tasks()
        running = any(self._ledger.entries[ticket].started for ticket in self._tasks.values())
        self._ledger.note_a_stall("`ray status` shows what they wait for.", running=running)
        return self._ledger.take_news(busy=bool(self._tasks))

    def _hear(self, task: Any) -> None:
        ledger, ticket = self._ledger, self._tasks[task]
        entry = ledger.entries[ticket]
        try:
            messages = self._ray.get(next(task))
        except (self._ray.exceptions.RayError, StopIteration) as error:
            del self._tasks[task]
            entry.attempts += 1
            if entry.started:
                ledger.fail(ticket, f"Ray lost the job: {_reason(error)}")
            elif entry.attempts < _ATTEMPTS_TO_START:
                ledger.retry(ticket)
            else:
                fix = "Every node needs bornbench installed as it is here."
                ledger.hear(ticket, Refusal(f"Ray cannot start a job: {_reason(error)} {fix}"))
            return
        for message in messages:
            ledger.hear(ticket, message)
        if ticket not in ledger.entries or isinstance(messages[-1], Refusal):
            del self._tasks[task]

    def _start_tasks(self) -> None:
        ledger = self._ledger
        if time.monotonic() >= self._room_due:
            # More than can run, so that no core waits for the driver and an autoscaler sees demand.
            cores = self._ray.cluster_resources().get("CPU", 0)
            self._room = self._options.workers or int(2 * cores / self._options.threads) + 4
            self._room_due = time.monotonic() + 5
        while ledger.waiting and len(self._tasks) < self._room and not ledger.refusal:
            ticket = ledger.waiting.popleft()
            job = ledger.entries[ticket].job
            function = self._function(wants_gpu(job))
            order = self._order(job)
            try:
                self._tasks[function.remote(order, self._parcel(job, order))] = ticket
            except InputError as error:
                ledger.fail(ticket, str(error))

    def _function(self, gpu: bool) -> Any:
        if gpu not in self._functions:
            wanted: Any = {"num_cpus": self._options.threads, "num_gpus": int(gpu), **self._remote}
            try:
                # A retry of Ray's own would hide a death, and bill a paid back end twice.
                self._functions[gpu] = self._ray.remote(**wanted | {"max_retries": 0})(run_order)
            except (TypeError, ValueError) as error:
                raise InputError(f"hydra.launcher.ray.remote: {_reason(error)}") from error
            needs = {"CPU": wanted["num_cpus"], "GPU": wanted["num_gpus"]}
            needs["memory"] = wanted.get("memory")
            if kind := wanted.get("accelerator_type"):
                needs[f"accelerator_type:{kind}"] = 1
            self._check_room(needs | (wanted.get("resources") or {}))
        return self._functions[gpu]

    def _check_room(self, needs: dict[str, float]) -> None:
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        needs = {name: amount for name, amount in needs.items() if amount}
        if not any(all(node.get(name, 0) >= needs[name] for name in needs) for node in nodes):
            listed = " and ".join(f"{amount:g} {name}" for name, amount in needs.items())
            problem = f"A job needs {listed}, which no node of Ray has."
            if self._address == "local":
                raise InputError(f"{problem} Change threads, device or hydra.launcher.ray.remote.")
            warn(f"Note: {problem} Waiting for one to join.")

    def _order(self, job: Job) -> Order:
        """A token goes only with a job that needs it, and as an argument, which Ray never logs."""
        order = Order.of(job, self._options.time_limit)
        more = {"HOME": str(Path.home())} if self._address == "local" else {}
        if any("bluequbit" in target.lower() for target in order.targets):
            more |= {key: value for key, value in os.environ.items() if "BLUEQUBIT_" in key}
        return replace(order, environment={**order.environment, **more})

    def _parcel(self, job: Job, order: Order) -> Parcel:
        wanted = {Path(file).absolute(): digest for file, digest in job.inputs.items()}
        for target in order.targets:
            wanted |= {f: digest for f, digest in user_code(target).items() if not is_installed(f)}
        for file, digest in wanted.items():
            if file not in self._stored:
                if file_digest(file) != digest:
                    raise InputError(f"{file} changed during the sweep. Run the command again.")
                self._stored[file] = self._store(file)
        files = {file: self._stored[file] for file in wanted}
        files |= {file.absolute(): self._store(file) for file in job.checkpoints.glob("*.npz")}
        whole = {path: path.expanduser().absolute() for path in input_paths(job)}
        blanks = [file for path in whole.values() for file in path.glob("*") if file.is_file()]
        homes = {path: whole[path] for path in whole if path.expanduser().is_absolute()}
        return Parcel(self._sweep, files, [file for file in blanks if file not in files], homes)

    def _store(self, file: Path) -> list[Any]:
        return [self._ray.put(piece.content) for piece in pieces(file, file.name)]


def _reason(error: BaseException) -> str:
    """Ray's errors run to pages. One that a task raised ends in its cause; others start with it."""
    lines = [line for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    return textwrap.shorten(lines[-1 if hasattr(error, "cause") else 0], 500).rstrip(".") + "."
