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
