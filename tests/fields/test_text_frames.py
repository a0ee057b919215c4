import gzip
import logging

import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.fields.files import FieldFile, read_field

CLEAN = "x,y,u,v\n0.5,0,3,4\n0.5,1.5,0.6,0.8\n2,0,-5,12\n2,1.5,0,2.5\n"
SPEED = [[[5, 13], [1, 2.5]]]


@pytest.fixture
def read(tmp_path):
    def read(text, **settings):
        (tmp_path / "frame.txt").write_bytes(text.encode())
        return read_field(tmp_path / "frame.txt", **settings).values

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.strip().upper(),
        CLEAN.replace("\n", ",checked by hand\n"),
        CLEAN.replace("u,v", "velocity_x,velocity_y"),
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("\n", ",\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ",").replace("\n", "\t\n"),
        "# " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
        '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
        "Run 7, 2024\n12 Hz\n,,,\n" + CLEAN.replace("2,0,", "# a remark\n2,0,"),
        CLEAN.replace("x,y,u,v", "x [mm],y [mm],Vx (m/s),Vy (m/s)"),
        CLEAN.replace("x,y,u,v", 'VARIABLES = "X", "Y", "U", "V"\nZONE I=2, J=2').replace(",", " "),
        ",v,u,y,x\n0,4,3,0,0.5\n1,0.8,0.6,1.5,0.5\n2,2.5,0,1.5,2\n3,12,-5,0,2\n",
    ],
)
def test_ways_to_write_a_frame(read, text):
    np.testing.assert_allclose(read(text), SPEED)


@pytest.mark.parametrize("row", ["", "2,0,,\n", "2,0,NaN,1\n", "2,0,#N/A,-inf\n", "2,0,-999,1\n"])
def test_missing_points(read, row):
    values = read(CLEAN.replace("2,0,-5,12\n", row), fill_value=-999)
    np.testing.assert_allclose(values, [[[5, np.nan], [1, 2.5]]])


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("-5", "-5x", "line 4, column 3: '-5x'"),
        ("-5", "-5 1", "line 4, column 3: '-5 1'"),
        ("-5", "5e", "line 4, column 3: '5e'"),
        ("-5", "-", "line 4, column 3: '-'"),
        ("3,4", "3,four", "line 2, column 4: 'four'"),
        ("0.5,0,", "0.5x,0,", "line 2, column 1: '0.5x'"),
        ("0.5,0,", "#DIV/0!,0,", "line 2, column 1: '#DIV/0!'"),
        ("-5,12", "-5,1,2", "line 4 has more than the 4 cells"),
        ("x,y,u,v\n", "x,y,u,v\n7,9\n", "line 2 has only 2 of 4 cells"),
        ("x,y,u,v\n", "", r"(?s)data\.columns.*0.5,0,3,4"),
        ("2,0,", "2,1.5,", "more than once"),
        ("2,0,", ",0,", "line 4, column 1: an empty cell"),
        ("u,v", "p,T2", r"data\.variables"),
        ("x,y", "a,b", r"data\.coordinates"),
    ],
)
def test_mistakes_are_named(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN.replace(old, new))


def test_the_first_rows_may_be_empty(read):
    text = "x,y,u,v\n" + "".join(
        f"{k // 2},{k % 2},{'3,4' if k > 97 else ','}\n" for k in range(100)
    )
    np.testing.assert_array_equal(read(text), [[[np.nan] * 49 + [5]] * 2])


def flagged(name, flags):
    lines = zip(CLEAN.splitlines(), [name, *flags], strict=True)
    return "".join(f"{line},{flag}\n" for line, flag in lines)


MASKED = [[[5, np.nan], [1, 2.5]]]


@pytest.mark.parametrize(
    "name, flags", [("isValid", "1101"), ("valid", "1101"), ("invalid", "0010"), ("Masked", "0010")]
)
def test_a_flag_whose_name_says_which_is_valid(read, name, flags):
    np.testing.assert_allclose(read(flagged(name, flags)), MASKED)
    np.testing.assert_allclose(read(flagged(name, flags), flags="none"), SPEED)


@pytest.mark.parametrize("name", ["mask", "flags", "CHC", "Status", "Vector type [-]", "valid"])
def test_other_flags_are_asked_about(read, name):
    with pytest.raises(InputError, match=r"holds 0 \(1 times\).*data\.valid_flags"):
        read(flagged(name, "1201"))
    np.testing.assert_allclose(read(flagged(name, "1201"), valid_flags=[1, 2]), MASKED)


def test_flags_by_any_name(read):
    np.testing.assert_allclose(read(flagged("q", "0030"), flags="q", valid_flags=0), MASKED)
    with pytest.raises(InputError, match=r"needs data\.flags"):
        read(flagged("q", "0030"), valid_flags=0)


@pytest.mark.parametrize(
    "header",
    [
        'TITLE="run 1" VARIABLES="X mm", "Y mm", "U m/s", "V m/s", "CHC", DATASETAUXDATA a="1" '
        "ZONE I=2, J=2, F=POINT",
        'TITLE = "B1"\nVARIABLES = "x", "y", "Vx", "Vy", "CHC"\nZONE T="F 0", I=2, J=2, F=POINT',
        'VARIABLES = "x [m]"\n"y [m]"\n"u"\n"v"\n"CHC"\nZONE I=2, J=2, K=1\nDATAPACKING=POINT',
        "variables=x,y,u,v,chc\nzone i=2 j=2",
    ],
)
@pytest.mark.parametrize("separator", [", ", " "])
def test_tecplot(read, header, separator):
    rows = flagged("", [1, 1, -1, 1]).replace(",", separator).splitlines()[1:]
    np.testing.assert_allclose(read("\n".join([header, *rows]), valid_flags=1), MASKED)
    with pytest.raises(InputError, match="4 points, but 3 rows"):
        read("\n".join([header, *rows[:3]]), valid_flags=1)
    with pytest.raises(InputError, match="BLOCK"):
        read("\n".join([header + " F=BLOCK", *rows]), valid_flags=1)


@pytest.mark.parametrize("second_line", ["x y z u v w", "328 x 308 points"])
def test_the_cylinder_wake_format(tmp_path, second_line, caplog):
    x, y = np.meshgrid(np.arange(5.0), np.sinh(np.arange(-2, 2)))
    velocity = np.random.default_rng(0).normal(size=(11, 3, 3, 4, 5))
    for t, planes in enumerate(velocity, 1):
        with (tmp_path / f"wake_Re3900_t={t}.txt").open("w") as file:
            for z, plane in enumerate(planes):
                rows = np.reshape([x, y, 0 * x + z, *plane], (6, -1)).T
                np.savetxt(file, rows, header=f"plane {z}\n{second_line}")
    with pytest.raises(InputError, match=r"3 planes. Set data\.plane"):
        read_field(tmp_path)
    for plane in range(3):
        with caplog.at_level(logging.INFO):
            series = read_field(tmp_path, plane=plane + 1)
        np.testing.assert_allclose(series.values, np.linalg.norm(velocity[:, plane], axis=1), 1e-6)
    np.testing.assert_allclose(series.y, y[:, 0])
    assert "stretched in y" in caplog.text


def test_folders_of_matrices(tmp_path, caplog):
    values = np.random.default_rng(0).random((4, 3, 20))
    paths = [tmp_path / f"p_{t}.txt.gz" for t in ("0.25", "0.5", "2", "10")]
    for path, frame in zip(paths, values, strict=True):
        with gzip.open(path, "wt") as file:
            np.savetxt(file, frame)
    for name in "README.md", "._p_1.txt.gz":
        (tmp_path / name).write_text("not a frame")
    assert FieldFile(tmp_path).input_files() == paths
    with caplog.at_level(logging.INFO):
        np.testing.assert_allclose(read_field(tmp_path).values, values, 1e-6)
    assert "though their numbers are not" in caplog.text
    for name in "q1.txt", "q2.txt":
        (tmp_path / name).write_text(CLEAN)
    with pytest.raises(InputError, match=r"data\.pattern"):
        read_field(tmp_path)
    assert FieldFile(tmp_path, "p_*", every=2).input_files() == paths[::2]


def test_points_may_come_and_go(tmp_path):
    (tmp_path / "1.csv").write_text(CLEAN.replace("2,0,-5,12\n", ""))
    (tmp_path / "2.csv").write_text(CLEAN)
    np.testing.assert_allclose(read_field(tmp_path).values, [[[5, np.nan], [1, 2.5]], *SPEED])


def test_large_files_with_windows_line_ends(tmp_path):
    y, x = np.mgrid[:200, :150]
    for t in 1, 2:
        rows = np.reshape([x, y, t * x - y], (3, -1)).T
        np.savetxt(tmp_path / f"{t}.txt", rows, newline="\r\n", header="x y p")
    np.testing.assert_array_equal(read_field(tmp_path).values, [x - y, 2 * x - y])


def test_frames_must_share_a_grid(tmp_path):
    (tmp_path / "1.csv").write_text(CLEAN)
    (tmp_path / "2.csv").write_text(CLEAN.replace("1.5", "1.6"))
    with pytest.raises(InputError, match=r"2\.csv: the point \(0.5, 1.6\) is off"):
        read_field(tmp_path)


def test_the_jet(public_data):
    frames = read_field(public_data / "fields" / "jet_frames").values
    speed = read_field(public_data / "fields" / "jet_speed.npy").values
    np.testing.assert_array_equal(frames, speed[:12])


def test_a_small_signal_on_a_high_level_needs_an_offset(read):
    text = "x,y,p\n0,0,101325.01\n1,0,101324.99\n0,1,101325.02\n1,1,101324.98\n"
    with pytest.raises(InputError, match=r"data\.offset=101325 "):
        read(text)
    np.testing.assert_allclose(read(text, offset=101325), [[[0.01, -0.01], [0.02, -0.02]]], 1e-6)


def test_an_empty_frame_keeps_its_place(tmp_path):
    (tmp_path / "1.csv").write_text("x,y,u,v\n0.5,0,,\n0.5,1.5,,\n2,0,NaN,NaN\n2,1.5,,\n")
    (tmp_path / "2.csv").write_text(CLEAN)
    np.testing.assert_allclose(read_field(tmp_path).values, [np.full((2, 2), np.nan), *SPEED])


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("row", ["2,1.5,0", "2,1.5"])
def test_a_row_that_was_cut_off_is_refused(read, separator, row):
    with pytest.raises(InputError, match=r"line 5 has only \d of 4 cells"):
        read(CLEAN.replace("2,1.5,0,2.5\n", row).replace(",", separator))
