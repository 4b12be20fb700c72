"""Predictions with named dimensions: Zarr, netCDF, Dataset and DataArray."""

import itertools
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from spectrove.contracts.terms import MEMBER
from spectrove.datasets.schema import RECORD, RECORD_ID
from spectrove.errors import InputError, first_few
from spectrove.geo import cf
from spectrove.geo.coordinate_names import NAMES
from spectrove.geo.decoding import decoded, masked, open_netcdf
from spectrove.io.addresses import public_url
from spectrove.io.files import ZARR_MARKERS, readable
from spectrove.io.roots import Root, file_at
from spectrove.io.tables import name_key
from spectrove.scoring.predictions import (
    Block,
    Coordinate,
    Expected,
    Predictions,
    Quantity,
    ReadBlock,
    as_floats,
    declared_runtime,
    in_whole_runs,
    rows_per_block,
)
from spectrove.scoring.predictions.reader import InputFile, readers
from spectrove.scoring.predictions.writing import OutputFile

_UNNAMED = "__xarray_dataarray_variable__"
_VALUES_PER_CHUNK = 1000
_MATCHED_BY = {*NAMES, "valid_time"}
_ZARR_JSON = "zarr.json"


def from_zarr(file: InputFile, expected: Expected) -> Predictions:
    from spectrove.io.foreign_zarr import open_zarr
    from spectrove.io.zarr_layout import ZarrLimits

    limits = ZarrLimits(
        expected.max_values, expected.max_rows + expected.values // _VALUES_PER_CHUNK
    )
    root = Root.at(file.url, file.storage_options)
    with readable(root.url, "Zarr that xarray wrote"):
        return from_xarray(decoded(open_zarr(root, limits)), expected, root.url, is_file=True)


def from_netcdf(file: InputFile, expected: Expected) -> Predictions:
    """An HDF5 file must have been screened."""
    with readable(file.origin, "netCDF"):
        raw = file.stack.enter_context(open_netcdf(file.local))
        return from_xarray(decoded(raw), expected, file.origin, is_file=True)


def from_xarray(
    source: xr.Dataset | xr.DataArray, expected: Expected, origin: str, *, is_file: bool = False
) -> Predictions:
    """A file's valid ranges and default fills apply. In memory, only NaN is missing."""
    if isinstance(source, xr.DataArray):
        source = source.to_dataset(name=_UNNAMED).assign_attrs(source.attrs)
    # What was computed from a split may still carry its truth as a coordinate.
    source = source.drop_vars([name for name in expected.variables if name in source.coords])
    dataset = source.rename(
        {_variable(source, name, expected, origin): name for name in expected.variables}
    )
    ids, check_values = None, expected.check_values
    if expected.dim == RECORD:
        dataset, expected = _with_members(dataset, expected)
        dataset, ids = _by_record(dataset, expected, origin)
    else:
        dataset = cf.standardise(dataset, origin)
    arrays = {name: dataset.variables[name] for name in expected.variables}
    for name, array in arrays.items():
        if array.dtype.kind not in "fiub":
            raise InputError(f"{origin} holds {name} as {array.dtype}. Give real numbers.")
    arrays = {name: masked(array) if is_file else array for name, array in arrays.items()}
    check_values(sum(array.size for array in arrays.values()), origin)
    dims = {
        name: expected.variables[name].dims if expected.dim == RECORD else array.dims
        for name, array in arrays.items()
    }

    def read(part: Mapping[str, slice]) -> Block:
        with readable(origin, "an array"):
            block = {
                name: array.isel(part, missing_dims="ignore").compute()
                for name, array in arrays.items()
            }
        return {name: as_floats(block[name].transpose(*dims[name]).data) for name in block}

    block_rows = _block_rows(list(arrays.values()), expected)
    read_part: ReadBlock = read
    if expected.dim == RECORD:
        # Zarr decodes a run on its own threads, so readers can share one, which saves memory.
        read_part = in_whole_runs(read, block_rows, dataset.sizes[RECORD])
        block_rows = rows_per_block(expected.row_bytes)
    return Predictions(
        origin=origin,
        variables={
            name: Quantity.declared(tuple(map(str, dims[name])), array.attrs.get)
            for name, array in arrays.items()
        },
        sizes={str(dim): size for dim, size in dataset.sizes.items()},
        read=read_part,
        block_rows=block_rows,
        ids=ids,
        coordinates={
            str(name): Coordinate(tuple(map(str, axis.dims)), axis.to_numpy(), axis.attrs)
            for name, axis in dataset.coords.items()
            if name in _MATCHED_BY or name in expected.sizes
            if name not in (RECORD, RECORD_ID)
        },
        runtime=declared_runtime(dataset.attrs.get("runtime"), origin),
    )


def _variable(dataset: xr.Dataset, name: str, expected: Expected, origin: str) -> Hashable:
    """The dataset's own name for an expected variable."""
    if name in dataset.data_vars:
        return name
    if _UNNAMED in dataset.data_vars and len(expected.variables) == 1:
        return _UNNAMED
    alike = [own for own in dataset.data_vars if name_key(own) == name_key(name)]
    if len(alike) != 1:
        held = first_few(own for own in dataset.data_vars if own != _UNNAMED)
        raise InputError(
            f"{origin} has no variable {name}{f', but {held}' if held else ''}. Give {expected}."
        )
    return alike[0]


def _with_members(dataset: xr.Dataset, expected: Expected) -> tuple[xr.Dataset, Expected]:
    """Where records have a further dimension for an ensemble, call it `member` and expect it."""
    name, quantity = next(iter(expected.variables.items()))
    dims = dataset.variables[name].dims
    members = [dim for dim in dims if str(dim).lower() in NAMES[MEMBER]]
    if len(members) != 1 or len(dims) != len(quantity.dims) + 1:
        return dataset, expected
    dataset = dataset.drop_vars([MEMBER, *members], errors="ignore").rename({members[0]: MEMBER})
    return dataset, expected.with_members(dataset.sizes[MEMBER])


def _by_record(
    dataset: xr.Dataset, expected: Expected, origin: str
) -> tuple[xr.Dataset, list[str] | None]:
    """The dataset with the expected names for its dimensions, and its ids."""
    name, quantity = next(iter(expected.variables.items()))
    first, ids = dataset.variables[name], None
    axes = {
        key: axis
        for key, axis in dataset.variables.items()
        if axis.ndim == 1 and axis.dims[0] in first.dims
    }
    holders = [axis for key, axis in axes.items() if name_key(key) == name_key(RECORD_ID)] or [
        axis
        for key, axis in axes.items()
        if axis.dtype.kind in "OSUT" and (axis.dims == (key,) or name_key(key) == "id")
    ]
    known: dict[Hashable, str] = {dim: str(dim) for dim in first.dims if dim in quantity.dims}
    if holders:
        expected.check_values(holders[0].size, origin)
        texts = holders[0].to_numpy().tolist()
        ids = [(text.decode() if isinstance(text, bytes) else str(text)).strip() for text in texts]
        known[holders[0].dims[0]] = RECORD
    elif not any(reader.fixes_order(expected) for reader in readers()):
        raise InputError(f"{origin} has no {RECORD_ID}. Add it as a coordinate of the records.")
    readings = [
        dict(zip(first.dims, ours, strict=True))
        for ours in itertools.permutations(quantity.dims)
        if len(ours) == first.ndim
        and all(
            known.get(theirs, dim) == dim
            and (size == expected.sizes[dim] or (dim == RECORD and theirs in known))
            for theirs, dim, size in zip(first.dims, ours, first.shape, strict=True)
        )
    ]
    is_alike = all(set(dataset[other].dims) == set(first.dims) for other in expected.variables)
    if len(readings) != 1 or not is_alike:
        grids = [dim for dim in quantity.dims[1:] if dim in expected.coordinates]
        hint = f" Is it on another {grids[0]} grid, or for another contract?" if grids else ""
        raise InputError(
            f"{origin} has the wrong shape, {name}{dict(first.sizes)}. Give {expected}, with these "
            f"names.{hint}"
        )
    renamed = {theirs: ours for theirs, ours in readings[0].items() if theirs != ours}
    kept = dataset[list(expected.variables)]
    # A coordinate with our name along a dimension with theirs is kept, so that it is checked.
    own = {old: new for old, new in renamed.items() if new in kept and kept[new].dims == (old,)}
    renamed = {old: new for old, new in renamed.items() if old not in own}
    kept = kept.swap_dims(own).drop_vars(renamed.values(), errors="ignore").rename(renamed)
    if ids is None and not kept.get_index(RECORD).is_monotonic_increasing:
        raise InputError(
            f"{origin} has no {RECORD_ID}, and its records are not in order. Sort them, or add it."
        )
    return kept, ids


def _block_rows(arrays: list[xr.Variable], expected: Expected) -> int:
    first, dim = arrays[0], expected.dim
    if dim not in first.dims:
        return rows_per_block(expected.row_bytes)
    encoding = first.encoding
    stored = encoding.get("shards") or encoding.get("chunks") or encoding.get("chunksizes")
    chunks = [max(sizes) for sizes in first.chunks] if first.chunks else stored
    is_known = chunks is not None and len(chunks) == first.ndim
    chunk_rows = min(chunks[first.dims.index(dim)], first.sizes[dim]) if chunks and is_known else 1
    row_bytes = sum(array.nbytes for array in arrays) // max(1, first.sizes[dim])
    return rows_per_block(row_bytes, max(1, chunk_rows))


def _without_values(file: OutputFile) -> xr.Dataset:
    """A Dataset of the coordinates and the runtime."""
    dataset = xr.Dataset(attrs={} if file.runtime is None else {"runtime": file.runtime})
    for name, axis in file.expected.coordinates.items():
        values = axis.values.astype(object) if axis.values.dtype.kind in "UT" else axis.values
        dataset.coords[name] = xr.Variable(axis.dims, values, dict(axis.attrs))
    return dataset


def _write_values(file: OutputFile, create_array: Callable[[str, np.dtype[Any]], Any]) -> None:
    arrays: dict[str, Any] = {}
    for rows, block in file.blocks:
        for name, quantity in file.expected.variables.items():
            if name not in arrays:
                auxiliary = [
                    key
                    for key, axis in file.expected.coordinates.items()
                    if axis.dims != (key,) and set(axis.dims) <= set(quantity.dims)
                ]
                attrs = {"units": quantity.units, "coordinates": " ".join(auxiliary)}
                arrays[name] = create_array(name, as_floats(block[name]).dtype)
                arrays[name].attrs.update({key: text for key, text in attrs.items() if text})
            arrays[name][rows] = block[name]


def write_netcdf(file: OutputFile) -> None:
    import h5netcdf

    def create_array(name: str, dtype: np.dtype[Any]) -> h5netcdf.Variable:
        dims = file.expected.variables[name].dims
        for dim in set(dims) - set(netcdf.dimensions):
            netcdf.dimensions[dim] = file.expected.sizes[dim]
        return netcdf.create_variable(name, dims, dtype, fillvalue=np.nan)

    with file.open() as stream:
        stream.write(_without_values(file).to_netcdf(engine="h5netcdf"))
        with h5netcdf.File(stream, "r+") as netcdf:
            _write_values(file, create_array)


def write_zarr(file: OutputFile) -> None:
    import zarr
    from zarr.codecs import BloscCodec

    expected, url = file.expected, file.url

    def create_array(name: str, dtype: np.dtype[Any]) -> "zarr.Array[Any]":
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

    folder, key = file_at(os.fspath(url).rstrip("/"), file.storage_options)
    names, unfinished = folder.children(key), []
    if names and set(names).isdisjoint(ZARR_MARKERS):
        draft = re.compile(rf"{re.escape(key)}\.[0-9a-f]{{16}}\.new")
        if not (unfinished := list(filter(draft.fullmatch, folder.children()))):
            raise InputError(f"{public_url(url)} is a folder of other files. Choose another name.")
    with tempfile.TemporaryDirectory(prefix="spectrove-") as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        _without_values(file).to_zarr(scratch, zarr_format=3, consolidated=False)
        _write_values(file, create_array)
        zarr.consolidate_metadata(scratch)
        _install_store(Root.at(scratch), folder, key)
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
