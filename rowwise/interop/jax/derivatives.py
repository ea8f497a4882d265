"""The derivatives of running a program. All come from its backward pass, whose programs JAX can differentiate in turn.

JAX asks for a linear map from the operands' tangents to the results', and transposes that to find a gradient. Here the
map is a second primitive, and its transpose is the backward pass.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching

from ...calls.backward import Frame, Terms, terms_by_block, whole_gradients
from ...calls.shapes import row_length
from ...compiler.gradient import Backward, Wanted, gradient_of, is_differentiable
from ...ir.dtypes import COMPUTE_DTYPE_OF, numpy_dtype
from ...ir.program import LONG_ROW, Program, Role
from .primitive import Operation, bind, kernel_p, lower_as, result_types

# It takes the operands, and then a tangent for each of the inputs at `slots`. It gives one for each floating result.
tangents_p = Primitive("rowwise_tangents")
tangents_p.multiple_results = True


def _floating(operation: Operation) -> list[int]:
    return [position for position, output in enumerate(operation.program.outputs) if is_differentiable(output.dtype)]


def _with_tangents(operands: Sequence[Any], tangents: Sequence[Any], *, operation: Operation) -> tuple[Any, list[Any]]:
    results = kernel_p.bind(*operands, operation=operation)
    moving = {slot: t for slot, t in zip(operation.operand_slots, tangents, strict=True) if type(t) is not ad.Zero}
    found = [ad.Zero(jax.typeof(result).to_tangent_aval()) for result in results]
    if moving and (positions := _floating(operation)):
        mapped = tangents_p.bind(*operands, *moving.values(), operation=operation, slots=tuple(moving))
        for position, tangent in zip(positions, mapped, strict=True):
            found[position] = tangent
    return results, found


ad.primitive_jvps[kernel_p] = _with_tangents


@tangents_p.def_abstract_eval
def _tangent_types(*values: Any, operation: Operation, slots: tuple[int, ...]) -> list[Any]:
    types = result_types(*values[: -len(slots)], operation=operation)
    return [types[position] for position in _floating(operation)]


def _transposed(seeds: Sequence[Any], *values: Any, operation: Operation, slots: tuple[int, ...]) -> list[Any]:
    operands, tangents = values[: -len(slots)], values[-len(slots) :]
    given = {at: seed for at, seed in zip(_floating(operation), seeds, strict=True) if type(seed) is not ad.Zero}
    wanted = [slot for slot, tangent in zip(slots, tangents, strict=True) if ad.is_undefined_primal(tangent)]
    found = dict(zip(wanted, _gradients(operation, operands, wanted, given), strict=True)) if given else {}
    return [*(None for _ in operands), *map(found.get, slots)]


ad.primitive_transposes[tangents_p] = _transposed


def _gradients(
    operation: Operation, operands: Sequence[Any], slots: Sequence[int], seeds: dict[int, Any]
) -> list[jax.Array]:
    """Those of the inputs at `slots`, given those of the results at some positions."""
    inputs = [*operation.inputs([*map(jnp.asarray, operands)]), *map(jnp.asarray, seeds.values())]
    frame, declared = Frame(inputs[0].shape, operation.axes), operation.program.inputs
    length = row_length(frame.shape, frame.axes)

    def backward_for(wanted: Wanted) -> Backward:
        gradient = gradient_of(operation.program, wanted, "int32" if length < LONG_ROW else "int64")
        # Only later does JAX say whether it wants a second derivative, to which saved values would be constants.
        return gradient.backward(tuple(seeds), uses_saved=False)

    def run(program: Program, values: list[Any], axes: tuple[int, ...], length: int) -> list[jax.Array]:
        return bind(operation.route, program, values, axes) if program.outputs else []

    backward = backward_for(tuple((slot, frame.summed_axes(inputs[slot], declared[slot])) for slot in slots))
    if _hands_on_wide_values(backward):
        backward = backward_for(tuple((slot, ()) for slot in slots))  # Every term is stored, and JAX sums them.
    found = whole_gradients(backward, frame, length, inputs, run)
    if backward.block_slots:
        for slot, _ in backward.block_slots:
            sizes = [inputs[slot].size] if declared[slot].shape else frame.sizes(inputs[slot], declared[slot].role)
            found[slot] = jnp.zeros(sizes, _summing_dtype(declared[slot].dtype))
        for terms in terms_by_block(backward, frame, length, inputs, run):
            if declared[terms.slot].shape:
                found[terms.slot] = found[terms.slot].at[terms.columns].add(terms.values)
                continue
            total, values = found[terms.slot], terms.values if terms.columns is None else _scattered(terms, frame.axes)
            found[terms.slot] = total.at[terms.place].add(_summed_to(total[terms.place].shape, values))
    return [_shaped_like(inputs[slot], declared[slot].role, frame, found.get(slot)) for slot in slots]


def _hands_on_wide_values(backward: Backward) -> bool:
    """Whether JAX would narrow, and so spoil, the per-row values on their way from `rows` to `sums`."""
    dtypes = [numpy_dtype(output.dtype) for output in backward.rows.outputs[len(backward.row_slots) :]]
    return any(jax.dtypes.canonicalize_dtype(dtype) != dtype for dtype in dtypes)


def _summing_dtype(name: str) -> Any:
    return jax.dtypes.canonicalize_dtype(COMPUTE_DTYPE_OF[name])


def _scattered(terms: Terms, axes: tuple[int, ...]) -> jax.Array:
    """Zeros, with each value added at its column of its row."""
    last = tuple(range(-len(axes), 0))

    def in_rows(array: jax.Array) -> jax.Array:
        rows = jnp.moveaxis(array, axes, last)
        return jax.lax.collapse(rows, rows.ndim - len(axes))

    zeros, columns = jnp.zeros(terms.shape, terms.values.dtype), in_rows(terms.columns)
    rows = jnp.indices(columns.shape, sparse=True)[:-1]
    total = in_rows(zeros).at[(*rows, columns)].add(in_rows(terms.values))
    return jnp.moveaxis(total.reshape(jnp.moveaxis(zeros, axes, last).shape), last, axes)


def _summed_to(shape: Sequence[int], terms: jax.Array) -> jax.Array:
    """Undoes broadcasting from `shape`."""
    sizes = (*[1] * (terms.ndim - len(shape)), *shape)
    axes = tuple(axis for axis, size in enumerate(sizes) if size != terms.shape[axis])
    return terms.sum(axes, _summing_dtype(terms.dtype.name)).reshape(shape)


def _shaped_like(operand: jax.Array, role: Role, frame: Frame, gradient: jax.Array | None) -> jax.Array:
    if gradient is None:
        return jnp.zeros_like(operand)
    if gradient.size != operand.size:
        is_per_row = role in (Role.PER_ROW, Role.SCALAR)
        gradient = _summed_to(operand.shape if is_per_row else frame.sizes(operand, role), gradient)
    return gradient.reshape(operand.shape).astype(operand.dtype)


def _forward_mode(*values: Any, operation: Operation, slots: tuple[int, ...]) -> list[jax.Array]:
    """The backward pass is linear in its seeds, and its own transpose is the map that forward mode asks for."""
    operands, tangents = values[: -len(slots)], values[-len(slots) :]
    results = operation.results([*map(jax.typeof, operands)])
    # Any seeds would do, but for zeros, which a backward pass may treat specially.
    seeds = {at: jnp.ones_like(operands[0], results[at].dtype, results[at].shape) for at in _floating(operation)}
    _, transpose = jax.vjp(partial(_gradients, operation, operands, slots), seeds)
    return list(transpose([*map(jnp.asarray, tangents)])[0].values())


def _forward_mode_batched(values: Sequence[Any], dims: Sequence[int | None], **options: Any) -> tuple[Any, list[int]]:
    tangents = jax.vmap(partial(_forward_mode, **options), tuple(dims))(*values)
    return tangents, [0] * len(tangents)


def _forward_mode_with_tangents(values: Sequence[Any], tangents: Sequence[Any], **options: Any) -> Any:
    moving = [place for place, tangent in enumerate(tangents) if type(tangent) is not ad.Zero]

    def of_those_moving(*moved: Any) -> list[jax.Array]:
        changes = dict(zip(moving, moved, strict=True))
        return _forward_mode(*(changes.get(place, value) for place, value in enumerate(values)), **options)

    return jax.jvp(of_those_moving, [values[place] for place in moving], [tangents[place] for place in moving])


tangents_p.def_impl(_forward_mode)
lower_as(tangents_p, _forward_mode)
batching.primitive_batchers[tangents_p] = _forward_mode_batched
ad.primitive_jvps[tangents_p] = _forward_mode_with_tangents
