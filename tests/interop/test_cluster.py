"""Dask arrays on worker processes, which receive everything by pickle."""

import numpy as np
import pytest
from support.cases import CASES
from support.oracle import assert_close

import rowwise as rw

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

# A user's monoid, global columns, a label's column, a captured array, a dict, bfloat16, and gathered rows.
CHOSEN = {"detrend", "census", "supplied_monoids", "cross_entropy", "captured_window", "token_stats", "differences"}


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.mark.parametrize("case", [case for case in CASES if case.name in CHOSEN], ids=str)
def test_cases(client, case):
    def run(kernel, primary, *others, **options):
        return dask.compute(kernel(da.from_array(primary, (5, 4)), *others, **options), scheduler=client)[0]

    case.check((50, 6), 0, run=run)


@pytest.mark.parametrize(
    ("prepare", "is_read_again"),
    [
        (lambda x, client: x, True),
        (lambda x, client: x.persist(), False),
        (lambda x, client: x.map_blocks(np.multiply, client.scatter(2.0), dtype=x.dtype), False),
    ],
    ids=["read again", "persisted", "with a future"],
)
def test_rows_too_large_to_keep(client, prepare, is_read_again):
    x = da.random.default_rng(0).normal(size=(60, 8), chunks=(10, 8))
    with dask.config.set({"array.chunk-size": "100B"}):
        result = rw.standardize(prepare(da.concatenate([x[:25], x[25:]]), client), axis=0)
    assert any(name.startswith("reread") for name in result.dask.layers) == is_read_again
    values = x.compute()
    assert_close(result.compute(), (values - values.mean(0)) / values.std(0))


def test_a_fault_reaches_the_client(client):
    with pytest.raises(IndexError, match="out of bounds"):
        rw.cross_entropy(da.ones((2, 9), chunks=3), np.array([0, 9])).compute()


def test_kernels_pickle_for_use_in_tasks(client):
    shift = 2.5

    @rw.kernel
    def local(row):
        return row - row.max() + shift

    x = np.arange(12.0).reshape(3, 4)
    local(x)
    for kernel in (local, rw.softmax):
        np.testing.assert_array_equal(client.submit(kernel, x).result(), kernel(x))


def test_a_kernel_of_the_main_script_goes_by_value(client, monkeypatch):
    script = {"__name__": "__main__", "rw": rw}
    exec("@rw.kernel\ndef of_the_script(x):\n    return x - x.max()", script)
    monkeypatch.setattr("__main__.of_the_script", script["of_the_script"], raising=False)
    lazy = da.arange(4, chunks=2).map_blocks(script["of_the_script"], dtype=int)
    np.testing.assert_array_equal(lazy.compute(), [-1, 0, -1, 0])
