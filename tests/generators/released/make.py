"""Made the files beside it, when run on release 0.2.0: `python make.py FOLDER`.

For each model they are the checkpoint of a run that was stopped, the model that an unbroken run
saved, and that model's fields and curves.
"""

import contextlib
import sys
from pathlib import Path

import numpy as np

from bornbench import progress
from bornbench.checkpoint import checkpoints_in
from bornbench.fields.codec import Codec
from bornbench.generators import Anchors, Dcgan, DcganTraining, Iqp, IqpTraining, dcgan
from bornbench.generators.iqp_published import CoreTraining, IqpPublished

FIELDS = np.random.default_rng(0).random((3, 8, 4))
ANCHORS = Anchors(np.array([0, 10, 20]), FIELDS, Codec.fit(FIELDS, 2, 3, 3))
NARROW = dcgan.SIZES["small"]._replace(generator=(2, 3, 2, 1), discriminator=(2, 3, 2, 2))
MODELS = {
    "dcgan": Dcgan(train=DcganTraining(steps=14, lr_ratio=2)),
    "iqp": Iqp(train=IqpTraining(steps=14)),
    "iqp_published": IqpPublished(
        max_weight=2, latent_size=5, latent_steps=4, latent_lr=0.01, train=CoreTraining(steps=6)
    ),
}
STOP = 8


def fit(name):
    return MODELS[name].fit_fields(ANCHORS, np.random.default_rng(1))


def fields(trained):
    return trained.generate(np.array([2.5, 10, 17]), np.random.default_rng(2))


def stop(step, total, values):
    if step == STOP:
        raise KeyboardInterrupt


if __name__ == "__main__":
    dcgan.SIZES["small"] = NARROW  # for small files
    for name in MODELS:
        folder = Path(sys.argv[1], name)
        with (
            checkpoints_in(folder, seconds=0),
            progress.listening(stop),
            contextlib.suppress(KeyboardInterrupt),
        ):
            fit(name)
        trained = fit(name)
        np.savez_compressed(folder / "model.npz", **trained.artifacts()["model.npz"])
        np.savez_compressed(folder / "expected.npz", fields=fields(trained), **trained.curves)
