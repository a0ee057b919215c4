import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.mrf import ModelFile, read_mrf, solve
from bornbench.mrf.uai import read_evidence
from oracles import all_states, brute_force

UAI = "MARKOV\n3\n2 2 3\n3\n1 0\n2 2 1\n0\n\n2\n1 3\n\n6\n1 2 3 0.5 0 4e0\n\n1\n2\n"
ROWS = "1 2 0.5\n3 2 -1.25\n3 3 2\n"


@pytest.fixture
def save(tmp_path):
    def save(text, name="model.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def weights(model):
    probabilities, log_z = brute_force(model)
    return probabilities * np.exp(log_z)


@pytest.mark.parametrize(
    "text",
    [
        UAI,
        UAI.replace("\n", " "),
        UAI.replace("MARKOV", "\ufeffbayes # a comment").replace("\n", "\r\n"),
        "My model\n\n" + UAI.replace(" ", "\t"),
    ],
)
def test_uai_tables_have_the_last_variable_fastest(save, text):
    model = read_mrf(save(text))
    table = [[1, 2], [3, 0.5], [0, 4]]
    expected = [2 * [1, 3][a] * table[c][b] for a, b, c in all_states(model)]
    assert weights(model) == pytest.approx(expected)


def test_a_uai_file_cut_at_any_point_is_refused(save):
    for end in range(len(UAI) - 1):
        with pytest.raises(InputError, match=r"line \d"):
            read_mrf(save(UAI[:end], "cut.uai"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.5", "0,5", "line 13: '0,5' is not a number"),
        ("0.5", "-0.5", "line 13: .* not logs"),
        ("0.5", "nan", "line 13: an entry is nan"),
        ("0.5", "1e-400", "line 13: .* too small"),
        ("\n6\n", "\n5\n", "line 12: factor 1 needs 6"),
        ("2 2 1", "2 3 1", "line 6: .* from 0 to 2, not 3"),
        ("2 2 1", "2 2.5 1", "line 6: .* not 2.5"),
        ("\n1\n2\n", "\n1\n2\n7\n", "line 17: numbers follow"),
        ("\n1\n2\n", "\n1\n0\n", "Z = 0"),
        ("MARKOV\n3", "MARKOV\n3000000000", "line 2: the number of variables"),
        ("2 2 3", "2 99999 99999", "limit is 268,435,456"),
    ],
)
def test_a_bad_uai_file_is_refused_with_its_cause(save, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read_mrf(save(UAI.replace(old, new)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 0 1 2 0", {0: 1, 2: 0}),
        ("2\r\n0 1\r\n2 0\r\n", {0: 1, 2: 0}),
        ("1\n2 0 1 2 0\n", {0: 1, 2: 0}),
        ("1\n1 0\n", {1: 0}),
        ("1\n0\n", {}),
        ("0", {}),
        ("0\n2 0\n", {}),
    ],
)
def test_evidence_forms(save, text, expected):
    assert read_evidence(save(text)) == expected


@pytest.mark.parametrize("text", ["", "1 0", "2 0 1", "2\n1 2 0\n0\n", "2 0 1 0 0", "0 1 1 2 0"])
def test_unclear_evidence_is_refused(save, text):
    with pytest.raises(InputError):
        read_evidence(save(text))


@pytest.mark.parametrize("name", ["m.uai.evid", "m.evid"])
def test_evidence_beside_the_model_is_used_unless_overridden(save, name):
    path, beside, other = save(UAI, "m.uai"), save("1 0 1", name), save("1 2 1", "other")
    assert ModelFile(path).input_files() == [path, beside]
    assert read_mrf(path).evidence == {0: 1}
    assert read_mrf(path, evidence=other).evidence == {2: 1}
    assert read_mrf(path, evidence="none").evidence == {}


def test_missing_or_rival_files_are_refused_before_building(save, tmp_path):
    path = save(UAI, "m.uai")
    with pytest.raises(InputError, match=r"graph\.path"):
        ModelFile(tmp_path / "absent.uai")
    with pytest.raises(InputError, match=r"graph\.evidence"):
        ModelFile(path, evidence=tmp_path / "absent.evid")
    save("1 0 1", "m.evid")
    save("1 0 0", "m.uai.evid")
    with pytest.raises(InputError, match="differ"):
        ModelFile(path)


@pytest.mark.parametrize(
    ("text", "settings", "low"),
    [
        (ROWS, {}, -1),
        ("3 3 \r\n" + ROWS.replace("\n", "\r\n"), {}, -1),
        ("0 1 0.5\n\n2 1 -1.25 # note\n2 2 2", {}, -1),
        ("Spin glass\ni,j,weight\n" + ROWS.replace(" ", ",") + ",,\n", {}, -1),
        (ROWS.replace(" ", ";"), {}, -1),
        (ROWS.replace("0.5", "0.25\n2 1 0.25"), {"sum_repeats": True}, -1),
        (ROWS, {"vartype": "binary"}, 0),
        ("# vartype=BINARY\n" + ROWS, {}, 0),
        ("# QUBO\n" + ROWS, {}, 0),
        ("# type: BINARY\n" + ROWS, {}, 0),
        ("# Ising form of a QUBO\n" + ROWS, {"vartype": "spin"}, -1),
        ("2024 run, 3 spins\n" + ROWS, {}, -1),
        ("# coupling strength sweep\n# i j w\n3 3\n" + ROWS, {}, -1),
        ("3 3 2.0\n1 2 0.5\n3 2 -1.25\n", {}, -1),
        *[
            (names + "\n0.5,1,2\n-1.25,3,2\n2,3,3\n", {}, -1)
            for names in ("J,i,j", "j,i,j", "J,j,i", "# J i j", "Weight,node1,node2")
        ],
        *[(names + "\n" + ROWS, {}, -1) for names in ("i,j,J", "j,i,J", "I,J,V", "i,j,h")],
        ("c qbsolv\np qubo 0 3 1 2\n2 2 2\nc couplers\n0 1 0.5\n1 2 -1.25\n", {}, 0),
    ],
)
def test_edge_lists_give_the_boltzmann_weights(save, text, settings, low):
    model = read_mrf(save(text), beta=0.5, **settings)
    a, b, c = np.where(all_states(model), 1, low).T
    assert weights(model) == pytest.approx(np.exp(-0.5 * (0.5 * a * b - 1.25 * b * c + 2 * c)))


def test_the_name_can_say_qubo_but_a_declaration_wins(save):
    binary, spin = (weights(read_mrf(save(ROWS), vartype=kind)) for kind in ("binary", "spin"))
    for name in "qubo.txt", "My_QUBO_3.csv", "m.qubo":
        assert weights(read_mrf(save(ROWS, name))) == pytest.approx(binary)
    assert weights(read_mrf(save("# vartype=SPIN\n" + ROWS, "qubo.txt"))) == pytest.approx(spin)
    with pytest.raises(InputError, match="'qubo' and 'ising'"):
        read_mrf(save(ROWS, "qubo_to_ising.txt"))


def test_the_limit_on_weights_applies_after_beta(save):
    scaled = read_mrf(save("1 2 0.5e18\n3 2 -1.25e18\n3 3 2e18\n"), beta=1e-18)
    assert weights(scaled) == pytest.approx(weights(read_mrf(save(ROWS))))
    with pytest.raises(InputError, match=r"Lower graph\.beta"):
        read_mrf(save(UAI), beta=1e308)


def test_a_note_says_how_the_file_was_read(save, caplog):
    caplog.set_level("INFO", "bornbench")
    save("1 0 1", "m.evid")
    for file in save(ROWS), save("0 1 1", "qubo.txt"), save(UAI, "m.uai"):
        read_mrf(file)
    ising, qubo, uai = caplog.messages
    assert ising == (
        "Read model.txt as an Ising model (spins, numbered from 1) with 3 variables, "
        "2 couplings and 1 field; no evidence."
    )
    assert "QUBO (binary, numbered from 0)" in qubo
    assert "3 factors; 1 observed, from m.evid." in uai


def test_the_base_can_be_stated(save):
    assert read_mrf(save(ROWS), base=0).edges.tolist() == [[1, 2], [2, 3]]


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ("3 4\n" + ROWS, {}, "declares 4 rows, but 3"),
        ("2 3\n" + ROWS, {}, "line 3: .* from 1 to 2"),
        (ROWS + "\n1 3", {}, "line 5: a row needs 3"),
        ("i,j,w\n3,3,\n" + ROWS, {}, "line 2: a row needs 3"),
        (ROWS + "2 1 0.5", {}, "line 4: .* repeat"),
        (ROWS + "1 3 nan", {}, "line 4: .* finite"),
        (ROWS + "1.5 3 1", {}, "line 4: .* whole"),
        (ROWS + "1 99999999999 1", {}, "line 4: .* 10,000,000"),
        ("99999999999 3\n" + ROWS, {}, "line 1: a model needs"),
        ("1;2;0,5\n", {}, "line 1: '0,5'"),
        ("weight,a,b\n1,1,2\n", {}, "name the columns"),
        ("3 3 2\n1 2 1\n2 3 1\n", {}, "line 1: .* sizes as `3 2`, or a field as `3 3 2.0`"),
        ("1 x 0.5\n" + ROWS, {}, "line 1: 'x' is not a number"),
        ("2024 01 run four\n" + ROWS, {}, "line 1: .* start it with #"),
        ("# Ising form of a QUBO\n" + ROWS, {}, "graph.vartype=binary"),
        ("# made from a QUBO\n" + ROWS, {}, "graph.vartype=binary"),
        ("# type: binary tree\n" + ROWS, {}, "graph.vartype=binary"),
        ("# vartype=SPIN\n# type: QUBO\n" + ROWS, {}, "line 2: .* earlier line"),
        ("0 1 1e308\n1 2 1e308\n", {}, "line 1: .* Lower graph.beta"),
        ("0 1 -1e18\n2 2 0.5\n", {}, "line 1: .* past 1e.10"),
        (ROWS, {"beta": 1e308}, "Lower graph.beta"),
        ("%%MatrixMarket matrix coordinate real general\n4 4 3\n" + ROWS, {}, "Matrix Market"),
        ("0 1 1\n", {"base": 1}, "line 1: .* from 1"),
        ("# vartype=SPIN\n" + ROWS, {"vartype": "binary"}, "says it is spin"),
        ("a b 1\n", {}, "holds no model"),
    ],
)
def test_a_bad_edge_list_is_refused_with_its_cause(save, text, settings, cause):
    with pytest.raises(InputError, match=cause):
        read_mrf(save(text), **settings)


def test_public_uai_files(public_data):
    folder = public_data / "uai"
    for name, log10_z in ("ChestClinic", -0.95746371), ("paskin", 0.30103):
        assert solve(read_mrf(folder / f"{name}.uai")).log_z == pytest.approx(log10_z * np.log(10))
    evidence = read_evidence(folder / "Pedigree_11.uai.evid")
    assert len(evidence) == 37
    assert read_evidence(folder / "Pedigree_11.uai2012.evid") == evidence
    with pytest.raises(InputError, match="zero everywhere"):
        read_mrf(folder / "sat-grid-pbl-0010.cnf.uai")


def test_public_ising_files(public_data):
    gset = read_mrf(public_data / "ising" / "G11.txt")
    assert (gset.n, len(gset.edges)) == (800, 1600)
    cold = solve(read_mrf(public_data / "ising" / "chimera128_001.txt", beta=1e6))
    assert -cold.log_z / 1e6 == pytest.approx(-210.933333, abs=1e-4)
