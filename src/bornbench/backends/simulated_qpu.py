"""A simulator of the chosen device's noise."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import ClassVar

import numpy as np

from bornbench.backends.aer import Aer
from bornbench.backends.base import Shoot
from bornbench.backends.batch import CircuitBatch, Structure
from bornbench.backends.mitigating import Mitigating
from bornbench.backends.noise import MAX_DENSITY_BITS, NoisyCircuit, noisy_circuit
from bornbench.backends.qpu import IdealQpu, Qpu
from bornbench.backends.routing import pruned_batches, without_idle_controls
from bornbench.categorical import Categorical, bits_of
from bornbench.circuits.circuit import ONLY_SHOTS, Circuit
from bornbench.errors import InputError

MAX_WIDTH = 26  # after routing


@dataclass(frozen=True, kw_only=True)
class SimulatedQpu(Mitigating):
    """Runs circuits as routed on a device, with the errors that Qiskit Aer derives for it.

    Only the qubits in use are simulated: as a density matrix, or by a trajectory on Aer for each
    shot where that is less work. Idle qubits do not decay, and there is no crosstalk or leakage.
    The other arguments are `Mitigating`'s.

    Args:
        qpu: The device.
    """

    qpu: Qpu = field(default_factory=IdealQpu)

    max_qubits: ClassVar[int] = 20
    max_exact_qubits: ClassVar[int] = 10
    can_reset: ClassVar[bool] = True

    @property
    def has_device_noise(self) -> bool:
        return True

    def own_qpu(self) -> Qpu:
        return self.qpu.as_run()

    def probabilities(self, circuit: Circuit) -> np.ndarray:
        self.require_distribution(circuit.n, None)
        return self.run_exactly(CircuitBatch([circuit]))[0]

    def run_exactly(self, batch: CircuitBatch) -> list[np.ndarray]:
        if batch.n_bits > batch.n:
            raise InputError(ONLY_SHOTS)
        self.require_budget(batch.circuits[0], {None: len(batch)})
        return [noisy.probabilities(values) for noisy, values in self._bound(batch)]

    def run(self, batch: CircuitBatch, shots: int, rng: np.random.Generator) -> list[np.ndarray]:
        self.require_budget(batch.circuits[0], {shots: len(batch)})
        return [_shooter(noisy, values)(shots, rng) for noisy, values in self._bound(batch)]

    def prepare(self, circuit: Circuit) -> Shoot:
        self.require_circuit(circuit)
        # Routed once the shots are known, so that a hopeless job is refused first.
        shooter = cache(lambda: _shooter(*next(self._bound(CircuitBatch([circuit])))))

        def checked(shots: int, rng: np.random.Generator) -> np.ndarray:
            self.require_budget(circuit, {shots: 1})
            return shooter()(shots, rng)

        return checked

    def calibrate(self, circuit: Circuit, rng: np.random.Generator) -> np.ndarray:
        chances, shots = self._noisy(circuit).misread[: circuit.n, None], self.calibration_shots
        return rng.binomial(shots, chances, (circuit.n, 2)) / shots

    def warm_up(self) -> None:
        SimulatedQpu().probabilities(Circuit(1, []))
        getattr(self.qpu, "target", None)

    def seconds(self, circuit: Circuit, shots: int | None) -> float:
        # Routing a long circuit is slow too, so one that is hopeless unrouted is left at that.
        circuit = without_idle_controls(circuit)
        pairs = circuit.cx_count // 2  # a ZZ rotation may be one gate
        steps = max(pairs, len(circuit.gates))
        least = min(_costs(circuit.n, circuit.n + circuit.n_bits, pairs, steps, shots))
        if self.max_hours * 3600 < least < np.inf:
            return least
        noisy = self._noisy(circuit)
        if shots is None and noisy.density_bits > MAX_DENSITY_BITS:
            raise InputError(
                f"Once routed the circuit uses {noisy.width} qubits, too many for exact "
                "probabilities with noise. Set a number of shots."
            )
        return 1e-6 * len(noisy.steps) + min(_costs_of(noisy, shots))

    def _bound(self, batch: CircuitBatch) -> Iterator[tuple[NoisyCircuit, np.ndarray]]:
        self.remark_on_readout()
        for part in pruned_batches(batch, len(batch)):
            noisy = self._noisy(part.circuits[0])
            yield from ((noisy, values) for values in noisy.routed.values(part))

    def _noisy(self, circuit: Circuit) -> NoisyCircuit:
        noisy = noisy_circuit(Structure.of(without_idle_controls(circuit)), self.qpu, self.twirls)
        if noisy.width > MAX_WIDTH:
            raise InputError(
                f"Once routed the circuit uses {noisy.width} qubits, and noise is simulated on up "
                f"to {MAX_WIDTH}. Use a smaller model."
            )
        return noisy


def _shooter(noisy: NoisyCircuit, values: np.ndarray) -> Shoot:
    outcomes = cache(lambda: Categorical(noisy.probabilities(values)))

    def shoot(shots: int, rng: np.random.Generator) -> np.ndarray:
        density, trajectories = _costs_of(noisy, shots)
        if density < trajectories:
            return bits_of(outcomes().draw(shots, rng), len(noisy.misread))
        (bits,) = Aer().run_programs([noisy.to_aer(values)], shots, rng)
        return bits ^ (rng.random(bits.shape) < noisy.misread)

    return shoot


def _costs_of(noisy: NoisyCircuit, shots: int | None) -> tuple[float, float]:
    return _costs(noisy.width, noisy.density_bits, noisy.two_qubit_gates, len(noisy.steps), shots)


def _costs(width: int, bits: int, pairs: int, steps: int, shots: int | None) -> tuple[float, float]:
    """The seconds of a density matrix of 2^bits entries, and of a trajectory for each shot."""
    density = 4e-9 * (pairs + width) * 2.0**bits if bits <= MAX_DENSITY_BITS else np.inf
    if shots is None:
        return density, np.inf
    return density, 0.02 + steps * (1e-4 + shots * (2e-6 + 1e-9 * 2.0**width))
