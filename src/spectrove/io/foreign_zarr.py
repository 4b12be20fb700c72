"""Zarr stores that others wrote. A lost chunk is never read as data.

In a stranger's store, also nothing outside it is read, run, or expanded without bound.
"""

import asyncio
import atexit
import base64
import functools
import math
import os
import re
from collections.abc import AsyncIterator, Iterable
from concurrent.futures import wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import xarray as xr
import zarr
from numcodecs import Blosc
from zarr.abc.store import ByteRequest, OffsetByteRequest, RangeByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype

from spectrove.errors import InputError, MissingError
from spectrove.io.fills import UnwrittenError, is_declared_missing
from spectrove.io.roots import LocalRoot, Root

MAX_ARRAYS = 1000
MAX_METADATA_BYTES = 16 << 20

_METADATA = {"zarr.json", ".zarray", ".zattrs", ".zgroup", ".zmetadata"}
_COMPRESSORS = {"blosc", "zstd", "gzip", "zlib"}
# Above all, this leaves out `pickle`, which would run the author's code.
_HARMLESS = {"bytes", "transpose", "crc32c", "vlen-utf8", "bitround", "quantize", "shuffle"}
_TEXT_BYTES = 1024
_SLACK_BYTES = 4096
_SPARE_CHUNK_VALUES = 4 << 20
_CHECKSUM_BYTES = 4
_ABSENT = 2**64 - 1
_MOST_UNEVEN = 1.5
_EXIT_SECONDS = 5


@dataclass(frozen=True)
class Limits:
    """The most that a stranger's store may hold: values in all, and chunks in one array."""

    values: int
    chunks: int


def open_zarr(root: Root, limits: Limits | None = None, *, sparse: bool = False) -> xr.Dataset:
    """A store's variables, lazy and not decoded. Give `limits` unless it is the user's own.

    Reading a lost chunk raises an `UnwrittenError`, unless its fill value decodes to missing, or
    the user vouches that the store is `sparse`: it leaves out chunks that hold only that value.
    """
    store = CheckedStore(root, limits, sparse=sparse)
    arrays = store.open_arrays()
    dataset = xr.open_dataset(
        store,  # type: ignore[arg-type]
        engine="zarr",
        cache=False,
        decode_cf=False,
        consolidated=store.is_consolidated,
    )
    for name, key in list(store.assumed.items()):
        if not _fits_axis(dataset[name].to_numpy(), arrays[name].fill_value or 0):
            raise store.lost(key)
    return dataset


def _fits_axis(values: "np.ndarray[Any, Any]", fill: object) -> bool:
    """Whether `fill` stands once in an ordered axis, about as far from its neighbours as any."""
    if values.size < 2:
        return True
    steps, is_fill = np.diff(values.astype(float)), values == fill
    is_beside = is_fill[1:] | is_fill[:-1]
    usual = abs(steps[~is_beside]).max() if not is_beside.all() else np.inf
    is_ordered = (steps > 0).all() or (steps < 0).all()
    return bool(is_ordered and abs(steps).max() <= _MOST_UNEVEN * usual)


def _fills_with_missing(array: "zarr.Array[Any]") -> bool:
    if array.metadata.zarr_format == 2:  # xarray takes its fill value for `_FillValue`.
        return array.fill_value is not None and array.dtype.kind in "fiuMm"
    attrs: dict[str, Any] = dict(array.attrs)
    if array.dtype.kind == "f" and isinstance(text := attrs.get("_FillValue"), str):
        attrs["_FillValue"] = np.frombuffer(base64.b64decode(text), "<f8").astype(array.dtype)
    return is_declared_missing(array.fill_value, attrs)


def _is_stored_by_value(name: str, array: "zarr.Array[Any]") -> bool:
    """Whether it is one value, or an axis with a chunk for each value, as appending leaves one."""
    dims = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return array.size == 1 or (array.chunks == (1,) and dims in ([name], (name,)))


@dataclass(frozen=True)
class _Chunking:
    """What an array's metadata allows each of its stored objects to be."""

    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    shards: tuple[int, ...]
    """The same as `chunks`, where each object is one chunk."""
    item_bytes: int
    codecs: list[str]
    index_bytes: int
    index_first: bool
    fills_with_missing: bool
    is_stored_by_value: bool

    @property
    def values(self) -> int:
        return math.prod(self.chunks)

    @property
    def per_shard(self) -> int:
        return math.prod(self.shards) // max(1, self.values)

    def is_inside(self, key: str, places: "np.ndarray[Any, Any]") -> bool:
        """Whether any of these chunks of a shard is within the array: the last shard overhangs."""
        corner = map(int, re.findall(r"\d+", key.partition("/")[2]))
        within = np.unravel_index(places, np.floor_divide(self.shards, self.chunks))
        axes = zip(corner, within, self.shards, self.chunks, self.shape, strict=True)
        inside = [at * shard + place * chunk < size for at, place, shard, chunk, size in axes]
        return bool(np.all(inside, axis=0).any())

    @property
    def decoded_bytes(self) -> int:
        return self.values * self.item_bytes + _SLACK_BYTES

    @property
    def stored_bytes(self) -> int:
        return 2 * self.per_shard * self.decoded_bytes + self.index_bytes

    def expands_too_far(self, stored: bytes) -> bool:
        is_text = "vlen-utf8" in self.codecs
        if self.codecs[-1:] == ["crc32c"]:
            stored = stored[:-_CHECKSUM_BYTES]
        if "blosc" in self.codecs:
            if int.from_bytes(stored[4:8], "little") > self.decoded_bytes:
                return True
            if int.from_bytes(stored[12:16], "little") != len(stored):
                raise ValueError("a chunk is cut short")  # Blosc would read on past its end.
            stored = Blosc().decode(stored) if is_text else stored
        elif not _COMPRESSORS.isdisjoint(self.codecs):
            name = "zstd" if "zstd" in self.codecs else "gzip"
            stream = pa.input_stream(pa.py_buffer(stored), compression=name)
            stored = stream.read(self.decoded_bytes + 1)
            if len(stored) > self.decoded_bytes:
                return True
        return is_text and int.from_bytes(stored[:4], "little") > self.values


@functools.cache
def _cancel_tasks_at_exit(loop: asyncio.AbstractEventLoop) -> None:
    """After one chunk fails, Zarr reads on, and at exit prints a warning for each chunk left."""

    async def cancel() -> None:
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

    @atexit.register
    def run() -> None:
        if loop.is_running():
            wait([asyncio.run_coroutine_threadsafe(cancel(), loop)], _EXIT_SECONDS)


class CheckedStore(Store):
    """A read-only store. It serves chunks only after `open_arrays`, and checks each on its way."""

    supports_writes = supports_deletes = False
    supports_listing = True
    is_consolidated = False

    def __init__(self, root: Root, limits: Limits | None = None, *, sparse: bool = False) -> None:
        super().__init__(read_only=True)
        self._root, self._limits, self._is_sparse = root, limits, sparse
        self._metadata: dict[str, bytes | None] = {}
        self._chunkings: dict[str, _Chunking] = {}
        self.assumed: dict[str, str] = {}
        """By array, the key of a single value that is absent and was read as the fill value."""

    def _refusal(self, finding: str) -> InputError:
        return InputError(f"{self._root} is refused: {finding}")

    def lost(self, key: str) -> UnwrittenError:
        return UnwrittenError(
            f"{self._root}: the chunk {key} is missing, in whole or in part, and would read as "
            "zeros or other data. Is the store truncated? Zarr also leaves out a chunk that holds "
            "only its fill value: in that case write it with to_zarr(write_empty_chunks=True)."
        )

    def open_arrays(self) -> dict[str, "zarr.Array[Any]"]:
        """The arrays at the top of the store, once they are known to be within any limits."""
        if self._limits and isinstance(self._root, LocalRoot):
            self._check_no_links(self._root.path)
        if not any(self._read_metadata(key) for key in ("zarr.json", ".zgroup", ".zarray")):
            raise MissingError(f"{self._root} is no Zarr store, nor a file. Check the address.")
        # On disk a listing costs nothing, and is never out of date.
        is_listed = self._root.is_local and not self._limits
        options: dict[str, Any] = {"use_consolidated": False} if is_listed else {}
        group = zarr.open(self, mode="r", **options)
        if not isinstance(group, zarr.Group):
            raise self._refusal("it is a bare array, with no names. Write it with xarray.")
        self.is_consolidated = group.metadata.consolidated_metadata is not None
        if not (arrays := dict(group.arrays())):
            raise self._refusal(
                "no arrays are found at its top. If its server lists no folders, run "
                "zarr.consolidate_metadata on the store."
            )
        self._chunkings = {name: self._chunking(name, array) for name, array in arrays.items()}
        if self._limits:
            self._check_limits(arrays, self._limits)
        return arrays

    def _check_limits(self, arrays: dict[str, "zarr.Array[Any]"], limits: Limits) -> None:
        if (values := sum(math.prod(array.shape) for array in arrays.values())) > limits.values:
            raise InputError(
                f"{self._root} is too large: it holds {values:,} values, over the limit of "
                f"{limits.values:,}. Is it for another contract or split?"
            )
        for name, array in arrays.items():
            chunking = self._chunkings[name]
            if not re.fullmatch(r"\w[\w .+()-]*", name):
                raise self._refusal(f"the name {name!r} is a path, which could lead out of it.")
            if math.prod(chunking.shards) > 2 * array.size + _SPARE_CHUNK_VALUES:
                raise self._refusal(f"{name} has chunks far larger than itself. Use smaller ones.")
            if max(array.nchunks, chunking.per_shard) > limits.chunks:
                raise self._refusal(f"{name} has over {limits.chunks:,} chunks. Use larger ones.")
            codecs = chunking.codecs
            before_last = codecs[: -2 if codecs[-1:] == ["crc32c"] else -1]
            if set(codecs) - _HARMLESS - _COMPRESSORS or not _COMPRESSORS.isdisjoint(before_last):
                raise self._refusal(
                    f"{name} has the codecs {', '.join(codecs)}. Use just one of Blosc, Zstd and "
                    "gzip."
                )
            if chunking.item_bytes > _TEXT_BYTES:
                raise self._refusal(f"{name} holds neither numbers nor short texts. Remove it.")

    def _check_no_links(self, folder: Path) -> None:
        for entry in os.scandir(folder):
            if entry.is_dir(follow_symlinks=False):
                self._check_no_links(Path(entry.path))
            elif not entry.is_file(follow_symlinks=False):
                raise self._refusal(
                    f"{entry.name} in it is a link, which could read other files. Copy the store "
                    "with links followed (cp -rL)."
                )

    def _chunking(self, name: str, array: "zarr.Array[Any]") -> _Chunking:
        metadata: dict[str, Any] = array.metadata.to_dict()
        index_bytes, index_first, shards = 0, False, array.shards or array.chunks
        if metadata["zarr_format"] == 2:
            steps = [*(metadata["filters"] or ()), metadata["compressor"]]
            codecs = [step["id"] for step in steps if step]
        else:
            steps = list(metadata["codecs"])
            if [step["name"] for step in steps] == ["sharding_indexed"]:
                shard = steps[0]["configuration"]
                steps, index_first = shard["codecs"], shard["index_location"] == "start"
                layout, *checks = shard["index_codecs"]
                is_usual = layout.get("configuration") == {"endian": "little"}
                if not is_usual or checks not in ([], [{"name": "crc32c"}]):
                    raise self._refusal(f"{name} has an unusual shard index. Use the default.")
                per_shard = math.prod(shards) // max(1, math.prod(array.chunks))
                index_bytes = 16 * per_shard + _CHECKSUM_BYTES * len(checks)
            codecs = [step["name"] for step in steps]
        if "sharding_indexed" in codecs:
            raise self._refusal(f"{name} has shards within other codecs. Use plain shards.")
        return _Chunking(
            shape=array.shape,
            chunks=array.chunks,
            shards=shards,
            item_bytes=_TEXT_BYTES if "vlen-utf8" in codecs else array.dtype.itemsize,
            codecs=codecs,
            index_bytes=index_bytes,
            index_first=index_first,
            fills_with_missing=_fills_with_missing(array),
            is_stored_by_value=_is_stored_by_value(name, array),
        )

    def _read_whole(self, key: str, limit: int) -> bytes | None:
        if not self._limits:
            return self._root.read_if_present(key)
        try:
            content = self._root.read(key, 0, limit + 1)
        except MissingError:
            return None
        if len(content) > limit:
            raise self._refusal(f"{key} is too large, at over {limit:,} bytes. Write it again.")
        return content

    def _read_metadata(self, key: str) -> bytes | None:
        """Kept, so that what was screened is what is used."""
        if key not in self._metadata:
            used = sum(len(each) for each in list(self._metadata.values()) if each)
            self._metadata[key] = self._read_whole(key, max(0, MAX_METADATA_BYTES - used))
        return self._metadata[key]

    def _read_object(self, key: str, part: ByteRequest | None) -> bytes | None:
        if key.rpartition("/")[2] in _METADATA:
            return self._read_metadata(key)
        chunking = self._chunkings.get(key.partition("/")[0])
        if chunking is None:
            raise self._refusal(f"{key} belongs to none of its arrays.")
        if part is not None:
            content = self._read_part(key, part, chunking)
        elif (content := self._read_whole(key, chunking.stored_bytes)) is not None:
            self._check_chunks(key, chunking, content, 0, content)
        if content is None:
            self._check_absence(key, chunking)
        return content

    def _check_absence(self, key: str, chunking: _Chunking) -> None:
        """Single values may be absent: Zarr doesn't write a first time that is stored as 0."""
        if chunking.fills_with_missing or self._is_sparse:
            return
        if not chunking.is_stored_by_value:
            raise self.lost(key)
        self.assumed[key.partition("/")[0]] = key

    def _read_part(self, key: str, part: ByteRequest, chunking: _Chunking) -> bytes | None:
        """A shard's index, or some of the chunks that it names."""
        try:
            with self._root.open(key) as file:
                size = file.seek(0, os.SEEK_END)
        except MissingError:
            return None
        if self._limits and size > chunking.stored_bytes:
            raise self._refusal(f"{key} is too large, at {size:,} bytes. Write it again.")
        if isinstance(part, RangeByteRequest):
            start, stop = part.start, part.end
        else:
            start = part.offset if isinstance(part, OffsetByteRequest) else size - part.suffix
            stop = size
        at = 0 if chunking.index_first else max(0, size - chunking.index_bytes)
        index = self._root.read(key, at, at + chunking.index_bytes)
        content = self._root.read(key, max(0, start), stop)
        self._check_chunks(key, chunking, content, start, index)
        return content

    def _check_chunks(
        self, key: str, chunking: _Chunking, content: bytes, start: int, indexed: bytes
    ) -> None:
        """Check each chunk in `content`, which is an object's bytes from `start` on."""
        if len(indexed) < max(1, chunking.index_bytes):
            raise self._refusal(f"{key} is empty or truncated. Write or copy the store again.")
        spans = [[0, len(content)]]
        if chunking.index_bytes:
            at = 0 if chunking.index_first else len(indexed) - chunking.index_bytes
            index = np.frombuffer(indexed, "<u8", 2 * chunking.per_shard, at).reshape(-1, 2)
            absent = np.flatnonzero(index[:, 0] == _ABSENT)
            if len(absent) and chunking.is_inside(key, absent):
                self._check_absence(key, chunking)
            spans = index.tolist()
        for offset, length in spans if self._limits else ():
            if offset != _ABSENT and 0 <= offset - start < len(content):
                stored = content[offset - start : offset - start + length]
                if chunking.expands_too_far(stored):
                    raise self._refusal(f"{key} expands beyond the size of its chunk.")

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        try:
            content = await asyncio.to_thread(self._read_object, key, byte_range)
        except Exception:
            _cancel_tasks_at_exit(asyncio.get_running_loop())
            raise
        return None if content is None else prototype.buffer.from_bytes(content)

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return [await self.get(key, prototype, part) for key, part in key_ranges]

    async def exists(self, key: str) -> bool:
        return await asyncio.to_thread(self._root.exists, key)

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        names = await asyncio.to_thread(self._root.children, prefix)
        if self._limits and len(names) > MAX_ARRAYS:
            raise self._refusal(f"it holds over {MAX_ARRAYS} arrays. Remove some.")
        for name in names:
            # A web server's index page also links to its parent, and to itself in other orders.
            if name.strip(".") and not re.search(r"[?#]", name):
                yield name

    async def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        for key in await asyncio.to_thread(self._root.keys, prefix):
            yield key

    async def set(self, key: str, value: Buffer) -> NoReturn:
        raise NotImplementedError("The store is read-only.")

    async def delete(self, key: str) -> NoReturn:
        raise NotImplementedError("The store is read-only.")

    def __eq__(self, other: object) -> bool:
        return self is other

    def list(self) -> AsyncIterator[str]:
        return self.list_prefix("")
