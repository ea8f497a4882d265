"""A user's call whose arrays are on a GPU: from its arguments to a program, and from the results to what it returns."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ...calls import host
from ...calls.arguments import Call, is_on_gpu
from ...calls.written import Written
from ...errors import bad_call
from ...ir.program import Program
from ...target.context import Context
from ...target.request import make_request
from .libraries import device_of
from .replay import Replays, packed
from .resident import Operand, Site


class _Traced(NamedTuple):
    site: Site
    call: Call
    program: Program
    inputs: list[Operand]
    axes: tuple[int, ...]
    outs: list[Any]


def run_call(written: Written) -> Any:
    with _traced(written) as (site, call, program, inputs, axes, outs):
        results, bound = site.run(program, inputs, axes, bool(call.options.keepdims), outs)
        if bound is not None:
            replays = written.traces.gpu_replays = written.traces.gpu_replays or Replays()
            replays.remember(site, call, bound, inputs, written.args, written.kwargs)
        return packed(results, call.options.out, program)


def explain_call(written: Written) -> Context:
    with _traced(written) as (site, call, program, inputs, axes, outs):
        views = site.outs(outs)
        return site.plan(
            make_request(program, inputs, axes, bool(call.options.keepdims), views), inputs, views
        ).context()


def compile_call(written: Written) -> None:
    with _traced(written) as (site, call, program, inputs, axes, outs):
        site.bind(program, inputs, axes, bool(call.options.keepdims), site.outs(outs))


@contextmanager
def _traced(written: Written) -> Iterator[_Traced]:
    kernel, traces, bind, args, kwargs = written
    as_written = traces.parameters.bind(args, kwargs)
    primary, options = as_written.arguments[0], as_written.options
    if options.dim is not None:
        raise bad_call(TypeError, "dim= names a dimension of an xarray DataArray: for other arrays use axis=")
    if not is_on_gpu(primary.value):
        message = f"the primary, {primary.name!r}, is on the CPU, but another array is on a GPU"
        raise bad_call(ValueError, f"{message}: put them all on one device")
    if options.target == "cpu":
        advice = "leave target= out, or copy the arrays to the CPU first"
        raise bad_call(ValueError, f"target='cpu', but {primary.name!r} is on a GPU: {advice}")

    device = device_of(primary.value)
    with device.current():
        site = Site(primary.value, device)
        out_origin = as_written.option_origins.get("out")
        # A built-in broadcasts and transposes its arguments as it binds them, which it can do to views.
        viewed = [
            site.view(value) if origin != out_origin and is_on_gpu(value) else value
            for origin, value in enumerate((*args, *kwargs.values()))
        ]
        call = bind(tuple(viewed[: len(args)]), dict(zip(kwargs, viewed[len(args) :], strict=True)))
        inputs = [site.operand(argument.value, argument.name) for argument in call.inputs]
        program, axes = traces.program(kernel.body, call, inputs)
        yield _Traced(site, call, program, inputs, axes, host.flatten_out(options.out, program))
