"""The host's time for a call on GPU arrays, against the test double of the driver: `python -m bench.gpu_host`.

No kernel runs, and CPU tensors say that they are on a GPU. So the figures have all of rowwise's, cuda.core's and
autograd's work, but the CPU's allocator in place of PyTorch's CUDA one, and nothing of the real driver's.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from unittest import mock

import numpy as np
import torch

import rowwise as rw
from tests.support.gpu import arrays
from tests.support.gpu.double import Double

CALLS, SAMPLES = 300, 40
REPLAYED, NEW_ROW_COUNT, WITH_GRADIENT = 15, 30, 50  # The targets, in microseconds.

Call = Callable[[], object]


def microseconds(batches: Iterable[Sequence[Call]]) -> float:
    """The least, over batches of calls, of this thread's processor time for one."""
    samples = []
    for calls in batches:
        start = time.thread_time()
        for call in calls:
            call()
        samples.append((time.thread_time() - start) / len(calls) * 1e6)
    return min(samples)


def repeated(call: Call) -> float:
    call()
    return microseconds([[call] * CALLS] * SAMPLES)


def with_new_row_counts() -> float:
    """No count comes twice."""
    rows = torch.empty(CALLS * SAMPLES + 2, 8)
    rw.softmax(rows)
    calls = [partial(rw.softmax, rows[:count]) for count in range(2, len(rows))]
    return microseconds(calls[start::SAMPLES] for start in range(SAMPLES))


@contextmanager
def tensors_on_a_gpu() -> Iterator[None]:
    on_gpu = {"is_cuda": True, "is_cpu": False, "get_device": torch.Tensor.storage_offset}
    with (
        mock.patch.multiple(torch.Tensor, __dlpack_device__=lambda _: (2, 0), **on_gpu),
        mock.patch.object(torch._C, "_cuda_getCurrentRawStream", abs, create=True),
    ):
        yield


def main() -> int:
    """The double must be in place, and skipping kernels."""
    x, weight, labels = torch.empty(16, 256), torch.empty(256), torch.zeros(16, dtype=torch.int64)
    learning = x.clone().requires_grad_()
    exported = arrays.library("dlpack", real=False).put(np.empty((16, 256), np.float32))
    with tensors_on_a_gpu():
        times = [
            ("softmax, replayed", repeated(partial(rw.softmax, x)), REPLAYED),
            ("rms_norm, replayed", repeated(partial(rw.rms_norm, x, weight)), REPLAYED),
            ("cross_entropy, replayed", repeated(partial(rw.cross_entropy, x, labels)), REPLAYED),
            ("softmax, a new row count", with_new_row_counts(), NEW_ROW_COUNT),
            ("softmax, with requires_grad", repeated(partial(rw.softmax, learning)), WITH_GRADIENT),
            ("rms_norm, with requires_grad", repeated(partial(rw.rms_norm, learning, weight)), WITH_GRADIENT),
            ("cross_entropy, with requires_grad", repeated(partial(rw.cross_entropy, learning, labels)), WITH_GRADIENT),
            ("softmax, through DLPack", repeated(partial(rw.softmax, exported)), None),
        ]
    missed = [name for name, taken, most in times if most and taken > most]
    for name, taken, most in times:
        print(f"{name:36}{taken:6.1f} us{f', at most {most}' if most else ''}{'  MISSED' * (name in missed)}")
    return 1 if missed else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Double(folder).skip_kernels(True)
        sys.exit(main())
