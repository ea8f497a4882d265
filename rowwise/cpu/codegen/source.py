"""The C source of a step. The same text is compiled for every ISA, into the wheel or by the user's compiler."""

from collections.abc import Mapping

from ... import ir
from ...compiler.printer import Printer
from ...ir.dtypes import SHORT_NAME
from .loops import LEAF_ALONG, C, Loops, block, joined, states_of
from .steps import AnyStep, Loop, Step, Varies

INCLUDES = '#include "stored.h"\n'


def source_file(steps: Mapping[str, AnyStep]) -> str:
    """A translation unit that defines each step under its name."""
    lines = [INCLUDES]
    for name, step in steps.items():
        body = _TileStep(step).body() if isinstance(step, Step) else step.key.splitlines()
        lines += [*block(f"void {name}(rw_tile *tile, const int32_t *args)", body), ""]
    return "\n".join(lines)


class _TileStep:
    def __init__(self, step: Step) -> None:
        self._step, self._loops = step, Loops(step)
        self._printer = Printer(C, self._loops.state_names())
        self._fields = [(f"leaves{at}", SHORT_NAME[node.dtype]) for at, node in enumerate(step.accumulator.identity)]

    def body(self) -> list[str]:
        loop, loops, printer = self._step.loop, self._loops, self._printer
        views = [*loops.inputs.values(), *(view for view, _ in (*loops.outputs, *self._fields))]
        lines = [f"const rw_view {view} = tile->views[args[{position}]];" for position, view in enumerate(views)]
        if loop is Loop.LANES:
            del lines[: len(loops.inputs)]
        lines += ["const ptrdiff_t outer = tile->outer, inner = tile->inner;", *loops.reads(printer, Varies.NEVER)]
        if loop is Loop.LANES:
            return lines + self._lane_tree()
        if loop is Loop.PADDED:
            vectors = block("for (ptrdiff_t i = 0; i < inner; i += RW_LANES)", loops.vector(printer, tail=False))
            return lines + block("for (ptrdiff_t o = 0; o < outer; o++)", vectors)
        if not self._fields:
            tile = block("for (ptrdiff_t o = 0; o < outer; o++)", loops.map_line(printer, paced=True))
        else:
            tile = self._down_columns() if loop is Loop.ACROSS else self._along_lines()
        return [*lines, "ptrdiff_t due = tile->due;", *tile, "tile->due = due;"]

    def _lane_tree(self) -> list[str]:
        """Both sides of a join come from where its results go. Lanes beyond `count` are computed and never read."""
        lines = []
        for node in self._loops.inputs:
            assert isinstance(node, ir.State | ir.Other)
            t, side = SHORT_NAME[node.dtype], "even" if isinstance(node, ir.State) else "odd"
            pair = (f"load_{t}(RW_AT({t}, out{node.number}, 0, {lane}))" for lane in ("2 * i", "2 * i + RW_LANES"))
            lines.append(self._printer.define(node, f"{side}_lanes_{t}({', '.join(pair)})"))
        lines += self._loops.vector(self._printer, tail=False)
        level = block("for (ptrdiff_t o = 0, i = 0; i < count; i += RW_LANES)", lines)
        return block("for (ptrdiff_t count = inner / 2; count >= outer; count /= 2)", level)

    def _along_lines(self) -> list[str]:
        """A fold along rows, whose leaf is a run of vectors within a line."""
        loops, printer = self._loops, self._printer
        line = [*loops.reads(printer, Varies.WITH_OUTER), "ptrdiff_t first = 0;"]
        saving = self._save_state(f"first / ({LEAF_ALONG})", "o * RW_LANES")
        full = [*loops.full_chain_along(printer), *saving, f"RW_WORKED({self._step.work} * {LEAF_ALONG});"]
        line += block(f"for (; first + {LEAF_ALONG} <= inner; first += {LEAF_ALONG})", full)
        last = ["const ptrdiff_t stop = inner;", *loops.chain_along(printer), *saving]
        line += block("if (first < inner)", [*last, f"RW_WORKED({self._step.work} * (stop - first));"])
        return block("for (ptrdiff_t o = 0; o < outer; o++)", line)

    def _down_columns(self) -> list[str]:
        """A fold across rows, whose leaf is one vector from each of a few lines."""

        def chain(tail: bool) -> list[str]:
            lines = self._loops.chain_across(self._printer, tail, unrolled=not tail)
            if self._step.joins_leaves:
                lines += block("for (ptrdiff_t k = waiting - 1; k >= depth; k--)", self._join_waiting())
            lines += self._save_state("depth" if self._step.joins_leaves else "first / RW_CHAIN_ACROSS", "i")
            return [*lines, f"RW_WORKED({self._step.work} * RW_LANES * (stop - first));"]

        leaf = ["const ptrdiff_t stop = rw_least(first + RW_CHAIN_ACROSS, outer);", "ptrdiff_t i = 0;"]
        if self._step.joins_leaves:
            leaf.append("const ptrdiff_t waiting = rw_waiting(first / RW_CHAIN_ACROSS);")
            leaf.append("const ptrdiff_t depth = stop == outer ? 0 : rw_waiting(stop / RW_CHAIN_ACROSS) - 1;")
        leaf += block("for (; i + RW_LANES <= inner; i += RW_LANES)", chain(tail=False))
        leaf += block("if (i < inner)", ["RW_MAYBE_UNUSED const int count = (int)(inner - i);", *chain(tail=True)])
        return block("for (ptrdiff_t first = 0; first < outer; first += RW_CHAIN_ACROSS)", leaf)

    def _join_waiting(self) -> list[str]:
        waiting = [f"load_{t}(RW_AT({t}, {view}, k, i))" for view, t in self._fields]
        states = states_of(self._step.accumulator)
        return joined(self._step.accumulator, waiting, states, states)

    def _save_state(self, leaf: str, lane: str) -> list[str]:
        fields = zip(self._fields, states_of(self._step.accumulator), strict=True)
        return [f"store_{t}(RW_AT({t}, {view}, {leaf}, {lane}), {state});" for (view, t), state in fields]
