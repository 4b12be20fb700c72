"""Predictions with named dimensions: Zarr, netCDF, Dataset and DataArray."""

import itertools
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager

import xarray as xr

from spectrove.errors import InputError, first_few
from spectrove.geo import cf
from spectrove.geo.coordinate_names import NAMES
from spectrove.geo.decoding import decoded, masked, open_netcdf
from spectrove.io.files import LocalFile, readable
from spectrove.io.roots import Root
from spectrove.io.tables import name_key
from spectrove.scoring.predictions.interface import (
    RECORD,
    RECORD_ID,
    Block,
    Coordinate,
    Expected,
    Predictions,
    Quantity,
    as_floats,
    declared_runtime,
    rows_per_block,
)
from spectrove.scoring.predictions.runs import Read, in_whole_runs

_UNNAMED = "__xarray_dataarray_variable__"
_VALUES_A_CHUNK = 1000
_MATCHED_BY = {*NAMES, "valid_time"}


def from_zarr(root: Root, expected: Expected) -> Predictions:
    from spectrove.io.foreign_zarr import Limits, open_zarr

    limits = Limits(expected.max_values, expected.max_rows + expected.values // _VALUES_A_CHUNK)
    with readable(root.url, "Zarr that xarray wrote"):
        return from_xarray(decoded(open_zarr(root, limits)), expected, root.url, is_file=True)


@contextmanager
def from_netcdf(file: LocalFile, expected: Expected) -> Iterator[Predictions]:
    """An HDF5 file must have been screened."""
    with readable(file.origin, "netCDF"):
        raw = open_netcdf(file)
    with raw:
        with readable(file.origin, "netCDF"):
            predictions = from_xarray(decoded(raw), expected, file.origin, is_file=True)
        yield predictions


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
    ids = None
    if expected.dim == RECORD:
        dataset, ids = _by_record(dataset, expected, origin)
    else:
        dataset = cf.standardise(dataset, origin)
    arrays = {name: dataset.variables[name] for name in expected.variables}
    for name, array in arrays.items():
        if array.dtype.kind not in "fiub":
            raise InputError(f"{origin} holds {name} as {array.dtype}. Give real numbers.")
    arrays = {name: masked(array) if is_file else array for name, array in arrays.items()}
    expected.check_values(sum(array.size for array in arrays.values()), origin)
    dims = {
        name: expected.variables[name].dims if expected.dim == RECORD else array.dims
        for name, array in arrays.items()
    }

    def read(part: Mapping[str, slice]) -> Block:
        with readable(origin, "an array"):
            parts = {
                name: array.isel(part, missing_dims="ignore").compute()
                for name, array in arrays.items()
            }
        return {name: as_floats(each.transpose(*dims[name]).data) for name, each in parts.items()}

    block_rows = _block_rows(list(arrays.values()), expected)
    read_part: Read = read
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
            str(name): Coordinate(tuple(map(str, each.dims)), each.to_numpy(), each.attrs)
            for name, each in dataset.coords.items()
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
    alike = [each for each in dataset.data_vars if name_key(each) == name_key(name)]
    if len(alike) != 1:
        held = first_few(each for each in dataset.data_vars if each != _UNNAMED)
        raise InputError(
            f"{origin} has no variable {name}{f', but {held}' if held else ''}. Give {expected}."
        )
    return alike[0]


def _by_record(
    dataset: xr.Dataset, expected: Expected, origin: str
) -> tuple[xr.Dataset, list[str] | None]:
    """The dataset with the expected names for its dimensions, and its ids."""
    name, quantity = next(iter(expected.variables.items()))
    first, ids = dataset.variables[name], None
    axes = {
        key: each
        for key, each in dataset.variables.items()
        if each.ndim == 1 and each.dims[0] in first.dims
    }
    holders = [each for key, each in axes.items() if name_key(key) == name_key(RECORD_ID)] or [
        each
        for key, each in axes.items()
        if each.dtype.kind in "OSUT" and (each.dims == (key,) or name_key(key) == "id")
    ]
    known: dict[Hashable, str] = {dim: str(dim) for dim in first.dims if dim in quantity.dims}
    if holders:
        expected.check_values(holders[0].size, origin)
        texts = holders[0].to_numpy().tolist()
        ids = [(each.decode() if isinstance(each, bytes) else str(each)).strip() for each in texts]
        known[holders[0].dims[0]] = RECORD
    elif "wavelength" not in quantity.dims:
        # Only look-up tables have an order that is published with their inputs.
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
    if len(readings) != 1 or any(
        set(dataset[each].dims) != set(first.dims) for each in expected.variables
    ):
        grid = " Is it on another wavelength grid, or for the other scenario?"
        raise InputError(
            f"{origin} has the wrong shape, {name}{dict(first.sizes)}. Give {expected}, with these "
            f"names.{grid if 'wavelength' in quantity.dims else ''}"
        )
    renamed = {theirs: ours for theirs, ours in readings[0].items() if theirs != ours}
    kept = dataset[list(expected.variables)]
    # A coordinate `wavelength` along a dimension `band` is kept, so that it is checked.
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
    stored = (
        first.encoding.get("shards")
        or first.encoding.get("chunks")
        or first.encoding.get("chunksizes")
    )
    chunks = [max(each) for each in first.chunks] if first.chunks else stored
    is_known = chunks is not None and len(chunks) == first.ndim
    chunk_rows = min(chunks[first.dims.index(dim)], first.sizes[dim]) if chunks and is_known else 1
    row_bytes = sum(each.nbytes for each in arrays) // max(1, first.sizes[dim])
    return rows_per_block(row_bytes, max(1, chunk_rows))
