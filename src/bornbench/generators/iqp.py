"""An IQP circuit as a model of bitstrings, or of a field series."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from bornbench.backends import Backend, CircuitUse, Native
from bornbench.circuits.circuit import MAX_WRITTEN_CX, Circuit
from bornbench.data.bits import Bits
from bornbench.errors import InputError
from bornbench.fields.decoding import require_rule
from bornbench.generators.base import Trained, refuse_flow_keys, unmoved
from bornbench.generators.field_base import Anchors
from bornbench.generators.gate_model import (
    GateModel,
    GatesByWeight,
    gate_arrays,
    load_libraries,
    read_gates,
)
from bornbench.generators.iqp_flow import TrainedIqpFlow
from bornbench.generators.iqp_flow.fit import IqpFlow, IqpFlowKeys, IqpFlowTraining
from bornbench.generators.saved import write_arrays
from bornbench.iqp.bond import require_bond
from bornbench.iqp.devices import DeviceName, require_device
from bornbench.iqp.engines import engine_for
from bornbench.iqp.exact import MAX_EXACT_QUBITS
from bornbench.iqp.gates import GateSet
from bornbench.iqp.objectives import Engines
from bornbench.iqp.training import IqpTraining
from bornbench.mrf.model import Graph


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
        gates, angles = read_gates(path, "angles", "an IQP model")
        return cls(gates=gates, angles=angles, backend=backend or Native())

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
        return gate_arrays(self.gates, angles=self.angles)


@dataclass(frozen=True, kw_only=True)
class _IqpOfAnyGates(GateModel):
    device: DeviceName = "cpu"
    backend: Backend = field(default_factory=Native)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_device(self.device)

    def load_libraries(self) -> None:
        load_libraries(self.device)

    def fit(self, train: Bits, validation: Bits, rng: np.random.Generator) -> TrainedIqp:
        self.check_for_bits()
        gate_sets = self._runnable(self.gate_sets(train.n, rng))
        fitted = self._race(gate_sets, Engines(), self.device, train, validation, rng)
        cx_count, notes = _cx_count(fitted.gates), []
        if cx_count > MAX_WRITTEN_CX:
            notes.append(f"No circuit.qasm: {cx_count:,} CX gates are over {MAX_WRITTEN_CX:,}.")
        return TrainedIqp(
            gates=fitted.gates,
            angles=fitted.angles,
            backend=self.backend,
            device=self.device,
            curves=fitted.curves,
            metrics=fitted.metrics | {"cx_count": cx_count},
            notes=notes,
            untrained=unmoved(fitted.start, fitted.angles),
        )

    def _runnable(self, gate_sets: list[GateSet]) -> list[GateSet]:
        """Those that the back end takes. If it refuses the smallest, that is an error."""
        if self.backend.allows_shortcuts:
            return gate_sets
        for index, gates in enumerate(gate_sets):
            try:
                self.backend.require_qubits(gates.n)
                self.backend.require_gates(_cx_count(gates), len(gates))
                require_bond(gates, self.backend)
            except InputError:
                if not index:
                    raise
                return gate_sets[:index]
        return gate_sets


def _cx_count(gates: GateSet) -> int:
    return gates.circuit(np.zeros(len(gates))).cx_count


@dataclass(frozen=True, kw_only=True)
class IqpBits(_IqpOfAnyGates, GatesByWeight):
    """An IQP circuit as a model of bitstrings (Recio-Armengol, Ahmed and Bowles, arXiv:2503.02934).

    Args:
        max_weight: All gates on up to so many qubits. By default validation data chooses.
        random_gates: Only so many of those, drawn uniformly.
        bandwidths: The sigmas of the training kernel. By default they follow from the width.
        start_scale: Of the first two-qubit angles, relative to the data's covariances.
        start_noise: Added to all the first angles.
        train: The `train` keys.
        device: Where training runs: `cpu` or `cuda`.
        backend: Runs the trained circuit.
    """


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

    def load_fields(self, path: Path) -> TrainedIqpFlow:
        """Read a `model.npz` of fields, to be run as this model's keys say."""
        flow = TrainedIqpFlow.load(path, self.backend, self.flow.shots, self.flow.decoder)
        require_rule(flow.decoder, flow.codec)
        self.backend.require_distribution(flow.codec.n, flow.shots)
        return flow

    def _flow_model(self) -> IqpFlow:
        flow = IqpFlow(
            max_weight=self.max_weight,
            budget=self.budget,
            train=IqpFlowTraining(steps=self.train.steps, lr=self.train.lr),
            device=self.device,
            backend=self.backend,
            **vars(self.flow),
        )
        groups = (
            ("model", self, IqpBits(path=self.path), flow),
            ("train", self.train, IqpTraining(), flow.train),
        )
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

    def gate_sets(self, n: int, rng: np.random.Generator) -> list[GateSet]:
        model = self.graph.build()
        if model.n != n:
            raise InputError(
                f"The graph has {model.n} variables, but the data has {n} bits. "
                f"Set n={n}, or give a graph file of that size."
            )
        return [GateSet.on_edges(n, model.edges.tolist())]
