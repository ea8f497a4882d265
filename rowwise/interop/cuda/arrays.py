"""Arrays that live on a GPU, whichever library made them: where their elements are."""

import ctypes
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...gpu.device import LEGACY_STREAM, get_device

DLPACK_CUDA = 2

# cuda.core exports these dtypes late or never, so they go as unsigned words, and the capsule is then given their code.
DLPACK_CODES = {"bfloat16": 4, "float8_e4m3fn": 10}
CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}


@dataclass(frozen=True, eq=False)
class DeviceArray:
    """A view of device memory. Strides are in bytes.

    It is also the result of a call on an array whose library has no way to import one, so it speaks both protocols.
    """

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype
    device: int
    owner: Any  # Keeps the memory alive.
    writable: bool = True
    stream: int = LEGACY_STREAM  # Of a result: where it is being computed.

    @property
    def extent(self) -> tuple[int, int]:
        """The offsets of its first byte, and of the byte after its last."""
        reaches = [(size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        return sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches) + self.dtype.itemsize

    def transpose(self, axes: Any) -> "DeviceArray":
        shape, strides = (tuple(values[axis] for axis in axes) for values in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides)

    def broadcast_to(self, shape: tuple[int, ...]) -> "DeviceArray":
        own = (0 if size == 1 else stride for size, stride in zip(self.shape, self.strides, strict=True))
        return replace(self, shape=shape, strides=(0,) * (len(shape) - len(self.shape)) + tuple(own))

    def footprint(self) -> np.ndarray:
        """A NumPy array at the same addresses, for overlap tests. Reading it, or printing it, would crash."""
        data = (self.address or 1, not self.writable)
        interface = {"data": data, "shape": self.shape, "strides": self.strides, "version": 3}
        return np.asarray(SimpleNamespace(__array_interface__={**interface, "typestr": f"|V{self.dtype.itemsize}"}))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        layout = {"shape": self.shape, "strides": self.strides, "typestr": self.dtype.str}
        return {**layout, "data": (self.address, not self.writable), "stream": self.stream, "version": 3}

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, self.device

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        device = get_device(self.device)
        strides = tuple(stride // self.dtype.itemsize for stride in self.strides)
        code = DLPACK_CODES.get(self.dtype.name)
        dtype = self.dtype if code is None else np.dtype(f"u{self.dtype.itemsize}")
        with device.current():
            if stream != -1 and (stream or LEGACY_STREAM) != self.stream:
                device.stream(stream or LEGACY_STREAM).wait(device.stream(self.stream))
            view = device.core.utils.StridedMemoryView.from_buffer(self.owner, self.shape, strides, dtype=dtype)
            capsule = view.__dlpack__(**options)
        if code is not None:
            _set_dtype_code(capsule, code)
        return capsule

    def __repr__(self) -> str:
        return f"<{self.dtype} array of shape {self.shape} on GPU {self.device}>"


def _set_dtype_code(capsule: object, code: int) -> None:
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    ctypes.c_uint8.from_address(tensor + CODE_OFFSETS[name]).value = code
