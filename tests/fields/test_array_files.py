import logging
import tracemalloc

import h5py
import netCDF4
import numpy as np
import pytest
from scipy.io import savemat

from bornbench.errors import InputError
from bornbench.fields import arrays
from bornbench.fields.files import read_field

U, V = np.random.default_rng(0).normal(size=(2, 7, 5, 6))
SPEED = np.hypot(U, V)
X, Y = np.arange(6.0), np.arange(5.0) ** 2


def hdf5(path, content):
    with h5py.File(path, "w") as file:
        file.update({f"run/{name}": array for name, array in content.items()})


def matlab_73(path, content):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in content.items():
            file[name] = np.atleast_2d(array).T
            file[name].attrs["MATLAB_class"] = np.bytes_("double")


def npz(path, content):
    with path.open("wb") as stream:
        np.savez_compressed(stream, **content)


def netcdf(path, kind, variables):
    """`variables` maps a name to its dimensions, values and attributes."""
    sizes = {d: n for ds, a, _ in variables.values() for d, n in zip(ds, a.shape, strict=True)}
    with netCDF4.Dataset(path, "w", format="NETCDF4" if kind == 4 else "NETCDF3_CLASSIC") as file:
        for name, size in sizes.items():
            file.createDimension(name, size)
        for name, (dimensions, array, attributes) in variables.items():
            fill = attributes.get("_FillValue")
            variable = file.createVariable(name, array.dtype, dimensions, fill_value=fill)
            variable[:] = array
            variable.setncatts({key: v for key, v in attributes.items() if key != "_FillValue"})


def check(series, expected):
    np.testing.assert_allclose(series.values, expected, 1e-6)


@pytest.fixture(params=[npz, savemat, matlab_73, hdf5])
def saved(request, tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "_SLAB_VALUES", 70)

    def save(**content):
        request.param(tmp_path / "flow.data", content)
        return tmp_path / "flow.data"

    return save


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (2, 1, 0)])
@pytest.mark.parametrize("mesh", [False, True])
def test_coordinates_settle_the_axes(saved, order, mesh):
    x, y = np.meshgrid(X, Y) if mesh else (X, Y)
    series = read_field(saved(U=U.transpose(order), V=V.transpose(order), p=U, x=x, y=y))
    check(series, SPEED)
    assert (series.x.tolist(), series.y.tolist()) == (X.tolist(), Y.tolist())


def test_keys_choose_variable_plane_and_frames(saved):
    path = saved(a=np.stack([U, V], -1).T, b=U)
    with pytest.raises(InputError, match=r"data\.variables"):
        read_field(path)
    with pytest.raises(InputError, match=r"2 planes. Set data\.plane"):
        read_field(path, variables="a", axes="zxyt")
    check(read_field(path, variables="a", axes="zxyt", plane=2, every=2, frames=3), V[:6:2].copy())
    check(read_field(path, variables="a", axes="cxyt"), SPEED)


def test_a_falling_coordinate_is_turned(saved):
    check(read_field(saved(w=U[:, ::-1], x=X, y=Y[::-1])), U)


def test_a_cut_file_is_refused(saved):
    path = saved(w=U, x=X, y=Y)
    whole = path.read_bytes()
    for size in 10, 140, len(whole) // 2:
        path.write_bytes(whole[:size])
        with pytest.raises(InputError):
            read_field(path, axes="tyx")


@pytest.mark.parametrize("kind", [3, 4])
def test_netcdf_dimensions_packing_and_fill(tmp_path, kind):
    packed = np.rint(100 * U).astype("i2")
    packed[2, 1, 3] = -32767
    attributes = {"scale_factor": 0.5, "add_offset": 3.0, "_FillValue": np.int16(-32767)}
    variables = {
        "sst": (("lon", "depth", "lat", "time"), packed.T[:, None], attributes),
        "lat": (("lat",), Y, {}),
    }
    netcdf(tmp_path / "a.nc", kind, variables)
    series = read_field(tmp_path / "a.nc")
    check(series, np.where(packed == -32767, np.nan, packed / 2 + 3))
    assert series.y.tolist() == Y.tolist()


@pytest.mark.parametrize("array", [SPEED, SPEED[:, None]])
def test_npy_has_time_first(tmp_path, array):
    np.save(tmp_path / "a.npy", np.asfortranarray(array, ">f8"))
    check(read_field(tmp_path / "a.npy"), SPEED)


@pytest.mark.parametrize("axes", ["tcyx", "tyxc"])
def test_a_fourth_axis_may_be_planes_or_components(tmp_path, axes):
    np.save(tmp_path / "a.npy", np.stack([U, V], axes.index("c")))
    with pytest.raises(InputError, match=r"data\.axes=tyxc"):
        read_field(tmp_path / "a.npy")
    check(read_field(tmp_path / "a.npy", axes=axes), SPEED)


@pytest.mark.parametrize("form", ["velocity_{}", "Velocity{}", "{}-velocity", "vel_{}", "U{}"])
def test_components_by_name(saved, form):
    parts = {form.format("x"): U, form.format("y"): V, "vorticity_x": U, "vorticity_y": U}
    check(read_field(saved(**parts, x=X, y=Y)), SPEED)


@pytest.mark.parametrize("size", [512, 1024, 2**16])
def test_hdf5_with_a_user_block(tmp_path, size):
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=size) as file:
        file["p"], file["packed"] = U, np.arange(U.size, dtype="i2").reshape(U.shape)
        file["packed"].attrs.update(scale_factor=0.5, valid_min=np.int16(1))
    with (tmp_path / "a.h5").open("r+b") as stream:
        stream.write(b"Run 7\n1 2 3\n")
    check(read_field(tmp_path / "a.h5", variables="p"), U)
    halves = np.r_[np.nan, 1 : U.size].reshape(U.shape) / 2
    check(read_field(tmp_path / "a.h5", variables="packed", axes="tyx"), halves)


@pytest.mark.parametrize(
    "content", [b"\x89PNG\r\n\x1a\n\0\0", b"\xff\xd8\xff" * 9, b'{"u": 1}', b""]
)
def test_an_unknown_kind_is_told_the_formats(tmp_path, content):
    (tmp_path / "a.dat").write_bytes(content)
    with pytest.raises(InputError, match=r"\.npy, \.npz, \.mat.*HDF5, netCDF"):
        read_field(tmp_path / "a.dat")


def test_doubt_about_time_is_refused(tmp_path):
    savemat(tmp_path / "a.mat", {"w": U})
    np.save(tmp_path / "square.npy", U.T[:5])
    mean_flow = 5 * np.add.outer(np.arange(20), np.arange(30))
    np.save(tmp_path / "last.npy", mean_flow[..., None] + np.random.default_rng(0).random(40))
    for name in "a.mat", "square.npy", "last.npy":
        with pytest.raises(InputError, match=r"which axis is time.*data\.axes"):
            read_field(tmp_path / name)


def test_masks_and_spikes_are_reported(tmp_path, caplog):
    values = SPEED.copy()
    values[:, 0, :2], values[1, 2, 2], values[2, 3, 3] = -999, 9.96921e36, 500
    np.save(tmp_path / "a.npy", values)
    with caplog.at_level(logging.INFO):
        read_field(tmp_path / "a.npy")
        series = read_field(tmp_path / "a.npy", fill_value=-999)
    assert "2 cells are -999 in every frame" in caplog.messages[0]
    assert np.isnan(series.values).sum() == 15
    assert "15 values (7.14%) are masked" in caplog.messages[1]
    assert "spurious" in caplog.messages[1]


def test_objects_are_not_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", U.astype(object))
    np.savez(tmp_path / "a.npz", u=U.astype(object))
    for name in "a.npy", "a.npz":
        with pytest.raises(InputError, match="nothing is unpickled"):
            read_field(tmp_path / name)


@pytest.mark.parametrize("way", ["link", "virtual", "storage"])
@pytest.mark.parametrize("kind", ["HDF5", "netCDF"])
def test_hdf5_reads_no_other_file(tmp_path, way, kind, monkeypatch):
    if kind == "netCDF":
        netCDF4.Dataset(tmp_path / "a.h5", "w").close()
    monkeypatch.delattr(netCDF4, "Dataset")  # it would follow the link
    hdf5(other := tmp_path / "other.h5", {"u": U})
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["v"] = V
        if way == "link":
            file["u"] = h5py.ExternalLink(str(other), "run/u")
        elif way == "virtual":
            layout = h5py.VirtualLayout(U.shape, float)
            layout[:] = h5py.VirtualSource(str(other), "run/u", U.shape)
            file.create_virtual_dataset("u", layout)
        else:
            file.create_dataset("u", U.shape, "u1", external=[(str(other), 0, U.size)])
    with pytest.raises(InputError, match="u is a link or lies in other files"):
        read_field(tmp_path / "a.h5")


def test_a_loop_of_groups_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.delattr(netCDF4, "Dataset")  # it would never return
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["p"], file["loop"] = U, file["/"]
        file["p"].attrs["scale_factor"] = 2.0
    with pytest.raises(InputError, match="loop is a link"):
        read_field(tmp_path / "a.h5")


def test_size_is_refused_before_allocating(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("w", (10**6, 1000, 1000), "f4", chunks=(1, 100, 100))
    tracemalloc.start()
    with pytest.raises(InputError, match="over the limit"):
        read_field(tmp_path / "a.h5")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


@pytest.mark.parametrize(
    "times, message",
    [
        ([0, 1, 3, 2, 4, 5, 6], "2 follows 3, at frame 4"),
        ([0, 1, 2, 2, 4, 5, 6], "does not rise"),
        ([0, 1, 2, 3, 13, 23, 33], "steps from 1 to 10"),
    ],
)
def test_times_must_rise_evenly(saved, times, message):
    path = saved(w=U, t=np.array(times, "u1"), step=np.arange(7), x=X, y=Y)
    with pytest.raises(InputError, match=message + r".*data\.ignore_times=true"):
        read_field(path)
    check(read_field(path, ignore_times=True), U)
    check(read_field(path, frames=2), U[:2])


def test_dates_and_netcdf_times_are_checked(tmp_path):
    months = np.arange("2020-01", "2020-08", dtype="M8[M]").astype("M8[D]")
    np.savez(tmp_path / "a.npz", w=U, time=months)
    check(read_field(tmp_path / "a.npz"), U)
    np.savez(tmp_path / "a.npz", w=U, time=months[::-1])
    variables = {"w": (("time", "y", "x"), U, {}), "time": (("time",), -np.arange(7.0), {})}
    netcdf(tmp_path / "a.nc", 4, variables)
    for name in "a.npz", "a.nc":
        with pytest.raises(InputError, match="time does not rise"):
            read_field(tmp_path / name)


def test_an_empty_frame_keeps_its_place(tmp_path, caplog):
    values = 10 + Y[:, None] + U / 10  # a mean that changes along y alone
    values[:, 0, 0], values[2, 3, 3], values[0] = 12, 500, np.nan
    np.save(tmp_path / "a.npy", values)
    with caplog.at_level(logging.INFO):
        check(read_field(tmp_path / "a.npy"), values)
    for words in "1 frame has no valid cell", "12 in every frame", "spurious":
        assert words in caplog.text
    np.save(tmp_path / "a.npy", values * np.nan)
    with pytest.raises(InputError, match="no frame has a valid cell"):
        read_field(tmp_path / "a.npy")


@pytest.mark.parametrize("level", [101325, 10**9])
def test_a_small_signal_on_a_high_level_needs_an_offset(saved, level, caplog):
    values = level + U / 100
    values[0], values[1, 0] = level, -999
    path = saved(p=values, x=X, y=Y)
    with pytest.raises(InputError, match=rf"data\.offset={level} "):
        read_field(path, fill_value=-999)
    with caplog.at_level(logging.INFO):
        series = read_field(path, fill_value=-999, offset=level)
    check(series, np.where(values < 0, np.nan, values - level))
    assert f"{level} subtracted" in caplog.text
    check(read_field(path, offset=0), values)
