"""Models that are hard to sample: spin glasses, critical magnets and a planted ensemble.

Spins are s = 2x - 1, E = sum J_ij s_i s_j + sum h_i s_i, and P is proportional to exp(-beta E).
`default_rng(seed)` draws any fields first, and then the couplings of the sorted edges.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np

from bornbench.errors import InputError, require_at_least, require_between, unknown
from bornbench.mrf.lattices import heavy_hex_edges, lattice_edges, lattice_side
from bornbench.mrf.model import MAX_LOG_POTENTIAL, MRF, offsets_of, require_size

_MAX_ALPHA = 10


@dataclass(frozen=True)
class HardModel(ABC):
    """One instance of a hard family.

    Args:
        n: The number of variables.
        seed: Of the couplings.
        beta: The inverse temperature.
    """

    n: int
    seed: int = 0
    beta: float = 1.0

    def __post_init__(self) -> None:
        require_at_least(2, n=self.n)
        require_at_least(0, seed=self.seed)
        require_between(0, int(MAX_LOG_POTENTIAL), beta=self.beta)
        require_size(self.n, self._table_entries())

    @abstractmethod
    def edges(self) -> np.ndarray:
        """The pairs (i < j), sorted."""

    @abstractmethod
    def build(self) -> MRF:
        """The model at `beta`."""

    @abstractmethod
    def _table_entries(self) -> int:
        """How many the model will have, at most."""

    def _ising(self, edges: np.ndarray, couplings: np.ndarray, fields: Any = 0.0) -> MRF:
        log_fields = np.zeros(self.n) - self.beta * fields
        return MRF.from_pairwise(log_fields, edges, -self.beta * couplings, spins=True)


class _Complete(HardModel):
    def edges(self) -> np.ndarray:
        return np.column_stack(np.triu_indices(self.n, 1))

    def _table_entries(self) -> int:
        return 2 * self.n**2


class _Lattice(HardModel):
    dimensions: ClassVar[int] = 2
    periodic: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        lattice_side(self.n, self.dimensions, self.periodic)

    def edges(self) -> np.ndarray:
        return lattice_edges(self.n, self.dimensions, self.periodic)

    def _table_entries(self) -> int:
        return (2 + 4 * self.dimensions) * self.n


class _EdwardsAnderson(_Lattice):
    def build(self) -> MRF:
        edges = self.edges()
        return self._ising(edges, np.random.default_rng(self.seed).normal(size=len(edges)))


@dataclass(frozen=True)
class SK(_Complete):
    """The spin glass of Sherrington and Kirkpatrick (1975): all pairs, J ~ N(0, 1/n).

    Args:
        n: The number of spins.
        seed: Of the couplings.
        beta: The inverse temperature. The glass sets in at 1.
    """

    beta: float = 1.5

    def build(self) -> MRF:
        edges, rng = self.edges(), np.random.default_rng(self.seed)
        return self._ising(edges, rng.normal(size=len(edges)) / math.sqrt(self.n))


@dataclass(frozen=True)
class DenseGlass(_Complete):
    """The ensemble of Layden et al. (Nature 619, 282): all pairs, h and J ~ N(0, 1), unscaled.

    Args:
        n: The number of spins.
        seed: Of the fields and couplings.
        beta: The inverse temperature.
    """

    def build(self) -> MRF:
        edges, rng = self.edges(), np.random.default_rng(self.seed)
        fields = rng.normal(size=self.n)
        return self._ising(edges, rng.normal(size=len(edges)), fields)


@dataclass(frozen=True)
class EA2D(_EdwardsAnderson):
    """The spin glass of Edwards and Anderson (1975) on an open square lattice: J ~ N(0, 1).

    Args:
        n: The number of spins, a square.
        seed: Of the couplings.
        beta: The inverse temperature.
    """

    beta: float = 2.0

    periodic: ClassVar[bool] = False


@dataclass(frozen=True)
class EA3D(_EdwardsAnderson):
    """The spin glass of Edwards and Anderson (1975) on a periodic cubic lattice: J ~ N(0, 1).

    Args:
        n: The number of spins, a cube of 27 or more.
        seed: Of the couplings.
        beta: The inverse temperature. The glass sets in near 1.05.
    """

    dimensions: ClassVar[int] = 3


@dataclass(frozen=True)
class Ferromagnet(_Lattice):
    """The Ising ferromagnet on a periodic square lattice: J = -1.

    Args:
        n: The number of spins, a square of 9 or more.
        seed: Changes nothing in the model.
        beta: The inverse temperature; by default the critical one, ln(1 + sqrt 2) / 2.
    """

    beta: float = math.log(1 + math.sqrt(2)) / 2

    def build(self) -> MRF:
        edges = self.edges()
        return self._ising(edges, np.full(len(edges), -1.0))


@dataclass(frozen=True)
class Potts(_Lattice):
    """The Potts ferromagnet on a periodic square lattice: E = -1 for each equal pair.

    Args:
        n: The number of variables, a square of 9 or more.
        seed: Changes nothing in the model.
        beta: The inverse temperature; by default the critical one, ln(1 + sqrt q).
        q: The number of states. Above 4 the transition is of first order.
    """

    beta: float | None = None  # type: ignore[assignment]
    q: int = 3

    def __post_init__(self) -> None:
        require_at_least(2, q=self.q)
        if self.beta is None:
            object.__setattr__(self, "beta", math.log(1 + math.sqrt(self.q)))
        super().__post_init__()

    def build(self) -> MRF:
        edges = self.edges()
        return MRF(
            np.full(self.n, self.q, dtype=np.int64),
            offsets_of(np.full(len(edges), 2)),
            edges.ravel(),
            offsets_of(np.full(len(edges), self.q**2)),
            np.tile(np.eye(self.q).ravel() * cast(float, self.beta), len(edges)),
        )

    def _table_entries(self) -> int:
        return 2 * self.n * self.q**2


@dataclass(frozen=True)
class Wishart(_Complete):
    """The Wishart planted ensemble (Hamze et al., Phys. Rev. E 101, 052102).

    J = W W' / n, where W has alpha n Gaussian columns that are orthogonal to a random state. So
    that state and its mirror image are ground states. The model holds them as `planted`.

    Args:
        n: The number of spins.
        seed: Of the planted state and the couplings.
        beta: The inverse temperature. At large n the planted states take over at
            2^(2 / alpha) - 1, which is 5.35 by default.
        alpha: Columns per spin. Below 1 the transition is of first order, and hides them.
    """

    beta: float = 8.0
    alpha: float = 0.75

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.alpha <= _MAX_ALPHA:
            raise InputError(f"alpha must be above 0 and at most {_MAX_ALPHA}, not {self.alpha}.")

    def build(self) -> MRF:
        n, edges, rng = self.n, self.edges(), np.random.default_rng(self.seed)
        state = rng.integers(2, size=n, dtype=np.uint8)
        columns = max(1, round(self.alpha * n))
        gram = np.zeros((n, n))
        for start in range(0, columns, n):  # n at a time, to bound the memory
            normals = rng.normal(size=(min(n, columns - start), n))
            normals -= normals.mean(axis=1, keepdims=True)
            normals *= 2.0 * state - 1
            gram += normals.T @ normals
        # Taking out the mean left a variance of (n - 1) / n.
        model = self._ising(edges, gram[tuple(edges.T)] / (n - 1))
        return replace(model, planted=np.stack([state, 1 - state]))


@dataclass(frozen=True)
class HeavyHex(HardModel):
    """A spin glass with J = -1 or 1 on a patch of IBM's qubit graph.

    It needs no routing on Sherbrooke, Torino or Fez, until it is too large to avoid dead gates.

    Args:
        n: The number of spins. The first loop closes at 12.
        seed: Of the couplings.
        beta: The inverse temperature.
    """

    beta: float = 1.5

    def edges(self) -> np.ndarray:
        return heavy_hex_edges(self.n)

    def build(self) -> MRF:
        edges = self.edges()
        return self._ising(edges, np.random.default_rng(self.seed).choice([-1.0, 1.0], len(edges)))

    def _table_entries(self) -> int:
        return 7 * self.n


HARD_FAMILIES: dict[str, type[HardModel]] = {
    "sk": SK,
    "dense_glass": DenseGlass,
    "ea2d": EA2D,
    "ea3d": EA3D,
    "ferromagnet": Ferromagnet,
    "potts": Potts,
    "wishart": Wishart,
    "heavy_hex": HeavyHex,
}


def hard_mrf(family: str, n: int, seed: int = 0, **settings: Any) -> MRF:
    """Build an instance of a hard family, by the name that `graph=` takes.

    Args:
        family: sk, dense_glass, ea2d, ea3d, ferromagnet, potts, wishart or heavy_hex.
        n: The number of variables.
        seed: Of the couplings.
        **settings: `beta`, which has a default for each family; `q` for potts; `alpha` for wishart.

    Returns:
        The MRF.
    """
    if family not in HARD_FAMILIES:
        raise unknown("family", family, HARD_FAMILIES)
    return HARD_FAMILIES[family](n, seed, **settings).build()
