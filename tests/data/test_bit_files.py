import bz2
import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import pytest

from bornbench.data.files import BitsFile, read_bits
from bornbench.errors import InputError
from bornbench.formats import containers

ROWS = [[0, 1, 1, 0], [1, 0, 0, 0], [1, 1, 0, 1], [0, 0, 0, 1], [1, 1, 1, 0]]
COUNTS = [2718, 10, 1, 35, 101]
ONES = [1] * 5


def lines(template, separator=",", spelling="01"):
    return "".join(
        template.format(b=separator.join(spelling[bit] for bit in row), c=count, i=i)
        for i, (row, count) in enumerate(zip(ROWS, COUNTS, strict=True))
    )


PLAIN = lines("{b}\n")
SPINS = "-1", "1"


@pytest.fixture
def read(tmp_path):
    def read(content, name="bits.csv", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        bits = read_bits(tmp_path / name, **settings)
        return bits.rows.tolist(), bits.counts.tolist()

    return read


def saved(save, *arrays, **named):
    stream = io.BytesIO()
    save(stream, *arrays, **named)
    return stream.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.rstrip(),
        "\ufeff" + lines("{b},\r\n\r\n,,,,\r\n"),
        lines("{b}\r", "\t"),
        lines("  {b} \n", "  ", ("-1", "+1")),
        lines("{b}\n", ";", ("0,0", "1,0")),
        lines("{b}\n", ", ", ('"0.0"', '"1.0"')),
        lines("{b}\n", ",", ("False", "TRUE")),
        lines("{b}\n", ",", ("\N{MINUS SIGN}1", "1")),
        lines("{b}\n", ""),
        "bitstring\n" + lines('"{b}"\n', ""),
        "a,b,x,y\n" + PLAIN,
        "0,1,2,3\n" + PLAIN,
        "0,4,12,13\n" + PLAIN,
        ",0,1,2,3\n" + lines("{i},{b}\n"),
        '"V1" "V2" "V3" "V4"\n' + lines('"{i}" {b}\n', " "),
        lines("{i},{b}\n"),
        "name,a,b,c,d\n" + lines('"cat, no. {i}",{b}\n'),
        "Run 1\n\n# a comment\na,b,c,d\n" + PLAIN + "# the end\n",
        "Shots,,,\nSaved on Monday,,,\n" + PLAIN,
        "a,b,c,d,Label\n" + lines("{b},7\n"),
        "# a b c d label\n" + lines("{b} 7\n", " "),
        saved(np.savetxt, ROWS),
        "0\n" + lines("{b}\n", ""),
        json.dumps(ROWS),
        json.dumps(np.array(ROWS, bool).tolist(), indent=1),
        saved(np.save, np.asfortranarray(ROWS, ">f4")),
        saved(np.save, np.array(ROWS, bool)),
        saved(np.save, lines("{b} ", "").split()),
        saved(np.savez_compressed, x=ROWS, y=range(5)),
        json.dumps([key[::-1] for key in lines("{b} ", "").split()]),
    ],
    ids=lambda text: repr(text[:25]),
)
def test_forms_without_counts(read, text):
    assert read(text) == (ROWS, ONES)


@pytest.mark.parametrize(
    "text",
    [
        lines("{b} {c}\n", ""),
        lines("{b}: {c}\n", ""),
        "count\tbits\n" + lines("{c}\t{b}\n", ""),
        "Bitstring;Count;Probability\n" + lines("{b};{c};0,2\n", ""),
        "state,count\n" + lines("{b},{c}\n", " "),
        ",0,1,2,3,chain_break_fraction,energy,num_occurrences\n" + lines("{i},{b},0.0,-1.5,{c}\n"),
        repr({"".join(map(str, row[::-1])): n for row, n in zip(ROWS, COUNTS, strict=True)}),
        saved(np.savez, samples=ROWS, counts=COUNTS),
        saved(np.savez, samples=ROWS, counts=np.c_[COUNTS]),
        saved(np.savez, bitstrings=lines("{b} ", "").split(), counts=COUNTS),
        *(
            f"{header}\n" + lines("{b},{c}\n", "")
            for header in (",0", "0,1", "bitstring,n", "outcome,hits")
        ),
    ],
    ids=lambda text: repr(text[:25]),
)
def test_forms_with_counts(read, text):
    assert read(text) == (ROWS, COUNTS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1\n1,0\n1,2\n", "line 3, column 2: '2'"),
        ("1,1\n1,0\n2,1\n", "line 3, column 1: '2'.*count_column=1"),
        ("0,x,1\n1,0,1\n0,0,1\n", "line 1, column 2: 'x'"),
        ("NA,NA,NA\n1,0,1\n0,0,1\n", "line 1, column 1: an empty"),
        ("0,1,2,1\n" + PLAIN, "line 1, column 3: '2'"),
        ("a,b\n\n0,1\r\n0.5,1\n", r"line 4, column 1 \('a'\): '0.5'"),
        ("0,1,1\n1,,0\n", "line 2, column 2: an empty cell"),
        (PLAIN + "#N/A,0,1,1\n", "line 6, column 1"),
        ("-1,1,-1\n1,0,-1\n", "line 2, column 2: '0' is not -1 or 1"),
        (PLAIN + "0,1\n", "line 6, column 3: an empty"),
        ("0,1\n" + PLAIN, "'0,1' does not have the 4 cells"),
        ("01x1\n0101\n0111\n", "row 1: '01x1' is not made"),
        ("0101\n0121\n0111\n", "row 2: '0121' is not made"),
        ("0101\n101\n0111\n", "row 2.*leading zeros"),
        ("01 10\n10 11\n", "count_column=2"),
        ("0,1,1,3\n1,0,1,1\n1,1,0,2\n", "count_column=4.*data.label_columns=4"),
        ("0,1,50\n0,1,7\n1,1,1\n", "count_column=3"),
        (lines("{b},yes\n"), "line 1, column 5"),
        ("a,b,c,d,age\n" + lines("{b},{c}\n"), "label_columns=5"),
        ("x0,x1,x2,y\n" + PLAIN, "label_columns=4"),
        ('s,count\n01,"1,000"\n', "not a count"),
        ("s,frequency\n01,0.5\n10,0.5\n", "data.shots"),
        ("".join(f"1,{','.join(f'{i:05b}')}\n" for i in range(32)), "count_column=none"),
        (":", "no rows"),
        ("a,target,b,c\n" + PLAIN, "'target'.*label_columns=2"),
        (",a,b\n0,1,1\n0,0,1\n0,1,0\n", "label_columns=1"),
        ("0,M,1\n1,F,1\n0,M,0\n", "line 1, column 2: 'M'"),
        ("0,?,1\n1,?,1\n0,?,0\n", r"line 1, column 2: '\?'"),
        ("0 01011\n1 00110\n", "a variable, set data.label_columns=none"),
        ("a,b,c,d,shots\n" + lines("{b},{i}\n"), "count_column=5"),
        ('{"":5}', "empty"),
        ("011;1.000\n010;25\n", "not a count"),
        ("011 4\n011 7\n010 2\n", "count_column=2"),
        ('{"0x3": 5}', "data.width"),
        ('{"5": 2, "12": 1}', "data.width"),
        ('{"model": {"layers": 3}}', "unknown kind.*SamplerV2"),
        (b"\x89HDF\r\n\x1a\n\0\0", "unknown kind.*SamplerV2"),
        ("[[0, 1], [1, 2], [0, 0]]", "line 2, column 2: '2'"),
        ("[[0, 1], 1]", "is not a bit"),
        (saved(np.savez, x=ROWS, shots=range(5)), "count_column=shots"),
        (saved(np.savez, x=ROWS, count_of_ones=np.sum(ROWS, 1)), "count_column=count_of_ones"),
        (saved(np.savez, x=ROWS, counts=COUNTS[1:]), "as many counts"),
        (saved(np.save, [[0.0]]).replace(b"<f8", b",f8"), "damaged"),
        ("\n# nothing\n", "no rows"),
        ("a,b\n", "no rows"),
        (PLAIN.encode("utf-16"), "UTF-8"),
        ('{"01": 0.5}', "neither counts"),
        ('{"01": 1, "01": 2}', "twice"),
        ('{"01": 1, "1": 2}', "leading zeros"),
        ('{"01": 1, "12": 2}', "row 2: '12'"),
        ('[{"01": 1}, {"01": 2}]', "2 results"),
        ("[" * 100_000, "cannot be read|damaged"),
        (saved(np.save, [[0, 1], [1, 7], [0, 0]]), "row 2, column 2: '7'"),
        (saved(np.save, np.array([{}])), "unpickled"),
        (saved(np.save, np.zeros((2, 2, 2))), "reshaped"),
        (saved(np.save, ROWS).replace(b"(5, 4), }        ", b"(999999999, 4), }"), "length"),
        (saved(np.savez, train=ROWS, test=ROWS), "data.member"),
        (saved(np.savez, x=ROWS, w=COUNTS), "count_column=w"),
        (saved(np.savez, x=ROWS)[:-30], "cannot be read"),
    ],
    ids=lambda value: repr(value[:25]),
)
def test_what_is_wrong_or_unclear_is_refused(read, text, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        read(text)


@pytest.mark.parametrize(
    ("content", "column"),
    [
        (lines("{c},{b}\n", ",", SPINS), 1),
        (lines("{b} {c}\n", " "), 5),
        (lines("{c}\t{b}\n", ""), 1),
        ("a,b,c,d,shots\n" + lines("{b},{c}\n"), 5),
        (saved(np.savetxt, np.c_[COUNTS, ROWS]), 1),
        (saved(np.save, np.c_[ROWS, COUNTS]), 5),
    ],
    ids=range(6),
)
def test_whether_a_column_is_counts_is_asked_with_the_first_rows(read, content, column):
    with pytest.raises(InputError, match=rf"(?s)starts:\n.*718.*data\.count_column={column}\."):
        read(content)
    assert read(content, count_column=column) == (ROWS, COUNTS)
    assert read(content, label_columns=column) == (ROWS, ONES)


@pytest.mark.parametrize(
    ("name", "key"),
    [("count", "count_column"), ("class", "label_columns"), ("energy", "label_columns")],
)
def test_a_name_does_not_take_a_bit_away(read, name, key):
    with pytest.raises(InputError, match=f"a variable, set data.{key}=none"):
        read(f"a,b,{name},d\n" + PLAIN)
    assert read(f"a,b,{name},d\n" + PLAIN, **{key: "none"}) == (ROWS, ONES)


@pytest.mark.parametrize("shots", [1000, 8192])
@pytest.mark.parametrize(("n", "flips"), [(5, 0.5), (10, 0.5), (16, 0.5), (8, 0.03), (30, 0.03)])
def test_ordinary_counts_need_no_key(read, n, flips, shots):
    rng = np.random.default_rng(0)
    noisy_ghz = rng.integers(0, 2, (shots, 1)) ^ (rng.random((shots, n)) < flips)
    rows, counts = np.unique(noisy_ghz, axis=0, return_counts=True)
    text = "".join("".join(map(str, row)) + " {}\n" for row in rows)
    assert read(text.format(*counts)) == (rows.tolist(), counts.tolist())


def test_keys_settle_the_roles(read):
    text = "age,a,b,c,d,w\n" + lines("{c},{b},{c}\n")
    assert read(text, count_column="W", label_columns=1) == (ROWS, COUNTS)
    assert read(text, label_columns=["age", -1]) == (ROWS, ONES)
    assert read("a,b,c,target\n" + PLAIN, label_columns="none") == (ROWS, ONES)
    assert read("q,q,q,q\n" + PLAIN, header=True) == (ROWS, ONES)
    assert read("01 10\n10 11\n", count_column="none")[0] == [[0, 1, 1, 0], [1, 0, 1, 1]]
    assert read("0 011 7\n1 010 2\n", label_columns="none", count_column=3) == (
        [[0, 0, 1, 1], [1, 0, 1, 0]],
        [7, 2],
    )
    assert read("0 1 01\n1 0 11\n", label_columns="none")[0] == [[0, 1, 0, 1], [1, 0, 1, 1]]
    assert read("011\n", bit_order="right")[0] == [[1, 1, 0]]
    assert read('{"0x1": 2}', width=3) == ([[1, 0, 0]], [2])
    assert read(saved(np.savez, a=[[1]], b=ROWS), member="b") == (ROWS, ONES)


@pytest.mark.parametrize("separator", [",", " ", "\t", ";"])
def test_a_stray_value_anywhere_is_found(read, separator):
    rng = np.random.default_rng(0)
    for _ in range(30):
        cells = rng.integers(0, 2, (rng.integers(4, 9), rng.integers(4, 7))).astype("U3")
        assert read("\n".join(map(separator.join, cells)))[0] == cells.astype(int).tolist()
        row, column = rng.integers(cells.shape)
        cells[row, column] = rng.choice(["2", "10", "x", "0.5", "NaN", "37"])
        with pytest.raises(InputError, match=f"line {row + 1}, column {column + 1}:"):
            read("\n".join(map(separator.join, cells)))


def test_qiskit_results_keep_qubit_i_in_column_i(read):
    from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
    from qiskit_aer import AerSimulator

    circuit = QuantumCircuit(QuantumRegister(5), ClassicalRegister(2), ClassicalRegister(3))
    circuit.x([0, 2])
    circuit.measure(range(5), range(5))
    result = AerSimulator().run(circuit, shots=7).result()
    for document in result.get_counts(), result.to_dict():
        assert read(json.dumps(document, default=str)) == ([[1, 0, 1, 0, 0]], [7])


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_files_are_read_up_to_the_limit(read, suffix, monkeypatch):
    def zipped(content):
        with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("bits.csv", content)
            archive.writestr("__MACOSX/._bits.csv", "")
        return stream.getvalue()

    pack = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zip": zipped}[suffix]
    monkeypatch.setattr(containers, "MAX_BYTES", 1000)
    monkeypatch.setattr(containers, "_TRUSTED_BYTES", 25)
    assert read(pack(PLAIN.encode()), f"bits.{suffix}") == (ROWS, ONES)
    with pytest.raises(InputError, match="over the limit"):
        read(pack(100 * PLAIN.encode()), f"bits.{suffix}")
    with pytest.raises(InputError, match="cannot be read"):
        read(pack(PLAIN.encode())[:-9], f"bits.{suffix}")


def test_the_note_says_what_was_decided(read, caplog):
    caplog.set_level("INFO", "bornbench")
    read("id,a,b,c,d,count\n" + lines("{i},{b},{c}\n", ",", SPINS))
    assert caplog.messages == [
        "Read bits.csv as 5 rows of 4 bits (2,865 shots), with column 6 ('count') as counts; "
        "column 1 ('id') left out; -1 as 0 and +1 as 1."
    ]


def test_a_held_out_file_must_match(tmp_path):
    train, test = tmp_path / "train.csv", tmp_path / "test.csv"
    train.write_text("a,b\n0,1\n")
    test.write_text("A,B\n1,1\n")
    source = BitsFile(train, test)
    assert source.input_files() == [train, test]
    assert source.load_test().rows.tolist() == [[1, 1]]
    assert BitsFile(train).load_test() is None
    for text, message in (
        ("B,A\n1,0\n", "order"),
        ("c,d\n1,0\n", "same names"),
        ("1,1,0\n", "3 bits"),
        ("a,b\n0,1\n", "not held out"),
        ('["10"]', "data.bit_order"),
    ):
        test.write_text(text)
        with pytest.raises(InputError, match=message):
            source.load_test()
    assert BitsFile(train, test, bit_order="left").load_test().rows.tolist() == [[1, 0]]
    with pytest.raises(InputError, match="not held out"):
        BitsFile(train, train).load_test()


def test_public_files(public_data):
    folder = public_data / "bits"
    for path in *folder.glob("*.csv"), *folder.glob("*.data"):
        assert np.array_equal(read_bits(path).rows, np.loadtxt(path, np.int8, delimiter=","))
    mnist = folder / "mnist_rand1k_28_thr50_z.npy"
    assert (read_bits(mnist).rows == np.load(mnist)).all()
    bits = read_bits(folder / "dwave_samples.zip", count_column=1)
    with zipfile.ZipFile(folder / "dwave_samples.zip") as archive:
        table = np.loadtxt(archive.open("dwave_samples.csv"), np.int16, delimiter=",")
    assert (bits.rows == (table[:, 1:] > 0)).all() and (bits.counts == table[:, 0]).all()


@pytest.mark.parametrize("text", ["bitstring,count\n1,7\n10,9\n11,2\n", '{"1":7,"10":9,"11":2}'])
def test_bitstrings_that_lost_their_zeros_are_not_taken_for_numbers(tmp_path, text):
    (tmp_path / "shots").write_text(text)
    with pytest.raises(InputError, match="lost their leading zeros"):
        read_bits(tmp_path / "shots", width=4)
