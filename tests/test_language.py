"""What a body may use beyond ufuncs. Each body is its own oracle: it must give the same on a real row."""

import numpy as np
import pytest
from support.oracle import Case

import rowwise as rw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TABLE = np.float32([5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16])


def in_place(x, y):
    total = np.zeros_like(x)
    alias = total
    total += y
    total *= np.float64(2)
    x -= x.mean()
    flat = x.flatten()
    flat += 1
    return alias, x


def with_out(x, y):
    terms = x - x.max()
    np.exp(terms, out=terms)
    np.add(1, 2, out=terms, where=y > 2)
    np.multiply(terms, np.float64(3), terms)
    steps = np.floor(y)
    return terms, np.divide(x, steps, out=np.zeros_like(x), where=steps != 0), np.less(x, y, out=np.empty_like(x))


def unpacked(x, y):
    first, second, third = x[:3]
    return np.stack([third, first + second]), sum(y[:4])


def doubled_in_place(x):
    x *= 2
    return x


BODIES = {
    "where": lambda x, y: (np.where(x > y, x, 0), np.where(x > 1, 1.0, 2), np.where(y, 1, x.max())),
    "select": lambda x, y: np.select([x < 0, x < 1], [y, 2 * x], -1),
    "clip": lambda x, y: (np.clip(x, 0, y), x.clip(0.5), np.clip(x, None, 1), np.clip(rw.index(x), 2, 5.5)),
    "round": lambda x, y: (np.round(x), np.round(x.astype(np.float64), 2), np.around(rw.index(x) * 7, -1)),
    "like": lambda x, y: (np.zeros_like(x), np.ones_like(x, bool), np.full_like(x, y.max()), np.full_like(x, 2.7, int)),
    "nan_to_num": lambda x, y: np.nan_to_num(np.log(np.floor(x)), nan=-2, neginf=-3),
    "isclose": lambda x, y: (np.isclose(x, y, atol=0.5), np.isposinf(1 / np.floor(x)), np.isneginf(np.log(x // 1))),
    "sizes": lambda x, y: (len(x), x.size, x.shape[0], np.ndim(x), np.size(x[1:]), x.sum().ndim, x.sum().size),
    "dtypes": lambda x, y: (x + np.finfo(x.dtype).dtype.type(1), rw.index(x).astype(np.result_type(x, 1.0))),
    "ufunc dtype": lambda x, y: np.add(x, y, dtype=np.float64),
    "methods": lambda x, y: (x.sum(), x.prod(), x.var(ddof=1), x.std(), x.argmin(), (x > 0).all(), x.dot(y), x.copy()),
    "where=": lambda x, y: (
        np.sum(x, where=y > 0),
        np.prod(x, where=y > 2),
        np.mean(x, where=y > 3),
        np.std(x, where=y > 0, ddof=1),
        np.max(x, where=y > 3, initial=-1),
        np.any(x > 2, where=y > 1),
        np.all(x > 0, where=y > 2),
    ),
    "initial=": lambda x, y: (np.sum(x, initial=5), np.prod(x, initial=2.5), np.min(x, initial=y.min())),
    "dtype=": lambda x, y: (
        np.sum(x, dtype=np.float64),
        np.sum(x * 9, dtype=np.int8),
        np.mean(rw.index(x), dtype=np.float32),
        np.var(x, dtype=np.float64),
        np.sum(x > 1, dtype=bool),
    ),
    "mean=": lambda x, y: (np.var(x, mean=y.mean()), np.std(x, correction=2)),
    "axis and keepdims": lambda x, y: (x - x.max(axis=-1, keepdims=True), np.sum(x, 0, keepdims=True), y.sum()[None]),
    "nan forms": lambda x, y: tuple(
        f(np.log(x)) for f in (np.nansum, np.nanprod, np.nanmean, np.nanstd, np.nanmin, np.nanmax, np.nanargmax)
    ),
    "counts": lambda x, y: (np.count_nonzero(x > 1), np.sum(x > y), np.mean(x > 1), np.var(x > 1), np.prod(x > -2)),
    "average": lambda x, y: (
        np.average(x, weights=y * y),
        *np.average(x, returned=True),
        np.average(TABLE, weights=x * x),
    ),
    "dot": lambda x, y: (x @ y, np.dot(TABLE, x), np.dot(x, 2), np.vecdot(x, y), np.inner(x, y), (x > 2) @ (y > 2)),
    "norms": lambda x, y: tuple(np.linalg.norm(x, ord) for ord in (None, 0, 1, 2.5, -1, np.inf, -np.inf)),
    "ufunc.reduce": lambda x, y: (np.add.reduce(x), np.maximum.reduce(x), np.fmin.reduce(np.log(x), initial=0)),
    "reductions of a scalar": lambda x, y: (np.sum(x.max()), np.max(x.min()), np.argmax(x.sum()), np.any(x[0] > 1)),
    "static indices": lambda x, y: (x[0], x[-1], x[np.int64(5)], x[..., 2], x[[3, -2, 3]], x[TABLE > 10]),
    "computed indices": lambda x, y: (
        y[x.argmax()],
        (x * y)[rw.index(x) // 2],
        np.take(x, x.argmin() + 9, mode="wrap"),
    ),
    "a captured table": lambda x, y: (rw.strided_load(TABLE, (x > 1) * 5, 2), x * TABLE, x[:2] + [1, 2]),  # noqa: RUF005
    "slices": lambda x, y: (x[2:], x[:-3] * y[3:], x[::-1], x[1::3], x[9:2:-2][1:], x[:1] - y, x[5:5], x[5:5].sum()),
    "slices of slices of work": lambda x, y: (np.exp(x - x.max()) * rw.index(x))[1:][::2][::-1].argmax(),
    "roll": lambda x, y: (np.roll(x, 1), np.roll(x * y, -14), np.roll(x, x.argmax()), np.flip(np.roll(x[1:], 5))),
    "diff": lambda x, y: (np.diff(x), np.diff(x, 3), np.diff(x > 1), np.diff(x, prepend=0), np.diff(x, append=x[0])),
    "concatenate": lambda x, y: (
        np.concatenate([x[6:], y[:6]]),
        np.concatenate([x, rw.index(x), [7, x[0]], TABLE[:2]]),
        np.concatenate([x[1:] * x[:-1], np.concatenate([x[:2], -x[:0], y[::-1]])])[3:],
        np.append(x, x.sum()).mean(),
        np.hstack([1, x]),
    ),
    "split": lambda x, y: (*np.split(x, 2), *np.array_split(y, 5), *np.split(x, [1, -3])),
    "trapezoid": lambda x, y: (np.trapezoid(x), np.trapezoid(x, y), np.trapezoid(TABLE, x), np.trapezoid(x, dx=y[0])),
    "in place": in_place,
    "a ufunc's out= and where=": with_out,
    "unpacking": unpacked,
    "inlined": lambda x, y: (
        rw.softmax(x * 2),
        rw.logsumexp(x, b=y * y),
        rw.layer_norm(x, y),
        rw.sum(x, keepdims=True),
    ),
    "an inlined kernel has its own rows": lambda x, y: rw.kernel(doubled_in_place)(x) + x,
}


@pytest.mark.parametrize("name", BODIES)
@pytest.mark.parametrize(("shape", "axis"), [((9, 12), 1), ((12, 21), 0)], ids=["along", "across"])
def test_a_body_gives_what_it_does_on_a_real_row(name, shape, axis):
    Case(name, rw.kernel(BODIES[name]), lambda draw: (draw.normal(), draw.normal()), floor=1, ulps=32).check(
        shape, axis
    )


def test_a_body_may_change_its_row_but_never_the_callers_array():
    x = np.ones((2, 3))
    assert (rw.launch(doubled_in_place, x) == 2).all()
    assert (x == 1).all()


def test_a_bound_beyond_the_dtype_does_not_clip():
    x = np.uint8([0, 7, 255])
    np.testing.assert_array_equal(rw.launch(lambda x: np.clip(x, -5, 300), x), x, strict=True)


def test_a_row_of_one_element_broadcasts():
    x = np.array([[2.0], [3.0]])
    np.testing.assert_array_equal(rw.launch(lambda x: x * TABLE, x), x * TABLE)
    np.testing.assert_array_equal(rw.launch(lambda x: x - x.sum(keepdims=True) + x[::-1], x), x)


def test_a_python_float_stays_weak_through_pythons_operators_only():
    def body(x, t):
        return x * t, x * (1 / t - 2) ** 2, x * (t > 1), x * np.sqrt(t), x * ((t > 1) + (t > 0)), -t

    x = np.float32([1, 2, 3])
    for t in (2.0, np.float64(2), np.float32(2)):
        for actual, expected in zip(rw.launch(body, x, t), body(x, t), strict=True):
            assert actual.dtype == np.asarray(expected).dtype
            np.testing.assert_allclose(actual, expected, rtol=1e-7)


def test_explain_points_at_a_promotion_to_float64():
    def body(x):
        return x * np.float64(2)

    x = np.ones((2, 3), np.float32)
    (note,) = [note for note in rw.kernel(body).explain(x).notes if "float64" in note]
    assert f"{__file__}:{body.__code__.co_firstlineno + 1}" in note
    for builtin in (rw.var, rw.vector_norm, rw.normalize, rw.layer_norm, rw.logsumexp):
        assert not any("float64" in note for note in builtin.explain(x).notes)


def test_a_mask_squared_has_the_dtype_that_numpy_gives_it():
    assert rw.launch(lambda x: (x > 0) ** 2, TABLE).dtype == np.int8
    assert rw.launch(lambda x: (x > 0) ** 3, TABLE).dtype == np.int64
