"""The steps that the wheel ships. The build imports this module, so it must not need the engine."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ..compiler import ir
from ..compiler.dtypes import COMPUTE_DTYPE_OF, COMPUTE_DTYPES, FLOATS, NARROW_FLOATS, NARROW_INTEGERS
from ..compiler.gradient import gradient_of
from ..compiler.optable import OPS
from ..compiler.program import Input, Program, Role
from ..lang import monoids
from ..lang.trace import trace
from ..ops.usual_calls import usual_calls
from .code import Variant
from .lower import lower
from .steps import Loop, Step, accumulator_of, fold_step, index_step, join_step, one_op_step

DIRECTIONS = (Loop.ALONG, Loop.ACROSS)
TRAINED = ("layer_norm", "rms_norm", "add_rms_norm", "softmax", "log_softmax", "cross_entropy")
BITS_OF = {"float32": "int32", "float64": "int64", "int32": "float32", "int64": "float64"}


def one_op_steps() -> Iterator[Step]:
    """With these alone, any body runs."""
    for name, op in OPS.items():
        for dtype in op.dtypes:
            targets: Any = {
                "cast": [each for each in COMPUTE_DTYPES if each != dtype],
                "reinterpret": [BITS_OF.get(dtype)],
                "narrow": [each for each in NARROW_FLOATS + NARROW_INTEGERS if COMPUTE_DTYPE_OF[each] == dtype],
            }
            yield from (one_op_step(name, dtype, to) for to in targets.get(name, [None]))
    yield from (one_op_step("cache", dtype) for dtype in COMPUTE_DTYPES)
    yield from (index_step(dtype, loop) for dtype, loop in product(("int32", "int64"), DIRECTIONS))


def fold_steps() -> Iterator[Step]:
    """The folds and joins that NumPy's reductions and the supplied monoids make."""
    supplied = (monoids.MinMax(), monoids.OnlineLogSumExp(), monoids.Welford())
    for_any_dtype: list[Callable[..., Any]] = [np.sum, np.prod, np.max, np.min, np.argmax, np.argmin]
    for_floats: list[Callable[..., Any]] = [np.nanmax, np.nanmin, np.nanargmax, np.nanargmin]
    for_floats += [partial(lambda op, row: row.reduce(op), op) for op in supplied]
    for dtype in (*COMPUTE_DTYPES, *NARROW_INTEGERS):
        for body in for_any_dtype + (for_floats if dtype in FLOATS else []):
            program = trace(body, (Input(Role.ELEMENT, dtype),), {}, 2)
            for accumulator in (accumulator_of([node]) for node in ir.walk(program.roots) if node.op == "fold"):
                yield from (join_step(accumulator, loop) for loop in (Loop.PADDED, Loop.LANES))
                yield from (fold_step(accumulator, loop) for loop in DIRECTIONS)


def builtin_steps() -> Iterator[Step]:
    """The fused steps of the built-ins, which serve any body with a phase of the same structure."""
    for dtype in FLOATS:
        for builtin, args, kwargs in usual_calls(dtype):
            yield from _fused_steps(builtin._plan(args, kwargs)[1].program)
    for builtin, args, kwargs in usual_calls("float32"):
        if builtin.__name__ in TRAINED:
            yield from _backward_steps(builtin._plan(args, kwargs)[1].program)


def _backward_steps(program: Program) -> Iterator[Step]:
    """For contiguous rows, where every floating array needs a gradient."""
    axes = {Role.ELEMENT: (), Role.PER_COLUMN: (0,)}
    wanted = tuple((slot, axes[each.role]) for slot, each in enumerate(program.inputs) if each.role in axes)
    backward = gradient_of(program, wanted).backward(tuple(range(len(program.outputs))))
    for staged in False, True:
        yield from lower(backward.rows, Variant(False, staged, frozenset()), lambda _: True).fused
    for sums in backward.sums:
        per_row = frozenset(slot for slot, place in enumerate(sums.reads, 1) if place >= len(backward.rows.inputs))
        yield from lower(sums.program, Variant(True, True, per_row), lambda _: True).fused


def _fused_steps(program: Program) -> Iterator[Step]:
    per_column = frozenset(slot for slot, each in enumerate(program.inputs) if each.role is Role.PER_COLUMN)
    for across, staged in product((False, True), repeat=2):
        yield from lower(program, Variant(across, staged, per_column if across else frozenset()), lambda _: True).fused
