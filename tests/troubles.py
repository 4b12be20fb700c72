"""Sources that stall or die, and calls in processes that a test can kill."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from samples import Ramps
from servers import running, wait_until

_CALL = "import pickle, sys; f, args, named = pickle.load(sys.stdin.buffer); f(*args, **named)"


@dataclass(frozen=True)
class Dying(Ramps):
    """Kills the process that first computes the rows around 100."""

    once: Path | None = None

    def rows(self, dim, start, stop):
        if start <= 100 < stop and not self.once.exists():
            self.once.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().rows(dim, start, stop)


@dataclass(frozen=True)
class Stalling(Ramps):
    """Logs the rows that it is asked for, and at one of them waits for a file."""

    stall_at: int | None = None
    log: Path | None = None
    until: Path | None = None

    def rows(self, dim, start, stop):
        with self.log.open("a") as log:
            print(start, file=log)
        if start == self.stall_at:
            wait_until(lambda: self.until and self.until.exists())
        return super().rows(dim, start, stop)

    def computed(self):
        return list(map(int, self.log.read_text().split())) if self.log.exists() else []

    def has_stalled(self):
        return self.stall_at in self.computed()


@contextmanager
def in_new_process(function, *arguments, **named):
    folders = filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders)}
    with running([sys.executable, "-c", _CALL], stdin=subprocess.PIPE, env=environment) as process:
        with process.stdin:
            pickle.dump((function, arguments, named), process.stdin)
        yield process
