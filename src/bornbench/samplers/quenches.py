"""The steps of quantum-enhanced MCMC: in our own kernels, or as circuits on a back end."""

from dataclasses import dataclass

import numpy as np

from bornbench.backends import Backend
from bornbench.circuits.circuit import Circuit
from bornbench.circuits.quench import Ising, trotter_circuit
from bornbench.kernels import quench as kernels
from bornbench.kernels.evolution import LANES, MIN_EXACT_QUBITS, MIN_TROTTER_QUBITS
from bornbench.kernels.incidence import Incidence
from bornbench.kernels.metropolis import Chains, metropolis_step
from bornbench.kernels.quench import GAMMA_RANGE, TIME_RANGE, Group, Register, Spins, trotter_steps
from bornbench.kernels.vectors import aligned_zeros
from bornbench.mrf.pairwise import Pairwise
from bornbench.mrf.pairwise_sweeps import PairwiseSweeps

_MEAN_TIME = sum(TIME_RANGE) / 2
_TYPICAL_GROUPS = 15


def spins_of(ising: Ising, variables: np.ndarray) -> Spins:
    """The energy as the kernels read it."""
    lists = PairwiseSweeps.of(Pairwise(*ising))
    offsets, neighbours = lists.offsets.astype(np.int64), lists.neighbours.astype(np.int64)
    return Spins(variables.astype(np.uint32), ising.fields, offsets, neighbours, lists.weights)


def first_group(spins: Spins, qubits: int) -> Group:
    """The lowest spins, until `choose_group` picks others."""
    members, places = np.arange(qubits), np.full(len(spins.fields), -1)
    places[members] = members
    fields, couplings = np.empty(qubits), np.empty((qubits, qubits))
    return Group(members, spins.variables[members], fields, couplings, places, places.copy())


def new_register(qubits: int, trotter_step: float) -> Register:
    """Five float32 values for each amplitude."""
    size = 2 ** max(qubits, MIN_TROTTER_QUBITS if trotter_step else MIN_EXACT_QUBITS)
    vectors = (aligned_zeros(count * size, np.float32) for count in (1, 2, 2))
    return Register._make([*vectors, np.empty(LANES), np.empty(qubits, np.uint32)])


@dataclass(frozen=True, eq=False)
class Quenches:
    """The proposals for one model, of `qubits` spins each. A `trotter_step` of 0 is exact."""

    graph: Incidence
    spins: Spins
    qubits: int
    trotter_step: float
    backend: Backend

    def run(self, chains: Chains, first: int, last: int, rng: np.random.Generator) -> int:
        """Take every chain from step `first` to `last`. Returns the number of moves."""
        group = first_group(self.spins, self.qubits)
        if not self.backend.allows_shortcuts:
            return sum(self._step(chains, step, group, rng) for step in range(first, last))
        register = new_register(self.qubits, self.trotter_step)
        return kernels.run_quenches(
            self.graph, chains, first, last, self.spins, group, register, self.trotter_step, rng
        )

    def _step(self, chains: Chains, step: int, group: Group, rng: np.random.Generator) -> int:
        """The chains share a group and a time, so that their circuits make one batch.

        Given those, each chain keeps the model's distribution by itself, so they are uncorrelated.
        """
        self._choose(group, rng)
        layers = trotter_steps(rng.uniform(*TIME_RANGE), self.trotter_step)
        gauges = rng.integers(2, size=(len(chains.states), layers, self.qubits), dtype=np.uint32)
        circuits = [
            self._circuit(group, state, rng.uniform(*GAMMA_RANGE), self.trotter_step, gauge)
            for state, gauge in zip(chains.states, gauges, strict=True)
        ]
        proposals = np.concatenate(list(self.backend.shots(circuits, 1, rng))) ^ gauges[:, -1]
        return sum(
            metropolis_step(self.graph, chains, chain, step, group.variables, bits, rng.random())
            for chain, bits in enumerate(proposals)
        )

    def typical_circuit(self, trotter_step: float) -> Circuit:
        """Of the mean length, on a group with the median number of couplings."""
        rng, group = np.random.default_rng(0), first_group(self.spins, self.qubits)
        state = rng.integers(2, size=len(self.graph.cardinalities), dtype=np.uint32)
        layers = trotter_steps(_MEAN_TIME, trotter_step)
        gauges = np.zeros((layers, self.qubits), np.uint32)
        circuits = []
        for _ in range(_TYPICAL_GROUPS if self.qubits < len(self.spins.fields) else 1):
            self._choose(group, rng)
            circuits.append(self._circuit(group, state, sum(GAMMA_RANGE) / 2, trotter_step, gauges))
        return sorted(circuits, key=lambda circuit: circuit.cx_count)[len(circuits) // 2]

    def _choose(self, group: Group, rng: np.random.Generator) -> None:
        if self.qubits < len(self.spins.fields):
            kernels.choose_group(self.spins, group, rng)
            group.members.sort()  # so that like groups give one circuit, which is routed once
            group.variables[:] = self.spins.variables[group.members]
            group.places[group.members] = np.arange(self.qubits)

    def _circuit(
        self, group: Group, state: np.ndarray, gamma: float, step: float, gauges: np.ndarray
    ) -> Circuit:
        kernels.condition_group(self.spins, group, state)
        edges = np.argwhere(np.triu(group.couplings))
        ising = Ising(group.fields, edges, group.couplings[*edges.T])
        return trotter_circuit(ising, state[group.variables], gamma, step, gauges)

    def step_seconds(self, chains: int) -> float:
        """A rough cost of one step of all the chains, from counts and never from a clock."""
        n, links = self.qubits, len(self.graph.scopes) / len(self.graph.cardinalities)
        if not self.backend.allows_shortcuts:
            gates = len(self.typical_circuit(self.trotter_step).elementary())
            return self.backend.rough_seconds(gates, n, chains)
        if self.trotter_step:
            passes, width = 2 * _MEAN_TIME / self.trotter_step, max(n, MIN_TROTTER_QUBITS)
        else:  # the series grows with the norm, and past 16 qubits it leaves the cache
            passes, width = (30 + 10 * n) * max(1, n / 2 - 7), n
        return chains * (1e-6 + 5e-9 * n * links + 2e-11 * passes * width * 2.0**width)
