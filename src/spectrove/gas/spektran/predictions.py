"""Spectra as SPEKTRAN's users bring them: one array at `/predictions/<record id>`."""

from typing import Any

import h5py
from h5py import h5, h5l

from spectrove.datasets.schema import RECORD_ID
from spectrove.errors import InputError
from spectrove.gas.spektran import PREDICTIONS
from spectrove.io.files import readable
from spectrove.io.hdf5 import Hdf5File, linked
from spectrove.io.hdf5_rows import Rows, check_length, write_row
from spectrove.scoring.predictions import Block, Expected, Predictions, as_floats, declared_runtime
from spectrove.scoring.predictions.writing import OutputFile

_MAX_ID_BYTES = 256


def read_predictions(file: Hdf5File, expected: Expected) -> Predictions:
    (name,), group = expected.variables, file.group(PREDICTIONS)
    with readable(file.origin, "HDF5"):
        headers, keys = zip(*_listed(file, group, expected.max_rows), strict=True)
        first = file.array(keys[0], group)
        check_length(first, expected.shape(name)[1], file.origin)
        spectra = Rows.of(file, first, headers)

    def take(rows: Any) -> Block:
        numbers = range(len(keys))[rows] if isinstance(rows, slice) else rows.tolist()
        return {name: as_floats(spectra.read(numbers, lambda row: file.array(keys[row], group)))}

    ids = [key.strip() for key in keys]
    runtime = declared_runtime(file.attribute("runtime"), file.origin)
    return Predictions.of_rows(file.origin, expected, len(ids), take, ids=ids, runtime=runtime)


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
        raise InputError(f"{file.origin} has no arrays in /{PREDICTIONS}. Write it again.")
    return [(address, name.decode()) for address, name in sorted(found)]


def write_spectra(file: OutputFile) -> None:
    (name,), ids = file.expected.variables, file.expected.coordinates[RECORD_ID].values
    with file.open() as stream, h5py.File(stream, "w") as hdf5:
        group = hdf5.create_group(PREDICTIONS)
        for rows, block in file.blocks:
            for record_id, spectrum in zip(ids[rows], block[name], strict=True):
                write_row(group.id, record_id, spectrum)
        if file.runtime is not None:
            hdf5.attrs["runtime"] = file.runtime
