"""Random runs of statements that select, slice, join and assign, against NumPy row by row."""

from hypothesis import given, settings
from hypothesis import strategies as st
from support.row_by_row import assert_as_numpy, body_from, gappy
from support.turns import EXHAUSTIVE

# Each {r} is a row, {s} and {t} are slices, {m} is a test and {i} an integer. `a` is the same row throughout a form.
MADE = """
a
a.copy()
a[{s}]
a[{s}][{t}]
a[a {m}]
a[(a {m}) | (rw.index(a) == {i})]
a[np.flatnonzero(a {m})[{s}]]
a[{s}] * 2 + a[{s}].size
a - np.flip(a)
a + rw.index(a)
np.diff(a)
np.roll(a, {i})
np.concatenate([a, [{i}], {r}])
np.delete(a, slice({i}, {i}))
np.insert(a, 0, {i})
np.sort(a)
np.cumsum(a)
np.argsort(a, stable=True)
np.maximum.accumulate(a)
np.searchsorted(np.sort(a), a)
a - np.median(np.append(a, 1))
rw.top_k(np.append(a, [0, 1]), 2).indices
rw.move_max(np.append(a, [0, 1, 2]), 3, 1)
rw.move_sum(np.append(a, [0, 1]), 2, 1)
np.unique(a)
np.unique(a, return_counts=True)[1]
np.trim_zeros(a)
np.full_like(a, {i})
np.ones_like(a, shape=a[{s}].size)
"""
WRITTEN = """
a[{i}] = {i}
a[{i}] += a.sum()
a[{s}] = {i}
a[{s}] = a[{s}][::-1]
a[{s}] -= rw.index(a[{s}])
a[a {m}] = {i}
a[a {m}] = np.flip(a[a {m}])
a[np.flatnonzero(a {m})[{s}] // 2] += 1
a[: {r}[: a.size].size] = 3
a *= 2
"""
INTEGERS = "0 1 2 -1 -2 5 x[0] -x[-1] a.size//2 a.size-1 x.size//3 (a>0).sum() y.argmax() y.argmax()+2"
SUMMARY = "({0} * (rw.index({0}) + 1)).sum(), {0}.size"


@st.composite
def statements(draw):
    def one_of(text, separator=None):
        return draw(st.sampled_from(text.strip().split(separator)))

    def a_slice():
        start, stop = (one_of(INTEGERS) if draw(st.booleans()) else "" for _ in range(2))
        return f"{start}:{stop}:{one_of('1 1 1 2 -1 -3')}"

    rows, lines = ["x", "y"], []
    for number in range(draw(st.integers(1, 6))):
        is_write = draw(st.integers(0, 2)) == 0
        form = one_of(WRITTEN if is_write else MADE, "\n")
        while "{i}" in form:
            form = form.replace("{i}", one_of(INTEGERS), 1)
        text = form.format(r=one_of(" ".join(rows)), s=a_slice(), t=a_slice(), m=one_of(">0 <2 !=1 %2==0"))
        lines.append(f"a = {one_of(' '.join(rows[::-1]))}; " + (text if is_write else f"v{number} = {text}"))
        rows += [] if is_write else [f"v{number}"]
    return [*lines, "return " + ", ".join(map(SUMMARY.format, rows))]


@settings(max_examples=2000 if EXHAUSTIVE else 60, deadline=None, derandomize=True, database=None)
@given(statements(), st.sampled_from("CF"), st.lists(st.sampled_from([1, 2, 5, 8, 33, 70]), min_size=2, max_size=2))
def test_statements_do_what_they_do_in_numpy(lines, order, lengths):
    """The second length may be served by the first one's trace."""
    body = body_from("x, y", *lines)
    for length in lengths:
        assert_as_numpy(body, gappy(length, "int64"), gappy(length, "int64", seed=1), order=order, any_error=True)
