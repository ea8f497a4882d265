"""Arrays that live on a GPU, whichever library made them: where their elements are."""

import ctypes
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...errors import bad_call
from ...gpu import nvrtc
from ...gpu.device import LEGACY_STREAM, get_device
from ...ir.dtypes import numpy_dtype

DLPACK_CUDA, DLPACK_UNSIGNED = 2, 1
NO_STREAM = -1  # To DLPack: order nothing.

# cuda.core learns of these dtypes late or never, so it is shown unsigned words, by changing the code in the capsule.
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

    def reshape(self, shape: tuple[int, ...]) -> "DeviceArray":
        """It only adds or drops axes of size 1."""
        strides = (stride for size, stride in zip(self.shape, self.strides, strict=True) if size != 1)
        return replace(self, shape=shape, strides=tuple(0 if size == 1 else next(strides) for size in shape))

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
            if stream != NO_STREAM and (stream or LEGACY_STREAM) != self.stream:
                device.stream(stream or LEGACY_STREAM).wait(device.stream(self.stream))
            view = device.core.utils.StridedMemoryView.from_buffer(self.owner, self.shape, strides, dtype=dtype)
            capsule = view.__dlpack__(**options)
        if code is not None:
            _dtype_code(capsule).value = code
        return capsule

    def __repr__(self) -> str:
        return f"<{self.dtype} array of shape {self.shape} on GPU {self.device}>"


def imported(array: Any, stream: int) -> tuple[Any, np.dtype]:
    """cuda.core's view of any library's array, and its dtype."""
    views = nvrtc.cuda_core().utils.StridedMemoryView
    try:
        view = views.from_any_interface(array, stream)
        return view, view.dtype
    except TypeError:
        if not hasattr(array, "__dlpack__"):
            raise
    words = _AsWords(array)
    return views.from_dlpack(words, stream), words.dtype


class _AsWords:
    def __init__(self, array: Any) -> None:
        self._array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._array.__dlpack__(**options)
        code, names = _dtype_code(capsule), {code: name for name, code in DLPACK_CODES.items()}
        if code.value not in names:
            described = getattr(self._array, "dtype", f"DLPack's type {code.value}")
            message = f"rowwise works on bool, integer and real floating-point data, not on {described}"
            raise bad_call(TypeError, f"{message}: convert it to float32 or float8_e4m3fn")
        self.dtype, code.value = numpy_dtype(names[code.value]), DLPACK_UNSIGNED
        return capsule


def _dtype_code(capsule: object) -> ctypes.c_uint8:
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    return ctypes.c_uint8.from_address(tensor + CODE_OFFSETS[name])
