"""Bodies that between them use every part of a generated kernel."""

import numpy as np

import rowwise as rw


class Census(rw.ReduceOp):
    """A state of unlike fields: the two largest values, whether any is above 3, a 16-bit count, and a float64 sum."""

    def identity(self, dtype):
        return -np.inf, -np.inf, np.False_, np.int16(0), np.float64(0)

    def lift(self, x, index):
        return x, -np.inf, x > 3, (x > 0).astype(np.int16), x.astype(np.float64) * index

    def join(self, a, b):
        second = np.maximum(np.minimum(a[0], b[0]), np.maximum(a[1], b[1]))
        return np.maximum(a[0], b[0]), second, a[2] | b[2], a[3] + b[3], a[4] + b[4]

    def finish(self, state):
        return state[0] - state[1], state[2], state[3], state[4]


@rw.kernel
def reducing(x):
    return *x.reduce(Census()), np.argmax(x), np.sum(x, dtype=np.float32)


def expected_reducing(x):
    wide = np.sort(x.astype(np.float64), -1)
    with np.errstate(over="ignore"):
        margin = wide[..., -1] - (wide[..., -2] if x.shape[-1] > 1 else -np.inf)
    moment = x.astype(np.float64) @ np.arange(x.shape[-1])
    return margin, wide[..., -1] > 3, (wide > 0).sum(-1).astype(np.int16), moment, x.argmax(-1), wide.sum(-1)


@rw.kernel
def normalising(x, weight: rw.PerColumn, pick: rw.PerRow):
    z = x.astype(np.float32)
    terms = np.exp(z - np.max(z))
    total = np.sum(terms)
    return terms / total * weight, total, z[pick], rw.index(x) == pick


def expected_normalising(x, weight, pick):
    z = x.astype(np.float64)
    terms = np.exp(z - z.max(-1, keepdims=True))
    total = terms.sum(-1, keepdims=True)
    picked = np.take_along_axis(z, pick[..., None], -1)[..., 0]
    return terms / total * weight, total[..., 0], picked, np.arange(x.shape[-1]) == pick[..., None]


@rw.kernel
def looking_up(x, order):
    """Reads a cache at other threads' columns, for each element and for the row. No join comes between."""
    cached = x.cache(lambda tile, index: np.tanh(tile), shared=True)
    return cached.load(order) - cached, cached.load(0)


def expected_looking_up(x, order):
    values = np.tanh(x.astype(np.float64))
    return np.take_along_axis(values, np.broadcast_to(order, x.shape), -1) - values, values[..., 0]


def assert_all_close(results, expected):
    """Floats within a few roundings of their dtype, scaled to each result; anything else exactly."""
    for result, wanted in zip(results, expected, strict=True):
        assert result.shape == wanted.shape
        if result.dtype.kind in "biu":
            np.testing.assert_array_equal(result, wanted)
        else:
            tolerance = {2: 8e-3, 4: 3e-6, 8: 1e-13}[result.itemsize]
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(result.astype(np.float64), wanted, rtol=0, atol=tolerance * scale)
