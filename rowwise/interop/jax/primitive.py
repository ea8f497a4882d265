"""Running a program, as one of JAX's operations.

It is a primitive, and not a function under `jax.custom_vjp`, for two reasons. JAX drops a custom rule from a `scan`
that it has differentiated once. And a rule that asks which inputs need a gradient can get another derivative's answer.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir
from jax.sharding import NamedSharding, PartitionSpec

from ...calls.backward import Frame
from ...calls.bodiless import run_program
from ...calls.call import Onward
from ...calls.shapes import row_length
from ...compiler.batching import varying_by_row
from ...cpu.engine import IeeeDefaults
from ...ir.dtypes import numpy_dtype
from ...ir.program import Program, Role
from ...target.request import Result, make_request
from .arrays import placed_like


class Route(NamedTuple):
    """Where all the programs of one call go."""

    name: str
    target: str | None
    onward: Onward


@dataclass(frozen=True, eq=False, repr=False)
class Operation:
    """All of a run but its operands, which are those of its inputs that JAX holds."""

    route: Route
    program: Program  # It returns a tuple.
    axes: tuple[int, ...]
    # For each run-time input: None for an operand, and otherwise its NumPy array, which JAX would narrow to 32 bits.
    constants: tuple[np.ndarray | None, ...]

    def __repr__(self) -> str:
        return f"{self.route.name}(axis={self.axes})"

    @property
    def operand_slots(self) -> list[int]:
        return [slot for slot, constant in enumerate(self.constants) if constant is None]

    def inputs(self, operands: Sequence[Any]) -> list[Any]:
        remaining = iter(operands)
        return [next(remaining) if constant is None else constant for constant in self.constants]

    def results(self, operands: Sequence[Any]) -> list[jax.ShapeDtypeStruct]:
        """It raises what a run would for these shapes, such as for the max of nothing."""
        outlines = [Result(each.shape, (0,) * len(each.shape), each.dtype) for each in self.inputs(operands)]
        results = make_request(self.program, outlines, self.axes).results
        return [jax.ShapeDtypeStruct(each.shape, jax.dtypes.canonicalize_dtype(each.dtype)) for each in results]

    def run(self, operands: Sequence[Any], outs: Sequence[Any] | None = None) -> Sequence[Any]:
        """On whatever NumPy can read. An operand that JAX has narrowed is widened again."""
        slots = zip(self.inputs(operands), self.program.inputs, strict=False)
        inputs = [np.asarray(value).astype(numpy_dtype(slot.dtype), copy=False) for value, slot in slots]
        length, out = row_length(inputs[0].shape, self.axes), tuple(map(np.asarray, outs)) if outs else None
        return run_program(
            self.route.onward, self.program, length, inputs, axis=self.axes, out=out, target=self.route.target
        )


kernel_p = Primitive("rowwise")
kernel_p.multiple_results = True


def bind(route: Route, program: Program, inputs: Sequence[Any], axes: tuple[int, ...]) -> list[jax.Array]:
    """The results of `program`, on JAX's arrays and NumPy's."""
    constants = tuple(None if isinstance(each, jax.Array) else each for each in inputs)
    operands = [_gathered(each) for each in inputs if isinstance(each, jax.Array)]
    if jax.sharding.get_abstract_mesh().manual_axes:
        operands = _varying_alike(operands)
    return list(kernel_p.bind(*operands, operation=Operation(route, program, axes, constants)))


def is_sharded(array: jax.Array) -> bool:
    """Whether its type says so. Where sharding is left to the compiler, that gathers an operand by itself."""
    return any(axis is not None for axis in jax.typeof(array).sharding.spec)


def _gathered(array: jax.Array) -> jax.Array:
    return jax.sharding.reshard(array, _whole(jax.typeof(array))) if is_sharded(array) else array


def _whole(kind: Any, ndim: int = 0) -> NamedSharding:
    return NamedSharding(kind.sharding.mesh, PartitionSpec(*[None] * ndim))


def _varying_alike(operands: list[jax.Array]) -> list[jax.Array]:
    """Under `shard_map`, has every operand's type vary between the shards along all the axes that any does.

    That is how JAX knows to sum the gradient of a weight which the shards share. `where` changes the type alone.
    """
    varying = reduce(jnp.logical_or, [jnp.zeros_like(each, bool, shape=()) for each in operands])
    return [jnp.where(varying, each, each) for each in operands]


@kernel_p.def_abstract_eval
def result_types(*operands: Any, operation: Operation) -> list[Any]:
    model = max(operands, key=lambda each: each.sharding.mesh.size)
    return [
        model.update(shape=each.shape, dtype=each.dtype, weak_type=False, sharding=_whole(model, each.ndim))
        for each in operation.results(operands)
    ]


@kernel_p.def_impl
def _run_now(*operands: Any, operation: Operation) -> list[jax.Array]:
    """Outside `jit`. Nothing is compiled, and a fault in the data raises its own exception."""
    arrays = [*map(jnp.asarray, operands)]
    model = max(arrays, key=lambda each: each.committed)
    return [placed_like(model, result) for result in operation.run(arrays)]


def _in_place(*operands: Any, operation: Operation) -> Any:
    """On XLA's own buffers. `pure_callback` would make JAX arrays of them, and waiting for those can deadlock."""

    def run(context: Any, outs: list[Any], *buffers: Any) -> None:
        with IeeeDefaults():  # XLA flushes subnormal numbers to zero, so planning would lose tiny constants.
            operation.run(buffers, outs)

    return buffer_callback(run, operation.results(operands))(*operands)


def _through_the_host(*operands: Any, operation: Operation) -> Any:
    results = operation.results(operands)

    def run(*arrays: Any) -> Any:
        return list(operation.run(arrays, [np.empty(each.shape, each.dtype) for each in results]))

    return jax.pure_callback(run, results, *operands)


def lower_as(primitive: Primitive, function: Callable[..., Any], platform: str | None = None) -> None:
    mlir.register_lowering(primitive, mlir.lower_fun(function, multiple_results=True), platform=platform)


lower_as(kernel_p, _in_place, "cpu")
lower_as(kernel_p, _through_the_host)


def _batched(operands: Sequence[Any], dims: Sequence[int | None], *, operation: Operation) -> tuple[Any, list[int]]:
    """To a kernel, `vmap`'s axis is one more axis of rows, so a batch is one call."""
    inputs = operation.inputs([*map(jnp.asarray, operands)])
    slots = {slot: dim for slot, dim in zip(operation.operand_slots, dims, strict=True) if dim is not None}
    for slot, dim in slots.items():
        inputs[slot] = jnp.moveaxis(inputs[slot], dim, 0)
    size = inputs[min(slots)].shape[0]
    if 0 not in slots:
        broadcast_to: Any = jnp.broadcast_to if isinstance(inputs[0], jax.Array) else np.broadcast_to
        inputs[0] = broadcast_to(inputs[0], (size, *inputs[0].shape))

    program, frame = varying_by_row(operation.program, tuple(slots)), Frame(inputs[0].shape[1:], operation.axes)
    for slot in slots:
        member = Result(inputs[slot].shape[1:], (), inputs[slot].dtype)
        sizes = frame.sizes(member, operation.program.inputs[slot].role)
        if program.inputs[slot].role is Role.PER_ROW:
            sizes = [sizes[axis] for axis in frame.kept]
        inputs[slot] = inputs[slot].reshape(size, *sizes)
    results = bind(operation.route, program, inputs, tuple(axis + 1 for axis in operation.axes))
    return results, [0] * len(results)


batching.primitive_batchers[kernel_p] = _batched
