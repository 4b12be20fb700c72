"""The cache of compiled kernels, in a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import spectrove

CALL = """
from spectrove.numerics import elementary as e
print(e.log_each([1.0])[0], sum(e._log_in_place.stats.cache_hits.values()))
"""


def test_the_cache_needs_no_writable_package_and_follows_imported_files(tmp_path):
    package = tmp_path / "spectrove"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(spectrove.__file__).parent, package, ignore=ignored)
    numerics = package / "numerics"
    (numerics / "__pycache__").touch()  # Unlike a permission, this stops root from writing too.
    env = os.environ | {"PYTHONPATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    env |= {"HOME": str(tmp_path), "NUMBA_CACHE_DIR": ""}

    def run():
        return subprocess.check_output([sys.executable, "-c", CALL], env=env, text=True).split()

    assert run() == ["0.0", "0"]
    assert run() == ["0.0", "1"]
    with (numerics / "machine.py").open("a") as file:
        file.write("# changed\n")
    assert run() == ["0.0", "0"]
