"""Models and checkpoints that release 0.2.0 saved. `released/make.py` says how."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

from bornbench.generators import TrainedDcgan, TrainedIqpFlow, dcgan
from bornbench.generators.iqp_published import TrainedIqpPublished
from stops import run_with_stops

RELEASED = Path(__file__).with_name("released")
MAKE = runpy.run_path(str(RELEASED / "make.py"))
KINDS = {"dcgan": TrainedDcgan, "iqp": TrainedIqpFlow, "iqp_published": TrainedIqpPublished}


def check(name, trained, curves=True):
    with np.load(RELEASED / name / "expected.npz") as expected:
        np.testing.assert_allclose(MAKE["fields"](trained), expected["fields"], atol=1e-4)
        for curve in set(expected) - {"fields"} if curves else ():
            np.testing.assert_allclose(trained.curves[curve], expected[curve], atol=1e-4)


@pytest.mark.parametrize("name", KINDS)
def test_a_saved_model_gives_the_same_fields(name):
    check(name, KINDS[name].load(RELEASED / name / "model.npz"), curves=False)


@pytest.mark.parametrize("name", KINDS)
def test_a_checkpoint_goes_on_to_the_same_fields(name, tmp_path, monkeypatch):
    monkeypatch.setitem(dcgan.SIZES, "small", MAKE["NARROW"])
    shutil.copytree(RELEASED / name, tmp_path / name)
    trained, reports, saves = run_with_stops(lambda: MAKE["fit"](name), tmp_path / name, [2])
    check(name, trained)
    assert [step for step, _, _ in reports] == list(range(1, 15))
    assert saves <= 15 - MAKE["STOP"]


def test_autograd_trains_the_dcgan_as_that_releases_written_out_gradients_did(monkeypatch):
    monkeypatch.setitem(dcgan.SIZES, "small", MAKE["NARROW"])
    check("dcgan", MAKE["fit"]("dcgan"))
