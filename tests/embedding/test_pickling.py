"""A decorated function's kernel pickles as the function would have: by name, or by value under cloudpickle."""

import copy
import importlib
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

cloudpickle = pytest.importorskip("cloudpickle")

KERNELS = '''
from __future__ import annotations

import numpy as np
import rowwise as rw

EachRow, SHIFT = rw.PerRow, 2.0


@rw.kernel
def centred(x):
    return x - np.mean(x)


@rw.kernel
def scaled(x, scale: EachRow, rounds=2, *, shift=SHIFT):
    """It names itself, another kernel, and a role by a global."""
    return scaled(x * scale, scale, rounds - 1, shift=shift) if rounds else centred(x) + shift


class Holder:
    @staticmethod
    @rw.kernel
    def doubled(x):
        return x * 2
'''
SCRIPT = f"""{KERNELS}

if __name__ == "__main__":
    import multiprocessing

    import joblib

    x = np.arange(4.0).reshape(2, 2)
    calls = [(scaled, x, x[1]), (Holder.doubled, x), (lambda x: centred(x), x)]
    results = joblib.Parallel(2)(joblib.delayed(kernel)(*args) for kernel, *args in calls)
    assert np.array_equal(results, [kernel(*args) for kernel, *args in calls])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert np.array_equal(pool.apply(scaled, (x, x[1])), results[0])
"""
X = np.arange(4.0).reshape(2, 2)


@pytest.fixture
def module(tmp_path, monkeypatch):
    (tmp_path / "kernels_to_pickle.py").write_text(KERNELS)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("kernels_to_pickle")
    sys.modules.pop("kernels_to_pickle", None)


def test_one_that_can_be_imported_goes_by_name(module):
    for kernel in (module.scaled, module.Holder.doubled):
        kernel_pickles = [cloudpickle.dumps(kernel), *(pickle.dumps(kernel, protocol) for protocol in (2, 5))]
        assert all(pickle.loads(each) is kernel for each in kernel_pickles)
        assert copy.deepcopy(kernel) is kernel
    stored = pickle.dumps(module.scaled)
    del sys.modules[module.__name__]
    assert pickle.loads(stored) is sys.modules[module.__name__].scaled is not module.scaled


def test_one_that_goes_by_value_is_whole(module):
    cloudpickle.register_pickle_by_value(module)
    try:
        stored = cloudpickle.dumps(module.scaled)
    finally:
        cloudpickle.unregister_pickle_by_value(module)
    opened = pickle.loads(stored)
    for each in (opened, pickle.loads(cloudpickle.dumps(opened))):
        assert each is not module.scaled
        assert (each.__name__, each.__qualname__, each.__doc__) == ("scaled", "scaled", module.scaled.__doc__)
        np.testing.assert_array_equal(each(X, X[1]), [[0, 4], [-2.5, 6.5]])


def test_a_script_sends_its_kernels_to_workers(tmp_path):
    pytest.importorskip("joblib")
    (tmp_path / "script.py").write_text(SCRIPT)
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    subprocess.run([sys.executable, tmp_path / "script.py"], env=variables, check=True, timeout=180)
