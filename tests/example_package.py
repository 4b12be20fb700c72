"""The example family, installed with pip into a folder of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "raman"


@pytest.fixture(scope="session")
def with_example(tmp_path_factory):
    """The variables that make a new process find the package."""
    target = tmp_path_factory.mktemp("installed")
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--quiet"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", target, EXAMPLE]
    subprocess.run(install, check=True)
    folders = filter(None, [str(target), os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(folders)}
