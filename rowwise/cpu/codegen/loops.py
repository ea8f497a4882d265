"""The C statements that take a step along one line of a tile, or down one chain. Every function is built from these."""

from collections.abc import Iterable, Sequence

from ... import ir
from ...compiler.printer import Dialect, Printer
from ...ir import Node
from ...ir.dtypes import SHORT_NAME, lane_bytes
from .steps import Accumulator, Loop, Step, Varies

C = Dialect("c", "v{t}", "splat_{t}({value})")
MOST_UNROLLED_WORK = 8
LEAF_ALONG = "RW_CHAIN_ALONG * RW_LANES"


def block(head: str, lines: Iterable[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"  {line}" for line in lines), "}"]


def memory_type(node: Node, storage: str | None) -> str:
    """The suffix of the functions that load and store a value."""
    return f"stored_{SHORT_NAME[storage]}" if storage else SHORT_NAME[node.dtype]


def states_of(accumulator: Accumulator) -> list[str]:
    """The variables that hold a fold's running state."""
    return [f"s{field}" for field in range(len(accumulator.identity))]


def joined(accumulator: Accumulator, left: list[str], right: list[str], targets: list[str]) -> list[str]:
    """The statements that join two states, each given as one expression a field."""
    printer, nodes = Printer(C, prefix="j"), ir.walk(accumulator.join)
    sides = (node for node in nodes if isinstance(node, ir.State | ir.Other))
    lines = [printer.define(node, (left if isinstance(node, ir.State) else right)[node.number]) for node in sides]
    return lines + printer.statements(nodes) + assigned(targets, list(map(printer.name, accumulator.join)))


def assigned(targets: list[str], values: list[str]) -> list[str]:
    return [f"{target} = {value};" for target, value in zip(targets, values, strict=True)]


class Loops:
    """In the code, `o` and `i` are positions in the outer and inner dimensions, and `count` the lanes of a tail.

    The caller defines the views `in0`, `out0` and so on.
    """

    def __init__(self, step: Step, with_each_vector: Sequence[str] = ()) -> None:
        self.step = step
        self.inputs = {node: f"in{position}" for position, node in enumerate(step.operands)}
        self.outputs = [(f"out{position}", node) for position, node in enumerate(step.results)]
        views = [*((view, node) for node, view in self.inputs.items()), *self.outputs]
        storages = step.storages or [None] * len(views)
        self._types = {view: memory_type(node, each) for (view, node), each in zip(views, storages, strict=True)}
        self._indices = [node for node in step.nodes if isinstance(node, ir.Index) and node not in step.operands]
        self._folds = bool(step.accumulator.identity)
        self._with_each_vector = with_each_vector
        # Testing each operand's kind with each vector made unfused bodies take up to 1.6 times as long.
        either_kind = (view for node, view in self.inputs.items() if step.operands[node] is Varies.AS_VIEW_SAYS)
        self._walked = list(either_kind) if step.loop is Loop.TILE else []

    def state_names(self) -> dict[Node, str]:
        return {
            node: f"s{node.number}"
            for node in self.step.nodes
            if isinstance(node, ir.State) and node not in self.inputs
        }

    def map_line(self, printer: Printer, paced: bool) -> list[str]:
        """With no fold, vectors may start anywhere in a line, so they start where the widest result is aligned."""
        typed = [f"{self._types[view]}, {view}, o" for view, _ in self.outputs]
        widths = [0 if "stored" in self._types[view] else lane_bytes(node.dtype) for view, node in self.outputs]
        line = [
            *self.reads(printer, Varies.WITH_OUTER),
            *(f"RW_EITHER_KIND({self._types[view]}, {view}, o);" for view in self._walked),
            f"int count = RW_HEAD({max(zip(widths, typed, strict=True))[1]});",
        ]
        line += [f"const int bypasses{number} = RW_BYPASSES({each}, count);" for number, each in enumerate(typed)]
        whole = self.vector(printer, tail=False, may_bypass=True)
        parts = block("if (count)", [*self.vector(printer, tail=True, may_bypass=True), "i += count;"])
        if paced:
            run = [f"const ptrdiff_t first = i, stop = rw_least(i + {LEAF_ALONG}, inner);"]
            run += block("for (; i + RW_LANES <= stop; i += RW_LANES)", whole)
            parts += block("while (i + RW_LANES <= inner)", [*run, f"RW_WORKED({self.step.work} * (stop - first));"])
        else:
            parts += block("for (; i + RW_LANES <= inner; i += RW_LANES)", whole)
        return line + block("for (ptrdiff_t i = 0; i < inner; count = (int)(inner - i))", parts)

    def full_chain_along(self, printer: Printer) -> list[str]:
        """Folds a leaf's worth of line `o`, from lane `first` on, into a fresh state."""
        head = "for (ptrdiff_t k = 0, i = first; k < RW_CHAIN_ALONG; k++, i += RW_LANES)"
        lines = self._fresh_state(printer)
        if self._is_light():
            return [*lines, "RW_UNROLL", *block(head, self.vector(printer, tail=False, k="k"))]
        return lines + block(head, self.vector(printer, tail=False))

    def chain_along(self, printer: Printer) -> list[str]:
        """Folds line `o` from lane `first` up to `stop` into a fresh state."""
        lines = [*self._fresh_state(printer), "const ptrdiff_t end = stop & -RW_LANES;"]
        lines += block("for (ptrdiff_t i = first; i < end; i += RW_LANES)", self.vector(printer, tail=False))
        tail = ["RW_MAYBE_UNUSED const ptrdiff_t i = end;", "const int count = (int)(stop - end);"]
        return lines + block("if (end < stop)", tail + self.vector(printer, tail=True))

    def chain_across(self, printer: Printer, tail: bool, unrolled: bool) -> list[str]:
        """Folds the vector at `i` of each line from `first` up to `stop` into a fresh state."""
        own = printer.scope("v")
        lines = [*self.reads(own, Varies.WITH_INNER, tail), *self._fresh_state(own), "ptrdiff_t o = first;"]
        vector = self.vector(own, tail)
        if unrolled and self._is_light():
            full = block("for (int k = 0; k < RW_CHAIN_ACROSS; k++, o++)", vector)
            lines += block("if (stop - o == RW_CHAIN_ACROSS)", ["RW_UNROLL", *full])
        return lines + block("for (; o < stop; o++)", vector)

    def vector(self, printer: Printer, tail: bool, may_bypass: bool = False, k: str = "0") -> list[str]:
        """All that happens to one vector. Every read comes before any write, so an output may be an input."""
        step, printer = self.step, printer.scope("v")
        lines = [line.format(k=k) for line in self._with_each_vector]
        lines += [line for varies in Varies for line in self.reads(printer, varies, tail)]
        position = "i" if step.loop is Loop.ALONG else "o"
        lines += [printer.define(node, self._columns(node, position)) for node in self._indices if not self._folds]
        lines += printer.statements(step.nodes)
        for number, (view, node) in enumerate(self.outputs):
            t, verb = self._types[view], "put" if may_bypass else "store"
            args = f"RW_AT({t}, {view}, o, i), {printer.name(node)}{', count' if tail else ''}"
            args += f", bypasses{number}" if may_bypass else ""
            lines.append(f"{verb}{'_first' if tail else ''}_{t}({args});")
        return lines + self._updates(printer, masked=tail and step.loop is Loop.ALONG)

    def reads(self, printer: Printer, varies: Varies, tail: bool = False) -> list[str]:
        """Defines the operands of one kind that have no name yet."""
        lines = []
        for node, view in self.inputs.items():
            if self.step.operands[node] is varies and node not in printer.names:
                t = self._types[view]
                line = "0" if varies in (Varies.NEVER, Varies.WITH_INNER) else "o"
                address = f"RW_WALKED({view}, i)" if view in self._walked else f"RW_AT({t}, {view}, {line}, i)"
                vector = f"load_first_{t}({address}, count)" if tail else f"load_{t}({address})"
                scalar = f"broadcast_{t}(RW_AT({t}, {view}, {line}, 0))"
                read = scalar if varies in (Varies.NEVER, Varies.WITH_OUTER) else vector
                either = f"{view}.has_lanes ? {vector} : {scalar}"
                if varies is Varies.PREFETCHED:
                    lines.append(f"RW_FETCH_VECTOR({t}, {view}, o, i);")
                branches = varies is Varies.AS_VIEW_SAYS and view not in self._walked
                lines.append(printer.define(node, either if branches else read))
        return lines

    def _is_light(self) -> bool:
        """A light step would spend as long on its loop as on its work, so its chains of full length are unrolled."""
        return self.step.work <= MOST_UNROLLED_WORK and Varies.AS_VIEW_SAYS not in self.step.operands.values()

    def _fresh_state(self, printer: Printer) -> list[str]:
        """Column numbers are kept up by addition along a chain, which is cheaper than making each afresh."""
        identity = enumerate(self.step.accumulator.identity)
        lines = [f"{printer.type_name(node.dtype)} s{field} = {printer.name(node)};" for field, node in identity]
        for node in self._indices:
            printer.names[node] = f"columns_{SHORT_NAME[node.dtype]}"
            lines.append(f"{printer.type_name(node.dtype)} {printer.names[node]} = {self._columns(node, 'first')};")
        return lines

    def _columns(self, index: Node, position: str) -> str:
        t = SHORT_NAME[index.dtype]
        return f"{'iota' if self.step.loop is Loop.ALONG else 'splat'}_{t}(({t})(tile->column + {position}))"

    def _updates(self, printer: Printer, masked: bool) -> list[str]:
        # An update may be another field's old value, so none is assigned until all are known.
        found, changes = [], []
        for field, node in enumerate(self.step.accumulator.updates):
            t, value = SHORT_NAME[node.dtype], printer.name(node)
            if isinstance(node, ir.State):
                found.append(f"const v{t} was{field} = {value};")
                value = f"was{field}"
            value = f"where_{t}(first_lanes(count), {value}, s{field})" if masked else f"held_{t}({value})"
            changes.append(f"s{field} = {value};")
        stride = "RW_LANES" if self.step.loop is Loop.ALONG else "1"
        for node in self._indices if self._folds else ():
            t, name = SHORT_NAME[node.dtype], printer.names[node]
            changes.append(f"{name} = add_{t}({name}, splat_{t}({stride}));")
        return found + changes
