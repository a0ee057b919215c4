"""Which engine a model gets."""

from bornbench.mrf.model import MRF
from bornbench.samplers.replicas.ladder import Engine
from bornbench.samplers.replicas.lanes import LaneEngine
from bornbench.samplers.replicas.sites import SiteEngine


def engine_for(model: MRF) -> Engine:
    """The engine that suits the model's structure. Keep this cheap: engines lay out lazily."""
    return LaneEngine.of(model) or SiteEngine(model)
