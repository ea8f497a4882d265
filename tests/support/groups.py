"""Bodies for groups, ways to cut an axis into groups, and the loop that says what they must give."""

import warnings
from itertools import pairwise

import numpy as np
from hypothesis import strategies as st

import rowwise as rw


def z_score(x):
    return (x - x.mean()) / (x.std() + 1)


def moments(x):
    return x.sum(), (x * x).sum() / max(len(x), 1), x - x.mean()


def position_weighted(x):
    return (x * np.arange(len(x))).sum() + len(x)


def steps(x):
    return np.diff(x, prepend=x[:1])


def running(x):
    return np.cumsum(x)


def ranks(x):
    return np.argsort(np.argsort(x))


def extremes(x):
    return np.array([x.min(), np.median(x), x.max()])


def table(x):
    return np.array([[x.min(), x.max(), x.sum()], [x[0], x[-1], x.mean()]])


def first_peak(x):
    return {"at": x.argmax(), "value": x.max()}


def positive_mean(x):
    kept = x[x > 0]
    return kept.mean() if kept.size else 0.0


def smoothed(x):
    level, out = 0.0, np.empty_like(x)
    for at in range(len(x)):
        level = 0.5 * level + x[at]
        out[at] = level
    return out


# Each body, and for each of its outputs whether that has a value for each element.
TAKING_EMPTY_ROWS = {
    z_score: [True],
    moments: [False, False, True],
    position_weighted: [False],
    steps: [True],
    running: [True],
    ranks: [True],
    positive_mean: [False],
    smoothed: [True],
}
BODIES = TAKING_EMPTY_ROWS | {extremes: [False], table: [False], first_peak: [False, False]}
KERNELS = {body: rw.kernel(body) for body in BODIES}


def listed(results):
    return (
        list(results.values())
        if isinstance(results, dict)
        else list(results)
        if isinstance(results, tuple)
        else [results]
    )


def lengths(shortest=0):
    """Mostly tiny groups, with some past each threshold of the batches, and now and then one that is huge."""
    usual = st.one_of(st.integers(shortest, 6), st.integers(shortest, 40), st.sampled_from([32, 33, 256, 257, 700]))
    return st.tuples(st.lists(usual, min_size=1, max_size=25), st.sampled_from([[], [], [], [5000]])).flatmap(
        lambda parts: st.permutations(parts[0] + parts[1])
    )


def offsets_of(sizes):
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def members_of(offsets):
    return [np.arange(first, stop) for first, stop in pairwise(offsets)]


def looped(body, x, members, axis=-1):
    """`members` has the columns of each group."""
    rows, results = np.moveaxis(x, axis, -1), []
    kept, axis = rows.shape[:-1], axis % x.ndim
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        found = {at: [listed(body(rows[at][own])) for own in members] for at in np.ndindex(kept)}
    for position, is_per_element in enumerate(BODIES[body]):
        values = np.array([[each[position] for each in row] for row in found.values()]) if not is_per_element else None
        if is_per_element:
            flat = np.array([np.concatenate([each[position] for each in row]) for row in found.values()])
            values = np.full((len(flat), rows.shape[-1]), np.nan if flat.dtype.kind == "f" else 0, flat.dtype)
            values[:, np.concatenate(members)] = flat
        own = range(len(kept), len(kept) + values.ndim - 1)
        results.append(np.moveaxis(values.reshape(kept + values.shape[1:]), own, range(axis, axis + len(own))))
    return results


def assert_as_looped(body, results, x, members, axis=-1):
    for result, expected in zip(listed(results), looped(body, x, members, axis), strict=True):
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        scale = max(np.nanmax(np.abs(expected), initial=0), 1)
        np.testing.assert_allclose(np.asarray(result), expected, rtol=0, atol=1e-11 * scale)
