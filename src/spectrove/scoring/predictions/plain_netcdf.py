"""Fields in netCDF-4 that need no decoding or renaming, such as those written on our template.

Any other file goes to `labelled.from_netcdf`, which gives the same values for these. It needs
xarray, whose imports would add a fifth to the time that scoring a forecast of 4 GB takes.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from spectrove.errors import InputError
from spectrove.io.fills import NETCDF_FILLS
from spectrove.io.hdf5 import Hdf5Array, Hdf5File, unwritten_variables
from spectrove.scoring.predictions import (
    BLOCK_BYTES,
    Block,
    Coordinate,
    Expected,
    Predictions,
    Quantity,
    as_floats,
    declared_runtime,
    rows_per_block,
)

_ENCODINGS = {"scale_factor", "add_offset", "missing_value", "_Unsigned"}
_ENCODINGS |= {"valid_range", "valid_min", "valid_max"}


def from_plain_netcdf(file: Hdf5File, expected: Expected) -> Predictions | None:
    """None for any file that is not that simple. It must have been screened."""
    (name, wanted), *others = expected.variables.items()
    if others or "lat" not in wanted.dims or not (array := _plain(file, name)):
        return None
    dims = tuple(axis[0].name.lstrip("/") if len(axis) else "" for axis in array.dataset.dims)
    sizes = dict(zip(dims, array.shape, strict=True))
    row_bytes = math.prod(array.shape[1:]) * array.dtype.itemsize
    chunk_rows = array.chunks[0] if array.chunks else 1
    if (
        [dim for dim in dims if dim != "member"] != list(wanted.dims)
        or dims[0] != expected.dim
        or name in unwritten_variables(file.root)
        or any(sizes[dim] != expected.sizes[dim] for dim in ("lat", "lon"))
        or (array.chunks and chunk_rows * row_bytes > 4 * BLOCK_BYTES)
    ):
        return None
    coordinates = {dim: found for dim in wanted.dims if (found := _coordinate(file, dim))}
    # An array may be shorter than its unlimited dimension.
    if any(
        dim not in coordinates or len(coordinates[dim].values) != sizes[dim] for dim in wanted.dims
    ):
        return None
    has_own_fill = "_FillValue" in array.dataset.attrs
    default_fill = None if has_own_fill else NETCDF_FILLS.get(array.dtype.str[1:])

    def read(part: Mapping[str, slice]) -> Block:
        rows, *within = (part.get(dim, slice(None)) for dim in dims)
        values = array.read(0, rows.start or 0, rows.stop)[:, *within]
        if default_fill is not None and (is_unwritten := values == default_fill).any():
            values = np.where(is_unwritten, np.nan, values)
        return {name: as_floats(values)}

    return Predictions(
        origin=file.origin,
        variables={name: Quantity.declared(dims, lambda key: file.attribute(key, array.dataset))},
        sizes=sizes,
        read=read,
        block_rows=rows_per_block(row_bytes, chunk_rows),
        coordinates=coordinates,
        runtime=declared_runtime(file.attribute("runtime"), file.origin),
    )


def _plain(file: Hdf5File, name: str) -> Hdf5Array | None:
    """The array, if it was written and its stored numbers are its values."""
    if not file.find(name) or (found := file.member(name)).dtype.kind not in "fiu":
        return None
    fill = file.attribute("_FillValue", found)
    has_no_fill = fill is None or (isinstance(fill, float) and math.isnan(fill))
    if not has_no_fill or any(key in found.attrs for key in _ENCODINGS):
        return None
    try:
        return file.array(name)
    except InputError:
        return None


def _coordinate(file: Hdf5File, dim: str) -> Coordinate | None:
    if not (array := _plain(file, dim)) or len(array.shape) != 1:
        return None
    values, units = array.read(), file.attribute("units", array.dataset)
    if " since " in str(units):
        if "bounds" in array.dataset.attrs:  # Its means may be stamped at their ends.
            return None
        try:
            import cftime

            calendar: Any = file.attribute("calendar", array.dataset) or "standard"
            values = cftime.num2date(values, str(units), calendar)
        except (ImportError, ValueError, OverflowError):
            return None
        if array.dtype.kind == "f" and any(t.minute or t.second or t.microsecond for t in values):
            return None  # They may be round times that float32 has shifted.
    return Coordinate((dim,), values, {"units": units} if units else {})
