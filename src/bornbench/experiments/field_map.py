"""A snapshot of a field as bitstrings for the correlation map, and what stands beside it there."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bornbench.data.bits import Bits
from bornbench.errors import InputError, require_at_least
from bornbench.experiments.result import Result
from bornbench.fields.codec import Codec
from bornbench.fields.series import FieldSeries
from bornbench.fields.snapshots import snapshots
from bornbench.generators.qcli.envelope import MAX_ENVELOPE_QUBITS, iqp_points
from bornbench.metrics.cci import cci
from bornbench.metrics.envelope import encloses, envelope_of
from bornbench.metrics.placement import place, verdict
from bornbench.metrics.qcli import qcli
from bornbench.streams import stream

MAX_POINTS = 10**8

_SHUFFLES = 20


@dataclass(frozen=True, kw_only=True)
class FieldKeys:
    """How a field becomes bitstrings.

    Args:
        frame: The snapshot, counted from 0.
        points: How many points (x, y, value) are drawn from it.
        x_bits: The grid has 2^x_bits columns.
        y_bits: And 2^y_bits rows.
        value_bits: The codec has 2^value_bits levels.
        mask_spurious: Count spikes and undeclared fill values as missing.
        envelope: Also place IQP circuits of the same width.
    """

    frame: int = 0
    points: int = 50_000
    x_bits: int = 6
    y_bits: int = 6
    value_bits: int = 6
    mask_spurious: bool = True
    envelope: bool = True

    def __post_init__(self) -> None:
        require_at_least(0, frame=self.frame)
        require_at_least(2, points=self.points)
        if self.points > MAX_POINTS:
            raise InputError(f"points may be {MAX_POINTS:,}, not {self.points:,}.")
        n = Codec(0, 1, self.x_bits, self.y_bits, self.value_bits).n
        if self.envelope and n > MAX_ENVELOPE_QUBITS:
            raise InputError(
                f"The IQP envelope takes up to {MAX_ENVELOPE_QUBITS} bits, not {n}. Use fewer, or "
                "set experiment.envelope=false."
            )


class Snapshot:
    """One frame through the codec. `bits` are its points."""

    def __init__(self, series: FieldSeries, keys: FieldKeys, seed: int) -> None:
        if keys.frame >= len(series):
            raise InputError(f"experiment.frame is from 0 to {len(series) - 1}, not {keys.frame}.")
        self._keys, self._seed = keys, seed
        shape, bits = (2**keys.y_bits, 2**keys.x_bits), (keys.x_bits, keys.y_bits, keys.value_bits)
        (self._field,), _ = snapshots(series, np.array([keys.frame]), shape, keys.mask_spurious)
        self._codec = Codec.fit(self._field, *bits, clip_spurious=keys.mask_spurious)
        self.bits = self._codec.points(self._field, keys.points, stream(seed, "points"))

    def shuffled(self, rng: np.random.Generator) -> Bits:
        """As many points, with the same values dealt at random to the same cells."""
        field, valid = self._field.copy(), np.isfinite(self._field)
        field[valid] = rng.permutation(field[valid])
        return self._codec.points(field, self._keys.points, rng)

    def controls(self, own: Mapping[str, float]) -> Result:
        """The shuffled cells and the IQP envelope, beside the metrics of its own placement."""
        rng, gaps = stream(self._seed, "shuffles"), []
        metrics: dict[str, float] = {}
        shuffles = [self.shuffled(rng) for _ in range(_SHUFFLES)]
        for name, figure in ("qcli", qcli), ("cci", cci):
            values = [figure(bits) for bits in shuffles]
            mean, spread = float(np.mean(values)), float(np.std(values, ddof=1))
            metrics |= {f"{name}_shuffled": mean, f"{name}_shuffled_sd": spread}
            gaps.append(f"{name.upper()} {mean:.4g} +- {spread:.1g} (the field's {own[name]:.4g})")
        control = place(shuffles[0], rng, thin=1).metrics
        metrics["promising_shuffled"] = control["promising"]
        notes = [
            f"With its cells shuffled, the codec alone gives {' and '.join(gaps)}, and the "
            f"verdict: {verdict(control)}. Only the gap from this control is the flow's own."
        ]
        if not self._keys.envelope:
            return Result(metrics, notes=notes)
        points = iqp_points(self._codec.n, self._keys.points, stream(self._seed, "envelope"))
        metrics |= envelope_of(points)
        inside = encloses(metrics, own["qcli"], own["cci"])
        too = encloses(metrics, metrics["qcli_shuffled"], metrics["cci_shuffled"])
        metrics |= {"in_envelope": float(inside), "in_envelope_shuffled": float(too)}
        sides = {True: "inside", False: "outside"}
        notes.append(
            f"The field lies {sides[inside]} the envelope of {len(points)} IQP circuits on "
            f"{self._codec.n} qubits, and the shuffled control {sides[too]} it."
        )
        return Result(metrics, artifacts={"envelope.npz": {"points": points}}, notes=notes)
