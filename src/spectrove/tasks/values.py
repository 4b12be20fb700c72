"""Reading a file's variable at one level, with NaN for every kind of gap."""

import copy
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from spectrove.errors import first_few, suggest
from spectrove.geo import cf, decoding
from spectrove.io.addresses import public_url
from spectrove.splits.locations import as_text, flattened
from spectrove.tasks.fields import GRID_DIMS, Grid, Points, Values
from spectrove.tasks.opening import OpenedFile
from spectrove.tasks.screening import Attributes, further_coordinates

_LOADED_BYTES = 64 << 20


def read_grid(file: OpenedFile) -> Grid:
    """The variable in the file's own units and calendar. A large one stays on disk."""
    file = copy.copy(file)  # The caller caches the result, and a cycle would keep the file open.
    array = _chosen_level(file)
    axis = max(array["time"].dims, key=array.sizes.__getitem__, default=None)
    if extra := [dim for dim in array.dims if dim not in (axis, "lat", "lon")]:
        if any(array.sizes[dim] > 1 for dim in extra):
            raise file.refusal(
                f"has several values of {_levels(array)}", "Choose one with", "where"
            )
        array = array.squeeze(extra)
    stamps = file.seconds(array["time"].to_numpy().ravel())
    times, positions = np.unique(stamps, return_index=True)
    if len(times) < len(stamps):
        raise file.refusal("has the same time twice", "Drop the repeated states.")
    variable = _masked(file, array.variable)
    if axis is None or variable.nbytes <= _LOADED_BYTES:
        with file.read_errors():
            variable = variable.compute()
    if axis is None:
        axis, variable = "time", xr.DataArray(variable).expand_dims("time").variable

    def read(rows: NDArray[np.intp]) -> Values:
        wanted, inverse = np.unique(positions[rows], return_inverse=True)
        is_run = wanted[-1] - wanted[0] < len(wanted)
        states = variable.isel({axis: slice(wanted[0], wanted[-1] + 1) if is_run else wanted})
        with file.read_errors():
            values = states.compute().transpose(axis, "lat", "lon").to_numpy()
        return _gaps_as_nan(file, values[inverse])

    return Grid(times, array["lat"].to_numpy(), array["lon"].to_numpy(), read)


def _chosen_level(file: OpenedFile) -> xr.DataArray:
    for key in ("without", "within", "average_over"):
        if getattr(file.settings, key):
            raise file.refusal("is a grid, which has no rows", "Remove", key)
    where = {file.our_name(name): value for name, value in file.settings.where.items()}
    if where.keys() & GRID_DIMS:
        raise file.refusal(
            "is a grid, which data.lat, lon, start and end crop", "Keep only levels in", "where"
        )
    try:
        return file.array.sel(where)
    except (KeyError, ValueError, TypeError) as error:
        problem = f"has no {file.settings.where}, but {_levels(file.array)}"
        raise file.refusal(problem, "Correct", "where") from error


def _levels(array: xr.DataArray) -> str:
    """A grid's further dimensions, with some of their values."""
    dims = [dim for dim in array.dims if dim not in GRID_DIMS]
    return ", ".join(f"{dim} ({first_few(array[dim].to_numpy())})" for dim in dims) or "no levels"


def read_points(file: OpenedFile) -> Points:
    """The selected rows in the file's own units and calendar, sorted whatever their order was."""
    values = _gaps_as_nan(file, _column(file, file.name))
    kept = np.isfinite(values) & _selected_rows(file)
    if not kept.any():
        raise file.refusal(f"has no {file.name} left", "Check the file, and", "where")
    lat, lon = (_column(file, name)[kept].astype(np.float64) for name in ("lat", "lon"))
    cf.check_positions(lat, lon, public_url(file.url))
    is_named = file.platform_field != "platform_id" or "platform_id" in file.dataset.variables
    names = _column(file, file.platform_field)[kept] if is_named else np.full(len(lat), "")
    points = Points(file.seconds(_column(file, "time")[kept]), lat, lon, values[kept], _text(names))
    if file.is_strict:
        _refuse_profiles(file, points, kept)
    rank = pd.factorize(points.platforms, sort=True)[0]
    return points[np.lexsort([points.values, points.lon % 360, points.lat, rank, points.times])]


def _selected_rows(file: OpenedFile) -> NDArray[np.bool_]:
    """Which points pass the settings `where`, `without` and `within`."""
    kept = np.ones(file.array.size, bool)
    for conditions, is_wanted in ((file.settings.where, True), (file.settings.without, False)):
        for name, listed in conditions.items():
            wanted, held = _text(np.array(listed, object, ndmin=1)), _text(_column(file, name))
            if absent := set(wanted) - set(held):
                value = min(absent)
                raise file.refusal(f"has no {name} {value!r}", suggest(value, set(held)))
            kept &= pd.Index(held).isin(wanted) == is_wanted
    for name, limits in file.settings.within.items():
        if (column := _column(file, name)).dtype.kind not in "fiu":
            raise file.refusal(f"has no numbers in {name}", "Correct", "within")
        kept &= (column >= min(limits)) & (column <= max(limits))
    return kept


def _column(file: OpenedFile, name: str) -> NDArray[Any]:
    """A variable, or the positions along a dimension, with one value for each point."""
    name = file.our_name(name)
    if name in file.raw.encoding.get("repeated_columns", ()):
        raise file.refusal(f"has several columns named {name}", "Keep one.")
    known = [*_other_columns(file), *GRID_DIMS, file.name]
    if name not in known:
        raise file.refusal(f"has no column {name!r}", suggest(name, known))
    variable = file.dataset[name].variable
    if name == file.name or (variable.dtype.kind == "f" and name not in GRID_DIMS):
        variable = _masked(file, variable)
    with file.read_errors():
        return flattened(variable.compute(), file.array.sizes)


def _other_columns(file: OpenedFile) -> dict[str, Attributes]:
    """The attributes of each column other than time, position and the variable."""
    return {str(dim): {} for dim in file.array.dims if dim not in GRID_DIMS} | {
        str(name): variable.attrs
        for name, variable in file.dataset.variables.items()
        if set(variable.dims) <= set(file.array.dims) and name not in (*GRID_DIMS, file.name)
    }


def _refuse_profiles(file: OpenedFile, points: Points, kept: NDArray[np.bool_]) -> None:
    settings, variables = file.settings, file.dataset.variables
    site_columns = {*GRID_DIMS, "platform_id", file.platform_field}
    site_dims = {dim for name in site_columns & set(variables) for dim in variables[name].dims}
    columns = {
        name: attrs
        for name, attrs in _other_columns(file).items()
        if name not in site_columns and (name not in site_dims or name in variables)
    }
    further = further_coordinates(
        points,
        columns,
        lambda name: _column(file, name)[kept],
        [str(dim) for dim in file.array.dims if dim not in site_dims],
        [*map(file.our_name, [*settings.where, *settings.within, *settings.average_over])],
    )
    if further:
        raise file.refusal(
            f"has values of {file.name} at one site that differ in {first_few(further)}, as in a "
            "profile",
            f"Choose a level with 'where: {{{further[0]}: VALUE}}' or a layer with "
            f"'within: {{{further[0]}: [LOW, HIGH]}}'. To mix them all, list it in",
            "average_over",
        )


def _masked(file: OpenedFile, variable: xr.Variable) -> xr.Variable:
    """Format 1 ignored CF's valid range and netCDF's default fill values."""
    return decoding.masked(variable) if file.cut_format > 1 else variable


def _gaps_as_nan(file: OpenedFile, values: NDArray[Any]) -> Values:
    values = values.astype(np.result_type(file.array.dtype, np.float32))
    numbers = [mark for mark in file.gap_marks if not isinstance(mark, str)]
    values[np.isinf(values) | is_among(values, numbers, file.array.variable)] = np.nan
    return values


def is_among(values: Values, numbers: Any, variable: xr.Variable) -> NDArray[np.bool_]:
    """Which values are any of `numbers`, as nearly as float32 and the variable's packing tell."""
    is_packed = np.dtype(variable.encoding.get("dtype", float)).kind in "iu"
    step = abs(variable.encoding.get("scale_factor", 0)) if is_packed else 0
    found = np.zeros(values.shape, bool)
    for number in np.ravel(numbers):
        found |= np.isclose(values, number, rtol=5e-7, atol=step / 2)
    return found


def _text(values: NDArray[Any]) -> NDArray[np.object_]:
    index, distinct = pd.factorize(values)
    return np.array([*map(as_text, distinct), ""], object)[index]
