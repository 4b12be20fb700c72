"""An entry answers for what it makes the reader use, and never for the organiser's machine."""

import errno
import os
import signal
import struct
from functools import partial

import numpy as np
import pytest
from challenges import host, unscreened, workshop  # noqa: F401

from spectrove.challenge import screening
from spectrove.challenge.screening import LimitError, Limits, in_child
from spectrove.errors import InputError, StorageError

# ruff: noqa: F811
LIMITS = Limits(memory=300_000_000, seconds=60)


@pytest.mark.parametrize(
    ("work", "error"),
    [
        (partial(np.ones, 500_000_000, np.uint8), LimitError),
        (partial(np.empty, 1 << 60, np.uint8), LimitError),
        (partial(bytearray, 1 << 60), LimitError),
        (os.abort, LimitError),
        (partial(signal.raise_signal, signal.SIGKILL), StorageError),
    ],
)
def test_whose_fault_the_end_of_a_child_is(work, error):
    with pytest.raises(error):
        in_child(work, LIMITS)


@pytest.mark.parametrize(
    "trouble",
    [
        MemoryError(),
        MemoryError("malloc of size 4096 failed"),
        OSError(errno.ENOSPC, "No room"),
        OSError(errno.EMFILE, "Too many open files"),
        OSError("Can't synchronously read data (memory allocation failed for chunk)"),
        RuntimeError("can't start new thread"),
        ImportError("failed to map segment from shared object"),
    ],
)
def test_the_machines_trouble_is_found_behind_a_readers_refusal(trouble, monkeypatch):
    monkeypatch.setattr(screening, "_can_allocate", lambda _: False)
    refusal = InputError("It is truncated or damaged.")
    assert screening._blamed(refusal, LIMITS) is refusal
    refusal.__cause__ = trouble
    assert isinstance(screening._blamed(refusal, LIMITS), StorageError)


def test_a_memory_error_leaves_the_entry_waiting_at_no_cost(host, monkeypatch):
    host.create()
    receipt = host.submit("owls", host.table(1)).json["receipt"]
    (host.folder / "sitecustomize.py").write_text(
        "import spectrove.scoring.record_matching as module\n"
        "import psutil, resource\n"
        "def short_of_memory(*_, **__):\n"
        "    room = psutil.Process().memory_info().vms + 50_000_000\n"
        "    resource.setrlimit(resource.RLIMIT_AS, (room, room))\n"
        "    bytearray(400_000_000)\n"
        "module.RecordMatcher.match = short_of_memory\n"
    )
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(host.folder), prepend=os.pathsep)
        done = host.run("evaluate")
    assert (done.status, done.json["entries"]) == (1, [])
    assert "MemoryError" in done.json["undecided"][receipt]
    (team,) = host.ok("status")["teams"]
    assert (team["tries_left"], team["entries"][0]["status"]) == ({"cup-small": 1}, "waiting")


def test_entries_are_read_in_children_alone_and_a_forged_footer_is_refused(host, monkeypatch):
    host.create()
    # A version, a schema, a row count, then a row group that claims a million columns.
    footer = b"\x15\x02\x19\x1c\x48\x00\x00\x16\x00\x19\x4c\x19\xfc\xc0\x84\x3d"
    footer += b"\x26\x00\x00" * 1000
    forged = b"PAR1" + footer + struct.pack("<I", len(footer)) + b"PAR1"
    hostile = host.send("owls", {"test.parquet": forged})
    honest = host.submit("owls", host.table(1)).json["receipt"]
    monkeypatch.setattr("spectrove.scoring.matching.open_predictions", lambda *_: 1 / 0)
    verdicts = host.evaluate()
    assert [verdicts[receipt]["status"] for receipt in (hostile, honest)] == ["refused", "scored"]
    host.ok("close", "--early")

    monkeypatch.setattr(screening, "MEMORY_BYTES", 20_000_000)
    monkeypatch.setattr(screening, "MEMORY_A_BYTE", 0)
    assert "needs over 20 MB of memory" in host.visit("verify").json["faults"][0]


def test_an_entry_over_the_memory_limit_is_refused(host, monkeypatch):
    host.create()
    receipt = host.submit("owls", host.table(1)).json["receipt"]
    monkeypatch.setattr(screening, "MEMORY_BYTES", 0)
    assert "MB of memory" in host.evaluate()[receipt]["reason"]
    assert host.ok("status")["teams"][0]["tries_left"] == {"cup-small": 1}
