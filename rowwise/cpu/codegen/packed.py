"""Packed lanes: a step on bytes or 16-bit integers, printed in lanes of that width when its values allow.

A packed lane holds the low bits of its value. That is all that sums, products, bitwise ops and stores need. Comparing,
dividing or shifting right needs the value itself, so each node has *readings*: the ways of taking those bits, as signed
or as unsigned, that are sure to give it. Integers are exact, so the results are those of the wide lanes.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ... import ir
from ...ir import Level, Node
from ...ir.dtypes import NARROW_INTEGERS, SHORT_NAME
from . import loops
from .loops import Setting, block
from .steps import Loop, Step, Varies

Readings = frozenset[str]
NEITHER, SIGNED, UNSIGNED, BOTH = Readings(), Readings("i"), Readings("u"), Readings("iu")

_WRAPPING = {"add": "{0} + {1}", "subtract": "{0} - {1}", "multiply": "{0} * {1}", "negative": "-{0}", "invert": "~{0}"}
_BITWISE = {"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"}
_COMPARISONS = {"equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<="}
# An element may come twice and in any order, so the last vector of a line can step back over the one before.
_FOLDED = ("maximum", "minimum", "bitwise_and", "bitwise_or")
_EACH_LINE = "for (ptrdiff_t o = 0; o < outer; o++)"


class Value(NamedTuple):
    text: str
    readings: Readings


class _DoesNotFitError(Exception):
    pass


def nest(step: Step, views: Sequence[str], setting: Setting) -> list[str]:
    """As `loops.nest`, whose wide lanes still take the lines that are shorter than a register."""
    wide = loops.nest(step, views, setting)
    if not step.storages or setting.padded or setting.ragged_views:
        return wide
    try:
        packed = _Packed(step, views)
        lines = packed.lines()
    except _DoesNotFitError:
        return wide
    return block(f"if ({' && '.join(packed.conditions)})", lines) + block("else", wide)


def _require(fact: object) -> None:
    if not fact:
        raise _DoesNotFitError


def _bits_of(storage: str | None) -> int:
    _require(storage in ("bool", *NARROW_INTEGERS))
    return 16 if storage in ("int16", "uint16") else 8


class _Packed:
    def __init__(self, step: Step, views: Sequence[str]) -> None:
        _require(all(node.dtype in ("bool", "int32", "int64") for node in step.nodes))
        self._step, self._views, count = step, views, len(step.operands)
        self._inputs = {node: f"view_{at}" for at, node in enumerate(step.operands)}
        self._storages = dict(zip(step.operands, step.storages, strict=False))
        self._outputs = list(enumerate(zip(step.results, step.storages[count:], strict=True), count))
        narrowed = [node.to for node in self._computed() if isinstance(node, ir.Apply) and node.op == "narrow"]
        self._bits = bits = max(map(_bits_of, filter(None, [*step.storages, *narrowed])))
        self._type, self._lanes = f"ru{bits}", f"(RW_LANES * {32 // bits})"
        self._values: dict[Node, Value] = {}
        self.conditions = [f"inner >= {self._lanes}"]

    def _computed(self) -> list[Node]:
        return [node for node in self._step.nodes if node not in self._inputs]

    def lines(self) -> list[str]:
        step = self._step
        named = [f"const rw_view view_{at} = {view};" for at, view in enumerate(self._views)]
        for node, view in zip(step.operands, self._views, strict=False):
            self._values[node] = Value(f"p{len(self._values)}", self._operand_readings(node, view))
        for number, identity in enumerate(step.accumulator.identity):
            self._values[ir.State(number, identity.dtype)] = Value(f"s{number}", self._computing(identity).readings)
        vector = [f"const {self._type} {self._values[n].text} = {self._read(n)};" for n in step.operands]
        for node in (each for each in self._computed() if each not in self._values):
            value = self._computing(node)
            self._values[node] = value._replace(text=f"p{len(self._values)}")
            vector.append(f"RW_MAYBE_UNUSED const {self._type} {self._values[node].text} = {value.text};")
        return named + (self._folding(vector) if step.accumulator.identity else self._storing(vector))

    def _storing(self, vector: list[str]) -> list[str]:
        """The last vector is computed first and stored last, since an output may be an input."""
        lines, last, stores, last_stores = [], [], [], []
        for at, (node, storage) in self._outputs:
            bits, value = _bits_of(storage), self._values[node].text + " & 1" * (storage == "bool")
            put = f"put_{bits}_{self._type}(RW_AT({loops.memory_type(node.dtype, storage)}, view_{at}, o, i)"
            lines.append(f"const int bypasses{at} = packed_bypasses(view_{at}, inner * {bits // 8});")
            lines.append(f"{self._type} last{at};")
            last.append(f"last{at} = {value};")
            stores.append(f"{put}, {value}, bypasses{at});")
            last_stores.append(f"{put}, last{at}, bypasses{at});")
        line = [f"const ptrdiff_t i = inner - {self._lanes};", *block("", vector + last)]
        line += block(f"for (ptrdiff_t i = 0; i < inner - {self._lanes}; i += {self._lanes})", vector + stores)
        return lines + block(_EACH_LINE, line + last_stores)

    def _folding(self, vector: list[str]) -> list[str]:
        """Leaves wide states at the bottom of the stacks, as the wide lanes would."""
        step, lanes, u = self._step, self._lanes, self._type
        _require(not step.results)
        starts, resumes, pauses, ends = [], [], [], []
        for number, (identity, update, join) in enumerate(zip(*step.accumulator, strict=True)):
            state, op, stack = ir.State(number, identity.dtype), ir.op_of(update), f"view_{len(step.operands) + number}"
            _require(op in _FOLDED and identity.dtype != "int64" and update.args[0] is state)
            _require(update.args[1].level < Level.STATE)
            _require(ir.op_of(join) == op and join.args == (state, ir.Other(number, state.dtype)))
            waiting = f"RW_AT(stored_u{self._bits}, {stack}, 1, i)"
            starts.append(f"{u} s{number} = {self._computing(identity).text};")
            resumes.append(f"s{number} = ({u})load_i32({waiting});")
            pauses.append(f"store_i32({waiting}, (vi32)s{number});")
            vector = [*vector, f"s{number} = {self._values[update].text};"]
            ends += block("", [f"const {u} end = s{number};", *self._widened(update, stack)])
        if step.loop is Loop.ALONG:
            whole = block(f"for (ptrdiff_t i = 0; i < inner - {lanes}; i += {lanes})", vector)
            last = block("", [f"const ptrdiff_t i = inner - {lanes};", *vector])
            return block(_EACH_LINE, [*starts, '_Pragma("GCC unroll 4")', *whole, *last, *ends])
        # Memory is read a leaf at a time, as the prefetching expects. Between leaves, states wait in the next entry.
        leaf = [f"const ptrdiff_t i = rw_least(next, inner - {lanes});", *starts, *block("if (first)", resumes)]
        leaf += block("for (ptrdiff_t o = first; o < rw_least(first + RW_CHAIN_ACROSS, outer); o++)", vector)
        leaf += block("if (first + RW_CHAIN_ACROSS < outer)", pauses) + block("else", ends)
        leaf = block(f"for (ptrdiff_t next = 0; next < inner; next += {lanes})", leaf)
        return block("for (ptrdiff_t first = 0; first < outer; first += RW_CHAIN_ACROSS)", leaf)

    def _widened(self, update: Node, stack: str) -> list[str]:
        """Stores the packed state `end`. Along a row, its parts are joined into one vector."""
        is_along, bits = self._step.loop is Loop.ALONG, self._bits
        sign = "i" if update.dtype == "bool" else self._reading(update)
        parts = [f"widen_{sign}{bits}((const char *)&end + {at} * RW_LANES)" for at in range(0, 4, bits // 8)]
        while is_along and len(parts) > 1:
            parts = [*parts[2:], f"{ir.op_of(update)}_i32({parts[0]}, {parts[1]})"]
        lane = "o * RW_LANES" if is_along else "i"
        return [f"store_i32(RW_AT(i32, {stack}, 0, {lane} + {k} * RW_LANES), {v});" for k, v in enumerate(parts)]

    def _operand_readings(self, node: Node, view: str) -> Readings:
        """Whether one value for a whole line fits is tested as the step runs. It is most likely as the arrays are."""
        if storage := self._storages[node]:
            return self._readings_of(storage)
        _require(self._step.operands[node] in (Varies.NEVER, Varies.WITH_OUTER) and node.dtype != "int64")
        if node.dtype == "bool":
            return NEITHER
        readings = SIGNED if {"int8", "int16"} & set(self._step.storages) else UNSIGNED
        lines, allowed = "1" if self._step.operands[node] is Varies.NEVER else "outer", self._range(*readings)
        self.conditions.append(f"all_within({view}, {lines}, {allowed[0]}, {allowed[-1]})")
        return readings

    def _read(self, node: Node) -> str:
        view, varies, storage = self._inputs[node], self._step.operands[node], self._storages[node]
        if not storage:
            return f"splat_{self._type}(value_of_line({view}, {'0' if varies is Varies.NEVER else 'o'}))"
        _require(varies in (Varies.WITH_BOTH, Varies.PREFETCHED))
        at = f"RW_AT(stored_{SHORT_NAME[storage]}, {view}, o, i)"
        loaded = f"load_{'u8' if storage == 'bool' else SHORT_NAME[storage]}_{self._type}({at})"
        if varies is Varies.PREFETCHED:
            loaded = f"(RW_FETCH({at} + {view}.ahead), {loaded})"
        return f"({self._type})({loaded} != 0)" if storage == "bool" else loaded

    def _range(self, reading: str) -> range:
        half = 2 ** (self._bits - 1)
        return range(-half, half) if reading == "i" else range(2 * half)

    def _readings_of(self, storage: str) -> Readings:
        return SIGNED if storage[0] == "i" else BOTH if _bits_of(storage) < self._bits else UNSIGNED

    def _common(self, *nodes: Node) -> Readings:
        return BOTH.intersection(*(self._values[node].readings for node in nodes))

    def _reading(self, *nodes: Node) -> str:
        _require(common := self._common(*nodes))
        return min(common)

    def _computing(self, node: Node) -> Value:
        if isinstance(node, ir.Constant):
            number = -node.value if node.dtype == "bool" else node.value
            readings = Readings(each for each in BOTH if number in self._range(each))
            return Value(f"splat_{self._type}({number % 2**self._bits})", readings)
        if not isinstance(node, ir.Apply):
            raise _DoesNotFitError
        return self._converting(node) if node.to else self._applying(node.op, node.args)

    def _converting(self, node: ir.Apply) -> Value:
        (source,), u = node.args, self._type
        value = self._values[source]
        if node.op == "narrow" and node.to:
            spare, sign = self._bits - _bits_of(node.to), node.to[0]
            return Value(
                f"({u})((r{sign}{self._bits})({value.text} << {spare}) >> {spare})", self._readings_of(node.to)
            )
        if node.dtype == "bool":
            _require(value.readings)
            return Value(f"({u})({value.text} != 0)", NEITHER)
        return Value(f"{value.text} & 1", BOTH) if source.dtype == "bool" else value

    def _applying(self, op: str, args: tuple[Node, ...]) -> Value:
        names, bits = [self._values[arg].text for arg in args], self._bits
        if op in _WRAPPING:
            return Value(_WRAPPING[op].format(*names), NEITHER)
        if op in _BITWISE:
            return Value(f" {_BITWISE[op]} ".join(names), self._common(*args))
        if op == "where":
            return Value("({0} & {1}) ^ (~{0} & {2})".format(*names), self._common(*args[1:]))
        if op in _COMPARISONS:
            sides = (f"(r{self._reading(*args)}{bits}){name}" for name in names)
            return Value(f"({self._type})({f' {_COMPARISONS[op]} '.join(sides)})", NEITHER)
        if op in ("maximum", "minimum"):
            return Value(f"{op}_r{self._reading(*args)}{bits}({', '.join(names)})", self._common(*args))
        if op == "left_shift":
            _require(self._common(args[1]))
            return Value(f"left_shift_{self._type}({', '.join(names)})", NEITHER)
        t, own = f"r{self._reading(args[0])}{bits}", self._common(args[0])
        if op == "absolute":
            return Value(f"absolute_{t}({names[0]})", BOTH if own == BOTH else UNSIGNED)
        if op == "right_shift":
            _require(self._common(args[1]))
            return Value(f"right_shift_{t}({', '.join(names)})", own)
        _require(op in ("floor_divide", "remainder"))
        divisor = args[1].value if isinstance(args[1], ir.Constant) else 0
        _require(0 < divisor < 2**bits)
        quotient = f"quotient_{t}({names[0]}, {divisor})"
        if op == "floor_divide":
            return Value(quotient, own)
        return Value(f"{names[0]} - {quotient} * {names[1]}", self._common(args[1]))
