"""Training that is stopped just after it has saved a checkpoint, and run again."""

from contextlib import suppress
from unittest.mock import patch

from bornbench import progress
from bornbench.checkpoint import Checkpoint, checkpoints_in


def run_with_stops(run, folder, stops):
    """The value, the last attempt's reports, and the number of saves. `stops` counts saves."""
    save, saves, reports = Checkpoint.save, 0, []

    def save_and_stop(self, **arrays):
        nonlocal saves
        save(self, **arrays)
        if (saves := saves + 1) in stops:
            raise KeyboardInterrupt

    for _ in range(len(stops) + 1):
        reports.clear()
        with (
            patch.object(Checkpoint, "save", save_and_stop),
            checkpoints_in(folder, seconds=0),
            progress.listening(lambda *report: reports.append(report)),
            suppress(KeyboardInterrupt),
        ):
            return run(), reports, saves
    raise AssertionError("It never finished.")
