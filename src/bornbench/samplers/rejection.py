"""Rejection sampling from uniform states: the classical control of QCGM."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bornbench import progress
from bornbench.errors import InputError, require_positive
from bornbench.kernels.rejection import try_states
from bornbench.mrf.model import MRF
from bornbench.mrf.shifted import expected_success, shifted
from bornbench.samplers.base import Draw, Draws, Sampler

DEFAULT_MAX_TRIES = 1e10
_TRIES_A_CALL = 2**22  # between looks at Ctrl-C


@dataclass(frozen=True, kw_only=True)
class Rejection(Sampler):
    """Exact draws: a uniform state is kept with the product of its shifted factors as its chance.

    The method of von Neumann (1951). Its `success_rate` is that of `Qcgm`.

    Args:
        merge: Add each factor to one that contains it before shifting, for a higher success rate.
        max_tries: The most states to try. A run that is expected to need more is refused.
    """

    merge: bool = False
    max_tries: float = DEFAULT_MAX_TRIES

    independent: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(max_tries=self.max_tries)

    def warm_up(self) -> None:
        Sampler.warm_up(Rejection())

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        chances, wanted = shifted(model, self.merge), self.chains * self.draws
        expected = expected_success(chances, wanted, self.max_tries, "max_tries")
        terms, is_first = _kernel_terms(chances)
        sizes = chances.cardinalities.astype(np.uint64)

        def draw(rng: np.random.Generator) -> Draws:
            rows = np.empty((wanted, chances.n), model.state_dtype)
            state, kept, tries = np.zeros(chances.n, np.uint32), 0, 0
            while kept < wanted:
                if (allowed := int(min(_TRIES_A_CALL, self.max_tries - tries))) < 1:
                    raise out_of_tries(kept, wanted, tries, "max_tries")
                out = rows[kept:].view(np.uint8)
                filled, made = try_states(terms, sizes, is_first, allowed, rng, state, out)
                kept, tries = kept + filled, tries + made
                progress.report(kept, wanted)
            rate = wanted / tries
            metrics = {"success_rate": rate, "acceptance_rate": rate}
            return Draws(
                model.with_fixed(rows).reshape(self.chains, self.draws, model.n),
                tries * len(model.free_variables),
                metrics | {"success_rate_expected": expected},
            )

        return draw


def out_of_tries(kept: int, wanted: int, tries: int, key: str) -> InputError:
    """The error of a run whose luck, or whose device, fell short of the expected success."""
    return InputError(
        f"Only {kept:,} of {tries:,} tries succeeded, and {wanted:,} draws are wanted. "
        f"Raise sampler.{key}, or lower sampler.draws."
    )


def _kernel_terms(chances: MRF) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """The factors that reject most come first. A variable in none gets one, so that it is drawn."""
    factors = sorted(chances.factors(), key=lambda factor: np.exp(factor.log_table).mean())
    alone = np.setdiff1d(np.arange(chances.n), chances.scopes)
    flat = [((variable,), np.zeros(chances.cardinalities[variable])) for variable in alone]
    *indices, log_tables = MRF.from_factors(chances.cardinalities, [*factors, *flat]).terms
    is_first = np.zeros(len(indices[1]), bool)
    is_first[np.unique(indices[1], return_index=True)[1]] = True
    return (*(each.astype(np.uint64) for each in indices), np.exp(log_tables)), is_first
