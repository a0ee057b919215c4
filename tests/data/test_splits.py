import numpy as np
import pytest

from bornbench.data import BitsFile, read_bits
from bornbench.data.splits import split_shots
from bornbench.errors import InputError


@pytest.fixture
def files(tmp_path):
    rng, sizes = np.random.default_rng(0), {"path": 200, "validation_path": 30, "test_path": 50}
    for key, rows in sizes.items():
        np.save(tmp_path / key, rng.integers(0, 2, (rows, 9)))
    return {key: tmp_path / f"{key}.npy" for key in sizes}


@pytest.mark.parametrize("test_seed", [None, 0])
@pytest.mark.parametrize(
    ("left_out", "totals"),
    [("", [200, 30, 50]), ("test_path", [160, 30, 40]), ("validation_path", [180, 20, 50])],
)
def test_published_parts_are_taken_as_they_are(files, left_out, totals, test_seed):
    files.pop(left_out, None)
    parts = split_shots(BitsFile(**files), (0.1, 0.2), 0, test_seed, None, [])
    assert [part.total for part in parts] == totals
    for key, part in zip(("validation_path", "test_path"), parts[1:], strict=True):
        if key in files:
            np.testing.assert_array_equal(part.histogram(), read_bits(files[key]).histogram())


@pytest.mark.parametrize("twin", ["path", "test_path"])
def test_a_validation_file_that_is_another_part_is_refused_before_any_job(files, twin):
    source = BitsFile(**files | {"validation_path": files[twin]})
    with pytest.raises(InputError, match="is not held out"):
        [check() for check in source.input_checks()]
