"""The control that has an IQP circuit's gates and none of its interference."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bornbench.data.bits import Bits
from bornbench.generators.base import Trained, unmoved
from bornbench.generators.gate_model import GatesByWeight, gate_arrays, load_libraries, read_gates
from bornbench.iqp.bitflip import BitflipEstimator, ExactBitflip, draw_flips
from bornbench.iqp.gates import GateSet
from bornbench.iqp.objectives import Engines

MAX_EXACT_BITS = 24


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedBitflip(Trained):
    """Bits that start at 0, and gates that each flip theirs with probability sin^2 theta.

    Attributes:
        gates: The subsets of bits.
        angles: One for each gate.
    """

    gates: GateSet
    angles: np.ndarray

    @classmethod
    def load(cls, path: str | Path) -> "TrainedBitflip":
        """Read a `model.npz`."""
        gates, angles = read_gates(path, "flip_angles", "a bitflip model")
        return cls(gates=gates, angles=angles)

    @property
    def n_params(self) -> int:
        return len(self.gates)

    def artifacts(self) -> dict[str, dict[str, np.ndarray]]:
        return {"model.npz": gate_arrays(self.gates, flip_angles=self.angles)}

    def distribution(self) -> np.ndarray | None:
        return self._distribution if self.gates.n <= MAX_EXACT_BITS else None

    def parities(self, masks: np.ndarray, repeats: int, rng: np.random.Generator) -> np.ndarray:
        return BitflipEstimator(self.gates).parities(self.angles, masks, repeats, rng)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return draw_flips(self.gates, self.angles, count, rng)

    @cached_property
    def _distribution(self) -> np.ndarray:
        return ExactBitflip(self.gates).probabilities(self.angles)


@dataclass(frozen=True, kw_only=True)
class Bitflip(GatesByWeight):
    """An IQP circuit's classical twin (Recio-Armengol, Ahmed and Bowles, arXiv:2503.02934).

    It is trained as `IqpBits` is, so a lead over it is the work of interference.

    Args:
        max_weight: All gates on up to so many bits. By default validation data chooses.
        random_gates: Only so many of those, drawn uniformly.
        bandwidths: The sigmas of the training kernel. By default they follow from the width.
        start_scale: Of the first two-bit angles, relative to the data's covariances.
        start_noise: Added to all the first angles.
        train: The `train` keys.
    """

    def load_libraries(self) -> None:
        load_libraries("cpu")

    def fit(self, train: Bits, validation: Bits, rng: np.random.Generator) -> TrainedBitflip:
        engines = Engines(ExactBitflip, BitflipEstimator)
        fitted = self._race(self.gate_sets(train.n, rng), engines, "cpu", train, validation, rng)
        return TrainedBitflip(
            gates=fitted.gates,
            angles=fitted.angles,
            curves=fitted.curves,
            metrics=fitted.metrics,
            untrained=unmoved(fitted.start, fitted.angles),
        )
