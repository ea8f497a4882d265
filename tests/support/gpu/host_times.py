"""The host's time for a call on GPU arrays, against the test double. Run `python -m support.gpu.host_times` in tests/.

No kernel runs, and CPU tensors say that they are on a GPU. So the figures have all of rowwise's, cuda.core's and
autograd's work, but the CPU's allocator in place of PyTorch's CUDA one, and nothing of the real driver's.
"""

import statistics
import tempfile
import time
from functools import partial
from unittest import mock

import numpy as np
import torch

import rowwise as rw

from . import arrays
from .double import Double

CALLS, SAMPLES = 300, 15


def microseconds(batches):
    """The median over batches of calls."""
    samples = []
    for calls in batches:
        start = time.perf_counter()
        for call in calls:
            call()
        samples.append((time.perf_counter() - start) / len(calls) * 1e6)
    return statistics.median(samples)


def repeated(call):
    call()
    return microseconds([[call] * CALLS] * SAMPLES)


def with_new_row_counts():
    """No count comes twice."""
    rows = torch.empty(CALLS * SAMPLES + 2, 8)
    rw.softmax(rows)
    calls = [partial(rw.softmax, rows[:count]) for count in range(2, len(rows))]
    return microseconds(calls[start::SAMPLES] for start in range(SAMPLES))


def main():
    x, weight, labels = torch.empty(16, 256), torch.empty(256), torch.zeros(16, dtype=torch.int64)
    learning = x.clone().requires_grad_()
    exported = arrays.library("dlpack", real=False).put(np.empty((16, 256), np.float32))
    on_gpu = {"is_cuda": True, "is_cpu": False, "get_device": torch.Tensor.storage_offset}
    with (
        mock.patch.multiple(torch.Tensor, __dlpack_device__=lambda _: (2, 0), **on_gpu),
        mock.patch.object(torch._C, "_cuda_getCurrentRawStream", abs, create=True),
    ):
        times = {
            "softmax, replayed": repeated(partial(rw.softmax, x)),
            "rms_norm, replayed": repeated(partial(rw.rms_norm, x, weight)),
            "cross_entropy, replayed": repeated(partial(rw.cross_entropy, x, labels)),
            "softmax, a new row count": with_new_row_counts(),
            "softmax, with requires_grad": repeated(partial(rw.softmax, learning)),
            "softmax, through DLPack": repeated(partial(rw.softmax, exported)),
        }
    for name, taken in times.items():
        print(f"{name:30}{taken:6.1f} us")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        double = Double(folder)
        double.skip_kernels(True)
        main()
