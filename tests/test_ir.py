"""The IR's nodes, and how passes treat a kind that they do not know."""

import pickle
from typing import get_args

import numpy as np
import pytest

from rowwise import ir
from rowwise.compiler.gradient import gradient_of
from rowwise.compiler.lengths import tied_to
from rowwise.compiler.schedule import schedule_of
from rowwise.cpu.codegen.code import Variant
from rowwise.cpu.codegen.lower import lower
from rowwise.gpu.planner import make_plan
from rowwise.gpu.tuning import H100
from rowwise.interop.dask.pieces import split
from rowwise.ir.extent import Assumptions
from rowwise.ir.program import Input, Output, Program, Role
from rowwise.ir.reindex import read_at
from rowwise.target.request import Result, make_request

X = ir.Load(0, "float32")


class Unheard(ir.Interned):
    value: ir.Node
    dtype: str


def test_equal_expressions_are_one_object():
    assert ir.apply("exp", X) is ir.apply("exp", ir.Load(0, "float32"))
    assert pickle.loads(pickle.dumps(ir.apply("exp", X))) is ir.apply("exp", X)
    assert ir.constant(float("nan"), "float32") is ir.constant(float("nan"), "float32")
    assert ir.constant(0.0, "float32") is not ir.constant(-0.0, "float32")
    assert ir.Scalar(0, "float32") is not ir.RowInput(0, "float32")


def test_the_table_has_every_kind():
    assert set(ir.KINDS) == set(get_args(ir.Node))
    with pytest.raises(KeyError, match="Unheard"):
        Unheard(X, "float32")


def test_a_rewrite_of_operands_leaves_the_row_of_a_gather_alone():
    columns = ir.Load(0, "int64")
    doubled = ir.apply("add", columns, columns)
    (gather,) = ir.rewrite([ir.Gather(columns, columns)], done={columns: doubled}, below=ir.per_element_operands)
    assert (gather.row, gather.column) == (columns, doubled)


def on_the_gpu(program):
    request = make_request(program, [Result((2, 64), (256, 4), np.dtype("float32"))], (1,))
    return make_plan(request, [16, 16], H100).source


PASSES = {
    "reading at another column": lambda program: read_at(program.roots[0], ir.constant(0, "int64"), Assumptions(8)),
    "fixing the length": lambda program: tied_to(program, 8),
    "the gradient": lambda program: gradient_of(program, ((0, ()),)).backward((0,)),
    "Dask": lambda program: split(program, ()),
    "the CPU": lambda program: lower(program, Variant(False, True, frozenset()), lambda step: False),
    "the GPU": on_the_gpu,
}


@pytest.mark.parametrize("name", PASSES)
def test_a_pass_refuses_a_kind_that_it_does_not_know(name, monkeypatch):
    def program_of(node):
        return Program((Input(Role.ELEMENT, "float32"),), (Output(node, "float32", True),))

    monkeypatch.setitem(ir.KINDS, Unheard, ir.KINDS[ir.Apply])
    assert PASSES[name](program_of(ir.apply("exp", X)))
    unknown = program_of(Unheard(X, "float32"))
    assert schedule_of(unknown, staged=True).phases
    with pytest.raises((AssertionError, TypeError), match="Unheard"):
        PASSES[name](unknown)
