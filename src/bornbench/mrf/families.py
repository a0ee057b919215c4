"""Random binary models on the benchmark's graph families."""

import math
import random
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bornbench.errors import require_at_least, require_one_of
from bornbench.mrf.cliques import maximal_cliques
from bornbench.mrf.model import MRF, offsets_of, require_size

Family = Literal["chain", "erdos_renyi", "two_clique", "barbell", "barbell_path", "grid"]
Potentials = Literal["pairwise", "clique_table"]

_WEIGHT_RANGE = (-5.0, 0.0)
_BELL_FRACTION = {"two_clique": 2, "barbell": 3, "barbell_path": 4}


@dataclass(frozen=True)
class RandomGraph:
    """One random binary model of a family, with log potentials from U(-5, 0).

    Args:
        family: chain, erdos_renyi, two_clique, barbell, barbell_path or grid.
        n: The number of variables.
        seed: Of the graph and its potentials.
        potentials: "pairwise", or "clique_table" for one table on each maximal clique.
        beta: The inverse temperature, which multiplies them.
    """

    family: Family
    n: int
    seed: int = 0
    potentials: Potentials = "pairwise"
    beta: float = 1.0

    def __post_init__(self) -> None:
        require_one_of(Family, self.family)
        require_one_of(Potentials, self.potentials)
        require_at_least(4 if self.family in _BELL_FRACTION else 1, n=self.n)
        require_at_least(0, seed=self.seed, beta=self.beta)
        require_size(self.n, 2 * self.n + 4 * self._approximate_edge_count())

    def build(self) -> MRF:
        rng = np.random.default_rng(self.seed)
        edges = self.edges()
        if self.potentials == "pairwise":
            fields = rng.uniform(*_WEIGHT_RANGE, self.n)
            model = MRF.from_pairwise(fields, edges, rng.uniform(*_WEIGHT_RANGE, len(edges)))
        else:
            model = _clique_tables(self.n, edges, rng)
        return model if self.beta == 1 else model.tempered(self.beta)

    def edges(self) -> np.ndarray:
        """The pairs (i < j), sorted."""
        if self.family == "chain":
            edges = _path(0, self.n - 1)
        elif self.family == "grid":
            edges = _grid(self.n)
        elif self.family == "erdos_renyi":
            edges = _erdos_renyi(self.n, self.seed)
        else:
            size = self._bell_size()
            bell = np.column_stack(np.triu_indices(size, 1))
            edges = np.vstack([bell, _path(size - 1, self.n - size), bell + self.n - size])
        return edges[np.lexsort(edges.T[::-1])]

    def _bell_size(self) -> int:
        return max(2, self.n // _BELL_FRACTION[self.family])

    def _approximate_edge_count(self) -> int:
        if self.family in _BELL_FRACTION:
            return self._bell_size() ** 2 + self.n
        return self.n**2 // 4 if self.family == "erdos_renyi" else 2 * self.n


def random_mrf(family: Family, n: int, seed: int = 0, potentials: Potentials = "pairwise") -> MRF:
    """Build a `RandomGraph` at beta = 1.

    Args:
        family: chain, erdos_renyi, two_clique, barbell, barbell_path or grid.
        n: The number of variables.
        seed: Of the graph and its potentials.
        potentials: "pairwise", or "clique_table" for one table on each maximal clique.

    Returns:
        The binary MRF.
    """
    return RandomGraph(family, n, seed, potentials).build()


def _path(first: int, last: int) -> np.ndarray:
    nodes = np.arange(first, last)
    return np.column_stack([nodes, nodes + 1])


def _erdos_renyi(n: int, seed: int) -> np.ndarray:
    """NetworkX's graph: a coin for each pair in turn, from the stream of `random.Random(seed)`."""
    *key, place = random.Random(int(seed)).getstate()[1]
    coins = np.random.RandomState()
    coins.set_state(("MT19937", np.array(key, np.uint32), place, 0, 0.0))
    pairs = np.column_stack(np.triu_indices(n, 1))
    return pairs[coins.random_sample(len(pairs)) < 0.5]


def _grid(n: int) -> np.ndarray:
    """Rows of ceil(sqrt(n)) nodes, the last row short if need be, with open borders."""
    width = math.isqrt(n - 1) + 1
    across = _path(0, n - 1)
    above = np.arange(n - width)
    return np.vstack([across[across[:, 1] % width > 0], np.column_stack([above, above + width])])


def _clique_tables(n: int, edges: np.ndarray, rng: np.random.Generator) -> MRF:
    cliques = maximal_cliques(n, edges)
    sizes = [2 ** len(clique) for clique in cliques]
    require_size(n, sum(sizes))
    return MRF(
        np.full(n, 2, dtype=np.int64),
        offsets_of([len(clique) for clique in cliques]),
        np.array([variable for clique in cliques for variable in clique], dtype=np.int64),
        offsets_of(sizes),
        rng.uniform(*_WEIGHT_RANGE, sum(sizes)),
    )
