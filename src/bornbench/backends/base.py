"""What every back end is."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from bornbench.backends.batch import CircuitBatch, batches
from bornbench.categorical import indices_of
from bornbench.circuits.circuit import ONLY_SHOTS, Circuit, require_writable
from bornbench.errors import InputError, counted, require_at_least, require_positive

if TYPE_CHECKING:
    from bornbench.backends.qpu import Qpu

MAX_DISTRIBUTION_QUBITS = 28
MAX_MPS_QUBITS = 1000
JOB_SECONDS, _SHOT_SECONDS = 1.0, 250e-6  # guesses at a device that nothing describes
_BITS_AT_ONCE = 2**26

# (shots, generator) -> uint8 array with a row for each shot and a column for each qubit
Shoot = Callable[[int, np.random.Generator], np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Backend:
    """Runs circuits. One that fails raises; none falls back to another.

    A subclass sets `max_qubits` and provides `run`. One whose shots share costly set-up may provide
    `prepare` instead, and one that can give exact distributions adds `probabilities`.

    Args:
        max_hours: A noisy simulation, a device's work or a quantum chain that is estimated to take
            longer is refused before it starts.

    Attributes:
        max_qubits: The widest circuit that it runs.
        max_shots: The most shots of one circuit.
        max_exact_qubits: The widest circuit that `probabilities` takes; 0 if it has only shots.
        is_simulator: False for a device, whose speed is then ranked as a quantum sampler's.
        is_noisy: Its shots have errors, so a run shows the scores of uniform bits beside its own.
        can_reset: It runs `measure_reset` gates, and its shots then have `circuit.n_bits` columns.
        allows_shortcuts: Results may be computed by our own kernels in place of running circuits,
            as the adjoint gradient is, and runs may be repeated to time them. A subclass may run
            circuits differently, so it does not inherit this.
    """

    max_hours: float = field(default=1.0, metadata={"identity": False})

    max_qubits: ClassVar[int]
    max_shots: ClassVar[int] = 10**9
    max_exact_qubits: ClassVar[int] = 0
    is_simulator: ClassVar[bool] = True
    is_noisy: ClassVar[bool] = False
    can_reset: ClassVar[bool] = False
    allows_shortcuts: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls.allows_shortcuts = vars(cls).get("allows_shortcuts", False)
        if "probabilities" in vars(cls) and "max_exact_qubits" not in vars(cls):
            cls.max_exact_qubits = cls.max_exact_qubits or MAX_DISTRIBUTION_QUBITS

    def __post_init__(self) -> None:
        require_positive(max_hours=self.max_hours)

    @property
    def has_device_noise(self) -> bool:
        """Whether its shots have the errors of the device on which they are costed."""
        return not self.is_simulator

    @property
    def mitigates(self) -> bool:
        """Whether it is a `Mitigating` back end, and has been asked to."""
        return False

    def own_qpu(self) -> "Qpu | None":
        """The device that it is or simulates, on which its circuits are then costed."""
        return None

    def run(
        self, batch: CircuitBatch, shots: int, rng: np.random.Generator
    ) -> Iterable[np.ndarray]:
        """Take shots of a batch of circuits.

        Args:
            batch: One parameterised circuit at up to `batch_size(n)` sets of angles.
            shots: How many of each circuit.
            rng: Seeds a simulator.

        Returns:
            For each circuit, its bits as `uint8[shot, qubit]`, in no sorted order.
        """
        if type(self).prepare is Backend.prepare:
            raise InputError(f"Give {type(self).__name__} a method run(batch, shots, rng).")
        return (self.prepare(circuit)(shots, rng) for circuit in batch)

    def prepare(self, circuit: Circuit) -> Shoot:
        """Do what all shots of this circuit share, and return the function that takes them."""
        self.require_circuit(circuit)
        return lambda shots, rng: next(self._checked_run(CircuitBatch([circuit]), shots, rng))

    def prepare_post_selected(self, circuit: Circuit, kept: Sequence[int]) -> Shoot:
        """As `prepare`, but it gives only the columns `kept`, of the shots that are 0 elsewhere."""
        self.require_circuit(circuit)
        shoot, most = self.prepare(circuit), self.shots_at_once(circuit)

        def successes(shots: int, rng: np.random.Generator) -> np.ndarray:
            parts = (shoot(min(most, left), rng) for left in range(shots, 0, -most))
            return np.vstack([bits[~np.delete(bits, kept, 1).any(1)][:, kept] for bits in parts])

        return successes

    def when_due(self, prepare: Callable[[], Shoot]) -> Callable[[], Shoot]:
        """Prepare a device now, as set-up, and a simulator at each call, as part of its shots.

        A device is charged the set-up's time, which must not include simulating the circuit.
        """
        if self.is_simulator:
            return prepare
        shoot = prepare()
        return lambda: shoot

    def shots_at_once(self, circuit: Circuit) -> int:
        """The most shots in one job of a post-selected circuit."""
        return max(1, min(self.max_shots, _BITS_AT_ONCE // circuit.n_bits))

    def probabilities(self, circuit: Circuit) -> np.ndarray:
        """Of every outcome, with qubit i as bit i of the index."""
        raise InputError(f"{type(self).__name__} gives no exact probabilities, only shots.")

    def run_exactly(self, batch: CircuitBatch) -> Iterable[np.ndarray]:
        """The `probabilities` of each circuit, for a back end that gains from a batch."""
        return map(self.probabilities, batch)

    def batch_size(self, n: int) -> int:
        """The most circuits of n qubits to send at once."""
        return max(1, min(64, 2**20 >> n)) if self.is_simulator else 64

    def sample(self, circuit: Circuit, shots: int, rng: np.random.Generator) -> np.ndarray:
        """The shots of one circuit, as `uint8[shot, qubit]`."""
        self.require_shots(shots)
        self.require_circuit(circuit)
        return self.prepare(circuit)(shots, rng)

    def shots(
        self, circuits: Iterable[Circuit], shots: int, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """Each circuit's shots as `uint8[shot, qubit]`, in order, sent in batches."""
        for batch in batches(circuits, self.batch_size):
            self.require_circuit(batch.circuits[0])
            yield from self._checked_run(batch, shots, rng)

    def distributions(
        self, circuits: Iterable[Circuit], shots: int | None, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """Each circuit's 2^n probabilities, or their frequencies in so many shots, in order."""
        for batch in batches(circuits, self.batch_size):
            self.require_distribution(batch.n, shots)
            if batch.n_bits > batch.n:
                raise InputError(ONLY_SHOTS)
            if shots is None:
                yield from self.run_exactly(batch)
            else:
                yield from map(frequencies_of, self._checked_run(batch, shots, rng))

    def warm_up(self) -> None:
        """Load libraries, to keep that out of the timings. No circuit runs on this back end."""

    def remark(self, sentence: str) -> None:
        """Log a caveat once. The harness shows it beside the run's scores."""
        if sentence not in (made := vars(self).setdefault("_remarks", set())):
            made.add(sentence)
            logging.getLogger(__name__).warning(sentence)

    def remark_on_truncation(self, circuit: Circuit, max_bond: int | None) -> None:
        """Say so, if this circuit may need a larger bond than is kept."""
        if max_bond and max_bond < 2 ** (circuit.n // 2) and max_bond < sufficient_bond(circuit):
            self.remark(
                f"Truncated: {type(self).__name__} keeps a bond of {max_bond}, and the "
                "circuit may need more, so the scores are an approximation's. Without "
                "backend.max_bond it is exact."
            )

    def stand_in(self) -> "Backend":
        """The free simulator on which a part that uses this back end is warmed up."""
        from bornbench.backends.native import Native

        return Native()

    def _checked_run(
        self, batch: CircuitBatch, shots: int, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        self.require_shots(shots)
        results = chain(map(np.asarray, self.run(batch, int(shots), rng)), repeat(np.empty(0)))
        for bits in islice(results, len(batch)):
            fits = bits.shape == (shots, batch.n_bits)
            if not (fits and np.array_equal(bits, bits.astype(bool))):
                fault = "with other values" if fits else f"of shape {bits.shape}"
                raise InputError(
                    f"{type(self).__name__}.run must give each circuit a "
                    f"({shots}, {batch.n_bits}) array of 0 and 1. It gave one {fault}."
                )
            yield bits.astype(np.uint8, copy=False)

    def require_circuit(self, circuit: Circuit) -> None:
        """Refuse a circuit that is too wide, or that resets a qubit where that cannot be done."""
        self.require_qubits(circuit.n)
        if not self.can_reset and circuit.resets:
            raise InputError(
                f"{type(self).__name__} cannot measure and reset a qubit mid-circuit. "
                "Use a circuit that does not, or another back end, such as aer."
            )

    def require_qubits(self, n: int) -> None:
        if n > self.max_qubits:
            raise InputError(
                f"{type(self).__name__} runs up to {self.max_qubits} qubits, not {n}. "
                "Use a smaller model or another back end."
            )

    def require_shots(self, shots: int) -> None:
        require_at_least(1, shots=shots)
        if shots > self.max_shots:
            raise InputError(
                f"{type(self).__name__} takes up to {self.max_shots:,} shots of a circuit, not "
                f"{shots:,}. Ask for fewer shots or draws."
            )

    def require_gates(self, cx_count: int, rotations: int = 0) -> None:
        """Refuse a circuit of so many CX and RY or RZ gates, if that is too many here."""
        require_writable(cx_count)

    def require_budget(self, circuit: Circuit, counts: Mapping[int | None, int]) -> None:
        """Refuse `counts[shots]` runs of circuits like this one, if they would cost too much."""
        seconds = sum(count * self.seconds(circuit, shots) for shots, count in counts.items())
        shots = sum((shots or 0) * count for shots, count in counts.items())
        self.require_time(
            seconds,
            f"{counted(sum(counts.values()), 'circuit')} of {circuit.n} qubits"
            + (f" ({shots:,} shots in all)" if shots else ""),
            "Use a smaller model, fewer draws or training steps",
        )

    def seconds(self, circuit: Circuit, shots: int | None) -> float:
        """What one circuit counts towards `max_hours`, from its size and never from a clock.

        It is 0 on a noiseless simulator, which has limits of width instead.
        """
        if self.is_simulator:
            return 0.0
        return JOB_SECONDS / self.batch_size(circuit.n) + _SHOT_SECONDS * (shots or 0)

    def rough_seconds(self, gates: int, n: int, circuits: int) -> float:
        """For planning before circuits exist: a guess at a batch of this size, one shot each.

        Unlike `seconds`, it covers every simulator. A device takes a second for each job.
        """
        if not self.is_simulator:
            return JOB_SECONDS * -(-circuits // self.batch_size(n))
        return circuits * gates * (2e-5 + self._gate_seconds(n))

    def _gate_seconds(self, n: int) -> float:
        return 1e-9 * 2.0**n

    def require_time(self, seconds: float, work: str, remedy: str) -> None:
        """Refuse work that is estimated to take over `max_hours`."""
        if seconds > 3600 * self.max_hours:
            raise InputError(
                f"On {type(self).__name__}, {work} would take about {seconds / 3600:,.1f} hours "
                f"or more. {remedy}, or raise backend.max_hours."
            )

    def require_distribution(self, n: int, shots: int | None) -> None:
        """Refuse what `distributions` cannot give: exact if `shots` is None, else frequencies."""
        self.require_qubits(n)
        if n > MAX_DISTRIBUTION_QUBITS:
            raise InputError(
                f"A whole distribution is held for up to {MAX_DISTRIBUTION_QUBITS} qubits, "
                f"not {n}. Use a smaller model."
            )
        if shots is not None:
            self.require_shots(shots)
        elif n > self.max_exact_qubits:
            limit = f" past {self.max_exact_qubits} qubits" if self.max_exact_qubits else ""
            raise InputError(
                f"{type(self).__name__} gives no exact probabilities{limit}, only shots. "
                "Set a number of shots, or use backend=native."
            )


@dataclass(frozen=True, kw_only=True)
class LocalMps(Backend):
    """A simulator that holds an MPS. Exact, unless `max_bond` asks for truncation."""

    max_bond: int | None = None

    max_qubits: ClassVar[int] = MAX_MPS_QUBITS
    max_exact_qubits: ClassVar[int] = 24

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_bond is not None:
            require_at_least(1, max_bond=self.max_bond)

    def _gate_seconds(self, n: int) -> float:
        return 3e-9 * min(2 ** min(n // 2, 64), self.max_bond or np.inf) ** 3


def sufficient_bond(circuit: Circuit) -> int:
    """A CX at most doubles the rank of a cut that it crosses."""
    pairs = [sorted(gate.qubits) for gate in circuit.elementary() if gate.name == "cx"]
    crossings = len(pairs)  # distant qubits may be brought together in any order
    if all(high == low + 1 for low, high in pairs):
        crossings = int(np.bincount([low for low, _ in pairs], minlength=1).max())
    return 2 ** min(crossings, circuit.n // 2)


def frequencies_of(bits: np.ndarray) -> np.ndarray:
    """The share of the shots that each of the 2^n outcomes got."""
    shots, n = bits.shape
    return np.bincount(indices_of(bits), minlength=2**n) / shots


def shots_from_counts(counts: Mapping[str, int], rng: np.random.Generator) -> np.ndarray:
    """From bitstrings with qubit 0 on the right. Counts have no order, so they get a random one."""
    outcomes = sorted(counts)
    characters = np.frombuffer("".join(outcomes).encode(), np.uint8).reshape(len(outcomes), -1)
    rows = np.repeat(np.arange(len(outcomes)), [counts[outcome] for outcome in outcomes])
    return characters[rng.permutation(rows), ::-1] - np.uint8(ord("0"))
