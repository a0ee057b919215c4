"""Tempering of one replica at a time, by sweeps of sites or of blocks, or by clusters."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from bornbench.kernels.block_draws import BlockPlan, Workspace, redraw_blocks
from bornbench.kernels.clusters import Forest, PottsTerms, cluster_step, potts_log_weight
from bornbench.kernels.exchange import Ladders, exchange, note_weights
from bornbench.kernels.incidence import Incidence
from bornbench.kernels.jit import helper, kernel
from bornbench.kernels.sites import locate, record, redraw

# Stands in for beta = 0, at which a zero's log weight times beta would be NaN.
LEAST_BETA = 1e-300


class SiteMove(NamedTuple):
    """A Gibbs sweep of `free`."""

    graph: Incidence
    free: np.ndarray
    entries: np.ndarray  # per factor
    weights: np.ndarray  # per state of a variable


class BlockMove(NamedTuple):
    """Exact draws of the blocks of one partition. Each rung has its own weights and kept tables."""

    graph: Incidence
    plan: BlockPlan
    work: Workspace
    partition_offsets: np.ndarray
    entries: np.ndarray  # per factor
    weights: np.ndarray  # a row for each rung, in place of the plan's
    tables: np.ndarray  # likewise, in place of the workspace's
    kept_at: np.ndarray
    unused: np.ndarray  # per rung: where its kept tables end


class ClusterMove(NamedTuple):
    """A Swendsen-Wang step."""

    model: PottsTerms
    forest: Forest
    constant: float  # what `potts_log_weight` leaves out


@helper(allocates=False, forceinline=True)
def _log_weight(graph: Incidence, entries: np.ndarray) -> float:
    total = 0.0
    for entry in entries:
        total += graph.log_tables[entry]
    return total


def _sweep_sites(move: Any, rung: Any, beta: Any, state: Any, rng: Any) -> Any:
    locate(move.graph, state, move.entries)
    for variable in move.free:
        redraw(move.graph, variable, beta, rng.random(), state, move.entries, move.weights)
    return _log_weight(move.graph, move.entries)


def _sweep_blocks(move: Any, rung: Any, beta: Any, state: Any, rng: Any) -> Any:
    offsets, shared = move.partition_offsets, move.plan
    plan = BlockPlan(shared.buckets, shared.table_offsets, move.weights[rung], *shared[3:])
    work = Workspace(move.tables[rung], move.kept_at[rung], *move.work[2:])
    partition = int(rng.random() * (len(offsets) - 1))
    first, last = offsets[partition], offsets[partition + 1]
    move.unused[rung] = redraw_blocks(
        move.graph, plan, work, first, last, beta, move.unused[rung], rng, state
    )
    locate(move.graph, state, move.entries)
    return _log_weight(move.graph, move.entries)


def _redraw_clusters(move: Any, rung: Any, beta: Any, state: Any, rng: Any) -> Any:
    cluster_step(move.model, beta, state, move.forest, rng)
    return move.constant + potts_log_weight(move.model, state)


def _step(move: Any, rung: int, beta: float, state: np.ndarray, rng: np.random.Generator) -> float:
    """Move one replica, and return its log weight. Only kernels can call it."""
    raise NotImplementedError


_OPTIONS: Any = {"error_model": "numpy", "_nrt": False}  # as `helper(allocates=False)` sets


@overload(_step, jit_options=_OPTIONS)
def _step_by_type(move: Any, rung: Any, beta: Any, state: Any, rng: Any) -> Callable[..., Any]:
    """Chosen at compile time, so that a run compiles only the moves that it uses."""
    steps = {SiteMove: _sweep_sites, BlockMove: _sweep_blocks, ClusterMove: _redraw_clusters}
    return steps[move.instance_class]


@kernel(allocates=False)
def temper_in_turn(
    move: SiteMove | BlockMove | ClusterMove,
    ladders: Ladders,
    burn_in: int,
    thin: int,
    rng: np.random.Generator,
    states: np.ndarray,
    log_weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Run each ladder in turn. `states` and `log_weights` are by replica."""
    draws = out.shape[1]
    for ladder in range(len(out)):
        holders = ladders.holders[ladder]
        for draw in range(draws):
            for _ in range(thin if draw else burn_in + thin):
                for rung in range(len(holders)):
                    replica, beta = holders[rung], max(ladders.betas[rung], LEAST_BETA)
                    log_weights[replica] = _step(move, rung, beta, states[replica], rng)
                exchange(ladders, ladder, log_weights, rng)
            note_weights(ladders, ladder, log_weights, draw, draws)
            record(states[holders[0]], out[ladder, draw])
