"""Every parameter of every NumPy function, method and ufunc that a body may use: it agrees with NumPy, or is refused.

The parameters come from NumPy's own signatures, so one that the tables below do not know fails the test.
"""

import functools
import inspect
import re
from typing import NamedTuple

import numpy as np
import pytest
import scipy.special
from support.row_by_row import unrolled

import rowwise as rw
from rowwise.lang import Traced
from rowwise.lang.ufuncs import SPECIAL, UFUNCS
from rowwise.lang.values import OVERLOADS

pytestmark = [
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.4.0", reason="NumPy's C functions have no signatures"),
]

ROWS = [np.float32([0.25, 2, -3, 1.5]), np.int16([3, 1, 0, 2])]
WITH_NAN, WITH_INFINITIES = np.float32([[np.nan, 2, -1, 3.5], [np.nan, 2, -np.inf, np.inf]])


class Of(NamedTuple):
    """A value that is made from the row."""

    text: str

    def make(self, r):
        return compiled(self.text)(r)


@functools.cache
def compiled(text):
    return eval(f"lambda r: {text}")


R, OTHER, NUMBER, LIST = Of("r"), Of("r[::-1] + 1"), Of("r[1]"), [1, 2, 3, 4]
OPERANDS = [R, OTHER, NUMBER, LIST, 2]
BOUNDS = [0, 1.75, None, OTHER, LIST]

# What each parameter is tried with. A required one has its first value while the others are tried.
VALUES = {
    **dict.fromkeys("a A B ar array arr ary dst filt m prototype val x y".split(), (R, NUMBER)),  # noqa: SIM905
    **dict.fromkeys(["b", "x1", "x2", "other", "fill_value", "values"], (OTHER, NUMBER, LIST, 2, 0.5)),
    **dict.fromkeys(["a_min", "a_max", "min", "max"], BOUNDS),
    **dict.fromkeys(["copy", "equal_nan", "keepdims", "returned", "subok"], (True, False)),
    **dict.fromkeys(["nan", "posinf", "neginf", "prepend", "append"], (7, NUMBER, LIST)),
    **dict.fromkeys(["rtol", "atol"], (0.6, 3, LIST, NUMBER)),
    **dict.fromkeys(["ddof", "correction"], (0, 1, 1.5, 9)),
    **dict.fromkeys(["arrays", "tup"], (Of("[r, r[:2]]"), Of("[r[0], 2]"), Of("(r, [0.5])"))),
    "arys": [(R,), (NUMBER, R, 2), (LIST, NUMBER)],
    "arrays_and_dtypes": [(R,), (R, 1.5), (NUMBER, np.int64)],
    "bitorder": ["big", "little", "middle"],
    "count": [None, 3, -3, 40],
    "mask": [Of("r > 1"), [1, 0, 0, 1], [True]],
    "obj": [1, -9, [0, 2], slice(1, 3), Of("r.argmax()"), Of("r > 1")],
    "sorted": [True],
    "trim": ["fb", "F", "b", "x"],
    **dict.fromkeys(["return_index", "return_inverse", "return_counts"], (True, False)),
    **dict.fromkeys(["src", "v", "vals", "value"], (OTHER, NUMBER, [7, 8], 2, 0.5)),
    "include_initial": [False, True],
    "repeats": [2, 0, [1, 0, 2, 1]],
    "ind": [[2, 0], -1, [5, -7], Of("(r > 1).astype(int)")],
    "axes": [[(0,), (0,), ()]],
    "axis": [None, 0, -1, (0,), 1, ()],
    "casting": ["same_kind", "no", "unsafe"],
    "choicelist": [Of("[r, 7]"), [1, 2]],
    "condition": [Of("r > 1"), R, Of("r[0] > 1")],
    "condlist": [Of("[r > 1, r > 0]")],
    "decimals": [0, 1, -1],
    "default": [0, 0.5, OTHER],
    "device": ["cpu"],
    "dtype": [np.float64, None, bool, np.int8, np.int64, np.float32, "float16"],
    "dx": [0.5, 2, NUMBER, [1, 2, 3]],
    "indices": [[2, 0], -1, Of("(r > 1).astype(int)")],
    "indices_or_sections": [2, 3, [1, 3], [3, 1], 0, -1],
    "initial": [5, -7.5, NUMBER, None],
    "kind": [None, "stable", "quicksort"],
    "kth": [1, -1, [0, 2], 4, 1.0, Of("r.argmax()")],
    "mean": [Of("r.mean(keepdims=True)"), 1.0],
    "method": ["linear", "lower", "hazen", "inverted_cdf", "other"],
    "mode": ["raise", "wrap", "clip"],
    "n": [0, 1, 2, 5, -1],
    "ord": [None, 0, 1, 2, 3, -1, np.inf, -np.inf, "fro"],
    "order": ["C", "F", "K"],
    "out": [None, Of("np.zeros_like(r)"), Of("np.zeros_like(r, np.float64)"), Of("np.zeros(4)")],
    "overwrite_input": [False, True],
    "q": [0.3, 1, [0.5, 0.9], np.float32(0.25), -0.5, 101, Of("(r[1] > 1) / 4"), Of("(r > 1) / 3")],
    "shape": [None, 2],
    "shift": [1, -5, (1, 2), Of("r.argmax()")],
    "side": ["left", "right", "middle"],
    "signature": ["dd->d"],
    "stable": [None, True],
    "weights": [None, Of("r * r"), LIST],
    "where": [True, False, Of("r > 1"), [True, False, True, True]],
}
# Where a name means something else, by function.
OWN_VALUES = {
    "where": {"x": OPERANDS, "y": OPERANDS},
    "trapezoid": {"x": [None, OTHER, LIST]},
    "stack": {"arrays": [Of("[r[0], 2]"), Of("[r, r]")]},
    "isclose": {"a": OPERANDS},
    "take": {"a": [R]},
    "take_along_axis": {"indices": [Of("r.argsort()"), Of("r.argsort()[:2] - 4"), Of("r.argmax()"), R]},
    **{name: {"kind": ["introselect", "stable"]} for name in ("partition", "argpartition")},
    "searchsorted": {"a": [Of("np.sort(r)"), LIST], "v": [R, NUMBER, Of("r * np.nan")], "sorter": [None, [0, 1, 2, 3]]},
    **{name: {"axis1": [0], "axis2": [1], "offset": [0]} for name in ("diagonal", "trace")},
    "swapaxes": {"axis1": [0, 1], "axis2": [-1, 1]},
    "transpose": {"axes": [(), (0,), (1,)]},
    "reshape": {"shape": [(2, 2), (-1,), ((1, 4),), (3,)]},
    "item": {"args": [(), (1,), (-1,), (9,)]},
    "view": {"args": [(), (np.uint8,), (np.int32,)], "dtype": [np.uint8, np.int64]},
    "packbits": {"a": [Of("r > 1"), R]},
    "unpackbits": {"a": [Of("abs(r).astype(np.uint8)"), R]},
    "insert": {"values": [NUMBER, 2, [5, 6]]},
    "put_along_axis": {"indices": [Of("np.argsort(r)"), Of("np.array([1, 1, 0, -1])")], "axis": [0, None, -1, 1]},
    "at": {"indices": [[2, 0, 2, 2], -1, Of("r > 1")]},
    "reciprocal": {"x": [Of("r + 4"), NUMBER]},  # Of an integer 0, it depends on the platform.
    # accuracy.md lists these differences in the dtype of a result.
    "ldexp": {"x1": [R, NUMBER, 0.5], "x2": [Of("(r > 1) + 2"), 2], "dtype": [np.float64, np.float32, bool]},
    "scipy": {
        **dict.fromkeys(["x", "x1", "x2"], (Of("r.astype(np.float32)"), Of("r[1] * np.float64(1)"))),
        "dtype": [np.float64, np.float32, bool, np.int64],
        "where": [True, False],  # SciPy 1.17 itself goes wrong with a mask.
    },
}
# What lies behind **kwargs, or is needed for another parameter to make sense.
HIDDEN = {
    "view": ["dtype"],
    "clip": ["where", "casting", "order", "dtype", "subok"],
    "reduce": ["keepdims", "initial", "where"],
}
COMPANIONS = {
    "where": [{}, {"initial": 1}, {"out": Of("np.ones_like(r, np.float64)")}],
    "weights": [{}, {"method": "inverted_cdf"}],
    "a_min": [{"a_max": None}],
    "a_max": [{"a_min": 1}],
}
# Any other parameter must work, with some value.
MAY_BE_REFUSED = {"axes", "casting", "device", "order", "out", "shape", "signature", "subok"}

SELECTING = r"where|(flat)?nonzero|argwhere|compress|extract|delete|insert|trim_zeros|unique.*"

FUNCTIONS = [each for each in OVERLOADS if not isinstance(each, str)]
METHODS = [name for name, each in vars(Traced).items() if callable(each) and not name.startswith("_")]
UFUNC_OBJECTS = [
    *dict.fromkeys(getattr(np, name) for name in [*UFUNCS, "matmul", "vecdot"] if name != "clip"),
    *(getattr(scipy.special, name) for name in SPECIAL if name != "rsqrt"),
]


def trials(name, parameters):
    """For each value of each parameter: that parameter's name, and the call's args and kwargs."""
    values = VALUES | OWN_VALUES.get(name, {})
    required = [each for each in parameters if each.default is each.empty or each.kind is each.POSITIONAL_ONLY]
    for parameter in parameters:
        for value in values[parameter.name]:
            usual = [value if each is parameter else values[each.name][0] for each in required]
            if parameter.kind is parameter.VAR_POSITIONAL:
                yield parameter.name, value, {}
            elif parameter in required:
                yield parameter.name, usual, {}
            else:
                for others in COMPANIONS.get(parameter.name, [{}]):
                    if others.keys() <= {each.name for each in parameters}:
                        yield parameter.name, usual, {parameter.name: value, **others}


def parameters_of(function, name, hidden=()):
    listed = inspect.signature(function).parameters
    named = [each for each in listed.values() if each.kind is not each.VAR_KEYWORD and each.name != "self"]
    behind = [each for each in HIDDEN.get(name, hidden) if each not in listed]
    assert behind or len(named) == len(listed) - ("self" in listed), "what does **kwargs take?"
    return named + [inspect.Parameter(each, inspect.Parameter.KEYWORD_ONLY, default=None) for each in behind]


def attempt(name, function, r, args, kwargs):
    """A list of the call's results, or what it raises."""

    own = r.copy()

    def made(value):
        return value.make(own) if isinstance(value, Of) else value

    try:
        result = function(own, *map(made, args), **{key: made(value) for key, value in kwargs.items()})
    except (rw.TraceError, TypeError, ValueError, IndexError, ZeroDivisionError, AttributeError) as error:
        return error
    results = list(result) if isinstance(result, tuple | list) else [] if result is None else [result]
    own = r if kwargs.get("overwrite_input") else own  # NumPy leaves that undefined.
    return [own, *(part for each in results for part in returnable(each, re.fullmatch(SELECTING, name)))]


def returnable(value, varies):
    """A row whose length depends on the data becomes its first elements and its shape."""
    if isinstance(value, np.dtype):
        return [np.ones((), value)]
    if np.ndim(value) == 0 or not varies:
        return [value]
    head, row = np.zeros_like(value.ravel(), shape=40), value.ravel()
    head[: row.size] = row
    return [head, *value.shape]


def outcomes_of(name, function, listed, row):
    """The trials share one kernel, unless one of them raises as it runs."""
    tried = []

    def body(r):
        tried.append(outcomes := [attempt(name, function, r, *trial[1:]) for trial in listed])
        found = [(at, each) for at, each in enumerate(outcomes) if isinstance(each, list)]
        return {"": r, **{(at, part): value for at, each in found for part, value in enumerate(each)}}

    try:
        # With no source, the harness runs as it is, and only the calls that it tries are traced.
        results = rw.launch(unrolled(body), row)
    except (ValueError, IndexError) as error:
        return [error] if len(listed) == 1 else [outcomes_of(name, function, [trial], row)[0] for trial in listed]
    return [
        [results[at, part] for part in range(len(each))] if isinstance(each, list) else each
        for at, each in enumerate(tried[0])
    ]


def compare(name, function, parameters, rows=ROWS):
    """Returns the parameters that worked."""
    listed, worked, faults = list(trials(name, parameters)), set(), []
    for row in rows:
        for (parameter, args, kwargs), ours in zip(listed, outcomes_of(name, function, listed, row), strict=True):
            numpys = attempt(name, function, row, args, kwargs)
            if isinstance(numpys, TypeError) and kwargs.get("axis", 0) in (None, (0,)):
                numpys = attempt(name, function, row, args, {"axis": 0})  # In a body, these always mean the row.
            if isinstance(ours, list):
                worked.add(parameter)
            if not agree(ours, numpys):
                faults.append(f"{name}(*{args}, **{kwargs}) on {row!r}: {ours!r}, but NumPy gives {numpys!r}")
    assert not faults, "\n".join(faults)
    return worked


def agree(ours, numpys):
    if isinstance(ours, Exception):
        return isinstance(ours, rw.TraceError) or isinstance(numpys, Exception)
    if isinstance(numpys, Exception) or len(ours) != len(numpys):
        return False
    return all(map(is_close, ours, map(np.asarray, numpys)))


def is_close(actual, expected):
    tolerance = {"f2": 4e-3, "f4": 1e-6, "f8": 1e-6}.get(expected.dtype.str[1:], 0)  # An out= may widen a float32.
    same_form = (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    return same_form and np.allclose(actual, expected, tolerance, 0, equal_nan=True)


def specified(name, result, others):
    """Without what NumPy leaves open. `others` are the arguments after the row."""
    if name.endswith("partition"):
        return result[others[0]]
    if name == "unique_values":
        return np.sort(result)
    return np.zeros_like(result) if name == "empty_like" else result


def assert_worked(parameters, worked, but=()):
    assert {each.name for each in parameters} - worked <= MAY_BE_REFUSED | set(but)


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda each: each.__name__)
def test_functions(function):
    name, parameters = function.__name__, parameters_of(function, function.__name__)

    def call(r, *args, **kwargs):
        return specified(name, function(*args, **kwargs), args[1:])

    rows = ROWS + [WITH_NAN] * name.startswith("nan") + [WITH_INFINITIES] * name.startswith(("is", "nan_to_num"))
    assert_worked(parameters, compare(name, call, parameters, rows), HIDDEN.get(name, ()))


@pytest.mark.parametrize("name", METHODS)
def test_methods(name):
    hidden = inspect.signature(getattr(np, name, np.ravel)).parameters.keys() & {*HIDDEN["reduce"], "mean"}
    parameters = parameters_of(getattr(np.ndarray, name), name, sorted(hidden))

    def call(r, *args, **kwargs):
        row = np.sort(r) if name == "searchsorted" else r.copy() if name in ("sort", "partition") else r
        result = getattr(row, name)(*args, **kwargs)
        return specified(name, row if result is None else result, args)

    worked = compare(name, call, parameters)
    if name not in ("diagonal", "trace"):  # A row has none. tests/test_arrays.py tries them on matrices.
        assert_worked(parameters, worked, HIDDEN.get(name, ()))


@pytest.mark.parametrize("ufunc", UFUNC_OBJECTS, ids=lambda each: each.__name__)
def test_ufuncs(ufunc):
    name = ufunc.__name__ if getattr(np, ufunc.__name__, None) is ufunc else "scipy"
    parameters = parameters_of(ufunc, name)
    worked = compare(name, lambda r, *args, **kwargs: ufunc(*args, **kwargs), parameters)
    assert_worked(parameters, worked, ["keepdims", "where", "axis"] if ufunc.signature or ufunc.nout > 1 else [])


@pytest.mark.parametrize("method", ["reduce", "accumulate", "reduceat", "outer", "at"])
def test_the_methods_of_ufuncs(method):
    worked, rows = set(), ROWS if method in ("reduce", "at") else ROWS[:1]
    binary = [each for each in UFUNC_OBJECTS if (each.nin, each.nout, each.signature) == (2, 1, None)]
    binary = [each for each in binary if each is not scipy.special.xlogy or method != "outer"]  # It has no float16.
    for ufunc in (np.add, np.minimum, np.multiply) if method == "at" else binary:
        bound = getattr(ufunc, method)
        parameters = parameters_of(bound, method, [] if method == "at" else ["dtype"])
        worked |= compare(method, lambda r, *args, bound=bound, **kwargs: bound(*args, **kwargs), parameters, rows)
    assert worked == ({each.name for each in parameters} if method != "reduceat" else set())
