"""The derivative of every floating op of the op table, and of the folds that have one.

A rule takes `g`, the gradient of a result, and gives the gradient of an operand. docs/gradients.md says which value it
gives at a kink or a tie. A second derivative differentiates the rules themselves, so a branch that only keeps a rule's
value safe must be hidden with `differentiated_as`.
"""

import math
from collections.abc import Callable

from .. import ir
from ..ir import Level, Node
from ..ir.extent import Extent
from .products import unbounded, unbounded_product
from .terms import Term, where


def times(g: Term, slope: Term) -> Term:
    """The chain rule's product, in which zero times anything is zero, even an infinity or NaN.

    This is what keeps a masked logit, or the arm of a `where` that was not taken, from spoiling a gradient.
    """
    if isinstance(slope.node, ir.Constant) and math.isfinite(slope.node.value):
        return g if slope.node.value == 1 else g * slope
    return where(g.equals(0).op("bitwise_or", slope.equals(0)), 0, g * slope).differentiated_as(g * slope)


def fold_of(op: str, term: Term, extent: Extent) -> Term:
    """The sum or product of a term, in the form that tracing gives it, so that the same steps serve it."""
    name, neutral = {"add": ("sum", 0), "multiply": ("product", 1)}[op]
    state, other = (Term(side(0, term.node.dtype)) for side in (ir.State, ir.Other))
    monoid = ir.Monoid(name, (term.like(neutral).node,), (state.op(op, other).node,))
    return Term(ir.Field(ir.Fold(monoid, extent, term.node, (state.op(op, term).node,)), 0))


# Takes the result's gradient, the result, and the operands.
Rule = Callable[..., Term]


def _slope(slope: Callable[..., Term]) -> Rule:
    return lambda g, *values: times(g, slope(*values))


def _same(g: Term, *values: Term) -> Term:
    return g


def _share(g: Term, loses: Term, a: Term, b: Term) -> Term:
    return where(loses, 0, where(a.equals(b), g * 0.5, g))


def _signed(g: Term, x: Term) -> Term:
    return where(x.equals(0), 0, where(x < 0, -g, g))


def _bell(x: Term) -> Term:
    return (-(x * x)).op("exp") * (2 / math.sqrt(math.pi))


def _is_infinite(x: Term) -> Term:
    return x.op("absolute").equals(math.inf)


def _direction(x: Term, other: Term, size: Term) -> Term:
    """`x / size`, where that is `hypot(x, other)`, and its limit if `x` is infinite."""
    limit = where(_is_infinite(other), x.like(math.sqrt(0.5)), 1).op("copysign", x)
    return where(_is_infinite(x), limit, where(size.equals(0), 0, x / size))


def _over_hypot_squared(x: Term, a: Term, b: Term) -> Term:
    size = a.op("hypot", b)
    return where(size.equals(0).op("bitwise_or", size.equals(math.inf)), 0, x / size / size)


def _by_exponent(y: Term, base: Term, exponent: Term) -> Term:
    jumps = base.equals(0).op("bitwise_and", exponent.equals(0))
    return where(jumps, 0, times(y, base.op("log")))


# One entry for each operand; None where the result does not change with it, jumps aside.
RULES: dict[str, tuple[Rule | None, ...]] = {
    "add": (_same, _same),
    "subtract": (_same, lambda g, y, a, b: -g),
    "multiply": (_slope(lambda y, a, b: b), _slope(lambda y, a, b: a)),
    "negative": (lambda g, y, x: -g,),
    "absolute": (lambda g, y, x: _signed(g, x),),
    "divide": (_slope(lambda y, a, b: 1 / b), lambda g, y, a, b: -times(times(g, 1 / b), y)),
    "maximum": (lambda g, y, a, b: _share(g, a < b, a, b), lambda g, y, a, b: _share(g, b < a, a, b)),
    "minimum": (lambda g, y, a, b: _share(g, b < a, a, b), lambda g, y, a, b: _share(g, a < b, a, b)),
    "where": (None, lambda g, y, c, a, b: where(c, g, 0), lambda g, y, c, a, b: where(c, 0, g)),
    **dict.fromkeys(("floor", "ceil", "trunc", "rint"), (None,)),
    "copysign": (lambda g, y, a, b: _signed(_signed(g, a), y), None),
    "sqrt": (_slope(lambda y, x: 0.5 / y),),
    # In this order no factor leaves the dtype's range before the result does.
    "rsqrt": (lambda g, y, x: times(times(g, y), -0.5 / x),),
    "exp": (_slope(lambda y, x: y),),
    "expm1": (_slope(lambda y, x: x.op("exp")),),
    "log": (_slope(lambda y, x: 1 / x),),
    "log1p": (_slope(lambda y, x: 1 / (x + 1)),),
    # These two are not written with `1 - y`, which cancels to 0 long before the slope underflows.
    "tanh": (_slope(lambda y, x: (1 / x.op("cosh")) * (1 / x.op("cosh"))),),
    "sigmoid": (_slope(lambda y, x: y * (-x).op("sigmoid")),),
    "erf": (_slope(lambda y, x: _bell(x)),),
    "erfc": (_slope(lambda y, x: -_bell(x)),),
    "sin": (_slope(lambda y, x: x.op("cos")),),
    "cos": (_slope(lambda y, x: -x.op("sin")),),
    "tan": (_slope(lambda y, x: y * y + 1),),
    "sinh": (_slope(lambda y, x: x.op("cosh")),),
    "cosh": (_slope(lambda y, x: x.op("sinh")),),
    "exp2": (_slope(lambda y, x: y * math.log(2)),),
    "log2": (_slope(lambda y, x: 1 / math.log(2) / x),),
    "log10": (_slope(lambda y, x: 1 / math.log(10) / x),),
    "cbrt": (_slope(lambda y, x: 1 / 3 / (y * y)),),
    "arcsin": (_slope(lambda y, x: ((1 - x) * (x + 1)).op("rsqrt")),),
    "arccos": (_slope(lambda y, x: -((1 - x) * (x + 1)).op("rsqrt")),),
    "arctan": (_slope(lambda y, x: 1 / (x * x + 1)),),
    "arcsinh": (_slope(lambda y, x: 1 / x.op("hypot", 1)),),
    "arccosh": (_slope(lambda y, x: (x - 1).op("rsqrt") * (x + 1).op("rsqrt")),),
    "arctanh": (_slope(lambda y, x: 1 / ((1 - x) * (x + 1))),),
    "hypot": (_slope(lambda y, a, b: _direction(a, b, y)), _slope(lambda y, a, b: _direction(b, a, y))),
    "fmod": (_same, _slope(lambda y, a, b: ((y - a) / b).op("rint"))),
    "nextafter": (_same, None),
    "arctan2": (
        _slope(lambda y, a, b: _over_hypot_squared(b, a, b)),
        _slope(lambda y, a, b: _over_hypot_squared(-a, a, b)),
    ),
    "power": (_slope(lambda y, a, b: times(b, a.op("power", b - 1))), _slope(_by_exponent)),
    # A gradient passes straight through rounding to a narrower float.
    "cast": (lambda g, y, x: g.to(x.node.dtype),),
    "narrow": (_same,),
    # A formula that edits a float's bits says itself what the derivative is.
    "reinterpret": (None,),
}


def through_fold(field: ir.Field, g: Term, index: Term) -> tuple[Node, Term] | None:
    """The per-element value that a floating field is folded from, and its gradient. None if it gets none."""
    fold, number = field.fold, field.number
    name, extent = fold.monoid.name, fold.extent
    fields = [Term(each) for each in ir.fields_of(fold)]
    plain = None if name in ("logsumexp", "shift") else _plain_fold(fold, number)
    op, value = plain or (name, fold.contribution)
    x = Term(value).to(field.dtype)
    match op, number:
        case "add", _:
            gradient = g
        case "multiply", _:
            gradient = times(g, _product_of_others(x, extent))
        case "maximum" | "minimum" | "nanmax" | "nanmin", _:
            is_tied = x.equals(Term(field))
            ties = fold_of("add", is_tied.to(index.node.dtype), extent)
            gradient = where(is_tied, g / ties.to(field.dtype), 0)
        case "argmax" | "argmin" | "nanargmax" | "nanargmin", _:
            gradient = where(index.equals(fields[1]), g, 0)
        # The result, `max + log1p(rest)`, is the same for any `max` that the terms are scaled by.
        case "logsumexp", 1:
            term = where(x.equals(math.inf), 0, x - fields[0]).differentiated_as(x).op("exp")
            gradient = where(x.equals(-math.inf), 0, times(g, term))
        case "welford", 1:
            gradient = g / fields[0]
        case "welford", 2:
            gradient = times(g * 2, x - fields[1])
        case "logsumexp" | "welford" | "shift", _:
            return None
        case _:
            raise NotImplementedError(
                "rowwise cannot differentiate this body's own monoid: a field of its state is not a plain sum, "
                "product, maximum or minimum. Write it with NumPy's reductions, or pass its result to rw.stop_gradient"
            )
    return value, gradient


def _plain_fold(fold: ir.Fold, number: int) -> tuple[str | None, Node] | None:
    """The op and the term of a field that is only ever `op(field, term)`, whichever monoid it belongs to."""
    update, join = fold.updates[number], fold.monoid.join[number]
    state, other = ir.State(number, join.dtype), ir.Other(number, join.dtype)
    if (op := ir.op_of(join)) not in ("add", "multiply", "maximum", "minimum") or set(join.args) != {state, other}:
        return None
    terms = [arg for arg in update.args if arg is not state]
    is_plain = ir.op_of(update) == op and len(terms) == 1 and terms[0].level < Level.STATE
    return (op, terms[0]) if is_plain else None


def _product_of_others(x: Term, extent: Extent) -> Term:
    """Zeros and infinities cannot be divided out of the whole product, so they are left out of it and counted."""

    def over_others(term: Term) -> Term:
        return fold_of("add", term, extent) - term

    is_zero, is_infinite = x.equals(0), _is_infinite(x)
    ordinary = where(is_zero, 1, where(is_infinite, x.like(1).op("copysign", x), x))
    zeros, infinities = (over_others(each.to(x.node.dtype)) for each in (is_zero, is_infinite))
    # One other zero is 0 either way, but as a factor it gives the second derivative.
    factor = where(zeros.equals(1), over_others(where(is_zero, x, 0)), 0)
    factor = where(zeros.equals(0), where(infinities.equals(0), x.like(1), math.inf), factor)
    others = unbounded_product(ordinary, extent).over(unbounded(ordinary))
    return times(factor, others.differentiated_as(fold_of("multiply", ordinary, extent) / ordinary))
