"""A call that has tracers: arrays whose shapes are known, but not their values."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...calls.arguments import Argument, WeakInt, as_numpy
from ...calls.call import Action, Call, Onward
from ...calls.outputs import unflattened, with_flat_outputs
from ...calls.shapes import row_length
from ...compiler.lengths import for_length
from ...errors import bad_call
from ...ir.program import Role, Structure
from . import derivatives  # noqa: F401 (it gives the primitive its rules)
from .primitive import Route, bind, is_sharded


def run_traced(call: Call, onward: Onward) -> Any:
    _check_arguments(call)
    others = call.arguments[1:]
    numbers = {each.origin: number for each in others if (number := _python_number(each)) is not None}
    values = [numbers.get(origin, value) for origin, value in enumerate(call.values)]
    if call.action is not Action.RUN:
        # The pages of these arrays are never touched, so they take no memory.
        return onward(call.with_values(np.empty(v.shape, v.dtype) if isinstance(v, jax.Array) else v for v in values))

    program, arguments, arrays, axes, keepdims, _ = call.with_values(values).trace(_read)
    inputs = [array.value if isinstance(array, _Described) else array for array in arrays]
    for slot, argument in enumerate(arguments):
        if argument.origin is not None and argument.origin in numbers:
            inputs[slot] = call.values[argument.origin]
    program = for_length(program, row_length(arrays[0].shape, axes))
    flat = program.derive("flat tuple", lambda: replace(with_flat_outputs(program), structure=Structure(tuple)))
    results = bind(Route(call.name, call.options.target, onward), flat, inputs, axes)
    if keepdims:
        pairs = zip(results, program.outputs, strict=True)
        results = [result if output.per_element else jnp.expand_dims(result, axes) for result, output in pairs]
    return unflattened([_sharded_like(inputs[0], result) for result in results], program, axes)


def _check_arguments(call: Call) -> None:
    if call.out is not None:
        raise bad_call(TypeError, "JAX's transformations write to no array: leave out= out, and use the result")
    static = {each.name: each.value for each in call.arguments if each.role is None} | call.options._asdict()
    for name, value in static.items():
        if isinstance(value, jax.core.Tracer):
            advice = "name it in static_argnames, or close over its value"
            raise bad_call(TypeError, f"{name!r} is static, but JAX is tracing it: {advice}")


def _python_number(argument: Argument) -> float | WeakInt | None:
    """What stands in for a Python number that JAX has made a tracer, so that it still promotes as one."""
    value = argument.value
    if argument.origin is None or not isinstance(value, jax.core.Tracer) or value.ndim or not value.weak_type:
        return None
    if jnp.issubdtype(value.dtype, jnp.floating):
        return 0.0
    return WeakInt(0) if jnp.issubdtype(value.dtype, jnp.integer) and argument.role is Role.SCALAR else None


def _read(argument: Argument) -> Any:
    value = argument.value
    if isinstance(value, list | tuple) and any(isinstance(each, jax.core.Tracer) for each in jax.tree.leaves(value)):
        value = jnp.asarray(value)
    if not isinstance(value, jax.Array):
        return argument.as_numpy().copy("K")  # It is read later, by when the caller may have changed it.
    as_numpy(np.empty(0, value.dtype), argument.name)  # Refuses a dtype that no kernel takes.
    return _Described(value)


class _Described:
    """A built-in broadcasts and transposes its arguments before it is traced. Here, JAX sees it do so."""

    def __init__(self, value: jax.Array) -> None:
        self.value, self.shape, self.dtype = value, value.shape, value.dtype

    def broadcast_to(self, shape: tuple[int, ...]) -> "_Described":
        return _Described(jnp.broadcast_to(self.value, shape))

    def transpose(self, axes: list[int]) -> "_Described":
        return _Described(self.value.transpose(axes))


def _sharded_like(primary: Any, result: jax.Array) -> jax.Array:
    if isinstance(primary, jax.Array) and is_sharded(primary) and result.shape == primary.shape:
        return jax.sharding.reshard(result, jax.typeof(primary).sharding)
    return result
