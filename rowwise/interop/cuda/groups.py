"""Groups of arrays that are on a GPU. The host finds the groups, so such a call waits for offsets or labels there."""

from typing import Any

import numpy as np

from ...calls.call import Action, Call
from ...calls.grouped import trace_groups
from ...calls.groups import CAPTURE_REFUSED
from ...calls.outputs import flatten_out
from ...errors import bad_call
from ...gpu.launch import by_value
from ...gpu.ragged import RaggedLaunches
from ...target.request import with_own_axes
from .arrays import DeviceArray
from .libraries import device_of
from .resident import Site, alignment


def copied_to_host(array: Any) -> np.ndarray:
    device = device_of(array)
    with device.current():
        site = Site(array, device)
        _refuse_capture(site)
        view = site.view(array)
        if not all(view.shape):
            return np.empty(view.shape, view.dtype)
        low, high = view.extent
        memory = np.empty(high - low, np.uint8)
        device.stream(site.stream).sync()
        device.memory.download(device.core.Buffer.from_handle(view.address + low, high - low), memory)
    return np.ndarray(view.shape, view.dtype, memory, -low, view.strides)


def _refuse_capture(site: Site) -> None:
    if site.device.is_capturing(site.stream):
        raise bad_call(RuntimeError, CAPTURE_REFUSED)


def run(call: Call, viewed: Call, site: Site) -> Any:
    """`viewed` is the call with views in the place of its arrays."""
    _refuse_capture(site)
    grouped = trace_groups(viewed, site.read)
    request, device = grouped.request(grouped.groups.runs), site.device
    launches = RaggedLaunches(request, [*map(alignment, grouped.arrays)], device.machine)
    if call.action is not Action.RUN:
        return launches.context() if call.action is Action.EXPLAIN else launches.compile(device)
    if any(out is not None for out in flatten_out(call.out, grouped.model)):
        raise bad_call(TypeError, "on a GPU, a call with offsets= or by= takes no out=: assign its result")
    slots = zip(grouped.arrays, grouped.model.inputs, strict=False)
    inputs = [each.address if isinstance(each, DeviceArray) else by_value(each, slot.dtype) for each, slot in slots]
    pairs = zip(launches.results, grouped.model.outputs, strict=True)
    shaped = (with_own_axes(flat, output, grouped.axis + 1) if output.shape else flat for flat, output in pairs)
    allocated = [site.library.allocator(result, device)(site.primary, site.stream) for result in shaped]
    launches.run(device, site.stream, inputs, [address for _, address in allocated], waits=False)
    if site.borrowed:
        device.memory.borrow(site.borrowed, site.stream)
    return grouped.model.structure.pack([site.library.returned(result, site.primary) for result, _ in allocated])
