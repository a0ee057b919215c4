"""What an IQP circuit and its classical twin share: keys, gates, training and files."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from bornbench import optimizers
from bornbench.data.bits import Bits
from bornbench.errors import InputError, require_at_least
from bornbench.generators.base import Reusable
from bornbench.generators.saved import read_arrays
from bornbench.iqp.devices import DeviceName
from bornbench.iqp.engines import EXACT_UP_TO
from bornbench.iqp.estimator import Estimator
from bornbench.iqp.exact import ExactEngine
from bornbench.iqp.gates import GateSet, count_up_to_weight
from bornbench.iqp.objectives import Engines, Objectives
from bornbench.iqp.race import FittedAngles, race
from bornbench.iqp.start import start_from_data
from bornbench.iqp.training import IqpTraining
from bornbench.mmd import default_bandwidths, mask_rates

_WEIGHTS = 2, 3, 4, 6
# The estimator is slow on gates that overlap many masks. So many make it a few times slower.
_MAX_ESTIMATED_GATES = {3: 5000, 4: 500, 6: 500}


@dataclass(frozen=True, kw_only=True)
class GateModel(Reusable):
    """A model with an angle for each gate. `IqpBits` describes the keys."""

    bandwidths: tuple[float, ...] = ()
    start_scale: float = 0.5
    start_noise: float = 0.1
    train: IqpTraining = field(default_factory=IqpTraining)

    def __post_init__(self) -> None:
        require_at_least(0, start_scale=self.start_scale, start_noise=self.start_noise)
        if self.bandwidths:
            mask_rates(self.bandwidths)

    @abstractmethod
    def gate_sets(self, n: int, rng: np.random.Generator) -> list[GateSet]:
        """Those from which validation data chooses, the smallest first."""

    def _race(
        self,
        gate_sets: list[GateSet],
        engines: Engines,
        device: DeviceName,
        train: Bits,
        validation: Bits,
        rng: np.random.Generator,
    ) -> FittedAngles:
        gate_sets[0].require_data(validation)
        settings, is_exact = self.train, self.train.is_exact(train.n)
        dtype = np.float64 if settings.optimizer == "lbfgs" else np.float32
        seed = int(rng.integers(2**63))

        def objectives(gates: GateSet) -> Objectives:
            return Objectives(
                train=train,
                validation=validation,
                bandwidths=self.bandwidths or default_bandwidths(train.n),
                sparsity=settings.sparsity,
                engine=engines.exact(gates, device, dtype)
                if is_exact
                else engines.estimator(gates, device, settings.masks, settings.samples),
                seed=seed,
            )

        start = partial(
            start_from_data, data=train, rng=rng, scale=self.start_scale, noise=self.start_noise
        )
        return race(gate_sets, objectives, start, settings, rng)


@dataclass(frozen=True, kw_only=True)
class GatesByWeight(GateModel):
    """A `GateModel` of all gates up to a weight, or a random choice of them."""

    max_weight: int | None = None
    random_gates: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        given = {"max_weight": self.max_weight, "random_gates": self.random_gates}
        require_at_least(1, **{key: value for key, value in given.items() if value is not None})

    def gate_sets(self, n: int, rng: np.random.Generator) -> list[GateSet]:
        if self.random_gates is not None:
            weight = self.max_weight or (_WEIGHTS[-1] if n <= EXACT_UP_TO else _WEIGHTS[0])
            return [GateSet.random(n, self.random_gates, weight, rng)]
        if self.max_weight is not None:
            return [GateSet.up_to_weight(n, self.max_weight)]
        any_weight = n <= EXACT_UP_TO and self.train.is_exact(n)
        weights = {
            min(n, weight)
            for weight in _WEIGHTS
            if any_weight
            or count_up_to_weight(n, weight) <= _MAX_ESTIMATED_GATES.get(weight, np.inf)
        }
        return [GateSet.up_to_weight(n, weight) for weight in sorted(weights)]


def gate_arrays(gates: GateSet, **angles: np.ndarray) -> dict[str, np.ndarray]:
    """For `model.npz`. The angles' name tells a circuit's file from its twin's."""
    return {"n": np.array(gates.n), "subsets": gates.subsets, **angles}


def read_gates(path: str | Path, name: str, kind: str) -> tuple[GateSet, np.ndarray]:
    """The gates of a `model.npz`, and the angles that it holds under `name`."""
    n, subsets, angles = read_arrays(path, "n", "subsets", name).values()
    kinds = "".join(array.dtype.kind for array in (n, subsets, angles))
    if kinds != "iif" or (n.ndim, subsets.ndim) != (0, 2) or not np.isfinite(angles).all():
        raise InputError(f"{path} is not {kind}. Give the model.npz that its run saved.")
    gates = GateSet(int(n), subsets)
    return gates, gates.checked(angles)


def load_libraries(device: DeviceName) -> None:
    """Take one tiny gradient with each engine, so that loading stays out of the timings."""
    optimizers.load_libraries()
    gates, bits = GateSet.up_to_weight(2, 2), Bits.of(np.eye(2))
    for engine in ExactEngine(gates, device), Estimator(gates, device, 2, 2):
        engine.mmd_objective(bits, [1.0], np.random.default_rng(0))(np.zeros(len(gates)))
