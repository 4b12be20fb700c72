"""Predictions with a row for each record or point: CSV, Parquet, DataFrame and Series.

With a column `member` or `quantile`, there is a row for each of those too.
"""

import csv
import functools
import gzip
import io
import itertools
import math
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spectrove.contracts.terms import MEMBER, QUANTILE
from spectrove.datasets.schema import RECORD, RECORD_ID
from spectrove.errors import InputError, first_few
from spectrove.geo.coordinate_names import NAMES
from spectrove.io.files import LocalFile
from spectrove.io.spool import Spool, spool_blocks
from spectrove.io.tables import Required, Table, file_table, frame_table
from spectrove.metrics.forms import NORMAL, Form
from spectrove.scoring.predictions import datatypes
from spectrove.scoring.predictions.datatypes import Block, Coordinate, Expected, Predictions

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

    def lists(name: str, due: Expected) -> Spool:
        """Parquet can be read only in order, so its lists are copied to a file that can seek."""
        from spectrove.io.parquet import ParquetColumns

        parquet = ParquetColumns(file, expected.max_bytes, expected.max_rows)
        shape, step = due.shape(name)[1:], datatypes.rows_per_block(due.row_bytes)
        batches = parquet.lists(table.index(name), math.prod(shape), step)
        return spool_blocks({name: batch.reshape(-1, *shape)} for batch in batches)[name]

    return _predictions(table, expected, lists)


def from_frame(frame: "pd.DataFrame", expected: Expected, origin: str) -> Predictions:
    has_ids = frame_table(frame).find(RECORD_ID, "id")
    if not has_ids and frame.index.inferred_type in ("string", "bytes", "categorical"):
        frame = frame.rename_axis(RECORD_ID)
    table = frame_table(frame, origin)
    return _predictions(table, expected, functools.partial(_spectra, frame, table))


def as_grid(frame: "pd.DataFrame", expected: Expected, origin: str) -> "xr.Dataset":
    """A field, from a row for each place and time."""
    dims, table = next(iter(expected.variables.values())).dims, frame_table(frame, origin)
    axes = [*dims, MEMBER, QUANTILE] if expected.probabilistic else [*dims, MEMBER]
    theirs = {dim: name for dim in axes if (name := table.find(*NAMES.get(dim, [dim])))}
    due = expected.in_form(NORMAL) if expected.has_deviations(table.find) else expected
    keys, names = list(theirs), theirs | {name: name for name in due.variables}
    flat = type(frame)({ours: table.column(table.index(name)) for ours, name in names.items()})
    if not set(dims) <= set(keys) or flat.duplicated(keys).any():
        raise InputError(f"{origin} needs the columns {', '.join(dims)}, with each place once.")
    expected.check_values(math.prod(flat[key].nunique() for key in keys), origin)
    return flat.set_index(keys).to_xarray()


def _spectra(frame: "pd.DataFrame", table: Table, name: str, expected: Expected) -> NDArray[Any]:
    """From a column that holds an array in each cell, or from a column for each point."""
    if table.find(name) or len(expected.variables) > 1:
        cells: Any = list(table.column(table.index(name)))
    else:
        cells = frame.select_dtypes("number").drop(columns=[MEMBER, QUANTILE], errors="ignore")
        _check_column_order(list(map(str, cells.columns)), table.origin)
    try:
        values = np.asarray(cells, np.float64)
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


def _predictions(
    table: Table, expected: Expected, spectra: Callable[[str, Expected], Any]
) -> Predictions:
    """`spectra` gives a variable that has an array in each of the table's rows."""
    ids = _ids(table) if expected.dim == RECORD else None
    places = _places(table) if ids is None else {}
    points = zip(
        *(axis.tolist() for axis in places.values() if expected.probabilistic), strict=True
    )
    form, grouped = _grouped_rows(table, list(points) if ids is None else ids)
    if grouped is None and expected.has_deviations(table.find):
        expected = expected.in_form(NORMAL)
    columns = {}
    for name, spec in expected.variables.items():
        if len(spec.dims) > 1:
            columns[name] = spectra(name, expected)
        else:
            cells = table.text(name) if spec.is_text else table.numbers(name)
            columns[name] = spec.checked(cells, f"{table.origin}: {name}")

    def take(rows: Any) -> Block:
        is_run = isinstance(rows, slice)
        return {
            name: values.take(rows) if isinstance(values, Spool) and not is_run else values[rows]
            for name, values in columns.items()
        }

    def take_groups(rows: Any) -> Block:
        assert grouped is not None
        rows = grouped[rows]
        return {
            name: np.moveaxis(values.reshape(*rows.shape, *values.shape[1:]), 1, -1)
            for name, values in take(rows.ravel()).items()
        }

    count, read = len(table), take
    if grouped is not None:
        count, read, expected = len(grouped), take_groups, expected.in_form(form)
        ids = ids and list(dict.fromkeys(ids))
        places = {name: values[grouped[:, 0]] for name, values in places.items()}
    axes = {name: Coordinate((expected.dim,), values) for name, values in places.items()}
    return Predictions.of_rows(table.origin, expected, count, read, ids=ids, coordinates=axes)


def _ids(table: Table) -> Sequence[str]:
    name = table.find(*_ID_NAMES)
    if name is None or (name in _UNNAMED_INDEX and all(map(str.isdigit, table.lazy_text(name)))):
        name = RECORD_ID  # Row numbers are no ids, so ask for the column that is missing.
    return table.lazy_text(name)


def _places(table: Table) -> Block:
    parse: dict[str, Any] = {"time": table.times, "platform_id": table.text}
    return {
        name: np.asarray(parse.get(name, table.numbers)(column))
        for name in ("lat", "lon", "time", "platform_id")
        if (column := table.find(*NAMES[name]))
    }


def _grouped_rows(table: Table, keys: Sequence[Hashable]) -> tuple[Form, NDArray[np.intp] | None]:
    """The table's row for each record (or point) and member (or quantile), if it has such."""
    column = next(filter(table.find, (MEMBER, QUANTILE)), None)
    if not column or len(records := list(dict.fromkeys(keys))) in (0, len(table)):
        return Form(), None
    if column == QUANTILE:
        levels, member = np.unique(table.numbers(column), return_inverse=True)
        form, members = Form.of_quantiles(levels, table.origin), levels.tolist()
    else:
        labels = table.text(column)
        members = sorted(set(labels), key=lambda label: (len(label), label))  # 2 comes before 10.
        member = np.fromiter(map(dict(zip(members, itertools.count())).get, labels), np.intp)
        form = Form(len(members))
    record = np.fromiter(map(dict(zip(records, itertools.count())).get, keys), np.intp)
    cells, rows = np.unique(record * len(members) + member, return_index=True)
    counts = np.array([np.bincount(record), np.bincount(cells // len(members))])
    if (wrong := (counts != len(members)).any(axis=0)).any():
        raise InputError(
            f"{table.origin} lacks or repeats a {column} of the record {records[wrong.argmax()]}. "
            f"Give each record one row for each of the {column}s {first_few(members)}."
        )
    return form, rows.reshape(len(records), len(members))


def write_csv(stream: IO[bytes], tables: Iterator[Block], *, gzipped: bool) -> None:
    """NaN becomes an empty cell."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    for columns in tables:
        if not text.tell():
            writer.writerow(columns)
        cells = (np.where(held != held, "", held.astype(object)) for held in columns.values())
        writer.writerows(zip(*cells, strict=True))
    content = text.getvalue().encode()
    stream.write(gzip.compress(content, mtime=0) if gzipped else content)


def as_columns(expected: Expected, rows: slice, block: Block) -> Block:
    """The columns of a table that holds some rows of predictions."""
    ids = expected.coordinates[RECORD_ID].values[rows]
    if not (form := expected.form).size or form.is_normal:
        return {RECORD_ID: ids} | {name: block[name] for name in expected.variables}
    dim, labels = (QUANTILE, form.levels) if form.levels else (MEMBER, range(form.size))
    columns = {RECORD_ID: ids.repeat(form.size), dim: np.tile(labels, len(ids))}
    for name in expected.variables:
        columns[name] = np.moveaxis(block[name], -1, 1).reshape(-1, *block[name].shape[1:-1])
    return columns


def write_parquet(stream: IO[bytes], parts: Iterator[Block]) -> None:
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
