"""Rows of an array in a temporary file, for data that may not fit in memory."""

import tempfile
import threading
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

_MAX_BYTES_IN_MEMORY = 4 << 20


class Spool:
    """An array that grows by rows, and moves to a temporary file once it is large.

    Threads may share it. What is read is a copy: a memory map would keep all that was ever read.

    >>> spool = Spool("f4", row_shape=(2,))
    >>> spool.append([[1, 2], [3, 4]])
    slice(0, 2, None)
    >>> spool.put([2, 0], [[5, 6], [7, 8]])
    >>> spool[1:].tolist(), spool.take([2, 0]).tolist()
    ([[3.0, 4.0], [5.0, 6.0]], [[5.0, 6.0], [7.0, 8.0]])
    """

    def __init__(self, dtype: DTypeLike, row_shape: tuple[int, ...] = ()) -> None:
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.shape, self.ndim = (0, *row_shape), 1 + len(row_shape)
        self._row_bytes = np.dtype((self.dtype, row_shape)).itemsize
        self._lock = threading.RLock()
        self._file = tempfile.SpooledTemporaryFile(prefix="spectrove-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self.shape[0]

    def append(self, rows: ArrayLike) -> slice:
        """Add rows at the end, and return where they are."""
        with self._lock:
            self._write(start := len(self), np.ascontiguousarray(rows, self.dtype))
            return slice(start, len(self))

    def put(self, positions: Iterable[int], rows: ArrayLike) -> None:
        """Write each row at its position, which may be past the end."""
        rows = np.ascontiguousarray(rows, self.dtype)
        with self._lock:
            for index, position in enumerate(positions):
                self._write(position, rows[index : index + 1])

    def take(self, positions: Iterable[int]) -> NDArray[Any]:
        """The rows at these positions."""
        return np.stack([self[position] for position in positions])

    def __getitem__(self, key: Any) -> NDArray[Any]:
        """A row or a run of rows, with any index for the other axes."""
        first, *others = key if isinstance(key, tuple) else (key,)
        if isinstance(run := range(len(self))[first], int):
            return cast(NDArray[Any], self[run : run + 1][0, *others])
        if run.step != 1:
            return self.take(run)[:, *others]
        rows = np.empty((len(run), *self.shape[1:]), self.dtype)
        with self._lock:
            self._file.seek(run.start * self._row_bytes)
            self._file.readinto(rows.reshape(-1).view(np.uint8).data)
        return rows[:, *others]

    def _write(self, start: int, rows: NDArray[Any]) -> None:
        if rows.shape[1:] != self.shape[1:]:
            raise ValueError(f"Rows of shape {rows.shape[1:]} follow rows of {self.shape[1:]}.")
        self.shape = (max(len(self), start + len(rows)), *self.shape[1:])
        if len(self) * self._row_bytes > _MAX_BYTES_IN_MEMORY:
            self._file.rollover()
        self._file.seek(start * self._row_bytes)
        self._file.write(rows.reshape(-1).view(np.uint8).data)


def spool_blocks(blocks: Iterable[Mapping[str, NDArray[Any]]]) -> dict[str, Spool]:
    """A spool for each variable of consecutive blocks of rows, in the type of its first block."""
    spools: dict[str, Spool] = {}
    for block in blocks:
        for name, rows in block.items():
            if name not in spools:
                spools[name] = Spool(rows.dtype, rows.shape[1:])
            spools[name].append(rows)
    return spools
