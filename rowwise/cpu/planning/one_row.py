"""Running a call as one long row, when it makes no difference where its rows end.

That is so for a body that treats each element by itself, and for most bodies on rows of one column, whose folds are
then a single update and whose sorts do nothing. One row has one tail and needs no transposing, and its results need
no per-row scratch.
"""

from dataclasses import replace

from ... import ir
from ...compiler.schedule import schedule_of
from ...ir import Node
from ...ir.branches import without_branches
from ...ir.dtypes import FLOATS
from ...ir.extent import PRIMARY, Lengths, size_of
from ...ir.program import Program, Role
from ...lang import build
from ...target.layout import Dim, Operand, merge_dims
from ...target.request import Request
from ..codegen.work import element_work
from ..tuning import Tuning

_ELEMENTWISE = (ir.Load, ir.Scalar, ir.Constant, ir.Apply, ir.Surrogate)


def as_one_row(request: Request, tuning: Tuning) -> Request:
    """The same call, if its body allows and each array is one evenly spaced run. Otherwise `request` itself."""
    layout, program = request.layout, request.program
    size = layout.row_count * layout.length
    if layout.row_count == 1 or size < tuning.small_block:
        return request
    if layout.length == 1:
        program = program.derive("for one column", lambda: _for_one_column(request.program)) or program
    if not program.derive("is elementwise", lambda: _is_elementwise(program)):
        return request
    # A heavy body needs threads, which do not share a short row, and it needs to skip its branches.
    is_heavy = element_work(schedule_of(program, staged=True)) > tuning.one_row_work
    if is_heavy and (size < tuning.split_block or _has_branches(request.program)):
        return request
    runs = [_as_run(operand, request.inputs[0]) for operand in (*request.inputs, *request.outputs)]
    if len(operands := tuple(filter(None, runs))) < len(runs):
        return request
    count = len(request.inputs)
    return Request(program, layout.as_one_row(), operands[:count], operands[count:], request.results)


def _has_branches(program: Program) -> bool:
    return program.derive("has branches", lambda: any(isinstance(node, ir.Loop) for node in ir.walk(program.roots)))


def _is_elementwise(program: Program) -> bool:
    inputs = all(each.role in (Role.ELEMENT, Role.SCALAR) and each.extent == PRIMARY for each in program.inputs)
    outputs = all(each.per_element and each.extent == PRIMARY and not each.shape for each in program.outputs)
    is_plain = inputs and outputs and not program.checks and program.lengths == Lengths()
    return is_plain and all(isinstance(node, _ELEMENTWISE) for node in ir.walk(program.roots))


def _as_run(operand: Operand, primary: Operand) -> Operand | None:
    """Its elements in the order in which the primary's lie in memory, if they are then evenly spaced."""
    dims, model = ([dim for dim in (*each.rows, *each.columns) if dim.size > 1] for each in (operand, primary))
    if any(dim.stride for dim in dims):
        if [dim.size for dim in dims] != [dim.size for dim in model]:
            return None
        dims = [dim for dim, _ in sorted(zip(dims, model, strict=True), key=lambda pair: -abs(pair[1].stride))]
    run = merge_dims(dims)
    return Operand(operand.dtype, (Dim(1, 0),), run) if len(run) == 1 else None


def _for_one_column(program: Program) -> Program | None:
    """With every row as an element. Whatever has no such form is left in it, so that it is not elementwise."""
    extents = [each.extent for each in program.inputs] + [each.extent for each in program.outputs]
    has_tables = program.captured or any(each.shape for each in program.inputs)
    if has_tables or any(size_of(extent, 1) != 1 for extent in extents):
        return None

    def per_element(node: Node) -> Node:
        match node:
            case ir.RowInput(slot, dtype):
                return ir.Load(slot, dtype)
            case ir.Index(dtype):
                return ir.constant(0, dtype)
            case ir.Length(extent, dtype):
                return ir.constant(size_of(extent, 1), dtype)
            case ir.Field(ir.Fold(monoid, extent, _, updates), number) if size_of(extent, 1) == 1:
                start: dict[Node, Node] = {ir.State(at, each.dtype): each for at, each in enumerate(monoid.identity)}
                return ir.rewrite([updates[number]], _simplified, start, ir.stateful_operands)[0]
            case ir.Produced(ir.Sort(keys, extent), number) if size_of(extent, 1) == 1:
                return ir.constant(0, node.dtype) if number else keys
            case ir.Produced(ir.Scan(_, extent, elements), number) if size_of(extent, 1) == 1:
                # A float scan's step may round, or lose the sign of a zero.
                return node if any(each.dtype in FLOATS for each in elements) else elements[number]
            case ir.Buffer(value, extent) if size_of(extent, 1) == 1:
                return value
            case ir.Remap() | ir.Gather() if not isinstance(node.row, ir.Buffer | ir.Produced):
                return node.row  # A stored row would have been unwrapped if it had one column.
        return _simplified(node)

    # The schedule has the folds as they are computed, so a row gives the same bits either way.
    unbranched = program.with_roots(without_branches(ir.without_surrogates(program.roots)))
    roots = ir.rewrite(schedule_of(unbranched, staged=False).program.roots, per_element)
    inputs = (each if each.role is Role.SCALAR else each._replace(role=Role.ELEMENT) for each in program.inputs)
    outputs = (each._replace(per_element=True, extent=PRIMARY) for each in program.outputs)
    return replace(program, inputs=tuple(inputs), outputs=tuple(outputs), lengths=Lengths()).with_roots(roots)


def _simplified(node: Node) -> Node:
    """The constants often leave an op with nothing to do."""
    if not isinstance(node, ir.Apply):
        return node
    if node.op == "where":
        return build.where(*node.args)
    if node.op == "less" and isinstance(a := node.args[0], ir.Constant) and isinstance(b := node.args[1], ir.Constant):
        return ir.constant(a.value < b.value, "bool")
    if node.to:
        return build.cast(node.args[0], node.dtype) if node.op == "cast" else node
    return build.op(node.op, *node.args) if len(node.args) < 3 else node
