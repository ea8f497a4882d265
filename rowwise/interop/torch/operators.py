"""The two passes of a call as operators, which is how a graph holds them without looking inside.

An operator's arguments are plain data, so it finds its passes by name. A graph is good only in its own process.
"""

from collections.abc import Hashable, Sequence
from itertools import compress, count
from typing import Any

import torch
from torch import Tensor

from ...calls.shapes import resized
from ...calls.statics import data_key
from ...compiler.gradient import is_differentiable
from ...ir.extent import PRIMARY
from ...ir.program import Output
from .passes import Passes, Seeds

_names: dict[Hashable, str] = {}
_by_name: dict[str, Passes] = {}
_numbers = count()


def forward(passes: Passes, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    return _forward(_name_of(passes), list(tensors))


def backward(
    passes: Passes, tensors: Sequence[Tensor], saved: Sequence[Tensor], needs: Sequence[bool], seeds: Seeds
) -> Sequence[Tensor]:
    return _backward(_name_of(passes), list(tensors), list(saved), list(needs), list(seeds), list(seeds.values()))


def _name_of(passes: Passes) -> str:
    options = passes.axes, passes.keepdims, passes.wanted
    key = (passes.program, passes.target, options, data_key(passes.constants, []))
    # Inductor's disk cache goes by the text of a graph, so the name must tell all that shapes the results.
    outputs = [(each.dtype, each.per_element, each.extent) for each in passes.forward_program.outputs]
    name = _names.setdefault(key, f"{passes.name} {next(_numbers)} {outputs} {options} {passes.tensor_slots}")
    _by_name.setdefault(name, passes)
    return name


def _passes(name: str) -> Passes:
    if name not in _by_name:
        raise RuntimeError("this graph calls a rowwise kernel that another process traced: trace it again in this one")
    return _by_name[name]


@torch.library.custom_op("rowwise::forward", mutates_args=())
def _forward(name: str, tensors: list[Tensor]) -> list[Tensor]:
    passes = _passes(name)
    pairs = zip(passes.forward(tensors), passes.forward_program.outputs, strict=True)
    return [_laid_out(result, _blank(passes, output, tensors[0], "meta")) for result, output in pairs]


@_forward.register_fake
def _forward_results(name: str, tensors: list[Tensor]) -> list[Tensor]:
    passes = _passes(name)
    return [_blank(passes, output, tensors[0], tensors[0].device) for output in passes.forward_program.outputs]


def _blank(passes: Passes, output: Output, primary: Tensor, device: Any) -> Tensor:
    """A result as a graph is promised it. No size is compared, since one may depend on data."""
    dtype = getattr(torch, output.dtype)
    if output.per_element and output.extent == PRIMARY:
        return torch.empty_like(primary, dtype=dtype, device=device)
    shape = resized(primary.shape, passes.axes, output.extent if output.per_element else 1)
    kept = [size for axis, size in enumerate(shape) if output.per_element or passes.keepdims or axis not in passes.axes]
    return torch.empty(kept, dtype=dtype, device=device)


@torch.library.custom_op("rowwise::backward", mutates_args=())
def _backward(
    name: str, tensors: list[Tensor], saved: list[Tensor], needs: list[bool], given: list[int], seeds: list[Tensor]
) -> list[Tensor]:
    gradients = _passes(name).backward(tensors, saved, needs, dict(zip(given, seeds, strict=True)))
    pairs = zip(gradients, compress(tensors, needs), strict=True)
    return [_laid_out(gradient, torch.empty_like(tensor, device="meta")) for gradient, tensor in pairs]


@_backward.register_fake
def _backward_results(
    name: str, tensors: list[Tensor], saved: list[Tensor], needs: list[bool], given: list[int], seeds: list[Tensor]
) -> list[Tensor]:
    return [torch.empty_like(tensor) for tensor in compress(tensors, needs)]


def _laid_out(result: Tensor, promised: Tensor) -> Tensor:
    """A compiled graph relies on the strides that were promised."""
    if all(size == 1 or a == b for size, a, b in zip(result.shape, result.stride(), promised.stride(), strict=True)):
        return result
    return torch.empty_like(promised, device=result.device).copy_(result)


def _save_inputs(ctx: Any, inputs: tuple[str, list[Tensor]], output: list[Tensor]) -> None:
    ctx.passes_name, tensors = inputs
    ctx.save_for_backward(*tensors)


def _differentiate(ctx: Any, seeds: list[Tensor]) -> tuple[None, list[Tensor | None]]:
    """For a graph that holds the forward pass alone, as those of `make_fx` and `torch.export` do."""
    passes, needs = _passes(ctx.passes_name), ctx.needs_input_grad[1]
    given = {at: seeds[at] for at, output in enumerate(passes.program.outputs) if is_differentiable(output.dtype)}
    gradients = iter(backward(passes, ctx.saved_tensors, (), needs, given))
    return None, [next(gradients) if is_needed else None for is_needed in needs]


_forward.register_autograd(_differentiate, setup_context=_save_inputs)
