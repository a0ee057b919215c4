"""Models that dimod, NetworkX and pgmpy wrote, read back equal."""

import gzip
import json
import sys

import dimod
import networkx as nx
import numpy as np
import pytest
from dimod.serialization import coo

from bornbench.errors import InputError
from bornbench.experiments.approximations import LoopyBp
from bornbench.experiments.exact import Exact
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.plan import make_plan
from bornbench.metrics import score_draws
from bornbench.mrf import MRF, ModelFile, read_mrf, solve
from oracles import all_states

LABELS = [[4, 0, 17, 9], ["b", "a", "q 1", "c"], [(1, 0), (0, 1), (0, (2, 3)), "x"], [2, 0, 3, 1]]
BIF = """network n { }
variable rain { type discrete [ 2 ] { yes, no }; }
variable wet { type discrete [ 3 ] { dry, Asy/Patch, TRUE }; }
probability ( rain ) { table 0.2, 0.8; }
probability ( wet | rain ) {
  (no) 0.7, 0.2, 0.1;
  (yes) 0.1, 0.3, 0.6;
}"""


def random_bqm(seed):
    rng, labels = np.random.default_rng(seed), LABELS[seed % 4]
    bqm = dimod.BQM(["SPIN", "BINARY"][seed // 4 % 2])
    bqm.add_linear_from(zip(labels, rng.normal(size=4).round(3), strict=True))
    for i, j in rng.permutation(np.transpose(np.triu_indices(4, 1)))[:4]:
        bqm.add_quadratic(labels[i], labels[j], round(rng.normal(), 3))
    bqm.offset = rng.normal()
    return bqm


def assert_same(model, bqm, beta=1):
    states, labels = all_states(model), list(model.labels or range(model.n))
    assert set(labels) == set(bqm.variables)
    values = 2 * states - 1 if bqm.vartype is dimod.SPIN else states
    assert model.log_weight(states) == pytest.approx(-beta * bqm.energies((values, labels)))


@pytest.mark.parametrize("seed", range(8))
def test_dimod_models_come_back_equal(tmp_path, seed):
    bqm = random_bqm(seed)
    with bqm.to_file() as file:
        saved = {"m.bqm": file.read(), "m.json": json.dumps(bqm.to_serializable()).encode()}
    if all(isinstance(label, int) for label in bqm.variables):
        saved["m.coo"] = f"# offset={bqm.offset}\n{coo.dumps(bqm, vartype_header=True)}".encode()
    for name, content in saved.items():
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(content))
        assert_same(read_mrf(tmp_path / f"{name}.gz", beta=0.5), bqm, 0.5)
    assert_same(model := MRF.from_bqm(bqm), bqm)
    assert model.to_bqm().is_almost_equal(bqm)

    bqm.offset, graph = 0, nx.Graph()
    graph.add_nodes_from((label, {"h": bias}) for label, bias in bqm.linear.items())
    graph.add_weighted_edges_from(bqm.iter_quadratic())
    assert_same(MRF.from_networkx(graph, bqm.vartype.name.lower(), field="h"), bqm)


def test_what_is_no_quadratic_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no 'weight'"):
        MRF.from_networkx(nx.path_graph(3), "spin")
    with pytest.raises(InputError, match="restricted_to_free"):
        MRF.from_bqm(random_bqm(0)).given({0: 1}).to_bqm()
    with dimod.BQM({0: 0, 1: 0}, {(0, 1): 1.5}, 0, "SPIN").to_file() as file:
        bias = np.float64(1.5).tobytes()
        (tmp_path / "m.bqm").write_bytes(file.read().replace(bytes(4) + bias, b"\xff" * 4 + bias))
    with pytest.raises(InputError, match="do not fit"):
        read_mrf(tmp_path / "m.bqm")
    saved = random_bqm(0).to_serializable()
    for change in {"quadratic_head": [-1, 0, 0, 0]}, {"linear_biases": [1]}, {"offset": None}:
        (path := tmp_path / "m.json").write_text(json.dumps(saved | change))
        with pytest.raises(InputError, match=r"m\.json"):
            read_mrf(path)


def test_bqpjson_counts_its_scale_and_offset(tmp_path):
    document = {"variable_domain": "boolean", "variable_ids": [9, 2, 5], "scale": 2, "offset": 0.5}
    document["linear_terms"] = [{"id": 9, "coeff": 0.25}]
    document["quadratic_terms"] = [{"id_head": 9, "id_tail": 2, "coeff": -1}]
    (path := tmp_path / "m.json").write_text(json.dumps(document))
    assert_same(read_mrf(path), dimod.BQM({9: 0.5, 5: 0}, {(2, 9): -2}, 1, "BINARY"))


def test_a_symmetric_matrix_is_asked_about(tmp_path):
    upper = np.triu(np.random.default_rng(0).normal(size=(5, 5)))
    matrix = upper + np.triu(upper, 1).T
    np.save(tmp_path / "m.npy", matrix)
    np.savetxt(tmp_path / "m.csv", matrix, delimiter=",")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="half_matrix"):
            read_mrf(path, vartype="binary")
        for form, meant in ("full_matrix", matrix), ("half_matrix", upper):
            assert_same(read_mrf(path, vartype="binary", format=form), dimod.BQM(meant, "BINARY"))


@pytest.mark.parametrize("seed", range(3))
def test_pgmpy_networks_come_back_equal(tmp_path, seed):
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.readwrite import BIFWriter, XMLBIFWriter

    sizes = {"d": 2, "a": 3, "c": 2, "b": 4}
    network = DiscreteBayesianNetwork.get_random(
        n_nodes=4, edge_prob=0.7, node_names=list(sizes), n_states=sizes, seed=seed
    )
    (tmp_path / "m.bif").write_text(str(BIFWriter(_with_text_states(network))))
    (tmp_path / "m.xml").write_text(str(XMLBIFWriter(network)))
    for model in MRF.from_pgmpy(network), *map(read_mrf, tmp_path.iterdir()):
        for state in all_states(model)[::5]:
            named = {model.name(k): model.state_name(k, s) for k, s in enumerate(state)}
            expected = network.get_state_probability(named)
            assert np.exp(model.log_weight(state)) == pytest.approx(expected)


def _with_text_states(network):
    for table in network.get_cpds():
        names = {v: [f"s{state}" for state in states] for v, states in table.state_names.items()}
        table.store_state_names(table.variables, table.cardinality, names)
    return network


def test_a_markov_network_is_matched_by_the_names_of_its_states():
    from pgmpy.factors.discrete import DiscreteFactor
    from pgmpy.models import DiscreteMarkovNetwork

    network = DiscreteMarkovNetwork([("a", "b")])
    pair = DiscreteFactor(["a", "b"], [2, 2], [1, 2, 3, 4], {"a": ["x", "y"], "b": ["x", "y"]})
    network.add_factors(pair, DiscreteFactor(["a"], [2], [10, 1], {"a": ["y", "x"]}))
    assert np.exp(solve(MRF.from_pgmpy(network)).log_z) == pytest.approx(73)


def test_evidence_by_name_reaches_the_marginals(tmp_path):
    (path := tmp_path / "m.bif").write_text(BIF)
    (tmp_path / "lines").write_text("# seen\nwet = TRUE\n")
    (tmp_path / "json").write_text('{"wet": "true"}')
    for evidence in "{wet:TRUE}", tmp_path / "lines", tmp_path / "json":
        keys = [
            "experiment=exact",
            "graph=file",
            f"graph.path={path}",
            f"graph.evidence={evidence}",
        ]
        result = make_plan(Grid(keys)).jobs[0].experiment.build().run()
        assert np.exp(result.metrics["log_z"]) == pytest.approx(0.2)
    saved = Exact(ModelFile(path, {"wet": "Asy/Patch"})).run().artifacts["marginals.npz"]
    assert saved["labels"].tolist() == ["rain", "wet"]
    assert saved["state_names"][0].tolist() == ["yes", "no", ""]
    assert saved["marginals"][0, 0] == pytest.approx(0.06 / 0.22)
    assert LoopyBp(ModelFile(path)).run().artifacts["marginals.npz"]["labels"][1] == "wet"
    (tmp_path / "counted").write_text("1 0 1")
    for evidence, cause in [
        ({"snow": "yes"}, "no variable 'snow'. There are: rain, wet"),
        ({"rain": 0}, "There are: yes, no"),
        (tmp_path / "counted", "variable=state"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_mrf(path, evidence=evidence)


@pytest.mark.parametrize(
    ("old", "new"),
    [("(no) 0.7, 0.2, 0.1;", ""), ("(no)", "default"), ("(no)", "(maybe)"), ("0.6;\n}", "0.6;")],
)
def test_an_incomplete_network_is_refused(tmp_path, old, new):
    (path := tmp_path / "m.bif").write_text(BIF.replace(old, new))
    with pytest.raises(InputError, match=r"m\.bif"):
        read_mrf(path)


def test_a_missing_library_is_named_with_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pgmpy.readwrite", None)
    (path := tmp_path / "m.bif").write_text(BIF)
    with pytest.raises(InputError, match=r'pip install ".\[bif\]"'):
        read_mrf(path)


def test_notes_name_variables_and_states():
    model = MRF.from_bqm(dimod.BQM({"north": 1, "south": 0}, {}, 0, "SPIN"))
    coins = np.random.default_rng(0).integers(2, size=(4, 1000, 2))
    notes = " ".join(score_draws(model, coins).notes)
    assert "ariable north is in state" in notes


def test_public_models(public_data):
    ran = read_mrf(public_data / "ising" / "ran1_1.json")
    assert (ran.n, len(ran.edges), ran.labels[-1]) == (32, 80, 143)
    assert solve(ran).log_z == pytest.approx(54.22193415)
    for name, entropy in ("asia", 3.227351), ("alarm", 15.058795):
        solution = solve(read_mrf(public_data / "bayes" / f"{name}.bif.gz"))
        assert (solution.log_z, solution.entropy_bits) == pytest.approx((0, entropy), abs=1e-6)
