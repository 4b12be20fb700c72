"""The order of an epoch, and each rank's and worker's part of it. Nothing here reads data."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Share:
    """Part `index` of `count`."""

    index: int = 0
    count: int = 1

    def of(self, total: int) -> range:
        """Parts differ by one at most, and the longer ones come first."""
        size, longer = divmod(total, self.count)
        start = self.index * size + min(self.index, longer)
        return range(start, start + size + (self.index < longer))


@dataclass(frozen=True)
class Window:
    """Runs of stored rows that are held in memory together, one after another."""

    runs: list[range]
    position: int
    """How many rows of the epoch come before it."""

    @property
    def rows(self) -> int:
        return sum(map(len, self.runs))


@dataclass(frozen=True)
class EpochOrder:
    """Shards in a seeded order, and then rows in a seeded order within each window of shards."""

    records: int
    shard_rows: int
    buffer_rows: int
    batch_size: int
    seed: int | None
    """`None` keeps the stored order."""
    drop_last: bool
    rank: Share

    def __len__(self) -> int:
        """The batches of an epoch: as many on every rank, or one would wait for the others."""
        if self.drop_last:
            return self.records // self.rank.count // self.batch_size
        longest = -(-self.records // self.rank.count)
        return min(-(-longest // self.batch_size), len(self.rank.of(self.records)))

    def edges(self, worker: Share) -> NDArray[np.int64]:
        """The positions in the epoch at which a worker's batches start, and the last one ends."""
        part, mine = self.rank.of(self.records), worker.of(len(self))
        batches = np.arange(mine.start, mine.stop + 1)
        # A rank that is one record short may have to leave one over for its last batch.
        latest = len(part) - (len(self) - batches)
        return part.start + np.minimum(batches * self.batch_size, latest)

    def windows(self, epoch: int, start: int, stop: int) -> Iterator[Window]:
        """The windows that cover the given positions of an epoch."""
        runs: list[range] = []
        held = 0
        for run in self._runs(epoch, start, stop):
            if runs and held + len(run) > self.buffer_rows:
                yield Window(runs, start)
                runs, start, held = [], start + held, 0
            runs.append(run)
            held += len(run)
        if runs:
            yield Window(runs, start)

    def _runs(self, epoch: int, start: int, stop: int) -> Iterator[range]:
        firsts = np.arange(0, self.records, self.shard_rows)
        if self.seed is not None:
            firsts = firsts[self._permutation(len(firsts), epoch, 0)]
        position = 0
        for first in firsts.tolist():
            shard = range(first, min(first + self.shard_rows, self.records))
            if run := shard[max(start - position, 0) : max(stop - position, 0)]:
                yield run
            position += len(shard)

    def within(self, window: Window, epoch: int, *, opening: bool) -> NDArray[np.intp]:
        """The order of a window's rows. A worker's `opening` window starts with one shard's."""
        if self.seed is None:
            return np.arange(window.rows)
        order = self._permutation(window.rows, epoch, 1 + window.position)
        if not opening:
            return order
        ends = itertools.accumulate(map(len, window.runs))
        near = next((end for end in ends if end >= self.batch_size), window.rows)
        first = self._permutation(near, epoch, 1 + self.records + window.position)
        first = first[: self.batch_size]
        return np.concatenate([first, order[~np.isin(order, first)]])

    def _permutation(self, count: int, epoch: int, stream: int) -> NDArray[np.intp]:
        # NumPy keeps a bit generator's stream from one release to the next, but not `shuffle`'s.
        keys = np.random.PCG64([epoch, stream, self.seed or 0]).random_raw(count)
        return np.argsort(keys, kind="stable")
