"""The manual's examples. Each block is a program, and those of one page share a directory."""

import os
import re
import sys
from pathlib import Path

import pytest
from rig import ROOT, run


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/remote.md", "docs/sql.md"])
def test_examples_run(page, tmp_path):
    kinds = "python|console" if page == "docs/python.md" else "python"
    blocks = re.findall(rf"^```({kinds})\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert blocks
    programs = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    options = {"cwd": tmp_path, "env": {**os.environ, "PATH": programs, "PERDURE_CACHE": "cache"}}
    for kind, code in blocks:
        if kind == "python":
            named = re.match(r"# (\w+\.py)\n", code)
            script = tmp_path / (named[1] if named else "example.py")
            script.write_text(code)
            run(sys.executable, script, **options)
            continue
        for line, expected in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", code, re.M):
            assert run("sh", "-c", line, **options) == expected


def test_the_tutorial_prints_what_it_says(tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text()
    code, expected = re.search(r"```python\n(.*?)```.*?```text\n(.*?)```", page, re.S).groups()
    assert "".join(run(sys.executable, "-c", code, cwd=tmp_path) for _ in range(2)) == expected


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_files_headings_and_tests():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    broken, linked = [], set()
    for page in pages:
        prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
        for label, name, anchor in re.findall(r"\[([^\]]*)\]\((?!http)([^)#]*)#?(.*?)\)", prose):
            target = (page.parent / name).resolve() if name else page
            function = re.search(r"\.(?:rs|py)::(\w+)", label)
            linked.add(target)
            if (
                not target.exists()
                or (anchor and anchor not in anchors(target))
                or (function and not re.search(rf"(fn|def) {function[1]}\b", target.read_text()))
            ):
                broken.append((page.name, label, name, anchor))
    assert broken == []
    assert set(pages) - linked == {ROOT / "README.md"}
