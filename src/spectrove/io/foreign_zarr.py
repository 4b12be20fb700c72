"""Zarr stores that others wrote. A lost chunk is never read as data.

In a stranger's store, sizes are limited too, no code is run, and nothing outside it is read.
"""

import asyncio
import atexit
import functools
import math
import os
import re
from collections.abc import AsyncIterator, Iterable
from concurrent.futures import wait
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import xarray as xr
import zarr
from zarr.abc.store import ByteRequest, OffsetByteRequest, RangeByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype

from spectrove.errors import MissingError
from spectrove.io.files import too_many_values
from spectrove.io.fills import UnwrittenError
from spectrove.io.local import LocalRoot
from spectrove.io.roots import Root
from spectrove.io.zarr_layout import ChunkLayout, ZarrLimits, refusal

MAX_ARRAYS = 1000
MAX_METADATA_BYTES = 16 << 20

_METADATA = {"zarr.json", ".zarray", ".zattrs", ".zgroup", ".zmetadata"}
_MAX_STEP_RATIO = 1.5
_EXIT_SECONDS = 5


def open_zarr(root: Root, limits: ZarrLimits | None = None, *, sparse: bool = False) -> xr.Dataset:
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
    return bool(is_ordered and abs(steps).max() <= _MAX_STEP_RATIO * usual)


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

    def __init__(
        self, root: Root, limits: ZarrLimits | None = None, *, sparse: bool = False
    ) -> None:
        super().__init__(read_only=True)
        self._root, self._limits, self._is_sparse = root, limits, sparse
        self._metadata: dict[str, bytes | None] = {}
        self._layouts: dict[str, ChunkLayout] = {}
        self.assumed: dict[str, str] = {}
        """By array, the key of a single value that is absent and was read as the fill value."""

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
            raise refusal(self._root, "it is a bare array, with no names. Write it with xarray.")
        self.is_consolidated = group.metadata.consolidated_metadata is not None
        if not (arrays := dict(group.arrays())):
            raise refusal(
                self._root,
                "no arrays are found at its top. If its server lists no folders, run "
                "zarr.consolidate_metadata on the store.",
            )
        origin = str(self._root)
        self._layouts = {name: ChunkLayout(origin, name, array) for name, array in arrays.items()}
        if limits := self._limits:
            if (values := sum(math.prod(array.shape) for array in arrays.values())) > limits.values:
                raise too_many_values(origin, values, limits.values)
            for layout in self._layouts.values():
                layout.check_limits(limits)
        return arrays

    def _check_no_links(self, folder: Path) -> None:
        for entry in os.scandir(folder):
            if entry.is_dir(follow_symlinks=False):
                self._check_no_links(Path(entry.path))
            elif not entry.is_file(follow_symlinks=False):
                raise refusal(
                    self._root,
                    f"{entry.name} in it is a link, which could read other files. Copy the store "
                    "with links followed (cp -rL).",
                )

    def _read_whole(self, key: str, limit: int) -> bytes | None:
        if not self._limits:
            return self._root.read_if_present(key)
        try:
            content = self._root.read(key, 0, limit + 1)
        except MissingError:
            return None
        if len(content) > limit:
            raise refusal(
                self._root, f"{key} is too large, at over {limit:,} bytes. Write it again."
            )
        return content

    def _read_metadata(self, key: str) -> bytes | None:
        """It is read once, so that what was checked is what is used."""
        if key not in self._metadata:
            used = sum(len(content) for content in list(self._metadata.values()) if content)
            self._metadata[key] = self._read_whole(key, max(0, MAX_METADATA_BYTES - used))
        return self._metadata[key]

    def _read_object(self, key: str, part: ByteRequest | None) -> bytes | None:
        if key.rpartition("/")[2] in _METADATA:
            return self._read_metadata(key)
        layout = self._layouts.get(key.partition("/")[0])
        if layout is None:
            raise refusal(self._root, f"{key} belongs to none of its arrays.")
        if part is not None:
            content = self._read_part(key, part, layout)
        elif (content := self._read_whole(key, layout.max_shard_bytes)) is not None:
            self._check_chunks(key, layout, content, 0, content[layout.index_start(len(content)) :])
        if content is None:
            self._check_absence(key, layout)
        return content

    def _check_absence(self, key: str, layout: ChunkLayout) -> None:
        """Single values may be absent: Zarr doesn't write a first time that is stored as 0."""
        if layout.fills_with_missing or self._is_sparse:
            return
        if not layout.has_single_values:
            raise self.lost(key)
        self.assumed[key.partition("/")[0]] = key

    def _read_part(self, key: str, part: ByteRequest, layout: ChunkLayout) -> bytes | None:
        """A shard's index, or some of the chunks that it names."""
        try:
            with self._root.open(key) as file:
                size = file.seek(0, os.SEEK_END)
        except MissingError:
            return None
        if self._limits and size > layout.max_shard_bytes:
            raise refusal(self._root, f"{key} is too large, at {size:,} bytes. Write it again.")
        if isinstance(part, RangeByteRequest):
            start, stop = part.start, part.end
        else:
            start = part.offset if isinstance(part, OffsetByteRequest) else size - part.suffix
            stop = size
        index_start = layout.index_start(size)
        index = self._root.read(key, index_start, index_start + layout.index_bytes)
        content = self._root.read(key, max(0, start), stop)
        self._check_chunks(key, layout, content, start, index)
        return content

    def _check_chunks(
        self, key: str, layout: ChunkLayout, content: bytes, start: int, index: bytes
    ) -> None:
        """Check each chunk in `content`, which is a shard's bytes from `start` on."""
        truncated = refusal(
            self._root, f"{key} is empty or truncated. Write or copy the store again."
        )
        if not content or len(index) < layout.index_bytes:
            raise truncated
        spans = layout.spans(index) if layout.index_bytes else [[0, len(content)]]
        if layout.lacks_chunks(key, spans):
            self._check_absence(key, layout)
        for offset, length in spans:
            is_here = 0 <= offset - start < len(content)
            if is_here and layout.is_cut_short(memoryview(content)[offset - start :][:length]):
                raise truncated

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
            raise refusal(self._root, f"it holds over {MAX_ARRAYS} arrays. Remove some.")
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
