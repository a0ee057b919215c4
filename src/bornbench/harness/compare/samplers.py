"""The samplers of a model. The constants are seconds on one core, good to a factor of about 3."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from bornbench.backends.qpu import MAX_ROUTED_GATES, CalibratedQpu
from bornbench.circuits.state_preparation import require_binary
from bornbench.errors import InputError
from bornbench.experiments.ess import Ess
from bornbench.harness.compare.contest import Arena, Estimate, Nominee, Work
from bornbench.mrf.annealing import Annealing
from bornbench.mrf.elimination import find_elimination
from bornbench.mrf.enumeration import MAX_STATES
from bornbench.mrf.exact import MAX_ENTRIES
from bornbench.mrf.pairwise import as_pairwise
from bornbench.mrf.potts import potts_of
from bornbench.mrf.shifted import expected_success, shifted
from bornbench.samplers.base import MarkovChain

# Every chain runs to the same worst ESS. The other two keys are only the shortest run.
_CHAIN = {"sampler.target_ess": 200, "sampler.draws": 1000, "sampler.burn_in": 250}
_LEAST_STEPS = 10_000  # of all chains, pilots included
_RUNGS = 8
_ANNEALED_MEMBERS = 16_000  # of the pilots and the run
_TRY, _MOST_TRIES = 2e-8, 1e10


class _Sizes:
    def __init__(self, experiment: Ess) -> None:
        model, self.is_routed = experiment.graph.build(), isinstance(experiment.qpu, CalibratedQpu)
        self.model, self.n = model, max(1, len(model.free_variables))
        self.links = len(model.scopes) / model.n  # the factors that an update reads

    @cached_property
    def is_pairwise(self) -> bool:
        """Such models run on vector kernels."""
        return as_pairwise(self.model) is not None

    @cached_property
    def states(self) -> float:
        bits = self.model.restricted_to_free().log2_states
        if 2 ** min(bits, 100) > MAX_STATES:
            raise InputError(f"It lists every state, and there are 2^{bits:.0f}.")
        return 2**bits


def _chain(update: Callable[[_Sizes], float], replicas: int = 1) -> Estimate:
    def work(sampler: Any, sizes: _Sizes) -> Work:
        least = _LEAST_STEPS * replicas * sizes.n
        return Work(key="sampler.max_updates", each=update(sizes), least=least, settings=_CHAIN)

    return work


def _vector(pairwise: float, by_link: float) -> Callable[[_Sizes], float]:
    return lambda sizes: pairwise if sizes.is_pairwise else by_link * sizes.links


def _scalar(sizes: _Sizes) -> float:
    return 6e-9 * (1 + sizes.links)


def _any_sampler(sampler: Any, sizes: _Sizes) -> Work:
    return _chain(_scalar)(sampler, sizes) if isinstance(sampler, MarkovChain) else Work()


def _junction_tree(sampler: Any, sizes: _Sizes) -> Work:
    return Work(1e-8 * find_elimination(sizes.model, MAX_ENTRIES).entries)


def _population_annealing(sampler: Any, sizes: _Sizes) -> Work:
    if sampler.sweeps:
        return Work()
    annealing = Annealing.of(sizes.model.restricted_to_free())
    least = max(_ANNEALED_MEMBERS, 2 * sampler.chains * sampler.draws)
    least *= annealing.updates_per_member
    return Work(key="sampler.max_updates", each=1e-9 * annealing.update_cost, least=least)


def _swendsen_wang(sampler: Any, sizes: _Sizes) -> Work:
    potts_of(sizes.model)
    return _chain(_scalar)(sampler, sizes)


def _tries(sampler: Any, sizes: _Sizes) -> float:
    """Of rejection, and of QCGM, which takes as many."""
    draws = sampler.chains * sampler.draws
    try:
        rate = expected_success(shifted(sizes.model, sampler.merge), draws, _MOST_TRIES, "")
    except InputError:
        raise InputError(f"It would keep under one try in {_MOST_TRIES / draws:,.0f}.") from None
    return draws / rate


def _mps(sampler: Any, sizes: _Sizes) -> Work:
    return Work(2e-7 * sampler.chi**2 * sizes.model.n_factors * min(sizes.n, 40))


def _quantum_mcmc(sampler: Any, sizes: _Sizes) -> Work:
    """It draws from the Trotter circuit, which is what a device would run."""
    step = 0.8 if sampler.trotter_step is None else sampler.trotter_step
    sampler = replace(sampler, trotter_step=step)
    return Work(
        key="sampler.max_updates",
        each=sampler.update_seconds(sizes.model),
        least=_LEAST_STEPS * max(1, sampler.group_size(sizes.model)),
        settings=_CHAIN | {"sampler.trotter_step": step},
    )


def _simulating(sampler: Any, gates: float, qubits: int, shots: float) -> float:
    """One circuit on a simulator other than our own. Noise takes a state a shot, or a matrix."""
    backend = sampler.backend
    if backend.allows_shortcuts or not backend.is_simulator:
        return 0.0
    states = int(min(shots, 2**qubits)) if backend.is_noisy else 1
    return backend.rough_seconds(int(gates), qubits, states)


def _vqc(sampler: Any, sizes: _Sizes) -> Work:
    require_binary(sizes.model)
    states, train = sizes.states, sampler.train.on(sampler.backend, sizes.n)
    angles = 3 * sizes.n
    shifts = 2 * angles * _simulating(sampler, angles + sizes.model.n_factors, sizes.n, states)
    return Work(train.restarts * train.steps * (4e-5 + 1e-9 * sizes.n * states + shifts))


def _hybrid(sampler: Any, sizes: _Sizes) -> Work:
    fit = _vqc(sampler, sizes) if sampler.runs_circuits else _mps(sampler, sizes)
    return replace(_chain(_scalar, 2)(sampler, sizes), fixed=fit.fixed)


def _amplitude(sampler: Any, sizes: _Sizes) -> Work:
    require_binary(sizes.model)
    is_routed = sizes.is_routed and sizes.states <= MAX_ROUTED_GATES
    shots = _simulating(sampler, 2 * sizes.states, sizes.n, sampler.chains * sampler.draws)
    return Work((2e-4 if is_routed else 2e-6) * sizes.states + shots)


def _qcgm(sampler: Any, sizes: _Sizes) -> Work:
    require_binary(sizes.model.restricted_to_free())
    tries, factors = _tries(sampler, sizes), sizes.model.n_factors
    qubits = min(sizes.n + (sampler.ancillas or factors), sampler.backend.max_qubits, 64)
    return Work(_TRY * tries + _simulating(sampler, 8 * factors, qubits, tries))


SAMPLERS = Arena(
    experiment="ess",
    group="sampler",
    classical=(
        Nominee("junction_tree", _junction_tree, essential=True),
        Nominee("adaptive_tempering", _chain(_vector(3e-9, 8e-8), _RUNGS), 4, essential=True),
        Nominee("inverse_cdf", lambda sampler, sizes: Work(2e-8 * sizes.states)),
        Nominee("sweep_gibbs", _chain(_vector(5e-9, 8e-9))),
        Nominee("population_annealing", _population_annealing, 2),
        Nominee("tuned_block_gibbs", _chain(lambda sizes: min(3e-7, 2e-9 * sizes.n))),
        Nominee("swendsen_wang", _swendsen_wang),
        Nominee("parallel_tempering", _chain(_vector(4e-9, 6e-9), _RUNGS)),
        Nominee("rejection", lambda sampler, sizes: Work(_TRY * _tries(sampler, sizes))),
        Nominee("mps", _mps),
    ),
    quantum=(
        Nominee("quantum_mcmc", _quantum_mcmc, 8, essential=True),
        Nominee("amplitude", _amplitude),
        Nominee("qcgm", _qcgm),
        Nominee("hybrid", _hybrid),
        Nominee("vqc", _vqc),
    ),
    plain="gibbs",
    instance=_Sizes,
    scoring=lambda sizes: 0.35 + 3e-4 * sizes.model.n_factors,
    other=_any_sampler,
    seeds=(0, 1, 2),
)
