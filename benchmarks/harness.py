"""Timing whole processes side by side, and printing the ratios."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tabulate import tabulate

WORK = Path(os.environ.get("SPECTROVE_BENCHMARK_DIR", Path(__file__).parent / ".work"))
SPECTROVE = Path(sys.executable).with_name("spectrove")
Command = Sequence[str | int | Path]

# Installed peers have their bytecode, and so should a checkout.
_WITH_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}
# A child inherits its parent's peak memory, so a small process starts the one that is measured.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[2:])
seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=open(sys.argv[1], "w"))
sys.exit(status)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    megabytes: float
    """Peak resident memory of the largest process."""
    output: str


def measure(
    command: Command,
    *,
    repeats: int = 1,
    before: Callable[[], object] | None = None,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> Run:
    """The run of median wall time. `before` prepares each run, untimed."""
    runs = []
    for _ in range(repeats):
        if before:
            before()
        with tempfile.NamedTemporaryFile("r") as figures:
            done = subprocess.run(
                [sys.executable, "-S", "-c", _LAUNCHER, figures.name, *map(str, command)],
                capture_output=True,
                text=True,
                cwd=cwd,
                env=os.environ | _WITH_BYTECODE | dict(env or {}),
            )
            if done.returncode:
                sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
            seconds, cpu_seconds, peak = map(float, figures.read().split())
        peak_bytes = peak if sys.platform == "darwin" else peak * 1024
        runs.append(Run(seconds, cpu_seconds, peak_bytes / 1e6, done.stdout))
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def timed(function: Callable[[], object], repeats: int = 3) -> float:
    """The median wall time of a call in this process."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2]


def peer_python(name: str, *requirements: str) -> Path:
    """The Python of an environment that holds just a peer, installed on first use."""
    folder = WORK / "peers" / name
    python = folder / "bin" / "python"
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        (folder / "installed").touch()
    return python


def spektran_python() -> Path:
    return peer_python("spektran", "spektran==0.5.0", "h5py")


def scratch(name: str) -> Path:
    """An empty folder."""
    folder = WORK / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def megabytes_on_disk(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


@dataclass(frozen=True)
class Row:
    """Our figure beside a peer's, where less is better."""

    job: str
    ours: float
    unit: str = "s"
    peer: str = ""
    theirs: float | None = None
    target: str = ""


def report(title: str, rows: Sequence[Row]) -> None:
    """Print a Markdown table."""

    def figure(value: float, unit: str) -> str:
        return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"

    cells = [
        (
            row.job,
            figure(row.ours, row.unit),
            "" if row.theirs is None else f"{row.peer} {figure(row.theirs, row.unit)}",
            "" if row.theirs is None else f"{row.theirs / row.ours:.1f}×",
            row.target,
        )
        for row in rows
    ]
    headers = ("job", "spectrove", "peer", "ratio", "target")
    print(f"\n### {title}\n\n{tabulate(cells, headers, 'github')}", flush=True)
