"""The readers of general formats. Each imports its library only for a file that needs it."""

from collections.abc import Sequence

from spectrove.datasets.schema import RECORD
from spectrove.errors import InputError
from spectrove.scoring.predictions import Expected, Predictions, tabular
from spectrove.scoring.predictions.reader import InputFile, Reader
from spectrove.scoring.predictions.writing import OutputFile


class TableReader(Reader):
    """CSV and Parquet."""

    def can_open(self, file: InputFile) -> bool:
        return file.kind not in ("folder", "hdf5", "netcdf3")

    def only_guesses(self, file: InputFile) -> bool:
        return file.kind != "parquet"

    def open(self, file: InputFile, expected: Expected) -> Predictions:
        if file.kind == "zip":
            raise InputError(
                f"{file.origin} is a workbook or a zip archive. Save it as CSV, or unpack it."
            )
        return tabular.from_table_file(file.local, expected)

    def extensions(self, expected: Expected) -> Sequence[str]:
        if expected.dim != RECORD:
            return []
        return [".csv", ".csv.gz", ".parquet"] if expected.is_flat else [".parquet"]

    def write(self, file: OutputFile) -> None:
        with file.open() as stream:
            tabular.write_table(stream, file.suffix, file.expected, file.blocks)


class NetcdfReader(Reader):
    """netCDF 3 and 4, and any HDF5 file that is laid out like the latter."""

    def can_open(self, file: InputFile) -> bool:
        return file.kind in ("hdf5", "netcdf3")

    def only_guesses(self, file: InputFile) -> bool:
        return file.kind == "hdf5"

    def open(self, file: InputFile, expected: Expected) -> Predictions:
        if file.kind == "hdf5":
            from spectrove.scoring.predictions.plain_netcdf import from_plain_netcdf

            file.hdf5.screen(expected.max_values)
            if plain := from_plain_netcdf(file.hdf5, expected):
                return plain
        from spectrove.scoring.predictions.labelled import from_netcdf

        return from_netcdf(file, expected)

    def extensions(self, expected: Expected) -> Sequence[str]:
        return [".nc"]

    def write(self, file: OutputFile) -> None:
        from spectrove.scoring.predictions.labelled import write_netcdf

        write_netcdf(file)


class ZarrReader(Reader):
    """Zarr 2 and 3, as xarray writes them."""

    def can_open(self, file: InputFile) -> bool:
        return file.kind == "folder"

    def open(self, file: InputFile, expected: Expected) -> Predictions:
        from spectrove.scoring.predictions.labelled import from_zarr

        return from_zarr(file, expected)

    def extensions(self, expected: Expected) -> Sequence[str]:
        return [".zarr"]

    def write(self, file: OutputFile) -> None:
        from spectrove.scoring.predictions.labelled import write_zarr

        write_zarr(file)
