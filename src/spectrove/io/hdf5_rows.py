"""Thousands of small HDF5 arrays, one for each record, read as the rows of one array.

Opening an array through the HDF5 library takes many times as long as reading it. But arrays written
alike have headers that differ only in the address of their values. So the first is opened and
checked, and any other with its header is read straight from that address.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from h5py import h5d, h5g, h5o, h5s, h5t
from numpy.typing import NDArray

from spectrove.errors import InputError
from spectrove.io.hdf5 import Hdf5Array, Hdf5File

_ADDRESS_BYTES = 8
_space = functools.cache(h5s.create_simple)


@dataclass(frozen=True)
class Rows:
    """Arrays of `length` values each. It holds no open file, so it can be sent to a worker."""

    path: Path
    origin: str
    length: int
    dtype: np.dtype[Any]
    offsets: list[int]
    """Where each row's values are, or 0 if its array is unlike the first."""

    @classmethod
    def of(cls, file: Hdf5File, first: Hdf5Array, headers: Sequence[int]) -> "Rows":
        """`headers` are the addresses of the arrays, starting with that of `first`."""
        offsets = list(_offsets(file, first, headers)) or [0] * len(headers)
        return cls(file.path, file.origin, math.prod(first.shape), first.dtype, offsets)

    def read(self, rows: Sequence[int], opened: Callable[[int], Hdf5Array]) -> NDArray[Any]:
        """`opened` gives the array of a row that is unlike the first."""
        out, unlike = np.empty((len(rows), self.length), self.dtype), []
        with self.path.open("rb", buffering=0) as stream:
            for index, row in enumerate(rows):
                if self.offsets[row]:
                    stream.seek(self.offsets[row])
                    stream.readinto(out[index].data)
                else:
                    unlike.append(index)
        if unlike:
            out = out.astype(np.float64, copy=False)
        for index in unlike:
            array = opened(rows[index])
            check_length(array, self.length, self.origin)
            out[index] = array.read().ravel()
        return out


def write_row(group: h5g.GroupID, name: str, values: NDArray[Any]) -> None:
    """Add a float64 array, in half the time that h5py's own interface takes."""
    array = h5d.create(group, name.encode(), h5t.IEEE_F64LE, _space(values.shape))
    array.write(h5s.ALL, h5s.ALL, np.asarray(values, np.float64, order="C"), h5t.NATIVE_DOUBLE)


def check_length(array: Hdf5Array, length: int, origin: str) -> None:
    if math.prod(array.shape) != length or max(array.shape, default=1) != length:
        raise InputError(
            f"{origin}: {array.name} has the shape {array.shape}. Give {length} values for each "
            "record."
        )


def _offsets(file: Hdf5File, first: Hdf5Array, headers: Sequence[int]) -> Iterator[int]:
    """Nothing, if the first array's values are not in one plain run."""
    extent = h5o.get_info(first.dataset.id).hdr
    if not first.offset or not first.is_plain or extent.nchunks != 1 or file.root.userblock_size:
        return
    size, last = extent.space.total, file.size - first.dataset.nbytes
    with file.path.open("rb", buffering=0) as stream:
        stream.seek(headers[0])
        parts = stream.read(size).split(first.offset.to_bytes(_ADDRESS_BYTES, "little"))
        if len(parts) != 2:
            return
        before, after = parts
        for address in headers:
            stream.seek(min(address, file.size))
            header = stream.read(size)
            offset = int.from_bytes(header[len(before) : len(before) + _ADDRESS_BYTES], "little")
            is_alike = header.startswith(before) and header[len(before) + _ADDRESS_BYTES :] == after
            yield offset if is_alike and offset <= last else 0
