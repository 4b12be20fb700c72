"""Reading a stranger's files in a child process, under limits of memory and processor time.

A file that crashes, stalls or swells a reading library then costs its own entry, and no other.
This is also the guard against files that expand hugely when they are decompressed.
The limits are on what the child is seen to use, so they can't be confused with the machine's own:
a failed allocation, a full disk or a kill from outside is never blamed on the file.
"""

import faulthandler
import mmap
import os
import pickle
import re
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from subprocess import PIPE, Popen
from typing import NamedTuple, Self, TypeVar, cast

import psutil

from spectrove import plugins
from spectrove.building import pickling
from spectrove.errors import InputError, PluginError, SpectroveError, StorageError
from spectrove.io.files import MACHINE_ERRNOS

T = TypeVar("T")

SECONDS = 300
BYTES_A_SECOND = 1 << 20
MEMORY_BYTES = 512_000_000
MEMORY_A_BYTE = 4
"""Both limits grow with the size of file that the contract allows."""

_WATCH_SECONDS = 0.01
_WAITING_FACTOR = 4
_PLUGIN_GROUPS = ("metrics", "readers")
_STARTED = b"\n"
_CRASHES = {-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGFPE, -signal.SIGILL}
# How C libraries and threads report the machine's trouble, with no error number.
_MACHINE_MESSAGES = re.compile(
    r"bad_alloc|alloc\w* (memory|.*fail)|out of memory|MemoryError|new thread|launch worker thread"
    r"|temporarily unavailable|No space left",
    re.IGNORECASE,
)


class LimitError(InputError):
    """The child went over a limit, or a library crashed in it."""


class Limits(NamedTuple):
    memory: int
    """Resident bytes."""
    seconds: float
    """Processor time, which a busy machine or a slow network does not use up."""

    @classmethod
    def for_size(cls, size: int) -> Self:
        """The limits for reading files of up to `size` bytes."""
        return cls(MEMORY_BYTES + MEMORY_A_BYTE * size, SECONDS + size / BYTES_A_SECOND)

    @property
    def over_memory(self) -> str:
        return f"needs over {self.memory / 1e6:,.0f} MB of memory"


def in_child(work: Callable[[], T], limits: Limits) -> T:
    """The result of `work`, or its error. The machine's trouble is always a `StorageError`."""
    # The child must find the same plug-ins, a notebook's classes among them.
    added = [(group, plugin) for group in _PLUGIN_GROUPS for plugin in plugins.added(group)]
    request = pickle.dumps(sys.path) + pickling.dumps((added, work, limits))
    command = [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"]
    with (
        Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE) as child,
        ThreadPoolExecutor(1) as pool,
    ):
        try:
            exchange = pool.submit(child.communicate, request)
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(child.pid)
                while wait([exchange], _WATCH_SECONDS).not_done:
                    if process.memory_info().rss > limits.memory:
                        raise _over_limit(limits.over_memory)
                    if sum(process.cpu_times()[:2]) > limits.seconds:
                        raise _over_limit(f"took over {limits.seconds:.0f} s")
            reply, printed = exchange.result()
        finally:
            child.kill()
    if child.returncode == 0:
        result, error = pickle.loads(reply.removeprefix(_STARTED))
        if error:
            raise error
        return cast(T, result)
    error_output = printed.decode(errors="replace")
    if reply and child.returncode in _CRASHES and not _MACHINE_MESSAGES.search(error_output):
        raise _over_limit("crashed the library")
    raise StorageError(
        f"The process that reads it ended with status {child.returncode}, through no known fault "
        f"of the file. Check this machine's memory and disk. {error_output[-300:]}".strip()
    )


def _over_limit(what: str) -> LimitError:
    return LimitError(f"Reading it {what}. Write it again, or in another format.")


def _serve() -> None:
    sys.path += [folder for folder in pickle.load(sys.stdin.buffer) if folder not in sys.path]
    added, work, limits = pickle.load(sys.stdin.buffer)
    for group, plugin in added:
        plugins.add(group, plugin)
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Libraries print.
    replies.write(_STARTED)  # From here on, a crash may be the file's doing.
    replies.flush()
    # This ends a child that waits for ever, or whose parent was killed.
    faulthandler.dump_traceback_later(max(_WAITING_FACTOR * limits.seconds, 60), exit=True)
    outcome: tuple[object, SpectroveError | None]
    try:
        outcome = work(), None
    except Exception as error:
        outcome = None, _blamed(error, limits)
    with replies:
        pickle.dump(outcome, replies)
    os._exit(0)  # No library gets the chance to crash or hang as it shuts down.


def _blamed(error: Exception, limits: Limits) -> SpectroveError:
    """Readers turn nearly any failure into "damaged", so its causes tell whose fault it is."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, PluginError):
            return StorageError(str(cause))
        if isinstance(cause, MemoryError) and _can_allocate(limits.memory):
            return _over_limit(limits.over_memory)
        if (
            isinstance(cause, MemoryError | ImportError)
            or (isinstance(cause, OSError) and cause.errno in MACHINE_ERRNOS)
            or (not isinstance(cause, SpectroveError) and _MACHINE_MESSAGES.search(str(cause)))
        ):
            return StorageError(f"This machine could not read it ({cause!r:.200}). Try again.")
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, SpectroveError):
        return error
    if isinstance(error, OSError) and error.errno:
        return StorageError(str(error))
    return _over_limit(f"failed ({type(error).__name__})")


def _can_allocate(size: int) -> bool:
    """Whether the machine grants a whole limit, so that a request which failed was for more."""
    try:
        mmap.mmap(-1, size).close()
    except (OSError, MemoryError):
        return False
    return True
