"""SPEKTRAN's files as plug-ins. h5py is imported only for a file that needs it."""

from collections.abc import Sequence
from typing import Any

from spectrove.datasets.schema import RECORD, RECORD_ID, Role, Source
from spectrove.errors import InputError
from spectrove.gas.spektran import PREDICTIONS, RECORDS
from spectrove.scoring.predictions import datatypes
from spectrove.scoring.predictions.datatypes import Block, Expected, Predictions
from spectrove.scoring.predictions.reader import InputFile, OutputFile, Reader
from spectrove.scoring.ranking import RankingRules

_MAX_ID_BYTES = 256


class SpektranReader(Reader):
    """Datasets with a group for each record, and predictions with an array for each."""

    format_name = "HDF5"
    imports = f"a SPEKTRAN dataset (HDF5 with /{RECORDS})"

    def can_open(self, file: InputFile) -> bool:
        return file.is_hdf5_with(PREDICTIONS, RECORDS)

    def open(self, file: InputFile, expected: Expected) -> Predictions:
        from spectrove.io.hdf5_rows import Rows, check_length

        if not file.is_hdf5_with(PREDICTIONS):
            raise InputError(
                f"{file.origin} is a SPEKTRAN dataset, not predictions. Use `spectrove import`."
            )
        if not self.extensions(expected):
            raise InputError(
                f"{file.origin} holds a spectrum for each record, and this contract asks for "
                f"{expected}. Is it for another task?"
            )
        (name,), hdf5, group = expected.variables, file.hdf5, file.hdf5.group(PREDICTIONS)
        headers, keys = zip(*_listed(file.origin, group, expected.max_rows), strict=True)
        check_length(first := hdf5.array(keys[0], group), expected.shape(name)[1], file.origin)
        spectra = Rows.of(hdf5, first, headers)

        def take(rows: Any) -> Block:
            numbers = range(len(keys))[rows] if isinstance(rows, slice) else rows.tolist()
            values = spectra.read(numbers, lambda row: hdf5.array(keys[row], group))
            return {name: datatypes.as_floats(values)}

        ids = [key.strip() for key in keys]
        runtime = datatypes.declared_runtime(hdf5.attribute("runtime"), file.origin)
        return Predictions.of_rows(file.origin, expected, len(ids), take, ids=ids, runtime=runtime)

    def extensions(self, expected: Expected) -> Sequence[str]:
        ranks = [len(spec.dims) for spec in expected.variables.values()]
        return [".h5"] if expected.dim == RECORD and ranks == [2] and not expected.is_flat else []

    def write(self, file: OutputFile) -> None:
        from spectrove.io.hdf5_rows import write_row

        (name,), ids = file.expected.variables, file.expected.coordinates[RECORD_ID].values
        with file.open_hdf5() as hdf5:
            group = hdf5.create_group(PREDICTIONS)
            for rows, block in file.blocks:
                for record_id, spectrum in zip(ids[rows], block[name], strict=True):
                    write_row(group.id, record_id, spectrum)

    def datasets(self, file: InputFile, name: str | None, role: Role | None) -> Sequence[Source]:
        from spectrove.gas.spektran.dataset_files import spektran_source

        return [spektran_source(file, name, role)] if file.is_hdf5_with(RECORDS) else []


def _listed(origin: str, group: Any, max_records: int) -> list[tuple[int, str]]:
    """The address and the name of each array, in the order in which they lie in the file."""
    from h5py import h5, h5l

    from spectrove.io.array_checks import linked

    if not 0 < len(group) <= max_records:
        fault = f"over {max_records:,} records, the limit" if len(group) else "no arrays"
        raise InputError(f"{origin} has {fault} in /{PREDICTIONS}. Give one for each record.")
    found: list[tuple[int, str]] = []

    def collect(name: bytes, link: h5l.LinkInfo) -> bytes | None:
        found.append((link.u, name.decode()))
        return None if link.type == h5l.TYPE_HARD and len(name) <= _MAX_ID_BYTES else name

    if odd := group.id.links.iterate(collect, info=True, order=h5.ITER_NATIVE)[0]:
        raise linked(origin, f"{odd.decode():.80}", "is a link, or has no usual id")
    return sorted(found)


class SpektranRanking(RankingRules):
    """A model's files end in their task, as `ridge-t3.csv` does."""

    track_pattern = r"t\d"
