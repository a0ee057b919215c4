"""Models that learn to generate data."""

from typing import TYPE_CHECKING

from bornbench.lazy import lazy_exports

if TYPE_CHECKING:
    from bornbench.generators.autoregressive import Autoregressive, TrainedAutoregressive
    from bornbench.generators.base import Generator, Reusable, Trained
    from bornbench.generators.bitflip import Bitflip, TrainedBitflip
    from bornbench.generators.chow_liu import ChowLiu, TrainedChowLiu
    from bornbench.generators.dcgan import Dcgan, DcganTraining, TrainedDcgan
    from bornbench.generators.field_base import Anchors, TrainedFlow
    from bornbench.generators.file import GeneratedFile
    from bornbench.generators.histogram import Histogram, TrainedHistogram
    from bornbench.generators.independent import Independent
    from bornbench.generators.iqp import Iqp, IqpBits, IqpOnGraph, TrainedIqp
    from bornbench.generators.iqp_flow import TrainedIqpFlow
    from bornbench.generators.iqp_flow.fit import IqpFlow, IqpFlowTraining
    from bornbench.generators.likelihood import LikelihoodTraining
    from bornbench.generators.mixture import Mixture, TrainedMixture
    from bornbench.generators.modes import Dct, Dmd, Pod
    from bornbench.generators.mps import MpsBorn, TrainedMpsBorn
    from bornbench.generators.rbm import Rbm, RbmBits, RbmTraining, TrainedRbm
    from bornbench.generators.rbm.flow import RbmFlow, RbmFlowTraining, TrainedRbmFlow
    from bornbench.generators.replay import Replay, TrainedReplay
    from bornbench.iqp.training import IqpTraining

__all__ = [
    "Anchors",
    "Autoregressive",
    "Bitflip",
    "ChowLiu",
    "Dcgan",
    "DcganTraining",
    "Dct",
    "Dmd",
    "GeneratedFile",
    "Generator",
    "Histogram",
    "Independent",
    "Iqp",
    "IqpBits",
    "IqpFlow",
    "IqpFlowTraining",
    "IqpOnGraph",
    "IqpTraining",
    "LikelihoodTraining",
    "Mixture",
    "MpsBorn",
    "Pod",
    "Rbm",
    "RbmBits",
    "RbmFlow",
    "RbmFlowTraining",
    "RbmTraining",
    "Replay",
    "Reusable",
    "Trained",
    "TrainedAutoregressive",
    "TrainedBitflip",
    "TrainedChowLiu",
    "TrainedDcgan",
    "TrainedFlow",
    "TrainedHistogram",
    "TrainedIqp",
    "TrainedIqpFlow",
    "TrainedMixture",
    "TrainedMpsBorn",
    "TrainedRbm",
    "TrainedRbmFlow",
    "TrainedReplay",
]
__getattr__, __dir__ = lazy_exports(__name__)
