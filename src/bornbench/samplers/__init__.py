"""Samplers of Markov random fields, one to a file."""

from typing import TYPE_CHECKING

from bornbench.lazy import lazy_exports

if TYPE_CHECKING:
    from bornbench.samplers.adaptive_tempering import AdaptiveTempering
    from bornbench.samplers.amplitude import Amplitude
    from bornbench.samplers.base import Draws, MarkovChain, Sampler
    from bornbench.samplers.block_gibbs import BlockGibbs
    from bornbench.samplers.circuit import CircuitFile
    from bornbench.samplers.dimod import DimodSampler
    from bornbench.samplers.file import DrawsFile, score_file
    from bornbench.samplers.gibbs import Gibbs
    from bornbench.samplers.hybrid import Hybrid
    from bornbench.samplers.inverse_cdf import InverseCdf
    from bornbench.samplers.junction_tree import JunctionTree
    from bornbench.samplers.metropolis import LocalMetropolis, UniformMetropolis
    from bornbench.samplers.mps import MpsSampler
    from bornbench.samplers.parallel_tempering import ParallelTempering
    from bornbench.samplers.population_annealing import PopulationAnnealing
    from bornbench.samplers.qcgm import Qcgm
    from bornbench.samplers.quantum_mcmc import QuantumMcmc
    from bornbench.samplers.rejection import Rejection
    from bornbench.samplers.sweep_gibbs import SweepGibbs
    from bornbench.samplers.swendsen_wang import SwendsenWang
    from bornbench.samplers.tuned_block_gibbs import TunedBlockGibbs
    from bornbench.samplers.vqc import Vqc

__all__ = [
    "AdaptiveTempering",
    "Amplitude",
    "BlockGibbs",
    "CircuitFile",
    "DimodSampler",
    "Draws",
    "DrawsFile",
    "Gibbs",
    "Hybrid",
    "InverseCdf",
    "JunctionTree",
    "LocalMetropolis",
    "MarkovChain",
    "MpsSampler",
    "ParallelTempering",
    "PopulationAnnealing",
    "Qcgm",
    "QuantumMcmc",
    "Rejection",
    "Sampler",
    "SweepGibbs",
    "SwendsenWang",
    "TunedBlockGibbs",
    "UniformMetropolis",
    "Vqc",
    "score_file",
]
__getattr__, __dir__ = lazy_exports(__name__)
