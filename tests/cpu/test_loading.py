"""Loading the engine: the ISA that it picks, and what it says when it is missing or stale."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support.processes import isolated

import rowwise as rw

LANES = {"baseline": 4, "avx2": 8, "avx512": 16}


def _report_lanes():
    assert rw.sum(np.arange(100.0)) == 4950
    print(rw.pick_simd_width(np.float32))


def test_any_supported_isa_can_be_chosen_and_the_newest_is_the_default():
    from rowwise.cpu.engine import engine

    supported = engine.supported_isas()
    for isa in supported:
        assert int(isolated(_report_lanes, ROWWISE_ISA=isa)) == LANES[isa]
    assert int(isolated(_report_lanes, ROWWISE_ISA=None)) == max(map(LANES.get, supported))


def _call_with_an_unknown_isa():
    for _ in range(2):
        with pytest.raises(ValueError, match="ROWWISE_ISA is 'sse9', but this machine runs only"):
            rw.sum(np.ones(3))


def test_an_unknown_isa_is_refused():
    isolated(_call_with_an_unknown_isa, ROWWISE_ISA="sse9")


def _call_with_no_engine():
    sys.modules["rowwise.cpu._engine"] = None
    with pytest.raises(ImportError, match=r"engine cannot be loaded.*pip install \."):
        rw.sum(np.ones(3))


def test_a_missing_engine_says_how_to_build_it():
    isolated(_call_with_no_engine)


def _call_from_a_checkout(is_stale):
    assert not list(Path(rw.__file__).parent.glob("cpu/*.so"))
    if is_stale:
        with pytest.raises(ImportError, match=r"built from another op table.*pip install \."):
            rw.sum(np.ones(3))
    else:
        assert rw.sum(np.ones(3)) == 3


@pytest.mark.parametrize("is_stale", [False, True])
def test_a_checkout_uses_the_installed_engine_unless_it_is_stale(is_stale, tmp_path, monkeypatch):
    shutil.copytree(Path(rw.__file__).parent, tmp_path / "rowwise", ignore=shutil.ignore_patterns("*.so"))
    if is_stale:
        with (tmp_path / "rowwise/ir/optable.py").open("a") as table:
            table.write("# Edited.\n")
    monkeypatch.chdir(tmp_path)
    isolated(_call_from_a_checkout, is_stale)
