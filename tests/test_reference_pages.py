"""The pages that list names must list exactly what there is."""

import inspect
import re
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

import rowwise as rw
from rowwise import recent
from rowwise.compiler.buffers import MAX_RECOMPUTED
from rowwise.dispatch.kernels import Builtin
from rowwise.ir.dtypes import STORAGE_DTYPES
from rowwise.lang import Traced, tape, values
from rowwise.lang.arrays import memory
from rowwise.lang.flow import entrance, functions, loops  # noqa: F401
from rowwise.lang.library import frames  # noqa: F401
from rowwise.lang.stand_ins import STAND_INS
from rowwise.lang.ufuncs import SPECIAL, UFUNCS
from rowwise.outside import contents, purity, recorder, walk

DOCS = Path(__file__).parents[1] / "docs"


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def listed(heading):
    """The names in the last column of the table under a heading of functions.md."""
    section = page("functions.md").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = [line.split("|")[-2] for line in section.splitlines() if line.startswith("|")][2:]
    return set(re.findall(r"`([\w.]+)`", " ".join(rows)))


def test_the_functions_page_lists_the_overloads():
    assert listed("Ufuncs") == set(UFUNCS) - {"clip"}
    assert listed("Special functions") == {*SPECIAL, "sigmoid"}
    functions = {attrgetter(name)(np) for name in listed("Functions")}
    assert functions == {key for key in values.OVERLOADS if not isinstance(key, str)}
    assert listed("Methods") == {name for name in vars(Traced) if not name.startswith("_")}


def test_the_functions_page_lists_the_library():
    rows = re.findall(r"^\| `([\w.]+)` \| (.*) \|$", page("functions.md").split("## Larger functions")[1], re.MULTILINE)
    named = {(module, name) for module, names in rows for name in re.findall(r"\w+", names)}
    present = {(module, name) for name, modules in STAND_INS.items() for module in modules}
    assert named == {each for each in present if each[1] not in (*STORAGE_DTYPES, "len", "full_like")}


def test_the_pages_state_the_limits():
    assert f"nested {functions.MOST_DEPTH} deep" in page("language.md")
    assert f"{loops.MOST_UNROLLED_ROUNDS:,} unrolled rounds" in page("language.md")
    assert f"more than {memory.MOST_PIECES} rows" in page("arrays.md")
    assert f"{tape.MAX_OPERATIONS:,} operations" in page("bodies.md")
    assert f"{MAX_RECOMPUTED:,} operations" in page("bodies.md")
    assert f"{tape.MAX_CAPTURED_BYTES >> 20} MB" in page("bodies.md")
    for limit in (contents.SAMPLED_ELEMENTS, walk.MAX_STEPS, walk.MAX_PACKAGE_FUNCTIONS, recorder.MAX_ITEMS):
        assert f" {limit:,}" in page("capturing.md")
    assert f"over {contents.MAX_COMPARED_BYTES >> 20} MB" in page("capturing.md")
    assert f"up to {purity.MAX_RERUNS} times" in page("capturing.md")
    assert f"up to {recent.MAX_BYTES >> 20} MB" in page("limits.md")
    assert f"up to {values.MAX_UNPACKED} elements" in page("language.md")


def test_the_api_page_has_every_public_name_and_the_builtins_signatures():
    text = page("api.md")
    for name in rw.__all__:
        assert re.search(rf"`{name}[`(.]", text), name
        if isinstance(builtin := getattr(rw, name), Builtin):
            parameters = [
                each.replace(annotation=each.empty) for each in inspect.signature(builtin).parameters.values()
            ]
            assert f"`{name}{inspect.Signature(parameters)}`" in text


def test_completion_offers_only_public_names():
    def offered(owner):
        return {name for name in dir(owner) if not name.startswith("_")}

    assert offered(rw) == set(rw.__all__)
    assert offered(rw.testing) == {"check_monoid"}
    assert offered(rw.sum) == offered(rw.kernel(lambda x: x)) == {"body", "compile", "explain"}
    assert not offered(rw.launch)


def test_the_architecture_page_names_files_that_exist():
    paths = re.findall(r"`((?:rowwise|src|tests|docs)/[\w/.]*)`", page("architecture.md"))
    assert paths
    assert [path for path in paths if not (DOCS.parent / path).exists()] == []


@pytest.mark.parametrize(("language", "target"), [("c", "cpu"), ("cuda", "gpu")])
def test_the_architecture_page_quotes_the_generated_code(language, target):
    def fenced(name):
        return re.search(rf"^```{name}\n(.*?)^```", page("architecture.md"), re.MULTILINE | re.DOTALL)[1]

    example = {}
    exec(fenced("python"), example)
    source = example["shares"].explain(example["x"], target=target).source
    generated = (line.strip() for line in source.splitlines())
    quoted = [line.strip() for line in fenced(language).splitlines() if not line.startswith("//")]
    assert [line for line in quoted if line not in generated] == []  # Each search goes on from the last.
