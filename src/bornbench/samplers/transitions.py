"""The transition matrices of Gibbs, Metropolis and tempered chains."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from bornbench.errors import InputError
from bornbench.metrics.spectral_gap import MAX_DENSE_STATES, Transitions
from bornbench.metrics.transition import MAX_CHAIN_STATES, Operator
from bornbench.mrf import enumeration
from bornbench.mrf.model import MRF

MAX_JOINT_STATES = 2**18

Scan = Sequence[Sequence[int]]  # blocks of variables, redrawn one after another


class StateSpace:
    """The states that a model allows, in the order of the rows of its transition matrices.

    Args:
        model: Its observed variables do not count.
        limit: The most states that its free variables may have.

    Attributes:
        indices: Each state's index among all those of the free variables.
        states: Each state's values, of the whole model.
        log_weights: Each state's log P + ln Z.
    """

    def __init__(self, model: MRF, limit: int = MAX_DENSE_STATES) -> None:
        free = enumeration.FreeStates(model)
        require_states(free.restricted.log2_states, limit)
        table = enumeration.log_weights(free.restricted)
        self.model, self.indices = model, np.flatnonzero(table > -np.inf)
        self.states, self.log_weights = free.at(self.indices), table[self.indices]
        self.size, self.mode = len(self.indices), int(self.log_weights.argmax())

    def groups(self, block: Sequence[int]) -> np.ndarray:
        """A number for each state, which it shares with those that differ only in the block."""
        rest = np.setdiff1d(self.model.free_variables, block)
        sizes = self.model.cardinalities[rest]
        keys = self.states[:, rest] @ (np.cumprod(sizes) // sizes)
        return np.unique(keys, return_inverse=True)[1]

    def scan(self, blocks: Scan, beta: float = 1.0) -> Operator:
        """Redraw each block in turn from its conditional under P^beta."""
        from scipy.sparse import csr_array

        redraws = []
        for groups in map(self.groups, reversed(blocks)):
            chances = conditionals(groups, beta * self.log_weights)
            redraws.append((csr_array((chances, (groups, np.arange(self.size)))), groups))

        def step(columns: np.ndarray) -> np.ndarray:
            for means, groups in redraws:
                columns = (means @ columns)[groups]
            return columns

        return step

    def metropolis(
        self, proposals: np.ndarray | float, log_bias: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """The matrix of a Metropolis-Hastings step.

        Args:
            proposals: The chance of each offer, with a row for each present state.
            log_bias: Of a distribution with which the proposal is in detailed balance.
        """
        scores = self.log_weights - log_bias
        matrix = proposals * np.exp(np.minimum(scores - scores[:, None], 0))
        np.fill_diagonal(matrix, 0)
        np.fill_diagonal(matrix, np.maximum(1 - matrix.sum(axis=1), 0))
        return matrix

    def local_metropolis(self, may_stay: bool) -> Operator:
        """A step offers one free variable another state, or any of its states if `may_stay`."""
        from scipy.sparse import csr_array

        offers, free = csr_array((self.size, self.size)), self.model.free_variables
        for variable in free:
            places = np.arange(self.size), self.groups([variable])
            members, states = csr_array((np.ones(self.size), places)), self.model.cardinalities
            offers += members @ members.T / ((states[variable] - 1 + may_stay) * len(free))
        moves = offers.tocoo()
        gains = self.log_weights[moves.col] - self.log_weights[moves.row]
        moves.data *= np.exp(np.minimum(gains, 0)) * (moves.row != moves.col)
        matrix, stays = moves.tocsr(), np.maximum(1 - moves.sum(axis=1), 0)[:, None]
        return lambda columns: matrix @ columns + stays * columns


def require_states(log2_states: float, limit: int, remedy: str = "Use a smaller model") -> None:
    """Refuse a transition matrix with too many rows."""
    if log2_states > math.log2(limit) + 1e-9:
        raise InputError(
            f"The chain has 2^{log2_states:.4g} states, and its exact gap stops at "
            f"2^{math.log2(limit):.0f}. {remedy}, or measure its mixing with experiment=ess."
        )


def conditionals(groups: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
    """Each entry's share of the weight of its group."""
    peaks = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(peaks, groups, log_weights)
    weights = np.exp(log_weights - peaks[groups])
    return weights / np.bincount(groups, weights)[groups]


def gibbs_transitions(model: MRF, scans: Sequence[Scan]) -> Transitions:
    """A step takes one of the scans, chosen uniformly."""
    space = StateSpace(model, MAX_CHAIN_STATES)

    def build() -> Operator:
        steps = [space.scan(blocks) for blocks in scans]
        return lambda columns: reduce(np.add, (step(columns) for step in steps)) / len(steps)

    return Transitions(space.size, space.mode, build, is_reversible=False)


def tempering_transitions(model: MRF, betas: np.ndarray, sweeps: int) -> Transitions:
    """Sweeps of every rung, then swaps of even pairs, then of odd ones. Rung 0 varies slowest."""
    rungs, remedy = len(betas), "Lower sampler.replicas or n"
    require_states(rungs * model.restricted_to_free().log2_states, MAX_JOINT_STATES, remedy)
    space = StateSpace(model)
    size, sites = space.size, model.free_variables[:, None].tolist()

    def build() -> Operator:
        scans = (space.scan(sites, beta)(np.eye(size)) for beta in betas)
        powers = [np.linalg.matrix_power(scan, sweeps) for scan in scans]
        gains = (space.log_weights - space.log_weights[:, None])[:, :, None]

        def swap(columns: np.ndarray, pair: int) -> np.ndarray:
            log_chances = np.minimum((betas[pair] - betas[pair + 1]) * gains, 0)
            held = columns.reshape(size**pair, size, size, -1)
            return np.exp(log_chances) * held.swapaxes(1, 2) - np.expm1(log_chances) * held

        def step(columns: np.ndarray) -> np.ndarray:
            moved = reduce(swap, [*range(1, rungs - 1, 2), *range(0, rungs - 1, 2)], columns)
            for rung, power in enumerate(powers):
                moved = power @ moved.reshape(size**rung, size, -1)
            return moved.reshape(columns.shape)

        return step

    mode = sum(space.mode * size**rung for rung in range(rungs))
    return Transitions(size**rungs, mode, build, is_reversible=False, steps=sweeps)
