"""Predictions with a row for each record or point: CSV, Parquet, DataFrame and Series."""

import math
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spectrove.errors import InputError, first_few
from spectrove.geo.coordinate_names import NAMES
from spectrove.io.files import LocalFile
from spectrove.io.tables import Column, Required, Table, file_table, frame_table
from spectrove.scoring.predictions.interface import (
    RECORD,
    RECORD_ID,
    Block,
    Coordinate,
    Expected,
    Predictions,
    Quantity,
    rows_per_block,
)

if TYPE_CHECKING:
    import pandas as pd

_UNNAMED_INDEX = ("__index_level_0__", "Unnamed: 0", "")
"""What becomes of pandas' index in Parquet, after `read_csv`, and in CSV."""
_ID_NAMES = (RECORD_ID, "id", *_UNNAMED_INDEX)


@contextmanager
def from_table_file(file: LocalFile, expected: Expected) -> Iterator[Predictions]:
    by_record = expected.dim == RECORD
    if not expected.is_flat and not (by_record and file.kind == "parquet"):
        raise InputError(
            f"{file.origin} is neither HDF5, netCDF nor Zarr, one of which is needed for "
            f"{expected}. `spectrove info CONTRACT --template FILE.nc` writes an example."
        )
    required: Required = [*([_ID_NAMES] if by_record else []), *expected.variables]
    table = file_table(file, required, expected.max_bytes, expected.max_rows)
    if expected.is_flat:
        yield _from_table(table, expected)
    else:
        with tempfile.TemporaryDirectory(prefix="spectrove-") as scratch:
            yield _from_lists(file, table, expected, Path(scratch))


def from_pandas(source: "pd.DataFrame | pd.Series", expected: Expected) -> Predictions:
    import pandas as pd

    origin, names = f"The {type(source).__name__}", list(expected.variables)
    if isinstance(source, pd.Series):
        if len(names) > 1:
            raise InputError(f"A Series can't hold {expected}. Give a DataFrame.")
        source = source.to_frame(names[0])
    if expected.dim != RECORD and not expected.is_flat:
        return _from_long_frame(source, expected, origin)
    has_ids = frame_table(source).find(RECORD_ID, "id")
    if not has_ids and source.index.inferred_type in ("string", "bytes", "categorical"):
        source = source.rename_axis(RECORD_ID)
    table = frame_table(source, origin)
    if expected.is_flat:
        return _from_table(table, expected)
    spectra = {name: _spectra(source, table, name, expected) for name in names}
    return _in_memory(table, expected, spectra)


def _from_long_frame(frame: "pd.DataFrame", expected: Expected, origin: str) -> Predictions:
    from spectrove.scoring.predictions.labelled import from_xarray

    dims = next(iter(expected.variables.values())).dims
    flat = frame.reset_index([name for name in frame.index.names if name not in (None, *frame)])
    theirs = {
        ours: next((name for name in (ours, *NAMES.get(ours, ())) if name in flat), None)
        for ours in [*dims, "member"]
    }
    keys = [ours for ours, name in theirs.items() if name]
    table = frame_table(flat, origin)
    own = [*filter(None, theirs.values()), *expected.variables]
    flat = flat.iloc[:, list(map(table.index, own))].set_axis([*keys, *expected.variables], axis=1)
    if not set(dims) <= set(keys) or flat.duplicated(keys).any():
        raise InputError(f"{origin} needs the columns {', '.join(dims)}, with each place once.")
    expected.check_values(math.prod(flat[key].nunique() for key in keys), origin)
    return from_xarray(flat.set_index(keys).to_xarray(), expected, origin)


def _spectra(frame: "pd.DataFrame", table: Table, name: str, expected: Expected) -> NDArray[Any]:
    """From a column that holds an array in each cell, or from a column for each point."""
    shape = expected.shape(name)[1:]
    try:
        if table.find(name) or len(expected.variables) > 1:
            values = np.array(list(table.column(table.index(name))), dtype=np.float64)
        else:
            columns = frame.select_dtypes("number")
            values = columns.to_numpy(np.float64)
            _check_column_order(list(map(str, columns.columns)), table.origin)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{table.origin} doesn't hold {expected}: {error}") from error
    if values.shape[1:] != shape:
        raise InputError(f"{table.origin} holds an array of {values.shape}, not {expected}.")
    return values


def _check_column_order(names: list[str], origin: str) -> None:
    """Sorting or pivoting puts p10 before p2. Wavenumbers may fall, but places count up."""
    ends = [re.search(r"\d+(\.\d+)?$", name) for name in names]
    numbers = [float(end[0]) for end in ends if end]
    is_ordered = numbers == sorted(numbers) or (
        numbers == sorted(numbers, reverse=True) and numbers[-1] > 1
    )
    if len(numbers) == len(names) and not is_ordered:
        raise InputError(
            f"{origin} has numbered columns that are out of order ({first_few(names)}). Put them "
            "in the order of the spectrum's points."
        )


def _ids(table: Table) -> Sequence[str]:
    name = table.find(*_ID_NAMES)
    if name is None or (name in _UNNAMED_INDEX and all(map(str.isdigit, table.lazy_text(name)))):
        name = RECORD_ID  # Row numbers are no ids, so ask for the column that is missing.
    return table.lazy_text(name)


def _from_table(table: Table, expected: Expected) -> Predictions:
    return _in_memory(table, expected, {name: table.numbers(name) for name in expected.variables})


def _in_memory(table: Table, expected: Expected, columns: Block) -> Predictions:
    dim = expected.dim
    return Predictions(
        origin=table.origin,
        variables={name: Quantity(each.dims) for name, each in expected.variables.items()},
        sizes={**expected.sizes, dim: len(table)},
        read=lambda part: {
            name: each[part.get(dim, slice(None))] for name, each in columns.items()
        },
        block_rows=rows_per_block(expected.row_bytes),
        ids=_ids(table) if dim == RECORD else None,
        coordinates={} if dim == RECORD else _point_coordinates(table, dim),
        take=lambda rows: {name: each[rows] for name, each in columns.items()},
    )


def _point_coordinates(table: Table, dim: str) -> dict[str, Coordinate]:
    readers: dict[str, Callable[[str], Column]] = {
        "lat": table.numbers,
        "lon": table.numbers,
        "time": table.times,
        "platform_id": table.text,
    }
    return {
        name: Coordinate((dim,), np.asarray(read(column)))
        for name, read in readers.items()
        if (column := table.find(*NAMES[name]))
    }


def _from_lists(file: LocalFile, table: Table, expected: Expected, scratch: Path) -> Predictions:
    """Parquet can be read only in order, so its spectra go through a file that can seek."""
    from spectrove.io.parquet import ParquetColumns

    columns = ParquetColumns(file, expected.max_bytes, expected.max_rows)
    block_rows = rows_per_block(expected.row_bytes)
    lengths = {name: math.prod(expected.shape(name)[1:]) for name in expected.variables}
    for name, length in lengths.items():
        with (scratch / name).open("wb") as copy:
            for batch in columns.lists(table.index(name), length, block_rows):
                batch.tofile(copy)

    def read(part: Mapping[str, slice]) -> Block:
        start, stop, _ = part.get(RECORD, slice(None)).indices(len(table))
        return {
            name: np.fromfile(
                scratch / name, count=(stop - start) * length, offset=8 * start * length
            ).reshape(-1, *expected.shape(name)[1:])
            for name, length in lengths.items()
        }

    variables = {name: Quantity(each.dims) for name, each in expected.variables.items()}
    sizes = {**expected.sizes, RECORD: len(table)}
    return Predictions(file.origin, variables, sizes, read, block_rows, _ids(table))
