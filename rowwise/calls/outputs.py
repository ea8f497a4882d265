"""A call's results and its `out=`, in whatever container the body returns them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

from ..errors import bad_call
from ..ir.program import Program
from ..target.request import only_axis


def flatten_out(out: Any, program: Program) -> list[Any]:
    """One entry of `out=` for each output; None where the result is to be allocated."""
    count, (container, keys) = len(program.outputs), program.structure
    if out is None:
        return [None] * count
    if container is dict:
        if not isinstance(out, dict) or out.keys() != set(keys):
            raise bad_call(TypeError, f"the body returns a dict, so out= must be a dict with the keys {list(keys)}")
        return [out[key] for key in keys]
    if isinstance(out, tuple | list) and len(out) == count and (container or isinstance(out, tuple)):
        return list(out)
    if container is None and not isinstance(out, tuple | list | dict):
        return [out]
    wanted = f"{count} values, so out= must be a tuple of {count} arrays" if container else "one value: pass one array"
    raise bad_call(TypeError, f"out= does not match the body, which returns {wanted}")


def with_flat_outputs(program: Program) -> Program:
    """`program`, with rows in place of its N-d results. Autograd and Dask work on those, and reshape them last."""
    if not any(output.shape for output in program.outputs):
        return program
    outputs = tuple(output._replace(shape=(), inner_axis=0) for output in program.outputs)
    return program.derive("flat outputs", lambda: replace(program, outputs=outputs))


def unflattened(results: Sequence[Any], program: Program, axes: tuple[int, ...]) -> Any:
    """What the call returns, given the results of `with_flat_outputs(program)`, which are any library's arrays."""
    shaped = []
    for result, output in zip(results, program.outputs, strict=False):
        if output.shape:
            axis, sizes = only_axis(axes, output), (output.shape[each] for each in output.axes_in_order)
            result = result.reshape((*result.shape[:axis], *sizes, *result.shape[axis + 1 :]))
            for place in range(axis + len(output.shape) - 1, axis + output.inner_axis, -1):
                result = result.swapaxes(place - 1, place)
        shaped.append(result)
    return program.structure.pack(shaped)


def listed(outputs: Any) -> list[Any]:
    if isinstance(outputs, dict):
        return [*outputs.values()]
    return [*outputs] if isinstance(outputs, tuple | list) else [outputs]


def map_outputs(convert: Callable[[Any, Hashable], Any], outputs: Any, out: Any = None) -> Any:
    """`convert(array, name)` for each array; the name is its key or field, if it has one.

    Where the caller gave an array in `out`, that array stands instead. If it holds them all, `out` is the result.
    """
    if not isinstance(outputs, (tuple, list, dict)):
        own = out[0] if isinstance(out, tuple) else out
        return convert(outputs, None) if own is None else own
    fields, is_dict = getattr(outputs, "_fields", None), isinstance(outputs, dict)
    places = list(outputs) if is_dict else range(len(outputs))
    if out is not None and all(out[place] is not None for place in places):
        return out
    names = places if is_dict else fields or [None] * len(outputs)
    converted = [
        convert(outputs[place], name) if out is None or out[place] is None else out[place]
        for place, name in zip(places, names, strict=True)
    ]
    if is_dict:
        return dict(zip(places, converted, strict=True))
    return type(outputs)(*converted) if fields else type(outputs)(converted)
