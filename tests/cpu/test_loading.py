"""Loading the engine: the ISA that it picks, and what it says when it is missing or stale."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support.processes import isolated

import rowwise as rw
from rowwise.cpu import sources

ROOT = Path(__file__).parents[2]
LANES = {"baseline": 4, "avx2": 8, "avx512": 16}


def _report_lanes():
    assert rw.sum(np.arange(100.0)) == 4950
    print(rw.pick_simd_width(np.float32))


def test_any_supported_isa_can_be_chosen_and_the_newest_is_the_default():
    from rowwise.cpu import engine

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
    sys.modules["rowwise.cpu.engine.isas"] = None
    with pytest.raises(ImportError, match=r"engine cannot be loaded.*pip install \."):
        rw.sum(np.ones(3))


def test_a_missing_engine_says_how_to_build_it():
    isolated(_call_with_no_engine)


def _call_from_a_checkout(is_stale):
    assert Path(rw.__file__).parents[1] == Path.cwd()
    if is_stale:
        with pytest.raises(ImportError, match=r"other code than this checkout has in \S+optable.py\..*pip install \."):
            rw.sum(np.ones(3))
    else:
        assert rw.sum(np.ones(3)) == 3


@pytest.mark.parametrize("is_stale", [False, True])
def test_a_checkout_uses_the_installed_engine_unless_it_is_stale(is_stale, tmp_path, monkeypatch):
    for folder in "rowwise", "src":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    edits = {
        "rowwise/ir/optable.py": "OPS['add'] = OPS['subtract']\n" if is_stale else "# A comment.\n",
        "rowwise/cpu/planning/tables.py": "# A comment.\n",
        "src/cpu/engine/tables.pxd": "# A comment.\n",
        "src/cpu/simd/step.h": "/* A comment. */\n",
    }
    for name, line in edits.items():
        with (tmp_path / name).open("a") as edited:
            edited.write(line)
    monkeypatch.chdir(tmp_path)
    isolated(_call_from_a_checkout, is_stale)


def test_the_build_records_the_step_generator_the_plan_format_and_the_headers():
    from rowwise.cpu import engine
    from rowwise.cpu.codegen.source import source_file

    recorded = json.loads(Path(engine.isas.__file__).with_name("sources.json").read_text())
    generator = source_file.__module__.replace(".", "/") + ".py"
    assert {generator, "rowwise/ir/optable.py", "src/cpu/engine/tables.pxd", "src/cpu/simd/step.h"} <= set(recorded)
    assert not [name for name in recorded if name.startswith(("rowwise/lang", "rowwise/ops"))]


PYTHON = 'def f(x):\n    """Says."""\n    if x:  # Why.\n        x = g(\n"""a""")\n    return x, "#1"\n'
CYTHON = "cdef struct A:\n    int a  # First.\n    int b\ncdef f(x):\n    return <ndarray?>x\n"
C = '/* Says. */\n#define A 1 // Why.\nconst char *a = "/* 1 */";\n'


@pytest.mark.parametrize(
    ("name", "text", "old", "new", "matters"),
    [
        ("a.py", PYTHON, "Says.", "Says\n    more.", False),
        ("a.py", PYTHON, '    """Says."""\n', "\n", False),
        ("a.py", PYTHON, "  # Why.", "\n        # Because.", False),
        ("a.py", PYTHON, "g(\n", "g(", False),
        ("a.py", PYTHON, '"""a"""', '"""b"""', True),
        ("a.py", PYTHON, "#1", "#2", True),
        ("a.py", PYTHON, "    return", "        return", True),
        ("a.pxd", CYTHON, "First", "The first", False),
        ("a.pxd", CYTHON, "int b", "long b", True),
        ("a.h", C, "Says.", "Says\n * that it's more.", False),
        ("a.h", C, " // Why.", "", False),
        ("a.h", C, "A 1", "A 2", True),
        ("a.h", C, "/* 1 */", "/* 2 */", True),
    ],
    ids=lambda value: str(value)[:12],
)
def test_only_an_edit_to_code_counts_as_a_change(name, text, old, new, matters, tmp_path):
    path = tmp_path / name
    path.write_text(text)
    recorded = sources.record(tmp_path, [path])
    assert old in text
    path.write_text(text.replace(old, new))
    assert list(sources.changed(tmp_path, recorded)) == [name] * matters
    path.unlink()
    assert list(sources.changed(tmp_path, recorded)) == [name]
