"""What the operands of a call ask of TileIO."""

from collections import Counter
from collections.abc import Iterable

from ...ir.dtypes import NUMBERS
from ...target.layout import Operand
from ...target.request import Request
from ..codegen.code import Code, Port


def is_native(operand: Operand) -> bool:
    return operand.dtype.isnative and operand.dtype.name in NUMBERS


def is_same_for_every_row(operand: Operand) -> bool:
    """A lone row is not shared: it is as new to the cache as any other."""
    return operand.rows[-1].size != 1 and not any(dim.stride for dim in operand.rows)


def _has_adjacent_lanes(operand: Operand, across: bool) -> bool:
    inner = (operand.rows if across else operand.columns)[-1]
    return len(operand.columns) == 1 and (inner.stride == operand.dtype.itemsize or inner.size == 1)


def is_read_in_place(request: Request, port: Port, across: bool) -> bool:
    """Whether steps can use the input's memory as it is."""
    operand = request.inputs[port.operand]
    return bool(port.view.storage) or (is_native(operand) and _has_adjacent_lanes(operand, across))


def lies_in_lines(operand: Operand, across: bool, segment: int) -> bool:
    """Whether every tile, in every block of a `segment` of rows, is evenly spaced lines of adjacent elements."""
    return operand.dtype.isnative and _has_adjacent_lanes(operand, across) and operand.rows[-1].size >= segment


def lies_end_to_end(operand: Operand, length: int, segment: int) -> bool:
    """Whether each block of a `segment` of rows is one run of native elements, `length` to a row."""
    is_one_run = operand.rows[-1].stride == length * operand.dtype.itemsize and operand.columns[0].size == length
    return is_one_run and is_native(operand) and lies_in_lines(operand, False, segment)


def all_loads(code: Code) -> list[Port]:
    """A port comes once for each phase that reads it."""
    return [port for each in code.phases for port in each.loads] + code.walked


def looped_loads(code: Code) -> list[Port]:
    return [port for each in code.inner_phases for port in each.loads]


def walked_copies(request: Request, code: Code, segment: int) -> set[Port]:
    """The inputs that a fused loop cannot read where they lie, and which are therefore kept in strips."""

    def is_in_place(operand: Operand, has_lanes: bool) -> bool:
        is_one_line = code.variant.across and not has_lanes and len(operand.columns) == 1
        return is_native(operand) and (is_one_line or lies_in_lines(operand, code.variant.across, segment))

    return {port for port in code.walked if not is_in_place(request.inputs[port.operand], port.view.has_lanes)}


def fresh_inputs(request: Request, loads: Iterable[Port]) -> list[int]:
    """The inputs that bring new memory with every row."""
    slots = dict.fromkeys(port.operand for port in loads if port.view.has_lanes)
    return [slot for slot in slots if not is_same_for_every_row(request.inputs[slot])]


def only_reads(request: Request, code: Code) -> bool:
    """Whether the call is one pass of a fused step, straight down its inputs, with no tile to keep in any cache."""
    if code.variant.across or code.tile_bytes or len(code.phases) != 1 or code.phases[0].stores:
        return False
    return all(is_read_in_place(request, port, across=False) for port in code.phases[0].loads)


def worth_keeping(request: Request, code: Code, repeats: bool) -> set[Port]:
    """The loads that would otherwise be copied again, for a later phase or block or, if a loop `repeats`, round."""
    across = code.variant.across

    def is_worth_it(port: Port, readers: int) -> bool:
        operand = request.inputs[port.operand]
        copied = (
            not is_read_in_place(request, port, across) if port.view.has_lanes else across and not is_native(operand)
        )
        return copied and (readers > 1 or is_same_for_every_row(operand))

    loads = all_loads(code) + 2 * repeats * looped_loads(code)
    return {port for port, readers in Counter(loads).items() if is_worth_it(port, readers)}


def bytes_moved(request: Request, code: Code) -> tuple[int, int]:
    """What each element reads from memory, and writes to it."""
    read = (request.inputs[slot] for slot in fresh_inputs(request, all_loads(code)))
    written = (request.outputs[port.operand - len(request.inputs)] for each in code.phases for port in each.stores)
    return sum(each.dtype.itemsize for each in read), sum(each.dtype.itemsize for each in written)
