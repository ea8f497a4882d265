"""rowwise's built-ins, and users' bodies as kernels."""

from functools import partial

import rowwise as rw
from tests.support import workloads

from ..cases import Case
from ..checking import leaves
from . import Call


def bind(case: Case) -> partial:
    kernel = getattr(rw, case.operation) if case.is_builtin else rw.kernel(getattr(workloads, case.operation))
    return partial(kernel, *case.inputs(), axis=case.axis)


def fused(call: partial) -> partial:
    call.func.compile(*call.args, **call.keywords)
    return call


def allocating(case: Case) -> Call:
    return fused(bind(case))


def into_out(case: Case) -> Call:
    call = fused(bind(case))
    out = call()
    # Otherwise a call that wrote nothing would pass the check.
    for output in leaves(out):
        output.fill(0)
    return fused(partial(call, out=out))


def uncompiled(case: Case) -> Call | None:
    """With `ROWWISE_JIT=off`: a user's body runs one op per step, and a built-in has only the steps in the wheel."""
    return bind(case) if case.is_large else None
