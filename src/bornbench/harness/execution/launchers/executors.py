"""The executor for the launcher that a command chose."""

from joblib import cpu_count

from bornbench.errors import InputError
from bornbench.harness.config.plan import Options
from bornbench.harness.execution.executor import Executor
from bornbench.harness.execution.pool import Pool


def launched(options: Options) -> Executor:
    """For options that name a launcher."""
    launcher = options.launcher
    assert launcher
    if launcher.name == "ray":
        from bornbench.harness.execution.launchers.on_ray import RayExecutor

        return RayExecutor(options, launcher)
    cores = max(1, cpu_count() // options.threads)
    if launcher.name.startswith("submitit"):
        from bornbench.harness.execution.launchers.on_submitit import SubmititExecutor

        return SubmititExecutor(options, launcher, cores)
    # Hydra's joblib and basic launchers mean this machine: in parallel, and one job at a time.
    count = launcher.given.get("n_jobs", launcher.defaults.get("n_jobs", 1))
    if not count:
        raise InputError("hydra.launcher.n_jobs=0 runs nothing. Use -1 for every core.")
    workers = count if count > 0 else max(1, cores + 1 + count)
    return Pool(options.workers or workers, options.time_limit, polling=True)
