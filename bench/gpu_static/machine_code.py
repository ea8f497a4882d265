"""A kernel as NVRTC compiles it for an H100, and as nvdisasm prints it."""

import io
import re
import subprocess
import tempfile
from typing import NamedTuple

from cuda.pathfinder import find_nvidia_binary_utility

from rowwise.gpu import nvrtc

INSTRUCTION_BYTES = 16


class Instruction(NamedTuple):
    guard: str  # The predicate that it runs under.
    name: str
    modifiers: frozenset[str]
    operands: tuple[str, ...]
    target: int | None  # The position that it may jump to.


class Compiled(NamedTuple):
    cubin: bytes
    registers: int
    spilled_bytes: int


def compiled(source: str) -> Compiled:
    log = io.StringIO()
    # With a driver NVRTC has a cache, and prints nothing on a hit.
    options = nvrtc.options("sm_90", ptxas_options=["-v"], no_cache=True)
    cubin = bytes(nvrtc.cuda_core().Program(source, "c++", options).compile("cubin", logs=log).code)
    (registers,), spills = (re.findall(each, log.getvalue()) for each in (r"Used (\d+) reg", r"(\d+) bytes spill st"))
    return Compiled(cubin, int(registers), sum(map(int, spills)))


def disassembled(cubin: bytes) -> list[Instruction]:
    if not (tool := find_nvidia_binary_utility("nvdisasm")):
        raise RuntimeError("reading machine code takes nvdisasm: pip install nvidia-cuda-nvdisasm")
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        return parsed(subprocess.check_output([tool, "--print-code", file.name], text=True))


def parsed(listing: str) -> list[Instruction]:
    labels, texts = {}, []
    for label, text in re.findall(r"^(\S+):$|^\s*/\*\w+\*/\s+(.*?)\s*;", listing, re.MULTILINE):
        if label:
            labels[label] = len(texts)
        else:
            texts.append(text)

    def instruction(text: str) -> Instruction:
        text, _, label = re.sub(r"\.reuse|\(\*.*\*\)", "", text).partition("`(")
        guard, opcode, rest = re.fullmatch(r"(?:@(\S+) )?(\S+)(.*)", text).groups()
        name, *modifiers = opcode.split(".")
        operands = tuple(filter(None, map(str.strip, rest.split(","))))
        return Instruction(guard or "PT", name, frozenset(modifiers), operands, labels.get(label.rstrip(")")))

    return list(map(instruction, texts))
