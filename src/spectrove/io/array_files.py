"""The arrays of an NPY, NPZ, MAT, HDF5 or Zarr file, read in blocks. No pickle is read."""

import math
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from spectrove.errors import InputError, suggest
from spectrove.io.files import LocalFile, readable
from spectrove.io.roots import Root

KINDS = ("npy", "zip", "mat5", "hdf5")
BLOCK_VALUES = 1 << 21
UNNAMED = "the array"
"""The name of an NPY file's one array."""

_NO_LIMIT = 1 << 50


@dataclass(frozen=True)
class FileArray:
    """One array, in the order in which it is stored."""

    origin: str
    shape: tuple[int, ...]
    rows: Callable[[slice], Any]
    is_reversed: bool = False
    """Whether its author sees its dimensions in the opposite order, as in MATLAB and Fortran."""
    attrs: Mapping[str, Any] = field(default_factory=dict)
    dims: tuple[str, ...] = ()

    def blocks(self) -> Iterator[NDArray[Any]]:
        step = BLOCK_VALUES // max(math.prod(self.shape[1:]), 1) + 1
        if not (self.shape and all(self.shape)):
            raise InputError(f"{self.origin} has the shape {self.shape}. Name an array of values.")
        for start in range(0, self.shape[0], step):
            with readable(self.origin, "an array"):
                block = np.asarray(self.rows(slice(start, min(start + step, self.shape[0]))))
            yield block

    def read(self) -> NDArray[Any]:
        """All of it, as its author sees it. A single row or column is a vector."""
        values = np.concatenate(list(self.blocks()))
        return np.atleast_1d(np.squeeze(values.T if self.is_reversed else values))


@dataclass(frozen=True)
class ArrayFile:
    origin: str
    openers: Mapping[str, Callable[[], FileArray]]
    """By name. One in a group or a struct is `GROUP/NAME`."""

    def __getitem__(self, name: str) -> FileArray:
        if name not in self.openers:
            raise InputError(f"{self.origin} has no array {name}. {suggest(name, self.openers)}")
        with readable(self.origin, "an array"):
            return self.openers[name]()


def open_arrays(file: LocalFile, stack: ExitStack) -> ArrayFile:
    """A file of one of the `KINDS`, which is readable until `stack` closes."""
    origin = file.origin
    with readable(origin, "a file of arrays"):
        if file.kind == "npy":
            stream = stack.enter_context(file.path.open("rb"))
            return ArrayFile(origin, {UNNAMED: partial(_npy, origin, stream)})
        if file.kind == "zip":
            return _npz(origin, stack.enter_context(zipfile.ZipFile(file.path)))
        if file.kind == "hdf5":
            return _hdf5(file, stack)
        import scipy.io

        return named_arrays(origin, scipy.io.loadmat(file.path, simplify_cells=True))


def _npy(origin: str, stream: IO[bytes]) -> FileArray:
    stream.seek(0)
    npy = np.lib.format
    is_first_version = npy.read_magic(stream) == (1, 0)
    header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, is_fortran, dtype = header(stream)
    if dtype.hasobject:
        raise InputError(
            f"{origin} holds pickled objects, which could run code. Save it as numbers of one "
            "shape, or as text with astype(str)."
        )
    shape, start = shape[::-1] if is_fortran else shape, stream.tell()
    row_bytes = math.prod(shape[1:]) * dtype.itemsize

    def rows(run: slice) -> NDArray[Any]:
        stream.seek(start + run.start * row_bytes)
        count = run.stop - run.start
        return np.frombuffer(stream.read(count * row_bytes), dtype).reshape(count, *shape[1:])

    return FileArray(origin, shape, rows, is_fortran)


def _npz(origin: str, archive: zipfile.ZipFile) -> ArrayFile:
    def opened(name: str) -> FileArray:
        return _npy(f"{origin}: {name}", archive.open(f"{name}.npy"))

    names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
    if not names:
        raise InputError(f"{origin} is a workbook or a zip archive. Save it as CSV, or unpack it.")
    return ArrayFile(origin, {name: partial(opened, name) for name in names})


def _hdf5(file: LocalFile, stack: ExitStack) -> ArrayFile:
    import h5py

    from spectrove.io.hdf5 import open_hdf5

    hdf5, names = stack.enter_context(open_hdf5(file)), []
    hdf5.root.visititems(lambda name, item: names.append(name) if hasattr(item, "dtype") else None)

    def opened(name: str) -> FileArray:
        stored, origin = hdf5.root[name], f"{file.origin}: {name}"
        matlab = hdf5.attribute("MATLAB_class", stored)
        if matlab in ("char", "cell"):
            is_cell = matlab == "cell"
            codes = [hdf5.root[cell][()] for cell in stored[()].flat] if is_cell else stored[()].T
            texts = [row.astype("<u2", casting="safe").tobytes().decode("utf-16") for row in codes]
            return FileArray(origin, (len(texts),), texts.__getitem__)
        if {"MATLAB_object_decode", "MATLAB_empty"} & set(stored.attrs):
            raise InputError(f"{origin} is empty, or a MATLAB {matlab}. Use numbers or a cellstr.")
        if h5py.check_string_dtype(stored.dtype):
            return FileArray(origin, stored.shape, stored.asstr("utf-8").__getitem__)
        array = hdf5.array(name)
        attrs = {key: hdf5.attribute(key, stored) for key in stored.attrs if not key.isupper()}
        dims = tuple(scales[0].name.lstrip("/") for scales in stored.dims if len(scales))
        dims = (name,) if stored.is_scale else dims
        return FileArray(
            origin,
            array.shape,
            lambda run: array.read(0, run.start, run.stop),
            bool(matlab),
            attrs,
            dims,
        )

    return ArrayFile(file.origin, {n: partial(opened, n) for n in names if not n.startswith("#")})


def open_zarr_arrays(root: Root) -> ArrayFile:
    """The arrays at the top of a Zarr store."""
    from spectrove.io.foreign_zarr import ZarrLimits, open_zarr, zarr_group

    with readable(root.url, "Zarr"):
        arrays = dict(zarr_group(root, limits := ZarrLimits(_NO_LIMIT, _NO_LIMIT)).arrays())
        has_dims = all(
            getattr(array.metadata, "dimension_names", None) or "_ARRAY_DIMENSIONS" in array.attrs
            for array in arrays.values()
            if array.ndim
        )
        # Only xarray knows how it wrote a fill value.
        return named_arrays(root.url, open_zarr(root, limits).variables if has_dims else arrays)


def named_arrays(origin: str, arrays: Mapping[Any, Any]) -> ArrayFile:
    """Arrays that a library has opened, in dicts that may be nested."""

    def opened(name: str, array: Any) -> FileArray:
        array = array if hasattr(array, "shape") else np.atleast_1d(array)
        attrs, dims = dict(getattr(array, "attrs", {})), getattr(array, "dims", ())
        return FileArray(f"{origin}: {name}", array.shape, array.__getitem__, False, attrs, dims)

    def members(group: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for name, item in group.items():
            if isinstance(item, dict):
                yield from members(item, f"{prefix}{name}/")
            elif not name.startswith("__"):
                yield prefix + name, partial(opened, prefix + name, item)

    return ArrayFile(origin, dict(members(arrays, "")))
