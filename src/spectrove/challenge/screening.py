"""The first reading of a stranger's files, in a process of its own that reads no truth.

A file that crashes or stalls a reading library then costs its own entry, and no other.
"""

import faulthandler
import pickle
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from spectrove.errors import InputError, SpectroveError, StorageError
from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.scorer import check_predictions
from spectrove.store.root import Root

SECONDS = 300
BYTES_A_SECOND = 1 << 20
"""The time limit grows with the size that the contract allows."""

_REFUSED, _UNDECIDED = 65, 75
_STOPPED = {-each for each in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGKILL", 9))}


def screen(contract: BenchmarkContract, files: Mapping[str, Path], public: Root, size: int) -> None:
    """Raise `InputError` if the files can't be scored, and `StorageError` if we couldn't tell."""
    seconds = SECONDS + size / BYTES_A_SECOND
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((contract, files, public, seconds)),
        capture_output=True,
    )
    message = child.stdout.decode(errors="replace")
    if child.returncode == _UNDECIDED or child.returncode in _STOPPED:
        raise StorageError(message or "Its reading was stopped from outside.")
    if child.returncode and not message.startswith("\n"):
        raise StorageError(f"The reader did not start: {child.stderr.decode()[-300:]}")
    if child.returncode:
        raise InputError(
            message.strip()
            or f"Reading it failed, or took over {seconds:.0f} s. Write it again, or in another "
            "format."
        )


def _main() -> int:
    contract, files, public, seconds = pickle.load(sys.stdin.buffer)
    print(flush=True)  # From here on, a crash is the file's doing.
    # Unlike a timer of the parent's, this holds if the parent is killed.
    faulthandler.dump_traceback_later(seconds, exit=True)
    try:
        for split, path in files.items():
            check_predictions(contract, path, split, public)
    except SpectroveError as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace"))
        is_its_own = isinstance(error, InputError) or str(path) in str(error)
        return _REFUSED if is_its_own else _UNDECIDED
    return 0


if __name__ == "__main__":
    sys.exit(_main())
