"""Epochs of batches for training, in one process or in a PyTorch `DataLoader`'s workers."""

import ctypes
import multiprocessing.context
import multiprocessing.sharedctypes
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from spectrove.datasets.array import Array
from spectrove.datasets.ordering import Order, Share
from spectrove.datasets.schema import Columns
from spectrove.datasets.streaming import stream
from spectrove.errors import InputError

_MOST_WORKERS = 512
_TORCH = "torch.utils.data"


def loader_worker() -> Any:
    """Which of a `DataLoader`'s workers this process is, if any, as PyTorch describes it."""
    return sys.modules[_TORCH].get_worker_info() if _TORCH in sys.modules else None


class _Upcoming:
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
        return _Upcoming, self.get()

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
    """Each `for` loop over it is one epoch, in a new order. Make it with `spectrove.batches`."""

    def __init__(
        self, arrays: Mapping[str, Array], order: Order, worker: Share | None, threads: int
    ) -> None:
        self._arrays, self._order, self._worker, self._threads = arrays, order, worker, threads
        self._upcoming, self._process = _Upcoming(0, 0), os.getpid()
        self._position = (0, 0)
        self._expected = (0, 0)
        """What is upcoming unless a `DataLoader`'s workers have moved on."""
        self._stepping: Iterator[Columns] | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks for this: the last moment to join `IterableDataset`, unimported."""
        if iterable := getattr(sys.modules.get(_TORCH), "IterableDataset", None):
            iterable.register(Batches)
        return type(self)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_stepping": None}

    def __repr__(self) -> str:
        shown = ", ".join(self._arrays)
        return f"<{len(self):,} batches of {self._order.batch_size:,} rows of {shown}>"

    def __len__(self) -> int:
        """The batches in a whole epoch."""
        return len((self._worker or Share()).of(len(self._order)))

    def set_epoch(self, epoch: int, start: int | None = None) -> None:
        """Make the next loop run this epoch, from its batch number `start` on."""
        if epoch < 0 or not 0 <= (start or 0) <= len(self._order):
            raise InputError(
                f"Epoch {epoch} has no batch {start or 0}. Count both from 0; an epoch has "
                f"{len(self._order):,} batches."
            )
        if start is None:  # A loop that sets each epoch must not undo a resumption.
            upcoming, start = self._upcoming.get()
            start *= upcoming == epoch
        self._move_to(epoch, start)
        self._position, self._stepping = (epoch, start), None

    def _move_to(self, epoch: int, start: int) -> None:
        if self._process != os.getpid():  # Only a `DataLoader`'s workers count for their parent.
            self._upcoming, self._process = _Upcoming(epoch, start), os.getpid()
        self._upcoming.set(epoch, start, range(_MOST_WORKERS))
        self._expected = (epoch, start)

    @property
    def position(self) -> dict[str, int]:
        """The `epoch` and `start` that resume after the last batch that was handed out."""
        if self._upcoming.get() != self._expected:
            raise InputError(
                "A DataLoader's workers read ahead, so the position is unknown here. Count the "
                "batches that you have taken from the loader, and pass that as start=."
            )
        return dict(zip(("epoch", "start"), self._position, strict=True))

    def __iter__(self) -> Iterator[Columns]:
        info = None if self._worker else loader_worker()
        if info is None:
            inherited = self._process != os.getpid()
            epoch, start = self._position = self._expected if inherited else self._upcoming.get()
            self._move_to(epoch + 1, 0)
            return self._epoch(self._worker or Share(), epoch, start)
        worker = Share(info.id, info.num_workers)
        epoch, start = self._upcoming.begin(worker, loop=info.seed - info.id)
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
        done, count = len(worker.of(start)), len(worker.of(len(self._order)))
        while done < count:
            process = os.getpid()
            for batch in stream(self._arrays, self._order, worker, epoch, done, self._threads):
                done += 1
                self._position = (epoch, min(done * worker.count, len(self._order)))
                if done == count:
                    self._position = (epoch + 1, 0)
                yield batch
                if os.getpid() != process:  # Forked in mid-epoch: read on with new threads.
                    break
