"""Spectra as SPEKTRAN's users bring them: one array at `/predictions/<record id>`."""

import mmap
from collections.abc import Iterable, Mapping, Sequence
from typing import IO

import h5py
import numpy as np
from h5py import h5l, h5o

from spectrove.errors import InputError
from spectrove.formats.files import readable
from spectrove.formats.hdf5 import Hdf5Array, Hdf5File, linked
from spectrove.formats.predictions.interface import (
    RECORD,
    RECORD_ID,
    Block,
    Expected,
    Predictions,
    Quantity,
    declared_runtime,
    rows_per_block,
)

_GROUP = "predictions"
_ADDRESS_BYTES = 8
_MAX_ID_BYTES = 256


def is_spectra(expected: Expected) -> bool:
    dims = [each.dims for each in expected.variables.values()]
    return len(dims) == 1 and len(dims[0]) == 2 and expected.dim == RECORD


def from_spectra(file: Hdf5File, expected: Expected) -> Predictions:
    if not is_spectra(expected):
        raise InputError(
            f"{file.origin} holds a spectrum for each record, and this contract asks for "
            f"{expected}. Is it for another task?"
        )
    ((name, quantity),) = expected.variables.items()
    spectra = _Spectra(file, expected.shape(name)[1], expected.max_rows)

    def read(part: Mapping[str, slice]) -> Block:
        rows = range(len(spectra.names))[part.get(RECORD, slice(None))]
        return {name: spectra.read(rows)[:, part.get(quantity.dims[1], slice(None))]}

    return Predictions(
        origin=file.origin,
        variables={name: Quantity(quantity.dims)},
        sizes={**expected.sizes, RECORD: len(spectra.names)},
        read=read,
        block_rows=rows_per_block(expected.row_bytes),
        ids=[each.strip() for each in spectra.names],
        runtime=declared_runtime(file.attribute("runtime"), file.origin),
        take=lambda rows: {name: spectra.read(rows.tolist())},
    )


class _Spectra:
    """Thousands of small arrays, in the order in which they lie in the file.

    Opening one through the HDF5 library takes many times as long as reading it. But arrays written
    alike have headers that differ only in the address of their values, so the first is opened and
    checked, and any with its header is read straight from that address.
    """

    def __init__(self, file: Hdf5File, length: int, max_records: int) -> None:
        self._file, self._length, self._group = file, length, file.group(_GROUP)
        found: list[tuple[int, bytes]] = []

        def collect(name: bytes, link: h5l.LinkInfo) -> bytes | None:
            found.append((link.u, name))
            usual = link.type == h5l.TYPE_HARD and len(name) <= _MAX_ID_BYTES
            return None if usual and len(found) <= max_records else name

        with readable(file.origin, "HDF5"):
            odd, _ = self._group.id.links.iterate(collect, info=True, order=h5py.h5.ITER_NATIVE)
            if len(found) > max_records:
                raise InputError(f"{file.origin} has over {max_records:,} records, the limit.")
            if odd:
                raise linked(file.origin, f"{odd.decode():.80}", "is a link, or has no usual id")
            if not found:
                raise InputError(f"{file.origin} has no arrays in /{_GROUP}. Write it again.")
            found.sort()
            self._headers = [address for address, _ in found]
            self.names = [name.decode() for _, name in found]
            first = self._array(0)
            self._dtype, self._around_address = first.dtype, self._header_parts(first)

    def _array(self, row: int) -> Hdf5Array:
        array = self._file.array(self.names[row], self._group)
        if [size for size in array.shape if size != 1] != [self._length]:
            raise InputError(
                f"{self._file.origin}: {array.name} has the shape {array.shape}. Give "
                f"{self._length} values for each record."
            )
        return array

    def _header_parts(self, first: Hdf5Array) -> tuple[bytes, bytes] | None:
        """The first array's header, before and after the address of its values."""
        extent = h5o.get_info(first.dataset.id).hdr
        if first.offset is None or not first.is_plain or extent.nchunks != 1:
            return None
        with self._file.path.open("rb") as stream:
            stream.seek(self._headers[0])
            header = stream.read(extent.space.total)
        parts = header.split(first.offset.to_bytes(_ADDRESS_BYTES, "little"))
        is_usual = len(parts) == 2 and not self._file.root.userblock_size
        return (parts[0], parts[1]) if is_usual else None

    def _offset(self, content: mmap.mmap, row: int) -> int | None:
        if self._around_address is None:
            return None
        before, after = self._around_address
        at = self._headers[row] + len(before)
        header = content[at - len(before) : at + _ADDRESS_BYTES + len(after)]
        offset = int.from_bytes(content[at : at + _ADDRESS_BYTES], "little")
        is_within = offset + self._length * self._dtype.itemsize <= len(content)
        return (
            offset if is_within and header.startswith(before) and header.endswith(after) else None
        )

    def read(self, rows: Sequence[int]) -> np.ndarray[tuple[int, int], np.dtype[np.float64]]:
        out = np.empty((len(rows), self._length))
        with (
            self._file.path.open("rb") as stream,
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            for at, row in enumerate(rows):
                if offset := self._offset(content, row):
                    out[at] = np.frombuffer(content, self._dtype, self._length, offset)
                else:
                    out[at] = self._array(row).read().ravel()
        return out


def write_spectra(
    stream: IO[bytes], expected: Expected, blocks: Iterable[Block], runtime: float | None
) -> None:
    (name,) = expected.variables
    spectra = (spectrum for block in blocks for spectrum in block[name])
    with h5py.File(stream, "w") as file:
        group = file.create_group(_GROUP)
        for record, spectrum in zip(expected.coordinates[RECORD_ID].values, spectra, strict=True):
            group[record] = spectrum
        if runtime is not None:
            file.attrs["runtime"] = runtime
