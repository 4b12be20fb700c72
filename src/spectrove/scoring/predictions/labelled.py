"""Predictions from an xarray object, which may be a netCDF file or Zarr store that is open."""

import itertools
from collections.abc import Hashable, Mapping
from typing import Any

import xarray as xr

from spectrove.contracts.terms import MEMBER, QUANTILE
from spectrove.datasets.schema import RECORD, RECORD_ID
from spectrove.errors import InputError, first_few
from spectrove.geo import cf
from spectrove.geo.coordinate_names import NAMES
from spectrove.geo.decoding import masked
from spectrove.io.files import readable
from spectrove.io.tables import name_key
from spectrove.metrics.forms import NORMAL, Form
from spectrove.scoring.predictions import datatypes
from spectrove.scoring.predictions.datatypes import Block, Coordinate, Expected, Predictions

_UNNAMED = "__xarray_dataarray_variable__"
_MATCHED_BY = {*NAMES, "valid_time", QUANTILE}


def from_xarray(
    source: Any, expected: Expected, origin: str, *, is_file: bool, needs_ids: bool
) -> Predictions:
    """A file's valid ranges and default fills apply. In memory, only NaN is missing."""
    if isinstance(source, xr.DataArray):
        source = source.to_dataset(name=_UNNAMED).assign_attrs(source.attrs)
    # What was computed from a split may still carry its truth as a coordinate.
    source = source.drop_vars([name for name in expected.variables if name in source.coords])
    dataset, ids, check_values = _renamed(source, expected, origin), None, expected.check_values
    dataset, expected = _in_own_form(dataset, expected, origin)
    if expected.dim == RECORD:
        dataset, ids = _by_record(dataset, expected, origin, needs_ids=needs_ids)
    else:
        dataset = cf.standardise(dataset, origin)
    arrays = {name: dataset.variables[name] for name in expected.variables}
    check_values(sum(array.size for array in arrays.values()), origin)
    specs = {}
    for name, array in arrays.items():
        if array.dtype.kind not in "fiub" and not expected.variables[name].classes:
            raise InputError(f"{origin} holds {name} as {array.dtype}. Give real numbers.")
        arrays[name] = masked(array) if is_file else array
        dims = expected.variables[name].dims if expected.dim == RECORD else map(str, array.dims)
        specs[name] = datatypes.VariableSpec.declared(tuple(dims), array.attrs.get)

    def read(part: Mapping[str, slice]) -> Block:
        block = {}
        for name, array in arrays.items():
            with readable(origin, "an array"):
                values = array.isel(part, missing_dims="ignore").compute()
            values = values.transpose(*specs[name].dims)
            block[name] = expected.variables[name].checked(values.data, f"{origin}: {name}")
        return block

    block_rows = _block_rows(list(arrays.values()), expected)
    read_part: datatypes.ReadBlock = read
    if expected.dim == RECORD:
        # Zarr decodes a run on its own threads, so readers can share one, which saves memory.
        read_part = datatypes.in_whole_runs(read, block_rows, dataset.sizes[RECORD])
        block_rows = datatypes.rows_per_block(expected.row_bytes)
    return Predictions(
        origin=origin,
        variables=specs,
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
        runtime=datatypes.declared_runtime(dataset.attrs.get("runtime"), origin),
    )


def _renamed(dataset: xr.Dataset, expected: Expected, origin: str) -> xr.Dataset:
    names = {_variable(dataset, name, expected, origin): name for name in expected.variables}
    return dataset.rename(names)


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


def _in_own_form(
    dataset: xr.Dataset, expected: Expected, origin: str
) -> tuple[xr.Dataset, Expected]:
    """Expect the members, quantiles or deviations that it has. A grid keeps its dimensions."""
    name, spec = next(iter(expected.variables.items()))
    dims = dataset.variables[name].dims
    names = {*NAMES[MEMBER], QUANTILE} - set(spec.dims)
    further = [dim for dim in dims if str(dim).lower() in names]
    if len(further) != 1 or (expected.dim == RECORD and len(dims) != len(spec.dims) + 1):
        keys = set(map(name_key, dataset.data_vars))
        if not expected.has_deviations(lambda deviation: name_key(deviation) in keys):
            return dataset, expected
        expected = expected.in_form(NORMAL)
        return _renamed(dataset, expected, origin), expected
    if str(further[0]).lower() == QUANTILE:
        dataset = dataset.rename({further[0]: QUANTILE})
        form = Form.of_quantiles(dataset[QUANTILE], origin)
        return dataset, expected.in_form(form) if expected.dim == RECORD else expected
    if expected.dim != RECORD:
        return dataset, expected
    dataset = dataset.drop_vars([MEMBER, *further], errors="ignore").rename({further[0]: MEMBER})
    return dataset, expected.in_form(Form(dataset.sizes[MEMBER]))


def _by_record(
    dataset: xr.Dataset, expected: Expected, origin: str, *, needs_ids: bool
) -> tuple[xr.Dataset, list[str] | None]:
    """The dataset with the expected names for its dimensions, and its ids."""
    name, spec = next(iter(expected.variables.items()))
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
    known: dict[Hashable, str] = {dim: str(dim) for dim in first.dims if dim in spec.dims}
    if holders:
        expected.check_values(holders[0].size, origin)
        texts = holders[0].to_numpy().tolist()
        ids = [(text.decode() if isinstance(text, bytes) else str(text)).strip() for text in texts]
        known[holders[0].dims[0]] = RECORD
    elif needs_ids:
        raise InputError(f"{origin} has no {RECORD_ID}. Add it as a coordinate of the records.")
    readings = [
        dict(zip(first.dims, ours, strict=True))
        for ours in itertools.permutations(spec.dims)
        if len(ours) == first.ndim
        and all(
            known.get(theirs, dim) == dim
            and (size == expected.sizes[dim] or (dim == RECORD and theirs in known))
            for theirs, dim, size in zip(first.dims, ours, first.shape, strict=True)
        )
    ]
    ours = readings[0] if len(readings) == 1 else {}
    for name, spec in expected.variables.items():
        sizes = {ours.get(dim, dim): size for dim, size in dataset[name].sizes.items()}
        wanted = {dim: expected.sizes[dim] for dim in spec.dims[1:]}
        if ours and sizes.pop(RECORD, None) is not None and sizes == wanted:
            continue
        grids = [dim for dim in spec.dims[1:] if dim in expected.coordinates]
        hint = f" Is it on another {grids[0]} grid, or for another contract?" if grids else ""
        raise InputError(
            f"{origin} has the wrong shape, {name}{dict(dataset[name].sizes)}. Give {expected}, "
            f"with these names.{hint}"
        )
    renamed = {theirs: own for theirs, own in ours.items() if theirs != own}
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
    """Whole chunks, of dask's or else of the file's."""
    first, rows = arrays[0], max(1, arrays[0].sizes.get(expected.dim, 1))
    stored = (first.encoding.get(key) for key in ("shards", "chunks", "chunksizes"))
    chunks = list(map(max, first.chunks)) if first.chunks else next(filter(None, stored), ())
    by_dim = dict(zip(first.dims, chunks, strict=True)) if len(chunks) == first.ndim else {}
    row_bytes = sum(array.nbytes for array in arrays) // rows
    return datatypes.rows_per_block(row_bytes, max(1, min(by_dim.get(expected.dim, 1), rows)))
