"""A VQC or an MPS proposes, and Metropolis corrects it and fills its tail."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import rel_entr

from bornbench.backends import Backend, CircuitUse, Native
from bornbench.backends.base import Shoot
from bornbench.categorical import indices_of
from bornbench.circuits.ansatz import Ansatz, Clique
from bornbench.circuits.mps_build import build_mps, require_chi
from bornbench.circuits.state_preparation import require_binary
from bornbench.circuits.vqc import VqcTraining, train_vqc
from bornbench.errors import InputError, require_at_least, require_one_of
from bornbench.kernels.hybrid import UNIFORM_SHARE, Density, run_hybrid
from bornbench.metrics.spectral_gap import Transitions
from bornbench.metrics.transition import Operator
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise_sweeps import SweepCounts
from bornbench.progress import listening
from bornbench.samplers.base import Draw, Draws, MarkovChain
from bornbench.samplers.metropolis import LocalMetropolis, start_chains
from bornbench.samplers.run_length import Advance
from bornbench.samplers.transitions import StateSpace
from bornbench.samplers.vqc import circuit_uses

ProposalName = Literal["vqc", "mps"]

_BITS_AT_ONCE = 2**24
_GROUPS = 16
_SURPRISE = 25  # honest shots fail the check with a chance under 2 * _GROUPS * exp(-this)
_NEEDS_A_TABLE = (
    "device_seconds are the shots' alone. They leave out the Metropolis moves between shots, and "
    "the table of all the proposal's probabilities, which only a simulator can give."
)


class _Proposal(NamedTuple):
    shoot: Shoot
    density: Density
    metrics: Mapping[str, float]
    circuits: Callable[[int], list[CircuitUse]] = lambda shots: []


@dataclass(frozen=True, kw_only=True)
class Hybrid(MarkovChain):
    """A step makes local Metropolis moves, and then proposes an independent draw of a fitted q.

    That draw y replaces x with chance P(y) q(x) / P(x) q(y) (Hastings 1970), and one proposal in a
    hundred is uniform, so the chain is exact even where q is zero. The fit counts as set-up.

    Args:
        proposal: `vqc`, or `mps`, which is classical and runs no circuit.
        local_moves: Flips of a random variable proposed in each step. By default, one for each.
        ansatz: The layers of the VQC.
        backend: It trains the VQC, and must give both its shots and their exact probabilities.
        train: The settings of that training.
        chi: The largest bond dimension of the MPS.
    """

    proposal: ProposalName = "vqc"
    local_moves: int | None = None
    ansatz: Ansatz = field(default_factory=Clique)
    backend: Backend | None = field(default_factory=Native)
    train: VqcTraining = field(default_factory=VqcTraining)
    chi: int = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        require_one_of(ProposalName, self.proposal)
        require_at_least(0, local_moves=self.local_moves or 0)
        require_chi(self.chi)
        if self.proposal == "mps" and self.backend and not self.backend.allows_shortcuts:
            raise InputError("An MPS is drawn here. Remove backend, or use sampler.proposal=vqc.")
        # With no back end, a run is timed as the classical sampler that it is.
        backend = self.backend or Native() if self.proposal == "vqc" else None
        object.__setattr__(self, "backend", backend)
        self.require_variables(1)

    @property
    def runs_circuits(self) -> bool:
        """An MPS runs none, so it is not costed on a device."""
        return self.backend is not None

    def require_variables(self, n: int) -> None:
        if not self.backend:
            return
        if n > (most := self.backend.max_exact_qubits):
            raise InputError(
                f"sampler=hybrid needs the proposal's probabilities, and "
                f"{type(self.backend).__name__} gives none{f' past {most} qubits' if most else ''}"
                ". Use a back end that does, or sampler.proposal=mps."
            )
        self.train.on(self.backend, n)
        self.backend.require_shots(self.chains)

    def warm_up(self) -> None:
        brief = VqcTraining(steps=1, restarts=1)
        with listening(None):  # its curve is no part of the run's
            MarkovChain.warm_up(replace(self, ansatz=Clique(), backend=None, train=brief))
        if self.backend:
            self.backend.warm_up()

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        advance = self.start(model, rng)
        return lambda rng: advance(SweepCounts(self.burn_in, self.draws, self.thin), rng)

    def start(self, model: MRF, rng: np.random.Generator) -> Advance:
        if not (n := len(model.free_variables)):
            return LocalMetropolis(chains=self.chains).start(model, rng)
        require_binary(restricted := model.restricted_to_free())
        self.require_variables(n)
        q = self._vqc(restricted, self.backend, rng) if self.backend else self._mps(restricted)
        graph, free = incidence_of(model), model.free_variables.astype(np.uint32)
        local = n if self.local_moves is None else self.local_moves
        at_once = min(_BITS_AT_ONCE // n, (self.backend or Native).max_shots)
        block, notes = max(1, at_once // self.chains), [_NEEDS_A_TABLE] if self.backend else []

        def advance(counts: SweepCounts, rng: np.random.Generator) -> Draws:
            run, accepted = replace(self, **counts._asdict()), np.zeros(2)
            chains, out = start_chains(run, model, graph, rng)
            for first in range(0, run.steps_per_chain, block):
                shots = q.shoot(self.chains * min(block, run.steps_per_chain - first), rng)
                proposals = np.array(shots, np.uint8, order="C").reshape(self.chains, -1, n)
                accepted += run_hybrid(graph, chains, free, q.density, proposals, first, local, rng)
            steps = self.chains * run.steps_per_chain
            metrics = {**q.metrics, "acceptance_rate": accepted[0] / steps}
            if local:
                metrics["local_acceptance_rate"] = accepted[1] / (steps * local)
            return Draws(out, steps * (n + local), metrics, q.circuits(steps), notes)

        return advance

    def transitions(self, model: MRF, rng: np.random.Generator) -> Transitions:
        space, n = StateSpace(model), len(model.free_variables)
        if n:
            require_binary(restricted := model.restricted_to_free())
            self.require_variables(n)

        def build() -> Operator:
            if self.backend:
                with listening(None):  # one curve for each instance would not make a curve
                    q = self._vqc(restricted, self.backend, rng).density.table[space.indices]
            else:
                states = space.states[:, model.free_variables]
                q = np.exp(build_mps(restricted, self.chi).log_probability(states))
            q = (1 - UNIFORM_SHARE) * q + UNIFORM_SHARE / 2**n
            flip, jump = space.local_metropolis(may_stay=False), space.metropolis(q, np.log(q))
            flips = [flip] * (n if self.local_moves is None else self.local_moves)
            return lambda columns: reduce(lambda moved, step: step(moved), flips, jump @ columns)

        return Transitions(space.size, space.mode, build, is_reversible=False)

    def _mps(self, model: MRF) -> _Proposal:
        state = build_mps(model, self.chi)
        bonds = np.array([*map(len, state.tensors), 1])
        tensors = np.concatenate([tensor.ravel() for tensor in state.tensors])
        density = Density(np.empty(0), state.order.astype(np.int64), bonds, tensors)
        return _Proposal(state.sample, density, {"n_params": state.n_params, "bond": state.bond})

    def _vqc(self, model: MRF, backend: Backend, rng: np.random.Generator) -> _Proposal:
        shots = self.chains * self.steps_per_chain
        later = {None: 1, min(shots, backend.max_shots): -(-shots // backend.max_shots)}
        seed = int(rng.integers(2**62))
        trained = train_vqc(model, self.ansatz, self.train, backend, seed, later)
        circuit = trained.circuit
        table = np.ascontiguousarray(backend.probabilities(circuit), np.float64)
        shoot = backend.prepare(circuit)
        return _Proposal(
            shoot if backend.allows_shortcuts else _checked(shoot, table, type(backend).__name__),
            Density(table),
            trained.metrics,
            lambda shots: circuit_uses(trained, shots),
        )


def _checked(shoot: Shoot, table: np.ndarray, name: str) -> Shoot:
    """Refuse shots that do not follow the table, as noise that it leaves out would bias the chain.

    States of like probability are grouped, and each group's count is held to Chernoff's bound.
    """
    with np.errstate(divide="ignore"):
        groups = np.log2(table.max() / table.clip(min=0)).clip(max=_GROUPS - 1).astype(np.uint8)
    expected = np.bincount(groups, table / table.sum(), _GROUPS).clip(1e-12, 1 - 1e-12)

    def checked(shots: int, rng: np.random.Generator) -> np.ndarray:
        bits = shoot(shots, rng)
        seen = np.bincount(groups[indices_of(bits)], minlength=_GROUPS) / shots
        if shots * (rel_entr(seen, expected) + rel_entr(1 - seen, 1 - expected)).max() > _SURPRISE:
            raise InputError(
                f"The shots of {name} do not follow the probabilities that it gives, so Metropolis "
                "would be biased. Use a back end whose probabilities include its noise."
            )
        return bits

    return checked
