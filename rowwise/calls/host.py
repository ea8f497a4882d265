"""NumPy's side of a call: turning arguments into arrays, and checking `out=` before anything is written."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ..errors import bad_call
from ..ir.dtypes import storage_name
from ..ir.program import Program, Role
from ..target.request import Request
from .arguments import Argument

# How long NumPy may search for a shared element before two arrays are taken to overlap.
OVERLAP_WORK = 100_000


def as_numpy(value: Any, name: str) -> np.ndarray:
    """`value` as a plain array, without a copy if it is one. What NumPy would misread is refused."""
    if type(value) is not np.ndarray:
        if hasattr(value, "toarray"):
            raise bad_call(TypeError, f"{name!r} is a sparse matrix: pass {name}.toarray()")
        if _is_masked(value) or (isinstance(value, list | tuple) and any(map(_is_masked, value))):
            advice = f"pass {name}.data and ~np.ma.getmaskarray({name}), and reduce with where="
            raise bad_call(TypeError, f"{name!r} is a masked array, whose mask would be ignored: {advice}")
        value = np.asarray(value)
    try:
        storage_name(value.dtype)
    except TypeError as error:
        raise bad_call(TypeError, f"{name!r}: {error}") from None
    return value


def _is_masked(value: Any) -> bool:
    return isinstance(value, np.ndarray) and hasattr(value, "mask")


def broadcast(argument: Argument, shape: tuple[int, ...]) -> Any:
    if hasattr(argument.value, "broadcast_to"):
        return argument.value.broadcast_to(shape)  # By now it is an integration's view of the array.
    if hasattr(argument.value, "__dask_graph__"):
        return np.broadcast_to(argument.value, shape)  # Dask takes this over, and stays lazy.
    return np.broadcast_to(as_numpy(argument.value, argument.name), shape)


def returned(results: Sequence[np.ndarray], out: Any, program: Program) -> Any:
    """What a call returns: `out=` itself, or the body's structure, in which a 0-d result is a scalar."""
    given = flatten_out(out, program)
    if all(each is not None for each in given):
        return out if program.structure.container else given[0]
    fresh = [result if result.ndim else result[()] for result in results]
    return program.structure.pack([result if own is None else own for result, own in zip(fresh, given, strict=True)])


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


def writable(outs: Sequence[Any]) -> list[np.ndarray | None]:
    """The entries of `out=` as plain arrays that can be written and that do not overlap one another."""
    for out in outs:
        if out is not None and not isinstance(out, np.ndarray):
            raise bad_call(TypeError, f"out= takes NumPy arrays here, not {type(out).__name__}")
    arrays = [None if out is None else as_numpy(out, "out") for out in outs]
    given = [array for array in arrays if array is not None]
    if not all(array.flags.writeable for array in given):
        raise bad_call(ValueError, "out= is read-only")
    if any(overlap(first, second) for first, second in combinations(given, 2)):
        raise bad_call(ValueError, "two arrays of out= overlap: give each output memory of its own")
    return arrays


def clobbers_input(out: np.ndarray, position: int, request: Request, inputs: Sequence[np.ndarray]) -> bool:
    """Whether storing straight into `out` could change an input before it is read."""
    program, output = request.program, request.program.outputs[position]
    for slot, array in enumerate(inputs):
        replaces_each_element = (
            output.per_element
            and output.length is None
            and program.inputs[slot].role is Role.ELEMENT
            and slot not in program.slots_read_elsewhere
            and (array.ctypes.data, array.itemsize) == (out.ctypes.data, out.itemsize)
            and request.inputs[slot][1:] == request.outputs[position][1:]
        )
        if not replaces_each_element and overlap(out, array):
            return True
    return False


def overlap(first: np.ndarray, second: np.ndarray) -> bool:
    return np.may_share_memory(first, second, max_work=OVERLAP_WORK)  # type: ignore[arg-type]
