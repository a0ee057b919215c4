"""Which engine a model gets."""

import numpy as np

from bornbench.mrf.model import MRF
from bornbench.samplers.replicas.ladder import Engine
from bornbench.samplers.replicas.lanes import LaneEngine
from bornbench.samplers.replicas.race import quickest_engine


def engine_for(model: MRF, max_updates: float, rng: np.random.Generator) -> tuple[Engine, int]:
    """The engine that suits the model, and the updates, up to `max_updates`, that pilots took."""
    if lanes := LaneEngine.of(model):
        return lanes, 0
    return quickest_engine(model, max_updates, rng)
