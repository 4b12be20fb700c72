"""Reading one variable by row: from a store, checked against its hashes, or from its source."""

import functools
import importlib
import logging
import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectrove.datasets.manifest import MAX_SHARD_ROWS, ShardLayout, StoredArray, power_of_two_below
from spectrove.datasets.metadata import damaged
from spectrove.datasets.schema import Description, Source
from spectrove.datasets.shards import ChunkOutputs, DamageError, Header, ShardCodec
from spectrove.errors import MissingError, StorageError
from spectrove.io.roots import Root, in_parallel

_PARALLEL_BYTES = 8 << 20
_SHARDS_A_REMOTE_TASK = 4
_BYTES_WORTH_A_REQUEST = 256 << 10
_MOST_TEXT_BYTES_A_ROW = 64 << 10
_SPARE_BYTES = 64 << 20
_REMEMBERED_CHUNKS = 16
_FEWEST_ROWS, _MOST_CHUNKS = 64, 4096
_UNWRITABLE_CACHES: set[str] = set()


def _renew_dask_threads() -> None:
    """A forked child inherits dask's pools without their threads, and would wait for ever."""
    if "dask.threaded" in sys.modules:
        importlib.reload(sys.modules["dask.threaded"])


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_dask_threads)


class RowArray(ShardCodec):
    """A variable that is read by row. Text comes as arrays of `str` objects."""

    task_rows: int
    """How many rows make a good dask chunk."""

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """All rows, so that NumPy takes the variable as an array."""
        return np.asarray(self.read(), dtype)

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """Rows `start` to `stop`. A whole shard takes one request."""
        start, stop, _ = slice(start, stop).indices(len(self))
        first = start % self.chunk_rows
        return self._read_chunks(self._chunks(start, stop))[first : first + max(stop - start, 0)]

    def take(self, rows: ArrayLike) -> NDArray[Any]:
        """The given rows, in the given order, from just the chunks that hold them."""
        rows = np.asarray(rows, np.int64)
        if rows.size and (rows.min() < 0 or rows.max() >= len(self)):
            raise IndexError(f"{self.name} has rows 0 to {len(self) - 1}.")
        chunks, places = np.unique(rows // self.chunk_rows, return_inverse=True)
        within: NDArray[np.int64] = places * self.chunk_rows + rows % self.chunk_rows
        return self._read_chunks(chunks.tolist())[within]

    def _chunks(self, start: int, stop: int) -> range:
        first = start // self.chunk_rows
        return range(first, -(-stop // self.chunk_rows) if stop > start else first)

    def _read_chunks(self, chunks: Sequence[int]) -> NDArray[Any]:
        """The rows of the given ascending chunks, one after another."""
        raise NotImplementedError


class Array(RowArray):
    """A variable in the store at `key`. Every row is checked before it is returned."""

    def __init__(
        self, root: Root, key: str, description: Description, name: str, stored: StoredArray
    ) -> None:
        super().__init__(description, name, stored)
        # Dask has a thread a core, which would each wait on one request at a time.
        self.task_rows = self.shard_rows * (1 if root.is_local else _SHARDS_A_REMOTE_TASK)
        self._root, self._key, self._hashes = root, key, stored.shards
        self.row_bytes = description.row_bytes(name)
        self._headers: dict[int, Header] = {}
        # Far more than any shard of this variable takes, however badly it compresses.
        row = 2 * self.row_bytes + 128 + (_MOST_TEXT_BYTES_A_ROW if self.is_text else 0)
        self._most_bytes = self.shard_rows * row + _SPARE_BYTES

    def read_into(self, out: NDArray[Any], start: int) -> None:
        """Fill a contiguous `out` with the rows from `start` on; whole chunks need no copy."""
        stop = start + len(out)
        if start % self.chunk_rows or (stop % self.chunk_rows and stop < len(self)):
            out[...] = self.read(start, stop)
        else:
            self._read_chunks(self._chunks(start, stop), out)

    def shard_file(self, shard: int) -> bytes:
        """The bytes of a shard as the root has them now, once all of it has been checked."""
        rows = self.rows_in(shard)
        scratch = np.empty((min(rows, self.chunk_rows), *self.shape[1:]), self.dtype)
        outputs = [scratch[: rows - start] for start in range(0, rows, self.chunk_rows)]
        with self._reporting(shard) as key:
            return self._read_whole(self._root, key, shard, dict(enumerate(outputs)))

    def _read_chunks(self, chunks: Sequence[int], out: NDArray[Any] | None = None) -> NDArray[Any]:
        if out is None:
            past_end = max((chunks[-1] + 1) * self.chunk_rows - len(self), 0) if chunks else 0
            out = np.empty((len(chunks) * self.chunk_rows - past_end, *self.shape[1:]), self.dtype)
        per_shard = self.shard_rows // self.chunk_rows
        wanted: dict[int, ChunkOutputs] = defaultdict(dict)
        for place, chunk in enumerate(chunks):
            shard, within = divmod(chunk, per_shard)
            wanted[shard][within] = out[place * self.chunk_rows : (place + 1) * self.chunk_rows]
        if self._root.is_local and out.nbytes < _PARALLEL_BYTES:
            for shard, outputs in wanted.items():
                self._read_shard(shard, outputs)
        else:
            in_parallel(lambda item: self._read_shard(*item), list(wanted.items()), self._root)
        return out

    def _read_shard(self, shard: int, outputs: ChunkOutputs) -> None:
        # Named by content, so that a cache can't go stale.
        cache, name = self._root.cache, f"{self._hashes[shard]}-{self.chunk_rows}-{self.shard_rows}"
        if cache:
            with suppress(MissingError, DamageError, StorageError):
                return self._read_parts(cache, name, shard, outputs)
            self._headers.pop(shard, None)
        with self._reporting(shard) as key:
            if cache is None or cache.url in _UNWRITABLE_CACHES:
                return self._read_parts(self._root, key, shard, outputs)
            content = self._read_whole(self._root, key, shard, outputs)
        try:
            return cache.write(name, content)
        except StorageError as error:
            if cache.url not in _UNWRITABLE_CACHES:
                _UNWRITABLE_CACHES.add(cache.url)
                logging.getLogger("spectrove").warning("Nothing more is cached. %s", error)

    def _read_whole(self, root: Root, key: str, shard: int, outputs: ChunkOutputs) -> bytes:
        content = root.read(key, 0, self._most_bytes + 1)
        if len(content) > self._most_bytes:
            raise DamageError("it is far larger than its rows can be")
        self.decode(content, 0, self.header(content, shard, self._hashes[shard]), outputs)
        return content

    def _read_parts(self, root: Root, key: str, shard: int, outputs: ChunkOutputs) -> None:
        # Over a network, a few unwanted bytes cost less than another request.
        slack = 0 if root.is_local else _BYTES_WORTH_A_REQUEST
        unwanted = self.rows_in(shard) - sum(map(len, outputs.values()))
        if unwanted * self.row_bytes <= slack:
            self._read_whole(root, key, shard, outputs)
            return
        if (header := self._headers.get(shard)) is None:
            content = root.read(key, 0, self.header_bytes(shard))
            header = self._headers[shard] = self.header(content, shard, self._hashes[shard])
        requests: list[list[int]] = []
        for chunk in outputs:
            if not requests or header.spans[chunk][0] > header.spans[requests[-1][-1]][1] + slack:
                requests.append([])
            requests[-1].append(chunk)
        for chunks in requests:
            offset = header.spans[chunks[0]][0]
            content = root.read(key, offset, min(header.spans[chunks[-1]][1], self._most_bytes))
            self.decode(content, offset, header, {chunk: outputs[chunk] for chunk in chunks})

    @contextmanager
    def _reporting(self, shard: int) -> Iterator[str]:
        """The key of a shard in the root, for a block whose errors are to name that file."""
        key = f"{self._key}/{self.key(shard)}"
        try:
            yield key
        except (DamageError, MissingError) as error:
            self._headers.pop(shard, None)
            finding = "it is missing" if isinstance(error, MissingError) else str(error)
            raise damaged(f"{self._root}/{key}", finding) from error


class _CachedSource:
    """A source's latest results. It makes all variables at once, and dask asks for each."""

    def __init__(self, source: Source) -> None:
        self.source, self.constants = source, source.constants()
        self.rows = functools.lru_cache(_REMEMBERED_CHUNKS)(source.rows)

    def __reduce__(self) -> tuple[type, tuple[Source]]:
        return _CachedSource, (self.source,)


class _ComputedArray(RowArray):
    """A variable with no store: the rows that are read are computed, and checked as in a build."""

    def __init__(self, cached: _CachedSource, description: Description, name: str) -> None:
        super().__init__(description, name, ShardLayout(chunk_rows=1, shard_rows=1))
        # For a list of rows, dask asks for the whole of their chunks, so these are kept small.
        self.task_rows = power_of_two_below(max(_FEWEST_ROWS, description.records // _MOST_CHUNKS))
        self._cached = cached
        self._whole: NDArray[Any] | None = None
        if name in cached.constants:
            self._whole = self.checked(cached.constants[name], len(self))
            self.task_rows = MAX_SHARD_ROWS

    def _read_chunks(self, chunks: Sequence[int]) -> NDArray[Any]:
        rows = np.asarray(chunks, np.int64)
        if self._whole is not None:
            return self._whole[rows]
        parts = [np.empty((0, *self.shape[1:]), self.dtype)]
        for run in filter(len, np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)):
            columns = self._cached.rows(self.variable.dims[0], int(run[0]), int(run[-1]) + 1)
            parts.append(self.checked(self.column(columns), len(run)))
        return np.concatenate(parts)


def computed_arrays(source: Source, *, truth: bool) -> dict[str, RowArray]:
    """The variables that one of the dataset's two stores would hold, computed on demand."""
    cached, about = _CachedSource(source), source.description
    return {name: _ComputedArray(cached, about, name) for name in about.held(truth=truth)}
