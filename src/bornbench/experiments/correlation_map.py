"""Where one data set lies on the map of QCLI against CCI."""

from dataclasses import dataclass, fields
from typing import ClassVar

from bornbench.data.bits import Bits, BitSource
from bornbench.errors import InputError, require_at_least
from bornbench.experiments.field_map import FieldKeys, Snapshot
from bornbench.experiments.result import Result
from bornbench.fields.series import FieldSeries, FieldSource
from bornbench.metrics.placement import explanation, place, verdict
from bornbench.metrics.qcli import binomial_shares
from bornbench.plots.correlation import information_figure, spectrum_figure
from bornbench.plots.correlation_map import map_figure
from bornbench.streams import stream


@dataclass(frozen=True)
class CorrelationMap(FieldKeys):
    """Measure a data set's QCLI and CCI, and test them against independent bits.

    A field is placed through the codec, and takes the keys of `FieldKeys` too.

    Args:
        data: Loads the bitstrings, or a field series.
        seed: Of the null's samples.
        thin: The verdict uses one row in this many; by default, those found independent.
    """

    data: BitSource | FieldSource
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
        super().__post_init__()
        if self.thin is not None:
            require_at_least(1, thin=self.thin)

    def run(self) -> Result:
        data = self.data.load()
        if isinstance(data, FieldSeries):
            return self._of_field(Snapshot(data, self, self.seed))
        if not isinstance(data, Bits):
            raise InputError(f"The data must load bits or a field, not {type(data).__name__}.")
        given = [key.name for key in fields(FieldKeys) if getattr(self, key.name) != key.default]
        if given:
            raise InputError(f"Leave out experiment.{given[0]}: it is for fields.")
        return self._of_bits(data, self.thin)

    def _of_field(self, snapshot: Snapshot) -> Result:
        own = self._of_bits(snapshot.bits, self.thin or 1)  # its points are independent draws
        beside = snapshot.controls(own.metrics)
        metrics = {**own.metrics, **beside.metrics}
        figure = map_figure({f"frame {self.frame}": metrics})
        artifacts = {**own.artifacts, **beside.artifacts, "map.png": figure}
        return Result(metrics, artifacts=artifacts, notes=[*own.notes, *beside.notes])

    def _of_bits(self, bits: Bits, thin: int | None) -> Result:
        placement = place(bits, stream(self.seed, "null"), thin)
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
