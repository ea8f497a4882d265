"""The steps that the wheel ships. The build imports this module, so it must not need the engine."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np

from ..compiler.gradient import gradient_of
from ..compiler.one_pass import with_variances_in_one_pass
from ..compiler.schedule import schedule_of
from ..cpu.codegen import repeats
from ..cpu.codegen.can_be_whole import can_be_whole
from ..cpu.codegen.code import Variant
from ..cpu.codegen.lower import lower
from ..cpu.codegen.producers import PRODUCERS
from ..cpu.codegen.steps import (
    AnyStep,
    FixedStep,
    Loop,
    Step,
    accumulator_of,
    fold_step,
    index_step,
    join_step,
    lane_step,
    one_op_step,
)
from ..ir.dtypes import COMPUTE_DTYPE_OF, COMPUTE_DTYPES, FLOATS, NARROW_FLOATS, NARROW_INTEGERS, NUMBERS
from ..ir.optable import OPS
from ..ir.program import Input, Program, Role
from ..lang import monoids
from ..lang.trace import trace
from .usual_calls import usual_calls, usual_calls_on_bytes

DIRECTIONS = (Loop.ALONG, Loop.ACROSS)
TRAINED = ("layer_norm", "rms_norm", "add_rms_norm", "softmax", "log_softmax", "cross_entropy")
HALF_FLOATS = ("float16", "bfloat16")
TRAINED_ON = ("float32", *HALF_FLOATS)
# Steps that convert, for every built-in, would double the time that the build takes.
USUAL_ON_HALF_FLOATS = (*TRAINED, "logsumexp", "rms_norm_rope", "rms_norm_quantize", "sum", "mean", "max", "argmax")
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
    yield from (one_op_step("copy", dtype) for dtype in COMPUTE_DTYPES)
    yield from (index_step(dtype, loop) for dtype, loop in product(("int32", "int64"), DIRECTIONS))


def fixed_steps() -> Iterator[FixedStep]:
    return chain(*(each.fixed_steps() for each in PRODUCERS.values()), repeats.fixed_steps())


def fold_steps() -> Iterator[Step]:
    """The folds and joins that NumPy's reductions and the supplied monoids make."""
    supplied = (monoids.OnlineLogSumExp(), monoids.Welford(), monoids.Shift())
    for_any_dtype: list[Callable[..., Any]] = [np.sum, np.prod, np.max, np.min, np.argmax, np.argmin]
    for_any_dtype.append(lambda row: row.reduce(monoids.MinMax()))
    for_floats: list[Callable[..., Any]] = [np.nanmax, np.nanmin, np.nanargmax, np.nanargmin]
    for_floats += [lambda row: row @ row, lambda row: row @ -row, np.var]
    for_floats += [partial(lambda op, row: row.reduce(op), op) for op in supplied]
    for dtype in (*COMPUTE_DTYPES, *NARROW_INTEGERS):
        for body in for_any_dtype + (for_floats if dtype in FLOATS else []):
            traced = trace(body, (Input(Role.ELEMENT, dtype),), {}, 2)
            schedules = (schedule_of(each, staged=False) for each in (traced, with_variances_in_one_pass(traced)))
            for accumulator in (
                accumulator_of([fold]) for each in schedules for phase in each.all_phases for fold in phase.folds
            ):
                yield from (join_step(accumulator), lane_step(accumulator))
                yield from (fold_step(accumulator, loop) for loop in DIRECTIONS)


def builtin_steps() -> Iterator[AnyStep]:
    """The fused steps of the built-ins, which serve any body with a phase of the same structure."""
    for dtype in FLOATS:
        for builtin, args, kwargs in usual_calls(dtype):
            program = builtin._request(args, kwargs).program
            yield from _fused_steps(program)
            if (of_long_rows := with_variances_in_one_pass(program)) is not program:
                yield from chain.from_iterable(
                    lower(of_long_rows, each, lambda _: True).fused for each in _variants(program)
                )
            if dtype == "float32" and builtin.__name__ in USUAL_ON_HALF_FLOATS:
                yield from chain.from_iterable(_converting_steps(_stored_as(program, each)) for each in HALF_FLOATS)
            if dtype == "float32" and builtin.__name__ in TRAINED:
                yield from chain.from_iterable(_training_steps(_stored_as(program, each)) for each in TRAINED_ON)
    for builtin, args, kwargs in usual_calls_on_bytes():
        yield from _converting_steps(builtin._request(args, kwargs).program)


def _stored_as(program: Program, dtype: str) -> Program:
    """A float32 program, for arrays of a narrow float. Tracing that would take ml_dtypes, which the build lacks."""
    inputs = tuple(each._replace(dtype=dtype) if each.dtype == "float32" else each for each in program.inputs)
    outputs = tuple(each._replace(dtype=dtype) if each.dtype == "float32" else each for each in program.outputs)
    return replace(program, inputs=inputs, outputs=outputs)


def _training_steps(program: Program) -> Iterator[AnyStep]:
    """Forward and backward, for contiguous rows, where every floating array needs a gradient."""
    axes = {Role.ELEMENT: (), Role.PER_COLUMN: (0,)}
    wanted = tuple((slot, axes[each.role]) for slot, each in enumerate(program.inputs) if each.role in axes)
    gradient = gradient_of(program, wanted)
    backward = gradient.backward(tuple(range(len(program.outputs))))
    for rows in gradient.forward, backward.rows:
        for staged in False, True:
            yield from _steps_of(rows, Variant(False, staged, frozenset()))
        yield from _converted(rows, Variant(False, True, frozenset()))
    for sums in backward.sums:
        per_row = frozenset(slot for slot, place in enumerate(sums.reads, 1) if place >= len(backward.rows.inputs))
        yield from _steps_of(sums.program, Variant(True, True, per_row))
        yield from _converted(sums.program, Variant(True, True, per_row))


def _variants(program: Program) -> Iterator[Variant]:
    per_column = frozenset(slot for slot, each in enumerate(program.inputs) if each.role is Role.PER_COLUMN)
    for across, staged in product((False, True), repeat=2):
        yield Variant(across, staged, per_column if across else frozenset())


def _fused_steps(program: Program) -> Iterator[AnyStep]:
    for variant in _variants(program):
        yield from _steps_of(program, variant)
    yield from _converting_steps(program)


def _converting_steps(program: Program) -> Iterator[AnyStep]:
    """Only the quickest code along rows. Across them, only reductions of one pass, which converting would double."""
    for variant in _variants(program):
        if variant.staged and (not variant.across or len(schedule_of(program, staged=True).phases) == 1):
            yield from _converted(program, variant)


def _converted(program: Program, variant: Variant) -> Iterator[AnyStep]:
    """For contiguous arrays, whose narrow dtypes the steps convert."""
    arrays = [each.dtype if each.role is Role.ELEMENT else None for each in program.inputs]
    arrays += [each.dtype if each.per_element else None for each in program.outputs]
    if narrow := frozenset(at for at, dtype in enumerate(arrays) if dtype and dtype not in NUMBERS) - variant.laneless:
        whole = not variant.across and can_be_whole(schedule_of(program, variant.staged), across=False)
        yield from lower(program, variant._replace(narrow=narrow, whole=whole), lambda _: True).fused


def _steps_of(program: Program, variant: Variant) -> Iterator[AnyStep]:
    """Phase by phase, and whole. Short rows are always staged."""
    yield from lower(program, variant, lambda _: True).fused
    if can_be_whole(schedule_of(program, variant.staged), variant.across) and (variant.staged or not variant.across):
        yield from lower(program, variant._replace(whole=True), lambda _: True).fused
