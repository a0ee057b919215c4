import pytest

from bornbench.errors import InputError
from bornbench.fields.frame_order import evenly_numbered, frame_files


def files(folder, names):
    for name in names:
        (folder / name).touch()
    return [folder / name for name in names]


@pytest.mark.parametrize(
    "style, times",
    [
        ("run1.%d.dat", range(1, 13)),
        ("run1.%d.dat.bz2", range(5, 30, 5)),
        ("Re3900.%d", range(1, 13)),
        ("frame-%d.dat", range(1, 13)),
        ("t=%.2e.dat", range(2, 18, 2)),
        ("t=%d.dat", range(-7, 0)),
        ("t_%d_Re3900.dat", range(-1, 6)),
        ("t=%g.dat", [5e-5 * k for k in range(1, 8)]),
        ("t=%s.dat", [k / 4 for k in range(1, 9)]),
        ("t=%s.dat", [k / 4 for k in range(-5, 5)]),
        ("t=%s.dat", ["0p25", "0p5", "0p75"]),
        ("t=%s.dat", [".25", ".5", ".75", "1"]),
    ],
)
def test_frames_come_in_the_order_of_time(tmp_path, style, times):
    paths = files(tmp_path, [style % time for time in times])
    assert frame_files(tmp_path, None) == paths
    assert evenly_numbered(paths)


@pytest.mark.parametrize(
    "names, message",
    [
        (["a1.2", "a1.3", "a1.15"], r"a1\.15 comes before a1\.2.*Pad"),
        (["a1.5", "a1.25"], "Pad"),
        (["t-1", "t0", "t1"], r"t-\*, t\*.*data\.pattern"),
        (["f1.dat", "f2.dat", "f3.txt"], r"data\.pattern"),
        (["f1", "f01", "f2"], "f01 and f1 have the same number"),
        (["f1", "f1.gz"], "the same number"),
        (["README.bz2"], "no numbered frames"),
    ],
)
def test_doubt_is_refused(tmp_path, names, message):
    files(tmp_path, names)
    with pytest.raises(InputError, match=message):
        frame_files(tmp_path, None)
