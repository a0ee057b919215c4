"""One file per experiment: parts in, Result out."""

from typing import TYPE_CHECKING

from bornbench.lazy import lazy_exports

if TYPE_CHECKING:
    from bornbench.experiments.correlation_map import CorrelationMap
    from bornbench.experiments.ess import Ess
    from bornbench.experiments.generative import Generative
    from bornbench.experiments.log_z import LogZ
    from bornbench.experiments.result import Result
    from bornbench.experiments.spectral_gap import SpectralGap
    from bornbench.experiments.turbulence import Turbulence

__all__ = ["CorrelationMap", "Ess", "Generative", "LogZ", "Result", "SpectralGap", "Turbulence"]
__getattr__, __dir__ = lazy_exports(__name__)
