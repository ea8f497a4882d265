"""Runs bench/gpu.py against the test double, at a small size. It tries the script; its figures mean nothing."""

import sys
import tempfile
import time
from functools import partial
from unittest import mock

import ml_dtypes
import numpy as np
import torch

from bench import gpu as bench

from . import arrays
from .double import Double


class Event:
    def __init__(self, enable_timing):
        pass

    def record(self):
        self.time = time.perf_counter()

    def synchronize(self):
        pass

    def elapsed_time(self, end):
        return (end.time - self.time) * 1000


def as_numpy(tensor):
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()


def with_numpy(formula, *tensors, axis):
    return lambda: torch.from_numpy(formula(np, *map(as_numpy, tensors), axis=axis).astype(np.float64))


def rehearse(arguments):
    """The double must be in place. NumPy stands in for CuPy, and CPU tensors for PyTorch's."""
    library = arrays.library("torch", real=False)

    def to_gpu(tensor):
        return library.put(as_numpy(tensor))

    seams = {
        "to_gpu": to_gpu,
        "with_cupy": with_numpy,
        "normal": lambda shape, dtype: to_gpu(torch.randn(shape).to(dtype)),
    }
    with (
        library.installed(),
        mock.patch.multiple(bench, BYTES=2**13, CALLS=1, SAMPLES=1, HOST_CALLS=2, **seams),
        mock.patch.multiple(torch.cuda, Event=Event, synchronize=lambda: None, mem_get_info=lambda: (2**30, 2**30)),
        mock.patch.object(torch, "compile", partial(torch.compile, backend="eager")),
    ):
        return bench.main(arguments)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        double = Double(folder)
        status = rehearse(sys.argv[1:])
        double.shim.close()
    sys.exit(status)
