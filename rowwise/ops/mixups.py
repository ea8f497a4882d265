"""Arguments in PyTorch's or SciPy's order, which a built-in of the same name would take for something else."""

import warnings
from typing import Any

import numpy as np

from ..dispatch.kernels import Check
from ..errors import bad_call, calling_frame
from ..lang.sizes import Size
from ..recent import Recent

_warned: Recent[tuple[str, int, str], bool] = Recent(256)


def _warn_once(message: str) -> None:
    frame, depth = calling_frame()
    if not _warned.get(site := (frame.f_code.co_filename, frame.f_lineno, message)):
        warnings.warn(message, RuntimeWarning, stacklevel=depth)
        _warned.put(site, True)


def _fixed(size: Any) -> Any:
    return int(size) if type(size) is Size else size


def _is_int(value: Any) -> bool:
    return isinstance(value, int | np.integer)


def looks_like(position: int, ours: str, theirs: str, kind: Any = int | np.integer) -> Check:
    """Where we have the parameter `ours`, another library has `theirs`, whose values are of this kind."""

    def check(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if len(args) > position and isinstance(args[position], kind) and theirs not in kwargs:
            _warn_once(
                f"argument {position + 1} is read as {ours}, where PyTorch or SciPy has {theirs}: "
                f"write {ours}={args[position]} or {theirs}={args[position]}, whichever you mean"
            )

    return check


def weight_is_no_shape(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """PyTorch's norms take `normalized_shape` second. As a weight, `(16,)` would broadcast."""
    if len(args) < 2 or not isinstance(weight := args[1], tuple | list | int):
        return
    sizes = (weight,) if isinstance(weight, int) else tuple(map(_fixed, weight))
    if not (sizes and all(map(_is_int, sizes)) and (shape := tuple(map(_fixed, np.shape(args[0]))))):
        return
    axis = kwargs.get("axis", -1)
    length = shape[axis] if _is_int(axis) and -len(shape) <= axis < len(shape) else shape[-1]
    if len(sizes) != length and sizes in (shape[-len(sizes) :], (length,)):
        advice = "rowwise takes no normalized_shape: leave it out, and name several axes with axis="
        if not isinstance(weight, int):
            raise bad_call(ValueError, f"the second argument is the weight, but {weight} is a shape. {advice}")
        _warn_once(f"{weight}, which is the row's length, is read as the weight. {advice}")


def ignore_index_is_no_weight(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if len(args) > 2 and not _is_int(args[2]) and np.ndim(args[2]):
        advice = "for PyTorch's class weights, multiply the losses by weight[labels]"
        raise bad_call(TypeError, f"the third argument is ignore_index, which is one number: {advice}")
