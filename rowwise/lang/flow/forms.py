"""The forms in which a rolled loop carries a value: as numbers and rows of fixed dtypes, which are its *leaves*.

A form is widened until it includes every value that the variable has at the start or the end of a round.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import ir
from ...ir import Node
from ...ir.dtypes import COMPUTE_DTYPE_OF
from ...ir.extent import Extent
from .. import build
from ..operands import adopt, count_node, name_of, node_as, packed_node, traced, type_of
from ..promotion import Type, promote
from ..sizes import static_extent
from ..subsets import Subset, resized
from ..values import Row, Traced
from .choices import Absent, choice_of, common_type, described, is_number, is_same, options_of, rebuilt
from .guards import any_of, negated
from .numbers import python_number
from .paths import Flow


class Leaf(NamedTuple):
    dtype: str
    extent: Extent | None = None


class Older:
    """A row from before the loop, with which a row leaves it. No later round changes that, so it is not carried."""

    def __init__(self, row: Row) -> None:
        self.row = row


class Form:
    """Of one kind of value."""

    def __init__(self, flow: Flow, label: int) -> None:
        self._flow, self._tape, self._label = flow, flow.tape, label

    def takes(self, value: Any) -> bool:
        raise NotImplementedError

    def include(self, value: Any) -> None:
        pass

    @property
    def layout(self) -> Any:
        """It changes whenever the form is widened."""
        return None

    @property
    def leaves(self) -> list[Leaf]:
        return []

    def nodes(self, value: Any) -> list[Node]:
        return []

    def value(self, nodes: Iterator[Node]) -> Any:
        raise NotImplementedError


class _Fixed(Form):
    """One object, such as None or a string."""

    def __init__(self, flow: Flow, label: int, value: Any) -> None:
        super().__init__(flow, label)
        self._value = value

    def takes(self, value: Any) -> bool:
        return is_same(self._value, value)

    def value(self, nodes: Iterator[Node]) -> Any:
        return self._value


class _Lost(_Fixed):
    """All that cannot be carried. That is no fault unless it is read."""

    def takes(self, value: Any) -> bool:
        return _form_for(self._flow, self._label, value, is_first=False).__class__ is _Lost


class _Number(Form):
    def __init__(self, flow: Flow, label: int) -> None:
        super().__init__(flow, label)
        self._samples: list[Any] = []

    def takes(self, value: Any) -> bool:
        return is_number(value)

    def include(self, value: Any) -> None:
        self._samples.append(adopt(self._tape, value))
        self._type = common_type(self._tape, *self._samples)

    @property
    def layout(self) -> Any:
        return self._type

    @property
    def leaves(self) -> list[Leaf]:
        return [Leaf(COMPUTE_DTYPE_OF[self._type.dtype])]

    def nodes(self, value: Any) -> list[Node]:
        return [node_as(adopt(self._tape, value), self._type.dtype)]

    def value(self, nodes: Iterator[Node]) -> Any:
        node = next(nodes)
        if self._type.weak:
            return python_number(self._tape, node, self._type.dtype)
        if any(type_of(each).weak for each in self._samples):
            self._flow.mixed.add(node)
        return Traced(self._tape, node, *self._type)


class _Line(Form):
    """A row. If its length may change, it has room for the most, and a count."""

    _type: Type
    _bound: Extent | None = None
    _is_counted = False

    def takes(self, value: Any) -> bool:
        return _is_array(value) and value.ndim == 1

    def _row(self, value: Any) -> Row:
        return adopt(self._tape, value)  # type: ignore[return-value]

    def include(self, value: Any) -> None:
        row, known = self._row(value), self._tape.assumptions
        if self._bound is None:
            self._type, self._bound = row._type, row._bound
        self._type = promote(self._type, row._type)
        if row._subset or not known.are_equal(self._bound, row._bound):
            self._is_counted = True
            self._bound = row._bound if known.is_less(self._bound, row._bound) else self._bound

    @property
    def layout(self) -> Any:
        return self._type, self._bound, self._is_counted

    @property
    def leaves(self) -> list[Leaf]:
        return [Leaf(COMPUTE_DTYPE_OF[self._type.dtype], self._bound), *[Leaf("int64")] * self._is_counted]

    def nodes(self, value: Any) -> list[Node]:
        row = self._row(value)
        assert self._bound is not None
        if not self._is_counted:
            return [build.convert(row._node, name_of(row), self._type.dtype)]
        return [build.convert(packed_node(row, self._bound), name_of(row), self._type.dtype), count_node(row)]

    def value(self, nodes: Iterator[Node]) -> Any:
        tape, node, bound = self._tape, next(nodes), self._bound
        assert bound is not None
        count = next(nodes) if self._is_counted else ir.length(bound)
        if (extent := static_extent(Traced(tape, count, "int64"))) is not None:
            return Row(tape, resized(tape, node, bound, extent), *self._type, extent=extent)
        return Row(tape, node, *self._type, extent=Subset.run(tape, bound, count))


def _is_array(value: Any) -> bool:
    if isinstance(value, Row):
        return value._owner.is_readable
    return (isinstance(value, Traced) or (type(value) is np.ndarray and value.dtype.kind in "biuf")) and value.ndim > 0


class _Items(Form):
    """A tuple, a list, a dict or an array of several dimensions, each part by itself."""

    def __init__(self, flow: Flow, label: int, model: Any) -> None:
        super().__init__(flow, label)
        self._model = traced(flow.tape, model) if _is_array(model) else model
        self._parts = [Options(flow, label) for _ in self._parts_of(model)]

    def _parts_of(self, value: Any) -> Sequence[Any]:
        if _is_array(value):
            return traced(self._tape, value).pieces()
        return [*value.values()] if type(value) is dict else value

    def takes(self, value: Any) -> bool:
        model = self._model
        if isinstance(model, Traced):
            return _is_array(value) and value.ndim == model.ndim and value.shape == model.shape
        return (
            type(value) is type(model)
            and len(value) == len(model)
            and (type(value) is not dict or [*value] == [*model])
        )

    def include(self, value: Any) -> None:
        for form, part in zip(self._parts, self._parts_of(value), strict=True):
            form.include(part)

    @property
    def layout(self) -> Any:
        return [each.layout for each in self._parts]

    @property
    def leaves(self) -> list[Leaf]:
        return [leaf for each in self._parts for leaf in each.leaves]

    def nodes(self, value: Any) -> list[Node]:
        return [
            node for form, part in zip(self._parts, self._parts_of(value), strict=True) for node in form.nodes(part)
        ]

    def value(self, nodes: Iterator[Node]) -> Any:
        parts = [each.value(nodes) for each in self._parts]
        return self._model.from_pieces(parts) if isinstance(self._model, Traced) else rebuilt(self._model, parts)


def _form_for(flow: Flow, label: int, value: Any, is_first: bool) -> Form:
    if is_number(value):
        return _Number(flow, label)
    if _is_array(value):
        return _Line(flow, label) if value.ndim == 1 else _Items(flow, label, value)
    birth = flow.memory.birth_of(value)
    is_new = bool(birth and label in birth.labels)
    is_tuple = type(value) is tuple or (isinstance(value, tuple) and hasattr(value, "_make"))
    if is_tuple or (is_new and type(value) in (list, dict)):
        return _Items(flow, label, value)
    is_first |= type(value) is Older
    is_lost = type(value) is Absent and value.reason
    if not is_lost and (is_first or not (is_new or (birth is None and flow.memory.holds_traced([value])))):
        return _Fixed(flow, label, value)
    reason = f"{described(value)} that one round of a loop makes cannot be kept for later: keep numbers or rows instead"
    return _Lost(flow, label, value if is_lost else Absent(reason))


class Options(Form):
    """Any value at all: a form for each kind that it may be, and a guard for each but the last."""

    def __init__(self, flow: Flow, label: int) -> None:
        super().__init__(flow, label)
        self._forms: list[Form] = []

    def _options(self, value: Any) -> list[tuple[Node, Any, Form | None]]:
        options = [(guard, self._flow.memory.current(each)) for guard, each in options_of(value)]
        return [(guard, each, next((f for f in self._forms if f.takes(each)), None)) for guard, each in options]

    def include(self, value: Any) -> None:
        is_first = not self._forms
        for _, each, _ in self._options(value):
            if (form := next((form for form in self._forms if form.takes(each)), None)) is None:
                self._forms.append(form := _form_for(self._flow, self._label, each, is_first))
            form.include(each)

    @property
    def layout(self) -> Any:
        return [each.layout for each in self._forms]

    @property
    def leaves(self) -> list[Leaf]:
        return [Leaf("bool")] * (len(self._forms) - 1) + [leaf for each in self._forms for leaf in each.leaves]

    def nodes(self, value: Any) -> list[Node]:
        options = self._options(value)
        nodes = [any_of(guard for guard, _, own in options if own is form) for form in self._forms[:-1]]
        for form in self._forms:
            given = [(guard, form.nodes(each)) for guard, each, own in options if own is form]
            leaves = given.pop()[1] if given else [ir.constant(0, leaf.dtype) for leaf in form.leaves]
            for guard, others in given:
                leaves = [build.where(guard, *pair) for pair in zip(others, leaves, strict=True)]
            nodes += leaves
        return nodes

    def value(self, nodes: Iterator[Node]) -> Any:
        guards = [next(nodes) for _ in self._forms[1:]]
        guards.append(negated(any_of(guards)))
        return choice_of([(guard, form.value(nodes)) for guard, form in zip(guards, self._forms, strict=True)])
