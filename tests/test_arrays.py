"""Values of more than one dimension inside a body, compared with NumPy row by row."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view as windows
from support.row_by_row import assert_as_numpy

import rowwise as rw

RNG = np.random.default_rng(5)
WARP = np.array([[1.0, 0.1, 3], [-0.1, 1, 2], [1e-3, 0, 1]])
TALL, WIDE, CUBE = RNG.normal(size=(100, 12)), RNG.normal(size=(5, 120)), RNG.normal(size=(2, 3, 4))


def rows(length, dtype="float64", has_nan=False, seed=0):
    values = np.random.default_rng(seed).integers(-8, 9, (7, length)) / (2 if "float" in dtype else 1)
    if has_nan:
        values[1, ::5], values[2, 1::7] = np.nan, np.nan
    return values.astype(dtype)


def named(**bodies):
    return pytest.mark.parametrize("body", bodies.values(), ids=bodies)


# A row of 12 is taken an element at a time, and one of 120 is cut into rows.
either_size = pytest.mark.parametrize("length", [12, 120])


@either_size
@named(
    reshape=lambda x: (x.reshape(3, -1), x.reshape((-1, 2, 2)), np.reshape(x, (4, -1), order="F"), x.reshape(-1)),
    transpose=lambda x: (x.reshape(3, -1).T, x.reshape(2, 3, -1).transpose(2, 0, 1), x.reshape(2, 3, -1).mT, x.T),
    ravel=lambda x: (x.reshape(3, -1).T.ravel(), (x.reshape(-1, 3) * 2).ravel(), (x.reshape(3, -1) + x[0]).flatten()),
    computed_ravel=lambda x: (x.reshape(-1, 3) * np.stack([x[0], x[1], x[2]])).reshape(2, -1),
    new_axes=lambda x: (x[None], x[:, None], x[None, ..., None].squeeze(0), np.atleast_2d(x[0]), x[0][None, None]),
    moved=lambda x: (np.moveaxis(x.reshape(2, 3, -1), 0, -1), np.swapaxes(np.expand_dims(x, 0), 0, 1)),
    flipped=lambda x: (np.flip(m := x.reshape(3, -1)), np.flipud(m), np.fliplr(m), np.rot90(m), np.roll(m, 1)),
    rolled=lambda x: (np.roll(m := x.reshape(3, -1), 1, 0), np.roll(m, (1, -2), (0, 1)), np.roll(m, x.argmax(), 0)),
    split=lambda x: (*np.split(m := x.reshape(2, -1), 2), *np.hsplit(m, [1]), *np.array_split(m, 4, 1)),
    unpacked=lambda x: (*x.reshape(3, -1), *x.reshape(-1, 2).T),
    stack=lambda x: (np.stack([x, -x]), np.stack([x, x * x, x + 1], 1), np.stack([x.reshape(2, -1)] * 2, -1)),
    vstack=lambda x: (np.vstack([x, np.ones(len(x))]).T, np.vstack([x.reshape(2, -1), x[::2]]), np.dstack([x, x])),
    columns=lambda x: (np.column_stack([x, x**2]), np.column_stack([x.reshape(-1, 3), x[::3]])),
    concatenate=lambda x: (np.hstack([m := x.reshape(2, -1), -m]), np.concatenate([m, m]), np.append(m, m[0])),
    block=lambda x: np.block([[m := x.reshape(2, -1), m[:, :1]], [m[0], x[0]]]),
    tiled=lambda x: (np.tile(x.reshape(2, -1), (2, 2)), np.repeat(x[:, None], 3, 1), np.delete(x.reshape(3, -1), 1, 0)),
    broadcast=lambda x: (np.broadcast_to(x, (2, len(x))), *np.meshgrid(x[:3], x), *np.broadcast_arrays(x[:2, None], x)),
    triangles=lambda x: (
        np.diag(x[:3]),
        np.diag(x[:9], 1),
        np.diag(x[:2], -1),
        np.triu(m := x.reshape(3, -1), 1),
        np.tril(m),
    ),
    diagonals=lambda x: (np.diag(m := x.reshape(3, -1)), m.diagonal(1), m.trace(), np.trace(x.reshape(2, 2, -1))),
    vander=lambda x: (np.vander(x, 3), np.vander(x[:3], increasing=True)),
    filled=lambda x: (np.zeros_like(m := x.reshape(3, -1)), np.full_like(m, x[1], int), np.ones_like(x, shape=(2, 3))),
    windows=lambda x: (windows(x, 3), windows(x, 4)[::2].mean(1), windows(x.reshape(3, -1), (2, 2)).max((2, 3))),
    constant=lambda x: WARP,
)
def test_shapes(body, length):
    assert assert_as_numpy(body, rows(length))


@either_size
@named(
    basic=lambda x: ((m := x.reshape(3, -1))[1, 2], m[-1], m[:, 1], m[::-1, 1::2], m[..., None, 0], m[1][2], m[1:1]),
    static=lambda x: ((m := x.reshape(3, -1))[[2, 0]], m[:, [0, 3, 0]], m[[0, 1], [1, 2]], m[np.ix_([0, 2], [1, 3])]),
    apart=lambda x: ((m := x.reshape(2, 3, -1))[0, :, [1, 0]], m[[0, 1], :, [1, 0]], m[:, [0, 1], [1, 0]]),
    static_mask=lambda x: ((m := x.reshape(3, -1))[[True, False, True]], m[np.eye(*m.shape, dtype=bool)]),
    matrix_index=lambda x: (x[np.arange(6).reshape(2, 3)], x[np.argsort(x).reshape(2, -1)], x.take([[0], [-1]])),
    per_row=lambda x: ((m := x.reshape(3, -1) * 2)[i := x[:3].argmax()], m[i, -1 - i], m[:, i], m[i][i], m[i, 1:3]),
    per_element=lambda x: ((m := x.reshape(3, -1))[i := (x > 0) * 2], m[i, i], m[1, i], m[:, i[:2]], m[i[:2, None], i]),
    sorted_lines=lambda x: (m := x.reshape(-1, 2))[np.argsort(m[:, 0], kind="stable")],
    take=lambda x: (np.take(m := x.reshape(3, -1), i := x[:5].astype(int), 0, mode="wrap"), m.take(i, mode="clip")),
    take_along=lambda x: np.take_along_axis(m := x.reshape(3, -1), m.argmax(0)[None], 0),
    mask=lambda x: (
        (m := x.reshape(3, -1))[m > 0].sum(),
        m[:, m[0] > 0].sum(1),
        m.T[m[1] > 1].sum(0),
        m[m[:, 0] > 0].sum(),
    ),
    traced_slice=lambda x: x.reshape(2, -1)[:, : x[:4].argmax()].sum(1),
    positions=lambda x: (*np.unravel_index((m := x.reshape(3, -1)).argmax(), m.shape), *map(np.sum, np.nonzero(m))),
    out_of_range=lambda x: x.reshape(3, -1)[x[0].astype(int)],
    other_axis_out_of_range=lambda x: x.reshape(-1, 3)[0, x[:2].astype(int)],
)
def test_indexing(body, length):
    assert assert_as_numpy(body, rows(length))


REDUCTIONS = [
    "sum",
    "prod",
    "mean",
    "var",
    "std",
    "min",
    "max",
    "argmin",
    "argmax",
    "any",
    "all",
    "ptp",
    "count_nonzero",
    "median",
]
REDUCTIONS += ["nansum", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax", "nanmedian", "cumsum", "sort"]


@either_size
@pytest.mark.parametrize(("dtype", "has_nan"), [("float32", True), ("int8", False)])
@pytest.mark.parametrize("name", REDUCTIONS)
def test_functions_along_each_axis(name, dtype, has_nan, length):
    function = getattr(np, name)

    def body(x):
        stacked = np.stack([x, x[::-1], x // 2])
        return *(function(stacked, axis=axis) for axis in (0, 1, None)), function(x.reshape(2, -1, 3), axis=-1)

    x = rows(length, dtype, has_nan)
    assert assert_as_numpy(body, np.sign(x) if name == "prod" else x)


@either_size
@named(
    kept=lambda x: ((m := x.reshape(3, -1)) - m.mean(0, keepdims=True), m / m.std(1, ddof=1, keepdims=True)),
    two_axes=lambda x: ((m := x.reshape(2, 3, -1)).sum((0, 2)), m.max((0, 1), keepdims=True), np.median(m, (0, 2))),
    where=lambda x: (
        (m := x.reshape(3, -1)).sum(0, where=m > 0),
        m.max(1, initial=1, where=m[0] < 2),
        m.var(0, where=m < 4),
    ),
    average=lambda x: (np.average(m := x.reshape(3, -1), 0, [1, 2, 3]), np.average(m, 1, m * m + 1), np.average(m)),
    norms=lambda x: tuple(
        np.linalg.norm(x.reshape(3, -1), *each) for each in [(), (1,), (np.inf,), (2, 0), (3, 1), (1, 0)]
    ),
    quantiles=lambda x: (np.percentile(m := x.reshape(3, -1), 30, 0), np.quantile(m, [0.1, 0.5], 1, keepdims=True)),
    differences=lambda x: (
        np.diff(m := x.reshape(3, -1), axis=0),
        np.diff(m, 2),
        np.diff(m, prepend=0),
        *np.gradient(m),
    ),
    trapezoid=lambda x: (np.trapezoid(m := x.reshape(3, -1)), np.trapezoid(m, x[:3], axis=0)),
    argsort=lambda x: np.argsort(x.reshape(3, -1), 1, kind="stable"),
    ufunc_methods=lambda x: (
        np.add.reduce(m := x.reshape(3, -1)),
        np.maximum.reduce(m, 1),
        np.hypot.reduce(m),
        np.minimum.accumulate(m),
    ),
    pairs=lambda x: (np.abs(x[:, None] - x[None, :]).mean(), (x[:, None] > x).sum(1), np.subtract.outer(x[:3], x)),
    elementwise=lambda x: (
        np.where((m := x.reshape(3, -1)) > 0, m, m[0]),
        m.clip(0, m[:, :1] + 9),
        *divmod(m, 2),
        np.exp(m.T),
    ),
    select=lambda x: (
        np.select([(m := x.reshape(3, -1)) > 1, m[0] < 0], [m, 7], -1),
        m.astype(np.int16),
        m.round(),
        np.allclose(m, 0),
    ),
    apply=lambda x: np.apply_along_axis(lambda row: np.outer(row[:2], row[:3]), 0, x.reshape(3, -1)[:, :4]),
    kernels=lambda x: (rw.softmax(m := x.reshape(3, -1)), rw.logsumexp(m, axis=1), rw.sum(m), rw.softmax(m, axis=None)),
    matmul=lambda x: ((m := x.reshape(3, -1)) @ m.T, WARP @ m, m.T @ WARP, x[:3] @ m, WARP @ x[:3], x[:3] @ WARP),
    batched=lambda x: (
        CUBE @ x[:4],
        x[:3] @ CUBE,
        x.reshape(-1, 2, 3)[:2] @ CUBE,
        np.vecdot(x.reshape(-1, 3), WARP[0]),
    ),
    large=lambda x: (TALL @ x[:12], WIDE[:, : len(x)] @ x, x @ WIDE.T[: len(x)], TALL[:, :3] @ x[:6].reshape(3, 2)),
    dot=lambda x: (np.dot(CUBE, m := x[:12].reshape(4, 3)), m.dot(x[:3]), np.inner(m, m), np.vdot(m, m), np.dot(m, 2)),
    outer=lambda x: (np.outer(x[:3], x), np.kron(x[:4].reshape(2, 2), WARP), np.tensordot(CUBE, x[:12].reshape(3, 4))),
    einsum=lambda x: (
        np.einsum("ij,kj->ik", m := x.reshape(3, -1), m),
        np.einsum("ii", m[:, :3]),
        np.einsum("i,ij,j", x[:3], WARP, x[3:6]),
        np.einsum("...i,...i->...", m, m),
        np.einsum("ba", m),
    ),
    cross=lambda x: (
        np.cross(x[:3], x[3:6]),
        np.cross(x.reshape(-1, 3), [0, 0, 1]),
        np.cross(m := x.reshape(3, -1), m[:, ::-1], axis=0),
    ),
    powers=lambda x: (
        np.linalg.matrix_power(m := x[:4].reshape(2, 2), 3),
        np.linalg.matrix_power(m, 0),
        np.linalg.multi_dot([m, m, x[:2]]),
    ),
    selections=lambda x: (
        (a := np.vstack([x[x > 0], x[x > 0] ** 2]).T).T @ a,
        (a - a.mean(0)).std(0),
        a[:, 1].sum(),
        a[1:].sum(1).sum(),
        a.shape[0],
    ),
    selection_pairs=lambda x: np.abs(x[x > 0].reshape(-1, 1) - x[:3]).sum(0),
    first_of_selection=lambda x: np.stack([x, -x], 1)[x > 3][0],
)
def test_arithmetic(body, length):
    assert assert_as_numpy(body, rows(length))


def elements(x):
    m = np.zeros_like(x).reshape(3, -1)
    m[0, 1], m[1][2], m[-1, x[:3].argmax()] = x[0], 5, x[2]
    m[x[:3].argmin()][0] += 1
    return m, m[1, 2]


def lines(x):
    m = np.stack([x, x, x], 1)
    first = m[:, 0]
    m[:, 0], m[1], m[2:4, 1:] = -x, x[:3], [[1], [2]]
    m[:, 2] *= 2
    m.T[1][::2] = 0
    return m, first


def through_views(x):
    m = x.reshape(-1, 3)
    m[1, 1] = 100
    for column in m.T:
        column -= column.min()
    x[0] = 7
    return x, m.sum(0)


def in_place(x):
    m = x.reshape(3, -1) * 1
    same = m
    m -= m.mean(0)
    m.T[...] *= np.stack([x[0], x[1], x[2]])
    np.add(m, 1, out=m, where=m > 0)
    m[::-1] = m
    return same


def masked(x):
    m = x.reshape(3, -1).copy()
    m[m < -2] = 0
    m[m > 1] *= 10
    m[:, m[0] == 0] = [[1], [2], [3]]
    m[[0, 2], [1, 1]] = x[:2]
    m[x[:3].argsort(kind="stable")[:2], 0] = 9
    np.fill_diagonal(m, -1)
    return m


def in_a_selection(x):
    kept = x[x > 0]
    design = np.ones_like(x, shape=(kept.size, 2))
    design[:, 1] = kept
    design *= 2
    return design.T @ design


def read_only(x):
    windows(x, 2)[0][0] = 1


def misfit(x):
    x.reshape(3, -1)[:2] = x[:5]


@either_size
@pytest.mark.parametrize("body", [elements, lines, through_views, in_place, masked, in_a_selection])
def test_assignment(body, length):
    assert assert_as_numpy(body, rows(length))


def test_long_rows_are_cut_into_strided_slices():
    def body(x):
        blocks = x.reshape(-1, 6)
        return blocks.mean(1), blocks.max(0), np.median(windows(x, 5), axis=-1), x.reshape(60, 100).std(1)

    assert assert_as_numpy(body, rows(6000, "float32"), order="F")


@named(
    pairs=lambda x: (x[:, None] - x).sum(),
    product=lambda x: np.ones((1000, 1000)) @ x,
    lines=lambda x: np.argsort(np.stack([x, x]), axis=0),
    unpacked=lambda x: np.concatenate([*x[:, None]]),
)
def test_an_array_that_is_not_small_is_refused(body):
    with pytest.raises(rw.TraceError, match=r"test_arrays.py:\d+: an array of shape .* more than 512 rows"):
        rw.launch(body, np.ones((2, 1000)))


@named(
    reshape=lambda x: x.reshape(5, -1),
    broadcast=lambda x: x.reshape(3, 4) + x[:3],
    product=lambda x: WARP @ x,
    stack=lambda x: np.stack([x, x[1:]]),
    index=lambda x: x.reshape(3, 4)[3],
    too_many=lambda x: x.reshape(3, 4)[0, 0, 0],
    axis=lambda x: x.reshape(3, 4).sum(2),
    read_only=read_only,
    misfit=misfit,
)
def test_numpys_errors_name_the_line(body):
    with pytest.raises((ValueError, IndexError)) as expected:
        body(np.ones(12))
    with pytest.raises(expected.type, match=r"test_arrays.py:\d+: "):
        rw.launch(body, np.ones((2, 12)))
