"""Which sweep makes which tables and figures of each paper."""

from collections.abc import Sequence
from typing import NamedTuple


class PaperPart(NamedTuple):
    """One sweep of a paper, and its tables and figures."""

    sweep: str
    title: str
    tables: Sequence[str]
    figures: Sequence[str] = ()


class Paper(NamedTuple):
    """A paper that bornbench reproduces."""

    title: str
    citation: str
    duration: str  # of all its sweeps on two cores
    parts: Sequence[PaperPart]


PAPERS = {
    "mrf": Paper(
        "The MRF paper",
        "An End-to-End Hybrid Quantum-Classical Sampling Workflow for "
        "Discrete Markov Random Fields",
        "2 minutes",
        [
            PaperPart(
                "ess",
                "Samplers: Tables I and II, Figs. 1 and 2",
                ["ess_ratios", "ess_rates", "ess_mixing"],
                ["ess_by_family", "ess_against_mixing"],
            ),
            PaperPart("amplitude", "Amplitude encoding: Table III", ["amplitude"]),
            PaperPart(
                "vqc_vs_mps",
                "VQC against MPS: Tables IV and VIII, Fig. 6",
                ["vqc_vs_mps", "costs"],
                ["vqc_vs_mps"],
            ),
            PaperPart(
                "vqc_scaling", "VQC by size and depth: Fig. 3", ["vqc_scaling"], ["vqc_scaling"]
            ),
            PaperPart(
                "entanglement",
                "Entanglement: Table V, Figs. 4 and 5",
                ["entanglement", "entanglement_gains"],
                ["gain_against_density", "entanglement"],
            ),
            PaperPart(
                "approximations",
                "Classical approximations: Table VI",
                ["approximate_fidelities", "approximate_marginals"],
            ),
            PaperPart("hardness", "Hardness: Table VII", ["hardness"]),
            PaperPart(
                "mps_scaling", "MPS scaling: Table IX, Fig. 7", ["mps_scaling"], ["mps_scaling"]
            ),
            PaperPart(
                "as_published",
                "Two procedures, rerun as published",
                ["shift_rule_as_published", "two_blocks_as_published"],
            ),
        ],
    ),
    "iqp": Paper(
        "The IQP paper",
        "Toward Generative Quantum Utility via Correlation-Complexity Map",
        "40 minutes",
        [
            PaperPart(
                "correlation_map", "Spectra and the map", ["correlation_map"], ["correlation_map"]
            ),
            PaperPart(
                "support_mismatch",
                "Support mismatch",
                ["support_mismatch"],
                ["mmd_against_qcli", "cci_against_qcli"],
            ),
            PaperPart(
                "turbulence",
                "Turbulence: Table 2, latent trajectories",
                ["turbulence"],
                ["turbulence"],
            ),
            PaperPart("dcgan_scaling", "Data scaling", ["turbulence"], ["dcgan_scaling"]),
        ],
    ),
}
PARTS = {part.sweep: part for paper in PAPERS.values() for part in paper.parts}
