"""DataArrays: dimensions by name, arguments by label, and results that keep their coordinates."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from support import workloads
from support.oracle import assert_close

import rowwise as rw

xr = pytest.importorskip("xarray")

detrend = rw.kernel(workloads.detrend)


@pytest.fixture
def cube():
    coords = {"time": np.arange(1990.0, 2002), "lat": [-40.0, 0, 30, 60], "lon": [0, 90, 180, 270], "height": 2}
    cube = xr.DataArray(np.random.default_rng(0).normal(size=(12, 4, 4)), coords, ("time", "lat", "lon"), "tas")
    cube.lat.attrs["units"] = "degrees_north"
    return cube.assign_coords(leap=cube.time % 4 == 0, area=np.cos(np.deg2rad(cube.lat)) + 0 * cube.lon)


def assert_same(actual, expected):
    assert actual.dims == expected.dims
    xr.testing.assert_equal(actual.coords.to_dataset(), expected.coords.to_dataset())
    assert_close(actual.values, expected.values, floor=1)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("dim", ["time", ["lon", "time"], ("lat", "lon"), ...])
def test_a_reduction_is_labelled_as_xarray_labels_it(cube, dim, keepdims):
    assert_same(rw.std(cube, dim=dim, keepdims=keepdims), cube.std(dim, keepdims=keepdims))


def test_without_dim_the_axis_applies(cube):
    assert_same(rw.sum(cube), cube.sum())
    assert_same(rw.sum(cube, 1), cube.sum("lat"))
    assert_same(rw.softmax(cube), np.exp(cube) / np.exp(cube).sum("lon"))


@pytest.mark.parametrize("chunks", [None, {"time": 5, "lat": 2}])
def test_detrend(cube, chunks):
    if chunks:
        pytest.importorskip("dask.array")
    slope, anomaly = detrend(cube.chunk(chunks) if chunks else cube, cube.time, dim="time")
    assert (slope.chunks, anomaly.chunks) == ((((2, 2), (4,)), ((5, 5, 2), (2, 2), (4,))) if chunks else (None, None))
    t = cube.time - cube.time.mean()
    expected = (cube * t).sum("time") / (t * t).sum()
    assert_same(slope, expected)
    assert_same(anomaly, cube - cube.mean("time") - expected * t)
    assert (anomaly.name, anomaly.lat.attrs) == ("tas", {"units": "degrees_north"})


def test_an_unnamed_lazy_array_stays_unnamed(cube):
    pytest.importorskip("dask.array")
    assert rw.sum(cube.rename(None).chunk(), dim="time").name is None


def test_arguments_line_up_by_name_and_label_not_by_position(cube):
    def body(x, field, by_lat, across: rw.PerColumn, each: rw.PerRow, scale):
        return np.sum(x * field * by_lat * across) * each * scale

    field, across, each = cube.isel(time=0, drop=True) + 1, cube.isel(time=1, drop=True), cube.time - 1980
    shuffled = field.T.isel(lat=[2, 0, 3, 1]), cube.lat, across.T, each.reindex(time=np.arange(2005.0, 1985, -1))
    result = rw.launch(body, cube, *shuffled, scale=cube.max(), dim=("lon", "lat"))
    assert_same(result, (cube * field * cube.lat * across).sum(("lat", "lon")) * each * cube.max())


@pytest.mark.parametrize("dim", ["lat", ("lon", "lat"), ("lon", "time", "lat")])
@pytest.mark.parametrize("over", ["lat", "area"])
def test_a_weighted_average(cube, over, dim):
    weights = abs(cube[over].T.reset_coords(drop=True)) + 1
    assert_same(rw.average(cube, weights=weights, dim=dim), cube.weighted(weights).mean(dim))


def test_outputs_take_their_keys_as_names_and_a_resized_dimension_loses_its_labels(cube):
    result = rw.launch(lambda x: {"step": np.diff(x), "top": x.max()}, cube, dim="time")
    assert [each.name for each in result.values()] == ["step", "top"]
    assert_same(result["step"], cube.diff("time").drop_vars(["time", "leap"]))
    assert rw.min_and_max(cube, dim="lat").max.name == "max"


def test_a_multi_index_is_kept(cube):
    stacked = cube.stack(cell=("lat", "lon"))
    assert_same(rw.mean(stacked, dim="time").unstack(), stacked.mean("time").unstack())
    assert_same(rw.mean(stacked, dim="cell"), stacked.mean("cell"))


def test_out_is_written_by_name_and_returned(cube):
    out = xr.zeros_like(cube.isel(time=0, drop=True)).T
    assert rw.sum(cube, dim="time", out=out) is out
    assert_same(out, cube.sum("time").T)


def test_a_dataset_can_be_mapped_over(cube):
    result = xr.Dataset({"a": cube, "b": 2 * cube}).map(rw.mean, dim="time")
    assert_same(result.b, 2 * cube.mean("time"))


def test_explain_names_the_axis(cube):
    assert detrend.explain(cube, cube.lat, dim="lat").axis == 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: rw.sum(x, dim="depth"), ValueError, "not among"),
        (lambda x: rw.sum(x, dim=["lat", "lat"]), ValueError, "twice"),
        (lambda x: rw.sum(x, 0, dim="lat"), ValueError, "not both"),
        (lambda x: rw.rms_norm(x, x.to_dataset(), dim="lat"), TypeError, "variables"),
        (lambda x: rw.rms_norm(x.data, x.lon), TypeError, "no dimension names"),
        (lambda x: rw.rms_norm(x, x.lat, dim="lon"), ValueError, "rw.PerColumn"),
        (lambda x: rw.rms_norm(x, x.lon[1:], dim="lon"), ValueError, "labels along 'lon'"),
        (lambda x: rw.rms_norm(x, xr.DataArray([1.0], dims="lon"), dim="lon"), ValueError, "size 1 along 'lon'"),
        (lambda x: rw.add_rms_norm(x[0], x, None), ValueError, "among the primary's"),
        (lambda x: rw.softmax(x, out=x.copy()[::-1]), ValueError, "other labels"),
    ],
)
def test_refusals(cube, call, error, message):
    with pytest.raises(error, match=message):
        call(cube)


def test_the_climate_example_recovers_its_trend_and_plots_it(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    pytest.importorskip("dask.array")
    monkeypatch.setattr(sys, "argv", ["climate_trend.py", str(tmp_path / "trend.png")])
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "climate_trend.py"))
    trend, planted = example["main"]()
    assert trend.dims == ("lat", "lon")
    assert abs(trend - planted).max() < 0.1 < planted.max() - planted.min()
    assert (tmp_path / "trend.png").read_bytes().startswith(b"\x89PNG")
