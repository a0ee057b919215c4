"""Draws made elsewhere: the forms they come in, and what is said of them."""

import json

import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.experiments import Ess
from bornbench.formats.saved_draws import draws_to_arrays
from bornbench.metrics import score_draws, scoring
from bornbench.mrf import MRF, ModelFile, RandomGraph, random_mrf, solve
from bornbench.samplers import DrawsFile, Gibbs, score_file
from oracles import random_model

MODEL = random_mrf("erdos_renyi", 8, seed=1).tempered(0.5)
ISING = "#vartype=SPIN\n3 7 -0.8\n7 12 0.5\n12 4 -0.4\n3 4 0.3\n3 3 0.6\n12 12 -0.9\n7 7 0.2\n"


def exact(model, count=4000, seed=0):
    return solve(model).sample(count, np.random.default_rng(seed))


@pytest.fixture
def save(tmp_path):
    def write(content, header="", name="draws.csv"):
        path = tmp_path / name
        if isinstance(content, str):
            path.write_text(content)
        else:
            np.savetxt(path, content, "%d", ",", header=header, comments="")
        return path

    return write


def read(model, path, **keys):
    return DrawsFile(path, **keys).read(model)


def strings(rows):
    return ["".join(map(str, row)) for row in rows]


def test_every_ordered_form_gives_the_same_states(save, tmp_path):
    rows, shuffle = exact(MODEL, 300), [3, 0, 7, 1, 2, 6, 5, 4]
    np.save(tmp_path / "rows.npy", 2.0 * rows - 1)
    files = [
        save(rows, name="a.csv"),
        save(2 * rows.astype(int) - 1, name="b.csv"),
        save("\n".join(strings(rows)), name="c.txt"),
        save(json.dumps(strings(rows[:, ::-1])), name="memory.json"),
        save(json.dumps([hex(int(s, 2)) for s in strings(rows[:, ::-1])]), name="hex.json"),
        save(rows[:, shuffle], ",".join(f"x{v}" for v in shuffle), "d.csv"),
        save(rows[:, shuffle], ",".join(f"s[{v + 1}]" for v in shuffle), "e.csv"),
        tmp_path / "rows.npy",
    ]
    for file in files:
        draws = read(MODEL, file)
        assert np.array_equal(draws.states, rows[None]), file.name
        assert draws.ordered and not draws.misreading, file.name
    assert np.array_equal(read(MODEL, save(rows + 1), first_state=1).states[0], rows)


@pytest.mark.parametrize("model", [MODEL, random_model(3, [3, 2, 12, 2])], ids=["bits", "states"])
def test_chains_score_as_they_do_in_memory(model, save, tmp_path, monkeypatch):
    states = Gibbs(draws=500).sample(model, np.random.default_rng(0)).states
    np.save(tmp_path / "chains.npy", states)
    np.savez(tmp_path / "plain.npz", **draws_to_arrays(states))
    monkeypatch.setattr("bornbench.formats.saved_draws.MAX_PLAIN_BYTES", 0)
    np.savez(tmp_path / "packed.npz", **draws_to_arrays(states))
    interleaved = [[c, d, *states[c, d]] for d in range(500) for c in range(4)]
    table = save(interleaved, "chain,draw," + ",".join(f"v{v}" for v in range(model.n)), "t.csv")
    for file in tmp_path / "chains.npy", tmp_path / "plain.npz", tmp_path / "packed.npz", table:
        assert np.array_equal(read(model, file).states, states), file.name
    stacked = save(states.reshape(-1, model.n))
    found = score_file(model, stacked, stacked_chains=4, burn_in=100, seconds=2).metrics
    assert found.items() >= score_draws(model, states[:, 100:]).metrics.items()
    assert found["ess_per_s"] == found["ess_worst"] / 2
    assert not {"ess_per_s", "sampling_seconds"} & score_file(model, stacked).metrics.keys()


def test_a_first_row_of_states_is_not_a_header(save):
    model = MRF.from_factors([5] * 6, [((v,), np.arange(5.0)) for v in range(6)])
    rows = np.array([[4, 2, 3, 4, 4, 4], *[[0, 1, 0, 2, 3, 4], [1, 0, 1, 4, 4, 2]] * 5])
    assert np.array_equal(read(model, save(rows)).states[0], rows)
    named = read(model.named("abcdef"), save(rows % 3 + 2, "a,b,c,d,e,f"))
    assert np.array_equal(named.states[0], rows % 3 + 2)
    with pytest.raises(InputError, match=r"names or a draw"):
        read(random_model(0, [3, 3, 3]), save(rows[:, :3] % 3, "0,1,2"))
    with pytest.raises(InputError, match=r"state 5.*sampler.first_state=1"):
        read(model, save(rows + 1))


def test_rows_with_no_order_get_no_ess_and_the_same_distances(save):
    rows = exact(MODEL)
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    mixed = np.random.default_rng(0).permutation(len(counts))
    tally = dict(zip(strings(distinct[mixed, ::-1]), counts[mixed].tolist(), strict=True))
    expected = score_file(MODEL, save(rows)).metrics
    assert expected["converged"] and 3000 < expected["ess"] < 5000
    for content in (
        json.dumps(tally),
        np.repeat(distinct, counts, axis=0),
        np.repeat(distinct[mixed], counts[mixed], axis=0),
        rows[np.argsort(MODEL.log_weight(rows))],
    ):
        timed = score_file(MODEL, save(content), seconds=2)
        assert timed.metrics["ess_per_s"] == 2000 and "reads as independent" in timed.notes[0]
        score = score_file(MODEL, save(content))
        assert not [name for name in score.metrics if name.startswith(("ess", "tau", "rhat"))]
        assert score.metrics["converged"] and "No mixing" in score.notes[-1]
        for name in "tv", "marginal_max_error", "beta_eff", "n_draws":
            assert score.metrics[name] == pytest.approx(expected[name], rel=1e-4)


def test_evidence_may_be_written_or_left_out(save):
    model = MODEL.given({0: 1, 5: 0})
    rows, free = exact(model, 500), [7, 1, 2, 3, 4, 6]
    for content, header in [
        (rows, ""),
        (rows[:, sorted(free)], ""),
        (rows[:, free], ",".join(map(str, free))),
    ]:
        assert np.array_equal(read(model, save(content, header)).states[0], rows)
    rows[:50, 0] = 0
    found = score_file(model, save(rows)).metrics
    assert found["impossible_share"] == pytest.approx(0.1) and not found["converged"]


@pytest.mark.parametrize("beta", [0.3, 1, 2])
def test_a_misreading_names_the_keys_that_mend_it(beta, save):
    rows = exact(MODEL.tempered(beta))
    assert "misread" not in score_file(MODEL, save(rows)).metrics
    for wrong, said, keys in [
        (rows[:, ::-1], "sampler.bit_order=right", {"bit_order": "right"}),
        (1 - rows, "sampler.flip=true", {"flip": True}),
        (
            1 - rows[:, ::-1],
            "sampler.bit_order=right sampler.flip=true",
            {"bit_order": "right", "flip": True},
        ),
    ]:
        assert f"better with {said}:" in read(MODEL, save(wrong)).misreading
        assert np.array_equal(read(MODEL, save(wrong), **keys).states[0], rows)


def test_sound_and_useless_draws_are_not_called_misread(save):
    for seed in range(12):
        model = random_mrf("chain", 6, seed=seed).tempered(0.1)
        chains = Gibbs(chains=1, draws=300).sample(model, np.random.default_rng(seed)).states[0]
        for rows in chains, exact(model, 30, seed), exact(model.tempered(0), 3000, seed):
            assert not read(model, save(rows)).misreading


@pytest.mark.parametrize("beta", [-0.5, 0.4, 1, 1.7])
def test_the_temperature_is_recovered(beta, save):
    score = score_file(MODEL, save(exact(MODEL.tempered(beta))))
    for name in "beta_eff", "beta_pseudo":
        assert abs(score.metrics[name] - beta) < 4 * score.metrics[f"{name}_se"] < 0.2
    assert score.metrics["converged"] == (beta == 1)


def test_one_spin_has_the_temperature_and_error_of_a_coin(save):
    model = MRF.from_pairwise([2.0], [], [])
    found = score_file(model, save('{"1": 800, "0": 200}')).metrics
    assert found["beta_eff"] == pytest.approx(np.log(4) / 2, rel=1e-4)
    assert found["beta_eff_se"] == pytest.approx(0.5 / np.sqrt(160), rel=1e-2)
    ground = score_file(model, save('{"1": 800}'))
    assert "beta_eff" not in ground.metrics and "No finite beta" in ground.notes[0]


def test_with_no_truth_there_is_a_temperature_and_a_verdict(save, monkeypatch):
    monkeypatch.setattr(scoring, "find_truth", lambda model, rng: None)
    path = save(exact(MODEL.tempered(0.6)))
    for keys in {"ordered": False}, {"independent": True}:
        result = Ess(RandomGraph("erdos_renyi", 8, seed=1, beta=0.5), DrawsFile(path, **keys)).run()
        assert abs(result.metrics["beta_eff"] - 0.3) < 4 * result.metrics["beta_eff_se"]
        assert result.metrics["converged"] == 0 and "tv" not in result.metrics


def test_qiskit_counts_of_a_prepared_state_are_exact(save):
    from qiskit import QuantumCircuit
    from qiskit.primitives import StatevectorSampler

    angles = np.array([0.5, 1.2, 2.4])
    circuit = QuantumCircuit(3)
    for qubit, angle in enumerate(angles):
        circuit.ry(angle, qubit)
    circuit.measure_all()
    shots = StatevectorSampler(seed=0).run([circuit], shots=2000).result()[0].data.meas
    model = MRF.from_pairwise(2 * np.log(np.tan(angles / 2)), [], [])
    assert score_file(model, save(json.dumps(shots.get_counts()))).metrics["converged"]
    as_text = score_file(model, save("\n".join(shots.get_bitstrings())))
    assert as_text.metrics["misread"] and "sampler.bit_order=right" in as_text.notes[0]


def test_an_annealer_that_names_its_own_qubits(save):
    samplers, dimod = pytest.importorskip("dwave.samplers"), pytest.importorskip("dimod")
    couplings = {(12, 4): -0.4, (7, 12): 0.5, (3, 7): -0.8, (3, 4): 0.3}
    problem = dimod.BQM.from_ising({12: -0.9, 7: 0.2, 3: 0.6}, couplings)
    found = samplers.SimulatedAnnealingSampler().sample(
        problem, num_reads=3000, beta_range=(0.7, 0.7), num_sweeps=30, seed=1, randomize_order=True
    )
    graph = ModelFile(save(ISING, name="ising.txt"), beta=0.7)
    for text in (
        found.to_pandas_dataframe().to_csv(),
        found.aggregate().to_pandas_dataframe().to_csv(index=False),
        json.dumps(found.to_serializable()),
        json.dumps(found.aggregate().to_serializable(pack_samples=False)),
    ):
        metrics = Ess(graph, DrawsFile(save(text))).run().metrics
        assert metrics["mean_log_weight"] == pytest.approx(-0.7 * found.record.energy.mean())
        assert abs(metrics["beta_eff"] - 0.7) < 4 * metrics["beta_eff_se"]
        assert metrics["converged"] and metrics["tv"] < 2 * metrics["tv_floor"]


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("0,1,1\n1,0,1\n", {}, "3 values a row, but the model has 8 variables"),
        ("q5,q9,q20\n0,1,1\n1,0,1\n", {}, "the model has no 'q5', 'q9', 'q20'"),
        ("0,1,0,1,0,1,0,1\n0,1,0,1,0,1,0,2\n", {}, "sampler.label_columns=8"),
        ("x7,x0,y1,x2,x3,x4,x5,x6\n" + "0,1,0,1,0,1,0,1\n" * 2, {}, "labels do not match"),
        ('{"01010101": 1000000000000}', {}, "over the limit"),
        ('{"type": "SampleSet"}', {}, "JSON is damaged"),
        ("01010101\n11010101\n01010101\n", {"stacked_chains": 2}, "not 2 equal chains"),
        ("01010101\n11010101\n", {"burn_in": 2}, "only 2 draws"),
        ("a,b,c,d,e,f,g,h\n" + "0,1,0,1,0,1,0,1\n" * 2, {}, "the model has no 'a'"),
        ("1,2,3,4,5,6,7,8\n" + "0,1,0,1,0,1,0,1\n" * 2, {}, "no '8'; the draws have no '0'"),
    ],
)
def test_bad_files_are_refused_with_the_cause(text, keys, message, save):
    with pytest.raises(InputError, match=message):
        score_file(MODEL, save(text), **keys)


def test_messages_name_the_samplers_keys_and_leave_the_path_alone(tmp_path):
    model, path = random_mrf("chain", 3), tmp_path / "data.header.csv"
    path.write_text("0,1,0\n1,1,0\n0,0,1\n")
    with pytest.raises(InputError, match=r"data\.header\.csv: sampler\.count_column=9 does not"):
        score_file(model, path, count_column=9)
    assert "judged: give longer chains." in score_file(model, path).notes[-2]
