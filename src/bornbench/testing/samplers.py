"""The contract of a sampler."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.random import default_rng

from bornbench.errors import InputError
from bornbench.metrics.scoring import score_draws
from bornbench.mrf.model import MRF
from bornbench.samplers.base import MarkovChain, Sampler
from bornbench.testing.assertions import require

_CHAINS, _DRAWS = 32, 4000
_LEAST_FIDELITY = 0.9


def check_sampler(sampler: Sampler, *, exact: bool = True, skip: Collection[str] = ()) -> list[str]:
    """Run a sampler on five small models whose answers are known.

    They are `pairwise`, `evidence`, `higher_order`, `zeros` and `non_binary`. A sampler may refuse
    all but the first, by raising `bornbench.errors.InputError`.

    Args:
        sampler: The sampler. Its `chains`, `draws` and `target_ess` are overridden.
        exact: Its draws must be verified. Otherwise a fidelity of 0.9 is enough.
        skip: Models to leave out.

    Returns:
        The names of the models on which it passed.

    Raises:
        AssertionError: With the rule that was broken.
    """
    models, passed = _models(), []
    if unknown := set(skip) - models.keys():
        raise InputError(f"There is no model {min(unknown)!r}. Skip any of {', '.join(models)}.")
    if isinstance(sampler, MarkovChain):
        sampler = sampler.untargeted()
    sampler = replace(sampler, chains=_CHAINS, draws=_DRAWS)
    _check_repeatable(replace(sampler, chains=2, draws=200), models["pairwise"])
    for name in (name for name in models if name not in skip):
        model = models[name]
        try:
            draws = sampler.sample(model, default_rng(0))
        except InputError:
            continue
        shape, states = (_CHAINS, _DRAWS, model.n), draws.states
        require(
            (states.shape, states.dtype) == (shape, model.state_dtype),
            f"states must have the shape (chains, draws, n) and the model's state_dtype, not "
            f"{states.shape} and {states.dtype}.",
        )
        require(draws.updates > 0, "updates must count the variables that were redrawn.")
        score = score_draws(model, states, independent=sampler.independent)
        fidelity = score.metrics["fidelity"]
        require(
            score.status == "verified" if exact else fidelity >= _LEAST_FIDELITY,
            f"On the {name} model the fidelity is {fidelity:.3g}. {' '.join(score.notes)}",
        )
        passed.append(name)
    return passed


def _check_repeatable(sampler: Sampler, model: MRF) -> None:
    first, again, other = (sampler.sample(model, default_rng(seed)).states for seed in (1, 1, 2))
    require(np.array_equal(first, again), "All randomness must come from the generator passed in.")
    require(not np.array_equal(first, other), "Another generator must give other draws.")
    require(not np.array_equal(first[0], first[-1]), "Chains must not share their randomness.")
    draw = sampler.prepare(model, default_rng(0))
    kept = draw(default_rng(1)).states
    copy = kept.copy()
    draw(default_rng(2))
    require(
        np.array_equal(kept, copy) and np.array_equal(copy, draw(default_rng(1)).states),
        "One set-up must serve many draws: no call may change another's result.",
    )
    if isinstance(sampler, MarkovChain):
        every, some = (
            replace(sampler, chains=1, draws=draws, burn_in=burn_in, thin=thin)
            .sample(model, default_rng(0))
            .states
            for draws, burn_in, thin in [(67, 0, 1), (20, 7, 3)]
        )
        require(
            np.array_equal(some, every[:, 7:][:, 2::3]),
            "A chain takes burn_in steps, and then thin steps before each draw.",
        )


def _models() -> dict[str, MRF]:
    rng = default_rng(0)

    def with_tables(sizes: list[int], scopes: list[list[int]]) -> MRF:
        tables = [rng.normal(0, 0.7, np.take(sizes, scope)) for scope in scopes]
        return MRF.from_factors(sizes, zip(scopes, tables, strict=True))

    edges = [(1, 0), (1, 2), (3, 2), (0, 3), (0, 2), (4, 3)]
    pairwise = MRF.from_pairwise(rng.normal(0, 0.4, 5), edges, rng.normal(0, 0.5, 6), spins=True)
    not_both = (1, 3), np.array([[0, 0], [0, -np.inf]])
    return {
        "pairwise": pairwise,
        "evidence": pairwise.given({2: 1}),
        "higher_order": with_tables([2] * 5, [[0, 3, 1], [4, 2, 1, 0], [3]]),
        "zeros": MRF.from_factors([2] * 5, [*pairwise.factors(), not_both]),
        "non_binary": with_tables([3, 2, 4, 2], [[0, 1], [2, 0], [3, 2, 1]]),
    }
