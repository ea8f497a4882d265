"""The stages of a chunked row are programs like any other, so `target="gpu"` runs them too."""

import pytest
from support.cases import CASES

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")


@pytest.mark.parametrize("case", [case for case in CASES if case.name in ("argmax", "cross_entropy")], ids=str)
def test_a_chunked_row(gpu, case):
    def run(kernel, primary, *others, **options):
        return kernel(da.from_array(primary, (6, 20)), *others, **options).compute(scheduler="synchronous")

    case.check((6, 40), 1, run=run, target="gpu")
