"""What back ends share whose errors can be mitigated."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from bornbench.backends.base import Backend
from bornbench.circuits.circuit import Circuit
from bornbench.errors import InputError, require_at_least

Mitigation = bool | Literal["readout", "twirling"]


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
        super().__post_init__()
        require_at_least(100, calibration_shots=self.calibration_shots)
        if self.mitigation not in (False, True, "readout", "twirling"):
            raise InputError(
                f"mitigation is true, false, readout or twirling, not {self.mitigation}."
            )

    @property
    def mitigates(self) -> bool:
        return bool(self.mitigation)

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
