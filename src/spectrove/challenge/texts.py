"""Searching predictions for a piece of text, in the parts that are compressed too."""

import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from spectrove.io.files import LocalFile, readable

_PIECE_BYTES = 16 << 20
_NUMBERS = "biufcmM"


def holds(path: Path, text: str, origin: str) -> bool:
    """Whether a file or Zarr folder holds `text`, in any case, as UTF-8, -16 or -32."""
    wanted, tail = text.encode().lower(), b""
    with readable(origin, "predictions"):
        for piece in _contents(path):
            if wanted in (tail := tail[-len(wanted) :] + piece.replace(b"\0", b"").lower()):
                return True
    return False


def _contents(path: Path) -> Iterator[bytes]:
    """The stored bytes, then the decoded values of all that is not a number."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb") as stream:
            yield from _pieces(stream)
    if path.is_dir():
        import zarr

        for _, member in zarr.open_group(path, mode="r").members(max_depth=None):
            if isinstance(member, zarr.Array):
                yield from _words(member)
    elif (predictions := LocalFile(path, "")).head(2) == b"\x1f\x8b":
        with gzip.open(path) as unpacked:
            yield from _pieces(unpacked)
    elif predictions.kind == "parquet":
        import pyarrow.parquet as pq

        with pq.ParquetFile(path) as table:
            names = [column.path for column in table.schema if "BYTE" in column.physical_type]
            for batch in table.iter_batches(columns=names):
                yield str(batch.to_pydict()).encode()
    elif predictions.kind == "hdf5":
        import h5py

        with h5py.File(path) as hdf5:
            hdf5.visit((names := []).append)
            for name in names:
                if isinstance(hdf5[name], h5py.Dataset):
                    yield from _words(hdf5[name])


def _pieces(stream: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(lambda: stream.read(_PIECE_BYTES), b"")


def _words(array: Any) -> Iterator[bytes]:
    if array.dtype.kind not in _NUMBERS:
        values = np.asarray(array[...])
        yield values.tobytes() if values.dtype.kind in "SU" else str(values.tolist()).encode()
