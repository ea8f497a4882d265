"""What a worker does: run one piece on the NumPy chunks that Dask hands it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...calls.arguments import as_numpy
from ...calls.targets import target_named
from ...ir.program import Input, Role
from ...target.request import Request, make_request
from .packing import Packed
from .pieces import Source

# A Dask array that a piece reads: the kind and number of its sources.
Feed = tuple[str, int]
Place = tuple[slice, ...]


class Pairing(NamedTuple):
    """A dimension of an argument whose size was unknown, and the primary's axis that it must turn out to match."""

    slot: int
    dim: int
    axis: int


@dataclass(frozen=True)
class Task:
    """Per-row results keep the reduced axes, with a size of 1."""

    portable: Packed
    sources: tuple[Source, ...]
    record: np.dtype | None
    shape: tuple[int, ...]  # Of the whole primary.
    axes: tuple[int, ...]
    target: str | None
    pairings: tuple[Pairing, ...] = ()

    @property
    def feeds(self) -> list[Feed]:
        return list(dict.fromkeys(source[:2] for source in self.sources if source.kind in ("input", "state")))

    def __dask_tokenize__(self) -> str:
        geometry = self.shape, self.axes, self.pairings
        return repr((self.portable.digest, self.sources, self.record, geometry, self.target))

    def __call__(self, place: Place, *chunks: Any) -> Any:
        """A record array for a state; otherwise the output, or a tuple of several. `chunks` go with `feeds`."""
        request, inputs, outs, state = self._prepare(place, chunks)
        target = target_named(self.target)
        with target.on_one_thread():  # Dask already runs a task on every core.
            results = target.plan(request).run(inputs, outs)
        if state is not None:
            return state
        return results[0] if len(results) == 1 else tuple(results)

    def request(self, chunks: Sequence[np.ndarray]) -> Request:
        """For chunks like these at the start of the array."""
        return self._prepare(tuple(map(slice, (0,) * len(self.shape), chunks[0].shape)), chunks)[0]

    def _prepare(
        self, place: Place, chunks: Sequence[Any]
    ) -> tuple[Request, list[np.ndarray], list[np.ndarray | None], np.ndarray | None]:
        program, fed = self.portable.program, dict(zip(self.feeds, chunks, strict=True))
        inputs = [self._input(*pair, place, fed) for pair in zip(self.sources, program.inputs, strict=False)]
        self._check_pairings(fed)
        outs: list[np.ndarray | None] = [None] * len(program.outputs)
        state = None
        if self.record is not None:
            shape = [1 if axis in self.axes else size for axis, size in enumerate(inputs[0].shape)]
            state = np.zeros(shape, self.record)
            outs = [state[name] for name in self.record.names or ()]
        return make_request(program, inputs, self.axes, True, outs), inputs, outs, state

    def _check_pairings(self, fed: dict[Feed, Any]) -> None:
        for slot, dim, axis in self.pairings:
            chunk, primary = fed.get(("input", slot)), fed.get(("input", 0))
            if chunk is not None and primary is not None and chunk.shape[dim] != primary.shape[axis]:
                message = f"a chunk of shape {chunk.shape} does not go with the primary's of {primary.shape}"
                raise ValueError(f"{message}: select from both arrays with one mask, or call .compute_chunk_sizes()")

    def _input(self, source: Source, spec: Input, place: Place, fed: dict[Feed, Any]) -> np.ndarray:
        match source.kind:
            case "state":
                field = fed[source[:2]][source.field]
                return field.squeeze(self.axes) if spec.role is Role.PER_ROW else field
            case "length":
                return np.asarray(self._columns_after(-1, self.shape), spec.dtype)
            case "offset":
                steps = (place[axis].start * self._columns_after(axis, self.shape) for axis in self.axes)
                return np.asarray(sum(steps), spec.dtype)
            case "skip":
                axis, sizes = source.number, [each.stop - each.start for each in place]
                skipped = self._columns_after(axis, self.shape) - self._columns_after(axis, sizes)
                return (np.arange(sizes[axis], dtype=spec.dtype) * skipped).reshape(-1, *[1] * len(sizes[axis + 1 :]))
        chunk = as_numpy(fed[source[:2]], "a chunk")
        if chunk.dtype.name != spec.dtype:
            message = f"a Dask array that declares the dtype {spec.dtype} has a chunk of {chunk.dtype}"
            raise TypeError(f"{message}: give the right dtype= or meta= where the array is made")
        return chunk

    def _columns_after(self, axis: int, shape: Sequence[int]) -> int:
        """The columns that one step along `axis` passes."""
        return math.prod(shape[each] for each in self.axes if each > axis)
