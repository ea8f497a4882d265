"""`offsets=` and `by=` on NumPy arrays, against a loop over the groups."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import groups
from support.groups import BODIES, KERNELS, assert_as_looped, members_of, offsets_of
from support.tiers import planned_for, threads

import rowwise as rw
from rowwise.cpu import tuning

RNG = np.random.default_rng(0)
EXAMPLES = settings(max_examples=12, deadline=None, derandomize=True, database=None)
# The other axes, the grouped axis among them, and the order in memory.
LAYOUTS = st.sampled_from([((), 0, "C"), ((3,), 1, "C"), ((19,), 0, "C"), ((2, 3), 1, "C"), ((2, 3), 2, "F")])
X = RNG.normal(size=6)


def array_of(size, layout):
    kept, axis, order = layout
    return np.asarray(RNG.normal(size=(*kept[:axis], size, *kept[axis:])), order=order), axis


@pytest.mark.parametrize("body", BODIES)
@EXAMPLES
@given(data=st.data(), layout=LAYOUTS)
def test_offsets_agree_with_a_loop(body, data, layout):
    offsets = offsets_of(data.draw(groups.lengths(shortest=int(body not in groups.TAKING_EMPTY_ROWS))))
    if offsets[-1]:
        x, axis = array_of(offsets[-1], layout)
        assert_as_looped(body, KERNELS[body](x, axis=axis, offsets=offsets), x, members_of(offsets), axis)


@pytest.mark.parametrize("body", BODIES)
@EXAMPLES
@given(sizes=groups.lengths(shortest=1), missing=st.integers(0, 5), layout=LAYOUTS)
def test_labels_agree_with_a_loop(body, sizes, missing, layout):
    labels = RNG.permutation(np.r_[np.repeat(np.arange(len(sizes)) * 3.0 - 7, sizes), [np.nan] * missing])
    members = [np.flatnonzero(labels == each) for each in np.unique(labels)[: len(sizes)]]
    x, axis = array_of(len(labels), layout)
    by = labels if missing else labels.astype(int)
    assert_as_looped(body, KERNELS[body](x, axis=axis, by=by), x, members, axis)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("layout", [((), 0, "C"), ((2,), 1, "C"), ((3,), 0, "C")])
@pytest.mark.parametrize("body", [groups.moments, groups.extremes])
def test_many_windows_and_groups_that_run_alone(body, layout, count, monkeypatch):
    small = tuning.Batching(window_elements=256, longest_in_scratch=8192, least_alone=4096)
    monkeypatch.setattr(tuning, "TUNING", tuning.TUNING._replace(batching=small))
    sizes = RNG.permutation(np.r_[RNG.geometric(0.02, 400), 9000, 50_000])
    labels = RNG.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x, axis = array_of(len(labels), layout)
    with threads(count):
        runs, scattered = (
            KERNELS[body](x, axis=axis, **own) for own in ({"offsets": offsets_of(sizes)}, {"by": labels})
        )
    assert_as_looped(body, runs, x, members_of(offsets_of(sizes)), axis)
    assert_as_looped(body, scattered, x, [np.flatnonzero(labels == each) for each in range(len(sizes))], axis)


@pytest.mark.parametrize("kernel", [rw.sum, rw.var, rw.logsumexp, rw.softmax, rw.cumsum])
@pytest.mark.parametrize("kept", [(), (20,)])
def test_a_group_has_the_bits_of_a_dense_row_whatever_the_others_are(kernel, kept):
    offsets = offsets_of([1, 7, 7, 32, 33, 100, 100, 256, 257, 3000, 300_000 if not kept else 9])
    x = RNG.normal(size=(offsets[-1], *kept)).astype(np.float32)
    alone = [kernel(x[own[0] : own[-1] + 1], axis=0) for own in members_of(offsets)]
    expected = np.concatenate(alone) if alone[0].shape[:1] == (1,) else np.stack(alone)
    np.testing.assert_array_equal(kernel(x, axis=0, offsets=offsets), expected)
    labels = np.repeat(np.arange(len(alone)), np.diff(offsets))
    mixed = np.argsort(np.concatenate([np.sort(RNG.random(size)) for size in np.diff(offsets)]))
    result = kernel(x[mixed], axis=0, by=labels[mixed])
    np.testing.assert_array_equal(result, expected[mixed] if len(expected) == len(x) else expected)


DAYS = np.array(["2021-03", "2020-01", "NaT", "2021-03", "2020-01", "2020-02"], "M8[M]")
LABELS = {
    "floats": [9.5, -1.0, np.nan, 9.5, -1.0, 0.25],
    "strings": ["c", "a", None, "c", "a", "b"],
    "strings and NaN": ["c", "a", float("nan"), "c", "a", "b"],
    "string dtype": np.array(["c", "a", None, "c", "a", "b"], np.dtypes.StringDType(na_object=None)),
    "dates": DAYS,
    "nanoseconds": DAYS.astype("M8[ns]"),
    "masked": np.ma.masked_equal([7, -3, 0, 7, -3, 2], 0),
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_missing_labels_are_left_out(labels):
    np.testing.assert_array_equal(rw.sum([1, 2, 4, 8, 16, 32], by=labels), [18, 32, 9])
    np.testing.assert_array_equal(rw.cumsum([1, 2, 4, 8, 16, 32], by=labels), [1, 2, 0, 9, 18, 32])
    np.testing.assert_array_equal(rw.cumsum([1.0, 2, 4, 8, 16, 32], by=labels), [1, 2, np.nan, 9, 18, 32])


@pytest.mark.parametrize(
    "distinct",
    [
        np.array([-128, 0, 127], np.int8),
        np.array([-(2**63), 0, 2**63 - 1]),
        np.array([2**63 - 2, 2**63 - 1, 2**63], np.uint64),
        np.array([2**31 - 3, 2**31, 2**31 + 5], np.uint32),
        np.array([1, 256, 257], ">i4"),
        np.array([b"a", b"ab", b"b"]),
        np.array(["a", "ab", "b"]),
        np.array([1, 2, 9], "m8[s]"),
    ],
    ids=lambda each: str(each.dtype),
)
def test_labels_come_out_in_sorted_order(distinct):
    np.testing.assert_array_equal(rw.sum([1, 2, 4, 8, 16], by=distinct[[2, 0, 1, 0, 2]]), [10, 4, 17])


def test_a_label_that_a_sample_misses():
    labels = np.zeros(100_000, int)
    labels[[1, 77]] = 3000, -500
    np.testing.assert_array_equal(rw.sum(np.ones(len(labels)), by=labels), [1, len(labels) - 2, 1])


def test_infinity_stays_in_its_group():
    np.testing.assert_array_equal(rw.sum([3, np.inf, 1, 2, 4], by=[0, 0, 0, 1, 1]), [np.inf, 6])


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "float16", ">f4", "int64"])
@pytest.mark.parametrize("size", [50, 70_000])
def test_dtypes_and_strides(dtype, size):
    x, labels = RNG.integers(0, 4, 2 * size).astype(dtype)[::-2], RNG.integers(0, 9, size)
    np.testing.assert_array_equal(rw.max(x, by=labels), [x[labels == each].max() for each in np.unique(labels)])
    result = rw.cummax(x, by=labels)
    for each in range(9):
        np.testing.assert_array_equal(result[labels == each], np.maximum.accumulate(x[labels == each]))


def test_no_groups_and_no_rows():
    assert rw.max(np.zeros((3, 0)), axis=1, offsets=[0]).shape == (3, 0)
    assert rw.max(np.zeros(0), by=[]).shape == (0,)
    assert rw.sum(np.zeros((0, 6)), axis=1, offsets=[0, 2, 6]).shape == (0, 2)
    np.testing.assert_array_equal(rw.sum(np.zeros(0), offsets=[0, 0, 0]), [0, 0])
    assert rw.softmax(np.zeros(0), offsets=[0, 0]).shape == (0,)
    np.testing.assert_array_equal(rw.softmax(X[:2], by=[None, None]), [np.nan, np.nan])


@rw.kernel
def with_roles(x, other, column: rw.PerColumn, group: rw.PerRow, table: rw.Whole, scale):
    return (x * column + other).sum() * group + table.sum() * scale


@pytest.mark.parametrize("axis", [0, 1])
def test_roles(axis):
    labels, (x, other), column = np.array([1, 0, 1, 1, 0, 2]), RNG.normal(size=(2, 6, 4)), RNG.normal(size=6)
    sums = np.stack([(x * column[:, None] + other[:1])[labels == each].sum(0) for each in range(3)])
    for group in (RNG.normal(size=3), RNG.normal(size=(3, 4))):
        turned = (np.moveaxis(each, 0, axis) if each.ndim > 1 else each for each in (x, other[:1], column, group))
        result = with_roles(*turned, np.ones((2, 5)), 0.5, axis=axis, by=labels)
        np.testing.assert_allclose(np.moveaxis(result, axis, 0), sums * group.reshape(3, -1) + 5)
    with pytest.raises(ValueError, match="PerColumn"):  # The dense call has not learned another role.
        with_roles(x, x, x, 1.0, np.ones(2), 0.5)


def test_built_ins_with_further_arguments():
    offsets, weights = [0, 2, 6], RNG.random(6)
    both = [slice(0, 2), slice(2, 6)]
    x = RNG.normal(size=(6, 3))
    expected = [np.average(x[each], 0, weights[each]) for each in both]
    np.testing.assert_allclose(rw.average(x, 0, weights, offsets=offsets), expected)
    expected = np.concatenate([rw.layer_norm(X[each], weights[each]) for each in both])
    np.testing.assert_allclose(rw.layer_norm(X, weights, offsets=offsets), expected)
    expected = np.transpose([np.quantile(X[each], [0.2, 0.7]) for each in both])
    np.testing.assert_allclose(rw.quantile(X, [0.2, 0.7], offsets=offsets), expected)
    np.testing.assert_array_equal(rw.top_k(X, 2, offsets=offsets).indices, [np.argsort(-X[each])[:2] for each in both])
    expected = [rw.cross_entropy(X[each], label) for each, label in zip(both, np.array([1, 3]), strict=True)]
    np.testing.assert_allclose(rw.cross_entropy(X, np.array([1, 3]), offsets=offsets), expected)


def test_an_output_as_long_as_every_group_is_told_from_one_for_each_element():
    weights = np.array([1.0, 2, 3])
    assert rw.launch(lambda x: x.reshape(-1, 3).mean(0), X, offsets=[0, 3, 6]).shape == (2, 3)
    assert rw.launch(groups.extremes, X, offsets=[0, 3, 6]).shape == (2, 3)
    assert rw.launch(lambda x: x * weights, X, offsets=[0, 3, 6]).shape == (6,)


def test_out_may_be_the_input():
    x = X.copy()
    assert rw.cumsum(x, by=[0, 1, 0, 1, 0, 1], out=x) is x
    np.testing.assert_allclose(x[::2], np.cumsum(X[::2]))


def test_a_body_that_can_take_the_keyword_gets_it():
    np.testing.assert_array_equal(rw.launch(lambda x, by: x * by, X, by=2.0), 2 * X)
    np.testing.assert_array_equal(rw.launch(lambda x, **more: x + more["offsets"], X, offsets=X), 2 * X)
    assert rw.sum(X, by=None, offsets=None) == rw.sum(X)


def test_a_check_raises_the_error_of_the_program_that_failed():
    @rw.kernel
    def checked(x):
        if x.min() < 0:
            raise KeyError("negative")
        return x[-1] + x[:2].sum()

    offsets = offsets_of([1, 2, 40, 300])
    np.testing.assert_array_equal(checked(np.ones(343), offsets=offsets), [2, 3, 3, 3])
    with pytest.raises(KeyError, match="negative"):
        checked(np.r_[np.ones(342), -1], offsets=offsets)


def test_explain_and_compile(compiler):
    kernel, offsets = rw.kernel(lambda x: np.tanh(x * 1.75).sum()), offsets_of([3, 500])
    x = RNG.normal(size=503)
    before = kernel(x, offsets=offsets)
    assert "2 groups, of 3 to 500 columns" in kernel.explain(x, offsets=offsets).notes[-1]
    kernel.compile(x, offsets=offsets)
    assert not any("until it is fused" in note for note in kernel.explain(x, offsets=offsets).notes)
    np.testing.assert_array_equal(kernel(x, offsets=offsets), before)


MISUSES = [
    (lambda: rw.sum(X, offsets=[1, 6]), ValueError, "start at 0"),
    (lambda: rw.sum(X, offsets=[0, 5]), ValueError, "ends at 5.*length 6"),
    (lambda: rw.sum(X, offsets=[0, 9, 6]), ValueError, "never fall.*9 to 6"),
    (lambda: rw.sum(X, offsets=np.array([0, 2**63, 6], np.uint64)), ValueError, "never fall"),
    (lambda: rw.sum(X, offsets=[0, 2**63 - 1, -2, 6]), ValueError, "never fall"),
    (lambda: rw.sum(X, offsets=[]), ValueError, "one more"),
    (lambda: rw.sum(X, offsets=[0.0, 6.0]), TypeError, "integers"),
    (lambda: rw.sum(X, by=[0, 1]), ValueError, "2 labels.*length 6"),
    (lambda: rw.sum(X, by=np.zeros((6, 1))), ValueError, "one label for each column"),
    (lambda: rw.sum(X, by="key"), TypeError, "pass the labels"),
    (lambda: rw.sum(X, by=[1, "a"] * 3), TypeError, "put in order"),
    (lambda: rw.sum(X, by=X, offsets=[0, 6]), ValueError, "not both"),
    (lambda: rw.sum(X.reshape(2, 3), by=[0, 1]), ValueError, "one axis"),
    (lambda: rw.max(X, offsets=[0, 0, 6]), ValueError, "a group is empty"),
    (lambda: rw.sum(X, offsets=[0, 6], out=np.empty(2)), ValueError, "shape"),
    (lambda: rw.launch(np.diff, X, offsets=[0, 3, 6]), rw.TraceError, "prepend"),
    (lambda: rw.launch(lambda x: x[:3], X, offsets=[0, 2, 6]), rw.TraceError, "as many values for every group"),
    (lambda: rw.launch(lambda x: rw.sum(x, by=[0] * 6), X), rw.TraceError, "by="),
    (lambda: rw.launch(lambda x, y: x + y.sum(), X, X[:4], offsets=[0, 6]), ValueError, "rw.Whole"),
    (lambda: rw.cross_entropy(X, [0, 0, 0], offsets=[0, 3, 6]), ValueError, "one value for each group"),
    (lambda: rw.cross_entropy(np.ones((6, 2)), [0, 1], axis=0, offsets=[0, 3, 6]), ValueError, r"shape \(2, 2\)"),
]


@pytest.mark.parametrize(("call", "error", "words"), MISUSES, ids=[each[2] for each in MISUSES])
def test_misuse(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(("size", "span"), [(7, 3), (70_001, 5), (70_002, 900), (70_003, 30_000)])
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
def test_dealing_keeps_each_groups_order(dtype, size, span, count):
    x, labels = RNG.integers(0, 200, 2 * size).astype(dtype)[::2], RNG.integers(-2, span, size)
    order = np.argsort(labels, kind="stable")
    offsets = offsets_of(np.unique(labels, return_counts=True)[1])
    with planned_for(count):
        np.testing.assert_array_equal(rw.cummax(x, by=labels)[order], rw.cummax(x[order], offsets=offsets))


@pytest.mark.parametrize("size", [4, 5000])
def test_the_largest_unsigned_labels_come_last(size):
    labels = np.arange(size, dtype=np.uint64) % 2
    labels[1] = 2**64 - 1
    assert rw.sum(np.ones(size), by=labels).tolist() == [size // 2, size // 2 - 1, 1]


def test_the_shape_of_a_result_does_not_depend_on_earlier_calls():
    head, x = rw.kernel(lambda row: row[:2]), np.arange(8.0)
    assert head(x[:2], offsets=np.array([0, 1, 2])).tolist() == [0, 1]
    assert head(x[:4], offsets=np.array([0, 2, 4])).tolist() == [[0, 1], [2, 3]]
    assert head(x, offsets=np.array([0, 2, 4, 8])).tolist() == [[0, 1], [2, 3], [4, 5]]
