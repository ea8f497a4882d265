"""Runs C statements over the SIMD headers, in a process of their own. `CC` chooses the compiler and may add flags."""

import os
import platform
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__ as CPU_FEATURES

from rowwise.ir.dtypes import SHORT_NAME, lane_bytes

HEADERS = Path(__file__).parents[2] / "src" / "cpu" / "simd"
FLAGS = ("-std=c11", "-O2", "-ffp-contract=off", "-fno-math-errno", "-Wall", "-Wextra", "-Werror", f"-I{HEADERS}")


@dataclass(frozen=True)
class Isa:
    name: str
    lanes: int
    compiler: tuple[str, ...]
    emulator: tuple[str, ...] = ()


def available_isas():
    """Those that this processor has, and on x86 also NEON where a cross compiler and QEMU are installed."""
    compiler = tuple(shlex.split(os.environ.get("CC", "cc")))
    if platform.machine() != "x86_64":
        return [Isa("neon", 4, compiler)]
    isas = [Isa("baseline", 4, compiler)]
    for name, lanes, features, flags in (
        ("avx2", 8, "AVX2 FMA3 F16C", "-mavx2 -mfma -mf16c"),
        ("avx512", 16, "AVX512F AVX512DQ AVX512BW AVX512VL", "-mavx512f -mavx512dq -mavx512bw -mavx512vl"),
    ):
        if all(CPU_FEATURES[feature] for feature in features.split()):
            isas.append(Isa(name, lanes, (*compiler, *flags.split())))
    if shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64"):
        isas.append(Isa("neon", 4, ("aarch64-linux-gnu-gcc", "-static"), ("qemu-aarch64",)))
    return isas


def elementwise(spelling, operand_dtypes, result_dtype):
    """The case that loads a vector of each operand, and stores what `spelling` makes of them."""
    loads, offset = [], 0
    for dtype in operand_dtypes:
        loads.append(f"load_{SHORT_NAME[dtype]}(in + {offset} * RW_LANES)")
        offset += lane_bytes(dtype)
    return f"RW_MAYBE_UNUSED int needs_guards = 0; store_{SHORT_NAME[result_dtype]}(out, {spelling(*loads)})"


class Harness:
    """`cases` maps names to C statements that read one record at `in` and write one at `out`."""

    def __init__(self, isa, cases, folder):
        self.name, self.lanes = isa.name, isa.lanes
        self.command = (*isa.emulator, folder / "harness")
        (folder / "cases.h").write_text("".join(f"CASE({name}, {code})\n" for name, code in cases.items()))
        source = Path(__file__).with_suffix(".c")
        subprocess.run([*isa.compiler, *FLAGS, f"-I{folder}", source, "-o", folder / "harness", "-lm"], check=True)

    def records(self, case, fields, dtype, count):
        """Row i of every field makes up record i. Returns `count` values of `dtype` for each record."""
        data = np.hstack([np.ascontiguousarray(field).view(np.uint8) for field in fields])
        command = [*self.command, case, str(data.shape[1]), str(count * np.dtype(dtype).itemsize)]
        output = subprocess.run(command, input=data.tobytes(), stdout=subprocess.PIPE, check=True).stdout
        return np.frombuffer(output, dtype).reshape(len(data), count)

    def map(self, case, operands, dtype):
        """Runs a case with one vector of each operand in its record, over 1-d operands of any length."""
        length = len(operands[0])
        vectors = [np.resize(operand, (-(-length // self.lanes), self.lanes)) for operand in operands]
        return self.records(case, vectors, dtype, self.lanes).ravel()[:length]
