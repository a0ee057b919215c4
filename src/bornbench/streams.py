"""Independent random streams from one seed."""

import numpy as np


def stream(seed: int, purpose: str) -> np.random.Generator:
    """The generator for one part of a run, independent of the instance's and of other parts'."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=tuple(purpose.encode())))
