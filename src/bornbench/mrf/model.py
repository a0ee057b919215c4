"""The one model type: a discrete Markov random field, held in log space in flat arrays."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, NamedTuple, Protocol, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from bornbench.errors import InputError, require_one_of
from bornbench.formats import networks, quadratic
from bornbench.kernels.weighing import add_log_weights

MAX_VARIABLES = 10_000_000
MAX_TABLE_ENTRIES = 2**28
# Beside a larger one, float64 would round other log potentials by more than about 1e-6.
MAX_LOG_POTENTIAL = 1e10
_BATCH = 256  # states weighed at once
ZERO_PARTITION = (
    "The zeros in the factors and the evidence rule out every state, so Z = 0 and the model has "
    "no distribution. Correct the factors or the evidence."
)


class Factor(NamedTuple):
    """One term of a model.

    Args:
        scope: Its variables.
        log_table: Axis k belongs to variable `scope[k]`. A zero is -inf.
    """

    scope: Sequence[int]
    log_table: np.ndarray


class Graph(Protocol):
    """A recipe for a model: what the `graph` config group chooses."""

    def build(self) -> MRF: ...


def require_size(variables: int, table_entries: int) -> None:
    """Refuse a model past the limits. Call it before allocating the model."""
    if not 1 <= variables <= MAX_VARIABLES:
        raise InputError(f"A model needs 1 to {MAX_VARIABLES:,} variables, not {variables:,}.")
    if table_entries > MAX_TABLE_ENTRIES:
        raise InputError(
            f"The model's tables would hold more than {MAX_TABLE_ENTRIES:,} entries. "
            "Use a smaller or sparser model."
        )


def offsets_of(sizes: ArrayLike) -> np.ndarray:
    """Where each of several runs of these sizes starts in one flat array, and where they end."""
    counts = np.asarray(sizes, dtype=np.int64)
    offsets = np.zeros(len(counts) + 1, dtype=np.int64)
    np.add.accumulate(counts, out=offsets[1:])
    return offsets


@dataclass(frozen=True, eq=False)
class MRF:
    """P(x) proportional to exp(sum of the factors' log tables at x).

    Build one with any of the `from_` methods. A factor with no variables is a constant.

    Args:
        cardinalities: Each variable's number of states.
        scope_offsets: Factor f has the variables `scopes[scope_offsets[f]:scope_offsets[f + 1]]`.
        scopes: The factors' variables, end to end.
        table_offsets: The same for `log_tables`.
        log_tables: The factors' tables, end to end. In each, the last variable varies fastest.
        evidence: The states that `given` has fixed, by variable.
        labels: What the user calls each variable, or None for 0 to n - 1.
        state_names: What the user calls each variable's states, such as (-1, 1) for a spin, or
            None for 0, 1 and so on.
        planted: States known to be heavy, one a row, against which draws are checked.
    """

    cardinalities: np.ndarray
    scope_offsets: np.ndarray
    scopes: np.ndarray
    table_offsets: np.ndarray
    log_tables: np.ndarray
    evidence: Mapping[int, int] = field(default_factory=dict)
    labels: tuple[Hashable, ...] | None = None
    state_names: tuple[tuple[Hashable, ...], ...] | None = None
    planted: np.ndarray | None = None

    def __post_init__(self) -> None:
        require_size(self.n, len(self.log_tables))
        if self.labels is not None and not len(self.labels) == len(set(self.labels)) == self.n:
            raise InputError(f"{self.n:,} variables need as many labels, all different.")
        if self.state_names is not None and not np.array_equal(
            list(map(len, self.state_names)), self.cardinalities
        ):
            raise InputError("state_names needs one name for each state of each variable.")
        if self.cardinalities.min() < 1:
            raise InputError(f"Variable {self.name(self.cardinalities.argmin())} has no states.")
        _require_known_variables(self.scopes, self.n)
        if not (self.log_tables < np.inf).all():
            raise InputError("A log potential is NaN or +inf. Use finite values, or -inf for zero.")
        require_moderate(self.log_tables)
        owners = np.repeat(np.arange(self.n_factors), np.diff(self.scope_offsets))
        memberships = np.sort(owners * self.n + self.scopes)
        if (repeated := memberships[1:][np.diff(memberships) == 0]).size:
            factor, variable = divmod(int(repeated[0]), self.n)
            raise InputError(
                f"Factor {factor} names variable {self.name(variable)} twice. Name it once."
            )
        if self.n_factors:
            peaks = np.maximum.reduceat(self.log_tables, self.table_offsets[:-1])
            if peaks.min() == -np.inf:
                raise InputError(
                    f"Factor {peaks.argmin()} is zero everywhere, so Z = 0 and the model has no "
                    "distribution. Correct or remove that factor."
                )

    @classmethod
    def from_factors(
        cls, cardinalities: ArrayLike, factors: Iterable[tuple[Sequence[int], ArrayLike]]
    ) -> MRF:
        """From (scope, log table) pairs. A table has one axis per variable, or is flat."""
        sizes = np.asarray(cardinalities, dtype=np.int64)
        pairs = [(scope, np.asarray(table, dtype=np.float64)) for scope, table in factors]
        scopes = np.array([variable for scope, _ in pairs for variable in scope], dtype=np.int64)
        _require_known_variables(scopes, len(sizes))
        states = sizes.tolist()
        for index, (scope, table) in enumerate(pairs):
            shape = tuple(states[variable] for variable in scope)
            if table.shape not in (shape, (math.prod(shape),)):
                raise InputError(f"Factor {index} needs a {shape} table, not {table.shape}.")
        return cls(
            sizes,
            offsets_of([len(scope) for scope, _ in pairs]),
            scopes,
            offsets_of([table.size for _, table in pairs]),
            np.concatenate([np.empty(0), *(table.ravel() for _, table in pairs)]),
        )

    @classmethod
    def from_pairwise(
        cls, fields: ArrayLike, edges: ArrayLike, couplings: ArrayLike, *, spins: bool = False
    ) -> MRF:
        """log P = sum h_i v_i + sum J_ij v_i v_j - ln Z, where v is x, or 2x - 1 for `spins`."""
        values = np.array([-1.0 if spins else 0.0, 1.0])
        unary = np.multiply.outer(np.asarray(fields, dtype=np.float64), values)
        binary = np.multiply.outer(np.asarray(couplings, np.float64), np.outer(values, values))
        pairs = np.asarray(edges, dtype=np.int64).reshape(-1, 2)
        if len(pairs) != len(binary):
            raise InputError(f"{len(pairs)} edges need as many couplings, not {len(binary)}.")
        orders = np.repeat([1, 2], [len(unary), len(pairs)])
        return cls(
            np.full(len(unary), 2, dtype=np.int64),
            offsets_of(orders),
            np.concatenate([np.arange(len(unary)), pairs.ravel()]),
            offsets_of(2**orders),
            np.concatenate([unary.ravel(), binary.ravel()]),
            state_names=((-1, 1),) * len(unary) if spins else None,
        )

    @classmethod
    def from_bqm(cls, bqm: Any, beta: float = 1.0) -> MRF:
        """The Boltzmann distribution exp(-beta E) / Z of a dimod model, with its offset.

        Args:
            bqm: A `dimod.BinaryQuadraticModel`.
            beta: The inverse temperature.

        Returns:
            A model with the same labels, sorted where they can be.
        """
        from bornbench.mrf import conversions

        return conversions.from_quadratic(quadratic.from_bqm(bqm), beta)

    @classmethod
    def from_networkx(
        cls,
        graph: Any,
        vartype: quadratic.Vartype,
        beta: float = 1.0,
        weight: str = "weight",
        field: str | None = None,
    ) -> MRF:
        """exp(-beta E) / Z, with E = sum J_ij v_i v_j + sum h_i v_i over a graph.

        Args:
            graph: A `networkx.Graph`. A loop is a field.
            vartype: "spin" or "binary".
            beta: The inverse temperature.
            weight: The attribute of each edge that holds J.
            field: The attribute of a node that holds h, if any does.

        Returns:
            A model with the nodes as labels, sorted where they can be.
        """
        from bornbench.mrf import conversions

        require_one_of(quadratic.Vartype, vartype)
        return conversions.from_quadratic(
            quadratic.from_networkx(graph, vartype, weight, field), beta
        )

    @classmethod
    def from_pgmpy(cls, network: Any) -> MRF:
        """The product of a pgmpy network's tables.

        Args:
            network: A `DiscreteBayesianNetwork` or a `DiscreteMarkovNetwork`.

        Returns:
            A model with its nodes, in their order, and its names of states.
        """
        from bornbench.mrf import conversions

        return conversions.from_tables(networks.from_pgmpy(network))

    def to_bqm(self) -> Any:
        """The dimod model whose energy is minus the log weight.

        Returns:
            A `dimod.BinaryQuadraticModel` with these labels: of spins if the states are named -1
            and 1, and otherwise binary.
        """
        from bornbench.mrf import conversions

        return conversions.to_bqm(self)

    def named(
        self,
        labels: Iterable[Hashable] | None,
        state_names: Iterable[Iterable[Hashable]] | None = None,
    ) -> MRF:
        """The same model with these labels and, if they are given, these names of states."""
        names = None if labels is None else tuple(labels)
        return replace(
            self,
            labels=None if names == tuple(range(self.n)) else names,
            state_names=self.state_names if state_names is None else tuple(map(tuple, state_names)),
        )

    def name(self, variable: SupportsIndex) -> str:
        """A variable's label as text, for messages and plots."""
        return str(variable if self.labels is None else self.labels[variable])

    def state_name(self, variable: SupportsIndex, state: SupportsIndex) -> str:
        """The name of a variable's state as text, for messages and plots."""
        return str(state if self.state_names is None else self.state_names[variable][state])

    def name_arrays(self) -> dict[str, np.ndarray]:
        """`labels[i]` and, if the states have names, `state_names[i, s]`: text, for saved files."""
        arrays = {"labels": np.array(list(map(self.name, range(self.n))))}
        if self.state_names:
            columns = zip_longest(*(map(str, names) for names in self.state_names), fillvalue="")
            arrays["state_names"] = np.array(list(columns)).T
        return arrays

    @property
    def n(self) -> int:
        return len(self.cardinalities)

    @property
    def n_factors(self) -> int:
        return len(self.scope_offsets) - 1

    @property
    def terms(self) -> tuple[np.ndarray, ...]:
        """The factors as kernels take them."""
        return self.scope_offsets, self.scopes, self.table_offsets, self.log_tables

    @cached_property
    def is_binary(self) -> bool:
        return bool((self.cardinalities == 2).all())

    @cached_property
    def log2_states(self) -> float:
        """log2 of the number of joint states, which is n for a binary model."""
        return float(np.log2(self.cardinalities).sum())

    @cached_property
    def state_dtype(self) -> np.dtype:
        """The dtype of draws: uint8 unless a variable has over 256 states."""
        return np.min_scalar_type(int(self.cardinalities.max()) - 1)

    @cached_property
    def free_variables(self) -> np.ndarray:
        """The variables that are neither observed nor limited to one state."""
        return np.flatnonzero(self.fixed_states < 0)

    @cached_property
    def fixed_states(self) -> np.ndarray:
        """The one state that each variable can take, or -1 if it is free."""
        fixed = np.where(self.cardinalities > 1, -1, 0)
        fixed[list(self.evidence)] = list(self.evidence.values())
        return fixed

    @cached_property
    def edges(self) -> np.ndarray:
        """The pairs (i < j) that share a factor, sorted, with shape (edges, 2)."""
        orders = np.diff(self.scope_offsets)
        codes = [np.empty(0, dtype=np.int64)]
        for order in np.bincount(orders)[2:].nonzero()[0] + 2:
            starts = self.scope_offsets[:-1][orders == order]
            for later in range(1, order):
                one = self.scopes[starts + later]
                others = self.scopes[np.arange(later)[:, None] + starts]
                codes.append((np.minimum(one, others) * self.n + np.maximum(one, others)).ravel())
        ordered = np.sort(np.concatenate(codes))
        distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] > ordered[:-1]]])
        return np.column_stack(np.divmod(distinct, self.n))

    def factors(self) -> Iterator[Factor]:
        states, scopes = self.cardinalities.tolist(), self.scopes.tolist()
        scope_offsets, table_offsets = self.scope_offsets.tolist(), self.table_offsets.tolist()
        for index in range(self.n_factors):
            scope = tuple(scopes[scope_offsets[index] : scope_offsets[index + 1]])
            table = self.log_tables[table_offsets[index] : table_offsets[index + 1]]
            yield Factor(scope, table.reshape([states[variable] for variable in scope]))

    def log_weight(self, states: ArrayLike) -> np.ndarray:
        """log P + ln Z of each state; the last axis runs over the variables."""
        values = np.asarray(states)
        if values.shape[-1:] != (self.n,) or ((values < 0) | (values >= self.cardinalities)).any():
            raise InputError(
                f"A state needs {self.n} values, each from 0 to below its cardinality."
            )
        rows = values.reshape(-1, self.n)
        totals = np.zeros(len(rows))
        for start in range(0, len(rows), _BATCH):
            columns = np.ascontiguousarray(rows[start : start + _BATCH].T, dtype=self.state_dtype)
            scratch = np.empty(columns.shape[1], dtype=np.uint32)
            add_log_weights(
                self.terms, self.cardinalities, columns, scratch, totals[start:][:_BATCH]
            )
        return totals.reshape(values.shape[:-1])

    def tempered(self, beta: float) -> MRF:
        """The model proportional to P^beta. Zeros stay zeros."""
        require_moderate(self.log_tables, beta)
        possible = np.isfinite(self.log_tables)
        scaled = np.multiply(self.log_tables, beta, out=self.log_tables.copy(), where=possible)
        return replace(self, log_tables=scaled)

    def given(self, evidence: Mapping[int, int]) -> MRF:
        """The model with these variables observed; its Z is the weight of the evidence.

        An observed variable keeps its number and its states. It leaves every factor, and gains one
        of its own that allows the observed state alone.
        """
        if not evidence:
            return self
        variables, states = np.array(list(evidence.items()), dtype=np.int64).T
        _require_known_variables(variables, self.n)
        sizes = self.cardinalities[variables]
        if (wrong := np.flatnonzero((states < 0) | (states >= sizes))).size:
            raise InputError(
                f"The evidence sets variable {self.name(variables[wrong[0]])} to "
                f"{states[wrong[0]]}, but its states are 0 to {sizes[wrong[0]] - 1}."
            )
        observed = np.full(self.n, -1)
        observed[variables] = states
        scope_offsets, scopes, table_offsets, tables = self._terms_given(observed)
        if (empty := np.maximum.reduceat(tables, table_offsets[:-1]) == -np.inf).any():
            raise InputError(
                f"The evidence makes factor {empty.argmax()} zero everywhere, so Z = 0. "
                "Correct the evidence."
            )
        indicators = np.full(sizes.sum(), -np.inf)
        indicators[offsets_of(sizes)[:-1] + states] = 0
        return MRF(
            self.cardinalities,
            offsets_of(np.concatenate([np.diff(scope_offsets), np.ones_like(variables)])),
            np.concatenate([scopes, variables]),
            offsets_of(np.concatenate([np.diff(table_offsets), sizes])),
            np.concatenate([tables, indicators]),
            {**self.evidence, **evidence},
            self.labels,
            self.state_names,
            self.planted,
        )

    def restricted_to_free(self) -> MRF:
        """The same weights over the free variables alone: variable k is `free_variables[k]`.

        Each keeps its label. If none is free, the result has one variable with one state.
        """
        free = self.free_variables
        if len(free) == self.n:
            return self
        scope_offsets, scopes, table_offsets, tables = self._terms_given(self.fixed_states)
        sizes = self.cardinalities[free] if len(free) else np.ones(1, dtype=np.int64)
        model = MRF(sizes, scope_offsets, np.searchsorted(free, scopes), table_offsets, tables)
        if not len(free):
            return model
        labels, states, kept = self.labels or range(self.n), self.state_names, free.tolist()
        return model.named([labels[k] for k in kept], states and [states[k] for k in kept])

    def with_fixed(self, free_states: np.ndarray) -> np.ndarray:
        """States of the whole model, from those of `restricted_to_free` along the last axis."""
        if len(free := self.free_variables) == self.n:
            return free_states
        states = self.blank_states(*free_states.shape[:-1])
        states[..., free] = free_states[..., : len(free)]
        return states

    def blank_states(self, *shape: int) -> np.ndarray:
        """States along a new last axis, with the evidence filled in and each free variable at 0."""
        states = np.empty((*shape, self.n), self.state_dtype)
        states[...] = self.fixed_states.clip(min=0)
        return states

    def _terms_given(self, observed: np.ndarray) -> tuple[np.ndarray, ...]:
        """`terms` without the observed variables, where -1 means not observed."""
        stays, agrees = observed[self.scopes] < 0, self._entries_agreeing(observed)
        return (
            offsets_of(stays)[self.scope_offsets],
            self.scopes[stays],
            offsets_of(agrees)[self.table_offsets],
            self.log_tables[agrees],
        )

    def _entries_agreeing(self, observed: np.ndarray) -> np.ndarray:
        """Which table entries match the observed states, where -1 means not observed."""
        sizes = np.diff(self.table_offsets)
        owners = np.repeat(np.arange(self.n_factors), sizes)
        agrees = np.ones(len(owners), dtype=bool)
        touched = np.diff(offsets_of(observed[self.scopes] >= 0)[self.scope_offsets]) > 0
        entries = np.flatnonzero(touched[owners])
        owners = owners[entries]
        rest, places = entries - self.table_offsets[owners], self.scope_offsets[owners + 1] - 1
        while entries.size:  # one digit of each entry's index a round, the fastest first
            variables = self.scopes[places]
            rest, states = np.divmod(rest, self.cardinalities[variables])
            agrees[entries] &= (observed[variables] < 0) | (observed[variables] == states)
            more = places > self.scope_offsets[owners]
            entries, owners, rest, places = (
                entries[more],
                owners[more],
                rest[more],
                places[more] - 1,
            )
        return agrees


def require_moderate(log_tables: np.ndarray, beta: float = 1.0) -> None:
    """Refuse log potentials that are too large once multiplied by `beta`."""
    size = float(np.abs(log_tables).max(where=log_tables > -np.inf, initial=0)) * abs(float(beta))
    if size > MAX_LOG_POTENTIAL:
        raise InputError(
            f"A log potential has size {size:.3g}; past {MAX_LOG_POTENTIAL:.0e}, rounding hides "
            "the other terms. Lower graph.beta or the weights, or forbid a state with a zero."
        )


def _require_known_variables(variables: np.ndarray, n: int) -> None:
    if (unknown := variables[(variables < 0) | (variables >= n)]).size:
        raise InputError(f"There is no variable {unknown[0]}: the model has 0 to {n - 1}.")
