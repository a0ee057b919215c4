"""What submitit does not do for us on Slurm."""

import math
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from typing import Any

from bornbench.errors import InputError

DAY = 24 * 60  # in minutes
ENDED = re.compile("BOOT_FAIL|CANCELLED|COMPLETED|DEADLINE|FAILED|NODE_FAIL|OUT_OF|PREEMPTED|TIME")
# With these a task would run twice, or where the driver does not look for it.
_REFUSED = {"array", "clusters", "no_requeue", "nodes", "ntasks", "ntasks_per_node", "requeue"}


def completed(settings: dict[str, Any], given: Mapping[str, Any], limit: float) -> dict[str, Any]:
    """The settings, checked, with time enough for a job of `limit` seconds."""
    if not shutil.which("sbatch"):
        raise InputError(
            "sbatch is not on the PATH. Run the command on the cluster's login node, or try it "
            "here with hydra/launcher=submitit_local."
        )
    for flag in sorted(flags(settings).keys() & _REFUSED):
        raise InputError(
            f"The driver places and repeats its own tasks. Remove {flag} from "
            "hydra.launcher.additional_parameters."
        )
    minutes = given.get("timeout_min")
    if minutes is None:
        minutes = min([max(DAY, math.ceil(limit / 60) + 10), *_limits(settings["partition"])])
    return settings | {
        "timeout_min": minutes,
        "signal_delay_s": given.get("signal_delay_s", min(120, 6 * minutes)),
        "additional_parameters": {"no-requeue": True, **settings["additional_parameters"]},
    }


def flags(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The `additional_parameters`, spelt as the other settings are."""
    extra = settings.get("additional_parameters", {})
    return {key.replace("-", "_"): value for key, value in extra.items()}


def states() -> dict[str, str] | None:
    """State and reason by job. submitit asks sacct, which needs accounting and can lag."""
    options = "--noheader", "--all", "--array", "--states=all", "--format=%i %T %r"
    listing = ask("squeue", *options, f"--user={os.getuid()}")
    return None if listing is None else dict(re.findall(r"(\S+) (.*)", listing))


def ask(*command: str) -> str | None:
    """Its output, or None if Slurm does not answer, as a busy controller may not."""
    filters = "SQUEUE_", "SINFO_", "SCANCEL_"  # a user's own would hide tasks from us
    plain = {key: value for key, value in os.environ.items() if not key.startswith(filters)}
    try:
        return subprocess.check_output(
            command, env=plain, stderr=subprocess.DEVNULL, text=True, timeout=60
        )
    except (OSError, subprocess.SubprocessError):
        return None


def _limits(partitions: str | None) -> list[int]:
    """In minutes, of those partitions or else the default one."""
    chosen = partitions or os.environ.get("SBATCH_PARTITION")
    listing = ask("sinfo", "--noheader", "--format=%P %l") or ""
    return [
        int(days or 0) * DAY + int(hours or 0) * 60 + int(minutes)
        for name, days, hours, minutes in re.findall(r"(\S+) (?:(\d+)-)?(?:(\d+):)?(\d+):", listing)
        if (name.rstrip("*") in chosen.split(",") if chosen else name.endswith("*"))
    ]
