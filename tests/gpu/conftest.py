"""These tests run on the GPU if there is one, and otherwise on the host shim, behind a test double of the driver."""

import pytest
from support.gpu import arrays, placements
from support.gpu.double import Double, has_driver


@pytest.fixture(scope="session")
def cuda_core():
    return pytest.importorskip("cuda.core", reason="needs the gpu extra")


@pytest.fixture(scope="session")
def stand_in(cuda_core, tmp_path_factory):
    """The test double, or None on a real GPU."""
    double = None if has_driver() else Double(tmp_path_factory.mktemp("double"))
    yield double
    if double:
        double.shim.close()


@pytest.fixture
def gpu(stand_in):
    """Makes `target="gpu"` work, and fails a test that breaks one of the double's rules."""
    from rowwise.gpu.device import current_device

    yield current_device()
    assert not stand_in or stand_in.take_broken_rules() == []


@pytest.fixture
def double(stand_in, gpu):
    """For a test that looks into the driver."""
    if stand_in is None:
        pytest.skip("needs the test double, which a real driver shuts out")
    stand_in.take_events()
    return stand_in


@pytest.fixture
def library(request, gpu, stand_in):
    try:
        chosen = arrays.library(getattr(request, "param", "torch"), real=stand_in is None)
    except ImportError as error:
        pytest.skip(str(error))
    with chosen.installed():
        yield chosen


@pytest.fixture(params=placements.ALL, ids=str)
def placement(request, gpu):
    """Runs the test once on each tier, with the row in each place that the tier can keep it."""
    with request.param.forced():
        yield request.param


@pytest.fixture
def team(request, gpu):
    """See `placements.each_team`."""
    with request.param.forced():
        yield request.param
