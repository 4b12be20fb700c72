"""HDF5 files from anyone: nothing outside the file is read, and declared sizes are limited."""

import itertools
import math
import mmap
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import deflate
import h5py
import numpy as np
from h5py import h5d, h5l, h5t, h5z
from numpy.typing import NDArray

from spectrove.errors import InputError, first_few
from spectrove.io.files import LocalFile, readable, too_many_values
from spectrove.io.fills import NETCDF_FILLS, UnwrittenError, is_declared_missing

MAX_OBJECTS = 1000
"""In a file that is read as netCDF."""

_MAX_TEXTS_IN_ATTRIBUTE = 64
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_MAX_TEXT_BYTES = 1024
_SPARE_CHUNK_BYTES = 16 << 20
_HARMLESS = {h5z.FILTER_SHUFFLE, h5z.FILTER_FLETCHER32}
_COMPRESSORS = {h5z.FILTER_DEFLATE, h5z.FILTER_LZF}
_DEFLATE_PIPELINES = ([h5z.FILTER_DEFLATE], [h5z.FILTER_SHUFFLE, h5z.FILTER_DEFLATE])


def linked(origin: str, name: str, how: str) -> InputError:
    return InputError(
        f"{origin} is refused: {name} {how}, which could read other files. Store the values in "
        "the file itself."
    )


def unwritten_variables(file: h5py.File) -> list[str]:
    """The variables of a netCDF-4 file that have unwritten values which don't decode to missing.

    A chunk that was never written reads as HDF5's fill value, which is by default zero. So does
    the end of a variable that is shorter than its unlimited dimension.
    """
    arrays = [
        array
        for array in file.values()
        if isinstance(array, h5py.Dataset) and array.shape and array.dtype.kind in "fiu"
        if _BARE_DIMENSION not in str(array.attrs.get("NAME"))
    ]
    unlimited = [
        (array.name, scales[0].name if len(scales) else array.name, size)
        for array in arrays
        for scales, size, most in zip(array.dims, array.shape, array.maxshape, strict=True)
        if most is None and (len(scales) or array.is_scale)
    ]
    longest = dict(sorted((dim, size) for _, dim, size in unlimited))
    short = {name for name, dim, size in unlimited if size < longest[dim]}
    return [
        array.name.lstrip("/")
        for array in arrays
        if not _fills_with_missing(array) and (array.name in short or not _is_written(array))
    ]


def _fills_with_missing(array: h5py.Dataset) -> bool:
    if array.id.get_create_plist().get_fill_time() == h5d.FILL_TIME_NEVER:
        return False
    default = NETCDF_FILLS.get(array.dtype.str[1:], np.nan)
    return is_declared_missing(array.fillvalue, ChainMap(array.attrs, {"_FillValue": default}))


def _is_written(array: h5py.Dataset) -> bool:
    if not array.chunks:
        return array.id.get_storage_size() > 0 or not array.size
    wanted = math.prod(-(-n // c) for n, c in zip(array.shape, array.chunks, strict=True))
    return bool(array.id.get_num_chunks() >= wanted)


def unwritten(origin: str, name: str) -> UnwrittenError:
    return UnwrittenError(f"{origin}: {name} was never written in full. Did its writer stop early?")


class Hdf5File:
    """An open file. Reach its objects through `member` and `array`, which follow no links."""

    def __init__(self, file: LocalFile, root: h5py.File) -> None:
        self.path, self.origin, self.root = file.path, file.origin, root
        self.size = file.path.stat().st_size

    def find(self, *names: str) -> str | None:
        """The first of `names` at the top of the file."""
        with readable(self.origin, "HDF5"):
            return next((name for name in names if self.root.id.links.exists(name.encode())), None)

    def address(self, name: str, group: h5py.Group) -> int:
        """Where in the file an object's header is."""
        if not group.id.links.exists(name.encode()):
            raise InputError(
                f"{self.origin} has no {name} in {group.name}, which holds "
                f"{first_few(group) or 'nothing'}. Is it the right file?"
            )
        link = group.id.links.get_info(name.encode())
        if link.type != h5l.TYPE_HARD:
            raise linked(self.origin, name, "is a soft or external link")
        return int(link.u)

    def member(self, name: str, group: h5py.Group | None = None) -> h5py.HLObject:
        group = self.root if group is None else group
        with readable(self.origin, "HDF5"):
            self.address(name, group)
            return group[name]

    def group(self, name: str, group: h5py.Group | None = None) -> h5py.Group:
        found = self.member(name, group)
        if not isinstance(found, h5py.Group):
            raise InputError(f"{self.origin}: {found.name} is no group. Is it the right file?")
        return found

    def array(self, name: str, group: h5py.Group | None = None) -> "Hdf5Array":
        """An array of numbers."""
        found = self.member(name, group)
        with readable(self.origin, "HDF5"):
            if not isinstance(found, h5py.Dataset) or found.dtype.kind not in "fiu":
                raise InputError(f"{self.origin}: {found.name} is no array of real numbers.")
            array = Hdf5Array(self, found)
            if not _is_written(found):
                raise unwritten(self.origin, found.name)
        return array

    def attribute(self, name: str, holder: h5py.HLObject | None = None) -> object:
        """An attribute, or None. A single value comes bare, and text as `str`."""
        holder = self.root if holder is None else holder
        with readable(self.origin, "HDF5"):
            if name not in holder.attrs:
                return None
            self._check_attribute(holder, name)
            value = holder.attrs[name]
            if isinstance(value, h5py.Empty):
                return None
            items = np.ravel(np.asarray(value, dtype=object)).tolist()
            items = [item.decode() if isinstance(item, bytes) else item for item in items]
        return items[0] if len(items) == 1 else items

    def _check_attribute(self, holder: h5py.HLObject, name: str) -> None:
        # Each element may point at the same long text.
        stored = holder.attrs.get_id(name)
        if stored.dtype.hasobject and math.prod(stored.shape or ()) > _MAX_TEXTS_IN_ATTRIBUTE:
            raise InputError(
                f"{self.origin}: the attribute {name} lists over {_MAX_TEXTS_IN_ATTRIBUTE} texts, "
                "the limit. Remove it."
            )

    def screen(self, max_values: int) -> None:
        """Check all that the file declares, before a library that trusts its files reads it."""
        names: list[bytes] = []

        def collect(name: bytes) -> bool | None:
            names.append(name)
            return len(names) > MAX_OBJECTS or None

        with readable(self.origin, "HDF5"):
            self.root.id.links.iterate(collect)
            if len(names) > MAX_OBJECTS:
                raise InputError(f"{self.origin} holds over {MAX_OBJECTS} arrays. Remove some.")
            members = [self.member(name.decode()) for name in names]
            for holder in [self.root, *members]:
                for name in holder.attrs:
                    if name != "REFERENCE_LIST":
                        self._check_attribute(holder, name)
            if groups := [item.name for item in members if not isinstance(item, h5py.Dataset)]:
                raise InputError(
                    f"{self.origin} has the group {groups[0]}. Put the predictions at the top of "
                    "the file, and nothing beside them."
                )
            values = sum(math.prod(Hdf5Array(self, member).shape) for member in members)
        if values > max_values:
            raise too_many_values(self.origin, values, max_values)


@contextmanager
def open_hdf5(file: LocalFile) -> Iterator[Hdf5File]:
    unfinished = InputError(f"{file.origin} is still open for writing. Close it first.")
    with readable(file.origin, "HDF5"):
        try:
            # With any but the default locking, a file that a notebook has open too is refused.
            root = h5py.File(file.path, "r")
        except BlockingIOError as error:
            raise unfinished from error
    with root:
        if root.mode != "r":  # This process writes it, so not all values are on the disk.
            raise unfinished
        yield Hdf5File(file, root)


class Hdf5Array:
    """A dataset. The usual layouts are read around the HDF5 library, whose lock stalls threads."""

    def __init__(self, file: Hdf5File, dataset: h5py.Dataset) -> None:
        self._file, self.dataset, self.name = file, dataset, dataset.name
        settings = dataset.id.get_create_plist()
        if settings.get_layout() == h5d.VIRTUAL:
            raise linked(file.origin, self.name, "is a virtual dataset")
        if settings.get_external_count():
            raise linked(file.origin, self.name, "has external storage")
        self.shape: tuple[int, ...] = (0,) if dataset.shape is None else dataset.shape
        self.chunks: tuple[int, ...] | None = dataset.chunks
        self.offset: int | None = dataset.id.get_offset()
        """Where the values start in the file, if they are stored in one plain run."""
        self.dtype: np.dtype[Any] = dataset.dtype
        self.is_plain: bool = dataset.id.get_type() == h5t.py_create(self.dtype)
        """Whether NumPy can take the stored bytes as they are."""
        self._filters = [settings.get_filter(step)[0] for step in range(settings.get_nfilters())]
        self._chunk_bytes = math.prod(self.chunks or ()) * self.dtype.itemsize
        self._check_storage()

    def _refusal(self, finding: str) -> InputError:
        return InputError(f"{self._file.origin}: {self.name} {finding}")

    def _check_storage(self) -> None:
        steps = [code for code in self._filters if code != h5z.FILTER_FLETCHER32]
        known = set(self._filters) <= _HARMLESS | _COMPRESSORS
        if not known or not _COMPRESSORS.isdisjoint(steps[:-1]):
            raise self._refusal("has filters that are not read. Use gzip, lzf or no compression.")
        is_text = h5py.check_string_dtype(self.dtype) is not None
        if self.dtype.itemsize > _MAX_TEXT_BYTES or (self.dtype.hasobject and not is_text):
            raise self._refusal("holds neither numbers nor short texts. Remove it.")
        nbytes = math.prod(self.shape) * self.dtype.itemsize
        if self._chunk_bytes > 2 * nbytes + _SPARE_CHUNK_BYTES:
            raise self._refusal("has chunks far larger than itself. Use smaller chunks.")
        if self.offset is not None and self.offset + nbytes > self._file.size:
            raise self._refusal("is truncated. Write or copy the file again.")

    def read(self, axis: int = 0, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """Rows `start` to `stop` of one axis."""
        with readable(self._file.origin, "HDF5"):
            if not self.shape:
                return np.asarray(self.dataset[()])
            start, stop, _ = slice(start, stop).indices(self.shape[axis])
            direct = self.offset is not None or self._filters in _DEFLATE_PIPELINES
            if direct and self.is_plain and start < stop and 0 not in self.shape:
                return self._read_directly(axis, start, stop)
            return np.asarray(self.dataset[(slice(None),) * axis + (slice(start, stop),)])

    def _read_directly(self, axis: int, start: int, stop: int) -> NDArray[Any]:
        if self.offset is not None and axis == 0:
            return self._mapped(self.offset, start, stop)
        out = np.empty((*self.shape[:axis], stop - start, *self.shape[axis + 1 :]), self.dtype)
        if self.offset is not None:
            self._gather(self.offset, axis, start, out)
            return out
        first = [start if dim == axis else 0 for dim in range(out.ndim)]
        for corner in self._corners(axis, start, stop):
            chunk = self._chunk(corner)
            source, target = [], []
            for at, origin, size, room in zip(corner, first, chunk.shape, out.shape, strict=True):
                low, high = max(at, origin), min(at + size, origin + room)
                source.append(slice(low - at, high - at))
                target.append(slice(low - origin, high - origin))
            out[tuple(target)] = chunk[tuple(source)]
        return out

    def _mapped(self, offset: int, start: int, stop: int) -> NDArray[Any]:
        """Rows mapped into memory with no copy, for as long as the returned array lives."""
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        offset += start * row_bytes
        lead = offset % mmap.ALLOCATIONGRANULARITY
        with self._file.path.open("rb") as file:
            length = lead + (stop - start) * row_bytes
            pages = mmap.mmap(file.fileno(), length, access=mmap.ACCESS_READ, offset=offset - lead)
        return np.frombuffer(pages, self.dtype, offset=lead).reshape(-1, *self.shape[1:])

    def _gather(self, offset: int, axis: int, start: int, out: NDArray[Any]) -> None:
        """Rows of an inner axis lie in many short runs, all through the array."""
        row_bytes = math.prod(self.shape[axis + 1 :]) * self.dtype.itemsize
        runs = out.reshape(math.prod(self.shape[:axis]), -1)
        with self._file.path.open("rb", buffering=0) as file:
            for index, run in enumerate(runs):
                file.seek(offset + (index * self.shape[axis] + start) * row_bytes)
                file.readinto(run.data)

    def _corners(self, axis: int, start: int, stop: int) -> Iterator[tuple[int, ...]]:
        assert self.chunks is not None
        steps = [range(0, n, c) for n, c in zip(self.shape, self.chunks, strict=True)]
        steps[axis] = range(start - start % self.chunks[axis], stop, self.chunks[axis])
        return itertools.product(*steps)

    def _chunk(self, corner: tuple[int, ...]) -> NDArray[Any]:
        skipped, content = self.dataset.id.read_direct_chunk(corner)
        applied = [code for step, code in enumerate(self._filters) if not skipped >> step & 1]
        if h5z.FILTER_DEFLATE in applied:
            try:
                content = deflate.zlib_decompress(content, self._chunk_bytes)
            except deflate.DeflateError as error:
                raise self._refusal(
                    "has a chunk that is damaged, or expands beyond its size. Write it again."
                ) from error
        if h5z.FILTER_SHUFFLE in applied:
            planes = np.frombuffer(content, np.uint8).reshape(self.dtype.itemsize, -1)
            content = np.stack(list(planes), axis=1)
        return np.frombuffer(content, self.dtype).reshape(self.chunks or ())
