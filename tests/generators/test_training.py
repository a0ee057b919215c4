import numpy as np
import pytest

from bornbench import progress
from bornbench.checkpoint import checkpoints_in
from bornbench.errors import InputError
from bornbench.optimizers import minimize
from bornbench.training import Training


def bowl(parameters):
    return float(np.sum((parameters - 3) ** 2)), 2 * (parameters - 3)


def three_noisy_stages(calls_allowed=np.inf):
    rng, training, calls, heard = np.random.default_rng(0), Training(30), [], []

    def noisy(parameters):
        if len(calls) >= calls_allowed:
            raise KeyboardInterrupt
        calls.append(1)
        return bowl(parameters + rng.normal(size=parameters.shape))

    ends = [np.zeros((2, 3))]
    with progress.listening(lambda *point: heard.append(point)):
        for _ in range(3):
            start = ends[-1] + rng.normal()
            ends.append(training.descend(noisy, start, steps=10, lr=0.1, rng=rng))
    return (np.array(ends).tolist(), training.curves, heard, rng.random()), len(calls)


@pytest.mark.parametrize("anneal", [False, True])
def test_a_stage_is_adam(anneal):
    start, training = np.arange(4.0), Training(25)
    expected = minimize(bowl, start, optimizer="adam", steps=25, lr=0.2, anneal=anneal)
    end = training.descend(bowl, start, steps=25, lr=0.2, anneal=anneal)
    assert np.array_equal(end, expected.parameters)
    assert training.curves == {"loss": expected.losses[:-1]}


def test_steps_rise_across_stages():
    (_, curves, heard, _), _ = three_noisy_stages()
    assert heard == [(at + 1, 30, {"loss": loss}) for at, loss in enumerate(curves["loss"])]
    assert len(heard) == 30


@pytest.mark.parametrize("stops", [[1], [10], [14], [29], [4, 13, 5]])
def test_a_stopped_run_ends_as_an_unbroken_one(stops, tmp_path):
    unbroken, _ = three_noisy_stages()
    with checkpoints_in(tmp_path, seconds=0):
        for calls in stops:
            with pytest.raises(KeyboardInterrupt):
                three_noisy_stages(calls)
        assert three_noisy_stages() == (unbroken, 30 - sum(stops))


def test_divergence_is_named():
    with pytest.raises(InputError, match="diverged at step 1"):
        Training(5).descend(lambda at: (0.0, at * np.nan), np.ones(2), steps=5, lr=0.1)


MORTAL = """
import os, signal
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np

from bornbench.checkpoint import Checkpoint
from bornbench.experiments.result import Result
from bornbench.training import Training


@dataclass(frozen=True)
class Mortal:
    def run(self):
        calls, end = [], np.zeros(1)

        def bowl(at):
            if len(calls) == 14 and Path("die").exists():
                os.kill(os.getpid(), signal.SIGKILL)
            calls.append(1)
            return float(np.sum((at - 3) ** 2)), 2 * (at - 3)

        with patch.object(Checkpoint, "due", return_value=True):
            training = Training(20)
            for _ in range(2):
                end = training.descend(bowl, end, steps=10, lr=0.1)
        return Result({"end": end[0], "calls": len(calls)}, training.curves)
"""


def test_the_command_resumes_after_a_kill(project):
    project.write("mortal.py", MORTAL)
    project.write("experiment/mortal.yaml", "# Dies once.\n_target_: mortal.Mortal\n")
    project.write("die", "")
    command = "--config-dir", ".", "experiment=mortal"
    killed = project.start(*command)
    killed.communicate(timeout=240)
    assert killed.returncode
    (project.folder / "die").unlink()
    project.run(*command)

    end = np.zeros(1)
    for _ in range(2):
        end = minimize(bowl, end, optimizer="adam", steps=10, lr=0.1, anneal=True).parameters
    run = project.runs()[-1]
    assert (run.data.metrics["end"], run.data.metrics["calls"]) == (end[0], 6)
    curve = project.client.get_metric_history(run.info.run_id, "loss")
    assert [point.step for point in curve] == list(range(1, 21))
