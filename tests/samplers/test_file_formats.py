"""Draws written by dimod and Qiskit come back equal, and go out to dimod and ArviZ."""

import base64
import io
import json
import zlib

import dimod
import numpy as np
import pytest
from qiskit.primitives import BitArray, DataBin, SamplerPubResult

from bornbench.data import read_bits
from bornbench.data.draws import DrawsReader
from bornbench.errors import InputError
from bornbench.experiments import Ess
from bornbench.formats.saved_draws import draws_to_arrays
from bornbench.metrics import score_draws
from bornbench.mrf import MRF, RandomGraph, random_mrf, solve
from bornbench.samplers import Draws, DrawsFile, Gibbs, score_file
from oracles import random_model

LABELS = [
    lambda k: k,
    lambda k: 3 * k + 2,
    lambda k: f"r{k // 3}c{k % 3}",
    lambda k: ["count", "energy level", "class", "a,b"][k] if k < 4 else f"v{k}",
    lambda k: ("q", k),
]


@pytest.fixture
def save(tmp_path):
    def write(content):
        path = tmp_path / "draws"
        if isinstance(content, np.ndarray):
            with path.open("wb") as file:
                np.save(file, content)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    return write


def states(model, path, **keys):
    return DrawsFile(path, **keys).read(model).states


def shots(bits):
    return sorted(np.repeat(bits.rows, bits.counts, axis=0).tolist())


def tagged(kind, value):
    return {"__type__": kind, "__value__": value}


def encoded(*circuits):
    """A SamplerV2 result in the form of `RuntimeEncoder`."""

    def register(bits):
        np.save(stream := io.BytesIO(), bits.array)
        array = tagged("ndarray", base64.b64encode(zlib.compress(stream.getvalue())).decode())
        return tagged("BitArray", {"array": array, "num_bits": bits.num_bits})

    def result(registers):
        fields = {name: register(bits) for name, bits in registers.items()}
        data = tagged("DataBin", {"field_names": list(fields), "shape": [], "fields": fields})
        return tagged("SamplerPubResult", {"data": data, "metadata": {}})

    return tagged("PrimitiveResult", {"pub_results": list(map(result, circuits)), "metadata": {}})


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.filterwarnings("ignore:Setting a new column")  # dimod's, with tuples
def test_sample_sets_come_back_by_label(seed, save):
    rng = np.random.default_rng(seed)
    n = rng.integers(3, 70)
    labels, order = [LABELS[seed % 5](k) for k in range(n)], rng.permutation(n)
    model = random_mrf("chain", n).named(labels)
    rows, counts = rng.integers(2, size=(30, n)), rng.integers(1, 3 if seed % 3 else 2, 30)
    values, vartype = (2 * rows - 1, "SPIN") if seed % 2 else (rows, "BINARY")
    written = values[:, order], [labels[k] for k in order]
    reads = dimod.SampleSet.from_samples(
        written, vartype, np.zeros(30), num_occurrences=counts, sort_labels=False
    )
    expected, frame = np.repeat(rows, counts, axis=0)[None], reads.to_pandas_dataframe()
    for content in (
        reads.to_serializable(),
        reads.to_serializable(pack_samples=False),
        frame.to_csv(),
        frame.to_csv(index=False, sep=";", decimal=","),
    ):
        assert np.array_equal(states(model, save(content)), expected)
        with pytest.raises(InputError, match="labels do not match"):
            states(model.named([*labels[:-1], "other"]), save(content))
    assert np.array_equal(read_bits(save(reads.to_serializable())).rows, rows[:, order])


@pytest.mark.parametrize("seed", range(12))
def test_qiskits_shots_come_back(seed, save):
    rng = np.random.default_rng(seed)
    parts = [rng.integers(2, size=(40, k)) for k in rng.integers(2, 4 + 3 * seed, seed % 3 + 1)]
    arrays = [BitArray.from_bool_array(part.astype(bool), "little") for part in parts]
    registers, rows = dict(zip("zam", arrays, strict=False)), np.hstack(parts).tolist()
    joined = SamplerPubResult(DataBin(**registers)).join_data()
    width, counts = joined.num_bits, joined.get_int_counts()
    assert read_bits(save(encoded(registers))).rows.tolist() == rows
    both = save(encoded({"c": joined}, registers))
    assert np.array_equal(read_bits(both, member="2/z").rows, parts[0])
    with pytest.raises(InputError, match=r"2 results.*data\.member=1"):
        read_bits(both)
    assert read_bits(save(joined.array), width=width).rows.tolist() == rows
    table = "state,count\n" + "".join(f"{state},{count}\n" for state, count in counts.items())
    for content in counts, repr(counts), *([table] if 2 < width < 53 else []):
        assert shots(read_bits(save(content), width=width)) == sorted(rows)
    shares = {key: count / 40 for key, count in joined.get_counts().items()}
    assert shots(read_bits(save(shares), shots=40)) == sorted(rows)


def test_a_result_is_never_asked_to_build_what_it_names(save):
    named = {"__type__": "settings", "__module__": "pathlib", "__class__": "Path", "__value__": {}}
    with pytest.raises(InputError, match="unknown kind"):
        read_bits(save(named))


def test_quasi_probabilities_are_scored_as_the_nearest_distribution(save):
    from qiskit.result import QuasiDistribution

    quasi, model = {"00": 0.55, "01": 0.47, "10": -0.02}, random_mrf("chain", 2)
    with pytest.raises(InputError, match=r"sampler\.shots"):
        score_file(model, save(quasi))
    nearest = QuasiDistribution(quasi).nearest_probability_distribution()
    weights = np.exp(model.log_weight(np.array([[0, 0], [1, 0], [0, 1], [1, 1]])))
    tv = sum(abs(nearest.get(k, 0) - p) for k, p in enumerate(weights / weights.sum())) / 2
    table = "".join(f"{key[::-1]} {share}\n" for key, share in quasi.items())
    scaled = {key: share * 1000.1 for key, share in quasi.items()}
    for content in quasi, scaled, table, np.array([0.55, 0.47, -0.02, 0]):
        assert score_file(model, save(content), shots=1000).metrics["tv"] == pytest.approx(tv)
    assert score_draws(model, quasi, shots=1000).metrics["tv"] == pytest.approx(tv)
    found = score_file(model, save(weights / weights.sum()), shots=1000, seconds=1).metrics
    assert found["converged"] and not [name for name in found if name.startswith("ess")]


def test_states_are_matched_by_name(save):
    names = [("TRUE", "FALSE"), ("None", "Low", "High"), ("3", "1", "2"), ("yes", "no")]
    model = random_model(1, [2, 3, 3, 2]).named(["alarm", "class", "size", "smoke"], names)
    rows = np.random.default_rng(0).integers(model.cardinalities, size=(50, 4))
    cells = [",".join(names[v][row[v]] for v in (3, 1, 0, 2)) for row in rows]
    text = "\n".join(["smoke,class,alarm,size", *cells])
    for content in text, text.upper(), text.replace("\n", "\n\n"):
        assert np.array_equal(states(model, save(content))[0], rows)
    with pytest.raises(InputError, match="smoke has no state 'maybe'"):
        states(model, save(text + "\nmaybe,Low,TRUE,1"))
    with pytest.raises(InputError, match=r"size has no state '0'.*first_state=0"):
        states(model, save(rows))
    assert np.array_equal(states(model, save(rows), first_state=0)[0], rows)
    reads = Draws(rows[None], 0).to_sample_set(model)
    assert np.array_equal(states(model, save(reads.to_serializable(pack_samples=False)))[0], rows)


def test_names_above_a_table_are_never_passed_over(save):
    model, rows = random_mrf("chain", 3), "1,0,0\n1,1,0\n"
    for named, header in (model, "# 2,0,1\n"), (model.named("abc"), "# c a b\n"):
        assert states(named, save(header + rows)).tolist() == [[[0, 0, 1], [1, 0, 1]]]
    with pytest.raises(InputError, match="labels do not match"):
        states(model.named("abc"), save("# c a z\n" + rows))
    with pytest.raises(InputError, match="3 names above 4 columns"):
        states(model.named("abc"), save("c,a,b\n" + rows.replace("\n", ",5\n")), count_column=4)


def test_chains_of_unequal_length_are_cut_into_equal_pieces(save):
    model = random_mrf("chain", 5)
    long, short = np.split(solve(model).sample(350, np.random.default_rng(0)), [250])
    expected = [long[50:150], long[150:], short]
    rows = [
        f"{name},{''.join(map(str, row))}" for name, x in [("a", long), ("b", short)] for row in x
    ]
    for content in [long.tolist(), short.tolist()], "\n".join(["chain,bits", *rows]):
        draws = DrawsFile(save(content)).read(model)
        assert np.array_equal(draws.states, expected) and "50 early draws" in draws.notes[0]


def test_a_runs_draws_carry_their_labels(tmp_path):
    model, path = random_mrf("chain", 3), tmp_path / "draws.npz"
    arrays = Ess(RandomGraph("chain", 3), Gibbs(draws=50)).run().artifacts["draws.npz"]
    assert arrays["labels"].tolist() == ["0", "1", "2"]
    np.savez(path, **draws_to_arrays(arrays["states"], ["c", "a", "b"]))
    assert np.array_equal(states(model.named("abc"), path), arrays["states"][..., [1, 2, 0]])
    with pytest.raises(InputError, match="labels do not match"):
        states(model, path)
    np.savez(path, states=arrays["states"])  # as 0.2.0 wrote it
    assert np.array_equal(states(model.named("abc"), path), arrays["states"])


def test_an_annealers_timing_gives_a_rate(save):
    model = random_mrf("chain", 3).named([7, 130, 4])
    rows, counts = np.unique(
        solve(model).sample(1000, np.random.default_rng(0)), axis=0, return_counts=True
    )
    spins, timing = (
        2 * rows.astype(int) - 1,
        {"qpu_sampling_time": 2e5, "qpu_programming_time": 5e4},
    )
    reads = dimod.SampleSet.from_samples(
        (spins, model.labels), "SPIN", 0, {"timing": timing}, counts
    )
    solutions = [
        {"solution": row, "num_occurrences": count}
        for row, count in zip(spins.tolist(), counts.tolist(), strict=True)
    ]
    collected = {"solutions": solutions, "variable_ids": model.labels, "timing": timing}
    for content in reads.to_serializable(), collected:
        found = score_file(model, save(content)).metrics
        assert (found["ess_per_s"], found["ess_per_s_amortized"]) == pytest.approx((5000, 4000))
    assert score_file(model, save(collected), seconds=2).metrics["ess_per_s"] == 500


def test_public_dwave_reads(public_data):
    problem = json.loads((public_data / "ising/ran1_1.json").read_text())
    ids, terms = problem["variable_ids"][::-1], problem["quadratic_terms"]
    edges = [[ids.index(term["id_tail"]), ids.index(term["id_head"])] for term in terms]
    weights = [-term["coeff"] for term in terms]
    model = MRF.from_pairwise(np.zeros(32), edges, weights, spins=True).named(ids)
    found = score_file(model, public_data / "ising/ran1_1_is_1.json").metrics
    assert (found["n_draws"], found["sampling_seconds"]) == (25_000, 3.724)
    assert found["mean_log_weight"] == pytest.approx(51.99144)


def test_objects_are_scored_as_their_states_are():
    model = random_mrf("erdos_renyi", 9, seed=1).named("ihgfedcba")
    draws = Gibbs(chains=2, draws=500).sample(model, np.random.default_rng(0))
    rows, tv = draws.states.reshape(-1, 9), score_draws(model, draws.states).metrics["tv"]
    bits, reads = BitArray.from_bool_array(rows.astype(bool), "little"), draws.to_sample_set(model)
    resorted = dimod.SampleSet.from_samples((rows, list("ihgfedcba")), "BINARY", 0).aggregate()
    for source in bits, bits.get_counts(), bits.get_int_counts(), reads, resorted:
        assert score_draws(model, source).metrics["tv"] == pytest.approx(tv)
    with pytest.raises(InputError, match="labels do not match"):
        score_draws(model.named(None), reads)


def test_draws_go_out_with_their_labels():
    model = MRF.from_pairwise([0.3, -0.2], [[0, 1]], [0.5], spins=True).named(["b", ("a", 1)])
    draws = Gibbs(draws=20).sample(model, np.random.default_rng(0))
    reads = draws.to_sample_set(model)
    problem = dimod.BQM({"b": -0.3, ("a", 1): 0.2}, {("b", ("a", 1)): -0.5}, 0, "SPIN")
    assert reads.vartype is dimod.SPIN
    np.testing.assert_allclose(reads.record.energy, problem.energies(reads))
    data = draws.to_arviz(model)
    assert np.array_equal(data.posterior["state"].sel(variable="b"), draws.states[..., 0])
    np.testing.assert_allclose(data.sample_stats["lp"].values.ravel(), -reads.record.energy)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("# c,a,b\n1,0,0\n0,1,0\n", "abc"),
        ('"c" "a" "b"\n"1" 1 0 0\n"2" 0 1 0\n', "abc"),
        ("# (1, 0) (0, 0) (0, 1)\n1 0 0\n0 1 0\n", [(0, 0), (0, 1), (1, 0)]),
    ],
)
def test_names_as_numpy_and_r_write_them_are_matched_or_refused(tmp_path, text, labels):
    def model(labels):
        return MRF.from_bqm(dimod.BQM(dict.fromkeys(labels, 1), {}, 0, "BINARY"))

    (path := tmp_path / "draws.txt").write_text(text)
    assert DrawsReader(path).read(model(labels)).states.tolist() == [[[0, 0, 1], [1, 0, 0]]]
    with pytest.raises(InputError, match="labels do not match"):
        DrawsReader(path).read(model("def"))
