"""The shim can fail: each test spoils a kernel that passes, and sees it caught."""

import numpy as np
import pytest
from support.gpu import bodies
from support.gpu.placements import Placement
from support.gpu.shim import ShimError

from rowwise.gpu import nvrtc
from rowwise.recent import Recent


def run(body, tier):
    random, length = np.random.default_rng(0), 200 if tier == "warp" else 500
    x = random.standard_normal((19, length), np.float32)
    arguments = (
        (x, np.ones(length, np.float32), np.arange(19)) if body == "normalising" else (x, random.permutation(length))
    )
    with Placement(tier, "registers", False).forced():
        results = getattr(bodies, body)(*arguments, target="gpu")
    bodies.assert_all_close(results, getattr(bodies, f"expected_{body}")(*arguments))


@pytest.fixture
def spoil(double, gpu, monkeypatch):
    def replace(old, new):
        def cubin(source, arch, usual=nvrtc.cubin):
            assert old in source
            return usual(source.replace(old, new), arch)

        monkeypatch.setattr(nvrtc, "cubin", cubin)
        monkeypatch.setattr(gpu, "_kernels", Recent(4))

    return replace


@pytest.mark.parametrize(
    ("body", "tier", "barrier"),
    [
        ("normalising", "block", "__syncthreads();  // Every warp has written"),
        ("normalising", "block", "__syncthreads();  // Every warp has read"),
        ("looking_up", "block", "rw::sync_lanes<LANES * SPACING>();  // The strips are written"),
        ("looking_up", "block", "rw::sync_lanes<LANES * SPACING>();  // The next row"),
        ("looking_up", "warp", "rw::sync_lanes<LANES * SPACING>();  // The strips are written"),
        ("looking_up", "warp", "rw::sync_lanes<LANES * SPACING>();  // The next row"),
    ],
)
def test_a_missing_barrier_gives_a_wrong_answer(spoil, body, tier, barrier):
    run(body, tier)
    spoil(barrier, "//")
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        run(body, tier)


@pytest.mark.parametrize(
    ("tier", "old", "new", "report"),
    [
        ("block", "if (column < end)", "if (column <= end)", "heap-buffer-overflow"),
        ("block", "rw::load<4>(in0_at + (column))", "rw::load<4>(in0_at + (column + 1))", "misaligned address"),
        ("block", "(shared_memory) + threadIdx.x", "(shared_memory) + 64 + threadIdx.x", "use-after-poison"),
        ("block", "const i64 row =", "if (threadIdx.x >= 32) return; const i64 row =", "missed a barrier"),
        ("warp", "const i64 row =", "if (lane == 3) return; const i64 row =", "missed a shuffle"),
        ("warp", "Column(length) : 0", "Column(length) + 2147483647 : 0", "signed integer overflow"),
    ],
)
def test_a_fault_stops_the_kernel(double, spoil, tier, old, new, report):
    spoil(old, new)
    with pytest.raises(Exception, match="LAUNCH_FAILED"):
        run("normalising", tier)
    fault = double.faults.pop()
    assert isinstance(fault, ShimError)
    assert report in str(fault)
