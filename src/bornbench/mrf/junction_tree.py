"""Sum-product on the tree of cliques that an elimination order defines."""

import numpy as np

from bornbench.errors import InputError
from bornbench.kernels import junction_tree as passes
from bornbench.kernels.elimination import lay_out
from bornbench.kernels.tables import make_scratch
from bornbench.mrf.elimination import Elimination, ranks_of
from bornbench.mrf.model import MRF, ZERO_PARTITION, offsets_of
from bornbench.mrf.scaling import scaled_tables


class CliqueTree:
    """Making one allocates no table. Call `collect` before `distribute` or `sample`."""

    def __init__(self, model: MRF, elimination: Elimination) -> None:
        order, offsets, separators, _ = elimination
        n, rank = model.n, ranks_of(order)
        cliques, parents, sizes, starts, schedule = lay_out(
            order, rank, offsets, separators, model.cardinalities
        )
        clique_offsets = offsets + np.arange(n + 1)
        in_separator = np.ones(len(cliques), dtype=bool)
        in_separator[clique_offsets[:-1]] = False
        table_sizes = sizes * model.cardinalities[order]
        homes = np.concatenate([_factor_homes(model, rank), parents])
        self._model = model
        self._tree = (
            model.cardinalities,
            schedule,
            clique_offsets,
            cliques,
            offsets_of(table_sizes),
            offsets_of(np.bincount(homes, minlength=n)),
            np.argsort(homes, kind="stable"),
        )
        self._terms = (
            np.concatenate([model.scope_offsets[:-1], len(model.scopes) + offsets]),
            np.concatenate([model.scopes, cliques[in_separator]]),
            np.concatenate([model.table_offsets[:-1], len(model.log_tables) + starts]),
        )
        self._all_entries, self._largest = int(table_sizes.sum()), int(table_sizes.max())
        self._stack = int((starts + sizes).max())
        self.working_entries = self._largest + self._stack

    def collect(self, *, keep: bool) -> float:
        """ln Z. `keep` retains every clique's table, which marginals and draws need."""
        model = self._model
        peaks, scaled, least = scaled_tables(model)
        floors = np.concatenate([least, np.zeros(model.n)])
        self._tables = np.empty(self._all_entries if keep else self._largest)
        values = np.empty(len(scaled) + self._stack)
        terms, scratch = (*self._terms, values), make_scratch(model.cardinalities, len(floors))
        # Plain weights are several times faster than logs, and say when they could underflow.
        np.exp(scaled, out=values[: len(scaled)])
        log_z = passes.collect(self._tree, terms, floors, self._tables, keep, False, scratch)
        if np.isnan(log_z):
            values[: len(scaled)] = scaled
            log_z = passes.collect(self._tree, terms, floors, self._tables, keep, True, scratch)
        if log_z == -np.inf:
            raise InputError(ZERO_PARTITION)
        return float(log_z + peaks.sum())

    def distribute(self, *, with_entropy: bool) -> tuple[np.ndarray, float]:
        """The marginals, and the entropy in nats if asked for."""
        model = self._model
        marginals = np.zeros((model.n, model.cardinalities.max()))
        terms = (*self._terms, np.empty(len(model.log_tables) + self._stack))
        work, scratch = np.empty(self._largest), make_scratch(model.cardinalities, 1)
        entropy = passes.distribute(
            self._tree, terms, self._tables, work, marginals, with_entropy, scratch
        )
        marginals /= marginals.sum(axis=1, keepdims=True)
        return marginals, entropy

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        states = np.empty((count, self._model.n), dtype=self._model.state_dtype)
        passes.draw_states(self._tree, self._tables, rng, states)
        return states


def _factor_homes(model: MRF, rank: np.ndarray) -> np.ndarray:
    """The step that first needs each factor. Constants go to the last."""
    last = model.n - 1
    steps = np.where(model.cardinalities > 1, rank, last)[model.scopes]
    homes = np.minimum.reduceat(np.append(steps, last), model.scope_offsets[:-1])
    homes[np.diff(model.scope_offsets) == 0] = last
    return homes
