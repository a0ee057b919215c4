"""Belief propagation beside PGMax and InferLO, and mean field beside InferLO, on one core.

Each side makes the same number of passes over the whole model. The peers' models and compiled
programs are made beforehand; ours are compared both without and with their set-up and ln Z. PGMax
works in float32 and the others in float64. InferLO takes only pairwise models. pyAgrum's belief
propagation takes only Bayesian networks, and the one in pyGMs is plain Python.
"""

import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from bornbench.mrf import random_mrf
from bornbench.mrf.belief_propagation import loopy_bp
from bornbench.mrf.mean_field import mean_field
from common import best_times, pin_to_one_core, print_table, ratio
from scaling import potts, triples

PASSES = 50
MODELS = {
    "erdos_renyi 40": lambda: random_mrf("erdos_renyi", 40).tempered(0.1),
    "grid 2,500": lambda: random_mrf("grid", 2500).tempered(0.5),
    "4 states, grid 900": lambda: potts(900),
    "16 states, grid 225": lambda: potts(225, 16),
    "triples 2,000": lambda: triples(2000),
}


def by_order(model):
    """{order: (scopes, tables)}, for a model with one cardinality and a field on each variable."""
    groups = defaultdict(list)
    for factor in model.factors():
        groups[len(factor.scope)].append(factor)
    return {key: tuple(map(np.array, zip(*group, strict=True))) for key, group in groups.items()}


def pgmax_call(model):
    import jax.extend.backend

    # PGMax 0.6 asks for the platform by a name that JAX has dropped.
    jax.lib.xla_bridge = SimpleNamespace(get_backend=jax.extend.backend.get_backend)
    from pgmax import fgraph, fgroup, infer, vgroup

    groups, states = by_order(model), int(model.cardinalities[0])
    variables = vgroup.NDVarArray(num_states=states, shape=(model.n,))
    graph, fields = fgraph.FactorGraph(variables), groups.pop(1)[1]
    for order, (scopes, tables) in groups.items():
        members = [[variables[variable] for variable in scope] for scope in scopes.tolist()]
        configs = np.array(list(np.ndindex((states,) * order)))
        graph.add_factors(fgroup.EnumFactorGroup(members, configs, tables.reshape(len(tables), -1)))
    bp = infer.build_inferer(graph.bp_state, backend="bp")
    start = bp.init(evidence_updates={variables: fields})

    @jax.jit
    def run(arrays):
        beliefs = bp.get_beliefs(bp.run(arrays, PASSES, damping=0.5, temperature=1.0))
        return infer.get_marginals(beliefs)[variables]

    return lambda: np.asarray(run(start))


def inferlo_calls(model):
    """Its compiled loops, without the conversions around them or mean field's bound."""
    from inferlo.pairwise.inference.mean_field import _naive_mean_field_iteration
    from inferlo.pairwise.inference.message_passing import _message_passing

    groups = by_order(model)
    if set(groups) != {1, 2}:
        return {}, {}
    fields, edges, tables = groups[1][1], groups[2][0].astype(np.int32), groups[2][1]
    arcs, both = np.vstack([edges, edges[:, ::-1]]), np.vstack([tables, tables.swapaxes(1, 2)])
    order = np.argsort(arcs[:, 1])
    arcs, both = arcs[order], both[order]

    def ascend():
        marginals = np.full(fields.shape, 1 / fields.shape[1])
        for _ in range(PASSES):
            _naive_mean_field_iteration(marginals, fields, edges, tables)

    return {"InferLO": lambda: _message_passing(arcs, both, fields, PASSES)}, {"InferLO": ascend}


def compare(ours, peers):
    # With a negative tolerance, ours neither stop nor skip.
    own_runs = {
        steps: partial(ours, steps=steps, tolerance=-1.0) for steps in (1, PASSES, PASSES + 1)
    }
    times = best_times(own_runs | peers, repeats=3)
    own, passes = times.pop(PASSES), times.pop(PASSES + 1) - times.pop(1)
    best = min(times, key=times.get)
    return [1e3 * own, best, 1e3 * times[best], *(ratio(times[best] / t, 2) for t in (passes, own))]


def rows(name, model):
    propagation, ascent = inferlo_calls(model)
    propagation["PGMax"] = pgmax_call(model)
    np.testing.assert_allclose(propagation["PGMax"](), loopy_bp(model).marginals, atol=1e-3)
    yield ["loopy_bp", name, *compare(partial(loopy_bp, model), propagation)]
    if ascent:
        rng = np.random.default_rng(0)
        found = compare(partial(mean_field, model, rng, restarts=1), ascent)
        yield ["mean_field", name, *found]


def main():
    pin_to_one_core()
    sys.path.append(str(Path(sys.prefix, "bare")))  # where `make bench` puts these peers
    table = sorted(row for name, build in MODELS.items() for row in rows(name, build()))
    headers = ["method", "model", "ms", "fastest peer", "ms", "passes alone", "with our set-up"]
    print_table(f"{PASSES} passes over the model", headers, table)


if __name__ == "__main__":
    main()
