"""The readers of general formats. Each imports its library only for a file that needs it."""

import math
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from spectrove.contracts.terms import MEMBER
from spectrove.datasets.schema import RECORD
from spectrove.errors import InputError
from spectrove.io.array_checks import NETCDF_FILLS
from spectrove.io.files import ZARR_MARKERS
from spectrove.io.roots import Root, file_at, root_at
from spectrove.scoring.predictions import datatypes, tabular
from spectrove.scoring.predictions.datatypes import Block, Coordinate, Expected, Predictions
from spectrove.scoring.predictions.reader import InputFile, OutputFile, Reader

if TYPE_CHECKING:
    import xarray as xr

    from spectrove.io.hdf5 import Hdf5Array, Hdf5File

_VALUES_PER_CHUNK = 1000
_ZARR_JSON = "zarr.json"
_NEED_DECODING = {"scale_factor", "add_offset", "missing_value", "_Unsigned"}
_NEED_DECODING |= {"valid_range", "valid_min", "valid_max"}


class TableReader(Reader):
    """CSV and Parquet."""

    format_name = "a table"
    is_general = True

    def can_open(self, file: InputFile) -> bool:
        return file.kind not in ("folder", "hdf5", "netcdf3")

    def open(self, file: InputFile, expected: Expected) -> Predictions:
        if file.kind == "zip":
            raise InputError(
                f"{file.origin} is a workbook or a zip archive. Save it as CSV, or unpack it."
            )
        return tabular.from_table_file(file.local, expected)

    def extensions(self, expected: Expected) -> Sequence[str]:
        text = [".csv", ".csv.gz"] if expected.is_flat else []
        return [*text, ".parquet"] if expected.dim == RECORD else []

    def write(self, file: OutputFile) -> None:
        tables = (tabular.as_columns(file.expected, *block) for block in file.blocks)
        with file.open() as stream:
            if file.suffix == ".parquet":
                tabular.write_parquet(stream, tables)
            else:
                tabular.write_csv(stream, tables, gzipped=file.suffix == ".csv.gz")


class NetcdfReader(Reader):
    """netCDF 3 and 4, and any HDF5 file that is laid out like the latter."""

    format_name = "netCDF"
    is_general = True

    def can_open(self, file: InputFile) -> bool:
        return file.kind in ("hdf5", "netcdf3")

    def open(self, file: InputFile, expected: Expected) -> "Predictions | xr.Dataset":
        if file.kind == "hdf5":
            file.hdf5.screen(expected.max_values)
            if field := _field_as_stored(file.hdf5, expected):
                return field
        from spectrove.geo.decoding import decoded, open_netcdf

        return decoded(file.stack.enter_context(open_netcdf(file.local)))

    def extensions(self, expected: Expected) -> Sequence[str]:
        return [".nc"]

    def write(self, file: OutputFile) -> None:
        import h5netcdf
        import h5py

        def create_array(name: str, dims: tuple[str, ...], dtype: Any) -> Any:
            for dim in set(dims) - set(netcdf.dimensions):
                netcdf.dimensions[dim] = file.expected.sizes[dim]
            if dtype is str:
                return netcdf.create_variable(name, dims, h5py.string_dtype())
            return netcdf.create_variable(name, dims, dtype, fillvalue=np.nan)

        with file.open() as stream:
            stream.write(_without_values(file).to_netcdf(engine="h5netcdf"))
            with h5netcdf.File(stream, "r+") as netcdf:
                _write_values(file, create_array)


def _field_as_stored(file: "Hdf5File", expected: Expected) -> Predictions | None:
    """A gridded field with nothing to unpack or rename, or None for any other file.

    Such a file does without xarray, whose imports add a fifth to the time of scoring 4 GB.
    """
    from spectrove.io.hdf5 import unwritten_variables

    (name, wanted), *others = expected.variables.items()
    if others or "lat" not in wanted.dims or not (array := _array_as_stored(file, name)):
        return None
    dims = tuple(axis[0].name.lstrip("/") if len(axis) else "" for axis in array.dataset.dims)
    sizes = dict(zip(dims, array.shape, strict=True))
    row_bytes = math.prod(array.shape[1:]) * array.dtype.itemsize
    chunk_rows = array.chunks[0] if array.chunks else 1
    axes = {dim: axis for dim in wanted.dims if (axis := _axis_as_stored(file, dim))}
    if (
        [dim for dim in dims if dim != MEMBER] != list(wanted.dims)
        or dims[0] != expected.dim
        or (expected.probabilistic and MEMBER not in dims)
        or name in unwritten_variables(file.root)
        or any(sizes[dim] != expected.sizes[dim] for dim in ("lat", "lon"))
        or (array.chunks and chunk_rows * row_bytes > 4 * datatypes.BLOCK_BYTES)
        # An array may be shorter than its unlimited dimension.
        or any(dim not in axes or len(axes[dim].values) != sizes[dim] for dim in wanted.dims)
    ):
        return None
    fill = None if "_FillValue" in array.dataset.attrs else NETCDF_FILLS.get(array.dtype.str[1:])

    def read(part: Mapping[str, slice]) -> Block:
        rows, *within = (part.get(dim, slice(None)) for dim in dims)
        values = array.read(0, rows.start or 0, rows.stop)[:, *within]
        if fill is not None and (is_unwritten := values == fill).any():
            values = np.where(is_unwritten, np.nan, values)
        return {name: datatypes.as_floats(values)}

    spec = datatypes.VariableSpec.declared(dims, lambda key: file.attribute(key, array.dataset))
    rows = datatypes.rows_per_block(row_bytes, chunk_rows)
    runtime = datatypes.declared_runtime(file.attribute("runtime"), file.origin)
    return Predictions(file.origin, {name: spec}, sizes, read, rows, None, axes, runtime)


def _array_as_stored(file: "Hdf5File", name: str) -> "Hdf5Array | None":
    """An array that was written in full, and whose stored numbers are its values."""
    with suppress(InputError):
        array = file.array(name)
        has_fill = str(file.attribute("_FillValue", array.dataset)) not in ("None", "nan")
        if not has_fill and _NEED_DECODING.isdisjoint(array.dataset.attrs):
            return array
    return None


def _axis_as_stored(file: "Hdf5File", dim: str) -> Coordinate | None:
    if not (array := _array_as_stored(file, dim)) or len(array.shape) != 1:
        return None
    values, units = array.read(), file.attribute("units", array.dataset)
    if " since " in str(units):
        try:
            import cftime

            calendar: Any = file.attribute("calendar", array.dataset) or "standard"
            values = cftime.num2date(values, str(units), calendar)
        except (ImportError, ValueError, OverflowError):
            return None
        # Means may be stamped at the end of their bounds, and float32 may have shifted round times.
        is_uneven = any(time.minute or time.second or time.microsecond for time in values)
        if "bounds" in array.dataset.attrs or (array.dtype.kind == "f" and is_uneven):
            return None
    return Coordinate((dim,), values, {"units": units} if units else {})


class ZarrReader(Reader):
    """Zarr 2 and 3, as xarray writes them."""

    format_name = "Zarr that xarray wrote"

    def can_open(self, file: InputFile) -> bool:
        return file.kind == "folder"

    def open(self, file: InputFile, expected: Expected) -> "xr.Dataset":
        from spectrove.geo.decoding import decoded
        from spectrove.io.foreign_zarr import ZarrLimits, open_zarr

        max_chunks = expected.max_rows + expected.values // _VALUES_PER_CHUNK
        limits = ZarrLimits(expected.max_values, max_chunks)
        return decoded(open_zarr(root_at(file.url, file.storage_options), limits))

    def extensions(self, expected: Expected) -> Sequence[str]:
        return [".zarr"]

    def write(self, file: OutputFile) -> None:
        import zarr
        from zarr.codecs import BloscCodec

        def create_array(name: str, dims: tuple[str, ...], dtype: Any) -> Any:
            shape = file.expected.shape(name)
            rows = datatypes.rows_per_block(file.expected.row_bytes)
            return zarr.create_array(
                scratch,
                name=name,
                shape=shape,
                chunks=(min(shape[0], rows), *shape[1:]),
                dtype=dtype,
                compressors=BloscCodec(cname="zstd", clevel=1),
                fill_value="" if dtype is str else np.nan,
                dimension_names=dims,
                config={"write_empty_chunks": dtype is str},
            )

        folder, key = file_at(os.fspath(file.url).rstrip("/"), file.storage_options)
        names, unfinished = folder.children(key), []
        if names and set(names).isdisjoint(ZARR_MARKERS):
            draft = re.compile(rf"{re.escape(key)}\.[0-9a-f]{{16}}\.new")
            if not (unfinished := list(filter(draft.fullmatch, folder.children()))):
                raise InputError(f"{file.url} is a folder of other files. Choose another name.")
        with tempfile.TemporaryDirectory(prefix="spectrove-") as scratch, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
            _without_values(file).to_zarr(scratch, zarr_format=3, consolidated=False)
            _write_values(file, create_array)
            zarr.consolidate_metadata(scratch)
            _install_store(root_at(scratch), folder, key)
        for leftover in unfinished:
            folder.remove(leftover)


def _install_store(store: Root, folder: Root, key: str) -> None:
    """Put a Zarr store at `key`, which opens only while it is whole.

    Object stores can't rename a folder, so the old store goes only once the new one is beside it.
    """
    draft = f"{key}.{os.urandom(8).hex()}.new"
    files = [name for name in store.sizes() if name != _ZARR_JSON]
    for name in [*files, _ZARR_JSON]:
        folder.write(f"{draft}/{name}", store.read(name))
    folder.remove_files([f"{key}/{name}" for name in (".zmetadata", *ZARR_MARKERS)])
    for name in folder.children(key):
        folder.remove(f"{key}/{name}")
    for names in (files, [_ZARR_JSON]):
        folder.copy({f"{draft}/{name}": f"{key}/{name}" for name in names})
    folder.remove_files([f"{draft}/{_ZARR_JSON}"])
    folder.remove(draft)


def _without_values(file: OutputFile) -> "xr.Dataset":
    """A Dataset of the coordinates and the runtime."""
    import xarray as xr

    dataset = xr.Dataset(attrs={} if file.runtime is None else {"runtime": file.runtime})
    for name, axis in file.expected.coordinates.items():
        values = axis.values.astype(object) if axis.values.dtype.kind in "UT" else axis.values
        dataset.coords[name] = xr.Variable(axis.dims, values, dict(axis.attrs))
    return dataset


def _write_values(file: OutputFile, create_array: Callable[..., Any]) -> None:
    arrays: dict[str, Any] = {}
    for rows, block in file.blocks:
        for name, spec in file.expected.variables.items():
            values = (
                block[name].astype(object) if spec.is_text else datatypes.as_floats(block[name])
            )
            if name not in arrays:
                auxiliary = [
                    key
                    for key, axis in file.expected.coordinates.items()
                    if axis.dims != (key,) and set(axis.dims) <= set(spec.dims)
                ]
                attrs = {"units": spec.units, "coordinates": " ".join(auxiliary)}
                arrays[name] = create_array(name, spec.dims, str if spec.is_text else values.dtype)
                arrays[name].attrs.update({key: text for key, text in attrs.items() if text})
            arrays[name][rows] = values
