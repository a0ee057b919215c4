"""What training needs of a back end."""

from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar, Protocol

import numpy as np

from bornbench.circuits.circuit import Circuit


class CircuitRunner(Protocol):
    """The part of `bornbench.backends.Backend` that is called from this package."""

    allows_shortcuts: ClassVar[bool]

    def distributions(
        self, circuits: Iterable[Circuit], shots: int | None, rng: np.random.Generator
    ) -> Iterator[np.ndarray]: ...
    def require_distribution(self, n: int, shots: int | None) -> None: ...
    def require_gates(self, cx_count: int, rotations: int = 0) -> None: ...
    def require_budget(self, circuit: Circuit, counts: Mapping[int | None, int]) -> None: ...
