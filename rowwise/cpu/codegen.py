"""The C source of a step. The same text is compiled for every ISA, into the wheel or by the user's compiler."""

from collections.abc import Iterable, Mapping

from ..compiler.dtypes import SHORT_NAME
from ..compiler.ir import Node
from ..compiler.printer import Dialect, Printer
from .steps import Loop, Step, Varies

C = Dialect("c", "v{t}", "splat_{t}({value})")
INCLUDES = '#include "streaming.h"\n'
MOST_UNROLLED_WORK = 8


def source_file(steps: Mapping[str, Step]) -> str:
    """A translation unit that defines each step under its name."""
    return "\n".join([INCLUDES, *(_Function(step).source(name) for name, step in steps.items())])


def _block(head: str, lines: Iterable[str]) -> list[str]:
    return [f"{head} {{", *(f"  {line}" for line in lines), "}"]


class _Function:
    """In the code, `o` and `i` are positions in the outer and inner dimensions, and `count` the lanes of a tail."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._inputs = {node: f"in{position}" for position, node in enumerate(step.operands)}
        self._outputs = [(f"out{position}", node) for position, node in enumerate(step.results)]
        self._fields = [(f"leaves{position}", node) for position, node in enumerate(step.accumulator.identity)]
        self._indices = [node for node in step.nodes if node.op == "index" and node not in step.operands]

    def source(self, name: str) -> str:
        slots = [*self._inputs.values(), *(slot for slot, _ in self._outputs + self._fields)]
        printer = Printer(C, {node: f"s{node.attr}" for node in self._running_states()})
        lines = [f"const rw_slot {slot} = tile->slots[args[{position}]];" for position, slot in enumerate(slots)]
        if self._step.loop is Loop.LANES:
            del lines[: len(self._inputs)]
        lines += ["const ptrdiff_t outer = tile->outer, inner = tile->inner;", *self._reads(printer, Varies.NEVER)]
        if self._step.loop is Loop.PADDED:
            vectors = _block("for (ptrdiff_t i = 0; i < inner; i += RW_LANES)", self._vector(printer, tail=False))
            lines += _block("for (ptrdiff_t o = 0; o < outer; o++)", vectors)
        elif self._step.loop is Loop.LANES:
            lines += self._lane_tree(printer)
        else:
            folds = self._down_columns if self._step.loop is Loop.ACROSS else self._along_lines
            loops = folds if self._fields else self._map_lines
            lines += ["ptrdiff_t due = tile->due;", *loops(printer), "tile->due = due;"]
        return "\n".join(_block(f"void {name}(rw_tile *tile, const int32_t *args)", lines)) + "\n"

    def _running_states(self) -> list[Node]:
        return [node for node in self._step.nodes if node.op == "state" and node not in self._inputs]

    def _lane_tree(self, printer: Printer) -> list[str]:
        """Both sides of a join come from where its results go. Lanes beyond `count` are computed and never read."""
        lines = []
        for node in self._inputs:
            t, side = SHORT_NAME[node.dtype], "even" if node.op == "state" else "odd"
            pair = (f"load_{t}(RW_AT({t}, out{node.attr}, 0, {lane}))" for lane in ("2 * i", "2 * i + RW_LANES"))
            lines.append(printer.define(node, f"{side}_lanes_{t}({', '.join(pair)})"))
        level = _block("for (ptrdiff_t o = 0, i = 0; i < count; i += RW_LANES)", lines + self._vector(printer, False))
        return _block("for (ptrdiff_t count = inner / 2; count >= outer; count /= 2)", level)

    def _whole_chain(self, count: str, test: str, lines: list[str], step: str) -> list[str]:
        """A light step would spend as long on its loop as on its work, so a chain of full length is unrolled."""
        if self._step.work > MOST_UNROLLED_WORK or Varies.AS_SLOT_SAYS in self._step.operands.values():
            return []
        return _block(f"if ({test})", ["RW_UNROLL", *_block(f"for (int k = 0; k < {count}; k++, {step})", lines)])

    def _map_lines(self, printer: Printer) -> list[str]:
        """With no fold, vectors may start anywhere in a line, so they start where the last result is aligned."""
        line = self._reads(printer, Varies.WITH_OUTER)
        typed = [f"{SHORT_NAME[node.dtype]}, {slot}, o" for slot, node in self._outputs]
        line.append(f"int count = RW_HEAD({typed[-1]});")
        line += [f"const int streams{number} = RW_STREAMS({each}, count);" for number, each in enumerate(typed)]
        run = ["const ptrdiff_t first = i, stop = rw_least(i + RW_CHAIN_ALONG * RW_LANES, inner);"]
        run += _block("for (; i + RW_LANES <= stop; i += RW_LANES)", self._vector(printer, tail=False))
        run.append(f"RW_WORKED({self._step.work} * (stop - first));")
        parts = _block("if (count)", [*self._vector(printer, tail=True), "i += count;"])
        parts += _block("while (i + RW_LANES <= inner)", run)
        line += _block("for (ptrdiff_t i = 0; i < inner; count = (int)(inner - i))", parts)
        return _block("for (ptrdiff_t o = 0; o < outer; o++)", line)

    def _along_lines(self, printer: Printer) -> list[str]:
        """A fold along rows, whose leaf is a run of vectors within a line."""
        line = self._reads(printer, Varies.WITH_OUTER)
        leaf = ["const ptrdiff_t stop = rw_least(first + RW_CHAIN_ALONG * RW_LANES, inner);", "ptrdiff_t i = first;"]
        leaf += self._fresh_state(printer)
        vector = self._vector(printer, tail=False)
        leaf += self._whole_chain("RW_CHAIN_ALONG", "stop - i == RW_CHAIN_ALONG * RW_LANES", vector, "i += RW_LANES")
        leaf += _block("for (; i + RW_LANES <= stop; i += RW_LANES)", vector)
        leaf += _block("if (i < stop)", ["const int count = (int)(stop - i);", *self._vector(printer, tail=True)])
        leaf += self._save_state("first / (RW_CHAIN_ALONG * RW_LANES)", "o * RW_LANES")
        leaf.append(f"RW_WORKED({self._step.work} * (stop - first));")
        line += _block("for (ptrdiff_t first = 0; first < inner; first += RW_CHAIN_ALONG * RW_LANES)", leaf)
        return _block("for (ptrdiff_t o = 0; o < outer; o++)", line)

    def _down_columns(self, printer: Printer) -> list[str]:
        """A fold across rows, whose leaf is one vector from each of a few lines."""

        def chain(tail: bool) -> list[str]:
            own = printer.scope("v")
            lines = self._reads(own, Varies.WITH_INNER, tail) + self._fresh_state(own)
            vector = self._vector(own, tail)
            lines.append("ptrdiff_t o = first;")
            lines += [] if tail else self._whole_chain("RW_CHAIN_ACROSS", "stop - o == RW_CHAIN_ACROSS", vector, "o++")
            lines += _block("for (; o < stop; o++)", vector)
            lines += self._save_state("first / RW_CHAIN_ACROSS", "i")
            return [*lines, f"RW_WORKED({self._step.work} * RW_LANES * (stop - first));"]

        leaf = ["const ptrdiff_t stop = rw_least(first + RW_CHAIN_ACROSS, outer);", "ptrdiff_t i = 0;"]
        leaf += _block("for (; i + RW_LANES <= inner; i += RW_LANES)", chain(tail=False))
        leaf += _block("if (i < inner)", ["const int count = (int)(inner - i);", *chain(tail=True)])
        return _block("for (ptrdiff_t first = 0; first < outer; first += RW_CHAIN_ACROSS)", leaf)

    def _fresh_state(self, printer: Printer) -> list[str]:
        """Column numbers are kept up by addition along a chain, which is cheaper than making each afresh."""
        identity = enumerate(self._step.accumulator.identity)
        lines = [f"{printer.type_name(node.dtype)} s{field} = {printer.name(node)};" for field, node in identity]
        for node in self._indices:
            printer.names[node] = f"columns_{SHORT_NAME[node.dtype]}"
            lines.append(f"{printer.type_name(node.dtype)} {printer.names[node]} = {self._columns(node, 'first')};")
        return lines

    def _columns(self, index: Node, position: str) -> str:
        t = SHORT_NAME[index.dtype]
        return f"{'iota' if self._step.loop is Loop.ALONG else 'splat'}_{t}(({t})(tile->column + {position}))"

    def _save_state(self, leaf: str, lane: str) -> list[str]:
        types = ((slot, SHORT_NAME[node.dtype]) for slot, node in self._fields)
        return [f"store_{t}(RW_AT({t}, {slot}, {leaf}, {lane}), s{field});" for field, (slot, t) in enumerate(types)]

    def _vector(self, printer: Printer, tail: bool) -> list[str]:
        """All that happens to one vector. Every read comes before any write, so an output may be an input."""
        step, printer = self._step, printer.scope("v")
        lines = [line for varies in Varies for line in self._reads(printer, varies, tail)]
        position = "i" if step.loop is Loop.ALONG else "o"
        lines += [printer.define(node, self._columns(node, position)) for node in self._indices if not self._fields]
        lines += printer.statements(step.nodes)
        may_stream = not self._fields and step.loop not in (Loop.PADDED, Loop.LANES)
        for number, (slot, node) in enumerate(self._outputs):
            t, verb = SHORT_NAME[node.dtype], "put" if may_stream else "store"
            args = f"RW_AT({t}, {slot}, o, i), {printer.name(node)}{', count' if tail else ''}"
            args += f", streams{number}" if may_stream else ""
            lines.append(f"{verb}{'_first' if tail else ''}_{t}({args});")
        return lines + self._updates(printer, masked=tail and step.loop is Loop.ALONG)

    def _updates(self, printer: Printer, masked: bool) -> list[str]:
        # An update may be another field's old value, so none is assigned until all are known.
        found, assigned = [], []
        for field, node in enumerate(self._step.accumulator.updates):
            t, value = SHORT_NAME[node.dtype], printer.name(node)
            if node.op == "state":
                found.append(f"const v{t} was{field} = {value};")
                value = f"was{field}"
            assigned.append(f"s{field} = {f'where_{t}(first_lanes(count), {value}, s{field})' if masked else value};")
        stride = "RW_LANES" if self._step.loop is Loop.ALONG else "1"
        for node in self._indices if self._fields else ():
            t, name = SHORT_NAME[node.dtype], printer.names[node]
            assigned.append(f"{name} = add_{t}({name}, splat_{t}({stride}));")
        return found + assigned

    def _reads(self, printer: Printer, varies: Varies, tail: bool = False) -> list[str]:
        """Defines the operands of one kind that have no name yet."""
        lines = []
        for node, slot in self._inputs.items():
            if self._step.operands[node] is varies and node not in printer.names:
                t = SHORT_NAME[node.dtype]
                line = "0" if varies in (Varies.NEVER, Varies.WITH_INNER) else "o"
                address = f"RW_AT({t}, {slot}, {line}, i)"
                vector = f"load_first_{t}({address}, count)" if tail else f"load_{t}({address})"
                scalar = f"broadcast_{t}(RW_AT({t}, {slot}, {line}, 0))"
                read = scalar if varies in (Varies.NEVER, Varies.WITH_OUTER) else vector
                either = f"{slot}.has_lanes ? {vector} : {scalar}"
                lines.append(printer.define(node, either if varies is Varies.AS_SLOT_SAYS else read))
        return lines
