"""What PyTorch may be doing while a kernel is called. It sees nothing of a kernel that reads memory by itself."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.autograd import forward_ad, profiler
from torch.jit import is_tracing

_NOTHING = nullcontext()


def is_making_graph() -> bool:
    """Whether `make_fx` is at work. Its tensors may be real ones."""
    current_mode = getattr(sys.modules.get("torch.fx.experimental.proxy_tensor"), "get_proxy_mode", None)
    return current_mode is not None and current_mode() is not None


def may_have_tangents() -> bool:
    """Saves asking each tensor, which is the public way."""
    return getattr(forward_ad, "_current_level", 0) >= 0


def is_profiling() -> bool:
    """PyTorch has no public way to ask, and naming a range for nobody would double the time of a small call."""
    return getattr(profiler, "_is_profiler_enabled", False)


def profiled(name: str) -> AbstractContextManager[Any]:
    return torch.profiler.record_function(f"rowwise::{name}") if is_profiling() else _NOTHING


def is_any_watching() -> bool:
    """Whether a call must pass through the adapter, even though it repeats an earlier one."""
    return is_tracing() or is_making_graph() or may_have_tangents() or is_profiling()
