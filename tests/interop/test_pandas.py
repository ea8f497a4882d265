"""pandas' frames and series, against pandas."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import groups

import rowwise as rw

pd = pytest.importorskip("pandas")
assert_frame_equal, assert_series_equal = pd.testing.assert_frame_equal, pd.testing.assert_series_equal

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(4, 3)), list("wxyz"), list("abc"))
KEYS = {
    "float": lambda codes: pd.Series(codes, dtype=float),
    "nullable": lambda codes: pd.Series(codes, dtype="Int64"),
    "text": lambda codes: pd.Series([None if each is None else f"k{each}" for each in codes], dtype="str"),
    "dates": lambda codes: pd.to_datetime(pd.Series(codes, dtype=float), unit="D", utc=True),
    "categories": lambda codes: pd.Series(pd.Categorical(codes, categories=range(9, -1, -1))),
}


@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(codes=st.lists(st.integers(0, 9) | st.none(), max_size=80).map(lambda codes: [*codes, 3]))
def test_by_is_groupby(keys, codes):
    frame = pd.DataFrame({"a": RNG.normal(size=len(codes)), "key": keys(codes), "b": RNG.normal(size=len(codes))})
    grouped = frame.groupby("key", observed=True)
    assert_frame_equal(rw.median(frame, by="key"), grouped.median())
    assert_series_equal(rw.var(frame.a, ddof=1, by=frame.key.sample(frac=1)), grouped.a.var())
    assert_frame_equal(
        rw.launch(groups.z_score, frame, by="key"), grouped.transform(lambda x: groups.z_score(x.to_numpy()))
    )


@pytest.mark.parametrize("axis", [0, 1])
def test_labels_are_kept(axis):
    assert_series_equal(rw.mean(FRAME, axis=axis), FRAME.mean(axis=axis))
    assert_frame_equal(rw.cumsum(FRAME, axis=axis), FRAME.cumsum(axis=axis))
    assert_frame_equal(
        rw.quantile(FRAME, [0.1, 0.5], axis=axis), FRAME.quantile([0.1, 0.5], axis).rename_axis("quantile")
    )
    three = rw.launch(groups.extremes, FRAME, axis=axis)
    assert three.axes[1 - axis].equals(FRAME.axes[1 - axis])
    assert three.axes[axis].equals(pd.RangeIndex(3))  # Though the frame has three columns too.
    assert rw.sum(FRAME, axis=axis, keepdims=True).axes[1 - axis].equals(FRAME.axes[1 - axis])


def test_a_series_and_several_results():
    assert rw.sum(FRAME) == pytest.approx(FRAME.to_numpy().sum())
    assert rw.sum(FRAME.a) == pytest.approx(FRAME.a.sum())
    assert_series_equal(rw.cumsum(FRAME.a), FRAME.a.cumsum())
    assert_series_equal(rw.launch(groups.first_peak, FRAME)["value"], FRAME.max(axis=1).rename("value"))
    assert_series_equal(rw.sum(FRAME.a, offsets=[0, 4]), pd.Series([FRAME.a.sum()], name="a"))
    table = rw.launch(groups.extremes, FRAME.a, by=list("ppqq"))
    assert (list(table.index), table.shape) == (["p", "q"], (2, 3))


def test_other_arguments_are_lined_up_by_label():
    shuffled, by_column, by_row = FRAME.iloc[::-1, ::-1], FRAME.iloc[0][::-1], FRAME.a[::-1]
    product = rw.kernel(lambda x, y: x * y)
    assert_frame_equal(product(FRAME, shuffled), FRAME**2)
    assert_frame_equal(product(FRAME, by_column), FRAME * FRAME.iloc[0])
    assert_frame_equal(product(FRAME, by_row, axis=0), FRAME.mul(FRAME.a, axis=0))
    assert_series_equal(
        rw.average(FRAME, 0, by_row.abs()), FRAME.mul(FRAME.a.abs(), axis=0).sum() / FRAME.a.abs().sum()
    )

    @rw.kernel
    def scaled(x, factor: rw.PerRow):
        return x * factor

    assert_frame_equal(scaled(FRAME, by_row), FRAME.mul(FRAME.a, axis=0))
    factors = pd.Series({"q": 2.0, "p": 3.0})
    assert_frame_equal(scaled(FRAME, factors, by=list("pqqp"), axis=0), FRAME.mul([3, 2, 2, 3], axis=0))
    with pytest.raises(ValueError, match="each of the primary's labels"):
        product(FRAME, FRAME.iloc[1:])
    with pytest.raises(TypeError, match="to_numpy"):
        product(FRAME.to_numpy(), FRAME)


def test_nullable_numbers_read_as_nan():
    frame = pd.DataFrame({"i": pd.array([1, None], "Int64"), "f": pd.array([None, 0.5], "Float32"), "b": [True, False]})
    assert_series_equal(rw.nansum(frame, axis=1), pd.Series([2.0, 0.5]))
    assert rw.max(pd.Series([2**60 + 1], dtype="Int64")) == 2**60 + 1


def test_refusals():
    with pytest.raises(TypeError, match="the column 'name'"):
        rw.sum(FRAME.assign(name="text"))
    with pytest.raises(TypeError, match=r"^'a' holds datetime64.*: convert it \("):
        rw.sum(pd.to_datetime(FRAME.b))
    with pytest.raises(ValueError, match="not among the primary's columns"):
        rw.sum(FRAME, by="key")
    with pytest.raises(ValueError, match="to_numpy"):
        rw.sum(FRAME, axis=())
    with pytest.raises(TypeError, match="not a dict"):
        rw.sum(FRAME.a, by={"w": 1})
    with pytest.raises(TypeError, match="by="):
        rw.sum(FRAME.groupby("a"))
    with pytest.raises(TypeError, match="sliding_window_view"):
        rw.sum(FRAME.rolling(2))


def test_pandas_labels_for_a_numpy_array():
    result = rw.sum(np.arange(4), by=pd.Series(list("baab")))
    np.testing.assert_array_equal(result, np.array([3, 3]), strict=True)
    np.testing.assert_array_equal(rw.sum(np.arange(4), by=pd.Series([1.0, 0, 0, 1]).array), [3, 3])


def test_a_series_of_labels_groups_the_index_though_the_columns_match_it_too():
    frame, key = pd.DataFrame(RNG.normal(size=(6, 3))), pd.Series(list("ppqqpq"))
    assert_frame_equal(rw.launch(groups.running, frame, by=key), frame.groupby(key).cumsum())
    assert_frame_equal(rw.sum(frame, by=key), frame.groupby(key).sum())
    assert_frame_equal(rw.sum(frame, by=key, axis=1), frame.T.groupby(key).sum().T)


@pytest.mark.parametrize("by", ["site", 7, ["kind"], ["kind", "site"], ["site", "year", "kind"]])
def test_keys_are_columns_or_levels(by):
    levels = {"site": [3, 1, 3, 1, 1, 3], "year": [0, 0, 1, 1, 0, 0]}
    frame = pd.DataFrame({"a": RNG.normal(size=6), "kind": [2, 2, np.nan, 1, 2, 2], 7: [1.0, 0] * 3} | levels)
    frame = frame.set_index([*levels])
    assert_frame_equal(rw.nansum(frame, by=by), frame.groupby(by).sum())
    assert_series_equal(rw.sum(frame.a, by=["year", "site"]), frame.a.groupby(["year", "site"]).sum())


def test_several_quantiles_are_labelled():
    assert_series_equal(rw.quantile(FRAME.a, [0.1, 0.5]), FRAME.a.quantile([0.1, 0.5]).rename_axis("quantile"))
    assert rw.quantile(FRAME, [], axis=0).shape == rw.quantile(FRAME, [], axis=0, by=list("ppqq")).shape == (0, 3)
