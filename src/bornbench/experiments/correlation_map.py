"""Where one data set lies on the map of QCLI against CCI."""

from dataclasses import dataclass
from typing import ClassVar

from bornbench.data.bits import BitSource, load_bits, require_bit_source
from bornbench.errors import require_at_least
from bornbench.experiments.result import Result
from bornbench.metrics.placement import explanation, place, verdict
from bornbench.metrics.qcli import binomial_shares
from bornbench.plots.correlation import information_figure, spectrum_figure
from bornbench.streams import stream


@dataclass(frozen=True)
class CorrelationMap:
    """Measure a data set's QCLI and CCI, and test them against independent bits.

    Args:
        data: Loads the bitstrings.
        seed: Of the null's samples.
        thin: The verdict uses one row in this many; by default, those found independent.
    """

    data: BitSource
    seed: int = 0
    thin: int | None = None

    headline: ClassVar[tuple[str, ...]] = (
        "qcli",
        "qcli_null",
        "cci",
        "cci_null",
        "cci_enough_rows",
        "promising",
    )

    def __post_init__(self) -> None:
        require_bit_source(self.data)
        if self.thin is not None:
            require_at_least(1, thin=self.thin)

    def run(self) -> Result:
        placement = place(load_bits(self.data), stream(self.seed, "null"), self.thin)
        metrics, tree = placement.metrics, placement.tree
        binomial = binomial_shares(len(placement.spectrum) - 1)
        arrays = {
            "order_spectrum": placement.spectrum,
            "binomial": binomial,
            "null_spectrum": placement.null_spectrum,
            "mutual_information": tree.mutual_information,
            "tree_edges": tree.edges,
        }
        spectrum = spectrum_figure(
            f"QCLI {metrics['qcli']:.3g}, null {metrics['qcli_null']:.3g}. "
            f"Verdict: {verdict(metrics)}",
            *(placement.spectrum, placement.null_spectrum, binomial, placement.null_spectra),
        )
        title = (
            "Mutual information, with the Chow-Liu tree as dots\nThe tree holds "
            f"{tree.information:.3g} of {tree.total_correlation:.4g} bits of total correlation"
        )
        return Result(
            metrics,
            artifacts={
                "order_spectrum.png": spectrum,
                "mutual_information.png": information_figure(
                    title, tree.mutual_information, tree.edges
                ),
                "correlations.npz": arrays,
            },
            notes=[explanation(metrics), *placement.notes],
        )
