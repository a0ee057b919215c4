import socket
import tracemalloc
from pathlib import Path

import netCDF4
import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.fields.files import read_field

FORMATS = (
    "NETCDF3_CLASSIC",
    "NETCDF3_64BIT_OFFSET",
    "NETCDF3_64BIT_DATA",
    "NETCDF4_CLASSIC",
    "NETCDF4",
)


def write(path, raw, form="NETCDF3_CLASSIC", fill=None, records=False, **attributes):
    with netCDF4.Dataset(path, "w", format=form) as file:
        for name, size in zip(("time", "y", "x"), raw.shape, strict=True):
            file.createDimension(name, None if records and name == "time" else size)
        variable = file.createVariable("p", raw.dtype, ("time", "y", "x"), fill_value=fill)
        variable[:] = raw
        variable.setncatts(attributes)
    return path


@pytest.mark.parametrize("seed", range(100))
def test_random_packing_and_masks(tmp_path, seed):
    rng = np.random.default_rng(seed)
    dtype = np.dtype(rng.choice(["i1", "i2", "i4", "f4", "f8"]))
    unsigned = dtype.str[1:] in ("i1", "i2") and rng.random() < 0.5
    meant = np.dtype(f"u{dtype.itemsize}") if unsigned else dtype
    top = np.iinfo(meant).max - 10 if unsigned else 100
    levels = rng.integers(top - 80, top, rng.integers(2, 7, 3)).astype(meant)
    attributes, fill = {"_Unsigned": "true"} if unsigned else {}, None
    attributes["history"] = "x" * int(rng.choice([1, 500, 9000]))

    def stored(value):
        return np.array(value, meant).view(dtype)

    masked = rng.random(levels.shape) < 0.3
    masked[0, 0, 0] = False
    ways = ["fill", "missing", "range", "bounds"] + (
        [] if unsigned or dtype == "i1" else ["default"]
    )
    way = rng.choice(ways)
    marks = [top - 90, top + 5]
    if way == "fill":
        marks, fill = marks[:1], stored(marks[0])
    elif way == "missing":
        attributes["missing_value"] = stored(marks)
    elif way == "range":
        attributes["valid_range"] = stored([top - 80, top])
    elif way == "bounds":
        attributes |= {"valid_min": stored(top - 80), "valid_max": stored(top)}
    else:
        marks = [netCDF4.default_fillvals[dtype.str[1:]]]
    levels[masked] = rng.choice(marks, masked.sum())
    for key in "scale_factor", "add_offset":
        if rng.random() < 0.6:
            attributes[key] = rng.choice([np.float32, np.float64])(rng.uniform(0.01, 3))
    form, records = rng.choice(FORMATS), rng.random() < 0.5
    path = write(tmp_path / "a.nc", levels.view(dtype), str(form), fill, records, **attributes)
    expected = levels.astype(float) * attributes.get("scale_factor", 1)
    expected = np.where(masked, np.nan, expected + attributes.get("add_offset", 0))
    np.testing.assert_allclose(read_field(path).values, expected, 1e-6)


def test_attributes_of_another_type_still_mask(tmp_path):
    raw = np.array([[[-999.9, 1], [2, 7.2]]], "f4")
    path = write(tmp_path / "a.nc", raw, missing_value=-999.9, valid_max=7.1)
    np.testing.assert_array_equal(read_field(path).values, [[[np.nan, 1], [2, np.nan]]])


@pytest.mark.parametrize(
    "mask", [{"valid_range": np.int16([0, 250])}, {"missing_value": np.int16(255)}]
)
def test_unsigned_bytes_with_attributes_of_a_wider_type(tmp_path, mask):
    raw = np.array([[[255, 1], [2, 200]]], "u1").view("i1")
    path = write(tmp_path / "a.nc", raw, _Unsigned="true", scale_factor=0.5, **mask)
    np.testing.assert_array_equal(read_field(path).values, [[[np.nan, 0.5], [1, 100]]])


def test_a_range_that_may_be_unpacked_is_refused(tmp_path):
    raw = np.arange(8, dtype="i2").reshape(2, 2, 2)
    path = write(tmp_path / "a.nc", raw, scale_factor=0.5, valid_range=np.float32([0, 4]))
    with pytest.raises(InputError, match="packed or unpacked"):
        read_field(path)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("records", [False, True])
@pytest.mark.parametrize("side", [2, 20])
def test_a_cut_file_is_refused(tmp_path, form, records, side):
    raw = np.ones((3, side, side), "f4")
    path = write(tmp_path / "a.nc", raw, form, records=records, history="x" * 500)
    np.testing.assert_array_equal(read_field(path).values, raw)
    whole = path.read_bytes()
    for size in 20, len(whole) // 2, len(whole) - 8:
        path.write_bytes(whole[:size])
        with pytest.raises(InputError):
            read_field(path)


def test_size_is_refused_before_allocating(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        for name in "time", "y", "x":
            file.createDimension(name, 10**4)
        file.createGroup("run").createVariable("p", "f4", ("time", "y", "x"), zlib=True)
    tracemalloc.start()
    with pytest.raises(InputError, match="over the limit"):
        read_field(tmp_path / "a.nc")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


@pytest.mark.parametrize("ending", ["", "#mode=bytes"])
def test_a_url_is_not_opened(tmp_path, monkeypatch, ending):
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.nc{ending}"
        with pytest.raises(InputError, match="no file or folder"):
            read_field(url)
        Path(url).parent.mkdir(parents=True)
        write(tmp_path / "a.nc", np.ones((2, 3, 4))).rename(url)
        np.testing.assert_array_equal(read_field(url).values, np.ones((2, 3, 4)))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
