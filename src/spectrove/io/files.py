"""Opening a user's file, telling its format, and checking that an output may be written."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from spectrove.errors import DeniedError, InputError, SpectroveError
from spectrove.io.addresses import Location, StorageOptions, local_path, public_url
from spectrove.io.roots import file_at, root_at
from spectrove.progress import progress

COMPRESSIONS = ("gzip", "bz2", "lzma")
"""The formats that are named after the module which decompresses them."""
ZARR_MARKERS = ("zarr.json", ".zgroup")
MACHINE_ERRNOS = {
    *(errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EFBIG),
    *(errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.EIO),
}

_SIGNATURES = {
    "hdf5": (b"\x89HDF", b"MATLAB 7.3"),
    "netcdf3": (b"CDF\x01", b"CDF\x02", b"CDF\x05"),
    "parquet": (b"PAR1",),
    "npy": (b"\x93NUMPY",),
    "mat5": (b"MATLAB 5.0 MAT-f",),
    "zip": (b"PK\x03\x04",),
    "gzip": (b"\x1f\x8b",),
    "bz2": (b"BZh",),
    "lzma": (b"\xfd7zXZ",),
}
_PIECE_BYTES = 16 << 20


def file_format(stream: IO[bytes]) -> str:
    """A file's format by its first bytes, since its name is no guide. The stream is rewound."""
    head = stream.read(16)
    stream.seek(0)
    return next((kind for kind, marks in _SIGNATURES.items() if head.startswith(marks)), "text")


@dataclass(frozen=True)
class LocalFile:
    """A user's file on this machine's disk, which may be a copy of a remote one."""

    path: Path
    origin: str
    """The address that the user gave, without credentials."""

    @property
    def kind(self) -> str:
        with self.path.open("rb") as stream:
            return file_format(stream)


def is_zarr(url: Location, storage_options: StorageOptions = None) -> bool:
    """Whether `url` is to be read as a Zarr store, and not as a single file."""
    if path := local_path(url):
        return path.is_dir()
    if suffix(url) == ".zarr":
        return True
    folder, key = file_at(os.fspath(url).rstrip("/"), storage_options)
    # A bucket that can't be listed denies access to whatever is no file.
    with suppress(DeniedError):
        if folder.exists(key):
            return False
    with suppress(DeniedError):
        return any(map(root_at(url, storage_options).exists, ZARR_MARKERS))
    return False


def check_size(
    size: int, limit: int | None, origin: str, verb: str = "takes", unit: str = "bytes"
) -> None:
    """Refuse a file with more bytes, rows or values than `limit`."""
    if limit is not None and size > limit:
        raise InputError(
            f"{origin} is too large: it {verb} more than the limit of {limit:,} {unit}. Is it the "
            "right file, for this contract and split?"
        )


@contextmanager
def local_file(
    url: Location, storage_options: StorageOptions = None, max_bytes: int | None = None
) -> Iterator[LocalFile]:
    """The file at `url`. A remote one is streamed once into a temporary file.

    HDF5 and Parquet are read by many small seeks, and each would otherwise cost a request.
    """
    origin, path = public_url(url), local_path(url)
    if path and path.exists() and not path.is_file():
        raise InputError(f"{origin} is a folder or a device. Name a file.")
    folder, key = file_at(url, storage_options)
    with folder.open(key, max_bytes) as source:
        size = source.seek(0, os.SEEK_END)
        source.seek(0)
        check_size(size, max_bytes, origin)
        if path:
            yield LocalFile(path, origin)
            return
        with tempfile.TemporaryDirectory(prefix="spectrove-") as scratch:
            path = Path(scratch, "download")
            with path.open("wb") as copy, progress("download", size, "B") as advance:
                while piece := source.read(_PIECE_BYTES):
                    advance(copy.write(piece))
            yield LocalFile(path, origin)


def is_taken(url: Location, storage_options: StorageOptions = None) -> bool:
    folder, key = file_at(url, storage_options)
    return folder.exists(key) or bool(folder.children(key))


def check_free(url: Location, storage_options: StorageOptions, *, replace: bool) -> None:
    """Refuse to write over a file or folder unless asked to, or to a read-only place."""
    file_at(url, storage_options)[0].check_writable()
    if not replace and is_taken(url, storage_options):
        raise InputError(f"{public_url(url)} exists. Choose another name, or pass --replace.")


def suffix(url: Location) -> str:
    """The extension in lower case, with that of gzip kept beside it.

    >>> suffix("s3://bucket/Model.1.CSV.gz")
    '.csv.gz'
    """
    suffixes = Path(public_url(url).lower()).suffixes
    return "".join(suffixes[-2:] if suffixes[-1:] == [".gz"] else suffixes[-1:])


@contextmanager
def readable(origin: str, kind: str) -> Iterator[None]:
    """Turn a library's failure on a broken file into a refusal. They raise nearly anything."""
    try:
        yield
    except (SpectroveError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in MACHINE_ERRNOS:
            raise  # The machine's trouble says nothing of the file.
        reason = public_url(str(error) or type(error).__name__).rstrip(".")
        raise InputError(
            f"{origin} can't be read as {kind}: it is truncated or damaged ({reason:.200}). "
            "Write or copy it again."
        ) from error
