"""Forward plus backward of the norms and cross-entropy on 64 MB of float32, against eager PyTorch on the CPU.

    python -m bench.training

Each library is timed in a process of its own, and rowwise with no compiler: on the steps that its wheel ships.
The exit status is 1 if a case misses the target.
"""

import sys
from collections.abc import Callable
from typing import Any

from .machine import describe_machine
from .timing import format_seconds, fresh_process, seconds_per_call

TARGET = 1.5
CASES = (
    ("layer_norm", (4096, 4096)),
    ("layer_norm", (21845, 768)),
    ("rms_norm", (4096, 4096)),
    ("rms_norm", (21845, 768)),
    ("cross_entropy", (334, 50257)),
    ("cross_entropy", (16384, 1024)),
)


def training_step(library: str, name: str, shape: tuple[int, int]) -> Callable[[], Any]:
    """Gives the result, and the gradients of the input and of every parameter."""
    import torch
    from torch.nn import functional

    import rowwise as rw

    torch.manual_seed(0)
    rows, length = shape
    x, weight, bias = (torch.randn(size, requires_grad=True) for size in (shape, length, length))
    labels = torch.randint(length, (rows,))
    args, theirs = {
        "layer_norm": ((x, weight, bias), lambda x, weight, bias: functional.layer_norm(x, [length], weight, bias)),
        "rms_norm": ((x, weight), lambda x, weight: functional.rms_norm(x, [length], weight, 1e-6)),
        "cross_entropy": ((x, labels), lambda x, labels: functional.cross_entropy(x, labels, reduction="none")),
    }[name]
    forward = getattr(rw, name) if library == "rowwise" else theirs
    seed = torch.randn(rows if name == "cross_entropy" else shape)

    def step() -> Any:
        result = forward(*args)
        return result.detach(), *torch.autograd.grad(result, [each for each in args if each.requires_grad], seed)

    return step


def measure(library: str, name: str, shape: tuple[int, int]) -> float:
    step = training_step(library, name, shape)
    step()
    return seconds_per_call(step, budget=1.0)


def check(name: str, shape: tuple[int, int]) -> None:
    import torch

    for ours, theirs in zip(*(training_step(each, name, shape)() for each in ("rowwise", "torch")), strict=True):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-4 * theirs.abs().max().item())


def main() -> int:
    for key, value in describe_machine().items():
        print(f"{key}: {value}")
    with fresh_process() as process:
        theirs = [process.submit(measure, "torch", *case).result() for case in CASES]
    with fresh_process(ROWWISE_JIT="off") as process:
        ours = [process.submit(measure, "rowwise", *case).result() for case in CASES]
        for case in CASES:
            process.submit(check, *case).result()
    print("\n| Forward and backward | Shape | PyTorch | rowwise | Speed-up |\n| --- | --- | --- | --- | --- |")
    for (name, (rows, length)), slow, quick in zip(CASES, theirs, ours, strict=True):
        times = f"{format_seconds(slow)} | {format_seconds(quick)}"
        print(f"| `{name}` | {rows} x {length} | {times} | {slow / quick:.1f} |")
    is_met = all(slow >= TARGET * quick for slow, quick in zip(theirs, ours, strict=True))
    print(f"\ntarget, {TARGET} times as fast in every case: {'met' if is_met else 'MISSED'}")
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
