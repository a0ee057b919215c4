import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from bornbench import optimizers
from bornbench.circuits import Clique, VqcTraining, train_vqc
from bornbench.data import Bits
from bornbench.errors import InputError
from bornbench.experiments.entanglement_as_published import EntanglementAsPublished
from bornbench.experiments.stopwatch import timed
from bornbench.experiments.support_mismatch import LearnerTraining, SupportMismatch
from bornbench.fields.codec import Codec
from bornbench.generators import (
    Anchors,
    Autoregressive,
    Dcgan,
    DcganTraining,
    IqpBits,
    IqpFlow,
    IqpFlowTraining,
    IqpTraining,
    LikelihoodTraining,
    Mixture,
    MpsBorn,
    RbmBits,
    RbmFlow,
    RbmFlowTraining,
    RbmTraining,
)
from bornbench.generators.iqp_published import CoreTraining, IqpPublished
from bornbench.generators.stages import adam_stage
from bornbench.mrf import RandomGraph, random_mrf
from bornbench.optimizers import minimize
from bornbench.samplers import Vqc
from bornbench.training import Trainer
from stops import run_with_stops


def bowl(parameters):
    return float(np.sum((parameters - 3) ** 2)), 2 * (parameters - 3)


def vqc(**keys):
    def run():
        trained = train_vqc(random_mrf("erdos_renyi", 5), Clique(), VqcTraining(**keys))
        return trained.angles, trained.descent.curves, trained.gradients, trained.starts

    return run


def outcome(fit):
    def run():
        trained = fit(rng := np.random.default_rng(1))
        model = trained.artifacts()["model.npz"]
        return model, trained.curves, trained.metrics, trained.untrained, rng.random()

    return run


def on_bits(model, n=6, validation_share=0.3):
    rng = np.random.default_rng(0)
    train = Bits.of((rng.random((300, 1)) < 0.3) ^ (rng.random((300, n)) < 0.1))
    validation = Bits.of((rng.random((99, 1)) < validation_share) ^ (rng.random((99, n)) < 0.1))
    return outcome(lambda rng: model.fit(train, validation, rng))


def on_fields(model, count=3):
    fields = np.random.default_rng(0).random((count, 8, 4))
    anchors = Anchors(np.arange(count), fields, Codec.fit(fields, 2, 3, 3))
    return outcome(lambda rng: model.fit_fields(anchors, rng))


def experiment(part):
    def run():
        result = part.run()
        return result.curves, {k: v for k, v in result.metrics.items() if "seconds" not in k}

    return run


def iqp(**keys):
    return on_bits(IqpBits(max_weight=2, train=IqpTraining(steps=9, restarts=3, **keys)))


MISMATCH = SupportMismatch(
    qubits=6, target_gates=20, push="spsa", push_steps=20, train=LearnerTraining(steps=15)
)
LATENT = {"latent_size": 5, "latent_steps": 4, "points": 500}
TRAININGS = {
    "vqc lbfgs": vqc(restarts=5),
    "vqc budget": vqc(budget=70, steps=12, loss="kl"),
    "vqc adam": vqc(optimizer="adam", steps=8, restarts=4),
    "vqc shots": vqc(shots=50, steps=4, restarts=3),
    "vqc shift": vqc(gradient="parameter_shift", steps=4, restarts=3),
    "vqc sampler": lambda: (
        (sampler := Vqc(draws=9, train=VqcTraining(restarts=3))).warm_up(),
        sampler.sample(random_mrf("grid", 4), np.random.default_rng(0)).states,
    ),
    "vqc as published": experiment(EntanglementAsPublished(RandomGraph("chain", n=3), steps=9)),
    "iqp": iqp(),
    "iqp hops": on_bits(IqpBits(train=IqpTraining(steps=9, hops=2))),
    "iqp lbfgs": iqp(optimizer="lbfgs", loss="kl"),
    "iqp estimator": iqp(engine="estimator", masks=20, samples=8),
    "rbm": on_bits(RbmBits(hidden=4, train=RbmTraining(steps=70))),
    "rbm annealed": on_bits(RbmBits(hidden=4, train=RbmTraining(steps=5)), n=21),
    "rbm stops early": on_bits(RbmBits(train=RbmTraining(steps=99, patience=8)), 6, 1),
    "autoregressive": on_bits(
        Autoregressive(hidden=4, orders=3, train=LikelihoodTraining(steps=3))
    ),
    "autoregressive in bands": on_bits(
        Autoregressive(hidden=4, orders=1, penalty=0.1, train=LikelihoodTraining(steps=5)), n=200
    ),
    "mixture": on_bits(Mixture(restarts=3, iterations=5)),
    "mps": on_bits(MpsBorn(train=LikelihoodTraining(steps=3))),
    "iqp flow": on_fields(IqpFlow(train=IqpFlowTraining(steps=6)), count=13),
    "iqp published": on_fields(IqpPublished(max_weight=2, train=CoreTraining(steps=6), **LATENT)),
    "rbm flow": on_fields(RbmFlow(hidden=4, train=RbmFlowTraining(steps=6, batch=4), **LATENT)),
    "dcgan": on_fields(Dcgan(train=DcganTraining(steps=9))),
    "support mismatch": experiment(replace(MISMATCH, qcli_goal=0.9)),
}


@pytest.mark.parametrize("run", TRAININGS.values(), ids=TRAININGS)
def test_stopped_training_ends_as_unbroken_training(run, tmp_path):
    *unbroken, saves = run_with_stops(run, tmp_path / "unbroken", [])
    stops = sorted({1, 2, saves // 3, saves // 2, saves - 1, saves})
    *resumed, all_saves = run_with_stops(run, tmp_path / "stopped", stops)
    np.testing.assert_equal(resumed, unbroken)
    assert all_saves == saves > 4  # so no step was taken twice
    np.testing.assert_equal(run(), unbroken[0])


@pytest.mark.parametrize("logged_steps", [4, 50])
def test_lbfgs_resumes_from_every_step_and_repeats_no_gradient(logged_steps, tmp_path, monkeypatch):
    from scipy.optimize import fmin_l_bfgs_b, rosen, rosen_der

    monkeypatch.setattr(optimizers, "_LOGGED_NUMBERS", 0)
    monkeypatch.setattr(optimizers, "_LEAST_LOGGED_STEPS", logged_steps)
    start, calls = np.array([-1.2, 1, 0.5]), []

    def objective(at):
        calls.append(at)
        return rosen(at), rosen_der(at)

    def run():
        with Trainer("test", 16) as trainer:
            return trainer.descend(objective, start, optimizer="lbfgs", steps=15)

    resumed, _, _ = run_with_stops(run, tmp_path, range(1, 17))
    assert resumed.gradients == len(calls) > len(resumed.losses) == 16
    np.testing.assert_equal(vars(resumed), vars(run()))
    expected = start
    for done in range(0, 15, logged_steps):
        steps = min(logged_steps, 15 - done)
        expected = fmin_l_bfgs_b(objective, expected, m=20, maxiter=steps)[0]
    np.testing.assert_array_equal(resumed.parameters, expected)


def test_a_stage_of_a_flow_is_adam_and_steps_rise_across_stages():
    start, trainer = np.arange(4.0), Trainer("test", 50)
    expected = minimize(bowl, start, optimizer="adam", steps=25, lr=0.2, anneal=True)
    for _ in range(2):
        assert np.array_equal(adam_stage(trainer, bowl, start, 25, 0.2), expected.parameters)
    assert trainer.curves == {"loss": 2 * expected.losses[:-1]}
    assert [step for step, _ in trainer.reports] == list(range(1, 51))


def test_two_trainings_of_one_kind_do_not_share_a_checkpoint(tmp_path):
    first, second = vqc(restarts=1), vqc(restarts=1, loss="kl")
    both, _, _ = run_with_stops(lambda: (first(), second()), tmp_path, range(5, 200, 20))
    np.testing.assert_equal(both, (first(), second()))


def test_a_resumed_run_counts_the_time_before_its_stop(tmp_path, monkeypatch):
    clock = [0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr("bornbench.experiments.stopwatch._queued_seconds", lambda: 0)

    def slow(at):
        clock[0] += 1
        return bowl(at)

    def train():
        Trainer("test", 10).descend(slow, np.zeros(1), optimizer="sgd", steps=9)

    assert run_with_stops(lambda: timed(train)[1], tmp_path, [3, 8])[0] == 10


def test_a_samplers_warm_up_adds_nothing_to_its_curve(tmp_path):
    _, reports, _ = run_with_stops(TRAININGS["vqc sampler"], tmp_path, [])
    assert {total for _, total, _ in reports} == {3 * 201}


def test_divergence_is_named():
    with pytest.raises(InputError, match="diverged at step 0"):
        minimize(lambda at: (0.0, at * np.nan), np.ones(2), optimizer="adam", steps=5)


def test_training_a_vqc_does_not_load_torch():
    code = """
import sys
from bornbench.experiments.entanglement import Entanglement
from bornbench.mrf import RandomGraph
Entanglement(RandomGraph("chain", n=3)).run()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


MORTAL = """
import os, signal
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np

from bornbench.checkpoint import Checkpoint
from bornbench.experiments.result import Result
from bornbench.generators.stages import adam_stage
from bornbench.training import Trainer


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
            trainer = Trainer("mortal", 20)
            for _ in range(2):
                end = adam_stage(trainer, bowl, end, steps=10, lr=0.1)
        return Result({"end": end[0], "calls": len(calls)}, trainer.curves)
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
