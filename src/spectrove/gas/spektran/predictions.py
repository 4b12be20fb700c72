"""Spectra as SPEKTRAN's users bring them: one array at `/predictions/<record id>`."""

from collections.abc import Iterable, Sequence
from typing import IO

import h5py
from h5py import h5, h5l

from spectrove.errors import InputError
from spectrove.io.files import readable
from spectrove.io.hdf5 import Hdf5File, linked
from spectrove.io.hdf5_rows import Rows, check_length, write_row
from spectrove.scoring.predictions.interface import (
    RECORD,
    RECORD_ID,
    Block,
    Expected,
    Predictions,
    Quantity,
    as_floats,
    declared_runtime,
    rows_per_block,
)

_GROUP = "predictions"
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
    group = file.group(_GROUP)
    with readable(file.origin, "HDF5"):
        headers, ids = zip(*_listed(file, group, expected.max_rows), strict=True)
        first = file.array(ids[0], group)
        check_length(first, expected.shape(name)[1], file.origin)
        spectra = Rows.of(file, first, headers)

    def take(rows: Sequence[int], columns: slice = slice(None)) -> Block:
        values = spectra.read(rows, lambda row: file.array(ids[row], group))
        return {name: as_floats(values[:, columns])}

    return Predictions(
        origin=file.origin,
        variables={name: Quantity(quantity.dims)},
        sizes={**expected.sizes, RECORD: len(ids)},
        read=lambda part: take(
            range(len(ids))[part.get(RECORD, slice(None))], part.get(quantity.dims[1], slice(None))
        ),
        block_rows=rows_per_block(expected.row_bytes),
        ids=[each.strip() for each in ids],
        runtime=declared_runtime(file.attribute("runtime"), file.origin),
        take=lambda rows: take(rows.tolist()),
    )


def _listed(file: Hdf5File, group: h5py.Group, max_records: int) -> list[tuple[int, str]]:
    """The address and the name of each array, in the order in which they lie in the file."""
    found: list[tuple[int, bytes]] = []

    def collect(name: bytes, link: h5l.LinkInfo) -> bytes | None:
        found.append((link.u, name))
        usual = link.type == h5l.TYPE_HARD and len(name) <= _MAX_ID_BYTES
        return None if usual and len(found) <= max_records else name

    odd, _ = group.id.links.iterate(collect, info=True, order=h5.ITER_NATIVE)
    if len(found) > max_records:
        raise InputError(f"{file.origin} has over {max_records:,} records, the limit.")
    if odd:
        raise linked(file.origin, f"{odd.decode():.80}", "is a link, or has no usual id")
    if not found:
        raise InputError(f"{file.origin} has no arrays in /{_GROUP}. Write it again.")
    return [(address, name.decode()) for address, name in sorted(found)]


def write_spectra(
    stream: IO[bytes], expected: Expected, blocks: Iterable[Block], runtime: float | None
) -> None:
    (name,) = expected.variables
    spectra = (spectrum for block in blocks for spectrum in block[name])
    with h5py.File(stream, "w") as file:
        group = file.create_group(_GROUP)
        for record, spectrum in zip(expected.coordinates[RECORD_ID].values, spectra, strict=True):
            write_row(group.id, record, spectrum)
        if runtime is not None:
            file.attrs["runtime"] = runtime
