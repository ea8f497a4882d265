"""The usual calls of the built-ins find their quickest steps in the wheel, and never run the compiler."""

import ml_dtypes
import numpy as np
import pytest
from support.engine import forget, planned
from support.tiers import threads

from rowwise.shipped.steps import USUAL_ON_HALF_FLOATS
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
