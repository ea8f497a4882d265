import warnings

import numpy as np
import pytest
from scipy import signal

import rowwise as rw

CUBE = np.random.default_rng(0).normal(size=(3, 20, 4))

FUSED = {
    "a number": (lambda x: x.max() if x[0] > 0 else x.min(), (), {}),
    "a tuple": (lambda x: (x.min(), x.max(), len(x)), (), {}),
    "a list": (lambda x: [2 * value for value in x], (), {}),
    "a matrix": (lambda x: np.outer(x[:2], x[:3]), (), {}),
    "two rows": (lambda x: (x, -x), (), {}),
    "NumPy's own": (np.percentile, ([10, 90],), {"method": "nearest"}),
    "whole arguments": (
        lambda x, table, scale, *, mode: table[int(x[0] > 0)] @ x[:3] * scale + len(mode),
        (np.eye(3), 2.0),
        {"mode": "ab"},
    ),
    "an array that static code needs": (
        lambda x, band: signal.lfilter(*signal.butter(1, band, "band"), x),
        (np.array([0.1, 0.4]),),
        {},
    ),
    "keywords that a kernel has too": (lambda x, out, target: x[:2] * out + target, (), {"out": 2, "target": 1.5}),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("name", FUSED)
def test_it_is_numpys_function(name, axis):
    function, args, kwargs = FUSED[name]
    expected = np.apply_along_axis(function, axis, CUBE, *args, **kwargs)
    np.testing.assert_allclose(rw.apply_along_axis(function, axis, CUBE, *args, **kwargs), expected, 1e-9, strict=True)


def spectrum(x):
    x[0] = 0
    return 0 if x[1] > 0 else np.abs(np.fft.rfft(x))[:2]


def test_it_falls_back_with_one_warning_that_names_the_line():
    cube = CUBE.copy()
    with pytest.warns(
        rw.FallbackWarning, match=rf"spectrum .*{spectrum.__code__.co_firstlineno + 2}: np.fft.rfft"
    ) as seen:
        result = rw.apply_along_axis(spectrum, 1, cube)
    assert [each.filename for each in seen] == [__file__]
    expected = [[spectrum(CUBE[i, :, k].copy()) * np.ones(2) for k in range(4)] for i in range(3)]
    np.testing.assert_array_equal(result, np.moveaxis(expected, -1, 1), strict=True)
    np.testing.assert_array_equal(cube, CUBE)


def test_rows_promote_where_numpy_casts_to_the_first():
    assert rw.apply_along_axis(lambda x: 0 if x[0] < 1 else x[0], 1, [[0.0], [1.5]]).tolist() == [0, 1.5]


def test_arrays_that_no_kernel_takes_fall_back():
    with pytest.warns(rw.FallbackWarning):
        assert rw.apply_along_axis("".join, 1, [["a", "b"], ["c", "de"]]).tolist() == ["ab", "cde"]
    with pytest.warns(rw.FallbackWarning, match="masked"):
        assert rw.apply_along_axis(np.sum, 0, np.ma.masked_less([1, 2, 3], 2)) == 5


def test_a_body_that_draws_numbers_falls_back():
    with pytest.warns(rw.FallbackWarning, match="random"):
        assert len(set(rw.apply_along_axis(lambda x: np.random.random(), 1, np.ones((5, 2))))) == 5


def test_the_functions_own_error_is_raised_with_no_warning():
    with warnings.catch_warnings(action="error"), pytest.raises(IndexError):
        rw.apply_along_axis(lambda x: x[99], 1, CUBE)


def test_a_change_in_what_the_function_reads_is_seen():
    settings, table = {"gain": 2}, np.ones(20)

    def scaled(x, weights):
        return x @ weights * settings["gain"]

    for settings["gain"], table[0] in ((2, 1), (3, 1), (3, 5)):
        np.testing.assert_allclose(
            rw.apply_along_axis(scaled, 1, CUBE, table), np.apply_along_axis(scaled, 1, CUBE, table)
        )


@pytest.mark.parametrize(("axis", "shape", "error"), [(3, (2, 2), np.exceptions.AxisError), (1, (0, 2), ValueError)])
def test_numpys_errors(axis, shape, error):
    with pytest.raises(error):
        rw.apply_along_axis(np.sum, axis, np.ones(shape))
