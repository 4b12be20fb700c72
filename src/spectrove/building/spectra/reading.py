"""Choosing how a user's spectra and their labels table are read, by what the files are."""

from contextlib import ExitStack

from spectrove.building.spectra.arrays import array_records, read_arrays
from spectrove.building.spectra.gathering import Gathered
from spectrove.building.spectra.labels import Records, joined, records_of
from spectrove.building.spectra.layout import Layout, variable_name
from spectrove.building.spectra.scans import read_scans, scan_files
from spectrove.building.spectra.wide import read_wide
from spectrove.datasets.context import Context
from spectrove.errors import InputError
from spectrove.geo.decoding import open_netcdf
from spectrove.io import array_files
from spectrove.io.array_files import UNNAMED, ArrayFile
from spectrove.io.files import LocalFile, is_zarr, local_file, readable
from spectrove.io.roots import root_at
from spectrove.io.tables import file_table


def read_spectra(
    url: str, table_url: str | None, layout: Layout, into: Gathered, context: Context
) -> Records:
    """Gather the spectra, and return the other variables of their records."""
    with ExitStack() as stack:
        table = None
        if table_url:
            table = _labels_table(_opened(table_url, context, stack), layout, into)
        held = table.columns if table else {}
        own = [name for name in layout.per_record if variable_name(name) not in held]
        if files := scan_files(url, table_url, context):
            return read_scans(files, layout, table, own, into)
        file = _opened(url, context, stack)
        if isinstance(file, ArrayFile):
            read_arrays(file, layout, into)
            records = Records(file.origin, len(into), {})
            own += [layout.id] if layout.id and (layout.id in file.openers or not table) else []
            if own and UNNAMED not in file.openers:
                records = joined(records, array_records(file, layout, own, into))
        else:
            if layout.transposed and not table:
                layout.refuse("a transposed table with no --table", "id")
            records = read_wide(file, layout, own, into)
    absent = [name for name in own if variable_name(name) not in records.columns]
    if absent := [name for name in absent if name != layout.id or records.ids is None]:
        raise InputError(f"{records.origin} holds no {absent[0]}. Give it in a --table.")
    records = joined(records, table) if table else records
    for name, values in records.columns.items():
        if into.points_read in values.shape[1:]:  # It would not be sorted or resampled with them.
            raise InputError(
                f"{name} has as many points as the spectra. Store several variables on one axis "
                "with spectrove.save."
            )
    return records


def _opened(url: str, context: Context, stack: ExitStack) -> ArrayFile | LocalFile:
    """Arrays, or else the file of a table."""
    if is_zarr(url, options := context.options_for(url)):
        return array_files.open_zarr_arrays(root_at(url, options))
    file = stack.enter_context(local_file(url, options))
    if file.kind == "netcdf3":
        with readable(file.origin, "netCDF"):
            variables = stack.enter_context(open_netcdf(file)).variables
        return array_files.named_arrays(file.origin, variables)
    return array_files.open_arrays(file, stack) if file.kind in array_files.KINDS else file


def _labels_table(file: ArrayFile | LocalFile, layout: Layout, into: Gathered) -> Records:
    named = [name for name in [layout.id, *layout.per_record] if name]
    if isinstance(file, ArrayFile):
        held = [name for name in named if name in file.openers]
        return array_records(file, layout, held or named, into)
    if not named:
        raise InputError(f"Name a column of {file.origin}, with --id or --label.")
    # Its header is known by one column, since the others may be the spectra's own.
    return records_of(file_table(file, named[:1]), layout)
