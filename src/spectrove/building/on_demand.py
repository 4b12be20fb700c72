"""A recipe's variables with no store behind them: just the rows that are asked for are computed."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectrove.datasets.manifest import MAX_SHARD_ROWS, ShardLayout, power_of_two_below
from spectrove.datasets.schema import Description, Source
from spectrove.datasets.shards import ShardCodec

_REMEMBERED_CHUNKS = 16
_FEWEST_ROWS = 64
_MOST_CHUNKS = 4096


class _CachedSource:
    """A source's latest results. It makes all variables at once, and dask asks for each."""

    def __init__(self, source: Source) -> None:
        self.source, self.constants = source, source.constants()
        self.rows = functools.lru_cache(_REMEMBERED_CHUNKS)(source.rows)

    def __reduce__(self) -> tuple[type, tuple[Source]]:
        return _CachedSource, (self.source,)


class ComputedArray(ShardCodec):
    """A variable that reads as a stored one does, with the checks that a build would make."""

    def __init__(self, cached: _CachedSource, description: Description, name: str) -> None:
        super().__init__(description, name, ShardLayout(chunk_rows=1, shard_rows=1))
        # For a list of rows, dask asks for the whole of their chunks, so these are kept small.
        self.task_rows = power_of_two_below(max(_FEWEST_ROWS, description.records // _MOST_CHUNKS))
        self._cached = cached
        self._whole: NDArray[Any] | None = None
        if name in cached.constants:
            self._whole = self.checked(cached.constants[name], self.shape[0])
            self.task_rows = MAX_SHARD_ROWS

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        start, stop, _ = slice(start, stop).indices(self.shape[0])
        if stop <= start:
            return np.empty((0, *self.shape[1:]), self.dtype)
        if self._whole is not None:
            return self._whole[start:stop].copy()
        columns = self._cached.rows(self.variable.dims[0], start, stop)
        return self.checked(self.column(columns), stop - start).copy()

    def take(self, rows: ArrayLike) -> NDArray[Any]:
        wanted, places = np.unique(np.asarray(rows, np.int64), return_inverse=True)
        runs = np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1)
        parts = [self.read(int(run[0]), int(run[-1]) + 1) for run in runs if run.size]
        return np.concatenate([self.read(0, 0), *parts])[places]


def computed_arrays(source: Source, *, truth: bool) -> dict[str, ComputedArray]:
    """The variables that one of the dataset's two stores would hold."""
    cached, about = _CachedSource(source), source.description
    return {name: ComputedArray(cached, about, name) for name in about.held(truth=truth)}
