"""The workloads whose usual layout is more than one axis of a C-ordered array. test_cases.py has all, on every tier."""

import numpy as np
import pytest
from support import workloads
from support.oracle import assert_close

import rowwise as rw


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).normal(1, 1, shape).astype(dtype)


def gappy(x):
    return np.where(x > 2, np.nan, x)


LAYOUTS = {
    "area_mean": ((1, 2), [gappy(normal(7, 19, 36)), normal(19, 1) ** 2]),
    "norm_rope": ((3,), [normal(2, 9, 3, 16).transpose(0, 2, 1, 3), normal(16), normal(9, 16), normal(9, 16)[::-1]]),
    "cosine": ((1,), [normal(50, 38), normal(38)]),
    "mean_pool": ((1,), [normal(3, 21, 40, dtype=np.float16), (normal(3, 21, 1) > 0).astype(np.int64)]),
    "clipped_mean": ((0,), [(normal(25, 6, 11) ** 3).astype(">f4")]),
    "e_step": ((1,), [normal(100, 8, dtype=np.float64), normal(8, dtype=np.float64)]),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_workload_in_its_usual_layout(name):
    body, (axes, arrays) = getattr(workloads, name), LAYOUTS[name]
    shape, last = arrays[0].shape, range(-len(axes), 0)
    length = np.prod([shape[axis] for axis in axes])
    rows = [np.moveaxis(np.broadcast_to(each, shape), axes, last).reshape(-1, length).astype(float) for each in arrays]
    results, expected = rw.launch(body, *arrays, axis=axes), [body(*row) for row in zip(*rows, strict=True)]
    pairs = zip(results, zip(*expected, strict=True), strict=True) if type(results) is tuple else [(results, expected)]
    for actual, wanted in pairs:
        assert_close(actual.reshape(np.shape(wanted)), wanted)


def test_detrend_gives_nan_for_a_pixel_with_no_data():
    years, cube = np.arange(12.0), normal(12, 3, 20)
    cube[:, 1, 7] = np.nan
    slope, anomaly = rw.launch(workloads.detrend, cube, years, axis=0)
    assert np.argwhere(np.isnan(slope)).tolist() == [[1, 7]]
    np.testing.assert_array_equal(np.isnan(anomaly), np.isnan(cube))
    assert slope[2, 5] == pytest.approx(np.polyfit(years, cube[:, 2, 5], 1)[0], rel=1e-5)
