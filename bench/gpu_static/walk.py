"""Follows the threads of one block through a kernel's machine code, with its real arguments but no data.

So every loop over a row, every edge and every address is worked out. A branch that depends on data goes the shorter way
to the end, which makes the counts a lower bound for a kernel that searches, merges or masks.
"""

import re
import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, product, repeat
from typing import NamedTuple

import numpy as np

from .integers import MEANINGS, WORD, Meaning, Modifiers, joined
from .machine_code import INSTRUCTION_BYTES, Instruction

WARP = 32
PARAMETERS_AT = 0x210  # In the bank of constants, which starts with the sizes of the block and the grid.
BUFFER_BITS = 40  # The rest of an address is the number of its buffer.

_JUMPS = ("BRA", "CALL", "RET", "EXIT")
_WIDTHS = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "128": 16}
_PREDICATE, _REGISTER = re.compile(r"U?P[\dT]$"), re.compile(r"U?R(\d+|Z)$")
_SPILLED = re.compile(r"\[R1(?:\+(0x\w+))?\]")


class Counts(NamedTuple):
    issued: Counter[str]  # For each kind of instruction, the times that a warp issues one.
    loaded: Counter[int]  # The bytes of each buffer. An address that depends on data counts as in buffer 0.
    stored: Counter[int]


class Value(NamedTuple):
    """Of each thread."""

    words: np.ndarray
    unknown: np.ndarray  # The bits that depend on data.


def walk(code: Sequence[Instruction], arguments: Sequence[int], threads: int, grid: tuple[int, int]) -> Counts:
    """Of a block near the middle of the grid."""
    with np.errstate(all="ignore"):
        return _Block(code, arguments, threads, grid).run()


class _Block:
    def __init__(self, code: Sequence[Instruction], arguments: Sequence[int], threads: int, grid: tuple[int, int]):
        self._code, self._distances = code, _distances_to_the_end(code)
        sizes = struct.pack("6I", threads, 1, 1, *grid, 1).ljust(PARAMETERS_AT, b"\0")
        self._constants = sizes + struct.pack(f"{len(arguments)}q", *arguments)
        self._zeros = np.zeros(threads, np.int64)
        self._data = Value(self._zeros, ~self._zeros)
        self._fixed = {"SR_TID.X": Value(np.arange(threads), self._zeros), "SR_CgaCtaId": self._number(0)}
        # An odd block, since the first row is aligned whatever the rows' length.
        self._fixed["SR_CTAID.X"] = self._number(min(grid[0] // 2 | 1, grid[0] - 1))
        self._fixed["SR_CTAID.Y"] = self._number(grid[1] // 2)
        self._fixed |= dict.fromkeys(("RZ", "URZ", "SRZ"), self._number(0))
        self._fixed |= dict.fromkeys(("PT", "UPT"), self._number(1))
        self._registers: dict[str, Value] = {}
        self._counts = Counts(Counter(), Counter(), Counter())

    def run(self) -> Counts:
        code, places = self._code, self._zeros.copy()
        visits = np.zeros((len(code), len(places)), np.int32)
        while (place := int(places.min())) < len(code):
            here = places == place
            while code[place].name not in _JUMPS:
                visits[place] += here
                self._execute(code[place], here)
                place += 1
            visits[place] += here
            places = np.where(here, self._next(place), places)
        # A warp's threads are taken to meet again as soon as they can.
        for instruction, count in zip(code, visits.reshape(len(code), -1, WARP).max(2).sum(1), strict=True):
            self._counts.issued[instruction.name] += int(count)
        return self._counts

    def _next(self, place: int) -> np.ndarray:
        guard, name, how, operands, target = self._code[place]
        if name == "RET":
            target = self._read(operands[0]).words // INSTRUCTION_BYTES
        elif name == "EXIT":
            target = len(self._code)
        elif "DIV" in how:  # For a warp whose threads have not met.
            return self._zeros + place + 1
        conditions = [self._read(each) for each in (guard, *operands * (name == "BRA"))]
        is_ruled_out = np.any([each.unknown | each.words == 0 for each in conditions], 0)
        is_sure = np.all([each.unknown == 0 for each in conditions], 0)
        is_shorter = self._distances[target] <= self._distances[place + 1]
        return np.where(~is_ruled_out & (is_sure | is_shorter), target, place + 1)

    def _execute(self, instruction: Instruction, here: np.ndarray) -> None:
        guard, name, how, *_ = instruction
        holds, is_unsure = self._read(guard)
        here = here & (holds | is_unsure != 0)
        if name in ("LDG", "STG"):
            self._count_bytes(instruction, here)
        targets, values = self._results(instruction)
        for target, value in zip(targets, chain(values, repeat(self._data)), strict=False):
            for part, register in enumerate(_registers_from(target, _words_written(name, how))):
                old, bits = self._held(register), 1 if _PREDICATE.match(register) else WORD
                words, unknown = (each >> 32 * part & bits for each in value)
                unknown |= is_unsure * (old.unknown | old.words ^ words) & bits
                self._registers[register] = Value(
                    np.where(here, words, old.words), np.where(here, unknown, old.unknown)
                )

    def _results(self, instruction: Instruction) -> tuple[Sequence[str], list[Value]]:
        """The registers that it writes, and the values of those that can be worked out."""
        _, name, how, operands, _ = instruction
        if name == "R2P":
            flags, _, byte = operands[1].partition(".")
            bits = _predicates_in(operands[2], [byte])
            return list(bits), [Value(*(each >> bit for each in self._read(flags))) for bit in bits.values()]
        if name == "P2R":
            flags = self._read(operands[2])
            for predicate, bit in _predicates_in(operands[3], how).items():
                flags = Value(
                    *(
                        old & ~(1 << bit) | (new & 1) << bit
                        for old, new in zip(flags, self._read(predicate), strict=True)
                    )
                )
            return operands[:1], [flags]
        if name == "VOTE" and "ANY" in how and len(operands) == 2:
            return operands[:1], [
                Value(*(each.reshape(-1, WARP).max(1).repeat(WARP) for each in self._read(operands[1])))
            ]
        if name == "HFMA2" and operands[1:3] == ("-RZ", "RZ"):  # One way to set a constant.
            return operands[:1], [self._number(int(np.array(operands[:2:-1], np.float16).view(np.uint32)[0]))]
        # A spilled word counts as one more register.
        if name in ("LDL", "STL") and "128" not in how and any(map(_SPILLED.match, operands)):
            name, operands = (
                "MOV",
                tuple(_SPILLED.sub(lambda at: f"R{256 + int(at[1] or '0', 0) // 4}", each) for each in operands),
            )
        name = name.removeprefix("U")
        targets, sources = _split(name, operands)
        meaning = MEANINGS.get(name) or next(filter(None, (MEANINGS.get(f"{name}.{each}") for each in how)), None)
        if not meaning or (how & {"F64", "U64", "S64"} and name != "SHF"):
            return targets, []
        adds_pair = name == "IMAD" and bool(how & {"WIDE", "HI"})
        values = [self._read(each, "64" in how or (adds_pair and at == 2)) for at, each in enumerate(sources)]
        if name == "ISETP":
            other = values.pop(2)
            return targets, _bit_by_bit(joined, how, [*_all_or_nothing(meaning, how, values), other])
        return targets, (_bit_by_bit if name in ("LOP3", "PLOP3", "MOV") else _all_or_nothing)(meaning, how, values)

    def _read(self, operand: str, is_pair: bool = False) -> Value:
        if operand in self._fixed:
            return self._fixed[operand]
        if re.match(r"-?0x", operand):
            return self._number(int(operand, 0) & (-1 if is_pair else WORD))
        if operand[0] in "!~-":
            words, unknown = self._read(operand[1:], is_pair)
            negated = -words if is_pair else (words ^ WORD) + 1  # A sum then carries as the hardware's does.
            return Value({"!": words ^ 1, "~": words ^ WORD, "-": negated}[operand[0]], unknown)
        if constant := re.fullmatch(r"c\[0x0\]\[(0x\w+|RZ)\]", operand):
            at = int(constant[1].replace("RZ", "0"), 0)
            return self._number(struct.unpack_from("q" if is_pair else "I", self._constants, at)[0])
        if not (_REGISTER.match(operand) or _PREDICATE.match(operand)):
            return self._data
        low, *high = map(self._held, _registers_from(operand, 1 + is_pair))
        return Value(low.words | high[0].words << 32, low.unknown | high[0].unknown << 32) if high else low

    def _held(self, register: str) -> Value:
        """One that has never been written counts as 0, since flags are gathered in such a one, a bit at a time."""
        return self._registers.get(register) or self._fixed["RZ"]

    def _number(self, number: int) -> Value:
        return Value(self._zeros + number, self._zeros)

    def _count_bytes(self, instruction: Instruction, here: np.ndarray) -> None:
        words, unknown = self._read(re.search(r"\[(R\d+)\.64", "".join(instruction.operands))[1], is_pair=True)
        size = next((_WIDTHS[each] for each in instruction.modifiers if each in _WIDTHS), 4)
        counts = self._counts.loaded if instruction.name == "LDG" else self._counts.stored
        for buffer, count in zip(
            *np.unique(np.where(unknown, 0, words)[here] >> BUFFER_BITS, return_counts=True), strict=True
        ):
            counts[int(buffer)] += size * int(count)


def _all_or_nothing(meaning: Meaning, how: Modifiers, sources: Sequence[Value]) -> list[Value]:
    unknown = -np.any([each.unknown for each in sources], 0).astype(np.int64)
    return [Value(each.astype(np.int64), unknown) for each in meaning(how, *(each.words for each in sources))]


def _bit_by_bit(meaning: Meaning, how: Modifiers, sources: Sequence[Value]) -> list[Value]:
    """A bit is known if no unknown bit can change it. One register may hold flags of both kinds."""
    choices = ([words, words ^ unknown][: 1 + unknown.any()] for words, unknown in sources)
    outcomes = np.array([meaning(how, *each) for each in product(*choices)], np.int64)
    return list(map(Value, outcomes[0], np.bitwise_or.reduce(outcomes ^ outcomes[0])))


def _split(name: str, operands: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What an instruction writes, its register first, and what it reads."""
    if not operands or name in ("WARPSYNC", "NANOSLEEP", "BREAK", "BAR"):
        return (), operands
    if name.startswith("VOTE"):
        return operands[:-1], operands[-1:]
    if _PREDICATE.match(operands[0]):
        count = 1 if name == "FCHK" else 2
        return tuple(sorted(operands[:count], key=lambda each: not _REGISTER.match(each))), operands[count:]
    if not _REGISTER.match(operands[0]):
        return (), operands
    count = next((at for at, each in enumerate(operands) if at and not _PREDICATE.match(each)), len(operands))
    return operands[:count], operands[count:]


def _predicates_in(mask: str, modifiers: Iterable[str]) -> dict[str, int]:
    """Those that move to or from a register together, each with its bit."""
    first = sum(8 * int(each[1]) for each in modifiers if each.startswith("B"))
    return {f"P{number}": first + number for number in range(7) if int(mask, 0) >> number & 1}


def _words_written(name: str, how: frozenset[str]) -> int:
    if "128" in how:
        return 4
    return 2 if how & {"64", "WIDE"} or name in ("DADD", "DMUL", "DFMA") or (name == "CS2R" and "32" not in how) else 1


def _registers_from(first: str, count: int) -> list[str]:
    if count == 1 or not (numbered := re.fullmatch(r"(U?R)(\d+)", first)):
        return [first]
    return [f"{numbered[1]}{int(numbered[2]) + step}" for step in range(count)]


def _distances_to_the_end(code: Sequence[Instruction]) -> np.ndarray:
    """The fewest instructions from each to the end of the kernel, or of its subroutine."""
    distances, before = [np.inf] * len(code) + [0], None
    while distances != before:
        before = distances.copy()
        for place, (guard, name, how, operands, target) in reversed(list(enumerate(code))):
            onward = distances[place + 1]
            if name in ("EXIT", "RET"):
                onward = 0
            elif name == "CALL":
                onward += distances[target]
            elif name == "BRA" and "DIV" not in how:
                onward = distances[target] if guard == "PT" and not operands else min(onward, distances[target])
            distances[place] = onward + 1
    return np.array(distances)
