"""Runs the manual: each page's `python` and `console` blocks, in order, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TOP = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    p for p in [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))] if BLOCK.search(p.read_text())
]


def script(page):
    """One program for a page, so that its Python blocks share their names."""
    for kind, text in BLOCK.findall(page.read_text()):
        if kind == "python":
            yield text
            continue
        for line in re.findall(r"^\$ ((?:.*\\\n)*.*)", text, re.MULTILINE):
            yield f"__import__('subprocess').run(['bash', '-c', {line!r}], check=True)"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, request):
    installed = request.getfixturevalue("with_example") if page.name == "extending.md" else {}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(script(page))],
        cwd=tmp_path,
        env=os.environ | {"PATH": path} | installed,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]


def test_the_site_builds(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=TOP, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
