"""A body is NumPy, whatever arrays it runs on. PyTorch's spellings are refused, each with NumPy's for it."""

import sys
from typing import Any

import numpy as np

from ..errors import TraceError
from .tape import located, untraceable

_KEYWORDS = {
    "dim": "leave it out: a body sees one row, and the call's axis= says which",
    "keepdim": "leave it out, since a per-row value broadcasts, or write keepdims=",
    "unbiased": "write ddof=1",
}
_CASTS = {
    "bfloat16": '"bfloat16"',
    "bool": "bool",
    "byte": "np.uint8",
    "double": "np.float64",
    "float": "np.float32",
    "half": "np.float16",
    "int": "np.int32",
    "long": "np.int64",
    "short": "np.int16",
}
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/", "remainder": "%", "pow": "**", "matmul": "@"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_SPELLINGS = {
    **{name: f"write x.astype({dtype})" for name, dtype in _CASTS.items()},
    **{name: f"write a {sign} b" for name, sign in (_ARITHMETIC | _COMPARISONS).items()},
    **{name: f"write rw.{name}(x)" for name in ("erf", "rsqrt", "sigmoid", "softmax", "log_softmax", "logsumexp")},
    **{name: f"write rw.{name}" for name in ("cross_entropy", "layer_norm", "normalize", "rms_norm", "xlogy")},
    **dict.fromkeys(("contiguous", "cpu", "cuda", "device", "numpy", "unsqueeze"), "leave it out"),
    **dict.fromkeys(("to", "type", "type_as"), "write x.astype(dtype), as in x.astype(y.dtype)"),
    **dict.fromkeys(("gather", "index_select"), "write x[index]"),
    "cat": "write np.concatenate",
    "chunk": "write np.array_split",
    "clamp": "write np.clip(x, low, high)",
    "clamp_max": "write np.minimum(x, high)",
    "clamp_min": "write np.maximum(x, low)",
    "clone": "write x.copy()",
    "detach": "detach the tensor before the call",
    "dim": "write x.ndim",
    "expand_as": "leave it out: a per-row value broadcasts",
    "gelu": "write x * (1 + rw.erf(x * 0.5**0.5)) / 2",
    "leaky_relu": "write np.where(x > 0, x, slope * x)",
    "masked_fill": "write np.where(mask, value, x)",
    "neg": "write -x",
    "norm": "write np.linalg.norm(x)",
    "numel": "write x.size",
    "relu": "write np.maximum(x, 0)",
    "silu": "write x * rw.sigmoid(x)",
    "softplus": "write np.logaddexp(0, x)",
    "std": "write np.std(x, ddof=1)",
    "var": "write np.var(x, ddof=1)",
}


# A real row raises these errors too, so code that probes for a tensor goes on as it would there.
class TorchAttributeError(TraceError, AttributeError):
    pass


class TorchTypeError(TraceError, TypeError):
    pass


def as_array(tensor: Any) -> np.ndarray:
    """A tensor that the body has captured. It is a constant there, so no gradient can reach it."""
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled():
        raise untraceable(
            "the body captures a tensor that requires grad, and no gradient could reach it. Pass it as an argument "
            "instead, as in body(x, weight: rw.PerColumn), or capture tensor.detach() if it is to have none"
        )
    if torch.compiler.is_compiling():
        from torch.utils._python_dispatch import _disable_current_modes

        with _disable_current_modes():  # The graph's tensors are fake, but this one is real.
            return np.asarray(tensor)
    return np.asarray(tensor)


def _advice(name: str) -> str | None:
    """By the name of a method or function. With an underscore after it, it works in place."""
    name = name.removesuffix("_")
    if name in _SPELLINGS:
        return _SPELLINGS[name]
    return f"write np.{name}" if callable(vars(np).get(name)) and not isinstance(vars(np)[name], type) else None


def missing_attribute(name: str) -> AttributeError:
    if not name.startswith("_") and (advice := _advice(name)):
        return TorchAttributeError(located(f"a body is written in NumPy, whose arrays have no .{name}: {advice}"))
    return AttributeError(f"a traced value has no attribute {name!r}")


def refuse_function(function: Any) -> Any:
    name = getattr(function, "__name__", "function")
    is_method = getattr(function, "__qualname__", "").startswith("Tensor")
    if name.startswith("__") or (is_method and name in _ARITHMETIC | _COMPARISONS):
        return NotImplemented  # It is an operator of a captured tensor's, so Python asks the traced value next.
    advice = _advice(name.removeprefix("special_").removeprefix("linalg_vector_").removeprefix("linalg_"))
    message = f"a body is written in NumPy, so it cannot call PyTorch's {name}"
    raise TorchTypeError(located(f"{message}: {advice or 'write it with NumPy, or call it outside the body'}"))


def advice_for(error: TypeError, names: tuple[str, ...] = ()) -> str | None:
    """For an error of Python's own, in code that has these names, if a spelling of PyTorch's is behind it."""
    for keyword, advice in _KEYWORDS.items():
        if f"unexpected keyword argument {keyword!r}" in str(error):
            return f"{keyword}= is PyTorch's spelling, but a body is written in NumPy: {advice}"
    if "size" in names and str(error) == "'int' object is not callable":
        return ".size() is PyTorch's spelling, but a body is written in NumPy: write len(x), x.size or x.shape"
    return None
