"""Reading one stored variable. Every row is checked against the hash tree before it is returned."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectrove.errors import MissingError
from spectrove.store.manifest import StoredArray
from spectrove.store.metadata import damaged
from spectrove.store.root import Root, in_parallel
from spectrove.store.schema import Description
from spectrove.store.shards import DamageError, Header, ShardCodec

_PARALLEL_BYTES = 8 << 20


class Array:
    """A variable in the store at `key`. Text comes as arrays of `str` objects."""

    def __init__(
        self, root: Root, key: str, description: Description, name: str, stored: StoredArray
    ) -> None:
        self.codec = ShardCodec(description, name, stored)
        self.name, self.variable = name, self.codec.variable
        self.shape, self.dtype = self.codec.shape, self.codec.dtype
        self.chunk_rows, self.shard_rows = stored.chunk_rows, stored.shard_rows
        self._root, self._key, self._hashes = root, key, stored.shards
        self._headers: dict[int, Header] = {}

    def __len__(self) -> int:
        return self.shape[0]

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """Rows `start` to `stop`. A whole shard takes one request."""
        start, stop, _ = slice(start, stop).indices(len(self))
        first = start // self.chunk_rows
        chunks = range(first, -(-stop // self.chunk_rows) if stop > start else first)
        skipped = first * self.chunk_rows
        return self._read_chunks(chunks)[start - skipped : max(start, stop) - skipped]

    def take(self, rows: ArrayLike) -> NDArray[Any]:
        """The given rows, in the given order, from just the chunks that hold them."""
        rows = np.asarray(rows, np.int64)
        if rows.size and (rows.min() < 0 or rows.max() >= len(self)):
            raise IndexError(f"{self.name} has rows 0 to {len(self) - 1}.")
        chunks, places = np.unique(rows // self.chunk_rows, return_inverse=True)
        return self._read_chunks(chunks.tolist())[places * self.chunk_rows + rows % self.chunk_rows]

    def shard_file(self, shard: int) -> bytes:
        """The bytes of a shard as the root has them now, once all of it has been checked."""
        with self._reporting(shard):
            content = self._root.read(f"{self._key}/{self.codec.key(shard)}")
            out = np.empty((self.codec.rows_in(shard), *self.shape[1:]), self.dtype)
            header = self.codec.header(content, shard, self._hashes[shard])
            self._decode(content, 0, header, range(len(header.spans)), out)
        return content

    def _read_chunks(self, chunks: Sequence[int]) -> NDArray[Any]:
        """The rows of the given rising chunks, one after another."""
        past_end = max((chunks[-1] + 1) * self.chunk_rows - len(self), 0) if chunks else 0
        out = np.empty((len(chunks) * self.chunk_rows - past_end, *self.shape[1:]), self.dtype)
        per_shard = self.shard_rows // self.chunk_rows
        stretches = []
        neighbours = itertools.groupby(
            enumerate(chunks), lambda pair: (pair[1] // per_shard, pair[1] - pair[0])
        )
        for (shard, _), pairs in neighbours:
            (place, chunk), *rest = pairs
            within = range(chunk % per_shard, chunk % per_shard + 1 + len(rest))
            rows = out[place * self.chunk_rows : (place + len(within)) * self.chunk_rows]
            stretches.append((shard, within, rows))
        if self._root.is_local and out.nbytes < _PARALLEL_BYTES:
            for stretch in stretches:
                self._read_stretch(*stretch)
        else:
            in_parallel(lambda stretch: self._read_stretch(*stretch), stretches, self._root)
        return out

    def _read_stretch(self, shard: int, chunks: range, out: NDArray[Any]) -> None:
        """Decode neighbouring chunks of one shard into `out`."""
        with self._reporting(shard):
            if len(out) == self.codec.rows_in(shard):
                content, offset = self._fetch(shard), 0
                header = self.codec.header(content, shard, self._hashes[shard])
            else:
                header = self._header(shard)
                offset = header.spans[chunks[0]][0]
                content = self._fetch(shard, offset, header.spans[chunks[-1]][1])
            self._decode(content, offset, header, chunks, out)

    def _header(self, shard: int) -> Header:
        if shard not in self._headers:
            content = self._fetch(shard, 0, self.codec.header_bytes(shard))
            self._headers[shard] = self.codec.header(content, shard, self._hashes[shard])
        return self._headers[shard]

    def _decode(
        self, content: bytes, offset: int, header: Header, chunks: Iterable[int], out: NDArray[Any]
    ) -> None:
        view = memoryview(content)
        for place, chunk in enumerate(chunks):
            start, stop = header.spans[chunk]
            rows = out[place * self.chunk_rows : (place + 1) * self.chunk_rows]
            self.codec.decode(view[start - offset : stop - offset], header, chunk, rows)

    def _cache_key(self, shard: int) -> str:
        """Named by content, so that a cache can't go stale."""
        return f"{self._hashes[shard]}-{self.chunk_rows}-{self.shard_rows}"

    def _fetch(self, shard: int, start: int = 0, stop: int | None = None) -> bytes:
        key, cache = f"{self._key}/{self.codec.key(shard)}", self._root.cache
        if cache is None:
            return self._root.read(key, start, stop)
        if not cache.exists(self._cache_key(shard)):
            cache.write(self._cache_key(shard), self._root.read(key))
        return cache.read(self._cache_key(shard), start, stop)

    @contextmanager
    def _reporting(self, shard: int) -> Iterator[None]:
        try:
            yield
        except (DamageError, MissingError) as error:
            self._headers.pop(shard, None)
            if self._root.cache:
                self._root.cache.remove(self._cache_key(shard))
            finding = "it is missing" if isinstance(error, MissingError) else str(error)
            raise damaged(f"{self._root}/{self._key}/{self.codec.key(shard)}", finding) from error
