"""The benchmark that reads machine code. These check how it counts, and leave the targets to it."""

from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _bench(cuda_core, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    pytest.importorskip("torch")


@pytest.fixture
def nvdisasm():
    from cuda.pathfinder import find_nvidia_binary_utility

    return find_nvidia_binary_utility("nvdisasm") or pytest.skip("needs nvidia-cuda-nvdisasm")


def test_a_branch_on_data_goes_the_short_way_and_a_warp_issues_for_its_busiest_thread():
    from bench.gpu_static.machine_code import parsed
    from bench.gpu_static.walk import walk

    lines = [
        "S2R R0, SR_TID.X",
        "LDC.64 R2, c[0x0][0x210]",
        "again:",
        "LDG.E.64 R4, desc[UR8][R2.64]",
        "FSETP.GT.AND P1, PT, R4, RZ, PT",
        "@!P1 BRA `(usual)",
        "MUFU.EX2 R4, R4",
        "usual:",
        "IADD3 R0, R0, 0x40, RZ",
        "ISETP.LT.AND P0, PT, R0, c[0x0][0x218], PT",
        "@P0 BRA `(again)",
        "EXIT",
    ]
    listing = "\n".join(line if line.endswith(":") else f"  /*0000*/ {line} ;" for line in lines)
    issued, loaded, _ = walk(parsed(listing), [3 << 40, 129], 64, (1, 1))
    # The first warp goes round three times, for its first thread alone, and the second twice.
    assert (issued["LDG"], issued["MUFU"], issued["EXIT"]) == (5, 0, 2)
    assert loaded == {3: 129 * 8}


@pytest.mark.parametrize(("length", "reads"), [(1001, 1), (32768, 1), (2**16 + 1, 2)])
def test_softmax_is_counted_as_written(nvdisasm, length, reads):
    """Each element is written once, and takes an exp for each time that it is read."""
    from bench.gpu_cases import SOFTMAX, Case
    from bench.gpu_static.estimate import counted, estimate
    from bench.gpu_static.machine_code import compiled
    from bench.gpu_static.plans import plan_of

    plan = plan_of(Case(SOFTMAX, length))
    kernel, elements = compiled(plan.source), plan.request.layout.row_count * length
    issued, loaded, stored = counted(plan, kernel.cubin)
    assert (loaded[1], stored[2]) == pytest.approx((4 * reads * elements, 4 * elements), rel=1e-3)
    assert reads <= issued["MUFU"] / elements < 1.3 * reads
    assert estimate(plan, kernel).ceiling == pytest.approx(2 / (reads + 1), rel=1e-3)
