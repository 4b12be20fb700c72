"""Zarr stores from anyone: nothing outside the store is read, run, or expanded without bound."""

import asyncio
import math
import os
import re
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import zarr
from numcodecs import Blosc
from zarr.abc.store import ByteRequest, OffsetByteRequest, RangeByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype

from spectrove.errors import InputError, MissingError
from spectrove.store.root import LocalRoot, Root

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


@dataclass(frozen=True)
class _Chunking:
    """What an array's metadata allows each of its stored objects to be."""

    values: int
    """In a chunk."""
    item_bytes: int
    codecs: list[str]
    per_shard: int
    index_bytes: int
    index_first: bool
    fills_zeros: bool
    """Whether a lost chunk would read as numbers that a model may have predicted."""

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


class ScreenedStore(Store):
    """A read-only store. It serves chunks only after `screen`, and checks each on its way."""

    supports_writes = supports_deletes = False
    supports_listing = True
    is_consolidated = False

    def __init__(self, root: Root) -> None:
        super().__init__(read_only=True)
        self._root = root
        self._metadata: dict[str, bytes | None] = {}
        self._chunkings: dict[str, _Chunking] = {}

    def _refusal(self, finding: str) -> InputError:
        return InputError(f"{self._root} is refused: {finding}")

    def screen(self, max_values: int, max_chunks: int) -> None:
        """Refuse the store unless its arrays are within the limits, and are safe to decode."""
        if isinstance(self._root, LocalRoot):
            self._check_no_links(self._root.path)
        if not any(self._read_metadata(key) for key in ("zarr.json", ".zgroup", ".zarray")):
            raise MissingError(f"{self._root} is no Zarr store, nor a file. Check the address.")
        group = zarr.open(self, mode="r")
        if not isinstance(group, zarr.Group):
            raise self._refusal("it is a bare array, with no names. Write it with xarray.")
        self.is_consolidated = group.metadata.consolidated_metadata is not None
        arrays = dict(group.arrays())
        if (values := sum(math.prod(each.shape) for each in arrays.values())) > max_values:
            raise InputError(
                f"{self._root} is too large: it holds {values:,} values, over the limit of "
                f"{max_values:,}. Is it for another contract or split?"
            )
        for name, array in arrays.items():
            if not re.fullmatch(r"\w[\w .+()-]*", name):
                raise self._refusal(f"the name {name!r} is a path, which could lead out of it.")
            if math.prod(array.shards or array.chunks) > 2 * array.size + _SPARE_CHUNK_VALUES:
                raise self._refusal(f"{name} has chunks far larger than itself. Use smaller ones.")
            if max(array.nchunks, self._per_shard(array)) > max_chunks:
                raise self._refusal(f"{name} has over {max_chunks:,} chunks. Use larger ones.")
            self._chunkings[name] = self._chunking(name, array)

    def _check_no_links(self, folder: Path) -> None:
        for entry in os.scandir(folder):
            if entry.is_dir(follow_symlinks=False):
                self._check_no_links(Path(entry.path))
            elif not entry.is_file(follow_symlinks=False):
                raise self._refusal(
                    f"{entry.name} in it is a link, which could read other files. Copy the store "
                    "with links followed (cp -rL)."
                )

    @staticmethod
    def _per_shard(array: "zarr.Array[Any]") -> int:
        return math.prod(array.shards or array.chunks) // max(1, math.prod(array.chunks))

    def _chunking(self, name: str, array: "zarr.Array[Any]") -> _Chunking:
        metadata: dict[str, Any] = array.metadata.to_dict()
        index_bytes, index_first = 0, False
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
                index_bytes = 16 * self._per_shard(array) + _CHECKSUM_BYTES * len(checks)
            codecs = [step["name"] for step in steps]
        before_last = codecs[: -2 if codecs[-1:] == ["crc32c"] else -1]
        if set(codecs) - _HARMLESS - _COMPRESSORS or not _COMPRESSORS.isdisjoint(before_last):
            raise self._refusal(
                f"{name} has the codecs {', '.join(codecs)}. Use just one of Blosc, Zstd and gzip."
            )
        item_bytes = _TEXT_BYTES if "vlen-utf8" in codecs else array.dtype.itemsize
        if item_bytes > _TEXT_BYTES:
            raise self._refusal(f"{name} holds neither numbers nor short texts. Remove it.")
        values, per_shard = math.prod(array.chunks), self._per_shard(array)
        zeros = array.dtype.kind == "f" and not array.fill_value
        return _Chunking(values, item_bytes, codecs, per_shard, index_bytes, index_first, zeros)

    def _read_whole(self, key: str, limit: int) -> bytes | None:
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
        if content is None and chunking.fills_zeros:
            raise self._refusal(
                f"{key} is missing, and would read as zeros. Is the store truncated? If not, write "
                "it with NaN as its fill value."
            )
        return content

    def _read_part(self, key: str, part: ByteRequest, chunking: _Chunking) -> bytes | None:
        """A shard's index, or some of the chunks that it names."""
        try:
            with self._root.open(key) as file:
                size = file.seek(0, os.SEEK_END)
        except MissingError:
            return None
        if size > chunking.stored_bytes:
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
        spans = [[0, len(content)]]
        if chunking.index_bytes:
            at = 0 if chunking.index_first else len(indexed) - chunking.index_bytes
            spans = (
                np.frombuffer(indexed, "<u8", 2 * chunking.per_shard, at).reshape(-1, 2).tolist()
            )
        for offset, length in spans:
            if offset != _ABSENT and 0 <= offset - start < len(content):
                stored = content[offset - start : offset - start + length]
                if chunking.expands_too_far(stored):
                    raise self._refusal(f"{key} expands beyond the size of its chunk.")

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        content = await asyncio.to_thread(self._read_object, key, byte_range)
        return None if content is None else prototype.buffer.from_bytes(content)

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return [await self.get(key, prototype, part) for key, part in key_ranges]

    async def exists(self, key: str) -> bool:
        return await asyncio.to_thread(self._root.exists, key)

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        names = await asyncio.to_thread(self._root.children, prefix)
        if len(names) > MAX_ARRAYS:
            raise self._refusal(f"it holds over {MAX_ARRAYS} arrays. Remove some.")
        for name in names:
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
