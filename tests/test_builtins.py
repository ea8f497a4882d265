"""The built-ins against NumPy and SciPy: a call that works there works here, with the same result dtype."""

import inspect

import ml_dtypes
import numpy as np
import pytest
import scipy.special
from support import references
from support.oracle import assert_close, leaves

import rowwise as rw
from rowwise.dispatch.kernels import Builtin
from rowwise.ops import order, scans, windows
from rowwise.shipped.usual_calls import usual_calls

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(1, 2, (3, 4, 6))
MASK = RANDOM.random(X.shape) < 0.7
GAPPY = np.where(MASK | (np.indices(X.shape).sum(0) % 3 == 0), X, np.nan)
PLAIN = ["sum", "prod", "mean", "var", "std", "min", "max", "argmin", "argmax"]
NUMPY_NAMES = [*PLAIN, *(f"nan{name}" for name in PLAIN), "any", "all", "count_nonzero", "ptp", "average"]


def assert_same_outcome(ours, theirs, *args, **kwargs):
    try:
        expected = theirs(*args, **kwargs)
    except (TypeError, ValueError) as error:
        with pytest.raises(TypeError if isinstance(error, TypeError) else ValueError):
            ours(*args, **kwargs)
        return
    for actual, wanted in zip(leaves(ours(*args, **kwargs)), leaves(expected), strict=True):
        assert actual.dtype == np.asarray(wanted).dtype
        assert isinstance(actual, np.ndarray) == bool(np.ndim(wanted))
        if actual.dtype == np.float16:
            np.testing.assert_allclose(actual, wanted, 0.02, 0.02)  # They round after every step.
        else:
            assert_close(actual, wanted, floor=1)


@pytest.mark.parametrize("name", NUMPY_NAMES)
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "uint64", "float16", "float32", "float64"])
def test_every_dtype(name, dtype):
    x = (GAPPY / 2 if "float" in dtype else np.floor(np.abs(X) * 9) % (2 if dtype == "bool" else 100)).astype(dtype)
    for axis in (1, -1):
        assert_same_outcome(getattr(rw, name), getattr(np, name), x, axis)


@pytest.mark.parametrize("name", NUMPY_NAMES)
def test_every_way_to_name_the_rows(name):
    ours, theirs = getattr(rw, name), getattr(np, name)
    for x in (X, X.T, 2.5, 3, True, np.float32(2), np.array(2), [1, 2, 4], (1.5, 2), [[1, 0], [3, 4]], range(1, 4)):
        assert_same_outcome(ours, theirs, x)
    for axis in (None, 0) if "arg" in name else (None, 0, (2, 0), ()):
        assert_same_outcome(ours, theirs, X, axis=axis, keepdims=True)
    if name != "average":  # NumPy divides by zero in Python.
        for shape, axis in (((0,), None), ((3, 0), 1), ((3, 0), 0), ((0, 0), 1)):
            assert_same_outcome(ours, theirs, np.empty(shape), axis)


@pytest.mark.parametrize(
    ("names", "options"),
    [
        ("sum prod mean var std any all", {"where": MASK}),
        ("sum prod mean var std any all", {"where": MASK[0, 0]}),
        ("sum mean", {"where": tuple(MASK[0, 0].tolist())}),
        ("sum prod mean any all", {"where": False}),
        ("sum prod min max", {"initial": 2}),
        ("sum prod min max", {"initial": 0.5, "where": MASK}),
        ("min max", {"where": MASK}),
        ("min max", {"initial": -99, "where": False}),
        ("sum prod mean var std", {"dtype": np.float32}),
        ("sum prod mean var std", {"dtype": float}),
        ("var std", {"ddof": 1}),
        ("var std", {"ddof": 1.5}),
        ("var std", {"ddof": np.int64(4)}),
        ("var std", {"ddof": 9}),
        ("var std", {"correction": 1}),
        ("var std", {"correction": 1, "ddof": 1}),
        ("var std", {"mean": X.mean(1, keepdims=True) + 1}),
    ],
)
def test_options(names, options):
    for name in names.split():
        for x in (X, X.astype(np.int16)):
            assert_same_outcome(getattr(rw, name), getattr(np, name), x, 1, **options)
        if name in PLAIN:
            assert_same_outcome(getattr(rw, f"nan{name}"), getattr(np, f"nan{name}"), GAPPY, 1, **options)


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var"])
def test_an_integer_accumulator(name):
    assert_same_outcome(getattr(rw, name), getattr(np, name), (X * 3).astype(np.int8), 1, np.int16)


def test_parameters_in_numpys_positions():
    for name, args in (("sum", (1, np.float32, None, True, 3, MASK)), ("var", (1, None, None, 1, True))):
        assert_same_outcome(getattr(rw, name), getattr(np, name), X, *args)
    out = np.empty((3, 1, 6))
    assert rw.max(X, 1, out, True) is out


def test_average():
    weights = RANDOM.random(X.shape)
    for x, axis, w in (
        (X, None, weights),
        (X, 1, weights[0, :, 0]),
        (X, (2, 0), weights[:, 0].T),
        (X.astype(np.float32), 2, weights[0, 0].astype(np.float32)),
        (X.astype(np.float32), 0, (1, 2, 3)),
        (X.astype(np.int8), 0, np.float16([1, 2, 3])),
        ([1, 2, 3], None, range(3)),
        (X, 1, weights[0, 0]),
        (X, 1, None),
    ):
        assert_same_outcome(rw.average, np.average, x, axis, w, True)
    assert np.isnan(rw.average([1.0, 2.0], weights=[1, -1]))


@pytest.mark.parametrize("ord", [2, 1, 0, 3, 0.5, -1, -2, np.inf, -np.inf])
def test_vector_norm(ord):
    edges = np.array([[0, 0], [0, 1], [np.inf, 1], [np.inf, np.inf], [np.nan, np.inf]])
    for x in (X, X.astype(np.float32), X.astype(np.int8), edges, edges.astype(np.float32)):
        for axis in (None, 1):
            assert_same_outcome(rw.vector_norm, np.linalg.vector_norm, x, ord=ord, axis=axis)


EDGES = np.array(
    [[-np.inf, -np.inf], [np.inf, 0], [np.inf, np.inf], [np.nan, 0], [-np.inf, 3], [1e4, 1e4], [-1e4, -2e4]]
)


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
def test_scipys_exponentials(name):
    for x, axis in ((X, None), (X, (0, 2)), (X.astype(np.float32), 1), (X.astype(int), 0), (EDGES, 1), ([1, 2], 0)):
        assert_same_outcome(getattr(rw, name), getattr(scipy.special, name), x, axis)


@pytest.mark.parametrize("return_sign", [False, True])
def test_logsumexp_with_weights(return_sign):
    for a, axis, b in (
        (X, 1, None),
        (EDGES, 1, None),
        (X, 1, X[::-1]),
        (X, (0, 1), X[0, 0] * MASK[0, 0]),
        (X[0, 0], 1, np.abs(X)),
        (X[:, :1], 1, X[0]),
        (X.astype(np.float32), None, 2.0),
        (X.astype(np.float32), 0, np.abs(X)),
        (2.0, None, [1, 2]),
        ([1, 1], 0, (1, -1)),
        ([1, 2], 0, 3),
        ([np.nan, np.inf, 1e5, 1], 0, [0, 0, 0, 2]),
        (EDGES, 1, [2, 3]),
    ):
        assert_same_outcome(rw.logsumexp, scipy.special.logsumexp, a, axis, b, True, return_sign)
    assert rw.logsumexp([0, -40], b=[1, 2]) == pytest.approx(2 * np.exp(-40), rel=1e-14, abs=0)


WEIGHT = RANDOM.random(6) + 0.5


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("standardize", (), {"ddof": 1}),
        ("normalize", (1,), {}),
        ("normalize", (np.inf, 4.0), {}),
        ("layer_norm", (), {"eps": 0.5}),
        ("layer_norm", (), {"bias": WEIGHT}),
        ("layer_norm", (WEIGHT, WEIGHT, np.float64(0.5)), {}),
        ("rms_norm", (), {}),
        ("rms_norm", (WEIGHT, 0.5, 1.0), {}),
        ("rms_norm_rope", (WEIGHT, np.cos(WEIGHT), np.sin(WEIGHT)), {"eps": 0.5, "weight_offset": 1}),
    ],
)
@pytest.mark.parametrize("dtype", [np.int16, np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_a_normalisation_returns_the_float_dtype_of_x(name, args, options, dtype):
    x = (X * 3).astype(dtype)
    result = getattr(rw, name)(x, *args, **options)
    assert result.dtype == (np.float64 if dtype is np.int16 else dtype)
    assert_close(result, np.apply_along_axis(getattr(references, name), -1, x.astype(np.float64), *args, **options))


def test_weights_follow_the_axis():
    expected = rw.layer_norm(X, WEIGHT, WEIGHT)
    assert_close(rw.layer_norm(X.T.copy(), WEIGHT, WEIGHT, axis=0), expected.T)
    both = rw.layer_norm(X, X[0], axis=(1, 2))
    assert_close(both, rw.layer_norm(X.reshape(3, 24), X[0].ravel()).reshape(X.shape))


def test_add_rms_norm_does_not_round_the_sum_that_it_normalises():
    x, residual = X.astype(ml_dtypes.bfloat16), X[::-1].astype(ml_dtypes.bfloat16)
    normed, total = rw.add_rms_norm(x, residual, WEIGHT, eps=0.1)
    exact = x.astype(np.float64) + residual.astype(np.float64)
    assert normed.dtype == total.dtype == x.dtype
    assert_close(total, exact)
    assert_close(normed, np.apply_along_axis(references.rms_norm, -1, exact, WEIGHT, 0.1))


def test_quantize_rounds_to_even_and_clips():
    q, scale = rw.quantize(np.float16([[127, 0.5, 1.5, 2.5, -126.5], [0, 0, 0, 0, 0]]), np.int8)
    assert (q.tolist(), scale.tolist(), scale.dtype) == ([[127, 0, 2, 2, -126], [0] * 5], [1, 1], np.float32)
    # A subnormal scale is rounded so coarsely that the largest element overshoots.
    tiny = np.float32([-180, 1]) * np.finfo(np.float32).smallest_subnormal
    assert rw.quantize(tiny, np.int8)[0].tolist() == [-127, 1]


def test_quantize_to_float8():
    x, float8 = X.astype(np.float32), ml_dtypes.float8_e4m3fn
    q, scale = rw.quantize(x, float8, keepdims=True)
    np.testing.assert_array_equal(scale, np.abs(x).max(-1, keepdims=True) / 448, strict=True)
    assert q.tobytes() == (x / scale).astype(float8).tobytes()
    fused = rw.rms_norm_quantize(x, WEIGHT, float8, eps=0.1)
    assert fused[0].tobytes() == rw.quantize(rw.rms_norm(x, WEIGHT, 0.1), float8)[0].tobytes()


def test_cross_entropy_options():
    logits, labels = X[0].copy(), np.array([0, 5, 2, 2])
    logits[:, 1] = -np.inf
    losses = -scipy.special.log_softmax(logits, 1)[np.arange(4), labels]
    assert_close(rw.cross_entropy(logits, labels, label_smoothing=0.0), losses)
    assert_close(rw.cross_entropy(logits.T, labels.astype(np.uint8), 2, axis=0), losses * (labels != 2))
    for label in (-1, 6, 2**40, np.uint64(2**64 - 1)):
        with pytest.raises(IndexError, match="label"):
            rw.cross_entropy(logits, np.array([0, 0, label, 0], type(label)))


def test_min_and_max_and_mean_of_squares():
    small = (X * 15).astype(np.int8)
    extremes = rw.min_and_max(small)
    assert (extremes.min, extremes.max, extremes.max.dtype) == (small.min(), small.max(), np.int8)
    assert_close(rw.mean_of_squares(small, 1), np.mean(small.astype(float) ** 2, 1))


def test_every_builtin_is_documented_and_has_a_usual_call_that_agrees_with_its_body():
    builtins = {each for each in vars(rw).values() if isinstance(each, Builtin)}
    assert all(each.__doc__ for each in builtins)
    others = {each for module in (order, scans, windows) for each in vars(module).values() if each in [*builtins]}
    assert {builtin for builtin, _, _ in usual_calls(np.float32)} | others == builtins
    for builtin, args, kwargs in usual_calls(np.float32):
        row = [each[0] if isinstance(each, np.ndarray) and len(each) == 2 else each for each in args]
        for actual, expected in zip(
            leaves(builtin(*args, **kwargs)), leaves(builtin.body(*row, **kwargs)), strict=True
        ):
            assert_close(actual[0], expected, floor=1)


@pytest.mark.parametrize(
    ("builtin", "second", "option"),
    [(rw.rms_norm, X[0, 0], "weight_offset"), (rw.cross_entropy, np.zeros((3, 4), int), "label_smoothing")],
)
def test_a_default_of_zero_is_a_float_and_costs_nothing(builtin, second, option):
    assert repr(inspect.signature(builtin).parameters[option].default) == "0.0"
    default, static, run_time = (
        builtin.explain(X, second, **given).source for given in ({}, {option: 0}, {option: 0.0})
    )
    assert default == static != run_time


@pytest.mark.parametrize("value", [None, "1"])
@pytest.mark.parametrize(
    ("builtin", "args", "option"),
    [
        (rw.rms_norm, (), "eps"),
        (rw.rms_norm, (X[0, 0],), "weight_offset"),
        (rw.layer_norm, (), "eps"),
        (rw.normalize, (), "eps"),
        (rw.normalize, (), "ord"),
        (rw.standardize, (), "ddof"),
        (rw.cross_entropy, (0,), "ignore_index"),
        (rw.cross_entropy, (0,), "label_smoothing"),
    ],
)
def test_an_option_that_is_not_a_number_is_refused_by_name(builtin, args, option, value):
    with pytest.raises(TypeError, match=f"{option} must be a number"):
        builtin(X, *args, **{option: value})
