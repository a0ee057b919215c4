"""Tries the input files before any job runs, so that a bad one leaves no failed run."""

from collections.abc import Callable, Iterable

from bornbench.errors import InputError
from bornbench.harness.config.job import Job


def check_inputs(jobs: Iterable[Job]) -> None:
    """Call what the `input_checks()` of the jobs' parts return. A part need not have that method.

    A check takes no argument, reads an input, and raises `InputError` if it cannot; what it
    returns is dropped. Checks with the same `repr`, such as a method of equal dataclasses, are
    called once: `def input_checks(self): return [self.load]`.

    Args:
        jobs: Those that are about to run.
    """
    checks: dict[str, Callable[[], object]] = {}
    for part in (part for job in jobs if job.inputs for part in job.experiment.family()):
        for check in getattr(part.build(), "input_checks", list)():
            checks.setdefault(repr(check), check)
    for check in checks.values():
        try:
            check()
        except InputError:
            raise
        except Exception:  # not the file's fault: the job meets it too, and keeps the traceback
            continue
