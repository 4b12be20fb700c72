"""The cache of compiled kernels, in a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import spectrove

CALL = """
from numba.core import event
from spectrove.numerics.elementary import exp_each, log_each
with event.install_recorder("numba:compile") as compiled:
    print(log_each([1.0])[0], exp_each([0.0])[0], bool(compiled.buffer))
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

    assert run() == ["0.0", "1.0", "True"]
    assert run() == ["0.0", "1.0", "False"]
    with (numerics / "machine.py").open("a") as file:
        file.write("# changed\n")
    assert run() == ["0.0", "1.0", "True"]


def test_editing_the_core_recompiles_nothing_and_editing_the_family_does(tmp_path):
    package = tmp_path / "spectrove"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(spectrove.__file__).parent, package, ignore=ignored)
    (package / "raman").mkdir()
    (package / "raman" / "constants.py").write_text("GAIN = 2\n")
    (package / "raman" / "kernels.py").write_text(
        "from spectrove.errors import InputError\n"
        "from spectrove.numerics.compiling import kernel\n"
        "from spectrove.raman.constants import GAIN\n"
        "@kernel\ndef gained(x): return GAIN * x\n"
    )
    call = "from spectrove.raman.kernels import *; print(gained(1), len(gained.stats.cache_hits))"

    def run(**env):
        env = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": ""} | env
        return subprocess.check_output([sys.executable, "-c", call], env=env, text=True).split()

    assert run() == ["2", "0"]
    assert run(NUMBA_CPU_NAME="generic") == ["2", "0"]
    assert len(list(package.glob("raman/__pycache__/*.nbi"))) == 2
    with (package / "errors.py").open("a") as file:
        file.write("# changed\n")
    assert run() == ["2", "1"]
    (package / "raman" / "constants.py").write_text("GAIN = 30\n")
    assert run() == ["30", "0"]


def test_a_folder_that_moves_with_its_cache_is_compiled_again(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "kernels.py").write_text(
        "from spectrove.numerics.compiling import kernel\n@kernel\ndef twice(x): return 2 * x\n"
    )

    def run(folder):
        call = f"from {folder}.kernels import twice; print(twice(1), len(twice.stats.cache_hits))"
        env = os.environ | {"NUMBA_CACHE_DIR": ""}
        return subprocess.check_output([sys.executable, "-c", call], env=env, cwd=tmp_path).split()

    assert [run("old"), run("old")] == [[b"2", b"0"], [b"2", b"1"]]
    (tmp_path / "old").rename(tmp_path / "new")
    assert run("new") == [b"2", b"0"]
