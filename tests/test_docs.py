"""The manual's examples run, and its links lead somewhere."""

import linecache
import re
from pathlib import Path

import pytest
from support.tiers import planned_for

import rowwise as rw

ROOT = Path(__file__).parents[1]
PAGES = {str(path.relative_to(ROOT)): path.read_text("utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
# What cannot run everywhere is fenced as ```py.
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", sorted(page for page, text in PAGES.items() if EXAMPLE.search(text)))
def test_the_examples_run_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    with planned_for(rw.get_num_threads()):
        for example in EXAMPLE.finditer(PAGES[page]):
            line = PAGES[page].count("\n", 0, example.start(1))
            source, name = "\n" * line + example[1], f"<{page}, from line {line + 1}>"
            linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name  # As a notebook does.
            exec(compile(source, name, "exec"), namespace)


def prose(text):
    return re.sub(r"^```.*?^```", "", text, flags=re.MULTILINE | re.DOTALL)


def anchors(text):
    headings = re.findall(r"^#+ (.*)", prose(text), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", re.sub(r"`[^`\n]*`", "", prose(PAGES[page]))):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target.read_text("utf-8")), f"{file}#{anchor}"
