from contextlib import suppress

import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.mrf import ModelFile, read_mrf, solve
from bornbench.mrf.uai import parse_evidence
from oracles import all_states, brute_force

UAI = "MARKOV\n3\n2 2 3\n3\n1 0\n2 2 1\n0\n\n2\n1 3\n\n6\n1 2 3 0.5 0 4e0\n\n1\n2\n"
FUZZED = 100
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
        "c made by hand\n" + UAI.replace("\n\n", "\nc 2 tables\n% 3\n// 4\n"),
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
def test_evidence_forms(text, expected):
    assert parse_evidence(text) == expected


@pytest.mark.parametrize("text", ["", "1 0", "2 0 1", "2\n1 2 0\n0\n", "2 0 1 0 0", "0 1 1 2 0"])
def test_unclear_evidence_is_refused(text):
    with pytest.raises(InputError):
        parse_evidence(text)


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
        ("Spin glass model\n3 3\n" + ROWS, {}, -1),
        (ROWS.replace(" ", ";").replace(".", ","), {}, -1),
        ("10 20 0.5\n35 20 -1.25\n35 35 2\n", {}, -1),
        ("a b 0.5\nc b -1.25\nc c 2\n", {}, -1),
        (",source,target,weight\n0,1,2,0.5\n1,3,2,-1.25\n2,3,3,2\n", {}, -1),
        ("3 3\n1 2 0.25\n2 3 -0.625\n3 3 2\n", {"format": "biq_mac"}, 0),
        ("3 3\n" + ROWS, {"format": "edge_list"}, 0),
        ("% vartype=BINARY\n# scale=2\n1 2 0.25\n3 2 -0.625\n% end\n3 3 1\n", {}, 0),
        ("0,0.5,0\n0,0,-1.25\n0,0,2\n", {}, 0),
        ("0,0.5,0\n0.5,0,-1.25\n0,-1.25,2\n", {"format": "half_matrix"}, -1),
        (",a,b,c\na,0,0.25,0\nb,0.25,0,-1\nc,0,-0.25,2\n", {"format": "full_matrix"}, 0),
        (",0,1,2\n0,0,0.5,0\n1,0,0,-1.25\n2,0,0,2\n", {}, 0),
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
    model = read_mrf(save(text), beta=0.5, **{"vartype": "spin" if low else "binary"} | settings)
    a, b, c = np.where(all_states(model), 1, low).T
    assert weights(model) == pytest.approx(np.exp(-0.5 * (0.5 * a * b - 1.25 * b * c + 2 * c)))


def test_a_name_or_a_title_decides_nothing(save):
    gset = read_mrf(save("3 2\n1 2 1\n2 3 -1\n", "converted_from_qubo.txt"))
    assert solve(gset).log_z == pytest.approx(2.947003)
    with pytest.raises(InputError, match=r"(?s)1 2 0.5\n.*vartype=spin.*vartype=binary"):
        read_mrf(save("# QUBO\n" + ROWS, "m.qubo"))


def test_the_variables_are_those_named_or_declared(save):
    terms = "0 0 -1.0\n4 4 0.5\n9 9 -0.25\n0 4 2.0\n4 9 -1.5\n"
    for header, shift in ("p qubo 0 10 3 2\n", 0), ("# vartype=BINARY\n# offset=2\n", -2):
        model = read_mrf(save(header + terms))
        assert model.labels == (0, 4, 9)
        assert solve(model).log_z == pytest.approx(2.645939 + shift, abs=1e-6)
    assert read_mrf(save("4 1\n1 2 1\n")).labels == (1, 2, 3, 4)


def test_biq_mac_counts_each_pair_twice_once_asked(save):
    path = save("3 5\n1 1 -3\n1 2 2\n2 2 -1\n2 3 -4\n3 3 2\n")
    with pytest.raises(InputError, match=r"graph\.format=biq_mac"):
        read_mrf(path)
    assert solve(read_mrf(path, format="biq_mac")).log_z == pytest.approx(7.3315, abs=1e-4)


@pytest.mark.parametrize(
    "text",
    [UAI, "4 3\n1 2 0.5\n3 2 -1\n4 3 2\n", "# vartype=SPIN\ni,j,J\n1,2,0.5\n3,2,-1\n3,3,2\n"],
)
def test_any_text_gives_a_model_or_an_input_error(text, monkeypatch, save):
    monkeypatch.setattr("bornbench.mrf.files._DAMAGED", ())  # our parsers must not lean on it
    rng = np.random.default_rng(0)
    pieces = [*'0129-.,;e#%c"\n\r\t x\xe9\u0663\x0c', "nan", "inf", "1e999", "9" * 20, "true", ""]
    models = 0
    for _ in range(FUZZED):
        changed = text
        for start in rng.integers(len(text), size=rng.integers(1, 4)):
            changed = changed[:start] + rng.choice(pieces) + changed[start + rng.integers(3) :]
        with suppress(InputError):
            models += read_mrf(save(changed)).n > 0
    assert 0 < models < FUZZED


def test_the_limit_on_weights_applies_after_beta(save):
    scaled = read_mrf(save("1 2 0.5e18\n3 2 -1.25e18\n3 3 2e18\n"), beta=1e-18, vartype="spin")
    assert weights(scaled) == pytest.approx(weights(read_mrf(save(ROWS), vartype="spin")))
    with pytest.raises(InputError, match=r"Lower graph\.beta"):
        read_mrf(save(UAI), beta=1e308)


def test_a_note_says_how_the_file_was_read(save, caplog):
    caplog.set_level("INFO", "bornbench")
    save("1 0 1", "m.evid")
    for file in (
        save("#vartype=SPIN\n" + ROWS),
        save("p qubo 0 9 0 1\n0 4 1", "q"),
        save(UAI, "m.uai"),
    ):
        read_mrf(file)
    ising, qubo, uai = caplog.messages
    assert ising == (
        "Read model.txt as an Ising model (spins) with 3 variables (1 to 3), "
        "2 couplings and 1 field; no evidence."
    )
    assert "QUBO (bits) with 2 variables (0 to 4)" in qubo
    assert "3 factors; 1 observed, from m.evid." in uai


def test_the_base_can_be_stated(save):
    assert read_mrf(save("4 2\n1 2 1\n2 3 1"), base=0).edges.tolist() == [[1, 2], [2, 3]]


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ("3 4\n" + ROWS, {}, "declares 4 rows, but 3"),
        ("2 3\n" + ROWS, {}, "line 3, .* from 1 to 2"),
        (ROWS + "4 1 1\n\n1 3", {}, "line 6, .* no finite weight"),
        ("i,j,w\n3,3,\n" + ROWS.replace(" ", ","), {}, "line 2, .* no finite weight"),
        ('a b "b c 2\n', {}, "not a text table"),
        (",a2\na,0,1\nb,0,0\n\x0c", {}, "model.txt"),
        ("1 2\n" + ROWS, {}, "declares 2 rows"),
        ("1 3 1 1\n" + ROWS, {}, "1 3 1 1"),
        ("a b\nb c 1\na c 1\n", {}, "`a b` is not"),
        (ROWS + "2 1 0.5", {}, "line 4, .* repeat"),
        (ROWS + "1 3 nan", {}, "line 4, .* finite"),
        (ROWS + "1.5 3 1", {}, "line 4, .* whole"),
        ("99999999999 3\n" + ROWS, {}, "a model needs"),
        ("weight,a,b\n1,1,2\n", {}, "Call the columns"),
        ("3 3 2\n1 2 1\n2 3 1\n", {}, "sizes as `3 2`, or a field as `3 3 2.0`"),
        ("1 x 0.5\n" + ROWS, {}, "line 1, column 2: 'x' is not a number"),
        ("2024 01 run four\n" + ROWS, {}, "Start a title with #"),
        ("# Ising form of a QUBO\n" + ROWS, {}, "graph.vartype=binary"),
        ("# made from a QUBO\n" + ROWS, {}, "graph.vartype=binary"),
        ("# type: binary tree\n" + ROWS, {}, "graph.vartype=binary"),
        ("# vartype=SPIN\n# type: QUBO\n" + ROWS, {}, "earlier line"),
        ("0 1 1e308\n1 2 1e308\n", {"vartype": "spin"}, "Lower graph.beta"),
        ("0 1 -1e18\n2 2 0.5\n", {"vartype": "spin"}, "past 1e.10"),
        (ROWS, {"beta": 1e308, "vartype": "spin"}, "Lower graph.beta"),
        ("%%MatrixMarket matrix coordinate real general\n4 4 3\n" + ROWS, {}, "Matrix Market"),
        ("0 1 1\n", {"base": 1}, "line 1, .* from 1"),
        ("# vartype=SPIN\n" + ROWS, {"vartype": "binary"}, "says it is spin"),
        (",source,target\n0,1,2\n1,2,3\n2,3,4\n3,1,4\n", {}, "no weights"),
        ("time,source,target\n0,1,2\n1,2,3\n", {"vartype": "spin"}, "no weights"),
        ("1 2\n2 3\n3 4\n", {}, "no weights"),
        ("3 3\n" + ROWS, {"vartype": "binary"}, "graph.format=biq_mac"),
        ("3 1\n1 2 1\n", {"format": "biq_mac"}, "graph.format=gset"),
        ("0 1 2\n1 0 1\n2 1 0\n", {"vartype": "spin"}, "graph.format=half_matrix"),
        ("0 .5 2\n.5 0 1\n2 1 0\n", {}, "(?s)0 .5 2.*=full_matrix.*=half_matrix.*vartype=spin"),
        ("0 .5 2\n1 0 1\n2 1 0\n", {"format": "half_matrix", "vartype": "spin"}, "not symmetric"),
        ('{"a": 1}', {}, "bqpjson"),
        ("PK\x03\x04\0\0", {}, "bqpjson"),
        ("<html></html>", {}, "bqpjson"),
    ],
)
def test_a_bad_edge_list_is_refused_with_its_cause(save, text, settings, cause):
    with pytest.raises(InputError, match=cause):
        read_mrf(save(text), **settings)


def test_public_uai_files(public_data):
    folder = public_data / "uai"
    for name, log10_z in ("ChestClinic", -0.95746371), ("paskin", 0.30103):
        assert solve(read_mrf(folder / f"{name}.uai")).log_z == pytest.approx(log10_z * np.log(10))
    evidence = parse_evidence((folder / "Pedigree_11.uai.evid").read_text())
    assert len(evidence) == 37
    assert parse_evidence((folder / "Pedigree_11.uai2012.evid").read_text()) == evidence
    with pytest.raises(InputError, match="zero everywhere"):
        read_mrf(folder / "sat-grid-pbl-0010.cnf.uai")


def test_public_ising_files(public_data):
    gset = read_mrf(public_data / "ising" / "G11.txt")
    assert (gset.n, len(gset.edges)) == (800, 1600)
    cold = solve(read_mrf(public_data / "ising" / "chimera128_001.txt", beta=1e6, vartype="spin"))
    assert -cold.log_z / 1e6 == pytest.approx(-210.933333, abs=1e-4)


@pytest.mark.parametrize(
    "text",
    [
        "# vartype=BINARY offset=3\n0 1 0.5\n",
        "# offset=3, vartype=BINARY\n0 1 0.5\n",
        "# vartype=BINARY, length scale: 5\n# offset=3\n0 1 0.5\n",
        "i,j,w\n# offset=3\n0,1,0.5\n",
        "0 1 0.5\r\n# offset=3\r\n",
        "c offset=3\np qubo 0 2 0 1\n0 1 0.5\n",
    ],
)
def test_an_offset_counts_wherever_it_is_declared(save, text):
    assert weights(read_mrf(save(text), vartype="binary")) == pytest.approx(
        np.exp([-3, -3, -3, -3.5])
    )


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ('"i" "j" "w"\n"1" 1 2 0.5\n"2" 2 3 -1\n', None),
        ('"","V1","V2","V3"\n"1",0,0.5,0\n"2",0,0,-1\n"3",0,0,0\n', None),
        (",a,b,c\n0,0,0.5,0\n1,0.5,0,-1\n2,0,-1,0\n", "half_matrix"),
        ("0,1,2\n0.0,0.5,0.0\n0.0,0.0,-1.0\n0.0,0.0,0.0\n", "full_matrix"),
        ("a b {'weight': 0.5}\nb c {'weight': np.int64(-1)}\n", None),
        (",one,other,strength\n0,a,b,0.5\n1,b,c,-1\n2,a,c,0\n", None),
        ("EU,NA,0.5\nNA,OC,-1\n", None),
        ("3 2\r1 2 0.5\r2 3 -1\r", None),
    ],
)
def test_tables_as_r_pandas_and_networkx_save_them(save, text, form):
    expected = weights(read_mrf(save("1 2 0.5\n2 3 -1\n"), vartype="spin"))
    assert weights(read_mrf(save(text), vartype="spin", format=form)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# energy offset: 3\n" + ROWS, "may declare an offset"),
        ("offset,3\n1,2,0.5\n2,3,1\n", "may declare an offset"),
        ("0,1,2\n1,2,0.5\n2,3,1\n3,4,1\n", "pandas's names"),
        ("0,1,2,3\n0.0,1.0,0.0,0.0\n0.0,0.0,1.0,0.0\n0.0,0.0,0.0,1.0\n", "lacks a row"),
        ('"from" "to"\n"1" 5 2\n"2" 4 3\n"3" 6 4\n"4" 1 4\n', "no weights"),
        (",a,b,c\n0,0,1,2\n1,0,0,1\n2,0,0,0\n", "graph.format=edge_list"),
        ("node1,node2,id\n0,1,7\n1,2,8\n", "no weights"),
        ("1 2 0.5\n2 3\n", "line 2, column 3"),
        ("1 2 0.5\n2 3 1\n3 4", "line 3, column 3"),
    ],
)
def test_names_offsets_and_cut_rows_are_never_passed_over(save, text, cause):
    with pytest.raises(InputError, match=cause):
        read_mrf(save(text), vartype="spin")
