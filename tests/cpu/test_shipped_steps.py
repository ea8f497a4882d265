"""The usual calls of the built-ins find their quickest steps in the wheel, and never run the compiler."""

import ml_dtypes
import numpy as np
import pytest
from support.engine import forget, planned
from support.tiers import threads

import rowwise as rw
from rowwise.cpu import engine
from rowwise.cpu.codegen.code import Chain
from rowwise.shipped.steps import USUAL_ON_HALF_FLOATS, fixed_steps, one_op_steps
from rowwise.shipped.usual_calls import usual_calls, usual_calls_on_bytes

TRACED, SHORT, LONG = 8, 12, 200
# It turns its row round, so along rows it runs phase by phase; and a whole step of it is for one length.
ROTATES = "rms_norm_rope"


def check_shipped(calls, length, compiler, monkeypatch):
    """Returns the variant that each call ran."""
    monkeypatch.setenv("ROWWISE_JIT", "eager")

    def stretched(value):
        is_row = isinstance(value, np.ndarray) and value.shape[-1] == TRACED
        return np.resize(value, (*value.shape[:-1], length)) if is_row else value

    variants = []
    for builtin, given, options in (call for call in calls if call[0].__name__ != ROTATES or length == LONG):
        args, options = list(map(stretched, given)), {name: stretched(value) for name, value in options.items()}
        with threads(1):
            forget(builtin)(*args, **options)
            code = planned(builtin, *args, **options).code
        assert (compiler.runs, len(code.missing)) == (0, 0), f"{builtin.__name__} of {args[0].dtype} with {[*options]}"
        assert code.variant.whole != (builtin.__name__ == ROTATES), builtin.__name__
        variants.append(code.variant)
    assert variants
    return variants


@pytest.mark.parametrize("length", [SHORT, LONG])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_on_floats(dtype, length, compiler, monkeypatch):
    check_shipped(usual_calls(dtype), length, compiler, monkeypatch)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_on_half_floats(dtype, compiler, monkeypatch):
    calls = [call for call in usual_calls(dtype) if call[0].__name__ in USUAL_ON_HALF_FLOATS]
    assert {builtin.__name__ for builtin, _, _ in calls} == set(USUAL_ON_HALF_FLOATS)
    assert all(0 in variant.narrow for variant in check_shipped(calls, LONG, compiler, monkeypatch))


def test_on_bytes(compiler, monkeypatch):
    assert all(0 in variant.narrow for variant in check_shipped(usual_calls_on_bytes(), LONG, compiler, monkeypatch))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.int64, np.uint64])
@pytest.mark.parametrize("axis", [0, 1])
def test_both_extremes_of_integers_have_a_step_before_they_are_fused(dtype, axis, monkeypatch):
    monkeypatch.setenv("ROWWISE_JIT", "off")
    x = np.random.default_rng(0).integers(0, 200, (67, 301)).astype(dtype)
    np.testing.assert_array_equal(forget(rw.ptp)(x, axis), np.ptp(x, axis))
    assert not [each for each in planned(rw.ptp, x, axis).code.phases[0].body if isinstance(each, Chain)]


def test_a_step_is_found_by_its_whole_key_and_by_no_other():
    keys = {step.key for step in (*one_op_steps(), *fixed_steps())}
    assert all(map(engine.shipped_step, keys))
    assert not any(
        map(engine.shipped_step, {"", "~", *(f"{key}~" for key in keys), *(key[:-1] for key in keys)} - keys)
    )


def test_a_whole_step_that_is_unlike_those_of_the_wheel_is_not_printed_until_it_is_wanted(compiler):
    kernel, x = forget(rw.kernel(lambda row: np.tanh(row) / row.max() - 3)), np.ones((5, 100), np.float32)
    kernel(x)
    (step,) = planned(kernel, x).code.missing
    assert "key" not in vars(step)
    kernel.compile(x)
    assert [each.key for each in planned(kernel, x).code.fused] == [step.key]
    assert not planned(kernel, x).code.missing
