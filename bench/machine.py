"""The hardware and the versions that a measurement was made with."""

import os
import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path

import rowwise as rw
from rowwise.cpu import engine
from rowwise.cpu.machine import KIB, MIB, caches
from rowwise.cpu.runtime import toolchain

PACKAGES = ("numpy", "scipy", "torch", "jax", "onnxruntime", "bottleneck", "numbagg", "numba")


def describe_machine() -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    sizes = caches()
    compiler = subprocess.run([*toolchain.command(), "--version"], capture_output=True, text=True, check=True).stdout
    versions = [f"{name} {each.version}" for name in PACKAGES for each in metadata.distributions(name=name)]
    return {
        "processor": f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores",
        "caches": f"{sizes.first // KIB} KiB, {sizes.second // KIB} KiB and {sizes.last // MIB} MiB",
        "rowwise": f"{engine.isa()}, {rw.get_num_threads()} threads, {compiler.splitlines()[0]}",
        "versions": ", ".join([f"Python {platform.python_version()}", *versions]),
    }
