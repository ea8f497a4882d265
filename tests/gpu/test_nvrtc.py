"""What NVRTC makes of the generated source. It needs no driver."""

import re
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
from support import workloads
from support.cases import CASES
from support.gpu import bodies
from support.turns import by_turns

import rowwise as rw
from rowwise.gpu.nvrtc import options

BF16 = ml_dtypes.bfloat16
WIDE = r"(v4\.[bfsu]32|v2\.[bfsu]64)"
ARCHITECTURES = ("sm_80", "sm_90")

# These read no element, or only at moved or computed columns.
NO_VECTORS = ("constants", "differences", "mirrored_cache")
# Across rows a vector takes a state for each element, and these would not fit in registers.
LARGE_STATES = ("sum_int8", "integer_arithmetic", "supplied_monoids")

pytestmark = pytest.mark.usefixtures("cuda_core")


class Compiled(NamedTuple):
    ptx: str
    log: str

    @property
    def spilled_bytes(self):
        return sum(map(int, re.findall(r"(\d+) bytes spill stores", self.log)))

    @property
    def registers(self):
        return int(re.search(r"Used (\d+) registers", self.log)[1])


def compile_for(source, arch):
    """To a cubin, with the product's options. Only the bindings give the PTX on the way with no driver."""
    from cuda.bindings import nvrtc

    def fetch(size_of, get):
        text = bytes(size_of(program)[1])
        get(program, text)
        return text

    flags = options(arch, ptxas_options=["-v"], no_cache=True).as_bytes("nvrtc")
    program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])[1]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), flags)
    log = fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).decode()
    assert not status, log
    assert fetch(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN).startswith(b"\x7fELF")
    ptx = fetch(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX).decode()
    nvrtc.nvrtcDestroyProgram(program)
    assert "bytes spill stores" in log
    return Compiled(ptx, log)


def compile_all(sources, architectures):
    return [compile_for(source, arch) for source in sources for arch in architectures]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_every_case_compiles_on_every_tier(case):
    # Split rows lie each way by turns.
    number = CASES.index(case)
    split = ((2, 2**15), 1) if number % 2 else ((2**13, 16), 0)
    geometries = {"warp": ((4, 256), 1), "block": ((4, 4096 + 16), 1), "tiled": ((64, 256), 0), "split": split}
    for turn, (tier, (shape, axis)) in enumerate(geometries.items(), number // 2):
        context = case.explain(shape, axis, target="gpu")
        assert context.tier == tier
        for compiled in compile_all([context.source], by_turns(ARCHITECTURES, turn)):
            assert compiled.spilled_bytes == 0, tier
            assert not re.search(r"\s(atom|red)\.", compiled.ptx), tier
            if case.name not in NO_VECTORS and not (case.name in LARGE_STATES and axis == 0):
                assert re.search(rf"ld\.global(\.nc)?\.{WIDE}", compiled.ptx), tier


def empty(shape, dtype=np.float32):
    return np.empty(shape, dtype)


@pytest.mark.parametrize("length", [1024, 2048, 4096, 8192, 16384, 32768])
def test_the_benchmarks_kernels_read_a_row_once_and_only_in_wide_accesses(length):
    rows = (1024, length)
    contexts = [
        rw.softmax.explain(empty(rows), target="gpu"),
        rw.rms_norm.explain(empty(rows, BF16), empty(length, BF16), target="gpu"),
        rw.cross_entropy.explain(empty(rows, BF16), empty(1024, np.int64), target="gpu"),
    ]
    for context in contexts:
        assert context.cached[0].endswith("in registers")
    softmax, rms_norm, cross_entropy = compile_all((context.source for context in contexts), ["sm_90"])
    for compiled in (softmax, rms_norm, cross_entropy):
        assert compiled.spilled_bytes == 0
        assert ".local" not in compiled.ptx
    for compiled in (softmax, rms_norm):
        assert all(re.search(WIDE, access) for access in re.findall(r"(?:ld|st)\.global\S+", compiled.ptx))
    # The label, and the logit that it picks.
    assert len([load for load in re.findall(r"ld\.global\S+", cross_entropy.ptx) if not re.search(WIDE, load)]) == 2
    # Two blocks must share a multiprocessor's 65,536 registers, so that one loads while the other computes.
    for context, compiled in zip(contexts, (softmax, rms_norm, cross_entropy), strict=True):
        assert length == 32768 or 2 * context.block_size * compiled.registers <= 65536


GRID = empty((480, 180, 360))
USUAL_SHAPES = {
    workloads.correlation: ((GRID, GRID, empty(480)), 0),
    workloads.detrend: ((GRID, empty(480)), 0),
    workloads.area_mean: ((empty((365, 181, 360)), empty((181, 1))), (1, 2)),
    workloads.token_stats: ((empty((128, 151936), BF16), empty(128, np.int64)), -1),
    workloads.loss_and_gradient: ((empty((512, 50257)), empty(512, np.int64)), -1),
    workloads.add_norm_quantize: ((empty((4096, 4096)), empty((4096, 4096)), empty(4096)), -1),
    workloads.norm_rope: ((empty((8, 32, 512, 128)), empty(128), empty((512, 128)), empty((512, 128))), -1),
    workloads.e_step: ((empty((10**6, 8), float), empty(8, float)), -1),
    workloads.sinkhorn_half_step: ((empty((4000, 4000), float), empty(4000, float), empty(4000, float)), 0),
    workloads.shape_moments: ((empty((2048, 8192)),), 0),
    workloads.cosine: ((empty((50_000, 384)), empty(384)), -1),
    workloads.mean_pool: ((empty((64, 512, 768), np.float16), empty((64, 512, 1), np.int64)), 1),
    workloads.clipped_mean: ((empty((25, 1024, 1024), ">f4"),), 0),
}


@pytest.mark.parametrize("body", USUAL_SHAPES, ids=lambda body: body.__name__)
def test_workloads_at_their_usual_shapes(body):
    arguments, axis = USUAL_SHAPES[body]
    source = rw.kernel(body).explain(*arguments, axis=axis, target="gpu").source
    for compiled in compile_all([source], by_turns(ARCHITECTURES, list(USUAL_SHAPES).index(body))):
        assert compiled.spilled_bytes == 0
        assert re.search(rf"ld\.global(\.nc)?\.{WIDE}", compiled.ptx)


def test_odd_widths_are_peeled_and_keep_wide_accesses():
    sources = [rw.softmax.explain(empty((512, length), BF16), target="gpu").source for length in (1001, 4099, 50257)]
    for compiled in compile_all(sources, ["sm_90"]):
        assert compiled.spilled_bytes == 0
        assert re.search(rf"ld\.global(\.nc)?\.{WIDE}", compiled.ptx)
        assert re.search(rf"st\.global\.{WIDE}", compiled.ptx)


def test_the_users_arithmetic_is_neither_fused_nor_flushed_nor_approximated():
    x = empty((4, 64))
    source = rw.kernel(lambda a, b, c: np.sqrt((a * b + c) / 3)).explain(x, x, x, target="gpu").source
    ptx = compile_for(source, "sm_90").ptx
    assert {"mul.rn.f32", "add.rn.f32", "div.rn.f32", "sqrt.rn.f32"} <= set(ptx.split())
    assert not re.search(r"\bfma\.|\.ftz|\.approx", ptx)


@pytest.mark.parametrize("name", ["vector_norm", "normalize", "rms_norm", "layer_norm", "var", "mean", "logsumexp"])
def test_a_float32_reduction_does_no_work_in_float64(name):
    """Most GPUs do that at a 64th of the rate."""
    source = getattr(rw, name).explain(empty((512, 256)), axis=-1, target="gpu").source
    assert not re.search(r"\b(add|sub|mul|fma|div|sqrt|cvt)(\.rn)?\.f64", compile_for(source, "sm_90").ptx)


def test_selecting_and_reading_in_place_compile_without_spills():
    x = empty((1100, 2**17))
    contexts = (
        rw.top_k.explain(x, 5, target="gpu"),
        rw.median.explain(x, -1, target="gpu"),
        rw.cumsum.explain(x, -1, target="gpu"),
    )
    assert [each.spilled_bytes for each in compile_all((each.source for each in contexts), ["sm_90"])] == [0, 0, 0]


def test_the_oldest_and_newest_architectures_of_cuda_13():
    x = empty((4, 99), BF16)
    sources = [kernel.explain(x, target="gpu").source for kernel in (bodies.reducing, rw.softmax)]
    assert len(compile_all(sources, ["sm_75", "sm_100", "sm_120"])) == 6
