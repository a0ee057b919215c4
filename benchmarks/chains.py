"""Gibbs on any factors, tempering and block draws beside thrml and dwave-samplers, on one core.

Ours are timed through `sample`, set-up included. The peers' models and compiled programs are made
beforehand, and they keep only the last state.

- Tempering: the peers only sweep as many replicas, and swap nothing. dwave-hybrid's tempering calls
  that same dwave-samplers loop from Python, so it is slower.
- Blocks: thrml's blocks hold no two neighbours, so they are single-site updates. The one peer that
  draws tied variables jointly is dwave-samplers' tree decomposition, on binary pairwise models. It
  gets our blocks as ready models, with their elimination orders.
"""

import os

import networkx
import numpy as np

from approximations import by_order
from bornbench.mrf import random_mrf
from bornbench.samplers import BlockGibbs, ParallelTempering, SweepGibbs, TunedBlockGibbs
from common import best_times, pin_to_one_core, print_table, ratio
from scaling import potts, triples
from sweep_gibbs import dwave_call, thrml_calls

UPDATES = 2 * 10**6
GENERAL = {
    "4 states, grid 900": lambda: potts(900),
    "16 states, grid 225": lambda: potts(225, 16),
    "triples 2,000": lambda: triples(2000),
}
PAIRWISE = {
    "erdos_renyi 20": lambda: random_mrf("erdos_renyi", 20),
    "grid 1,024": lambda: random_mrf("grid", 1024),
}


def thrml_categorical(model, chains):
    """(updates, call) for a model with one cardinality."""
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_experimental_ynn_fusion_type=")
    import jax
    import thrml
    from thrml.models import CategoricalGibbsConditional, SquareCategoricalEBMFactor

    nodes, states = [thrml.CategoricalNode() for _ in range(model.n)], int(model.cardinalities[0])
    graph = networkx.empty_graph(model.n)
    graph.add_edges_from(model.edges.tolist())
    colours = networkx.greedy_color(graph, "DSATUR")

    def block(variables):
        return thrml.Block([nodes[variable] for variable in variables])

    blocks = [block(v for v in graph if colours[v] == colour) for colour in set(colours.values())]
    factors = [
        SquareCategoricalEBMFactor([block(column) for column in scopes.T], jax.numpy.array(tables))
        for scopes, tables in by_order(model).values()
    ]
    conditionals = [CategoricalGibbsConditional(states)] * len(blocks)
    spec = thrml.BlockGibbsSpec(blocks, [])
    program = thrml.FactorSamplingProgram(spec, conditionals, factors, [])
    sweeps = UPDATES // (chains * model.n)
    schedule = thrml.SamplingSchedule(sweeps, 1, 1)
    run = jax.jit(
        jax.vmap(lambda key, start: thrml.sample_states(key, program, schedule, start, [], blocks))
    )
    keys = jax.random.split(jax.random.key(0, impl="philox2x32"), chains)
    starts = [jax.numpy.zeros((chains, len(each)), "uint8") for each in blocks]
    return sweeps * chains * model.n, lambda: jax.block_until_ready(run(keys, starts))


def dwave_blocks(model, blocks):
    """(updates, call) that draws each block once, without the work of conditioning it."""
    import dimod
    from dwave.samplers.tree.sample import sample_bqm_wrapper
    from dwave.samplers.tree.utilities import min_fill_heuristic

    groups, parts = by_order(model), []
    whole = networkx.empty_graph(model.n)
    whole.add_weighted_edges_from(zip(*groups[2][0].T, groups[2][1][:, 1, 1], strict=True))
    for block in blocks:
        part = networkx.convert_node_labels_to_integers(whole.subgraph(block))
        bqm = dimod.BinaryQuadraticModel(len(block), "BINARY")
        bqm.add_quadratic_from((i, j, -weight) for i, j, weight in part.edges(data="weight"))
        width, order = min_fill_heuristic(bqm)
        parts.append((bqm, 1.0, width + 1, order, False, 1, 0))
    return sum(map(len, blocks)), lambda: [sample_bqm_wrapper(*part) for part in parts]


def ours(kind, model, steps, **settings):
    sampler = kind(burn_in=0, draws=1, thin=max(1, steps), **settings)

    def call():
        return sampler.sample(model, np.random.default_rng(0))

    return call().updates, call


def compare(own, peers):
    runs = {"ours": own, **peers}
    times = best_times({name: call for name, (_, call) in runs.items()}, repeats=2)
    costs = {name: 1e9 * times[name] / runs[name][0] for name in runs}
    cost = costs.pop("ours")
    best = min(costs, key=costs.get)
    return [cost, best, costs[best], ratio(costs[best] / cost, 2)]


def rows():
    for name, build in GENERAL.items():
        model = build()
        peers = {chains: {"thrml": thrml_categorical(model, chains)} for chains in (4, 32)}
        for chains, peer in peers.items():
            own = ours(SweepGibbs, model, UPDATES // (chains * model.n), chains=chains)
            yield [f"sweep_gibbs, {chains} chains", name, *compare(own, peer)]
        own = ours(ParallelTempering, model, UPDATES // (32 * model.n))
        yield ["parallel_tempering", name, *compare(own, peers[32])]
    for name, build in PAIRWISE.items():
        model = build()
        sweeps = UPDATES // model.n
        peers = {
            "dwave-samplers": (sweeps * model.n, dwave_call(model, sweeps)),
            "thrml": (sweeps * 32 * model.n, thrml_calls(model)(32, sweeps)),
        }
        yield ["parallel_tempering", name, *compare(ours(ParallelTempering, model, sweeps), peers)]
        partitions = TunedBlockGibbs().blocks(model)
        peer = dwave_blocks(model, [block for blocks in partitions for block in blocks])
        own = ours(TunedBlockGibbs, model, sweeps // 16)
        yield ["tuned_block_gibbs", name, *compare(own, {"dwave-samplers": peer})]
        peer = dwave_blocks(model, BlockGibbs().random_scan_blocks(model))
        own = ours(BlockGibbs, model, UPDATES // 16)
        yield ["block_gibbs", name, *compare(own, {"dwave-samplers": peer})]


def main():
    pin_to_one_core()
    headers = ["sampler", "model", "ns", "fastest peer", "ns", "speed-up"]
    print_table("CPU time to redraw one variable", headers, sorted(rows()))


if __name__ == "__main__":
    main()
