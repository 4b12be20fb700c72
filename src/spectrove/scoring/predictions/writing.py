"""Writing predictions a block at a time, in the format that the address's extension names."""

import csv
import gzip
import io
import itertools
import math
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spectrove.errors import InputError
from spectrove.io.files import ZARR_MARKERS, check_free, is_taken, suffix
from spectrove.io.roots import Location, Root, StorageOptions, file_at, open_file, public_url
from spectrove.progress import progress
from spectrove.scoring.predictions.interface import (
    RECORD,
    RECORD_ID,
    Block,
    Coordinate,
    Expected,
    as_floats,
    rows_per_block,
)

if TYPE_CHECKING:
    import xarray as xr

Writer = Callable[[IO[bytes], Expected, Iterable[Block], float | None], None]

_MARKER = "zarr.json"


def write_template(url: Location, expected: Expected) -> None:
    """A file with every id and coordinate, and NaN where a model's values go."""
    if is_taken(url):
        raise InputError(f"{public_url(url)} exists, and may be filled in. Choose another name.")
    step = rows_per_block(expected.row_bytes)
    blocks = (
        {
            name: np.full((min(step, expected.rows - start), *expected.shape(name)[1:]), np.nan)
            for name in expected.variables
        }
        for start in range(0, expected.rows, step)
    )
    write_predictions(url, expected, blocks)


def write_predictions(
    url: Location,
    expected: Expected,
    blocks: Iterable[Block],
    *,
    runtime: float | None = None,
    storage_options: StorageOptions = None,
    replace: bool = False,
) -> None:
    """Write `blocks`, which are successive runs of `expected.dim`. All of it appears, or none."""
    extension = suffix(url)
    if extension not in extensions(expected):
        raise InputError(
            f"{public_url(url)} can't hold {expected}. End the name in one of "
            f"{', '.join(extensions(expected))}."
        )
    check_free(url, storage_options, replace=replace)
    blocks = _counted(blocks, expected)
    if extension == ".zarr":
        _write_zarr(url, expected, blocks, runtime, storage_options)
        return
    with open_file(url, "wb", storage_options) as stream:
        _WRITERS[extension](stream, expected, blocks, runtime)


def extensions(expected: Expected) -> list[str]:
    """The formats in which these predictions can be written, the handiest first."""
    if expected.dim != RECORD:
        return [".nc", ".zarr"]
    if expected.is_flat:
        return [".csv", ".csv.gz", ".parquet", ".zarr", ".nc"]
    return [".h5", ".zarr", ".nc", ".parquet"]


def _counted(blocks: Iterable[Block], expected: Expected) -> Iterator[Block]:
    rows = 0
    with progress("write", expected.rows, expected.dim) as advance:
        for block in blocks:
            yield block
            count = len(block[next(iter(expected.variables))])
            rows += count
            advance(count)
    if rows != expected.rows:
        raise InputError(f"There are predictions for {rows} rows, and not for {expected}.")


def _placed(blocks: Iterable[Block]) -> Iterator[tuple[slice, Block]]:
    start = 0
    for block in blocks:
        stop = start + len(next(iter(block.values())))
        yield slice(start, stop), block
        start = stop


def _write_csv(
    stream: IO[bytes], expected: Expected, blocks: Iterable[Block], runtime: float | None
) -> None:
    ids = expected.coordinates[RECORD_ID].values
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([RECORD_ID, *expected.variables])
    for rows, block in _placed(blocks):
        columns = (
            ["" if math.isnan(value) else value for value in block[name].tolist()]
            for name in expected.variables
        )
        writer.writerows(zip(ids[rows], *columns, strict=True))
    stream.write(text.getvalue().encode())


def _write_gzipped_csv(
    stream: IO[bytes], expected: Expected, blocks: Iterable[Block], runtime: float | None
) -> None:
    plain = io.BytesIO()
    _write_csv(plain, expected, blocks, runtime)
    stream.write(gzip.compress(plain.getvalue(), mtime=0))


def _write_parquet(
    stream: IO[bytes], expected: Expected, blocks: Iterable[Block], runtime: float | None
) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def column(values: NDArray[Any]) -> pa.Array:
        flat = pa.array(values.ravel())
        return flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, values[0].size)

    ids = expected.coordinates[RECORD_ID].values
    tables = (
        pa.table(
            {RECORD_ID: ids[rows]} | {name: column(block[name]) for name in expected.variables}
        )
        for rows, block in _placed(blocks)
    )
    first = next(tables)
    with pq.ParquetWriter(stream, first.schema, use_dictionary=False) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def _write_hdf5(
    stream: IO[bytes], expected: Expected, blocks: Iterable[Block], runtime: float | None
) -> None:
    from spectrove.atmosphere.amlec.predictions import is_lut, write_lut
    from spectrove.gas.spektran.predictions import write_spectra

    write = write_lut if is_lut(expected) else write_spectra
    write(stream, expected, blocks, runtime)


def _frame(expected: Expected, runtime: float | None) -> "xr.Dataset":
    """A Dataset of all but the predicted values."""
    import xarray as xr

    def variable(each: Coordinate) -> xr.Variable:
        is_text = each.values.dtype.kind in "UT"
        return xr.Variable(
            each.dims, each.values.astype(object) if is_text else each.values, dict(each.attrs)
        )

    coordinates = {name: variable(each) for name, each in expected.coordinates.items()}
    return xr.Dataset(coords=coordinates, attrs={} if runtime is None else {"runtime": runtime})


def _attributes(expected: Expected, name: str) -> dict[str, str]:
    quantity = expected.variables[name]
    beside = [
        key
        for key, each in expected.coordinates.items()
        if each.dims != (key,) and set(each.dims) <= set(quantity.dims)
    ]
    attributes = {"units": quantity.units, "coordinates": " ".join(beside)}
    return {key: value for key, value in attributes.items() if value}


def _fill(
    expected: Expected, blocks: Iterable[Block], create: Callable[[str, np.dtype[Any]], Any]
) -> None:
    arrays: dict[str, Any] = {}
    for rows, block in _placed(blocks):
        for name in expected.variables:
            if name not in arrays:
                arrays[name] = create(name, as_floats(block[name]).dtype)
                arrays[name].attrs.update(_attributes(expected, name))
            arrays[name][rows] = block[name]


def _write_netcdf(
    stream: IO[bytes], expected: Expected, blocks: Iterable[Block], runtime: float | None
) -> None:
    import h5netcdf

    stream.write(_frame(expected, runtime).to_netcdf(engine="h5netcdf"))
    with h5netcdf.File(stream, "r+") as file:

        def create(name: str, dtype: np.dtype[Any]) -> h5netcdf.Variable:
            dims = expected.variables[name].dims
            for dim in set(dims) - set(file.dimensions):
                file.dimensions[dim] = expected.sizes[dim]
            return file.create_variable(name, dims, dtype, fillvalue=np.nan)

        _fill(expected, blocks, create)


def _write_zarr(
    url: Location,
    expected: Expected,
    blocks: Iterable[Block],
    runtime: float | None,
    storage_options: StorageOptions,
) -> None:
    import zarr
    from zarr.codecs import BloscCodec

    def create(name: str, dtype: np.dtype[Any]) -> "zarr.Array[Any]":
        shape = expected.shape(name)
        return zarr.create_array(
            scratch,
            name=name,
            shape=shape,
            chunks=(min(shape[0], rows_per_block(expected.row_bytes)), *shape[1:]),
            dtype=dtype,
            compressors=BloscCodec(cname="zstd", clevel=1),
            fill_value=np.nan,
            dimension_names=expected.variables[name].dims,
        )

    folder, key = file_at(os.fspath(url).rstrip("/"), storage_options)
    names, unfinished = folder.children(key), []
    if names and set(names).isdisjoint(ZARR_MARKERS):
        draft = re.compile(rf"{re.escape(key)}\.[0-9a-f]{{16}}\.new")
        if not (unfinished := list(filter(draft.fullmatch, folder.children()))):
            raise InputError(f"{public_url(url)} is a folder of other files. Choose another name.")
    with tempfile.TemporaryDirectory(prefix="spectrove-") as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        _frame(expected, runtime).to_zarr(scratch, zarr_format=3, consolidated=False)
        _fill(expected, blocks, create)
        zarr.consolidate_metadata(scratch)
        _install_store(Root.at(scratch), folder, key)
    for leftover in unfinished:
        folder.remove(leftover)


def _install_store(store: Root, folder: Root, key: str) -> None:
    """Put a Zarr store at `key`, which opens only while it is whole.

    Object stores can't rename a folder, so the old store goes only once the new one is beside it.
    """
    draft = f"{key}.{os.urandom(8).hex()}.new"
    files = [name for name in store.sizes() if name != _MARKER]
    for name in [*files, _MARKER]:
        folder.write(f"{draft}/{name}", store.read(name))
    folder.remove_files([f"{key}/{name}" for name in (".zmetadata", *ZARR_MARKERS)])
    for name in folder.children(key):
        folder.remove(f"{key}/{name}")
    for names in (files, [_MARKER]):
        folder.copy({f"{draft}/{name}": f"{key}/{name}" for name in names})
    folder.remove_files([f"{draft}/{_MARKER}"])
    folder.remove(draft)


_WRITERS: dict[str, Writer] = {
    ".csv": _write_csv,
    ".csv.gz": _write_gzipped_csv,
    ".parquet": _write_parquet,
    ".h5": _write_hdf5,
    ".nc": _write_netcdf,
}
