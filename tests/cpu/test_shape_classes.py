"""One plan serves a class of shapes. Each call must get the very bits that a plan of its own would give."""

from itertools import product
from unittest import mock

import numpy as np
import pytest
from support.bits import assert_same_bits
from support.engine import forget
from support.guarded import guarded_copy
from support.oracle import leaves
from support.tiers import planned_for

import rowwise as rw
from rowwise import interop

VALUES = np.random.default_rng(0).standard_normal(200_000).astype(np.float32)


def contiguous(*shape):
    return guarded_copy(VALUES[: np.prod(shape)].reshape(shape))


LAYOUTS = {
    "rows": (lambda rows, length: contiguous(rows, length), 1),
    "axis 0": (lambda rows, length: contiguous(length, rows), 0),
    "middle": (lambda rows, length: contiguous(rows % 3 + 2, length, rows), 1),
    "sliced": (lambda rows, length: contiguous(rows, 300)[::-1, :length], 1),
    "windows": (lambda rows, length: np.lib.stride_tricks.sliding_window_view(contiguous(rows + length), length), 1),
    "two axes": (lambda rows, length: contiguous(length, rows, 3), (0, 2)),
    "halves": (lambda rows, length: contiguous(2, rows, length).astype(np.float16).transpose(1, 0, 2), 2),
}
TABLE = VALUES[:20].copy()
BODIES = {
    "norm": lambda x: (x - x.mean()) / x.std(),
    "several": lambda x: (x.max(), x.argmin(), x[-1] + x.size, np.any(x > 2)),
    "shorter": lambda x: np.diff(np.exp(x), 4 if x.size > 4 else 0),
    "longer": lambda x: np.concatenate([x, x[:1], x]),
    "rolled": lambda x: np.roll(x, 1) * x[::-1],
    "halved": lambda x: x[: x.size // 2].sum(),
    "sorted": lambda x: np.cumsum(np.sort(x)),
    "selected": lambda x: x[x > 0].sum() + rw.strided_load(TABLE, x.argmax() % 20, 1),
}


def dispatches():
    return mock.patch.object(interop, "hand_on", wraps=interop.hand_on)


def own_results(kernel, x, axis):
    with mock.patch("rowwise.interop.numpy._leave_shortcut"):
        return kernel(x, axis=axis)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", BODIES)
def test_a_class_gives_the_bits_of_a_shapes_own_plan(name, layout):
    (make, axis), body = LAYOUTS[layout], BODIES[name]
    if layout == "two axes" and name in ("shorter", "longer"):
        return
    shapes = [*product((5, 8, 7, 6), (5, 8, 7, 6)), *product((17, 32, 23), (17, 20, 32, 33, 64, 47, 129, 256, 200))]
    arrays, kernel = [make(*shape) for shape in shapes], forget(rw.kernel(body))
    expected = [own_results(kernel, x, axis) for x in arrays]
    with dispatches() as counted:
        for x, wanted in zip(arrays, expected, strict=True):
            for ours, theirs in zip(leaves(kernel(x, axis=axis)), leaves(wanted), strict=True):
                assert_same_bits(ours, theirs)
                assert ours.strides == theirs.strides
    assert counted.call_count < len(arrays)


def test_a_thousand_shapes_need_few_plans():
    forget(rw.sum)
    with dispatches() as counted:
        for rows, length in product(range(1, 41), range(2, 27)):
            x = VALUES[: rows * length].reshape(rows, length)
            np.testing.assert_allclose(rw.sum(x, axis=np.int64(1)), x.sum(1), atol=1e-5)
    assert counted.call_count < 100


def test_a_team_shares_the_rows_of_any_shape():
    forget(rw.softmax)
    with planned_for(3), dispatches() as counted:
        for rows in range(33, 65):
            x = contiguous(rows, 100)
            np.testing.assert_allclose(rw.softmax(x), np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)
    assert counted.call_count < 10


def test_shapes_that_disagree_are_still_refused():
    for length in range(20, 30):
        rw.rms_norm(contiguous(3, length), contiguous(length))
    with pytest.raises(ValueError, match="shape"):
        rw.rms_norm(contiguous(3, 30), contiguous(29))
    weighted = rw.kernel(lambda x, weight=VALUES[:25]: x * weight)
    for rows in range(9, 16):
        weighted(contiguous(rows, 25))
    with pytest.raises(ValueError, match="shape"):
        weighted(contiguous(9, 26))
