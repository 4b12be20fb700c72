"""A recipe's variables with no store behind them: just the rows that are asked for are computed."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectrove.datasets.manifest import MAX_SHARD_ROWS, ShardLayout, power_of_two_below
from spectrove.datasets.schema import Source
from spectrove.datasets.shards import ShardCodec

_REMEMBERED_CHUNKS = 16
_FEWEST_ROWS = 64
_MOST_CHUNKS = 4096


class _CachedRows:
    """The source's latest results. It makes all variables at once, and dask asks for each."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.rows = functools.lru_cache(_REMEMBERED_CHUNKS)(source.rows)

    def __reduce__(self) -> tuple[type, tuple[Source]]:
        return _CachedRows, (self._source,)


class ComputedArray:
    def __init__(self, cached: _CachedRows, codec: ShardCodec, whole: NDArray[Any] | None) -> None:
        self._cached, self._codec = cached, codec
        self._whole = None if whole is None else codec.checked(whole, codec.shape[0])
        self.shape, self.dtype, self.task_rows = codec.shape, codec.dtype, codec.shard_rows

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        start, stop, _ = slice(start, stop).indices(self.shape[0])
        if stop <= start:
            return np.empty((0, *self.shape[1:]), self.dtype)
        if self._whole is not None:
            values = self._whole[start:stop]
        else:
            values = self._codec.column(
                self._cached.rows(self._codec.variable.dims[0], start, stop)
            )
        return self._codec.checked(values, stop - start).copy()

    def take(self, rows: ArrayLike) -> NDArray[Any]:
        wanted, places = np.unique(np.asarray(rows, np.int64), return_inverse=True)
        runs = np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1)
        parts = [self.read(int(run[0]), int(run[-1]) + 1) for run in runs if run.size]
        return np.concatenate([self.read(0, 0), *parts])[places]


def computed_arrays(source: Source, *, truth: bool) -> dict[str, ComputedArray]:
    """The variables that one of the dataset's two stores would hold."""
    description, constants, cached = source.description, source.constants(), _CachedRows(source)
    # For a list of rows, dask asks for the whole of their chunks, so these are kept small.
    rows = power_of_two_below(max(_FEWEST_ROWS, description.records // _MOST_CHUNKS))
    whole = ShardLayout(chunk_rows=1, shard_rows=MAX_SHARD_ROWS)
    layout = ShardLayout(chunk_rows=1, shard_rows=rows)
    return {
        name: ComputedArray(
            cached,
            ShardCodec(description, name, whole if name in constants else layout),
            constants.get(name),
        )
        for name in description.held(truth=truth)
    }
