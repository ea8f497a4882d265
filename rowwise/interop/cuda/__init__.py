"""A call whose arrays are on a GPU already, whichever library made them."""

from typing import Any

from ...calls.arguments import is_on_gpu
from ...calls.call import Action, Call, Onward
from ...errors import bad_call
from . import groups
from .libraries import device_of
from .replay import Replays
from .resident import Site


def adapt(call: Call, onward: Onward) -> Any:
    replays = call.traces.gpu_replays if call.action is Action.RUN else None
    if replays and (result := replays.run(call.traces, call.body, call.args, call.kwargs, is_adapted=True)) is not None:
        return result
    primary = call.arguments[0]
    if not is_on_gpu(primary.value):
        message = f"the primary, {primary.name!r}, is on the CPU, but another array is on a GPU"
        raise bad_call(ValueError, f"{message}: put them all on one device")
    if call.options.target == "cpu":
        advice = "leave target= out, or copy the arrays to the CPU first"
        raise bad_call(ValueError, f"target='cpu', but {primary.name!r} is on a GPU: {advice}")

    device = device_of(primary.value)
    with device.current():
        site = Site(primary.value, device)
        # An argument's role goes by its shape, which some libraries tell only through a view.
        out_at = call.binding.option_origins.get("out")
        viewed = [
            site.view(value) if is_on_gpu(value) and at != out_at else value for at, value in enumerate(call.values)
        ]
        if call.is_grouped:
            return groups.run(call, call.with_values(viewed), site)
        traced = call.with_values(viewed).trace(site.read)
        outs = site.outs(traced.outs)
        if call.action is Action.EXPLAIN:
            return site.plan(traced.request(outs), traced.arrays, outs).context()
        launch = site.launch(traced, outs)
        if call.action is Action.COMPILE:
            return None
        results, is_direct = site.run(traced, launch, outs)
        if is_direct:
            call.traces.gpu_replays = call.traces.gpu_replays or Replays()
            call.traces.gpu_replays.remember(site, call, traced, launch, outs)
        return call.wrapped(
            traced.program.structure.pack(results), lambda new, _: site.library.returned(new, primary.value)
        )
