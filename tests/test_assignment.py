"""Writing to a row, and what its slices and other names see."""

import numpy as np
import pytest
from support.row_by_row import assert_as_numpy, body_from, gappy

import rowwise as rw


@pytest.fixture(autouse=True)
def _unfused(monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "off")


# Each ends by returning x and y. `i` is a per-row integer from -8 to 8, and `j` a row of valid indices.
STATEMENTS = """
x[0] = y[-1]; x[-1] = 5; y[0] = x[0] + x[-1]
x[i] = 9; y[0] = x[i]
x[i] += y[i]
x[0], x[-1] = x[-1], x[0]
x[:] = 3; y[...] = y[::-1]
x[1:] = x[:-1]
x[1:] += x[:-1]
x[::2] = y[::2]; y[::-3] = 1
x[:2] = [7, 8]
x[:2] = y[:3]
x[:i] = 0; y[i:] = x[i:] * 2
x[i : i + 2] = y[:2]
x[:] = y[:1]
x[x > 0] = 1
x[y > 0] = y[y > 0] * 2
x[y > 0] *= 2
x[x > 0] = y[x[::-1] > 0]
x[x > 0] = y[y == 2]
x[x > 3] = [1, 2]
x[: x[y > 0].size] = x[y > 0]
x[np.where(y > 0)] = 0
x[np.flatnonzero(y > 0)[1:]] = -1
x[j] = y
x[j] += 1
x[j[y > 0]] = y[y > 0]
x[[0, -1, 0]] = [1, 2, 3]
x[[0, 60]] = 1
x[[]] = 1
m = x > 0; m[j] = y > 0; x[m] = 0
k = x[y > 0]; k[0] = 9; k[-1] += 1; x[y > 0] = k
k = x[y > 0]; k[i // 3] = 9; y[y > 0] = k
k = x[y > 0]; k[k < 0] = 0; k[1::2] = 5; y[y > 0] = k
k = x[y > 0]; k[[1, 0]] = k[:2]; y[y > 0] = k
k = x[y > 0]; k[:] = 3; k //= 2; y[y > 0] = k
x[y > 0][:] = 0
same = x; same[0] = 1; same += 1
part = x[1:]; x[-1] = 9; y[1:] = part
part = x[::-1][1:]; part[0] = 9; part *= 2
part = x[i:]; part[part > 0] = 0; part[-1] = 4
part = x[:3]; part[3] = 0
one, two = x[:-1], x[1:]; one[:] = 1; y[1:] = two
np.flip(x)[0] = 9; x.ravel()[0] = 8; x.flatten()[0] = 7; x[::2].ravel()[0] = 6
x.astype(x.dtype)[0] = 1; y.astype(y.dtype, copy=False)[0] = 1
np.array_split(x, 2)[1][:] = 0
np.negative(x[1:], out=x[:-1], where=y[1:] > 0)
np.clip(x, -1, 1, out=x); np.nan_to_num(y, copy=False)
x.fill(y[0]); np.copyto(y, 3, where=y > 0)
np.put(x, [0, 99], y[:1], mode="clip"); y.put(j, [1, 2, 3])
np.put_along_axis(x, j, y, 0)
np.putmask(x, y > 0, [1, 2, 3]); np.putmask(y, x > 2, y * 2)
np.place(x, y > 0, [1, 2, 3])
np.add.at(x, j, 1); np.subtract.at(y, j[x > 0], x[x > 0])
np.maximum.at(x, j, y); np.minimum.at(y, j, x)
np.multiply.at(x, i, 2); np.negative.at(y, y > 0)
k = rw.index(x); k[0] = 2.9; k[1:] = np.nan_to_num(y, neginf=0)[1:]; x[:] = k
k = rw.index(x); k[0] = x[0]; x[:] = k[1:].sum()
rw.index(x).astype(np.int8)[0] = 300
b = x > 0; b[0] = 0.5; x[:] = b
"""


@pytest.mark.parametrize(("length", "dtype", "order"), [(1, "float64", "C"), (9, "int8", "F"), (40, "float32", "C")])
@pytest.mark.parametrize("statements", STATEMENTS.strip().splitlines())
def test_a_write_does_what_numpys_does(statements, length, dtype, order):
    body = body_from("x, y, j", "i = np.nan_to_num(y[0], neginf=0).astype(int)", statements, "return x, y")
    indices = np.random.default_rng(0).integers(-length, length, (12, length))
    assert_as_numpy(body, gappy(length, dtype), gappy(length, dtype, seed=1), indices, order=order)


def test_a_write_changes_only_the_bodys_copy():
    x = np.ones((2, 3))
    assert rw.launch(body_from("x", "x[1] = 5", "return x"), x).tolist() == [[1, 5, 1]] * 2
    assert (x == 1).all()


def test_an_inlined_kernel_leaves_its_callers_row_alone():
    inner = rw.kernel(body_from("x", "x[0] = 5", "return x.sum()"))
    assert rw.launch(lambda x: inner(x[1:]) + inner(x) + x.sum(), np.ones(3)) == 6 + 7 + 3


def test_a_write_that_cannot_be_followed_is_refused_only_if_it_matters():
    cleared = "bits = x.view(np.int64); bits &= 2**63 - 1"
    assert rw.launch(body_from("x", cleared, "return bits.view(float)"), [-1.0, 2.0]).tolist() == [1, 2]
    with pytest.raises(rw.TraceError, match="share its memory"):
        rw.launch(body_from("x", cleared, "return x"), [-1.0, 2.0])
