"""Decoding each compressed chunk once, however a reader cuts the records."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from spectrove.scoring.predictions.interface import RECORD, Block

Read = Callable[[Mapping[str, slice]], Block]


@dataclass
class _Run:
    unread: int
    values: Block | None = None
    decoding: threading.Lock = field(default_factory=threading.Lock)


def in_whole_runs(read: Read, run_rows: int, records: int) -> Read:
    """`read`, asked only for whole runs. Each is kept until all of its rows have been handed on."""
    runs: dict[int, _Run] = {}

    def piece(first: int, start: int, stop: int) -> Block:
        last = min(first + run_rows, records)
        run = runs.setdefault(first, _Run(last - first))
        rows = slice(max(start, first) - first, min(stop, last) - first)
        with run.decoding:
            values = run.values = run.values or read({RECORD: slice(first, last)})
            run.unread -= rows.stop - rows.start
            if run.unread <= 0:
                runs.pop(first, None)
        return {name: each[rows] for name, each in values.items()}

    def read_any(part: Mapping[str, slice]) -> Block:
        start, stop, _ = part.get(RECORD, slice(None)).indices(records)
        if set(part) != {RECORD} or start >= stop:
            return read(part)
        # Last first: the thread with the rows before these is decoding the first run.
        firsts = reversed(range(start - start % run_rows, stop, run_rows))
        pieces = [piece(first, start, stop) for first in firsts][::-1]
        if len(pieces) == 1:
            return pieces[0]
        return {name: np.concatenate([each[name] for each in pieces]) for name in pieces[0]}

    return read_any
