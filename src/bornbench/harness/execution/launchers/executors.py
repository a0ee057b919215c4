"""The executor that a command's options ask for."""

import math

from bornbench.errors import InputError
from bornbench.harness.config.plan import Options
from bornbench.harness.execution.executor import Executor
from bornbench.harness.execution.pool import Pool


def launched(options: Options) -> Executor:
    """That of the launcher, or else this machine's pool."""
    if (launcher := options.launcher) and launcher.name == "ray":
        from bornbench.harness.execution.launchers.on_ray import RayExecutor

        return RayExecutor(options, launcher)
    if launcher and launcher.name.startswith("submitit"):
        from bornbench.harness.execution.launchers.on_submitit import SubmititExecutor

        return SubmititExecutor(options, launcher, worker_count(options))
    return Pool(int(worker_count(options)), options.time_limit)


def worker_count(options: Options) -> float:
    """How many jobs may run at once. A cluster sets its own limit, unless `workers` does."""
    from joblib import cpu_count

    launcher, count = options.launcher, -1
    if launcher and launcher.name in ("ray", "submitit_slurm"):
        return options.workers or math.inf
    if launcher and launcher.name in ("joblib", "basic"):  # in parallel, and one job at a time
        count = launcher.given.get("n_jobs", launcher.defaults.get("n_jobs", 1))
    if not count:
        raise InputError("hydra.launcher.n_jobs=0 runs nothing. Use -1 for every core.")
    cores = cpu_count() // options.threads
    return options.workers or (count if count > 0 else max(1, cores + 1 + count))
