"""Epochs of batches for training, in one process or in a PyTorch `DataLoader`'s workers."""

import bisect
import ctypes
import itertools
import multiprocessing.context
import multiprocessing.sharedctypes
import os
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.datasets.array import Array
from spectrove.datasets.ordering import EpochOrder, Share, Window
from spectrove.datasets.schema import Columns
from spectrove.errors import InputError

_MOST_WORKERS = 512
_TORCH = "torch.utils.data"


def loader_worker() -> Any:
    """Which of a `DataLoader`'s workers this process is, if any, as PyTorch describes it."""
    return sys.modules[_TORCH].get_worker_info() if _TORCH in sys.modules else None


class _NextStarts:
    """The epoch and batch at which each worker will start next.

    A `DataLoader` copies its dataset into new workers for every epoch. Kept in ordinary memory,
    the count would start again each time, and every epoch would have the same order.
    """

    def __init__(self, epoch: int, start: int) -> None:
        self._cells = multiprocessing.sharedctypes.RawArray(ctypes.c_int64, 2 * _MOST_WORKERS)
        self._loops = multiprocessing.sharedctypes.RawArray(ctypes.c_int64, _MOST_WORKERS)
        self.set(epoch, start, range(_MOST_WORKERS))

    def __reduce_ex__(self, protocol: Any) -> Any:
        if multiprocessing.context.get_spawning_popen():
            return super().__reduce_ex__(protocol)
        return _NextStarts, self.get()

    def get(self, worker: int = 0) -> tuple[int, int]:
        return self._cells[2 * worker], self._cells[2 * worker + 1]

    def set(self, epoch: int, start: int, workers: range) -> None:
        self._cells[2 * workers.start : 2 * workers.stop] = [epoch, start] * len(workers)

    def begin(self, worker: Share, loop: int) -> tuple[int, int]:
        """The epoch and batch for a worker, which all with the same number `loop` agree on.

        A loop that is left early can end a slow worker before it has counted that epoch.
        """
        epoch, start = self.get(worker.index)
        if self._loops[worker.index] != loop:  # Else it may be cycling, at a pace of its own.
            begun = (self.get(n)[0] - (self._loops[n] == loop) for n in range(_MOST_WORKERS))
            epoch, start = max((epoch, start), (max(begun), 0))
        # The last one also counts for the further workers that a later loader may have.
        last = worker.index == worker.count - 1
        mine = range(worker.index, _MOST_WORKERS if last else worker.index + 1)
        # In this order, so that no other worker finds the next epoch under an earlier loop.
        self._loops[mine.start : mine.stop] = [loop] * len(mine)
        self.set(epoch + 1, 0, mine)
        return epoch, start


class Batches:
    """Batches of rows, each a dict of NumPy arrays by variable. Make it with `spectrove.batches`.

    Each `for` loop over it is one epoch: stored records in a new order, or new records without end.
    A PyTorch `DataLoader` takes it as it is.
    """

    def __init__(self, length: int, worker: Share | None, threads: int) -> None:
        self._length, self._worker, self._threads = length, worker, threads
        self._next_starts, self._process = _NextStarts(0, 0), os.getpid()
        self._position = (0, 0)
        self._expected = (0, 0)
        """The next start, unless a `DataLoader`'s workers have moved on."""
        self._stepping: Iterator[Columns] | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` reads this, so it becomes an `IterableDataset` without importing torch."""
        if iterable := getattr(sys.modules.get(_TORCH), "IterableDataset", None):
            iterable.register(Batches)
        return type(self)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_stepping": None}

    def __len__(self) -> int:
        """The batches in a whole epoch."""
        return len((self._worker or Share()).of(self._length))

    def set_epoch(self, epoch: int, start: int | None = None) -> None:
        """Make the next loop run this epoch, from its batch number `start` on."""
        if epoch < 0 or not 0 <= (start or 0) <= self._length:
            raise InputError(
                f"Epoch {epoch} has no batch {start or 0}. Count both from 0; an epoch has "
                f"{self._length:,} batches."
            )
        if start is None:  # A loop that sets each epoch must not undo a resumption.
            next_epoch, next_start = self._next_starts.get()
            start = next_start if next_epoch == epoch else 0
        self._move_to(epoch, start)
        self._position, self._stepping = (epoch, start), None

    def _move_to(self, epoch: int, start: int) -> None:
        if self._process != os.getpid():  # Only a `DataLoader`'s workers count for their parent.
            self._next_starts, self._process = _NextStarts(epoch, start), os.getpid()
        self._next_starts.set(epoch, start, range(_MOST_WORKERS))
        self._expected = (epoch, start)

    @property
    def position(self) -> dict[str, int]:
        """The `epoch` and `start` that resume after the last batch that was handed out."""
        if self._next_starts.get() != self._expected:
            raise InputError(
                "A DataLoader's workers read ahead, so the position is unknown here. Count the "
                "batches that you have taken from the loader, and pass that as start=."
            )
        return dict(zip(("epoch", "start"), self._position, strict=True))

    def __iter__(self) -> Iterator[Columns]:
        info = None if self._worker else loader_worker()
        if info is None:
            inherited = self._process != os.getpid()
            epoch, start = self._position = self._expected if inherited else self._next_starts.get()
            self._move_to(epoch + 1, 0)
            return self._epoch(self._worker or Share(), epoch, start)
        worker = Share(info.id, info.num_workers)
        epoch, start = self._next_starts.begin(worker, loop=info.seed - info.id)
        # A loader starts with its first worker, so that one takes the part whose turn it is.
        return self._epoch(Share((worker.index + start) % worker.count, worker.count), epoch, start)

    def __next__(self) -> Columns:
        self._stepping = self._stepping or iter(self)
        try:
            return next(self._stepping)
        except BaseException:
            self._stepping = None
            raise

    def _epoch(self, worker: Share, epoch: int, start: int) -> Iterator[Columns]:
        done, count = len(worker.of(start)), len(worker.of(self._length))
        while done < count:
            pool, process = ThreadPoolExecutor(self._threads, "spectrove-batches"), os.getpid()
            try:
                for batch in self._part(pool, worker, epoch, done):
                    done += 1
                    self._position = (epoch, min(done * worker.count, self._length))
                    if done == count:
                        self._position = (epoch + 1, 0)
                    yield batch
                    if os.getpid() != process:  # Forked in mid-epoch: read on with new threads.
                        break
            finally:
                if os.getpid() == process:  # A child has none of the threads.
                    pool.shutdown(wait=False, cancel_futures=True)

    def _part(
        self, pool: ThreadPoolExecutor, worker: Share, epoch: int, done: int
    ) -> Iterator[Columns]:
        """A worker's batches of an epoch, after the first `done`."""
        raise NotImplementedError


class StoredBatches(Batches):
    """Batches of a stored dataset, in which an epoch has every record once."""

    def __init__(
        self, arrays: Mapping[str, Array], order: EpochOrder, worker: Share | None, threads: int
    ) -> None:
        super().__init__(len(order), worker, threads)
        self._arrays, self._order = arrays, order

    def __repr__(self) -> str:
        shown = ", ".join(self._arrays)
        return f"<{len(self):,} batches of {self._order.batch_size:,} rows of {shown}>"

    def _part(
        self, pool: ThreadPoolExecutor, worker: Share, epoch: int, done: int
    ) -> Iterator[Columns]:
        if self._order.seed is None and worker.count > 1:
            return self._interleaved(pool, worker, done)
        return self._from_windows(pool, worker, epoch, done)

    def _interleaved(self, pool: ThreadPoolExecutor, worker: Share, done: int) -> Iterator[Columns]:
        """Every `worker.count`-th batch, read from just the chunks that hold it, a buffer ahead.

        A loader takes one batch from each worker in turn, and so gets them in the stored order.
        """
        edges = self._order.edges(Share()).tolist()
        spans = list(itertools.pairwise(edges))[worker.index :: worker.count][done:]
        ready: Iterator[Columns] = iter(())
        for _, group in itertools.groupby(spans, lambda span: span[0] // self._order.buffer_rows):
            rows = [np.arange(*span) for span in group]
            wanted = np.concatenate(rows)
            reads = {name: pool.submit(array.take, wanted) for name, array in self._arrays.items()}
            yield from ready
            ready = _in_batches(reads, list(map(len, rows)))
        yield from ready

    def _from_windows(
        self, pool: ThreadPoolExecutor, worker: Share, epoch: int, done: int
    ) -> Iterator[Columns]:
        """Batches from one stretch of the epoch, whose windows two buffers hold by turns."""
        order, edges = self._order, self._order.edges(worker).tolist()
        first, start, last = edges[0], edges[done], edges[-1]
        capacity = min(max(order.buffer_rows, order.shard_rows), last - first)
        buffers = itertools.cycle([self._empty(capacity), self._empty(capacity)])
        loads = (
            _WindowLoad(window, next(buffers), self._arrays, pool)
            for window in order.windows(epoch, first, last)
            if window.position + window.rows > start
        )
        pairs = itertools.pairwise(itertools.chain(loads, [None]))
        current: Any = None
        left = np.empty(0, np.intp)
        for number, size in enumerate(np.diff(edges[done:]).tolist()):
            batch, filled = self._empty(size), 0
            while filled < size:
                if not len(left):
                    if current:  # After resuming, a run that no batch needed may be under way.
                        current.wait()
                    current, following = next(pairs)
                    window = current.window
                    left = order.within(window, epoch, opening=window.position == first)
                    left = left[max(start - window.position, 0) :]
                    if number and following:
                        following.start()
                rows, left = left[: size - filled], left[size - filled :]
                current.copy(rows, batch, filled)
                filled += len(rows)
            yield batch
            if not number:  # Not before, so that a look at one batch fetches no more than it needs.
                for load in filter(None, (current, following)):
                    load.start()

    def _empty(self, rows: int) -> Columns:
        arrays = self._arrays.items()
        return {name: np.empty((rows, *array.shape[1:]), array.dtype) for name, array in arrays}


@dataclass
class _WindowLoad:
    """A window on its way into a buffer, one run of rows after another."""

    window: Window
    buffer: Columns
    arrays: Mapping[str, Array]
    pool: ThreadPoolExecutor

    def __post_init__(self) -> None:
        self._offsets = [0, *itertools.accumulate(map(len, self.window.runs))]
        self._reads: list[Future[None]] = []
        self._started = self._arrived = 0

    def start(self, runs: int | None = None) -> None:
        """Begin to read the first runs, or all."""
        for run in self.window.runs[self._started : runs]:
            rows = slice(*self._offsets[self._started : self._started + 2])
            for name, array in self.arrays.items():
                out = self.buffer[name][rows]
                self._reads.append(self.pool.submit(array.read_into, out, run.start))
            self._started += 1

    def wait(self, reads: int | None = None) -> None:
        for read in self._reads[self._arrived : reads]:
            read.result()
            self._arrived += 1

    def copy(self, rows: NDArray[np.intp], batch: Columns, place: int) -> None:
        """Copy rows of the window into a batch, once the runs that hold them have arrived."""
        runs = bisect.bisect_right(self._offsets, rows.max())
        self.start(runs)
        self.wait(runs * len(self.arrays))
        for name, values in self.buffer.items():
            # In its default mode, `take` writes through a temporary copy.
            values.take(rows, 0, batch[name][place : place + len(rows)], "clip")


def _in_batches(reads: Mapping[str, Future[NDArray[Any]]], sizes: list[int]) -> Iterator[Columns]:
    for start, stop in itertools.pairwise([0, *itertools.accumulate(sizes)]):
        yield {name: read.result()[start:stop].copy() for name, read in reads.items()}
