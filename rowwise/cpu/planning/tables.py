"""Code, tiling and the operands' geometry, as the flat tables that the engine reads.

The engine's `tables.pxd` declares each record; here they are dicts or named tuples with the same fields.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import starmap
from typing import Any

import numpy as np

from ... import ir
from ...ir import Node
from ...ir.columns import ColumnMap, Span, fixed_map
from ...ir.dtypes import COMPUTE_DTYPE_OF, SHORT_NAME, lane_bytes
from ...ir.extent import PRIMARY, Extent
from ...target.layout import Dim, Operand
from .. import engine
from ..codegen.code import (
    Area,
    Chain,
    Code,
    Field,
    Gather,
    Instruction,
    LoadRows,
    PhaseCode,
    Port,
    Repeat,
    StepCall,
    StripRead,
    View,
)
from ..codegen.steps import AnyStep, FixedStep
from .hosts import strips_in_outputs, with_hosts, with_inputs_scanned
from .operands import all_loads, fresh_inputs, is_native, is_same_for_every_row
from .problem import Problem
from .scratch import Scratch
from .tiling import Prefetch, Tiling, cuts

Record = dict[str, Any]

NONE = -1


def _add(table: list[Any], entries: Iterable[Any]) -> Record:
    """The range of the table that the entries then have. Making one may add others to the same table."""
    listed = list(entries)
    table += listed
    return {"first": len(table) - len(listed), "stop": len(table)}


class Tables:
    """With `in_place`, an output is the memory of an input, so steps of one op may not write to it.

    Scratch has room for phases of `capacity` columns, if that is more than they have.
    """

    def __init__(
        self,
        problem: Problem,
        code: Code,
        tiling: Tiling,
        address: Callable[[AnyStep | FixedStep], int],
        in_place: bool,
        capacity: int = 0,
    ) -> None:
        self.numbers: list[int] = []
        self.cuts: list[int] = []
        self.dims: list[Dim] = []
        self.spans: list[Span[int]] = []
        self.windows: list[Record] = []
        self.picks: list[Record] = []
        self.constants: list[Record] = []
        self.ports: list[Record] = []
        self.instructions: list[Record] = []
        self.fields: list[Record] = []
        self.inner_phases: list[Record] = []
        request, segment = problem.request, problem.segment
        self._problem, self._request, self._tiling, self._address = problem, request, tiling, address
        self._across, self._whole = code.variant.across, code.variant.whole
        # A fused step reads a vector of every input before it writes one.
        self._clobbers = in_place and code.runs_op_by_op
        # Across rows a whole step has no code for a partial vector, so it needs tiles in scratch, which are padded.
        self._pads = self._whole and self._across
        self._operands, self._columns = problem.operands, problem.columns
        self._length = max(problem.longest_phase(code), capacity)
        self._scratch = Scratch(problem, tiling, self._length)
        self._number = self._scratch.number
        self._load_ports: dict[Port, int] = {}
        self._prefetch_ports: dict[int, int] = {}
        # Across rows an output is strided, and a packed strip stays in cache better. So it does beside a large output.
        packs = self._across or (tiling.bypasses and tiling.block_bytes <= problem.strip_budget)
        self._hosts = {} if in_place or packs else strips_in_outputs(request, code, segment)

        self.phases = [self._phase(each) for each in with_inputs_scanned(request, code, segment)]
        prefetched = PRIMARY if code.walked or not code.phases else code.phases[0].extent
        constants = ({"view": self._number(view), "bits": self._bits(node)} for node, view in code.constants.items())
        blocks = -(-segment // tiling.rows)
        self.header = {
            "across": self._across,
            "row_count": request.layout.row_count,
            "segment": segment,
            "segment_blocks": blocks,
            "block_count": request.layout.row_count // segment * blocks,
            "block_rows": tiling.rows,
            "claim_blocks": tiling.claim,
            "group_rows": tiling.group,
            "tile_columns": tiling.columns,
            "chunk_columns": tiling.chunk,
            "chunk_count": self._chunks(),
            "threads": tiling.threads,
            "crew_threads": tiling.crew,
            "constants": _add(self.constants, constants),
            "scalars": _add(self.numbers, map(self._row_port, code.scalars)),
            "start": self._routine(code.start),
            "row_loads": _add(self.numbers, map(self._row_port, code.row_loads)),
            "prefetches": self._prefetches(all_loads(code), Prefetch.NEXT_BLOCK),
            "prefetch_columns": self._columns(prefetched),
            "epilogue": self._routine(code.epilogue),
            "checks": _add(self.numbers, map(self._number, code.checks)),
            "row_stores": _add(self.numbers, map(self._row_port, code.row_stores)),
            "row_work": code.row_work,
            "fetch_count": len(self._prefetch_ports),
            "bypasses": any(port["format"]["bypasses"] for port in self.ports),
            "scratch_bytes": self._scratch.size,
        }
        self.places = self._scratch.places

    def _chunks(self) -> int:
        return -(-self._length // self._tiling.chunk) if self._tiling.chunk else 0

    def _bits(self, node: Node) -> int:
        """A constant's lane, as the int64 that starts with the same bytes."""
        if isinstance(node, ir.Length):
            return self._columns(node.extent)
        assert isinstance(node, ir.Constant)
        lane = np.array(-node.value, "int32") if node.dtype == "bool" else np.array(node.value, node.dtype)
        return int(np.frombuffer(lane.tobytes().ljust(8, b"\0"), "int64")[0])

    def _phase(self, lowered: PhaseCode) -> Record:
        fetches_next_block = lowered is self._tiling.block_fetcher
        lowered = with_hosts(lowered, self._hosts)
        fields = _add(self.fields, map(self._field, lowered.fields))
        loads = [*map(self._load_port, lowered.loads), *map(self._strip_read_port, lowered.strip_reads)]
        return {
            "length": self._columns(lowered.extent),
            "work": lowered.work,
            "is_one_leaf": self._across and self._columns(lowered.extent) <= self._problem.leaf_columns,
            "may_end_early": lowered.may_end_early,
            "ends_anywhere": lowered.may_end_early and all(each.identity.dtype == "bool" for each in lowered.fields),
            "fetches_next_block": fetches_next_block,
            "prologue": self._routine(lowered.prologue),
            "prefetches": self._prefetches(lowered.loads, Prefetch.NEXT_TILE),
            "loads": _add(self.numbers, loads),
            "stores": _add(self.numbers, map(self._store_port, lowered.stores)),
            "cuts": _add(self.cuts, cuts(self._problem, lowered, self._whole)),
            "windows": _add(self.windows, (self._views(view=window, strip=strip) for window, strip in lowered.strips)),
            "body": self._routine(lowered.body, fields["first"], per_row=False),
            "join": self._routine(lowered.join),
            "lane_join": self._routine(lowered.lane_join),
            "fields": fields,
        }

    def _views(self, **views: View) -> Record:
        return {name: self._number(view) for name, view in views.items()}

    def _field(self, field: Field) -> Record:
        views = self._views(stack=field.stack, left=field.left, right=field.right, final=field.final)
        partials = self._scratch.reserve(self._chunks() * self._scratch.entry_bytes(field.stack))
        return views | {
            "identity": self._bits(field.identity),
            "is_bool": field.identity.dtype == "bool",
            "lane_bytes": field.stack.lane_bytes,
            "partials": partials,
        }

    def _routine(self, instructions: Sequence[Instruction], first_field: int = 0, per_row: bool = True) -> Record:
        return _add(self.instructions, (self._instruction(each, first_field, per_row) for each in instructions))

    def _instruction(self, each: Instruction, first_field: int, per_row: bool) -> Record:
        match each:
            case StepCall():
                views = _add(self.numbers, map(self._number, each.args))
                kind, details = "call", {"step": self._address(each.step), "views": views}
            case Gather():
                port = self._source_port(each, per_row)
                views = self._views(columns=each.columns, result=each.result)
                kind, details = "gather", views | {"port": port, "is_agreed": each.is_agreed}
            case Repeat():
                routines = {"test": self._routine(each.test), "body": self._routine(each.body)}
                kind, details = "repeat", {"active": self._number(each.active), "work": each.work, **routines}
            case LoadRows():
                kind, details = "load", {"port": self._load_port(each.port), "columns": self._columns(each.port.extent)}
            case PhaseCode():
                kind, details = "phase", _add(self.inner_phases, [self._phase(each)])
            case Chain():
                fields = {"first": first_field + each.fields.start, "stop": first_field + each.fields.stop}
                picks = _add(self.picks, starmap(self._pick, each.picks))
                routines = {"body": self._routine(each.body), "join": self._routine(each.join)}
                kind, details = "chain", {"fields": fields, "picks": picks, **routines}
        return {"kind": engine.KINDS[kind], "details": {kind: details}}

    def _pick(self, source: View, leaves: View) -> Record:
        return self._views(source=source, leaves=leaves) | {"lane_bytes": leaves.lane_bytes}

    def _port(self, array: int, operand: Operand, spans: ColumnMap | None = None, **facts: Any) -> int:
        name, count = operand.dtype.name, math.prod(dim.size for dim in operand.columns)
        short_name, is_output = SHORT_NAME[name], array >= len(self._request.inputs)
        fixed = [Span(0, count, 0, 1)] if spans is None else fixed_map(spans, self._request.layout.length)
        defaults = dict.fromkeys(("strip", "own_columns", "view", "home", "fetch"), NONE)
        record = {
            "array": array,
            "format": {
                "storage": engine.STORAGES.get(short_name, engine.STORAGES["words"]),
                "item_bytes": operand.dtype.itemsize,
                "lane_bytes": lane_bytes(COMPUTE_DTYPE_OF[name]),
                "swapped": not operand.dtype.isnative,
                "bypasses": is_output and self._bypasses(operand),
                "ahead": self._tiling.ahead.get(array, 0),
            },
            "row_dims": _add(self.dims, operand.rows),
            "column_dims": _add(self.dims, operand.columns),
            "spans": _add(self.spans, fixed),
            "length": count,
            "across": self._across,
            "has_lanes": True,
            "is_direct": False,
            "same_for_every_row": False,
        }
        self.ports.append(record | defaults | facts)
        return len(self.ports) - 1

    def _row_port(self, port: Port) -> int:
        """Per-row values and scalars move as a tile of one column."""
        operand, view = self._operands[port.operand]._replace(columns=(Dim(1, 0),)), self._number(port.view)
        return self._port(port.operand, operand, view=view, home=view, across=True)

    def _load_port(self, port: Port) -> int:
        if port not in self._load_ports:
            operand, has_lanes = self._operands[port.operand], port.view.has_lanes
            invariant = is_same_for_every_row(operand)
            kept = port in self._tiling.kept
            home = port.view._replace(area=Area.STRIP if kept else Area.TILE)
            self._load_ports[port] = self._port(
                port.operand,
                operand,
                port.columns,
                view=self._number(port.view),
                home=self._number(home, one_line=invariant and not self._across),
                own_columns=self._own_columns(port),
                has_lanes=has_lanes,
                is_direct=port.view.is_as_stored
                or (is_native(operand) and not kept and not (has_lanes and self._pads)),
                same_for_every_row=invariant,
                across=self._across and not port.view.is_dealt,
            )
        return self._load_ports[port]

    def _own_columns(self, port: Port) -> int:
        return self._columns(port.extent) if self._whole else NONE

    def _bypasses(self, output: Operand) -> bool:
        size = self._request.layout.row_count * math.prod(dim.size for dim in output.columns) * output.dtype.itemsize
        return self._tiling.bypasses and not self._hosts and size >= self._problem.tuning.smallest_bypass

    def _store_port(self, port: Port) -> int:
        operand = self._operands[port.operand]
        view, home = self._number(port.view), self._number(port.view._replace(area=Area.TILE))
        return self._port(
            port.operand,
            operand,
            view=view,
            home=home,
            own_columns=self._own_columns(port),
            is_direct=port.view.is_as_stored or (is_native(operand) and not self._pads and not self._clobbers),
            across=self._across and not port.view.is_dealt,
        )

    def _prefetches(self, loads: list[Port], unit: Prefetch) -> Record:
        slots = fresh_inputs(self._request, loads) if self._tiling.prefetch is unit else []
        for slot in slots:
            if slot not in self._prefetch_ports and len(self._prefetch_ports) < engine.MOST_FETCHES:
                self._prefetch_ports[slot] = self._port(slot, self._operands[slot], fetch=len(self._prefetch_ports))
        return _add(self.numbers, (self._prefetch_ports[slot] for slot in slots if slot in self._prefetch_ports))

    def _source_port(self, gather: Gather, per_row: bool) -> int:
        across = per_row or self._across
        if not isinstance(gather.source, View):
            return self._port(gather.source, self._operands[gather.source], across=across)
        return self._strip_port(gather.source, gather.extent, across=across)

    def _strip_read_port(self, read: StripRead) -> int:
        views = self._views(view=read.view, home=read.view._replace(area=Area.TILE))
        return self._strip_port(read.strip, read.extent, spans=read.columns, is_direct=True, **views)

    def _strip_port(self, strip: View, extent: Extent, **facts: Any) -> int:
        view, size = self._number(strip), strip.lane_bytes
        place = self._scratch.places[view]
        rows = Dim(self._tiling.rows, size if self._across else place.stride)
        memory = Operand(np.dtype(f"i{size}"), (rows,), (Dim(self._columns(extent), place.column_step),))
        return self._port(NONE, memory, strip=view, **facts)
