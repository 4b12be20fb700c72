"""Opening predictions of any format. Every file is treated as a stranger's."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, TypeAlias

from spectrove.errors import InputError
from spectrove.io.files import LocalFile, is_zarr, local_file
from spectrove.io.roots import Location, Root, StorageOptions
from spectrove.scoring.predictions.interface import Expected, Predictions

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

PredictionsLike: TypeAlias = "Location | pd.DataFrame | pd.Series | xr.DataArray | xr.Dataset"


def open_predictions(
    source: PredictionsLike, expected: Expected, storage_options: StorageOptions = None
) -> AbstractContextManager[Predictions]:
    """Predictions from a file at any URL, or from a pandas or xarray object.

    Each format's library is imported only when it is needed.
    """
    if isinstance(source, str | os.PathLike):
        return _at_url(source, expected, storage_options)
    if (pandas := sys.modules.get("pandas")) and isinstance(
        source, pandas.DataFrame | pandas.Series
    ):
        from spectrove.scoring.predictions.tabular import from_pandas

        return nullcontext(from_pandas(source, expected))
    if (xarray := sys.modules.get("xarray")) and isinstance(
        source, xarray.DataArray | xarray.Dataset
    ):
        from spectrove.scoring.predictions.labelled import from_xarray

        return nullcontext(from_xarray(source, expected, f"The {type(source).__name__}"))
    raise InputError(
        f"Predictions can't be a {type(source).__name__}, which has no ids or coordinates. Give a "
        "file's address, a DataFrame, a Series, a DataArray or a Dataset."
    )


@contextmanager
def _at_url(
    url: Location, expected: Expected, storage_options: StorageOptions
) -> Iterator[Predictions]:
    if is_zarr(url, storage_options):
        from spectrove.scoring.predictions.labelled import from_zarr

        yield from_zarr(Root.at(url, storage_options), expected)
        return
    with (
        local_file(url, storage_options, expected.max_bytes) as file,
        _in_file(file, expected) as predictions,
    ):
        yield predictions


def _in_file(file: LocalFile, expected: Expected) -> AbstractContextManager[Predictions]:
    match file.kind:
        case "hdf5":
            return _in_hdf5(file, expected)
        case "netcdf3":
            from spectrove.scoring.predictions.labelled import from_netcdf

            return from_netcdf(file, expected)
        case "zip":
            raise InputError(
                f"{file.origin} is a workbook or a zip archive. Save it as CSV, or unpack it."
            )
        case _:
            from spectrove.scoring.predictions.tabular import from_table_file

            return from_table_file(file, expected)


@contextmanager
def _in_hdf5(file: LocalFile, expected: Expected) -> Iterator[Predictions]:
    from spectrove.atmosphere.amlec.predictions import from_lut
    from spectrove.gas.spektran.predictions import from_spectra
    from spectrove.io.hdf5 import open_hdf5
    from spectrove.scoring.predictions.netcdf import from_plain_netcdf

    with open_hdf5(file) as hdf5:
        if hdf5.find("LUTdata"):
            yield from_lut(hdf5, expected)
            return
        if hdf5.find("predictions"):
            yield from_spectra(hdf5, expected)
            return
        if hdf5.find("records"):
            raise InputError(
                f"{file.origin} is a SPEKTRAN dataset, not predictions. Use `spectrove import`."
            )
        hdf5.screen(expected.max_values)
        if plain := from_plain_netcdf(hdf5, expected):
            yield plain
            return
    from spectrove.scoring.predictions.labelled import from_netcdf

    with from_netcdf(file, expected) as predictions:
        yield predictions
