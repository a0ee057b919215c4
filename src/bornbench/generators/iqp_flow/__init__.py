"""An IQP circuit whose angles are a cubic spline in time, as a model of a field series."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from bornbench.backends import Backend, CircuitUse, Native
from bornbench.circuits.circuit import MAX_WRITTEN_CX, Circuit
from bornbench.data.bits import MAX_HISTOGRAM_BITS
from bornbench.errors import InputError
from bornbench.fields.codec import Codec
from bornbench.fields.cosines import resized
from bornbench.fields.decoding import Rule, decode
from bornbench.generators.field_base import TrainedFlow
from bornbench.generators.saved import read_arrays, write_arrays
from bornbench.iqp.gates import GateSet

SHOTS = 100_000

_PLOTTED_COMPONENTS = 3


@dataclass(frozen=True)
class Knots:
    """Evenly spaced cubic B-splines from `first` to `last`. Beyond those, time stands still.

    The weights add up to 1, and their squares to between 0.46 and 0.5 away from the ends. So a
    cell's share of the shots is steady, whether or not neighbouring knots turn the same gate.
    """

    first: float
    last: float
    count: int

    power: ClassVar[float] = 0.75  # between the two sums, as some gates stay and others change

    @property
    def middle(self) -> float:
        return (self.first + self.last) / 2

    @property
    def times(self) -> np.ndarray:
        return np.linspace(self.first, self.last, self.count)

    def weights(self, time: float) -> tuple[np.ndarray, np.ndarray]:
        """The knots that matter at this time, and the weight of each."""
        if not np.isfinite(time):
            raise InputError(f"A time must be a finite frame number, not {time}.")
        position = np.interp(time, (self.first, self.last), (0, self.count - 1))
        near = int(position) + np.arange(-1, 3)
        gap = np.abs(near - position)
        splines = ((2 - gap) ** 3 - 4 * np.maximum(1 - gap, 0) ** 3) / 6
        weights = np.bincount(near.clip(0, self.count - 1), splines)
        return np.flatnonzero(weights), weights[weights > 0]


class Coarse(NamedTuple):
    """A circuit's shots fill `grid`, the first rows and columns of its codec. The field that they
    give is enlarged to `shape`."""

    grid: tuple[int, int]
    shape: tuple[int, int]


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedIqpFlow(TrainedFlow):
    """An IQP circuit for each time, whose shots are decoded to a field.

    Attributes:
        codec: Maps bitstrings to points of a field.
        knots: Of the spline in time.
        masks: (knots, gates): the bit mask of each knot's gates.
        angles: Knot k adds its weight times `angles[k, j]` to the gate `masks[k, j]`. With
            one row, all knots share it.
        chosen: How many numbers were taken from the data to pick those gates.
        coarse: If a budget left the circuit fewer cells than the field has.
        shots: For each field.
        decoder: Turns them into a field.
        backend: Takes the shots.
    """

    codec: Codec
    knots: Knots
    masks: np.ndarray
    angles: np.ndarray
    chosen: int
    coarse: Coarse | None = None
    shots: int = SHOTS
    decoder: Rule = "peak"
    backend: Backend = field(default_factory=Native)

    @classmethod
    def load(
        cls,
        path: str | Path,
        backend: Backend | None = None,
        shots: int = SHOTS,
        decoder: Rule = "peak",
    ) -> "TrainedIqpFlow":
        """Read a `model.npz`. The other arguments set the attributes of their names."""
        names = "masks", "angles", "span", "range", "bits", "gray", "chosen"
        arrays = read_arrays(path, *names, coarse=np.empty((0, 2), int))
        masks, angles, span, limits, bits, gray, chosen, coarse = arrays.values()
        shapes = [array.shape for array in arrays.values()]
        if not (
            "".join(array.dtype.kind for array in arrays.values()) == "ifffibii"
            and shapes[2:-1] == [(2,), (2,), (3,), (), ()]
            and angles.shape in (masks.shape, (1, *masks.shape[1:]))
            and coarse.shape in ((0, 2), (2, 2))
            and masks.ndim == 2
            and masks.size
            and np.isfinite(angles.sum() + span.sum())
            and span[0] <= span[1]
            and masks.min() >= 0
            and int(masks.max()).bit_length() <= bits.sum()
            and (coarse > 1).all()
            and (coarse[:1] <= 2.0 ** bits[1::-1]).all()
            and (coarse.prod(axis=1, dtype=float) <= 2**MAX_HISTOGRAM_BITS).all()
        ):
            raise InputError(f"{path} is not an IQP flow. Give the model.npz of model=iqp.")
        (low, high), (x_bits, y_bits, value_bits) = limits.tolist(), bits.tolist()
        return cls(
            codec=Codec(low, high, x_bits, y_bits, value_bits, bool(gray)),
            knots=Knots(float(span[0]), float(span[1]), len(masks)),
            masks=masks,
            angles=angles,
            chosen=int(chosen),
            coarse=Coarse(*map(tuple, coarse.tolist())) if coarse.size else None,
            shots=shots,
            decoder=decoder,
            backend=backend or Native(),
        )

    def save(self, path: str | Path) -> None:
        write_arrays(path, self._arrays())

    @property
    def n_params(self) -> int:
        return self.angles.size + self.chosen

    @property
    def knot_angles(self) -> np.ndarray:
        """A row for each knot, shared or not."""
        return np.broadcast_to(self.angles, self.masks.shape)

    def gates_at(self, time: float) -> tuple[GateSet, np.ndarray]:
        """The gates and their angles. Those that belong to distant knots are at 0, and left out."""
        near, weights = self.knots.weights(time)
        masks, places = np.unique(self.masks[near].ravel(), return_inverse=True)
        angles = np.bincount(places, (weights[:, None] * self.knot_angles[near]).ravel())
        return gates_of(masks, self.codec.n), angles

    def circuit(self, time: float) -> Circuit:
        gates, angles = self.gates_at(time)
        return gates.circuit(angles)

    def circuit_uses(self, times: np.ndarray) -> list[CircuitUse]:
        """The circuit at the median time stands for all."""
        circuit = self.circuit(float(np.median(times)))
        return [CircuitUse(circuit, self.shots * len(times), len(times))]

    def generate(self, times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        fields = np.empty((len(times), *(self.coarse or self.codec).shape))
        runs = self.backend.distributions(map(self.circuit, times), self.shots, rng)
        for made, frequencies in zip(fields, runs, strict=True):
            made[:] = self.decode(frequencies * self.shots)
        return fields

    def decode(self, counts: np.ndarray) -> np.ndarray:
        """The field of one circuit's counts over the 2^n states. It uses no gate and no angle."""
        if not self.coarse:
            return decode(counts, self.codec, self.decoder)
        small = decode(counts, self.codec, self.decoder, self.coarse.grid)
        return resized(small, self.coarse.shape).clip(self.codec.low, self.codec.high)

    def latents(self, times: np.ndarray) -> np.ndarray:
        """The angles' leading principal components."""
        from scipy.sparse import csr_array

        starts = np.arange(0, self.masks.size + 1, self.masks.shape[1])
        table = csr_array((self.knot_angles.ravel(), self.masks.ravel(), starts))
        centring = np.eye(self.knots.count) - 1 / self.knots.count
        variances, axes = np.linalg.eigh(centring @ (table @ table.T).toarray() @ centring)
        components = (axes * np.sqrt(variances.clip(0)))[:, ::-1][:, :_PLOTTED_COMPONENTS]
        blends = map(self.knots.weights, times)
        return np.array([weights @ components[near] for near, weights in blends])

    def artifacts(self) -> dict[str, str | dict[str, np.ndarray]]:
        """`circuit.qasm` is the circuit halfway from the first anchor to the last."""
        circuit = self.circuit(self.knots.middle)
        if circuit.cx_count > MAX_WRITTEN_CX:
            return {"model.npz": self._arrays()}
        return {"model.npz": self._arrays(), "circuit.qasm": circuit.to_qasm()}

    def _arrays(self) -> dict[str, np.ndarray]:
        codec = self.codec
        return {
            "masks": self.masks.astype(np.int32),
            "angles": self.angles,
            "span": np.array([self.knots.first, self.knots.last], np.float64),
            "range": np.array([codec.low, codec.high], np.float64),
            "bits": np.array([codec.x_bits, codec.y_bits, codec.value_bits]),
            "gray": np.array(codec.gray),
            "chosen": np.array(self.chosen),
            "coarse": np.array(self.coarse or (), int).reshape(-1, 2),
        }


def gates_of(masks: np.ndarray, n: int) -> GateSet:
    """The gates with these bit masks, in the same order."""
    left = np.array(masks, np.int32)
    subsets = np.empty((len(left), max(1, np.bitwise_count(left).max())), np.int32)
    for column in subsets.T:
        lowest = left & -left
        column[:] = np.where(left, np.bitwise_count(lowest - 1).astype(np.int32), -1)
        left ^= lowest
    return GateSet(n, subsets)
