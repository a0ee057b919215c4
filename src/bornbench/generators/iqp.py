"""An IQP circuit as a model of bitstrings, or of a field series."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from bornbench.backends import Backend, CircuitUse, Native
from bornbench.circuits.circuit import MAX_WRITTEN_CX, Circuit
from bornbench.data.bits import Bits
from bornbench.errors import InputError, require_at_least
from bornbench.generators.base import Reusable, Trained, refuse_flow_keys, unmoved
from bornbench.generators.field_base import Anchors
from bornbench.generators.iqp_flow import TrainedIqpFlow
from bornbench.generators.iqp_flow.fit import IqpFlow, IqpFlowKeys, IqpFlowTraining
from bornbench.generators.iqp_warm_up import load_libraries
from bornbench.generators.saved import read_arrays, write_arrays
from bornbench.iqp.bond import require_bond
from bornbench.iqp.devices import DeviceName, require_device
from bornbench.iqp.engines import EXACT_UP_TO, engine_for
from bornbench.iqp.exact import MAX_EXACT_QUBITS
from bornbench.iqp.gates import GateSet, count_up_to_weight
from bornbench.iqp.start import start_from_data
from bornbench.iqp.training import IqpTraining, fit_angles
from bornbench.mmd import default_bandwidths, mask_rates
from bornbench.mrf.model import Graph

_MAX_ESTIMATED_GATES = 500  # of the default weight 6, whose gates overlap nearly every mask


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedIqp(Trained):
    """An IQP circuit fitted to bitstrings.

    Attributes:
        gates: The subsets of qubits.
        angles: One for each gate.
        backend: Runs the circuit. Unless it is `native`, every answer comes from it.
        device: Where `parities` are computed.
    """

    gates: GateSet
    angles: np.ndarray
    backend: Backend = field(default_factory=Native)
    device: DeviceName = "cpu"

    @classmethod
    def load(cls, path: str | Path, backend: Backend | None = None) -> "TrainedIqp":
        """Read a `model.npz`, to be run on `backend`."""
        n, subsets, angles = read_arrays(path, "n", "subsets", "angles").values()
        kinds = "".join(array.dtype.kind for array in (n, subsets, angles))
        if kinds != "iif" or (n.ndim, subsets.ndim) != (0, 2) or not np.isfinite(angles).all():
            raise InputError(f"{path} is not an IQP model. Give the model.npz of model=iqp.")
        gates = GateSet(int(n), subsets)
        return cls(gates=gates, angles=gates.checked(angles), backend=backend or Native())

    def save(self, path: str | Path) -> None:
        write_arrays(path, self._arrays())

    @property
    def n_params(self) -> int:
        return len(self.gates)

    @cached_property
    def circuit(self) -> Circuit:
        return self.gates.circuit(self.angles)

    def circuit_uses(self, count: int) -> list[CircuitUse]:
        return [CircuitUse(self.circuit, count)]

    def artifacts(self) -> dict[str, str | dict[str, np.ndarray]]:
        if self.circuit.cx_count > MAX_WRITTEN_CX:
            return {"model.npz": self._arrays()}
        return {"model.npz": self._arrays(), "circuit.qasm": self.circuit.to_qasm()}

    def distribution(self) -> np.ndarray | None:
        return self._distribution

    def parities(
        self, masks: np.ndarray, repeats: int, rng: np.random.Generator
    ) -> np.ndarray | None:
        if not self.backend.allows_shortcuts:
            return None
        return engine_for(self.gates, self.device).parities(self.angles, masks, repeats, rng)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray | None:
        if self.gates.n > self.backend.max_qubits:
            return None
        return self.backend.sample(self.circuit, count, rng)

    @cached_property
    def _distribution(self) -> np.ndarray | None:
        if self.gates.n > min(self.backend.max_exact_qubits, MAX_EXACT_QUBITS):
            return None
        return self.backend.probabilities(self.circuit)

    def _arrays(self) -> dict[str, np.ndarray]:
        return {"n": np.array(self.gates.n), "subsets": self.gates.subsets, "angles": self.angles}


@dataclass(frozen=True, kw_only=True)
class _IqpOfAnyGates(Reusable):
    bandwidths: tuple[float, ...] = ()
    start_scale: float = 0.5
    start_noise: float = 0.1
    train: IqpTraining = field(default_factory=IqpTraining)
    device: DeviceName = "cpu"
    backend: Backend = field(default_factory=Native)

    def __post_init__(self) -> None:
        require_at_least(0, start_scale=self.start_scale, start_noise=self.start_noise)
        if self.bandwidths:
            mask_rates(self.bandwidths)
        require_device(self.device)

    @abstractmethod
    def gate_set(self, n: int, rng: np.random.Generator) -> GateSet: ...

    def load_libraries(self) -> None:
        load_libraries(self.device)

    def fit(self, train: Bits, validation: Bits, rng: np.random.Generator) -> TrainedIqp:
        self.check_for_bits()
        gates = self.gate_set(train.n, rng)
        cx_count = gates.circuit(np.zeros(len(gates))).cx_count
        if not self.backend.allows_shortcuts:
            self.backend.require_qubits(gates.n)
            self.backend.require_gates(cx_count, len(gates))
            require_bond(gates, self.backend)
        if self.backend.is_noisy:  # the least that scoring takes; its draws are checked when known
            shots = None if gates.n <= self.backend.max_exact_qubits else 1
            self.backend.require_budget(gates.circuit(np.ones(len(gates))), {shots: 1})
        fit = fit_angles(
            gates,
            lambda: start_from_data(gates, train, rng, self.start_scale, self.start_noise),
            train,
            validation,
            self.bandwidths or default_bandwidths(train.n),
            self.train,
            rng,
            self.device,
        )
        notes, weight = [], int(gates.weights.max())
        if cx_count > MAX_WRITTEN_CX:
            notes.append(f"No circuit.qasm: {cx_count:,} CX gates are over {MAX_WRITTEN_CX:,}.")
        return TrainedIqp(
            gates=gates,
            angles=fit.angles,
            backend=self.backend,
            device=self.device,
            curves=fit.curves,
            metrics={"best_step": fit.step, "cx_count": cx_count, "max_weight": weight},
            notes=notes,
            untrained=unmoved(fit.start, fit.angles),
        )


@dataclass(frozen=True, kw_only=True)
class IqpBits(_IqpOfAnyGates):
    """An IQP circuit as a model of bitstrings (Recio-Armengol, Ahmed and Bowles, arXiv:2503.02934).

    Args:
        max_weight: All gates on up to so many qubits: by default 6 up to 22 qubits, and then 2.
        random_gates: Only so many of those, drawn uniformly.
        bandwidths: The sigmas of the training kernel. By default they follow from the width.
        start_scale: Of the first two-qubit angles, relative to the data's covariances.
        start_noise: Added to all the first angles.
        train: The `train` keys.
        device: Where training runs: `cpu` or `cuda`.
        backend: Runs the trained circuit.
    """

    max_weight: int | None = None
    random_gates: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        given = {"max_weight": self.max_weight, "random_gates": self.random_gates}
        require_at_least(1, **{key: value for key, value in given.items() if value is not None})

    def gate_set(self, n: int, rng: np.random.Generator) -> GateSet:
        weight = self.max_weight or (6 if n <= EXACT_UP_TO else 2)
        if self.random_gates is None:
            count = count_up_to_weight(n, weight)
            unasked = self.max_weight is None and weight > 2
            if unasked and self.train.engine == "estimator" and count > _MAX_ESTIMATED_GATES:
                raise InputError(
                    f"The default model on {n} qubits has {count:,} gates of weight up to "
                    f"{weight}, on which the estimator is very slow. Set model.max_weight=2, or "
                    "leave out train.engine."
                )
            return GateSet.up_to_weight(n, weight)
        return GateSet.random(n, self.random_gates, weight, rng)


@dataclass(frozen=True, kw_only=True)
class Iqp(IqpBits):
    """`model=iqp`: an `IqpBits`, which hands fields to the `IqpFlow` with the same keys.

    Args:
        budget: On fields, the most numbers to store.
        flow: The other keys that only fields take.
    """

    budget: int | None = None
    flow: IqpFlowKeys = field(default_factory=IqpFlowKeys)

    def check_for_bits(self) -> None:
        refuse_flow_keys(self.flow)
        if self.budget is not None:
            raise InputError("model.budget is for fields. On bitstrings, set model.random_gates.")

    def check_for_fields(self) -> None:
        """Refuse, before any job runs, settings that do not apply to fields."""
        self._flow_model()

    def fit_fields(self, anchors: Anchors, rng: np.random.Generator) -> TrainedIqpFlow:
        """As `IqpFlow.fit_fields`."""
        return self._flow_model().fit_fields(anchors, rng)

    def _flow_model(self) -> IqpFlow:
        flow = IqpFlow(
            max_weight=self.max_weight,
            budget=self.budget,
            train=IqpFlowTraining(steps=self.train.steps, lr=self.train.lr),
            device=self.device,
            backend=self.backend,
            **vars(self.flow),
        )
        groups = ("model", self, IqpBits(), flow), ("train", self.train, IqpTraining(), flow.train)
        unused = [
            f"{group}.{key}"
            for group, given, plain, used in groups
            for key, default in vars(plain).items()
            if not hasattr(used, key) and getattr(given, key) != default
        ]
        if unused:
            raise InputError(f"Leave out {', '.join(unused)}: on fields it does not apply.")
        return flow


@dataclass(frozen=True, kw_only=True)
class IqpOnGraph(_IqpOfAnyGates):
    """As `IqpBits`, with a gate on each qubit and on each edge of a graph.

    Args:
        graph: Its variable i is column i of the data.
    """

    graph: Graph

    def gate_set(self, n: int, rng: np.random.Generator) -> GateSet:
        model = self.graph.build()
        if model.n != n:
            raise InputError(
                f"The graph has {model.n} variables, but the data has {n} bits. "
                f"Set n={n}, or give a graph file of that size."
            )
        return GateSet.on_edges(n, model.edges.tolist())
