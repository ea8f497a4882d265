"""A row's bits."""

import ml_dtypes
import numpy as np
import pytest

import rowwise as rw

DTYPES = [*"uint8 int8 int16 uint32 int64 uint64 float16 float32 float64".split(), ml_dtypes.bfloat16]  # noqa: SIM905


@pytest.fixture(autouse=True)
def _unfused(monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "off")


def assert_same(got, wanted):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    with np.errstate(invalid="ignore"):
        assert ((got == wanted) | (got != got) & (wanted != wanted)).all()


@pytest.mark.parametrize("source", DTYPES)
def test_a_view_has_the_same_bytes(source):
    x = np.random.default_rng(0).integers(256, size=(5, 80), dtype=np.uint8).view(source)
    with np.errstate(invalid="ignore"):
        x[x != x] = np.inf if np.dtype(source).kind in "fV" else 0  # Widening a NaN may change its payload.
    for got, target in zip(rw.launch(lambda x: [x.view(each) for each in DTYPES], x), DTYPES, strict=True):
        assert_same(got, x.view(target))


def test_every_float16_survives_a_view():
    bits = np.arange(2**16, dtype=np.uint16)
    halves = bits.view(np.float16)
    assert_same(rw.launch(lambda x: x.view(np.float16), bits), halves)
    assert_same(rw.launch(lambda x: x.view(np.uint16), halves[halves == halves]), bits[halves == halves])


def test_bytes_that_do_not_divide_are_an_error():
    with pytest.raises(ValueError, match="do not divide"):
        rw.launch(lambda x: x.view(np.int32), np.zeros(6, np.uint8))


@pytest.mark.parametrize("length", [0, 5, 8, 67])
@pytest.mark.parametrize("bitorder", ["big", "little"])
def test_bits_are_packed_and_unpacked(bitorder, length):
    x = np.random.default_rng(0).integers(256, size=(5, length), dtype=np.uint8)
    packed, unpacked = rw.launch(lambda x: (np.packbits(x & 4, 0, bitorder), np.unpackbits(x, bitorder=bitorder)), x)
    assert_same(packed, np.packbits(x & 4, -1, bitorder))
    assert_same(unpacked, np.unpackbits(x, -1, bitorder=bitorder))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "uint32", "int64"])
@pytest.mark.parametrize("ufunc", [np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.logical_xor])
def test_a_bitwise_reduction(ufunc, dtype):
    x = np.random.default_rng(0).integers(-4, 9, size=(20, 37)).astype(dtype)
    whole, few = rw.launch(lambda x: (ufunc.reduce(x), ufunc.reduce(x[:3][x[:3] > 0])), x)
    assert_same(whole, ufunc.reduce(x, -1))
    assert_same(few, np.array([ufunc.reduce(row[:3][row[:3] > 0]) for row in x]))
