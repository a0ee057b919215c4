"""What noisy back ends share: a limit on a simulation's length, and error mitigation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np

from bornbench.backends.base import Backend
from bornbench.circuits.circuit import Circuit
from bornbench.errors import InputError, counted, require_at_least, require_positive

Mitigation = bool | Literal["readout", "twirling"]


@dataclass(frozen=True, kw_only=True)
class NoisySimulator(Backend):
    """A simulator of noise, which can take far longer than the circuit's size suggests.

    Args:
        max_hours: A job that is estimated to take longer is refused before it starts.
    """

    max_hours: float = field(default=1.0, metadata={"identity": False})

    is_noisy: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_positive(max_hours=self.max_hours)

    def seconds(self, circuit: Circuit, shots: int | None) -> float:
        """Roughly what one circuit takes on one core, from its size and never from a clock."""
        raise NotImplementedError

    def require_budget(self, circuit: Circuit, counts: Mapping[int | None, int]) -> None:
        hours = sum(count * self.seconds(circuit, shots) for shots, count in counts.items()) / 3600
        if hours > self.max_hours:
            shots = sum((shots or 0) * count for shots, count in counts.items())
            raise InputError(
                f"With noise, {counted(sum(counts.values()), 'circuit')} of {circuit.n} qubits and "
                f"{circuit.cx_count:,} CX{f' ({shots:,} shots in all)' if shots else ''} would "
                f"take about {hours:,.1f} hours or more. Use a smaller model, fewer draws or "
                "training steps, or raise backend.max_hours."
            )


@dataclass(frozen=True, kw_only=True)
class Mitigating(Backend):
    """A device, real or simulated, whose errors can be mitigated.

    Args:
        mitigation: `twirling` makes the errors of gates and readout symmetric (Wallman and Emerson,
            PRA 94, 052325), and changes the shots. `readout` leaves them as they are, and corrects
            their histogram (Bravyi et al., PRA 103, 042605). True is both.
        calibration_shots: Of each of the two circuits that measure the readout errors.
    """

    mitigation: Mitigation = False
    calibration_shots: int = 4096

    is_noisy: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_at_least(100, calibration_shots=self.calibration_shots)
        if self.mitigation not in (False, True, "readout", "twirling"):
            raise InputError(
                f"mitigation is true, false, readout or twirling, not {self.mitigation}."
            )

    @property
    def twirls(self) -> bool:
        return self.mitigation in (True, "twirling")

    @property
    def corrects_readout(self) -> bool:
        return self.mitigation in (True, "readout")

    def remark_on_readout(self) -> None:
        """Say what readout mitigation leaves as it is."""
        if self.corrects_readout:
            self.remark(
                "Readout mitigation makes no draws, and changes only scores named *_mitigated."
            )

    def calibrate(self, circuit: Circuit, rng: np.random.Generator) -> np.ndarray:
        """Measure the readout errors of the qubits on which a circuit ends.

        Returns:
            `rates[qubit, value]`: the share of shots in which that value was misread.
        """
        raise NotImplementedError
