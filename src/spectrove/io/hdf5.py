"""Reading untrusted HDF5 files: nothing outside the file is read, and sizes are limited."""

import math
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import deflate
import h5py
import numpy as np
from h5py import h5d, h5l, h5t, h5z
from numpy.typing import NDArray

from spectrove.errors import InputError, first_few
from spectrove.io import array_checks
from spectrove.io.array_checks import NETCDF_FILLS, UnwrittenError, is_declared_missing
from spectrove.io.files import LocalFile, check_size, readable

_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_CODECS = {h5z.FILTER_DEFLATE: "gzip", h5z.FILTER_LZF: "lzf", h5z.FILTER_SHUFFLE: "shuffle"}
_DEFLATE_PIPELINES = ([h5z.FILTER_DEFLATE], [h5z.FILTER_SHUFFLE, h5z.FILTER_DEFLATE])


def unwritten_variables(file: h5py.File) -> list[str]:
    """The variables of a netCDF-4 file that have unwritten values which don't decode to missing.

    A chunk that was never written reads as HDF5's fill value, which is by default zero. So does
    the end of a variable that is shorter than its unlimited dimension.
    """
    arrays = {
        name: array
        for name, array in file.items()
        if isinstance(array, h5py.Dataset) and array.shape and array.dtype.kind in "fiu"
        if _BARE_DIMENSION not in str(array.attrs.get("NAME"))
    }
    unlimited = [
        (name, scales[0].name if len(scales) else array.name, size)
        for name, array in arrays.items()
        for scales, size, most in zip(array.dims, array.shape, array.maxshape, strict=True)
        if most is None and (len(scales) or array.is_scale)
    ]
    longest = dict(sorted((dim, size) for _, dim, size in unlimited))
    short = {name for name, dim, size in unlimited if size < longest[dim]}
    incomplete = [name for name in arrays if name in short or not _is_written(arrays[name])]
    return [name for name in incomplete if not _fills_with_missing(arrays[name])]


def _fills_with_missing(array: h5py.Dataset) -> bool:
    attrs = ChainMap(array.attrs, {"_FillValue": NETCDF_FILLS.get(array.dtype.str[1:], np.nan)})
    is_filled = array.id.get_create_plist().get_fill_time() != h5d.FILL_TIME_NEVER
    return is_filled and is_declared_missing(array.fillvalue, attrs)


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
            raise array_checks.linked(self.origin, name, "is a soft or external link")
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
        """An array of numbers that was written in full."""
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
        with readable(self.origin, "HDF5"):
            value = (self.root if holder is None else holder).attrs.get(name)
            items = np.ravel(np.asarray(None if isinstance(value, h5py.Empty) else value, object))
            decoded = [item.decode() if isinstance(item, bytes) else item for item in items]
        return decoded[0] if len(decoded) == 1 else decoded

    def screen(self, max_values: int) -> None:
        """Check all that a netCDF file declares, before a library that trusts it reads it."""
        with readable(self.origin, "HDF5"):
            check_size(len(self.root), array_checks.MAX_ARRAYS, self.origin, "has", "arrays")
            members = [self.member(name) for name in self.root]
            if groups := [item.name for item in members if not isinstance(item, h5py.Dataset)]:
                raise InputError(
                    f"{self.origin} has the group {groups[0]}. Put the predictions at the top of "
                    "the file, and nothing beside them."
                )
            values = sum(math.prod(Hdf5Array(self, member).shape) for member in members)
        check_size(values, max_values, self.origin, "holds", "values")


@contextmanager
def open_hdf5(file: LocalFile) -> Iterator[Hdf5File]:
    """Open a file for reading, unless some process is still writing it."""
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
        self._where, settings = f"{file.origin}: {self.name}", dataset.id.get_create_plist()
        if settings.get_layout() == h5d.VIRTUAL or settings.get_external_count():
            raise array_checks.linked(file.origin, self.name, "is virtual or has external storage")
        self.shape: tuple[int, ...] = (0,) if dataset.shape is None else dataset.shape
        self.chunks: tuple[int, ...] = dataset.chunks or ()
        self.offset: int | None = dataset.id.get_offset()
        """Where the values start in the file, if they are stored in one plain run."""
        self.dtype: np.dtype[Any] = dataset.dtype
        self.is_plain: bool = dataset.id.get_type() == h5t.py_create(self.dtype)
        """Whether NumPy can take the stored bytes as they are."""
        self._filters = [settings.get_filter(step)[0] for step in range(settings.get_nfilters())]
        codes = [code for code in self._filters if code != h5z.FILTER_FLETCHER32]
        array_checks.check_storage(self._where, dataset, [_CODECS.get(c, str(c)) for c in codes])
        if self.dtype.hasobject and not h5py.check_string_dtype(self.dtype):
            raise InputError(f"{self._where} holds neither numbers nor short texts. Remove it.")
        if self.offset is not None and self.offset + dataset.nbytes > file.size:
            raise InputError(f"{self._where} is truncated. Write or copy the file again.")

    def read(self, axis: int = 0, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """Rows `start` to `stop` of one axis."""
        box = [slice(0, size) for size in self.shape]
        if box:
            box[axis] = slice(*slice(start, stop).indices(self.shape[axis]))
        shape = [part.stop - part.start for part in box]
        with readable(self._file.origin, "HDF5"):
            if self.is_plain and min(shape, default=0) > 0:
                if self.offset is not None:
                    return self._read_runs(axis, box[axis].start, shape)
                if self._filters in _DEFLATE_PIPELINES:
                    return self._read_deflated(box, shape)
            return np.asarray(self.dataset[*box])

    def _read_runs(self, axis: int, start: int, shape: list[int]) -> NDArray[Any]:
        row_bytes = math.prod(shape[axis + 1 :]) * self.dtype.itemsize
        offset = (self.offset or 0) + start * row_bytes
        if axis == 0:
            return np.asarray(np.memmap(self._file.path, self.dtype, "r", offset, tuple(shape)))
        # Rows of an inner axis lie in many short runs, all through the array.
        out = np.empty(shape, self.dtype)
        with self._file.path.open("rb", buffering=0) as file:
            for index, run in enumerate(out.reshape(math.prod(shape[:axis]), -1)):
                file.seek(offset + index * self.shape[axis] * row_bytes)
                file.readinto(run.data)
        return out

    def _read_deflated(self, box: list[slice], shape: list[int]) -> NDArray[Any]:
        out, first = np.empty(shape, self.dtype), [part.start for part in box]
        for parts in self.dataset.iter_chunks(tuple(box)):
            corner = [part.start // n * n for part, n in zip(parts, self.chunks, strict=True)]
            out[_relative(parts, first)] = self._chunk(corner)[_relative(parts, corner)]
        return out

    def _chunk(self, corner: list[int]) -> NDArray[Any]:
        skipped, content = self.dataset.id.read_direct_chunk(tuple(corner))
        applied = [code for step, code in enumerate(self._filters) if not skipped >> step & 1]
        if h5z.FILTER_DEFLATE in applied:
            try:
                size = math.prod(self.chunks) * self.dtype.itemsize
                content = deflate.zlib_decompress(content, size)
            except deflate.DeflateError as error:
                raise InputError(
                    f"{self._where} has a chunk that is damaged, or expands beyond its size. "
                    "Write it again."
                ) from error
        if h5z.FILTER_SHUFFLE in applied:
            planes = np.frombuffer(content, np.uint8).reshape(self.dtype.itemsize, -1)
            content = np.stack(list(planes), axis=1)
        return np.frombuffer(content, self.dtype).reshape(self.chunks)


def _relative(box: Sequence[slice], corner: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(s.start - at, s.stop - at) for s, at in zip(box, corner, strict=True))
