"""How the IQP and RBM flows train: Adam in stages, with one `loss` curve through them all."""

import json
from collections.abc import Mapping
from itertools import count, takewhile

import numpy as np

from bornbench.optimizers import Objective
from bornbench.training import Report, Trainer


def flow_trainer(total: int, rng: np.random.Generator) -> Trainer:
    """`total` is the sum of the stages' steps."""
    return Trainer("training", total, rng, _upgrade)


def adam_stage(
    trainer: Trainer, objective: Objective, start: np.ndarray, steps: int, lr: float
) -> np.ndarray:
    """The parameters after `steps`, at a rate that falls from `lr` to 0 along half a cosine."""
    return trainer.descend(
        objective, start, optimizer="adam", steps=steps, lr=lr, anneal=True, final_loss=False
    ).parameters


def _upgrade(saved: Mapping[str, np.ndarray]) -> tuple[list[Report], list[dict]]:
    """Releases 0.1 and 0.2 saved four arrays for each stage."""
    stages = []
    for k in takewhile(lambda k: f"losses_{k}" in saved, count(1)):
        descent = {
            "parameters": saved[f"parameters_{k}"],
            "losses": saved[f"losses_{k}"].tolist(),
            "memory": {"moments": saved[f"moments_{k}"]},
        }
        stages.append({"descent": descent, "rng": json.loads(str(saved[f"rng_{k}"]))})
    losses = [loss for stage in stages for loss in stage["descent"]["losses"]]
    return [(step, {"loss": loss}) for step, loss in enumerate(losses, 1)], stages
