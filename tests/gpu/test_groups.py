"""`offsets=` and `by=` on the GPU, against a loop over the groups."""

import numpy as np
import pytest
import scipy.sparse as sp
from support import groups
from support.groups import KERNELS, assert_as_looped, listed, members_of, offsets_of

import rowwise as rw

RNG = np.random.default_rng(0)
LABELS = RNG.permutation(np.r_[np.repeat([4.0, 1, 7, 2], [1, 5, 6, 70]), np.nan, np.nan])
MEMBERS = [np.flatnonzero(each == LABELS) for each in (1, 2, 4, 7)]


@pytest.mark.parametrize("body", [groups.moments, groups.steps, groups.ranks, groups.smoothed])
def test_runs_of_every_size_of_team(gpu, body):
    offsets = offsets_of([3, 0, 1, 4, 100, 90, 0, 3000, 2])
    x = RNG.normal(size=offsets[-1])
    assert_as_looped(body, KERNELS[body](x, offsets=offsets, target="gpu"), x, members_of(offsets))


@pytest.mark.parametrize(("length", "tier"), [(8, "thread"), (200, "warp"), (8000, "block"), (4_000_000, "split")])
def test_a_long_group_is_never_one_threads(length, tier):
    x = np.broadcast_to(np.float32(1), length + 2)
    assert rw.softmax.explain(x, offsets=[0, 1, 2, length + 2], target="gpu").tier == tier


@pytest.mark.parametrize("library", ["torch", "cupy", "interface", "dlpack"], indirect=True)
@pytest.mark.parametrize("body", [groups.moments, groups.table])
def test_labels_and_arrays_on_the_device(library, body):
    x = RNG.normal(size=(2, len(LABELS), 3))
    results = KERNELS[body](library.put(x), axis=1, by=library.put(LABELS))
    assert_as_looped(body, tuple(map(library.get, listed(results))), x, MEMBERS, 1)


@rw.kernel
def with_roles(x, column: rw.PerColumn, group: rw.PerRow, table: rw.Whole, scale):
    return x * column * group + table.sum() * scale


def test_roles(library):
    arrays = [RNG.normal(size=shape) for shape in ((len(LABELS), 2), len(LABELS), 4, (2, 3))]
    expected = with_roles(*arrays, 0.5, axis=0, by=LABELS)
    np.testing.assert_allclose(with_roles(*arrays, 0.5, axis=0, by=LABELS, target="gpu"), expected)
    np.testing.assert_allclose(library.get(with_roles(*map(library.put, arrays), 0.5, axis=0, by=LABELS)), expected)


def test_a_sparse_matrix(gpu):
    matrix = sp.random_array((7, 50), density=0.1, format="csr", rng=0)
    np.testing.assert_allclose(rw.var(matrix, axis=1, target="gpu"), matrix.toarray().var(1))
    with pytest.raises(rw.TraceError, match="fill"):
        rw.launch(np.exp, matrix, target="gpu")


def test_a_capture_is_refused(double, library):
    x = library.put(np.ones(4))
    with library.capturing(double), pytest.raises(RuntimeError, match="CUDA graph"):
        rw.sum(x, offsets=[0, 4])


def test_the_kernel_compiles(cuda_core):
    from rowwise.gpu import nvrtc

    source = KERNELS[groups.extremes].explain(np.ones(len(LABELS)), by=LABELS, target="gpu").source
    assert nvrtc.cubin(source, "sm_90")
