"""Reading Zarr stores that others wrote, so that a lost chunk is never taken for data.

In an untrusted store, sizes are limited too, no code is run, and nothing outside it is read.
"""

import asyncio
import atexit
import base64
import functools
import itertools
import math
import os
import re
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import wait
from typing import Any, NamedTuple, NoReturn

import numpy as np
import xarray as xr
import zarr
from numpy.typing import NDArray
from zarr.abc.store import ByteRequest, RangeByteRequest, Store, SuffixByteRequest
from zarr.core.buffer import Buffer, BufferPrototype

from spectrove.errors import InputError, MissingError
from spectrove.io import array_checks
from spectrove.io.files import check_size
from spectrove.io.local import LocalRoot
from spectrove.io.roots import Root

_METADATA = {2: (".zmetadata", ".zgroup", ".zarray", ".zattrs"), 3: ("zarr.json",)}
_MAX_STEP_RATIO = 1.5
_SLACK_BYTES = 4096
_ABSENT = 2**64 - 1  # The offset, in a shard's index, of a chunk that is not stored.


class ZarrLimits(NamedTuple):
    """The most that an untrusted store may hold: values in all, and chunks in one array."""

    values: int
    chunks: int


def open_zarr(root: Root, limits: ZarrLimits | None = None, *, sparse: bool = False) -> xr.Dataset:
    """A store's variables, lazy and not decoded. Give `limits` unless it is the user's own.

    Reading a lost chunk raises an `UnwrittenError`, unless its fill value decodes to missing, or
    the user vouches that the store is `sparse`: it leaves out chunks that hold only that value.
    """
    store: Any = _CheckedStore(root, limits, sparse)
    consolidated = store.group.metadata.consolidated_metadata is not None
    dataset = xr.open_dataset(
        store, engine="zarr", cache=False, decode_cf=False, consolidated=consolidated
    )
    for name, key in list(store.absent_values.items()):
        if not _fits_axis(dataset[name].to_numpy(), store.group[name].fill_value or 0):
            raise _lost(root, key)
    return dataset


def zarr_group(root: Root, limits: ZarrLimits) -> zarr.Group:
    """A store's arrays, which need not name their dimensions, with the same checks."""
    return _CheckedStore(root, limits).group


def possible_keys(root: Root) -> Iterator[str]:
    """Every key that a store's metadata allows, for a server that lists no folders."""
    top = _CheckedStore(root).group
    for path, node in [("", top), *top.members(max_depth=None)]:
        names = list(_METADATA[top.metadata.zarr_format])
        if isinstance(node, zarr.Array):
            counts = np.ceil(np.divide(node.shape, node.shards or node.chunks)).astype(int)
            names += map(node.metadata.encode_chunk_key, itertools.product(*map(range, counts)))
        yield from (f"{path}/{name}".lstrip("/") for name in names)


def _lost(root: Root, key: str) -> InputError:
    return array_checks.UnwrittenError(
        f"{root}: the chunk {key} is missing, in whole or in part, and would read as zeros or "
        "other data. Is the store truncated? Zarr also leaves out a chunk that holds only its "
        "fill value: in that case write it with to_zarr(write_empty_chunks=True)."
    )


def _fits_axis(values: NDArray[Any], fill: object) -> bool:
    """Whether an axis is ordered, and its steps beside `fill` are about as long as the others."""
    steps, is_fill = np.diff(values.ravel().astype(float)), values.ravel() == fill
    usual = max(abs(steps[~(is_fill[1:] | is_fill[:-1])]), default=np.inf)
    is_ordered = (steps > 0).all() or (steps < 0).all()
    return bool(is_ordered and (abs(steps) <= _MAX_STEP_RATIO * usual).all())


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
            wait([asyncio.run_coroutine_threadsafe(cancel(), loop)], timeout=5)


class _Layout:
    """How one array is stored, by its metadata. With no shards, each chunk counts as one."""

    def __init__(self, root: Root, array: "zarr.Array[Any]") -> None:
        self.array, self.where = array, f"{root}: {array.path}"
        self.grid = np.floor_divide(array.shards or array.chunks, array.chunks).astype(int)
        """The chunks in a shard, along each axis."""
        self.per_shard = math.prod(self.grid.tolist())
        self.index_bytes, self.is_index_first = 0, False
        metadata: dict[str, Any] = array.metadata.to_dict()
        steps = metadata.get("codecs") or [*(metadata["filters"] or ()), metadata["compressor"]]
        if array.shards:
            shard = steps[0]["configuration"]
            steps, self.is_index_first = shard["codecs"], shard["index_location"] == "start"
            encoding, *checksums = shard["index_codecs"]
            is_usual = encoding.get("configuration") == {"endian": "little"}
            if not is_usual or checksums not in ([], [{"name": "crc32c"}]):
                raise InputError(f"{self.where} has an unusual shard index. Use the default.")
            self.index_bytes = 16 * self.per_shard + 4 * len(checksums)
        names = [step.get("id") or step["name"] for step in steps if step]
        self.codecs = [name for name in names if name != "crc32c"]
        if "sharding_indexed" in names:
            raise InputError(f"{self.where} has shards within other codecs. Use plain shards.")
        item_bytes = array_checks.MAX_TEXT_BYTES if "vlen-utf8" in names else array.dtype.itemsize
        self.max_bytes = 2 * self.per_shard * (math.prod(array.chunks) * item_bytes + _SLACK_BYTES)

    @property
    def fills_with_missing(self) -> bool:
        """Whether a chunk that is absent decodes to missing values."""
        array = self.array
        if array.metadata.zarr_format == 2:  # xarray takes its fill value for `_FillValue`.
            return array.fill_value is not None and array.dtype.kind in "fiuMm"
        attrs: dict[str, Any] = dict(array.attrs)
        if array.dtype.kind == "f" and isinstance(text := attrs.get("_FillValue"), str):
            attrs["_FillValue"] = np.frombuffer(base64.b64decode(text), "<f8").astype(array.dtype)
        return array_checks.is_declared_missing(array.fill_value, attrs)

    @property
    def has_single_values(self) -> bool:
        """Whether it is one value, or an axis with a chunk for each value, as appending makes."""
        array = self.array
        dims = getattr(array.metadata, "dimension_names", array.attrs.get("_ARRAY_DIMENSIONS"))
        return array.size == 1 or (array.chunks == (1,) and dims in ([array.path], (array.path,)))

    def spans(self, key: str, index: bytes) -> list[list[int]]:
        """The offset and length of a shard's chunks, except those beyond the array's edge."""
        spans = np.frombuffer(index, "<u8", 2 * self.per_shard).reshape(*self.grid, 2)
        shard = [int(number) for number in re.findall(r"\d+", key.partition("/")[2])]
        inside = np.ceil(np.divide(self.array.shape, self.array.chunks)) - shard * self.grid
        return list(spans[*map(slice, inside.astype(int))].reshape(-1, 2).tolist())


class _CheckedStore(Store):
    """A read-only store that checks its metadata when it is made, and each chunk as it is read."""

    supports_writes = supports_deletes = False
    supports_listing = True

    def __init__(self, root: Root, limits: ZarrLimits | None = None, sparse: bool = False) -> None:
        super().__init__(read_only=True)
        self._root, self._limits, self._is_sparse = root, limits, sparse
        # Metadata is read once, so that what was checked is what is used.
        self._read_metadata = functools.cache(root.read_if_present)
        self.absent_values: dict[str, str] = {}
        """By array, the key of a single value that is absent and was read as the fill value."""
        for path in root.path.rglob("*") if limits and isinstance(root, LocalRoot) else ():
            if path.is_symlink() or not (path.is_file() or path.is_dir()):
                raise array_checks.linked(root.url, path.name, "in it is a link")
        if not any(map(self._read_metadata, ("zarr.json", ".zgroup", ".zarray"))):
            raise MissingError(f"{root} is no Zarr store, nor a file. Check the address.")
        # On disk a listing costs nothing, and is never out of date.
        options: dict[str, Any] = {"use_consolidated": False} if root.is_local else {}
        group = zarr.open(self, mode="r", **({} if limits else options))
        if not isinstance(group, zarr.Group):
            raise InputError(f"{root} is a bare array, with no names. Write it with xarray.")
        self.group = group
        self._layouts = {name: _Layout(root, array) for name, array in group.arrays()}
        if not self._layouts:
            raise InputError(
                f"{root} has no arrays at its top. If its server lists no folders, run "
                "zarr.consolidate_metadata on the store."
            )
        if limits:
            self._check_limits(limits)

    def _check_limits(self, limits: ZarrLimits) -> None:
        values = sum(layout.array.size for layout in self._layouts.values())
        check_size(values, limits.values, self._root.url, "holds", "values")
        check_size(len(self._layouts), array_checks.MAX_ARRAYS, self._root.url, "has", "arrays")
        for name, layout in self._layouts.items():
            if not re.fullmatch(r"\w[\w .+()-]*", name):
                raise array_checks.linked(self._root.url, f"the name {name!r}", "is a path")
            array_checks.check_storage(layout.where, layout.array, layout.codecs)
            if max(layout.array.nchunks, layout.per_shard) > limits.chunks:
                raise InputError(f"{layout.where} has over {limits.chunks:,} chunks. Use fewer.")

    def _read(self, key: str, part: ByteRequest | None) -> bytes | None:
        if key.rpartition("/")[2] in _METADATA[2] + _METADATA[3]:
            return self._read_metadata(key)
        layout = self._layouts[key.partition("/")[0]]
        try:
            content, is_complete = self._read_chunks(key, part, layout)
        except MissingError:
            content, is_complete = None, False
        if not (is_complete or self._is_sparse or layout.fills_with_missing):
            if not layout.has_single_values:  # Zarr doesn't write a first time that is 0.
                raise _lost(self._root, key)
            self.absent_values[layout.array.path] = key
        return content

    def _read_chunks(self, key: str, part: Any, layout: _Layout) -> tuple[bytes, bool]:
        """A chunk, a shard or a part of a shard, and whether the shard has all of its chunks."""
        root, limit = self._root, layout.max_bytes if self._limits else None
        truncated = InputError(f"{root}: {key} is empty or truncated. Write or copy it again.")
        if layout.index_bytes:
            with root.open(key, limit) as file:
                check_size(size := file.seek(0, os.SEEK_END), limit, f"{root}: {key}")
            if size < layout.index_bytes:
                raise truncated
            first = 0 if layout.is_index_first else size - layout.index_bytes
            spans = layout.spans(key, root.read(key, first, first + layout.index_bytes))
            start, stop = (
                (part.start, part.end) if isinstance(part, RangeByteRequest) else (0, size)
            )
            start = size - part.suffix if isinstance(part, SuffixByteRequest) else start
            content = root.read(key, start, stop)
        else:
            content = root.read(key, 0, limit and limit + 1)
            check_size(len(content), limit, f"{root}: {key}")
            start, spans = 0, [[0, len(content)]]
        if not content:
            raise truncated
        # Blosc trusts the length that a chunk declares, and would read on into other memory.
        for offset, length in spans if layout.codecs[-1:] == ["blosc"] else ():
            chunk = memoryview(content)[offset - start :][:length]
            declared = max(16, int.from_bytes(chunk[12:16], "little"))
            if 0 <= offset - start < len(content) and len(chunk) < declared:
                raise truncated
        return content, all(offset != _ABSENT for offset, _ in spans)

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        try:
            content = await asyncio.to_thread(self._read, key, byte_range)
        except Exception:
            _cancel_tasks_at_exit(asyncio.get_running_loop())
            raise
        return None if content is None else prototype.buffer.from_bytes(content)

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        names = await asyncio.to_thread(self._root.children, prefix)
        if self._limits:
            check_size(len(names), array_checks.MAX_ARRAYS, self._root.url, "has", "arrays")
        for name in names:
            # A web server's index page also links to its parent, and to itself in other orders.
            if name.strip(".") and not re.search(r"[?#]", name):
                yield name

    def _unused(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError("Reading a store needs only `get` and `list_dir`.")

    set = delete = exists = get_partial_values = list_prefix = list = _unused
    __eq__ = object.__eq__
