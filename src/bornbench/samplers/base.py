"""What every sampler is: settings, a set-up step and a drawing step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np

from bornbench.data.variables import named_states
from bornbench.errors import InputError, require_at_least, require_positive
from bornbench.formats.extras import optional_module
from bornbench.metrics.spectral_gap import Transitions
from bornbench.mrf.families import random_mrf
from bornbench.mrf.model import MRF, Graph
from bornbench.mrf.pairwise_sweeps import SweepCounts
from bornbench.samplers.run_length import Advance, ReadyChain, draw_to_target, most_draws
from bornbench.samplers.transitions import gibbs_transitions

if TYPE_CHECKING:
    from bornbench.backends import CircuitUse
    from bornbench.metrics.scoring import Score

MAX_DRAW_BYTES = 2**33
# An update reads each of its variable's factors, and this many reads take a minute or less.
_DEFAULT_FACTOR_READS = 1e10


@dataclass(frozen=True)
class Draws:
    """What a sampler returns.

    Args:
        states: `states[chain, draw, variable]`, of the model's `state_dtype`.
        updates: The variables redrawn to get them, over all chains and replicas, burn-in
            included: the free ones for an independent draw.
        metrics: The sampler's own figures.
        circuits: The circuits that it ran, in set-up too, to be costed on a device.
        notes: What a reader of the scores should know.
    """

    states: np.ndarray
    updates: int
    metrics: Mapping[str, float] = field(default_factory=dict)
    circuits: Sequence["CircuitUse"] = ()
    notes: Sequence[str] = ()

    def to_arviz(self, model: MRF) -> Any:
        """Export the chains to ArviZ.

        Args:
            model: The model that was drawn from.

        Returns:
            Data whose posterior has `state` by chain, draw and `variable` (the labels as text),
            and whose `lp` is the log weight.
        """
        arviz = optional_module("arviz", "arviz", "Exports to ArviZ")
        return arviz.from_dict(
            posterior={"state": self.states},
            sample_stats={"lp": np.array([model.log_weight(chain) for chain in self.states])},
            coords={"variable": list(map(model.name, range(model.n)))},
            dims={"state": ["variable"]},
        )

    def to_sample_set(self, model: MRF) -> Any:
        """Export the draws to dimod, chain after chain.

        Args:
            model: The model that was drawn from.

        Returns:
            A `dimod.SampleSet` with the model's labels: of the states' names where they are
            whole numbers, such as spins, and else of their positions.
            The energy is minus the log weight.
        """
        dimod = optional_module("dimod", "dimod", "Sample sets")
        rows = self.states.reshape(-1, model.n)
        values = rows.astype(np.min_scalar_type(-int(model.cardinalities.max())))
        vartype = "BINARY" if model.is_binary else "INTEGER"
        if set(model.state_names or ()) == {(-1, 1)}:
            values, vartype = 2 * values - 1, "SPIN"
        for variable, names in named_states(model).items():
            if all(name.lstrip("-").isdecimal() for name in names):
                values, vartype = values.astype(np.int64, copy=False), "INTEGER"
                values[:, variable] = np.array(names, np.int64)[rows[:, variable]]
        labelled = values, list(model.labels or range(model.n))
        energies = -model.log_weight(rows)
        return dimod.SampleSet.from_samples(labelled, vartype, energies, sort_labels=False)


Draw = Callable[[np.random.Generator], Draws]


class ExternalDraws(Protocol):
    """Draws that were made elsewhere, and stand in for a sampler."""

    def score(self, model: MRF, rng: np.random.Generator, beta: float) -> "Score": ...
    def require_readable(self, graph: Graph) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Sampler(ABC):
    """The base of every sampler. Subclass it as a frozen dataclass: its fields are its config keys.

    One that runs circuits has a `backend` field, or sets `runs_circuits = True`, and lists them in
    `Draws.circuits`.

    Args:
        chains: How many chains, or batches of independent draws.
        draws: The draws kept from each.
    """

    chains: int = 4
    draws: int = 3000

    # True where draws are independent by construction, so that repeats are not a frozen chain.
    independent: ClassVar[bool] = False
    # True where another's program draws: a call may be paid for, and its temperature is fitted.
    is_external: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_at_least(1, chains=self.chains, draws=self.draws)

    @abstractmethod
    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        """Do the set-up, and return the function that draws. The two are timed apart."""

    def set_up(self, model: MRF, rng: np.random.Generator) -> Draw:
        """As `prepare`, and a chain with a `target_ess` also finds how long it must run."""
        return self.prepare(model, rng)

    def sample(self, model: MRF, rng: np.random.Generator) -> Draws:
        """Set up and draw, in one call."""
        self.require_room(model)
        return self.set_up(model, rng)(rng)

    def warm_up(self) -> None:
        """Load whatever the first call would, so that it stays out of the timings.

        Our own simulator stands in for any back end, on which a circuit might be paid for.
        """
        backends = {name: part for name, part in vars(self).items() if hasattr(part, "stand_in")}
        stand_ins = {name: backend.stand_in() for name, backend in backends.items()}
        brief = replace(self, chains=1, draws=1, **stand_ins)
        brief.sample(random_mrf("chain", 4), np.random.default_rng(0))
        for backend in backends.values():
            backend.warm_up()

    def random_scan_blocks(self, model: MRF) -> Sequence[Sequence[int]] | None:
        """The blocks, if a step redraws one chosen uniformly: they give the chain's exact tau."""
        return None

    def transitions(self, model: MRF, rng: np.random.Generator) -> Transitions:
        """The matrix of one step, for its exact gap. This only checks that it fits, and is quick.

        Raises:
            InputError: If the matrix is unknown or too large.
        """
        if self.independent:  # the next draw ignores the last, as in a chain of one state
            return Transitions(1, 0, lambda: np.ones((1, 1)))
        if (blocks := self.random_scan_blocks(model)) is None:
            raise InputError(
                f"{type(self).__name__} has no fixed transition matrix that we can write out, so "
                "no exact gap. Measure its mixing with experiment=ess."
            )
        return gibbs_transitions(model, [[block] for block in blocks])

    def require_variables(self, n: int) -> None:
        """Refuse a model of n binary variables before it is built, if that is too many."""
        return None

    def require_readable(self, graph: Graph) -> None:
        """Refuse an input file of its own that does not fit this graph, before any job runs."""
        return None

    def misreading(self, model: MRF, states: np.ndarray) -> str | None:
        """A hint, if draws made elsewhere fit far better under another convention for bits."""
        return None

    def require_room(self, model: MRF) -> None:
        """Refuse draws that would not fit in memory."""
        size = self.chains * self.draws * model.n * model.state_dtype.itemsize
        if size > MAX_DRAW_BYTES:
            raise InputError(
                f"{self.chains:,} chains of {self.draws:,} draws of {model.n:,} variables need "
                f"{size / 2**30:,.1f} GiB; the limit is {MAX_DRAW_BYTES // 2**30} GiB. "
                "Lower sampler.draws, chains or target_ess; a higher sampler.thin runs as long."
            )


@dataclass(frozen=True, kw_only=True)
class MarkovChain(Sampler):
    """The base of a sampler whose draws follow one another.

    Args:
        burn_in: The steps that each chain takes first.
        thin: The steps that it then takes for every draw.
        target_ess: Run for longer, with more burn-in and thinning, if the worst ESS would be under
            this. Pilot runs choose the length, and count as set-up.
        max_updates: The most that the pilots and the run may then take. By default, about a
            minute's work.
    """

    burn_in: int = 1000
    thin: int = 1
    target_ess: float | None = None
    max_updates: float | None = None

    # True where each call of the function from `start` goes on from where the last one stopped.
    resumes: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(0, burn_in=self.burn_in)
        require_at_least(1, thin=self.thin)
        for name in ("target_ess", "max_updates"):
            if (value := getattr(self, name)) is not None:
                require_positive(**{name: value})
        if self.max_updates and not self.target_ess:
            raise InputError("max_updates bounds a run to a target. Set sampler.target_ess too.")

    @property
    def steps_per_chain(self) -> int:
        return self.burn_in + self.draws * self.thin

    def set_up(self, model: MRF, rng: np.random.Generator) -> Draw:
        if self.target_ess is None:
            return self.prepare(model, rng)
        started = ReadyChain(self.start(model, rng), self.update_budget(model))
        return draw_to_target(self, started, self.target_ess, model, rng)

    def start(self, model: MRF, rng: np.random.Generator) -> Advance:
        """A function that runs the chains for any length. By default each call starts afresh."""

        def advance(counts: SweepCounts, rng: np.random.Generator) -> Draws:
            return replace(self.untargeted(), **counts._asdict()).prepare(model, rng)(rng)

        return advance

    def untargeted(self) -> Self:
        """The same chain, at the fixed length that its other settings give."""
        return replace(self, target_ess=None, max_updates=None)

    def update_budget(self, model: MRF) -> float:
        """The most updates that a run to a target may take."""
        return self.max_updates or _DEFAULT_FACTOR_READS / (1 + len(model.scopes) / model.n)

    def warm_up(self) -> None:
        Sampler.warm_up(replace(self, target_ess=1, max_updates=1e6) if self.target_ess else self)

    def require_room(self, model: MRF) -> None:
        draws = most_draws(self, self.target_ess or 0)
        Sampler.require_room(replace(self, draws=draws), model)
