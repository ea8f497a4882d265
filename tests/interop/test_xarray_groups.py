"""Datasets, and `by=` on xarray's objects, against xarray."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import groups

import rowwise as rw

xr = pytest.importorskip("xarray")
assert_close = xr.testing.assert_allclose

RNG = np.random.default_rng(0)
TIMES = np.arange("2020-01", "2022-01", dtype="M8[M]").astype("M8[ns]")
CUBE = xr.DataArray(RNG.normal(size=(24, 3)), {"time": TIMES, "x": [5, 6, 7]}, name="t", attrs={"units": "K"})
DATASET = xr.Dataset({"t": CUBE, "crs": 4326, "u": CUBE.isel(x=0, drop=True), "mask": CUBE.x > 5}, attrs={"title": "a"})
anomaly = rw.kernel(lambda x: x - x.mean())


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(labels=st.lists(st.sampled_from([2.0, -1.0, 7.5, np.nan]), min_size=23, max_size=23), turned=st.booleans())
def test_by_is_groupby(labels, turned):
    cube, by = CUBE.T if turned else CUBE, xr.DataArray([*labels, 2.0], {"time": TIMES}, name="regime")
    assert_close(rw.std(cube, by=by[::-1]), cube.groupby(by).std().transpose(*rw.std(cube, by=by).dims))
    expected = cube.groupby(by).map(lambda x: x - x.mean("time")).reindex_like(cube)
    assert_close(anomaly(cube, by=by), expected)


def test_names_of_coordinates_and_as_many_groups_as_steps():
    assert_close(rw.mean(CUBE, by="time.month"), CUBE.groupby("time.month").mean())
    year = CUBE[:12]
    assert rw.mean(year, by=year.time.dt.month).dims == ("month", "x")
    assert rw.launch(groups.extremes, CUBE, by="time.year").dims == ("year", "time_0", "x")
    assert rw.mean(CUBE, dim="time", by=np.arange(24) % 2).dims == ("group", "x")
    assert set(rw.mean(CUBE, dim="time", offsets=np.arange(25)).coords) == {"x"}


def test_a_value_for_each_group_is_lined_up_by_label():
    @rw.kernel
    def less(x, level: rw.PerRow):
        return x - level

    levels = CUBE.groupby("time.month").mean()
    assert_close(less(CUBE, levels.T[:, ::-1], by="time.month"), anomaly(CUBE, by="time.month"))


def by_reshaping(x):
    return x.reshape(-1, 12).mean(0)


def by_slicing(x):
    return np.array([x[month::12].mean() for month in range(12)])


MONTHS = np.arange(12)


def by_masking(x):
    return np.array([x[month == MONTHS].mean() for month in range(12)])


@pytest.mark.parametrize("body", [by_reshaping, by_slicing, by_masking])
def test_twelve_monthly_means_of_twelve_steps_have_no_dates(body):
    assert set(rw.launch(body, CUBE[:12], dim="time").coords) == {"x"}


@pytest.mark.parametrize("body", [lambda x: x * MONTHS, lambda x: np.cumsum(MONTHS * x), groups.steps, groups.ranks])
def test_a_value_for_each_step_has_its_date(body):
    assert set(rw.launch(body, CUBE[:12], dim="time").coords) == {"time", "x"}


def test_one_step_reduced_with_keepdims_has_no_date():
    assert set(rw.mean(CUBE[:1], dim="time", keepdims=True).coords) == {"x"}


def test_a_dataset_maps_over_the_variables_that_have_the_dimension():
    assert_close(rw.mean(DATASET, dim="time"), DATASET.mean("time").assign(crs=DATASET.crs, mask=DATASET.mask))
    assert_close(rw.max(DATASET, dim=...), DATASET.max())
    assert_close(rw.mean(DATASET, by="time.month")[["t", "u"]], DATASET[["t", "u"]].groupby("time.month").mean())
    assert_close(anomaly(DATASET, dim="time").t, CUBE - CUBE.mean("time"))
    assert_close(rw.launch(lambda x, y: x - y, DATASET, DATASET, dim="time").u, 0 * DATASET.u)
    low, high = rw.min_and_max(DATASET.assign(bounds=DATASET.time), dim="time")
    assert list(low) == list(DATASET)
    assert_close(high.t, CUBE.max("time"))
    quartiles = rw.quantile(DATASET, [0.25, 0.75], dim="time")
    assert_close(quartiles.t, CUBE.quantile([0.25, 0.75], "time"))
    assert quartiles.crs.dims == ()
    with pytest.raises(TypeError, match="dim="):
        rw.mean(DATASET)


def test_the_variable_that_holds_the_labels_is_not_reduced():
    key = xr.DataArray(np.arange(24) % 3, {"time": TIMES}, name="regime", attrs={"long_name": "Regime"})
    dataset = xr.Dataset({"t": CUBE, "regime": key})
    for by in ("regime", key):
        means = rw.mean(dataset, by=by)
        assert_close(means, dataset.groupby("regime").mean())
        assert means.regime.attrs == key.attrs
        np.testing.assert_array_equal(anomaly(dataset, by=by).regime, key)
    with pytest.raises(ValueError, match=r"\.rename"):
        rw.mean(dataset, by=key > 0)
    with pytest.raises(ValueError, match="names no variable"):
        rw.mean(dataset, by="season")


def test_quantiles_of_a_dataset_with_as_many_groups_as_steps():
    result = rw.quantile(DATASET, [0.25, 0.75], by="time")
    assert (result.t.dims, result.mask.dims) == (("quantile", "time", "x"), ("x",))


def test_out_has_the_dimension_of_the_groups():
    expected = CUBE.groupby("time.month").sum()
    out = xr.zeros_like(expected).T
    assert rw.sum(CUBE, by="time.month", out=out) is out
    assert_close(out.T, expected)


def test_arrays_that_numpy_cannot_describe():
    lazy = pytest.importorskip("dask.array").arange(6.0, chunks=2)
    masked = xr.DataArray(lazy[lazy > 2], dims="n")
    assert rw.sum(masked, dim="n").data.compute() == 12
    np.testing.assert_array_equal(anomaly(masked, dim="n").data.compute(), [-1, 0, 1])
    torch = pytest.importorskip("torch")
    assert_close(rw.launch(lambda x, y: x * y, CUBE, torch.full((3,), 2, dtype=torch.bfloat16)), CUBE * 2)


def test_attributes_are_kept_when_asked():
    assert not rw.mean(CUBE, dim="time").attrs
    assert rw.mean(CUBE, dim="time", keep_attrs=True).attrs == CUBE.attrs
    with xr.set_options(keep_attrs=True):
        result = rw.mean(DATASET, by="time.month")
    assert (result.attrs, result.t.attrs) == (DATASET.attrs, CUBE.attrs)


def test_objects_that_hold_an_array_get_the_right_advice():
    ann_data = type("AnnData", (), {"__module__": "anndata._core"})()
    for value, advice in ((CUBE.groupby("time.month"), "by="), (CUBE.rolling(time=3), r"\.reduce"), (ann_data, r"\.X")):
        for kernel in (rw.sum, rw.cumsum, anomaly):
            with pytest.raises(TypeError, match=advice):
                kernel(value)
