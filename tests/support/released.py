"""What a release promises to later ones: its public surface, and the things that users pickle.

To record a release, run `python -P -m support.released tests/compatibility/<commit>` with it installed and `tests` on
PYTHONPATH. The pickles name this module, so what they refer to here must stay.
"""

import inspect
import json
import pickle
import sys
from base64 import b64encode
from functools import partial
from pathlib import Path

import numpy as np

import rowwise as rw

X = np.float32([[1, 2, 6, 3, -1, 0], [4, 4, 4, 9, 2, 7]])
WEIGHTS = np.float32([1, 2, 3, 4, 5, 6])
MONOIDS = "ArgMax ArgMin MinMax OnlineLogSumExp ReduceMax ReduceMin ReduceProduct ReduceSum Welford".split()  # noqa: SIM905


def public_objects():
    """By the path that a user writes."""
    found = {name: getattr(rw, name) for name in rw.__all__ if name != "testing"}
    return found | {f"testing.{name}": getattr(rw.testing, name) for name in rw.testing.__all__}


def parameters(function):
    """For each: its name, its kind, and its default as text."""
    listed = inspect.signature(function).parameters.values()
    return [[each.name, each.kind.name, None if each.default is each.empty else repr(each.default)] for each in listed]


def surface():
    """Every public name and attribute, with its parameters if it is a function."""
    owners = public_objects() | {"kernel(body)": rw.kernel(weighted)}
    found = {}
    for path, owner in owners.items():
        is_role = path in ("PerColumn", "PerRow", "Static", "Whole")
        is_error = owner in (rw.TraceError, getattr(rw, "FallbackWarning", None))
        has_signature = not (is_role or is_error) and owner not in (rw.Row, rw.RowCache)
        found[path] = parameters(owner) if has_signature else None
        for name in () if is_role or is_error else dir(owner):
            if not name.startswith("_"):
                member = getattr(owner, name)
                is_function = inspect.isroutine(member) or isinstance(member, partial)
                found[f"{path}.{name}"] = parameters(member) if is_function else None
    return found


def weighted(x, w: rw.PerColumn):
    return np.sum(x * w)


@rw.kernel
def decorated(x):
    return x - x.min()


def _rearranging(x):
    cached = x.cache(lambda tile, index: np.exp(tile / 4))
    return np.diff(x * WEIGHTS).sum() + np.roll(x, 2)[x.argmax()] + cached.load(rw.index(x) // 2)


def _made_in_a_function():
    """These have no name to be found by, so cloudpickle stores their code, annotations and base classes."""

    class Spread(rw.MinMax):
        def finish(self, state):
            return state.max - state.min

    def body(x, w: rw.PerColumn, top: rw.PerRow, power: rw.Static = 2.0):
        return rw.sum(rw.sigmoid(x) * w) ** power + x.reduce(Spread()) + top

    return rw.kernel(body)


def things():
    """What is pickled, by name. Any test of a pickle compares it with the same thing made afresh."""
    return {
        **public_objects(),
        **{f"{name}()": getattr(rw, name)() for name in MONOIDS},
        "launch[1]": rw.launch[1],
        "a kernel": rw.kernel(weighted),
        "a decorated function": decorated,
        "a kernel by value": _made_in_a_function(),
        "extremes": rw.min_and_max(X, axis=1),
        "located": rw.launch(lambda x: x.reduce(rw.ArgMax()), X),
        "moments": rw.launch(lambda x: x.reduce(rw.Welford()), X),
        "a context": rw.Context("cpu", "row", 1, 2, 8, 4, 8, 1, ("exp (float32)",), ("a note",), "void step0();"),
        "its params": rw.ContextParams("cpu", "row", 1, 2, 8, 4, 8, 1),
        "an error": rw.TraceError("a message"),
    }


def lazy_results():
    import dask.array as da

    chunked = da.from_array(X, (1, 2))
    return {
        "a lazy standardize": rw.standardize(chunked),
        "a lazy cross_entropy": rw.cross_entropy(chunked, np.array([1, 5])),
        "a lazy rearrangement": rw.launch(_rearranging, chunked),
    }


def record(folder):
    import cloudpickle

    by_value = {"a kernel by value", *lazy_results()}
    pickles = {
        name: b64encode((cloudpickle if name in by_value else pickle).dumps(thing)).decode()
        for name, thing in (things() | lazy_results()).items()
    }
    folder.mkdir()
    for name, entries in (("surface", surface()), ("pickles", pickles)):
        lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(entry)}" for key, entry in entries.items())
        (folder / f"{name}.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    from support import released  # So that pickles name this module, and not `__main__`.

    released.record(Path(sys.argv[1]))
