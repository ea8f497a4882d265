"""A name or a string, in a body, an argument or a path, is never taken for code or for part of a command."""

import os
import shutil
import tempfile
from collections import namedtuple

import numpy as np
import pytest
from support.bits import assert_same_bits
from support.compilers import Compiler
from support.engine import forget, is_fused

import rowwise as rw
from rowwise.cpu.runtime import jit, toolchain
from rowwise.resources import headers

pytestmark = pytest.mark.filterwarnings("error")

X = np.arange(400, dtype=np.float32).reshape(8, 50)
TEXTS = ["*/ }\n#error", '"); //\\', "{t} {0} %s", "名前\0\udcff"]
# Words that generated code uses itself.
IDENTIFIERS = ["tile", "int", "v0", "RW_LANES", "naïve"]


def kernel_with(text, identifier):
    """The text and the identifier stand wherever a user can put one."""
    state = namedtuple(identifier, [identifier])
    methods = {
        "identity": lambda self, dtype: state(0),
        "lift": lambda self, x, index: state(x * x),
        "join": lambda self, a, b: state(a[0] + b[0]),
    }
    op = type(identifier, (rw.ReduceOp,), methods)()
    op.label = text
    source = (
        f"def body(row, label, {identifier}, **more): return {{label: row.reduce(op)[0] + {identifier} * more[label]}}"
    )
    scope = {"op": op}
    exec(compile(source, text.replace("\0", ""), "exec"), scope)
    scope["body"].__name__ = scope["body"].__qualname__ = scope["body"].__doc__ = text
    return rw.kernel(scope["body"]), (X, text, 2.0), {text: 3.0}


@pytest.mark.parametrize("target", ["cpu", "gpu"])
@pytest.mark.parametrize(("text", "identifier"), list(zip([*TEXTS, ""], IDENTIFIERS, strict=True)), ids=ascii)
def test_names_do_not_reach_generated_code(text, identifier, target):
    kernel, args, more = kernel_with(text, identifier)
    plain, plain_args, plain_more = kernel_with("text", "name")
    assert (
        kernel.explain(*args, **more, target=target).source
        == plain.explain(*plain_args, **plain_more, target=target).source
    )
    assert_same_bits(kernel(*args, **more)[text], (X * X).sum(1) + 6)


@pytest.mark.parametrize(
    "name", ["a b", "$(touch made);'\"`touch made`", "-o made", "@made", "名前\n\udcff"], ids=ascii
)
def test_any_folder_serves(name, tmp_path, monkeypatch):
    """As the home of the compiler, the headers, the cache and temporary files."""
    folder = tmp_path / name
    shutil.copytree(headers("simd"), folder)
    compiler = Compiler(folder)
    monkeypatch.chdir(tmp_path)
    for variable, value in {"CC": compiler.command, "ROWWISE_CACHE_DIR": name, "TMPDIR": name}.items():
        monkeypatch.setenv(variable, value)
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(toolchain, "headers", lambda target: folder)
    for _ in range(2):
        kernel = forget(rw.kernel(lambda x: x * x - 1))
        kernel.compile(X)
        assert is_fused(kernel, X)
        assert_same_bits(kernel(X), X * X - 1)
    assert compiler.runs == 1
    assert os.listdir(tmp_path) == [name]


def test_cc_is_not_run_by_a_shell(tmp_path, monkeypatch, compiler):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CC", f"{compiler.command} ; touch made ;")
    monkeypatch.setattr(jit, "_failed", set())
    with pytest.warns(RuntimeWarning, match="runs unfused"):
        forget(rw.kernel(lambda x: x * x - 1)).compile(X)
    assert not (tmp_path / "made").exists()
