"""The one loop form. Every step, of any grain and direction, is printed from it.

    along rows                              across rows
    for each row (o)                        for each leaf (first, stop)
        for each leaf (first, stop)             for each vector of rows (i)
            chain over vectors (i)                  chain over columns (o)
            join the subtrees that wait             join the subtrees that wait

Lanes always run along `i`, whose last vector may have only `count` of them. A step with no fold has no leaves, and is
just the two loops. The code finds `outer` and `inner`, the sizes of its tile, in scope.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from ... import ir
from ...compiler.printer import Printer
from ...ir.dtypes import SHORT_NAME, lane_bytes
from .forms import C, statements
from .steps import Loop, Step, Varies

MOST_UNROLLED_WORK = 8


class Axis(NamedTuple):
    variable: str
    stride: str
    size: str
    chain: str  # The steps in a leaf, if this axis is the columns.


OUTER = Axis("o", "1", "outer", "RW_CHAIN_ACROSS")
INNER = Axis("i", "RW_LANES", "inner", "RW_CHAIN_ALONG")


class Setting(NamedTuple):
    """What the function around a nest asks of it."""

    paced: bool  # It counts its work against `due`, for the prefetcher.
    padded: bool = False  # Its lines are whole vectors, so it needs no tail.
    unrolls: bool = True
    with_each_line: Sequence[str] = ()
    with_each_vector: Sequence[str] = ()  # `{k}` stands for the vector's place in an unrolled chain.
    ragged_views: Container[int] = ()  # By position. Their lines start at `first_column`, which each line defines.
    knows_columns: bool = False  # Across rows, `outer` is a constant, and the loops over it are unrolled.
    first_column: int = 0  # Within the tile.


def block(head: str, lines: Iterable[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"  {line}" for line in lines), "}"]


def memory_type(dtype: str, storage: str | None) -> str:
    """The suffix of the functions that load and store a value."""
    return f"stored_{SHORT_NAME[storage]}" if storage else SHORT_NAME[dtype]


def nest(step: Step, views: Sequence[str], setting: Setting) -> list[str]:
    """The statements of a step, given an expression for each of its arguments."""
    return _Nest(step, setting).lines(views)


class _Nest:
    def __init__(self, step: Step, setting: Setting) -> None:
        self._step, self._setting = step, setting
        self._padded = setting.padded or step.loop in (Loop.PADDED, Loop.LANES)
        self._columns = INNER if step.loop is Loop.ALONG else OUTER
        self._inputs = {node: f"in{position}" for position, node in enumerate(step.operands)}
        self._outputs = {f"out{position}": node for position, node in enumerate(step.results)}
        self._stacks = {f"stack{position}": node for position, node in enumerate(step.accumulator.identity)}
        self._states = [f"s{position}" for position in range(len(self._stacks))]
        dtypes = [node.dtype for node in (*step.operands, *step.results, *step.accumulator.identity)]
        storages = [*step.storages, *[None] * len(dtypes)]
        names = [*self._inputs.values(), *self._outputs, *self._stacks]
        self._types = dict(zip(names, map(memory_type, dtypes, storages), strict=True))
        self._indices = [node for node in step.nodes if isinstance(node, ir.Index) and node not in step.operands]
        # Testing each operand's kind with each vector made unfused bodies take up to 1.6 times as long.
        either_kind = (view for node, view in self._inputs.items() if step.operands[node] is Varies.AS_VIEW_SAYS)
        self._walked = list(either_kind) if step.loop is Loop.TILE else []

    def lines(self, views: Sequence[str]) -> list[str]:
        printer, loop = Printer(C), self._step.loop
        ragged = [name for position, name in enumerate(self._types) if position in self._setting.ragged_views]
        named = zip(self._types, views, strict=True)
        lines = [f"const rw_view {'all_' * (name in ragged)}{name} = {view};" for name, view in named]
        runs = [f"const rw_view {name} = RW_RUN({self._types[name]}, all_{name}, first_column);" for name in ragged]
        lines += self._reads(printer, Varies.NEVER)

        def each_line(body: Callable[[], list[str]]) -> list[str]:
            start = [*self._setting.with_each_line, *runs, *self._reads(printer, Varies.WITH_OUTER)]
            return self._loop(OUTER, lambda _: start + body())

        if loop is Loop.LANES:
            return lines + self._lane_tree()
        if not self._stacks:
            return lines + each_line(lambda: self._line(printer))
        if loop is Loop.ALONG:
            return lines + each_line(lambda: self._leaves(self._leaf(printer, "o * RW_LANES", tail=False)))
        return lines + self._leaves(self._loop(INNER, lambda tail: self._leaf(printer, "i", tail)))

    def _loop(self, axis: Axis, body: Callable[[bool], list[str]], start: str = "0", stop: str = "") -> list[str]:
        """`body` is told whether it has the tail."""
        at, stop = axis.variable, stop or axis.size
        if axis is OUTER or self._padded:
            loop = block(f"for (ptrdiff_t {at} = {start}; {at} < {stop}; {at} += {axis.stride})", body(False))
            return self._unrolled(loop) if axis is OUTER else loop
        lines = [f"ptrdiff_t i = {start};", *block(f"for (; i + RW_LANES <= {stop}; i += RW_LANES)", body(False))]
        return lines + block(f"if (i < {stop})", [f"RW_MAYBE_UNUSED const int count = (int)({stop} - i);", *body(True)])

    def _line(self, printer: Printer) -> list[str]:
        """With no fold, vectors may start anywhere in a line, so they start where the widest result is aligned."""
        if self._padded:
            return self._loop(INNER, lambda _: self._vector(printer, tail=False))
        typed = [f"{self._types[view]}, {view}, o" for view in self._outputs]
        widths = [0 if "stored" in self._types[view] else lane_bytes(n.dtype) for view, n in self._outputs.items()]
        lines = [f"RW_EITHER_KIND({self._types[view]}, {view}, o);" for view in self._walked]
        lines.append(f"int count = RW_HEAD({max(zip(widths, typed, strict=True))[1]});")
        lines += [f"const int bypasses{number} = RW_BYPASSES({each}, count);" for number, each in enumerate(typed)]
        stop = "rw_least(i + RW_CHAIN_ALONG * RW_LANES, inner)" if self._setting.paced else "inner"
        run = [f"RW_MAYBE_UNUSED const ptrdiff_t first = i, stop = {stop};"]
        run += block("for (; i + RW_LANES <= stop; i += RW_LANES)", self._vector(printer, tail=False))
        parts = block("if (count)", [*self._vector(printer, tail=True), "i += count;"])
        parts += block("while (i + RW_LANES <= inner)", run + self._worked(INNER))
        return lines + block("for (ptrdiff_t i = 0; i < inner; count = (int)(inner - i))", parts)

    def _leaves(self, body: list[str]) -> list[str]:
        """Leaves the root of the tree at the bottom of the stacks."""
        leaf, size = f"{self._columns.chain} * {self._columns.stride}", self._columns.size
        lines = [f"const ptrdiff_t stop = rw_least(first + {leaf}, {size});"]
        lines.append(f"const ptrdiff_t depth = waiting - rw_joins((size_t)first / ({leaf}), waiting, stop == {size});")
        lines += [*body, f"if (stop == {size}) break;", "waiting = depth + 1;"]
        # A compiler unrolls only a loop whose head has its bound. Even no columns make a leaf.
        bound = f" first <= {size}" * self._setting.knows_columns
        return self._unrolled(block(f"for (ptrdiff_t first = 0, waiting = 0;{bound}; first += {leaf})", lines))

    def _unrolled(self, loop: list[str]) -> list[str]:
        return ["RW_UNROLL"] * self._setting.knows_columns + loop

    def _leaf(self, around: Printer, lane: str, tail: bool) -> list[str]:
        printer, axis = around.scope("v"), self._columns
        lines = self._reads(printer, Varies.WITH_INNER, tail) + self._fresh_state(printer)
        chain = self._chain(printer, tail)
        join = self._join(self._loaded("k", lane), self._states)
        lines += chain + block("for (ptrdiff_t k = waiting - 1; k >= depth; k--)", join)
        return lines + self._stored("depth", lane, self._states) + self._worked(axis)

    def _chain(self, printer: Printer, tail: bool) -> list[str]:
        """A light step would spend as long on its loop as on its work, so it takes several links at once."""
        setting, step, axis = self._setting, self._step, self._columns
        at, stride = axis.variable, axis.stride

        def one_by_one(start: str) -> list[str]:
            return self._loop(axis, lambda is_cut: self._vector(printer, tail or is_cut), start, "stop")

        def links(count: str, start: str) -> list[str]:
            head = f"for (ptrdiff_t k = 0, {at} = {start}; k < {count}; k++, {at} += {stride})"
            return ["RW_UNROLL", *block(head, self._vector(printer, tail=False, k="k"))]

        work = step.work - sum(map(ir.cost, step.counting))
        is_light = setting.unrolls and not setting.knows_columns and work <= MOST_UNROLLED_WORK
        if tail or not is_light or Varies.AS_VIEW_SAYS in step.operands.values():
            return one_by_one("first")
        shorter = one_by_one("first")
        if axis is INNER:
            fours = block(f"for (; next + 4 * {stride} <= stop; next += 4 * {stride})", links("4", "next"))
            shorter = ["ptrdiff_t next = first;", *fours, *one_by_one("next")]
        return block(f"if (stop - first == {axis.chain} * {stride})", links(axis.chain, "first")) + block(
            "else", shorter
        )

    def _lane_tree(self) -> list[str]:
        """Joins the lanes of `outer` rows' states, in place. Lanes beyond `count` are computed and never read."""
        pairs = list(zip(self._stacks, self._loaded("0", "2 * i"), self._loaded("0", "2 * i + RW_LANES"), strict=True))
        sides = [[f"{side}_lanes_{self._types[at]}({a}, {b})" for at, a, b in pairs] for side in ("even", "odd")]
        level = [f"v{self._types[stack]} {state};" for stack, state in zip(self._stacks, self._states, strict=True)]
        level += self._join(*sides) + self._stored("0", "i", self._states)
        lines = self._stored("0", "outer * RW_LANES", self._loaded("0", "0"))  # An odd row makes half a pair.
        levels = "for (ptrdiff_t count = outer * RW_LANES; (count = rw_next_level(count, outer));)"
        return lines + block(levels, self._loop(INNER, lambda _: level, stop="count"))

    def _loaded(self, depth: str, lane: str) -> list[str]:
        return [f"load_{t}(RW_AT({t}, {at}, {depth}, {lane}))" for at in self._stacks for t in [self._types[at]]]

    def _stored(self, depth: str, lane: str, values: list[str]) -> list[str]:
        typed = zip(self._stacks, map(self._types.get, self._stacks), values, strict=True)
        return [f"store_{t}(RW_AT({t}, {stack}, {depth}, {lane}), {value});" for stack, t, value in typed]

    def _join(self, left: list[str], right: list[str]) -> list[str]:
        """Sets the state to the join of two, each given as one expression a field."""
        printer, join = Printer(C, prefix="j"), self._step.accumulator.join
        sides = (node for node in ir.walk(join) if isinstance(node, ir.State | ir.Other))
        lines = [printer.define(node, (left if isinstance(node, ir.State) else right)[node.number]) for node in sides]
        lines += statements(printer, ir.walk(join))
        return lines + [f"{state} = {printer.name(node)};" for state, node in zip(self._states, join, strict=True)]

    def _worked(self, columns: Axis) -> list[str]:
        work = f"{self._step.work}{' * RW_LANES' * (columns is OUTER)} * (stop - first)"
        return [f"RW_WORKED({work});"] if self._setting.paced else []

    def _vector(self, around: Printer, tail: bool, k: str = "0") -> list[str]:
        """All that happens to one vector. Every read comes before any write, so an output may be an input."""
        printer, may_bypass = around.scope("v"), not self._stacks and not self._padded
        lines = [line.format(k=k) for line in self._setting.with_each_vector]
        lines += [line for varies in Varies for line in self._reads(printer, varies, tail)]
        unnamed = [node for node in self._indices if node not in printer.names]
        lines += [printer.define(node, self._column_numbers(node, self._columns.variable)) for node in unnamed]
        lines += statements(printer, self._step.nodes)
        for number, (view, node) in enumerate(self._outputs.items()):
            t, verb = self._types[view], "put" if may_bypass else "store"
            args = f"RW_AT({t}, {view}, o, i), {printer.name(node)}{', count' * tail}"
            lines.append(f"{verb}{'_first' * tail}_{t}({args}{f', bypasses{number}' * may_bypass});")
        return lines + self._updates(printer, masked=tail and self._columns is INNER)

    def _reads(self, printer: Printer, varies: Varies, tail: bool = False) -> list[str]:
        """Defines the operands of one kind that have no name yet."""
        lines = []
        for node, view in self._inputs.items():
            if self._step.operands[node] is varies and node not in printer.names:
                t = self._types[view]
                line = "0" if varies in (Varies.NEVER, Varies.WITH_INNER) else "o"
                address = f"RW_WALKED({view}, i)" if view in self._walked else f"RW_AT({t}, {view}, {line}, i)"
                vector = f"load_first_{t}({address}, count)" if tail else f"load_{t}({address})"
                scalar = f"broadcast_{t}(RW_AT({t}, {view}, {line}, 0))"
                read = scalar if varies in (Varies.NEVER, Varies.WITH_OUTER) else vector
                if varies is Varies.PREFETCHED:
                    lines.append(f"RW_FETCH_VECTOR({t}, {view}, o, i);")
                branches = varies is Varies.AS_VIEW_SAYS and view not in self._walked
                lines.append(printer.define(node, f"{view}.has_lanes ? {vector} : {scalar}" if branches else read))
        return lines

    def _fresh_state(self, printer: Printer) -> list[str]:
        """Column numbers are kept up by addition along a chain, which is cheaper than making each afresh."""
        lines = []
        for number, node in enumerate(self._step.accumulator.identity):
            printer.names[ir.State(number, node.dtype)] = self._states[number]
            lines.append(f"{printer.type_name(node.dtype)} {self._states[number]} = {printer.name(node)};")
        for node in self._indices:
            printer.names[node] = name = f"columns_{SHORT_NAME[node.dtype]}"
            lines.append(f"{printer.type_name(node.dtype)} {name} = {self._column_numbers(node, 'first')};")
        return lines

    def _column_numbers(self, index: ir.Node, position: str) -> str:
        t = SHORT_NAME[index.dtype]
        position = f"{first} + {position}" if (first := self._setting.first_column) else position
        return f"{'iota' if self._columns is INNER else 'splat'}_{t}(({t})(tile->column + {position}))"

    def _updates(self, printer: Printer, masked: bool) -> list[str]:
        # An update may be another field's old value, so none is assigned until all are known.
        found, changes = [], []
        for state, node in zip(self._states, self._step.accumulator.updates, strict=True):
            t, value = SHORT_NAME[node.dtype], printer.name(node)
            if isinstance(node, ir.State):
                found.append(f"const v{t} for_{state} = {value};")
                value = f"for_{state}"
            if masked:
                value = f"where_{t}(first_lanes(count), {value}, {state})"
            elif node not in self._step.counting:
                value = f"held_{t}({value})"
            changes.append(f"{state} = {value};")
        for node in self._indices if self._stacks else ():
            t, name = SHORT_NAME[node.dtype], printer.names[node]
            changes.append(f"{name} = add_{t}({name}, splat_{t}({self._columns.stride}));")
        return found + changes
