"""JAX, and arrays that speak nothing but DLPack."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import rowwise as rw

X = np.random.default_rng(0).normal(size=(6, 40)).astype(np.float32)


class Minimal:
    """An array of a library that has DLPack and no other protocol."""

    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()

    @classmethod
    def from_dlpack(cls, array):
        return cls(np.from_dlpack(array))


@pytest.fixture
def jnp():
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices("cpu")[0]):  # It would choose a GPU if there were one.
        yield jax.numpy


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float8_e4m3fn", "int8", "bool"])
def test_jax_arrays_come_back_as_jax_arrays(jnp, dtype):
    x = jnp.asarray(X).astype(dtype)
    body = rw.kernel(lambda row: {"top": row.max(), "reversed": row[::-1]})
    result, expected = body(x, axis=0), body(np.asarray(x), axis=0)
    for name in expected:
        assert type(result[name]) is type(x)
        np.testing.assert_array_equal(np.asarray(result[name]), expected[name], strict=True)


def test_a_jax_scalar_and_jax_s_own_index_dtype(jnp):
    column = rw.argmax(jnp.asarray(X))
    assert (column.shape, column.dtype, int(column)) == ((), jnp.argmax(X).dtype, X.argmax())


def test_the_primary_decides_the_type(jnp):
    assert type(rw.rms_norm(X, jnp.ones(40))) is np.ndarray
    assert type(rw.rms_norm(jnp.asarray(X), np.ones(40))) is type(jnp.ones(1))


def test_a_jax_array_is_never_written(jnp):
    out = jnp.zeros_like(X)
    with pytest.raises(ValueError, match="read-only"):
        rw.softmax(X, out=out)
    assert not out.any()


def test_dlpack_alone_is_enough():
    low, high = rw.min_and_max(Minimal(X.T), axis=0)
    np.testing.assert_array_equal([low.values, high.values], [X.min(1), X.max(1)])
    out = Minimal(np.zeros_like(X))
    assert rw.rms_norm(Minimal(X), Minimal(X[0]), out=out) is out
    np.testing.assert_array_equal(out.values, rw.rms_norm(X, X[0]))
    assert rw.softmax.explain(Minimal(X)).params == rw.softmax.explain(X).params


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_an_input_is_read_in_place(jnp, dtype):
    x = jnp.ones((4, 2**19), dtype)
    rw.max(x, axis=1)
    tracemalloc.start()
    rw.max(x, axis=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4


def test_a_small_call_of_a_new_body_imports_nothing_that_prints_c():
    script = "import sys, numpy, rowwise; rowwise.launch(lambda x: x / x.std(), [1.0, 2.0]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "rowwise.cpu.codegen.lower" in modules
    assert not {"rowwise.cpu.codegen.loops", "rowwise.compiler.printer"} & set(modules)


def test_a_numpy_call_imports_no_other_adapter():
    script = "import sys, numpy, rowwise; rowwise.softmax([1.0], 0); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    others = ("rowwise.interop.", "rowwise.gpu", "dask", "xarray", "jax", "torch")
    assert {name for name in modules if name.startswith(others)} == {"rowwise.interop.numpy", "rowwise.interop.sources"}
