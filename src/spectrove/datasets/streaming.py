"""Reading an epoch's windows into two buffers by turns, and cutting batches out of them."""

import bisect
import itertools
import os
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.datasets.array import Array
from spectrove.datasets.ordering import Order, Share, Window
from spectrove.datasets.schema import Columns


class _Loading:
    """A window on its way into a buffer."""

    def __init__(self, window: Window, buffer: Columns) -> None:
        self.window, self.buffer = window, buffer
        self._offsets = [0, *itertools.accumulate(map(len, window.runs))]
        self._reads: list[list[Future[None]]] = []
        self._arrived = 0

    def start(self, pool: ThreadPoolExecutor, arrays: Mapping[str, Array], runs: int) -> None:
        for index in range(len(self._reads), runs):
            rows, first = slice(*self._offsets[index : index + 2]), self.window.runs[index].start
            self._reads.append(
                [
                    pool.submit(each.read_into, self.buffer[n][rows], first)
                    for n, each in arrays.items()
                ]
            )

    def runs_for(self, rows: NDArray[np.intp]) -> int:
        return bisect.bisect_right(self._offsets, rows.max())

    def wait(self, runs: int) -> None:
        for reads in self._reads[self._arrived : runs]:
            for read in reads:
                read.result()
        self._arrived = max(self._arrived, runs)

    def finish(self) -> None:
        """After resuming, a run that no batch needed may still be on its way into the buffer."""
        self.wait(len(self._reads))


class _Rows:
    """Rows in an epoch's order. Nothing is read ahead until `read_ahead` is called."""

    def __init__(
        self, arrays: Mapping[str, Array], windows: Iterator[Window], room: int, threads: int
    ) -> None:
        self.pool = ThreadPoolExecutor(threads, "spectrove-batches")
        self._arrays, self._windows = arrays, windows
        self._buffers = itertools.cycle([self.empty(room), self.empty(room)])
        self.loading: deque[_Loading] = deque()
        self.refill()

    def empty(self, rows: int) -> Columns:
        return {
            n: np.empty((rows, *each.shape[1:]), each.dtype) for n, each in self._arrays.items()
        }

    def refill(self) -> None:
        for window in itertools.islice(self._windows, 2 - len(self.loading)):
            self.loading.append(_Loading(window, next(self._buffers)))

    def read_ahead(self) -> None:
        for each in self.loading:
            each.start(self.pool, self._arrays, len(each.window.runs))

    def take(self, rows: NDArray[np.intp], batch: Columns, place: int) -> None:
        """Copy rows of the current window into a batch."""
        current = self.loading[0]
        runs = current.runs_for(rows)
        current.start(self.pool, self._arrays, runs)
        current.wait(runs)
        for name, values in current.buffer.items():
            # In its default mode, `take` writes through a temporary copy.
            values.take(rows, 0, batch[name][place : place + len(rows)], "clip")


def stream(
    arrays: Mapping[str, Array], order: Order, worker: Share, epoch: int, skipped: int, threads: int
) -> Iterator[Columns]:
    """A worker's batches of an epoch, after the first `skipped`, which are not read."""
    if not order.shuffle and worker.count > 1:
        return _by_turns(arrays, order, worker, skipped, threads)
    return _own_part(arrays, order, worker, epoch, skipped, threads)


def _by_turns(
    arrays: Mapping[str, Array], order: Order, worker: Share, skipped: int, threads: int
) -> Iterator[Columns]:
    """Every `worker.count`-th batch, read from just the chunks that hold it, a buffer ahead.

    A loader takes one batch from each worker in turn, and so gets them in the stored order.
    """
    edges = order.edges(Share()).tolist()
    spans = list(itertools.pairwise(edges))[worker.index :: worker.count][skipped:]
    pool, process = ThreadPoolExecutor(threads, "spectrove-batches"), os.getpid()
    ready: Iterator[Columns] = iter(())
    try:
        for _, group in itertools.groupby(spans, lambda span: span[0] // order.buffer_rows):
            rows = [np.arange(*span) for span in group]
            reads = {name: pool.submit(arrays[name].take, np.concatenate(rows)) for name in arrays}
            yield from ready
            ready = _in_batches(reads, list(map(len, rows)))
        yield from ready
    finally:
        if os.getpid() == process:
            pool.shutdown(wait=False, cancel_futures=True)


def _in_batches(reads: Mapping[str, Future[NDArray[Any]]], sizes: list[int]) -> Iterator[Columns]:
    for start, stop in itertools.pairwise([0, *itertools.accumulate(sizes)]):
        yield {name: read.result()[start:stop].copy() for name, read in reads.items()}


def _own_part(
    arrays: Mapping[str, Array], order: Order, worker: Share, epoch: int, skipped: int, threads: int
) -> Iterator[Columns]:
    """Batches from one stretch of the epoch, so that workers share few shards."""
    edges = order.edges(worker).tolist()
    first, last, edges = edges[0], edges[-1], edges[skipped:]
    if len(edges) < 2:
        return
    windows = (w for w in order.windows(epoch, first, last) if w.position + w.rows > edges[0])
    room = min(max(order.buffer_rows, order.shard_rows), last - first)
    source, process = _Rows(arrays, windows, room, threads), os.getpid()
    left = np.empty(0, np.intp)
    try:
        for start, stop in itertools.pairwise(edges):
            batch, position = source.empty(stop - start), start
            while position < stop:
                if not len(left):
                    window = source.loading[0].window
                    left = order.within(window, epoch, opening=window.position == first)
                    left = left[position - window.position :]
                rows, left = left[: stop - position], left[stop - position :]
                source.take(rows, batch, position - start)
                position += len(rows)
                if not len(left):
                    source.loading.popleft().finish()
                    source.refill()
                    if start > edges[0]:
                        source.read_ahead()
            yield batch
            # Not before, so that a look at one batch fetches no more than it needs.
            source.read_ahead()
    finally:
        if os.getpid() == process:  # A forked child has none of the threads, and maybe their locks.
            source.pool.shutdown(wait=False, cancel_futures=True)
