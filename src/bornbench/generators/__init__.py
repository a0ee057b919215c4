"""Models that learn to generate data."""

from typing import TYPE_CHECKING

from bornbench.lazy import lazy_exports

if TYPE_CHECKING:
    from bornbench.generators.base import Generator, Trained
    from bornbench.generators.dcgan import Dcgan, DcganTraining, TrainedDcgan
    from bornbench.generators.field_base import Anchors, TrainedFlow
    from bornbench.generators.independent import Independent
    from bornbench.generators.iqp import Iqp, IqpBits, IqpOnGraph, TrainedIqp
    from bornbench.generators.iqp_flow import TrainedIqpFlow
    from bornbench.generators.iqp_flow.fit import IqpFlow, IqpFlowTraining
    from bornbench.generators.rbm import Rbm, RbmBits, RbmTraining, TrainedRbm
    from bornbench.generators.rbm_flow import RbmFlow, RbmFlowTraining, TrainedRbmFlow
    from bornbench.iqp.training import IqpTraining

__all__ = [
    "Anchors",
    "Dcgan",
    "DcganTraining",
    "Generator",
    "Independent",
    "Iqp",
    "IqpBits",
    "IqpFlow",
    "IqpFlowTraining",
    "IqpOnGraph",
    "IqpTraining",
    "Rbm",
    "RbmBits",
    "RbmFlow",
    "RbmFlowTraining",
    "RbmTraining",
    "Trained",
    "TrainedDcgan",
    "TrainedFlow",
    "TrainedIqp",
    "TrainedIqpFlow",
    "TrainedRbm",
    "TrainedRbmFlow",
]
__getattr__, __dir__ = lazy_exports(__name__)
