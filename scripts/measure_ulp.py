"""Prints the largest error of the vector math on each ISA, and fails if one passes its bound. Takes minutes.

float64 is sampled, against long double. Every float32 is tried, against the float64 functions so measured; an
emulated ISA is too slow for that, and is sampled, as are functions of two operands.
"""

import argparse
import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

from support.vector_harness import FLAGS, Harness, Isa, available_isas  # noqa: E402
from support.vector_math import BOUNDS, CASES, operands_for, reference, ulp_errors  # noqa: E402

from rowwise.ir.optable import OPS  # noqa: E402


def build_sweeps(isa: Isa, folder: Path) -> ctypes.CDLL:
    library = folder / "sweeps.so"
    subprocess.run(
        [*isa.compiler, *FLAGS, "-shared", "-fPIC", Path(__file__).with_suffix(".c"), "-o", library, "-lm"], check=True
    )
    return ctypes.CDLL(str(library))


def sampled(name: str, dtype: str, samples: int, harnesses: dict[str, Harness]) -> dict[str, float]:
    operands = operands_for(name, dtype, samples, np.random.default_rng(1))
    exact = reference(name, operands)
    return {isa: ulp_errors(run.map(f"{name}_{dtype}", operands, dtype), exact).max() for isa, run in harnesses.items()}


def exhaustive(name: str, libraries: dict[str, ctypes.CDLL]) -> dict[str, float]:
    """The last library, of the widest ISA, computes the reference once for all of them."""
    candidates = [ctypes.cast(library[f"evaluate_{name}"], ctypes.c_void_p) for library in libraries.values()]
    worst = (ctypes.c_float * len(candidates))()
    [*libraries.values()][-1][f"sweep_{name}"]((ctypes.c_void_p * len(candidates))(*candidates), len(candidates), worst)
    return dict(zip(libraries, worst, strict=True))


def main(folder: Path) -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", nargs="+", choices=BOUNDS, default=BOUNDS)
    parser.add_argument("--samples", type=int, default=4_000_000)
    parser.add_argument("--sample-only", action="store_true", help="sample float32 too")
    options = parser.parse_args()
    harnesses, libraries = {}, {}
    for isa in available_isas():
        (folder / isa.name).mkdir()
        harnesses[isa.name] = Harness(isa, CASES, folder / isa.name)
        if not isa.emulator and not options.sample_only:
            libraries[isa.name] = build_sweeps(isa, folder / isa.name)
    within_bounds = True
    for name in options.functions:
        single = exhaustive(name, libraries) if libraries and OPS[name].arity == 1 else {}
        unswept = {isa: harness for isa, harness in harnesses.items() if isa not in single}
        single |= sampled(name, "float32", options.samples, unswept)
        for dtype, worst in (("float32", single), ("float64", sampled(name, "float64", options.samples, harnesses))):
            print(f"{name:8} {dtype}", *(f"{isa} {error:.2f}" for isa, error in worst.items()), sep="   ", flush=True)
            within_bounds &= max(worst.values()) <= BOUNDS[name]
    return within_bounds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(0 if main(Path(temporary)) else "An error is above its bound.")
