"""The executor for `hydra/launcher=ray`. It assumes no shared file system."""

import os
import secrets
import signal
import site
import sys
import tempfile
import textwrap
import uuid
from contextlib import ExitStack, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

from bornbench.errors import InputError
from bornbench.harness.config.identity import file_digest, user_code
from bornbench.harness.config.job import Job
from bornbench.harness.config.launcher import Launcher
from bornbench.harness.config.plan import Options
from bornbench.harness.config.sources import is_installed
from bornbench.harness.execution.job import Outcome
from bornbench.harness.execution.launchers.cluster import ClusterExecutor, Submission, environment
from bornbench.harness.execution.launchers.mirror import input_paths
from bornbench.harness.execution.launchers.node import Order, wants_gpu
from bornbench.harness.execution.launchers.ray_task import Parcel, Upload, run_order
from bornbench.harness.output import warn
from bornbench.spending import Ledger

_MANY_NODES = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"  # at 0, Ray keeps to loopback on Linux too
_SECONDS_TO_CANCEL = 4.0
_ATTEMPTS_TO_START = 3


class RayExecutor(ClusterExecutor):
    """Runs each job as a Ray task, which streams back its curves, checkpoints and files."""

    _advice = "`ray status` shows what they wait for."

    def __init__(self, options: Options, launcher: Launcher) -> None:
        super().__init__(options)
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
        self._sweep = uuid.uuid4().hex
        self._tasks: dict[Any, Submission] = {}  # by its stream of messages
        self._functions: dict[bool, Any] = {}  # by whether it asks for a GPU
        self._stored: dict[Path, Upload] = {}
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        settings = {"address": self._address, "logging_level": "error"}
        variables = {"RAY_USAGE_STATS_ENABLED": "0"}
        if self._address == "local":
            if os.environ.get(_MANY_NODES) != "0":
                _require_first_import()
            # Without this file Ray asks three clouds' metadata addresses where it is, and without
            # the last variable it takes its address from the route to a public server.
            home = self._exits.enter_context(tempfile.TemporaryDirectory(prefix="bornbench-"))
            Path(home, "ray_bootstrap_config.yaml").write_text("{}")
            token = Path(home, ".ray", "auth_token")  # Ray would announce one of its own making
            token.parent.mkdir(0o700)
            token.touch(0o600)
            token.write_text(secrets.token_hex(32))
            variables |= {"HOME": home, _MANY_NODES: "0"}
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

        self._ray: Any = ray
        self._exits.callback(ray.shutdown)
        try:
            self._ray.init(**settings | {"ignore_reinit_error": True})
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

    def _advance(self) -> list[Submission]:
        self._start_tasks()
        if tasks := list(self._tasks):
            self._ray.wait(tasks, timeout=0.25)
            for task in self._ray.wait(tasks, num_returns=len(tasks), timeout=0)[0]:
                self._receive(task, self._tasks[task])
        self._start_tasks()
        return list(self._tasks.values())

    def _receive(self, task: Any, submission: Submission) -> None:
        try:
            for message in self._ray.get(next(task)):
                if isinstance(message, Upload):
                    home = submission.job.checkpoints if message.checkpoint else submission.folder
                    message.save(home / message.name, home)
                elif isinstance(message, str):
                    self._refusal = self._refusal or message
                else:
                    self._tell(submission, message)
                if isinstance(message, Outcome | str):
                    del self._tasks[task]
        except (self._ray.exceptions.RayError, StopIteration) as error:
            del self._tasks[task]
            submission.attempts += 1
            if submission.started:
                self._fail(submission, f"Ray lost the job: {_reason(error)}")
            elif submission.attempts < _ATTEMPTS_TO_START:
                self._waiting.appendleft(submission)
            else:
                fix = "Every node needs bornbench installed as it is here."
                self._refusal = self._refusal or f"Ray cannot start a job: {_reason(error)} {fix}"

    def _start_tasks(self) -> None:
        if not (room := self._options.workers) and self._waiting:
            # More than can run, so that no core waits for the driver and an autoscaler sees demand.
            room = int(2 * self._ray.cluster_resources().get("CPU", 0) / self._options.threads) + 4
        while self._waiting and len(self._tasks) < (room or 0) and not self._refusal:
            submission = self._waiting.popleft()
            function, order = self._function(wants_gpu(submission.job)), self._order(submission.job)
            try:
                task = function.remote(order, self._parcel(submission.job, order))
                self._tasks[task] = submission
            except InputError as error:
                self._fail(submission, str(error))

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
        order = Order(job, self._options.time_limit)
        if self._address == "local":
            order.environment["HOME"] = str(Path.home())
        if any("bluequbit" in target.lower() for target in order.targets):
            order.environment |= {k: value for k, value in os.environ.items() if "BLUEQUBIT_" in k}
        return order

    def _parcel(self, job: Job, order: Order) -> Parcel:
        wanted = {Path(file).absolute(): digest for file, digest in job.inputs.items()}
        for target in order.targets:
            wanted |= {f: digest for f, digest in user_code(target).items() if not is_installed(f)}
        for file, digest in wanted.items():
            if file not in self._stored:
                if file_digest(file) != digest:
                    raise InputError(f"{file} changed during the sweep. Run the command again.")
                self._stored[file] = Upload(file, shared=True)
        files = {file: self._stored[file] for file in wanted}
        files |= {
            file.absolute(): Upload(file, shared=True) for file in job.checkpoints.glob("*.npz")
        }
        whole = {path: path.expanduser().absolute() for path in input_paths(job)}
        blanks = [file for path in whole.values() for file in path.glob("*") if file.is_file()]
        homes = {path: whole[path] for path in whole if path.expanduser().is_absolute()}
        blanks = [file for file in blanks if file not in files]
        return Parcel(self._sweep, self._ledger, files, blanks, homes)

    @cached_property
    def _ledger(self) -> Any:
        """An actor on the driver's node, so that the loss of another forgets no spending."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        here = NodeAffinitySchedulingStrategy(self._ray.get_runtime_context().get_node_id(), False)
        return self._ray.remote(num_cpus=0, scheduling_strategy=here)(Ledger).remote()


@cache  # a later sweep of this command finds our own import
def _require_first_import() -> None:
    if "ray" in sys.modules:
        raise InputError(
            "One of your modules has imported Ray, too early for it to be kept on loopback. "
            f"Import it inside a function, or set {_MANY_NODES}=0."
        )


def _reason(error: BaseException) -> str:
    """Ray's errors run to pages. That of a task or an object ends in its cause; others start."""
    lines = [line for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    is_last = hasattr(error, "cause") or hasattr(error, "object_ref_hex")
    return textwrap.shorten(lines[-1 if is_last else 0], 500).rstrip(".") + "."
