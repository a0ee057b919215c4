"""Models that learn to generate data."""

from typing import TYPE_CHECKING

from bornbench.lazy import lazy_exports

if TYPE_CHECKING:
    from bornbench.generators.base import Generator, Trained
    from bornbench.generators.dcgan import Dcgan, DcganTraining, TrainedDcgan
    from bornbench.generators.field_base import Anchors
    from bornbench.generators.independent import Independent
    from bornbench.generators.iqp import Iqp, IqpOnGraph, TrainedIqp
    from bornbench.generators.iqp_flow import TrainedIqpFlow
    from bornbench.generators.rbm import Rbm, RbmTraining, TrainedRbm
    from bornbench.iqp.training import IqpTraining

__all__ = [
    "Anchors",
    "Dcgan",
    "DcganTraining",
    "Generator",
    "Independent",
    "Iqp",
    "IqpOnGraph",
    "IqpTraining",
    "Rbm",
    "RbmTraining",
    "Trained",
    "TrainedDcgan",
    "TrainedIqp",
    "TrainedIqpFlow",
    "TrainedRbm",
]
__getattr__, __dir__ = lazy_exports(__name__)
