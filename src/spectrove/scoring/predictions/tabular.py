"""Predictions with a row for each record or point: CSV, Parquet, DataFrame and Series.

An ensemble of records has a `member` column, and a row for each record and member.
"""

import csv
import gzip
import io
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spectrove.contracts.terms import MEMBER
from spectrove.datasets.schema import RECORD, RECORD_ID
from spectrove.errors import InputError, first_few
from spectrove.geo.coordinate_names import NAMES
from spectrove.io.files import LocalFile
from spectrove.io.spool import Spool, spool_blocks
from spectrove.io.tables import Column, Required, Table, file_table, frame_table
from spectrove.scoring.predictions import Block, Coordinate, Expected, Predictions, rows_per_block

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_UNNAMED_INDEX = ("__index_level_0__", "Unnamed: 0", "")
"""What becomes of pandas' index in Parquet, after `read_csv`, and in CSV."""
_ID_NAMES = (RECORD_ID, "id", *_UNNAMED_INDEX)


def from_table_file(file: LocalFile, expected: Expected) -> Predictions:
    by_record = expected.dim == RECORD
    if not expected.is_flat and not (by_record and file.kind == "parquet"):
        raise InputError(
            f"{file.origin} is neither HDF5, netCDF nor Zarr, one of which is needed for "
            f"{expected}. `spectrove info CONTRACT --template FILE.nc` writes an example."
        )
    required: Required = [*([_ID_NAMES] if by_record else []), *expected.variables]
    table = file_table(file, required, expected.max_bytes, expected.max_rows)
    if expected.is_flat:
        return _predictions(table, expected, {n: table.numbers(n) for n in expected.variables})
    from spectrove.io.parquet import ParquetColumns

    # Parquet can be read only in order, so its lists are copied to a file that can seek.
    parquet = ParquetColumns(file, expected.max_bytes, expected.max_rows)
    shapes = {name: expected.shape(name)[1:] for name in expected.variables}
    step = rows_per_block(expected.row_bytes)
    blocks = (
        {name: batch.reshape(-1, *shape)}
        for name, shape in shapes.items()
        for batch in parquet.lists(table.index(name), math.prod(shape), step)
    )
    return _predictions(table, expected, spool_blocks(blocks))


def from_pandas(source: "pd.DataFrame | pd.Series", expected: Expected, origin: str) -> Predictions:
    frame = _as_frame(source, expected)
    has_ids = frame_table(frame).find(RECORD_ID, "id")
    if not has_ids and frame.index.inferred_type in ("string", "bytes", "categorical"):
        frame = frame.rename_axis(RECORD_ID)
    table = frame_table(frame, origin)
    columns = {
        name: table.numbers(name) if expected.is_flat else _spectra(frame, table, name, expected)
        for name in expected.variables
    }
    return _predictions(table, expected, columns)


def as_grid(source: "pd.DataFrame | pd.Series", expected: Expected, origin: str) -> "xr.Dataset":
    """A field, from a row for each place and time."""
    frame, dims = _as_frame(source, expected), next(iter(expected.variables.values())).dims
    flat = frame.reset_index([name for name in frame.index.names if name not in (None, *frame)])
    theirs = {
        ours: next((name for name in (ours, *NAMES.get(ours, ())) if name in flat), None)
        for ours in [*dims, MEMBER]
    }
    keys = [ours for ours, name in theirs.items() if name]
    table = frame_table(flat, origin)
    own = [*filter(None, theirs.values()), *expected.variables]
    flat = flat.iloc[:, list(map(table.index, own))].set_axis([*keys, *expected.variables], axis=1)
    if not set(dims) <= set(keys) or flat.duplicated(keys).any():
        raise InputError(f"{origin} needs the columns {', '.join(dims)}, with each place once.")
    expected.check_values(math.prod(flat[key].nunique() for key in keys), origin)
    return flat.set_index(keys).to_xarray()


def _as_frame(source: "pd.DataFrame | pd.Series", expected: Expected) -> "pd.DataFrame":
    import pandas as pd

    if isinstance(source, pd.Series) and len(expected.variables) > 1:
        raise InputError(f"A Series can't hold {expected}. Give a DataFrame.")
    return source.to_frame(*expected.variables) if isinstance(source, pd.Series) else source


def _spectra(frame: "pd.DataFrame", table: Table, name: str, expected: Expected) -> NDArray[Any]:
    """From a column that holds an array in each cell, or from a column for each point."""
    try:
        if table.find(name) or len(expected.variables) > 1:
            values = np.array(list(table.column(table.index(name))), dtype=np.float64)
        else:
            columns = frame.select_dtypes("number").drop(columns=MEMBER, errors="ignore")
            values = columns.to_numpy(np.float64)
            _check_column_order(list(map(str, columns.columns)), table.origin)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{table.origin} doesn't hold {expected}: {error}") from error
    if values.shape[1:] != expected.shape(name)[1:]:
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


def _predictions(table: Table, expected: Expected, columns: Mapping[str, Any]) -> Predictions:
    """`columns` has an array or a spool for each variable, with the table's rows."""

    def take(rows: Any) -> Block:
        is_run = isinstance(rows, slice)
        return {
            name: values.take(rows) if isinstance(values, Spool) and not is_run else values[rows]
            for name, values in columns.items()
        }

    if expected.dim != RECORD:
        places = _point_coordinates(table, expected.dim)
        return Predictions.of_rows(table.origin, expected, len(table), take, coordinates=places)
    ids = _ids(table)
    if (member_rows := _member_rows(table, ids)) is None:
        return Predictions.of_rows(table.origin, expected, len(table), take, ids=ids)

    def take_ensembles(records: Any) -> Block:
        rows = member_rows[records]
        return {
            name: np.moveaxis(values.reshape(*rows.shape, *values.shape[1:]), 1, -1)
            for name, values in take(rows.ravel()).items()
        }

    ensemble, ids = expected.with_members(member_rows.shape[1]), list(dict.fromkeys(ids))
    return Predictions.of_rows(table.origin, ensemble, len(ids), take_ensembles, ids=ids)


def _member_rows(table: Table, ids: Sequence[str]) -> NDArray[np.intp] | None:
    """For an ensemble, the table's row for each record and member. Members go by their labels."""
    if not table.find(MEMBER) or len(records := list(dict.fromkeys(ids))) == len(table):
        return None
    labels = table.text(MEMBER)
    members = sorted(set(labels), key=lambda label: (len(label), label))  # 2 comes before 10.
    record, member = _positions(ids, records), _positions(labels, members)
    cells, rows = np.unique(record * len(members) + member, return_index=True)
    counts = np.array([np.bincount(record), np.bincount(cells // len(members))])
    if (wrong := (counts != len(members)).any(axis=0)).any():
        raise InputError(
            f"{table.origin} lacks or repeats a member of the record {records[wrong.argmax()]}. "
            f"Give each record one row for each of the members {first_few(members)}."
        )
    return rows.reshape(len(records), len(members))


def _positions(texts: Iterable[str], distinct: Sequence[str]) -> NDArray[np.intp]:
    position = {text: number for number, text in enumerate(distinct)}
    return np.fromiter(map(position.get, texts), np.intp)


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


def write_table(
    stream: IO[bytes], extension: str, expected: Expected, blocks: Iterable[tuple[slice, Block]]
) -> None:
    """Write CSV, gzipped CSV or Parquet."""
    parts = (_columns(expected, rows, block) for rows, block in blocks)
    if extension == ".parquet":
        _write_parquet(stream, parts)
        return
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    for columns in parts:
        if not text.tell():
            writer.writerow(columns)
        for name in expected.variables:
            columns[name] = np.where(np.isnan(columns[name]), "", columns[name].astype(object))
        writer.writerows(zip(*columns.values(), strict=True))
    content = text.getvalue().encode()
    stream.write(gzip.compress(content, mtime=0) if extension == ".csv.gz" else content)


def _columns(expected: Expected, rows: slice, block: Block) -> dict[str, NDArray[Any]]:
    ids = expected.coordinates[RECORD_ID].values[rows]
    if not (members := expected.sizes.get(MEMBER)):
        return {RECORD_ID: ids} | {name: block[name] for name in expected.variables}
    columns = {RECORD_ID: ids.repeat(members), MEMBER: np.tile(np.arange(members), len(ids))}
    for name in expected.variables:
        columns[name] = np.moveaxis(block[name], -1, 1).reshape(-1, *block[name].shape[1:-1])
    return columns


def _write_parquet(stream: IO[bytes], parts: Iterator[Block]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def column(values: NDArray[Any]) -> pa.Array:
        flat = pa.array(values.ravel())
        return flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, values[0].size)

    tables = (pa.table({name: column(part[name]) for name in part}) for part in parts)
    first = next(tables)
    with pq.ParquetWriter(stream, first.schema, use_dictionary=False) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)
