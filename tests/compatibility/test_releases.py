"""Programs and pickles of every release keep working. `support/released.py` records a release, in a folder here."""

import io
import json
import pickle
import sys
from base64 import b64decode
from functools import cache
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import released
from support.released import WEIGHTS, X

import rowwise as rw

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


@cache
def recorded(release, name):
    return json.loads((release / f"{name}.json").read_text())


def opened(release, name):
    return pickle.loads(b64decode(recorded(release, "pickles")[name]))


def takes_the_same_calls(old, new):
    """New parameters must be optional, and must not move an old one."""
    positional = [each for each in old if each[1] in POSITIONAL]
    added = [each for each in new if each not in old]
    is_optional = all(default is not None or kind.startswith("VAR") for _, kind, default in added)
    return new[: len(positional)] == positional and all(each in new for each in old) and is_optional


def test_the_comparison_of_signatures_sees_each_kind_of_break():
    x, axis = ["x", "POSITIONAL_OR_KEYWORD", None], ["axis", "POSITIONAL_OR_KEYWORD", "-1"]
    assert takes_the_same_calls([x, axis], [x, axis, ["by", "KEYWORD_ONLY", "None"]])
    for broken in ([x], [axis, x], [x, [*axis[:2], "0"]], [x, axis, ["by", "KEYWORD_ONLY", None]]):
        assert not takes_the_same_calls([x, axis], broken)


@each_release
def test_every_public_name_takes_the_same_calls(release):
    present, promised = released.surface(), recorded(release, "surface")
    assert promised.keys() <= present.keys()
    changed = [path for path, old in promised.items() if old and not takes_the_same_calls(old, present[path])]
    assert not changed


def test_the_documented_modules_import():
    from rowwise.__main__ import main
    from rowwise.testing import check_monoid

    assert callable(main)
    assert check_monoid is rw.testing.check_monoid


@each_release
def test_a_pickled_public_name_opens_as_itself(release):
    names = [name for name in released.public_objects() if name in recorded(release, "pickles")]
    assert len(names) > 60
    for name in names:
        assert opened(release, name) == released.public_objects()[name], name


@each_release
def test_pickled_monoids_and_launchers_work(release):
    for name in released.MONOIDS:
        monoid = opened(release, f"{name}()")
        assert type(monoid) is getattr(rw, name)
    with pytest.raises(rw.TraceError, match="num_phases is 1"):
        opened(release, "launch[1]")(lambda x: x, X)


@each_release
def test_pickled_kernels_run(release):
    assert_array_equal(opened(release, "a kernel")(X.T, WEIGHTS, axis=0), X @ WEIGHTS)
    assert opened(release, "a decorated function") is released.decorated


@each_release
@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="cloudpickle stores the bytecode of one Python version")
def test_a_kernel_pickled_by_value_keeps_its_roles_and_monoid(release):
    expected = (1 / (1 + np.exp(-X)) @ WEIGHTS) ** 2 + np.ptp(X, axis=1) + [10, 20]
    assert_allclose(opened(release, "a kernel by value")(X.T, WEIGHTS, [10, 20], axis=0), expected, rtol=1e-6)


@each_release
def test_pickled_results_open_whole(release):
    fresh = released.things()
    for name in ("extremes", "located", "moments"):
        result = opened(release, name)
        assert type(result) is type(fresh[name])
        assert_allclose(result, fresh[name], rtol=1e-6)
    for name in ("a context", "its params"):
        assert opened(release, name) == fresh[name]
    assert repr(opened(release, "an error")) == repr(fresh["an error"])


@each_release
def test_pickled_dask_arrays_compute(release):
    for name, fresh in released.lazy_results().items():
        assert_allclose(opened(release, name).compute(), fresh.compute(), rtol=1e-6)


def test_new_pickles_name_public_paths_only():
    named = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name.partition(".")[0]))
            return super().find_class(module, name)

    things = [*released.things().values(), opened(RELEASES[0], "launch")]
    for thing in things:
        Watching(io.BytesIO(cloudpickle.dumps(thing))).load()
    ours = {f"{module}.{name}".removeprefix("rowwise.") for module, name in named if module.startswith("rowwise")}
    assert ours == released.public_objects().keys() - {"PerColumn", "PerRow", "Static", "Whole"}
