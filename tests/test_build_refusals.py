"""A platform or compiler that rowwise cannot be built with is turned away in one sentence."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.compilers import Compiler

pytest.importorskip("mesonbuild")
pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("gcc"), reason="needs Linux's gcc")
ROOT = Path(__file__).parents[1]


def refusal(folder, *options, compiler="gcc"):
    command = [sys.executable, ROOT / "src/run_meson.py", "setup", folder / "build", ROOT, *options]
    ended = subprocess.run(command, env=os.environ | {"CC": compiler}, capture_output=True, text=True)
    assert ended.returncode
    (sentence,) = (line.partition("Problem encountered: ")[2] for line in ended.stdout.splitlines() if "ERROR" in line)
    return sentence


@pytest.mark.parametrize(
    ("system", "processor", "expected"),
    [
        ("freebsd", "x86_64", "and this is freebsd on x86_64."),
        ("linux", "riscv64", "and this is linux on riscv64."),
        ("windows", "x86_64", "needs clang as its C compiler, and found gcc"),
    ],
)
def test_another_machine(system, processor, expected, tmp_path):
    machine = f"system = '{system}'\ncpu_family = '{processor}'\ncpu = '{processor}'\nendian = 'little'"
    (tmp_path / "cross.ini").write_text(f"[binaries]\nc = 'gcc'\n[host_machine]\n{machine}\n")
    assert expected in refusal(tmp_path, "--cross-file", tmp_path / "cross.ini")


def test_no_compiler(tmp_path):
    assert "needs gcc or clang as its C compiler, and found none" in refusal(tmp_path, compiler="no-such-compiler")


def test_a_compiler_without_openmp(tmp_path):
    compiler = Compiler(tmp_path, 'case "$*" in *-fopenmp*) exit 1;; esac; exec gcc "$@"')
    assert "found no OpenMP for gcc" in refusal(tmp_path, compiler=compiler.command)
